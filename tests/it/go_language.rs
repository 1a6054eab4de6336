//! Go's template language and Helm's built-in objects, held against the real Helm. Each line of the two text files
//! beside this one is a template.

use anyhow::Result;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use waybill::internals::gotemplate::{
    Args, Evaluator, File, Function, Host, Map, Set, Site, Tree, Trees, Value, may_define, parse,
};

use crate::support::Sandbox;
use crate::yaml::seeded;

const VALID: &str = include_str!("go_language/valid.txt");
const INVALID: &str = include_str!("go_language/invalid.txt");
const TEMPLATE: &str = "template r c --set set=2";

fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    let metadata = |name: &str, more: &str| format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}");
    let define = |name: &str, body: &str| format!("{{{{ define {name:?} }}}}{body}{{{{ end }}}}");
    sandbox
        .write("c/Chart.yaml", metadata("c", "keywords: [k]\nmaintainers: [{name: m}]\nappVersion: '2'"))
        .write(
            "c/values.yaml",
            "{one: 1, half: 0.5, big: 1000000, list: [a, 2], holes: [null], map: {b: x, a: 1}, empty: {}}",
        )
        .write("c/files/a.txt", "one\n\ntwo\n")
        .write("c/files/deep/b.json", "\u{feff}{}")
        .write("c/files/binary", b"\xff\x00\xf4\x8f\xbf\xbf\xc3")
        .write("c/files/long", Vec::from_iter((0..=u8::MAX).cycle().take(1000)))
        .write("c/templates/_a.tpl", define("shared", "first") + &define("blank", " "))
        .write("c/templates/_b.tpl", define("shared", "second"))
        .write("c/charts/sub/Chart.yaml", metadata("sub", "annotations: {a: b}"))
        .write("c/charts/sub/values.yaml", "own: 1")
        .write("c/charts/sub/own.txt", "own")
        .write("c/charts/sub/templates/_a.tpl", define("shared", "sub") + &define("blank", "kept"))
        .write("c/charts/lib/Chart.yaml", metadata("lib", "type: library"))
        .write("c/charts/lib/templates/_a.tpl", define("library", "offered"))
        .write("c/charts/lib/templates/ignored.yaml", "{{ not even parsed");
    sandbox
}

#[track_caller]
fn lines_from_both(sandbox: &Sandbox) -> [Vec<String>; 2] {
    [sandbox.waybill(TEMPLATE), sandbox.helm(TEMPLATE)]
        .map(|command| command.succeeds().stdout.lines().filter(|line| !line.is_empty()).map(String::from).collect())
}

#[test]
fn valid_templates_print_what_helm_prints() {
    let sandbox = chart();
    let mut all = String::new();
    for (line, case) in (1..).zip(VALID.lines()) {
        sandbox.write(format!("c/templates/_{line}.tpl"), case);
        all += &format!(
            "line{line}: {{{{ include \"c/templates/_{line}.tpl\" . | printf \"%q\" | replace \"<no\" \"<No\" }}}}\n"
        );
    }
    let [ours, theirs] = lines_from_both(sandbox.write("c/templates/all.yaml", all));
    let differences: Vec<_> = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs).collect();
    assert!(differences.is_empty(), "waybill, then Helm: {differences:#?}");
    assert_eq!([ours.len(), theirs.len()], [VALID.lines().count() + 2; 2]);
}

#[test]
fn what_helm_refuses_is_refused_with_its_place() {
    let sandbox = chart();
    for case in INVALID.lines() {
        sandbox.write("c/templates/case.yaml", format!("# {case}"));
        let (ours, theirs) = (sandbox.waybill(TEMPLATE).run(), sandbox.helm(TEMPLATE).run());
        assert!(theirs.stderr.contains("case.yaml"), "Helm accepts {case}");
        assert!(ours.stderr.contains("--> c/templates/case.yaml:1:"), "{case}\n{}", ours.stderr);
        ours.exited(1);
    }
}

