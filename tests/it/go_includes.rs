//! An `include` that comes again may be answered from memory. No template can tell.

use proptest::prelude::*;
use proptest::sample::select;

use crate::go_language::run;
use crate::support::Sandbox;
use crate::yaml::seeded;

/// `CALL` is `include`, or `template`, which always runs.
const HELPERS: &str = r#"
{{- define "show" }}{{ toJson . }}{{ typeOf .a }}{{ end }}
{{- define "count" }}{{ $_ := set . "n" (add1 .n) }}{{ .n }}{{ end }}
{{- define "deep" }}{{ if kindIs "map" .a }}{{ CALL "count" .a }}{{ end }}{{ end }}
{{- define "local" }}{{ $own := dict }}{{ CALL "show" $own }}{{ CALL "count" $own }}{{ CALL "show" $own }}{{ .n }}{{ end }}
{{- define "late" }}{{ CALL "count" . }}{{ CALL "show" (dict "a" 1) }}{{ end }}
{{- $x := dict }}{{ $y := dict "n" 1 }}{{ $outer := dict "a" $x }}
{{- $large := dict "a" $y "b" 1 "c" 1 "d" 1 "e" 1 "f" 1 "g" 1 "h" 1 "i" 1 }}"#;

fn step() -> impl Strategy<Value = String> {
    let dots = select(
        &[
            "$x",
            "$y",
            "$outer",
            "$large",
            "(dict)",
            r#"(dict "a" $x)"#,
            r#"(dict "a" $y)"#,
            r#"(dict "a" (list $x))"#,
            r#"(dict "a" (dict))"#,
            r#"(dict "a" 1)"#,
            r#"(dict "a" 1.0)"#,
            r#"(dict "a" (add 1))"#,
            r#"(dict "a" "1")"#,
            r#"(dict "a" (list "1"))"#,
            r#"(dict "a" (splitList "," "1"))"#,
        ][..],
    );
    let calls = (select(&["show", "show", "count", "deep", "local", "late"][..]), dots);
    let changes = select(
        &[
            r#"$_ := set $x "n" 7"#,
            r#"$_ := unset $y "n""#,
            r#"$_ := set $outer "a" $y"#,
            "$_ := mergeOverwrite $x $y",
            "$x = dict",
        ][..],
    );
    prop_oneof![4 => calls.prop_map(|(name, dot)| format!("CALL {name:?} {dot}")), 1 => changes.prop_map(String::from)]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn include_prints_what_template_does(steps in prop::collection::vec(step(), 1..40)) {
        let source = steps.iter().fold(HELPERS.to_owned(), |source, step| format!("{source}{{{{ {step} }}}}\n"));
        let expected = run(&source.replace("CALL", "template"));
        prop_assert!(expected.is_some());
        prop_assert_eq!(run(&source.replace("CALL", "include")), expected);
    }
}

#[test]
fn each_call_sees_its_own_file_draws_and_definitions() {
    let sandbox = Sandbox::new();
    let helpers = r#"{{ define "file" }}{{ .Template.Name }}{{ end }}
        {{ define "through" }}{{ include "file" .context }}{{ end }}
        {{ define "kind" }}{{ kindOf .Template }}{{ end }}
        {{ define "save" }}{{ $_ := set .Values "saved" .Template }}{{ end }}
        {{ define "random" }}{{ randAlpha 30 }}{{ end }}
        {{ define "inner" }}usual{{ end }}{{ define "outer" }}{{ include "inner" . }}{{ end }}"#;
    let calls = r#"file: {{ include "file" . }} {{ include "through" (dict "context" .) }}
saved: {{ include "save" . }}{{ include "save" . }}{{ .Values.saved.Name }}
random: {{ eq (include "random" .) (include "random" .) }}
hidden: {{ include "outer" . }} {{ tpl `{{ define "inner" }}other{{ end }}{{ include "outer" . }}` . }} {{ include "outer" . }}
kind: {{ include "kind" . }}"#;
    sandbox
        .write("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .write("templates/_helpers.tpl", helpers)
        .write("templates/a.yaml", calls)
        .write("templates/b.yaml", r#"{{ $_ := set . "Template" "text" }}kind: {{ include "kind" . }}"#)
        .write("templates/c.yaml", calls)
        .write("templates/d.yaml", calls);

    let [ours, theirs] = [sandbox.waybill("template r ."), sandbox.helm("template r .")]
        .map(|command| Vec::from_iter(command.succeeds().stdout.split_whitespace().map(String::from)));
    assert_eq!(ours, theirs);
}

#[test]
fn merging_a_map_into_itself_counts_as_reading_it() {
    let sandbox = Sandbox::new();
    let helper = r#"{{ define "name" }}{{ $_ := mergeOverwrite .first .Template }}{{ end }}"#;
    let file = r#"{{ if not .first }}{{ $_ := set . "first" .Template }}{{ end }}"#;
    let file = format!(r#"{file}{{{{ include "name" . }}}}name: {{{{ .first.Name }}}}"#);
    sandbox.write("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("templates/_a.tpl", helper);
    for name in ["a", "b", "c"] {
        sandbox.write(format!("templates/{name}.yaml"), &file);
    }
    let [ours, helms] = [sandbox.waybill("template r ."), sandbox.helm("template r .")].map(|it| it.succeeds().stdout);
    assert_eq!(Vec::from_iter(ours.split_whitespace()), Vec::from_iter(helms.split_whitespace()));
}
