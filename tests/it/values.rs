//! Merging and the `--set` family.

use proptest::prelude::*;
use serde_json::{Value, json};
use waybill::internals::chart::{Chart, Package};
use waybill::internals::values::Overrides;
use waybill::internals::yaml;

use crate::support::{Sandbox, fixtures};
use crate::yaml::seeded;

pub fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
        .write("values.yaml", "{map: {x: 1, none: null, in: {z: 1}}, none: null, list: [1, {k: null}], text: t}")
        .write_objects("templates/a.yaml", &[&fixtures::config_map("a", "1")]);
    sandbox
}

fn overrides(sandbox: &Sandbox, arguments: &[&str]) -> Overrides {
    let mut overrides = Overrides::default();
    for pair in arguments.chunks(2) {
        match pair[0] {
            "-f" => overrides.files.push(sandbox.path(pair[1])),
            "--set" => overrides.set.push(pair[1].into()),
            "--set-string" => overrides.set_string.push(pair[1].into()),
            "--set-json" => overrides.set_json.push(pair[1].into()),
            "--set-file" => overrides.set_file.push(pair[1].into()),
            _ => overrides.set_literal.push(pair[1].into()),
        }
    }
    overrides
}

fn merged(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let (package, given) =
        (Package::load(&sandbox.path("")).unwrap(), overrides(sandbox, arguments).load(false).unwrap().values);
    Chart::resolve(&package, &given).unwrap().1.to_json()
}

#[test]
fn a_null_default_is_declared_for_jinja_but_absent_for_the_schema() {
    let sandbox = chart();
    sandbox.write("values.schema.json", json!({"properties": {"none": {"type": "string"}}}).to_string());
    sandbox.write("templates/b.yaml.j2", "map: {{ values.map }}");
    sandbox.waybill("template a . --set map.x=null").succeeds().stdout_has("map:\n  in:\n    z: 1\n  none: null\n");
}

#[test]
fn values_merge_as_in_helm() {
    let sandbox = chart();
    sandbox
        .write("templates/a.yaml", "values: {{ toJson .Values }}")
        .write("one.yaml", "{list: [{a: 1}, 7], new: null, map: {new: null, x: null, in: {w: on}}}")
        .write("two.yaml", "map: {x: 2}\n---\n---\nmap: {in: 0644}\ntext: {a: 1}")
        .write("empty.yaml", "# nothing")
        .write("note.txt", "a,b\n");
    let from_file = format!("a={}", sandbox.path("note.txt").display());
    let cases: &[&[&str]] = &[
        &["-f", "empty.yaml"],
        &["-f", "one.yaml"],
        &["-f", "one.yaml", "-f", "two.yaml"],
        &["-f", "two.yaml", "-f", "one.yaml"],
        &["--set", "list[0].b=2,list[3]=x", "-f", "one.yaml"],
        &["--set", "list[1]=x,map.x=null,map.none=null,none=null,new=null"],
        &["--set", "map=null,text.a=1"],
        &["--set", "map=1,a=,b=-01,c=+1,d=00,e=0,f=TRUE,g=yes,h=1.10,i=9223372036854775808,"],
        &["--set", r"a\.b=c\,d,e=f=g,h=\{i},j={},k={1,b,null},l[1][1].m=1"],
        &["--set", "a[0]=1,a[0].b=2"],
        &["--set-string", "a=1,b={true,null},c=null"],
        &["--set-json", r#"a={"b":[1.5]} ,c=,d[1]="x,y""#, "--set-json", r#"{"map":{"k":1}}"#],
        &["--set-literal", r"a\.b,c[0]=x,y=\z"],
        &["--set-file", &from_file, "--set-string", "a=1,b=1,c=1", "--set", "b=2,d=2", "--set-json", "d=3"],
        &["--set-literal", "a=1", "--set-file", &from_file],
    ];
    for arguments in cases {
        let helm = sandbox.helm("template .").args(*arguments).succeeds();
        let expected = &yaml::read_json("helm", &helm.stdout).unwrap()[0]["values"];
        assert_eq!(&merged(&sandbox, arguments), expected, "{arguments:?}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn escaped_text_is_set_as_it_is(key in "[a.,=\\[\\]{}\\\\ é]{1,6}", index in 0..3usize, text in any::<String>()) {
        let escape = |text: &str| text.chars().flat_map(|c| ['\\', c]).collect::<String>();
        let set_string = vec![format!("{}[{index}].b={},z=1", escape(&key), escape(&text))];
        let values = Overrides { set_string, ..Overrides::default() }.load(false).unwrap().values;
        let values = waybill::internals::values::Value::from(values).to_json();
        prop_assert_eq!(&values[&key][index], &json!({"b": text}));
        prop_assert_eq!(&values["z"], "1");
    }

    #[test]
    fn any_assignment_sets_something_or_is_explained(argument in "[ab01.,=\\[\\]{}\\\\é]{1,12}") {
        match (Overrides { set: vec![argument], ..Overrides::default() }).load(false) {
            Ok(given) => prop_assert!(!given.values.is_empty()),
            Err(error) => prop_assert!(error.chain().count() > 1),
        }
    }
}

#[test]
fn defaults_come_from_the_values_folder_unless_there_is_a_values_file() {
    let sandbox = Sandbox::new();
    sandbox.write("templates/a.yaml", "").write("values/default.yaml", "a: 1");
    assert_eq!(merged(&sandbox, &[]), json!({"a": 1}));
    sandbox.write("values.yaml", "b: 2");
    assert_eq!(merged(&sandbox, &[]), json!({"b": 2}));
}

#[test]
fn bad_values_are_explained_without_being_shown() {
    let sandbox = chart();
    sandbox.write("broken.yaml", "db:\n  password: hunter2\n  token: \"hunter2").write("list.yaml", "- hunter2");
    for (arguments, cause) in [
        ("-f broken.yaml", "broken.yaml:3"),
        ("-f list.yaml", "list.yaml must hold a map"),
        ("-f missing.yaml", "cannot read missing.yaml"),
        ("-f - -f -", "only once"),
        ("--set replicas", "\"replicas\" has no value"),
        ("--set password=a,hunter2", "after the value of password"),
        ("--set a[65537]=hunter2", "needs an index"),
        ("--set a=hunter2,a.b=1", "cannot set a.b"),
        ("--set a={hunter2", "must end with `}`"),
        ("--set-json a=hunter2", "not JSON"),
    ] {
        sandbox.waybill(&format!("render demo {arguments}")).fails().stderr_has(cause).never_says("hunter2");
    }
}