#[test]
fn files_run_in_helms_order_and_share_their_values() {
    let sandbox = chart();
    let mark = r#"{{ $_ := set .Values.global "log" (print .Values.global.log " " .Template.Name) }}
        {{- $_ := set $ "runs" (add1 $.runs) }}{{ $_ := set .Values "last" .Template.Name }}
log: {{ .Values.global.log }} {{ .runs }} {{ (.Values.sub).last }} {{ .Values.absent }}"#;
    for path in ["templates/a.yaml", "templates/z.yaml", "templates/deep/m.yaml", "charts/sub/templates/a.yaml"] {
        sandbox.write(format!("c/{path}"), mark);
    }
    let [ours, theirs] = lines_from_both(sandbox.write("c/values.yaml", "global: {log: start}"));
    assert_eq!(ours, theirs);
}

#[track_caller]
fn error_of(files: &[(&str, &str)]) -> String {
    let sandbox = chart();
    for (path, text) in files {
        sandbox.write(format!("c/{path}"), text);
    }
    sandbox.waybill(TEMPLATE).fails().stderr
}

#[test]
fn errors_show_the_snippet_the_nil_value_and_the_callers() {
    let helpers = "{{ define \"outer\" }}{{ include \"inner\" .Values.map }}{{ end }}\n\
                   {{ define \"inner\" }}\nport: {{ .tls.port }}\n{{ end }}";
    let errors = [
        error_of(&[("templates/_h.tpl", helpers), ("templates/a.yaml", "a: 1\n{{ include \"outer\" . }}")]),
        error_of(&[("templates/a.yaml", "a: {{ .Values.map.name | trunc 3 }}")]),
        error_of(&[("templates/a.yaml", "a: {{ required \"name a host\" .Values.host }}")]),
        error_of(&[("templates/a.yaml", "a: {{ include \"shraed\" . }}")]),
        error_of(&[("templates/a.yaml", "a: {{ eq .Values.one 1 }}")]),
        error_of(&[("templates/a.yaml", "{{ if .Values.one }}\na: 1\n")]),
        error_of(&[("templates/a.yaml", "{{ define \"x\" }}{{ template \"x\" }}{{ end }}\n{{ template \"x\" }}")]),
        error_of(&[
            ("values.yaml", "text: \"a\\n {{ .Values.b.c }}\""),
            ("templates/a.yaml", "{{ tpl .Values.text . }}"),
        ]),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn errors_show_no_secret() {
    let uses = [
        "tpl .Values.broken .",
        "eq .Values.plain 1",
        "range .Values.plain }}{{ end",
        ".Values.plain.a",
        "len .Values.plain .Values.plain",
        "index .Values.plain .Values.plain",
    ];
    for action in uses {
        let template = format!("kind: Secret\nstringData:\n  a: hunter2\n  b: {{{{ {action} }}}}");
        let error =
            error_of(&[("values.yaml", "{plain: hunter2, broken: 'a{{hunter2}}'}"), ("templates/a.yaml", &template)]);
        assert!(error.contains("a.yaml:4") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn runaway_templates_are_stopped() {
    let nested = |open: &str, close: &str| [open.repeat(5000), "1".into(), close.repeat(5000)].concat();
    let cases = [
        (format!("{{{{ {} }}}}", nested("(", ")")), "nests over 1000 levels"),
        (nested("{{ if 1 }}", "{{ end }}"), "nests over 1000 levels"),
        ("{{ $t := `{{ tpl . . }}` }}{{ tpl $t $t }}".into(), "may never end"),
        ("{{ range 99999999999 }}{{ end }}".into(), "loop rounds"),
        ("{{ $s := `a` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}".into(), "over the limit of 64 MiB"),
        ("{{ $s := repeat 999999 `a` }}{{ range 999 }}{{ $s }}{{ end }}".into(), "over the limit of 64 MiB"),
        ("{{ $d := dict }}{{ set $d `d` $d }}".into(), "holds itself"),
        ("{{ $l := list }}{{ range 200000 }}{{ $l = list $l }}{{ end }}{{ $l }}".into(), "levels deep"),
        ("{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}{{ $l }}".into(), "parts"),
    ];
    for (template, cause) in cases {
        let error = error_of(&[("templates/a.yaml", &template)]);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_unread_near_matches_get_a_warning() {
    let sandbox = chart();
    let template =
        "a: {{ .Values.watchAnyNamespace }} {{ randAlpha 9 }} {{ toJson .Values.labels }} {{ .Values.labels.tier }}
{{- if false }}{{ .Values.port }}{{ .Values.ports }}{{ .Values.maxReplicas }}{{ end }}";
    sandbox
        .write("c/values.yaml", "{watchAnyNamespace: false, labels: {tier: a}, port: 1, maxReplicas: 1}")
        .write("c/templates/a.yaml", template.replace("a: ", "a: 1\n# "))
        .write("c/charts/sub/values.yaml", "replicas: 1")
        .write("c/charts/sub/templates/a.yaml", "a: {{ .Values.replicas }}");
    let typo = "template r c --set watchAnyNamspace=true,sub.replicsa=2";
    (sandbox.waybill(typo).succeeds())
        .stderr_has("no template reads the value watchAnyNamspace; did you mean watchAnyNamespace?")
        .stderr_has("no template reads the value sub.replicsa; did you mean replicas?");
    sandbox.waybill(typo).arg("--strict").fails().stderr_has("watchAnyNamspace");
    sandbox
        .waybill("template r c --strict --set labels.tiers=b,ports=2,unrelated=3,minReplicas=4")
        .succeeds()
        .never_says("did you mean");
}

struct Offline;

impl Host for Offline {
    fn generate(&mut self, _: Site, function: Function, args: Args) -> Result<(Value, Option<usize>)> {
        Ok((function.call(args)?, Some(0)))
    }

    fn replacement(&self, _: usize, _: &str) -> Option<&str> {
        None
    }

    fn lookup(&mut self, _: Args) -> Result<Value> {
        Ok(Map::default().into())
    }
}

struct Only(Tree);

impl Trees for Only {
    fn get(&self, _: usize) -> Option<&Tree> {
        Some(&self.0)
    }
}

/// The output, or `None` after an error, whose place must lie in the source.
pub fn run(source: &str) -> Option<String> {
    let tree = parse(source).map_err(|error| assert!(source.get(error.span).is_some())).ok()?;
    let tree = Only(tree);
    let set = Set::new(vec![File { name: "t", source, may_define: may_define(source) }], &tree);
    let values =
        Map::from_iter([("one", 1.0.into()), ("list", vec![Value::Nil].into()), ("map", Map::default().into())]);
    let dot = Map::from_iter([("Values", values.into())]).into();
    let (output, marks) = Evaluator::new(&set, &mut Offline, true).run(0, dot).ok()?;
    assert!(marks.iter().all(|mark| output.get(mark.range.clone()).is_some()), "{marks:?} in {output:?}");
    Some(output)
}

fn mutant() -> impl Strategy<Value = String> {
    let seeds: Vec<_> = VALID.lines().chain(INVALID.lines()).collect();
    let pieces: Vec<_> = "{{,}},{{- , -}},(,),|,$,.,\",`,',\\,%,*,[,:=, ,\n,é,\u{a0},0,-,e,/*,*/,nil,{{end}},{{else}},"
        .split(',')
        .collect();
    (select(seeds), prop::collection::vec((any::<Index>(), 0..4usize, select(pieces)), 1..4)).prop_map(
        |(seed, edits)| {
            let mut text = seed.to_owned();
            for (place, length, piece) in edits {
                let start = text.floor_char_boundary(place.index(text.len() + 1));
                text.replace_range(start..text.ceil_char_boundary(start + length), piece);
            }
            text
        },
    )
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn damaged_templates_never_panic_and_run_the_same_twice(source in mutant()) {
        prop_assert_eq!(run(&source), run(&source));
    }

    #[test]
    fn any_bytes_come_back_from_a_quoted_constant(bytes in prop::collection::vec(any::<u8>(), 0..12), text in ".{0,6}") {
        let value = Value::string_from_bytes(&[&bytes, text.as_bytes()].concat());
        let quoted = waybill::internals::gotemplate::fmt::sprintf("{{ %q }}", std::slice::from_ref(&value)).unwrap();
        prop_assert_eq!(run(&quoted), value.as_str().map(String::from));
    }

    #[test]
    fn trim_markers_take_only_the_space_beside_them(before in "[a} \t\r\n\u{a0}-]{0,6}", after in "[a} \t\r\n\u{a0}-]{0,6}") {
        let space = [' ', '\t', '\r', '\n'];
        let trimmed = format!("{}1{}", before.trim_end_matches(space), after.trim_start_matches(space));
        prop_assert_eq!(run(&format!("{before}{{{{- 1 -}}}}{after}")), Some(trimmed));
        prop_assert_eq!(run(&format!("{before}{{{{/* */}}}}{after}")), Some(before + &after));
    }
}
