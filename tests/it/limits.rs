//! Input past the limits in docs/limits.md gets a short refusal, within 2 GB of memory.

use serde_json::{Value, json};

use crate::support::fixtures::Edit;
use crate::support::{Command, Sandbox};

fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("c/Chart.yaml", "name: c\nversion: 1.0.0");
    sandbox
}

/// macOS cannot cap memory, and runs without.
fn capped(sandbox: &Sandbox, words: &str) -> Command {
    let script = "ulimit -v 2097152 2>/dev/null; exec \"$0\" \"$@\"";
    sandbox.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_waybill")]).args(words.split_whitespace())
}

/// What is wrong with a run, unless it is a short refusal that names `cause`.
fn flaw(command: Command, cause: &str) -> Option<String> {
    let outcome = command.run();
    let is_right = outcome.code == Some(1)
        && outcome.stdout.is_empty()
        && outcome.stderr.len() < 20_000
        && outcome.stderr.contains(cause);
    (!is_right).then(|| format!("expected {cause:?}, got {:?}: {:.600}", outcome.code, outcome.stderr))
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, cause: &str) {
    assert_eq!(flaw(capped(sandbox, "render r c"), cause), None);
}

#[track_caller]
fn assert_each_refused(file: &str, cases: &[(impl AsRef<str>, &str)]) {
    let flaws = cases.iter().filter_map(|(text, cause)| {
        let (sandbox, text) = (chart(), text.as_ref());
        sandbox.write(format!("c/{file}"), text);
        flaw(capped(&sandbox, "render r c"), cause).map(|flaw| format!("{text:.200}\n{flaw}\n\n"))
    });
    let flaws: String = flaws.collect();
    assert!(flaws.is_empty(), "{flaws}");
}

/// Actions that are separated by `;`. They see a text `$s` of a million bytes.
fn go(actions: &str) -> String {
    format!("{{{{ $s := repeat 1000000 `a` }}}}{{{{ {} }}}}", actions.replace(';', "}}{{"))
}

/// Makes `$l` a list that holds `item` 2 to the power of `doublings` times.
fn many(item: &str, doublings: u32) -> String {
    format!("$l := list ({item}); range {doublings}; $l = concat $l $l; end")
}

#[test]
fn go_templates_cannot_fill_the_memory() {
    let built = "what the templates build is over the limit of 512 MiB";
    let cases = [
        (go("$l := list; range 9999; $l = append $l (repeat 1000000 `a`); end"), built),
        (go("$l := list; $big := until 1000000; range 999; $l = append $l (concat $big); end"), built),
        (go("$d := dict; range 9999; $_ := set $d (print $s .) 1; end"), built),
        (go("range 999999; $_ := now; end"), built),
        (go("range 999; $_ := regexMatch (print `(a{300}){300}` .) ``; end"), built),
        (go("$l := list 1; range 99; $l = concat $l $l; end"), "2000000 items"),
        (go("until 1000000000"), "2000000 items"),
        (go("splitList `` (repeat 60 $s)"), "2000000 items"),
        (go("wrapWith 1 `` (repeat 60 $s)"), "2000000 items"),
        (go("fromJson (repeat 2000001 `,`)"), "2000000 separators"),
        (go("printf (repeat 999 `%9999999[1]T`) 1"), "64 MiB"),
        (go("regexReplaceAll `a+` (repeat 100000 `a`) (repeat 99999 `$0`)"), "64 MiB"),
        (go("indent 2000000000 `a`"), "64 MiB"),
    ];
    assert_each_refused("templates/a.yaml", &cases);
}

#[test]
fn shared_parts_count_each_time_that_they_are_written() {
    let writers = ["toYaml", "toYamlPretty", "toJson", "toToml", "toString", "deepCopy"];
    let mut cases = writers.map(|writer| (go(&format!("{}; {writer} $l", many("$s", 12))), "128 MiB")).to_vec();
    cases.push((go(&format!("{}; toStrings $l", many("list $s", 12))), "512 MiB"));
    cases.push((go(&format!("{}; toToml (dict $s $l)", many("dict", 12))), "64 MiB"));
    assert_each_refused("templates/a.yaml", &cases);
}

