//! The YAML reader and writer, alone and beside Helm.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use waybill::internals::yaml::{self, Options};

use crate::support::Sandbox;

/// Pieces of text that mean something to YAML.
const PIECES: &[&str] = &[
    " ",
    " ",
    "  ",
    "\n",
    "\n",
    "\t",
    "\r",
    "a",
    "word",
    "é",
    "😀",
    "-",
    "- ",
    "---",
    "...",
    "?",
    ":",
    ": ",
    "#",
    " #",
    ",",
    "[",
    "]",
    "{",
    "}",
    "&a",
    "*a",
    "!",
    "!t",
    "!<a,b>",
    "|",
    ">",
    "'",
    "\"",
    "\\",
    "\\'",
    "\\u",
    "\\ud83d\\ude00",
    "%",
    "@",
    "`",
    "~",
    "=",
    "0",
    "1",
    "30",
    ".",
    "e3",
    "0x",
    "_",
    "+",
    "y",
    "no",
    "null",
    "2001-01-02",
    "T03:04:05Z",
    "a line that is long enough to reach the fold soon",
];

/// A configuration that tries the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn text(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..most).prop_map(|pieces| pieces.concat())
}

fn tree(string: BoxedStrategy<String>, key: BoxedStrategy<String>) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i32>().prop_map(Value::from),
        1 => (-999..999, -12..25).prop_map(|(digits, power)| {
            yaml::json_number(format!("{digits}e{power}").parse().unwrap()).unwrap().into()
        }),
        8 => string.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn any_text() -> BoxedStrategy<String> {
    prop_oneof![4 => text(8), 1 => any::<String>(), 1 => "[<\u{85}\u{2028}\u{feff}\u{7f}\u{0}\u{a0} \n]{1,3}"].boxed()
}

