//! `values.schema.json`.

use proptest::prelude::*;
use serde_json::{Value, json};
use waybill::internals::values::violations;

use crate::support::Sandbox;
use crate::values::chart;
use crate::yaml::seeded;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const LATEST: &str = "http://json-schema.org/schema#";

/// Holds both Helm and waybill to the verdict on the value `a`.
#[track_caller]
fn assert_verdict(schema: &Value, value: &Value, passes: bool) {
    let sandbox = Sandbox::new();
    sandbox.write("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    sandbox.write("values.schema.json", schema.to_string()).write("values.yaml", json!({"a": value}).to_string());
    for command in [sandbox.helm("template a ."), sandbox.waybill("template a .")] {
        let outcome = command.run();
        assert_eq!(outcome.code, Some((!passes).into()), "{schema}\n{value}\n{}", outcome.stderr);
    }
}

#[test]
fn a_schema_reports_every_violation_of_the_merged_values() {
    let sandbox = chart();
    let schema = json!({"required": ["text"], "properties": {
        "password": {"minLength": 12, "pattern": "^x"},
        "ports": {"items": {"type": "integer"}},
    }});
    sandbox.write("values.schema.json", schema.to_string()).waybill("render demo").succeeds();
    let bad = "render demo -f - --set ports={1,hunter2},text=null";
    let outcome = sandbox.waybill(bad).stdin("password: hunter2").fails().never_says("hunter2");
    outcome.stderr_has("values.password: ").stderr_has("values.ports[1]: ").stderr_has("\"text\" is a required");
    sandbox.waybill(bad).arg("--skip-schema-validation").succeeds();
}

#[test]
fn a_remote_reference_allows_anything_unless_the_schema_bundles_it() {
    let sandbox = chart();
    let schema = json!({"$id": "https://127.0.0.1:1/root.json", "properties": {
        "far": {"$ref": "http://127.0.0.1:1/a.json#/definitions/b", "maxLength": 3},
        "relative": {"$ref": "a.json#/definitions/b"},
        "near": {"$ref": "near.json"},
    }, "$defs": {"near": {"$id": "near.json", "type": "integer"}}});
    sandbox.write("values.schema.json", schema.to_string());
    sandbox.waybill("render demo --set far=a,relative=b,near=1").succeeds();
    sandbox.waybill("render demo --set far=long,near=a").fails().stderr_has("values.far: ").stderr_has("values.near: ");
}

#[test]
fn rules_accept_and_refuse_what_they_do_in_helm() {
    // Each rule, with whether "x y" passes under draft 7 and under the latest draft.
    for (rule, passes) in [
        (json!({"format": "email"}), [false, true]),
        (json!({"format": "unheard-of"}), [true, true]),
        (json!({"items": [{}]}), [true, false]),
        (json!({"description": 1}), [false, false]),
        (json!({"properties": {"description": "prose"}}), [false, false]),
        (json!({"properties": {"enum": {"pattern": "(?i)x"}}, "title": "prose"}), [true, true]),
        (json!({"$defs": {"const": {"pattern": "(?i)^Y"}}, "$ref": "#/properties/a/$defs/const"}), [false, false]),
        (json!({"$defs": {"const": {"pattern": "^[\\w-.]+ y"}}, "$ref": "#/properties/a/$defs/const"}), [true, true]),
        (json!({"$ref": "urn:a:b"}), [true, true]),
        (json!({"$ref": "#/nowhere"}), [false, false]),
        (json!({"pattern": "(?=x)"}), [false, false]),
        (json!({"pattern": "^[\\w-.]+ y"}), [true, true]),
        (json!({"pattern": "^y"}), [false, false]),
        (json!({"pattern": "x|{{a}}"}), [true, true]),
        (json!({"pattern": "(?i)^X"}), [true, true]),
        (json!({"pattern": "\\A[[:alpha:]] y\\z"}), [true, true]),
        (json!({"pattern": "^x\\ \\_?y"}), [true, true]),
        (json!({"contentEncoding": "base64", "contentMediaType": "application/json"}), [true, true]),
        (json!({"$schema": DRAFT_7, "format": "ipv4"}), [false, true]),
        (json!({"$schema": LATEST, "items": [{}]}), [true, false]),
        (json!({"$schema": DRAFT_7, "$id": "own.json", "format": "ipv4"}), [false, false]),
        (json!({"definitions": {"unused": {"$ref": "other.json#/b"}}}), [true, true]),
        (json!({"$id": "my values {1}.json", "minLength": 3}), [true, true]),
        (json!({"mine": {"enum": {"pattern": "\\Qx y"}}, "$ref": "#/properties/a/mine/enum"}), [true, true]),
    ] {
        for (draft, passes) in [DRAFT_7, LATEST].into_iter().zip(passes) {
            assert_verdict(&json!({"$schema": draft, "properties": {"a": rule}}), &json!("x y"), passes);
        }
    }
}

#[test]
fn a_reference_needs_no_escapes_and_may_name_the_schemas_own_file() {
    let definitions = json!({"Map<K, V[]>|é^#{}": {"type": "string"}, "a b": {"type": "string"}});
    let by_pattern = json!({"^\\d+/$": {"type": "string"}});
    for address in [
        "#/definitions/Map<K, V[]>|é^#{}",
        "#/definitions/a%20b",
        "values.schema.json#/definitions/a b",
        "#/patternProperties/%5E%5Cd+~1$",
    ] {
        let properties = json!({"a": {"$ref": address}});
        let schema = json!({
            "$schema": DRAFT_7, "definitions": definitions, "patternProperties": by_pattern, "properties": properties,
        });
        assert_verdict(&schema, &json!("text"), true);
        let found = violations(&json!({"a": 1}).into(), &schema.to_string()).unwrap();
        assert_eq!(found, [r#"values.a: the value is not of type "string""#], "{address}");
    }
}

#[test]
fn patterns_for_keys_have_gos_syntax() {
    for (pattern, matched, missed) in [
        (r"^[\w-.]+$", "a-.", "é"),
        (r"^{[a-z]+}\z", "{a}", "a"),
        (r"(?i)\AK[[:digit:]]{2,}$", "k12", "k1"),
        (r"^\Qa.\E$|\bz", "a.", "ab"),
        (r"^[a&&b~~]\_\<$", "&_<", "c_<"),
        (r"^\p{Greek}$", "λ", "l"),
    ] {
        let keys = json!({"patternProperties": {pattern: {}}, "additionalProperties": false});
        let schema = json!({"$schema": DRAFT_7, "properties": {"a": keys}});
        assert_verdict(&schema, &json!({matched: 1}), true);
        assert_verdict(&schema, &json!({missed: 1}), false);
    }
    let alike = json!({"properties": {"a": {"patternProperties": {r"\d": {"minimum": 2}, "[0-9]": {"maximum": 2}}}}});
    for number in 1..=3 {
        assert_verdict(&alike, &json!({"0": number}), number == 2);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_pattern_means_the_same_for_a_key_as_for_a_value(
        pattern in r"(\(\?i\))?\^?(([ab.A~/-]|\\[wdSb.]|\[\^?[a-b.-]{1,3}\]|\(a\|b\+\))([*+?]|\{1,2\})?){1,4}\$?",
        text in "[abA.1~/-]{0,4}",
    ) {
        let check = |values: Value, schema: Value| violations(&values.into(), &schema.to_string());
        let Ok(as_value) = check(json!({"a": text}), json!({"properties": {"a": {"pattern": pattern}}})) else {
            return Ok(());
        };
        let as_key = check(json!({&text: 1}), json!({"$schema": DRAFT_7, "patternProperties": {&pattern: false}}));
        prop_assert_eq!(as_value.is_empty(), !as_key.unwrap().is_empty());
    }
}

#[test]
fn formats_are_as_lenient_as_in_helm() {
    let cases: [(_, &[_], &[_]); 7] = [
        ("uri", &["http://a/{{ .x }}?b[0]=|", "pg://u:p@ss@é.test/d"], &["/a", "http://a:b", "http://{{ a }}"]),
        ("iri", &["http://a/b c"], &[""]),
        ("uri-reference", &["", "/a/(.*)|$"], &["a\\b", "%"]),
        ("uri-template", &["/a b/{c}"], &["/{a", "/{{a}}"]),
        ("hostname", &["a.test.", "ab--c.test"], &["", "*.test", "a-.test"]),
        ("email", &["a+b@ab--c.test.", "\"a b\"@[127.0.0.1]"], &["a", "A <a@b.test>", "a..b@c"]),
        ("regex", &["{a}", "[\\w-.]"], &["(?=a)"]),
    ];
    for (format, valid, invalid) in cases {
        let schema = json!({"$schema": DRAFT_7, "properties": {"a": {"items": {"format": format}}}});
        assert_verdict(&schema, &json!(valid), true);
        invalid.iter().for_each(|text| assert_verdict(&schema, &json!([text]), false));
    }
}

#[test]
fn a_schema_cannot_load_another() {
    let sandbox = chart();
    let reference = format!("file://{}", sandbox.write("other.json", "{}").path("other.json").display());
    sandbox.write("values.schema.json", json!({"$ref": reference}).to_string());
    sandbox
        .waybill("render demo")
        .fails()
        .stderr_has("values.schema.json is not a usable schema")
        .stderr_has("another file");
}