#[test]
fn go_templates_cannot_work_without_end() {
    let steps = "over the limit of 50000000 steps";
    let cases = [
        (go("range 9999; range 9999; $_ := len $s; end; end"), steps),
        (go(&format!("{}; range 9999; $_ := has $s (rest $l); end", many("print (trunc 999999 $s) `b`", 12))), steps),
        (go("regexMatch (repeat 9999 `a?`) $s"), steps),
        (go(r"range 9999; $_ := regexMatch (print (repeat 999 `\pL`) .) ``; end"), "over the limit"),
        (go(r"mustRegexMatch (repeat 999999 `\pL`) ``"), "1000 Unicode classes"),
        (go("trimAll $s $s"), steps),
        (go("range 9999; $_ := ago $s; end"), steps),
        (go("range 2001; $_ := genCA `a` 1; end"), "2000 certificates and hashes"),
        (go("range 999999; bcrypt (print .); end"), "2000 certificates and hashes"),
        (
            go(
                "$a := dict $s 1; $b := dict $s 1; range 99; $a = dict 1 $a 2 $a; $b = dict 1 $b 2 $b; end; merge $a $b",
            ),
            steps,
        ),
        (go("$t := `{{ tpl . . }}`; tpl $t $t"), "may never end"),
        (go("fail $s"), "aaa..."),
    ];
    assert_each_refused("templates/a.yaml", &cases);
}

#[test]
fn lists_and_maps_that_are_let_go_do_not_count() {
    let sandbox = chart();
    let churn = go("$big := until 100000; range 250; $_ := concat $big; end; len $big");
    sandbox.write("c/templates/a.yaml", format!("a: {churn}"));
    capped(&sandbox, "template r c").succeeds().stdout_has("a: 100000");
}

#[test]
fn jinja_templates_are_bounded() {
    let (text, spent) = ("a".repeat(1 << 20), "too many steps or too much memory");
    let cases = [
        (format!("{{% for i in range(9999) %}}{text}{{% endfor %}}"), "64 MiB"),
        (format!("{{% set x %}}{{% for i in range(9999) %}}{text}{{% endfor %}}{{% endset %}}"), "64 MiB"),
        (format!("a: &a {{{{ 'a' * 1000000 }}}}\nb: [{}]", "*a,".repeat(9999)), "aliases expand"),
        ("{% set n = namespace(s='a') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}".into(), spent),
        ("{{ 'a' * 9999999999 }}".into(), "too"),
        ("{{ 'a\nb' | indent(9999999999) }}".into(), spent),
        ("{{ '{:9999999999}'.format(1) }}".into(), spent),
        ("{{ ('{0}' * 50000).format('a' * 90000) }}".into(), spent),
        ("{{ (',' * 10000000).split(',') | length }}".into(), spent),
        ("{{ ('\\u0001' * 99000000) | tojson }}".into(), "64 MiB"),
        ("{{ range(1000000000) }}".into(), "too many"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(), "recursion limit"),
        (format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999)), "500 operators"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(99_999)), "500 operators"),
        (format!("{{{{ {}1 }}}}", "not ".repeat(9999)), "500 operators"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(9999)), "500 `elif`"),
        (
            "{% set n = namespace(l=1) %}{% for i in range(99999) %}{% set n.l = [n.l] %}{% endfor %}".into(),
            "200 levels",
        ),
        ("{% set n = namespace() %}{% set n.a = [n] %}{{ n | pprint }}".into(), "into a namespace"),
    ];
    assert_each_refused("templates/a.yaml.j2", &cases);
}

/// A list of some 36 MiB, written in a few lines.
fn aliased() -> String {
    format!("a: &a {}\nb: [{}]\n", "a".repeat(100_000), "*a,".repeat(360))
}

#[test]
fn limits_hold_for_all_files_together() {
    let output = chart();
    let (documents, manifests, values) = (chart(), chart(), chart());
    for index in 0..9 {
        output.write(format!("c/templates/{index}.yaml"), go("repeat 30 $s"));
        documents.write(format!("c/templates/{index}.yaml"), aliased());
        manifests.write(format!("c/crds/{index}.yaml"), aliased());
        values.write(format!("c/charts/{index}/Chart.yaml"), format!("name: c{index}"));
        values.write(format!("c/charts/{index}/values.yaml"), aliased());
    }
    assert_refused(&output, "output is over the limit of 64 MiB");
    assert_refused(&documents, "documents are over the limit of 256 MiB");
    assert_refused(&manifests, "documents are over the limit of 256 MiB");
    assert_refused(&values, "values are over the limit of 192 MiB");
}

/// A chart at `path` that uses its subchart `c` so many times.
fn write_aliases(sandbox: &Sandbox, path: &str, count: usize) {
    let uses: String = (0..count).map(|index| format!("- {{name: c, version: 1.0.0, alias: a{index}}}\n")).collect();
    sandbox.write(format!("{path}/Chart.yaml"), format!("name: c\nversion: 1.0.0\ndependencies:\n{uses}"));
}