fn read(text: &str) -> Value {
    yaml::read_json("a.yaml", text).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

fn refusal(text: &str) -> String {
    yaml::read_json("a.yaml", text).unwrap_err().to_string()
}

fn as_helm(value: &Value) -> String {
    let mut text = String::new();
    yaml::write(&mut text, value, Options::HELM);
    text
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn what_is_written_reads_back(value in tree(any_text(), any_text())) {
        let value = json!([value]);
        prop_assert_eq!(read(&yaml::to_string(&value)), value);
    }

    #[test]
    fn any_text_is_read_or_refused_with_its_place(text in text(14)) {
        for text in [format!("[{text}"), format!("a: \"{text}\""), text] {
            if let Err(error) = yaml::read_json("a.yaml", &text) {
                prop_assert!(error.masked().to_string().contains("a.yaml:"));
            }
        }
    }
}

#[test]
fn writes_the_bytes_of_helms_to_yaml() {
    let mut runner = TestRunner::new(seeded(1));
    // Helm passes values through JSON text, which cannot hold every key that the writer can.
    let trees = tree(text(9).boxed(), prop_oneof![text(4), "[a-cB_][0-2]{0,3}", "k{127,130}"].boxed());
    let cases: Vec<_> = (0..400).map(|_| json!({"v": trees.new_tree(&mut runner).unwrap().current()})).collect();
    let sandbox = Sandbox::new();
    sandbox
        .write("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
        .write("values.yaml", json!({"cases": cases}).to_string())
        .write("templates/a.yaml", "texts:\n{{- range .Values.cases }}\n- {{ toYaml . | toJson }}\n{{- end }}");
    let texts = read(&sandbox.helm("template .").succeeds().stdout);
    for (index, case) in cases.iter().enumerate() {
        assert_eq!(as_helm(case).strip_suffix('\n'), texts["texts"][index].as_str(), "{case}");
    }
}

/// Texts on which parsers disagree, or which fuzzing found.
const EDGES: &[&str] = &[
    "a: [!tag, b]",
    "a: [b:, c:]",
    "a: {b:1}",
    "a: [http://x?y]",
    "a: [b: c, ? d, ? e: f]",
    "a: {b\n: c}",
    "a: [\n\tb,\nc\n]",
    "a: \"b\"#c",
    "a: \"\\/\"",
    "a: \"\\ud83d\\ude00\"",
    "a: \"b \\\n\n  c\\ \n d\"",
    "a:\n|\n b",
    "a: |+\n b\n\n ",
    "a: >\n b\n c\n\n  d\n e\n",
    "a: |2-\n   b\r\n  c\r\n",
    "a: |\n \tb",
    "a: b\u{2028} c\u{85} d",
    "a: b\n \t\n# c\nd: e",
    "a:\n- b\n-\tc",
    "? a\n: - b\n? c",
    "&a a: &b\n  &c c: *a\nd: *b\n*c : e",
    " a: 1\nb: 2",
    "\n  b:\n|a: ...",
    "a: 1\n...\n@",
    "%YAML 1.2\n---\na: 1",
    "%YAML 1.1\n%TAG !e! tag:yaml.org,2002:\n---\na: !e!%73tr 1",
];

#[test]
fn reads_and_refuses_what_helms_from_yaml_does() {
    let mut runner = TestRunner::new(seeded(1));
    let mut texts: Vec<String> = EDGES.iter().map(|&text| text.into()).collect();
    for (before, after) in [("", ""), ("[", "]"), ("{", "}"), ("\"", "\""), ("'", "'"), (">\n ", ""), ("\n- b: ", "")] {
        texts.extend(
            (0..500).map(|_| format!("a: {before}{}{after}", text(7).new_tree(&mut runner).unwrap().current())),
        );
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
        .write("values.yaml", yaml::to_string(&json!({"texts": texts})))
        .write(
            "templates/a.yaml",
            "trees:\n{{- range .Values.texts }}\n- {{ fromYaml . | toJson | quote }}\n{{- end }}",
        );
    let trees = read(&sandbox.helm("template .").succeeds().stdout);
    for (index, text) in texts.iter().enumerate() {
        let theirs = read(trees["trees"][index].as_str().unwrap());
        let ours = yaml::read_first("a.yaml", text, &mut yaml::Json).ok().flatten();
        assert_eq!(ours, theirs.get("Error").is_none().then_some(theirs), "{text:?}");
        assert_eq!(yaml::head("a.yaml", text).is_ok(), ours.is_some(), "{text:?}");
    }
}

#[test]
fn a_head_follows_aliases_into_what_it_skips() {
    let text = "spec: {a: &a {b: [c]}, m: &m {name: x}}\nkind: Pod\nmetadata: {<<: *m, annotations: {d: *a}}";
    let (kind, name, annotations) = (json!("Pod"), json!("x"), json!({"d": {"b": ["c"]}}));
    let head = yaml::head("a.yaml", text).unwrap();
    assert_eq!((head.root, head.kind, head.name, head.annotations), (yaml::Root::Map, kind, name, annotations));
    assert_eq!(yaml::head("a.yaml", "# a").unwrap().root, yaml::Root::Null);
    assert_eq!(yaml::head("a.yaml", "- a").unwrap().root, yaml::Root::Other);
    for broken in ["spec: [.inf]", "spec: {~: a}", "spec: {<<: a}", "spec: !!int a"] {
        assert!(yaml::head("a.yaml", broken).is_err(), "{broken}");
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubernetes() {
    assert_eq!(
        read("[yes, Off, nUll, ~, 0644, 08, 0o17, -0x1f, 1_000, 1.10, 1e3, 1e999, 1:30, 2001-01-02, '1', !!str 1]"),
        json!([true, false, "nUll", null, 420, 8, 15, -31, 1000, 1.1, 1000, "1e999", "1:30", "2001-01-02", "1", "1"])
    );
    assert_eq!(read("{on: 1, 010: 2, 1.10: 3, a: 4, a: 5}"), json!({"true": 1, "8": 2, "1.1": 3, "a": 5}));
    assert_eq!(read("a: |\n  no last newline"), json!({"a": "no last newline\n"}));
    assert_eq!(
        read(r#"["it\'s", 'c:\', "\\'", "\ud83d\ude00!", \ud83d\ude00, !!binary aGk=]"#),
        json!(["it's", "c:\\", "\\'", "😀!", "\\ud83d\\ude00", "hi"])
    );
}

#[test]
fn merge_keys_override_what_came_before_them() {
    let document = read("a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {q: 0, <<: [*a, *b], r: 3, '<<': 4}");
    assert_eq!(document["c"], json!({"p": 1, "q": 1, "r": 3, "<<": 4}));
}

#[test]
fn manifests_quote_what_other_readers_would_give_a_type() {
    let written = yaml::to_string(&json!(["<<", "=", "1e999", "2001-13-02", "0xFFFFFFFFFFFFFFFFF", 1e-7, "1.2.3"]));
    assert_eq!(
        written,
        "- \"<<\"\n- \"=\"\n- \"1e999\"\n- \"2001-13-02\"\n- \"0xFFFFFFFFFFFFFFFFF\"\n- 1.0e-07\n- 1.2.3\n"
    );
}

#[test]
fn limits_stop_small_files_that_grow_huge() {
    assert!(refusal(&"[".repeat(100_000)).contains("200 levels"));
    let aliases = |levels, item: &dyn Fn(usize) -> String| {
        (1..levels).fold("- &0 x\n".to_owned(), |text, level| text + &format!("- &{level} [{}]\n", item(level - 1)))
    };
    assert!(refusal(&aliases(12, &|level| format!("*{level},").repeat(9))).contains("aliases expand"));
    assert!(refusal(&aliases(300, &|level| format!("*{level}"))).contains("200 levels"));
}

#[test]
fn errors_point_at_the_fault() {
    for (text, cause, place) in [
        ("a: \"it\\'s\"\nb: c: d", "mapping values are not allowed", "a.yaml:2:5"),
        ("a: 1\nb: \u{1}", "control characters", "a.yaml:2:4"),
        ("a: !tag{b}", "tag must be followed by a space", "a.yaml:1:8"),
        ("a:\n\tb: 1", "a tab cannot indent", "a.yaml:2:1"),
        ("a: 1\nb\nc: 2", "found no `: `", "a.yaml:2:1"),
        ("a:\n  b: []\n c: 2", "block map that starts on line 1", "a.yaml:3:2"),
        ("a: 'b\nc", "quoted text that starts on line 1", "a.yaml:2:2"),
        ("a: [b\n}", "list that starts on line 1", "a.yaml:2:1"),
        ("a: \"c:\\d\"", "not a valid escape", "a.yaml:1:7"),
        (" a: 1\nb: 2", "belongs to no document", "a.yaml:2:1"),
        ("a: *b", "names no earlier anchor", "a.yaml:1:4"),
        ("a: {{ b }}", "key cannot be a list or a map", "a.yaml:1:5"),
        ("<<: 1", "takes a map", "a.yaml:1:1"),
        ("a: .inf", "infinite", "a.yaml:1:4"),
    ] {
        let message = refusal(text);
        assert!(message.contains(cause) && message.contains(place), "{message}");
    }
}