#[test]
fn subcharts_cannot_multiply_without_end() {
    let nested = chart();
    for depth in 0..=12 {
        write_aliases(&nested, &format!("c{}", "/charts/c".repeat(depth)), if depth < 12 { 10 } else { 0 });
    }
    assert_refused(&nested, "5000 charts");

    for (file, key) in [("c/values.yaml", "global"), ("c/charts/c/values.yaml", "own")] {
        let copied = chart();
        write_aliases(&copied, "c", 4000);
        write_aliases(&copied, "c/charts/c", 0);
        copied.write(file, format!("{key}: {{a: {}}}", "a".repeat(1 << 20)));
        assert_refused(&copied, "values are over the limit");
    }
}

#[test]
fn values_and_metadata_are_bounded() {
    let laughs =
        (1..30).fold("k0: &k0 x\n".to_owned(), |text, at| text + &format!("k{at}: &k{at} [*k{0}, *k{0}]\n", at - 1));
    let values = [
        ("[".repeat(99_999), "200 levels"),
        (laughs, "aliases expand"),
        (format!("a: [{}]", "1,".repeat(3_300_000)), "values are over the limit"),
    ];
    assert_each_refused("values.yaml", &values);
    let import =
        format!("name: c\ndependencies: [{{name: d, import-values: [{{child: a, parent: {}}}]}}]", "a.".repeat(99_999));
    assert_each_refused("Chart.yaml", &[(import, "64 levels")]);
    assert_each_refused(".helmignore", &[("a\n".repeat(1001), "1000 rules")]);
    assert_each_refused(
        "values.schema.json",
        &[
            ("[".repeat(99_999), "recursion limit"),
            (format!("[{}1]", r##"{"$ref": "#"},"##.repeat(20_001)), "20000 references"),
        ],
    );

    let sandbox = chart();
    for (assignment, cause) in [
        ("a[999999999]=x".to_owned(), "[65536]"),
        (format!("{}a=x", "a.".repeat(99)), "64 levels"),
        (format!("a{}=x", "[65536]".repeat(60)), "values are over the limit"),
    ] {
        assert_eq!(flaw(capped(&sandbox, "render r c --set").arg(assignment), cause), None);
    }
}

#[test]
fn a_schema_cannot_branch_or_complain_without_end() {
    let doubling = |keyword: &str| {
        let level =
            |at: usize| (at.to_string(), json!({keyword: vec![json!({"$ref": format!("#/$defs/{}", at + 1)}); 2]}));
        let levels: Value = (0..60).map(level).chain([("60".into(), json!({"type": "string"}))]).collect();
        json!({"$ref": "#/$defs/0", "$defs": levels})
    };
    let nested = json!({"type": "object", "allOf": vec![json!({"properties": {"a": {"$ref": "#"}}}); 2]});
    let listed = json!({"properties": {"b": {"items": {"type": "string"}}}});
    let by_name = |keyword: &str, prefix: &str, depth: usize| {
        let to = |at: usize| json!({"$ref": format!("{prefix}n{at}")});
        let level = |at: usize| {
            let rule = if at == depth { json!({"type": "string"}) } else { json!({"allOf": [to(at + 1), to(at + 1)]}) };
            (at.to_string(), rule.with(keyword, format!("n{at}")))
        };
        json!({"properties": {"a": to(0)}, "$defs": (0..=depth).map(level).collect::<Value>()})
    };
    let entered_by = |entry: Value| entry.with("$defs", doubling("allOf")["$defs"].take());
    let first = json!({"$ref": "#/$defs/0"});
    for (schema, cause) in [
        (doubling("allOf"), "too many rules"),
        (doubling("anyOf"), "too many rules"),
        (nested, "too many rules"),
        (by_name("$anchor", "#", 60), "too many rules"),
        (by_name("$id", "", 60), "too many rules"),
        (by_name("$anchor", "#", 3), "values.a"),
        (by_name("$id", "", 3), "values.a"),
        (entered_by(json!({"patternProperties": {"a": first}})), "too many rules"),
        (entered_by(json!({"dependentSchemas": {"a": first}})), "too many rules"),
        (entered_by(json!({"properties": {"b": {"prefixItems": [first]}}})), "too many rules"),
        (listed, "and 4900 more"),
    ] {
        let sandbox = chart();
        sandbox
            .write("c/values.yaml", format!("a: {}1{}\nb: [{}]", "{a: ".repeat(60), "}".repeat(60), "1,".repeat(5000)));
        assert_refused(sandbox.write("c/values.schema.json", schema.to_string()), cause);
    }
}

#[test]
fn ordinary_jinja_passes_the_guards() {
    let sandbox = chart();
    let template = "{% set n = namespace(l=[]) %}{% for i in range(3) %}{% set n.l = (n.l + [i])[:] %}{% endfor %}
{% set a, b = 'x y'.split() %}
a: {{ '{}-{k:>3}-{}'.format(a, b, k=n.l | join) }}";
    sandbox.write("c/templates/a.yaml.j2", template);
    capped(&sandbox, "template r c").succeeds().stdout_has("a: x-012-y");
}
