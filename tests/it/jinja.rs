//! Jinja templates: what they print, and how they fail.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use waybill::internals::chart::Package;
use waybill::internals::manifest::ReleaseId;
use waybill::internals::render::{Capabilities, Content, Context, Loaded};
use waybill::internals::source::File;
use waybill::internals::values;

const VALUES: &str = r#"
repo: nginx
tag: 1.10
mode: 0644
flag: yes
disabled: off
plain: true
count: 3
word: "true"
nothing: null
password: hunter2
evil: "x\ninjected: 1\n---\nb: 2"
versions: [1.9, 1.10, 1.5]
labels: {a: b, c: d}
"#;

fn documents(template: &str, values: &values::Value) -> Result<Vec<Value>, String> {
    let files: [(&str, &[u8]); 9] = [
        ("Chart.yaml", b"name: shop\nversion: 1.0.0\nappVersion: 2.10"),
        ("conf/a.ini", b"\xEF\xBB\xBFa=1\n"),
        ("conf/deep/b.ini", b"b=2\n"),
        ("logo.bin", b"\x00\xFF"),
        ("templates/_base.j2", b"a: 1\n{% block body %}\nb: {{ values.count }}\n{% endblock %}\n"),
        (
            "templates/_broken.j2",
            b"{% macro bad() %}\nok: 1\nx: y: z\n{% endmacro %}\n{% macro gap() %}{{ values.gap }}{% endmacro %}",
        ),
        ("templates/_macros.j2", b"{% macro pair(v) %}\n  k: {{ v }}\n  l:\n    - {{ v }}\n{% endmacro %}\n"),
        ("templates/_part.j2", b"p: {{ values.repo }}\nq: 2\n"),
        ("templates/main.yaml.j2", template.as_bytes()),
    ];
    let package = Package::from_files(files.map(|(path, bytes)| File::new(path, bytes.into())).into());
    let owner = ReleaseId::new("demo", "team").unwrap();
    let context = Context::offline(&owner, Capabilities::offline(Some("1.34.0"), &[]).unwrap());
    let values::Value::Map(given) = values.clone() else { panic!("values are a map") };
    let loaded = Loaded::new(package.unwrap(), *given);
    let pieces = loaded.render(&context).map_err(|error| format!("{error:#}"))?.pieces;
    Ok(pieces
        .into_iter()
        .filter_map(|piece| if let Content::Object(body) = piece.content { Some(body) } else { None })
        .collect())
}

fn run(template: &str) -> Result<Vec<Value>, String> {
    documents(template, &values::read("values.yaml", VALUES).unwrap()[0])
}

/// Reports every case that is wrong.
#[track_caller]
fn check<const N: usize>(cases: [(&str, Value); N]) {
    let wrong = cases.into_iter().filter_map(|(template, expected)| match run(template) {
        Ok(found) if found == [expected.clone()] => None,
        Ok(found) => Some(format!("{template}\nexpected {expected}, found {}\n\n", json!(found))),
        Err(error) => Some(format!("{template}\n{error}\n\n")),
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_whole_scalar_keeps_its_type() {
    check([
        ("{{ values.labels }}", json!({"a": "b", "c": "d"})),
        (
            "[{{ values.word }}, {{ values.flag }}, {{ values.mode }}, {{ values.nothing }}]",
            json!(["true", true, 420, null]),
        ),
        ("['{{ values.count }}', !!str {{ values.count }}, {{ values.count | quote }}]", json!(["3", "3", "3"])),
        ("<<: {{ values.labels }}\nc: own", json!({"a": "b", "c": "own"})),
        ("{{ '<<' }}: {{ values.labels }}", json!({"<<": {"a": "b", "c": "d"}})),
        ("a: b{{ 'c' if false }} # {{ values.evil }}", json!({"a": "b"})),
    ]);
}

#[test]
fn text_keeps_the_spelling() {
    check([
        ("{{ values.repo }}:{{ values.tag }}", json!("nginx:1.10")),
        ("{{ values.repo ~ ':' ~ values.tag ~ values.flag ~ values.plain ~ true }}", json!("nginx:1.10yestruetrue")),
        ("{{ values.tag }}: {{ values.mode | string }}", json!({"1.10": "0644"})),
        ("{{ values.versions | sort | join(',') }}", json!("1.10,1.5,1.9")),
        ("{{ '%s %d%% %s' | format(values.tag, values.mode, values.plain) }}", json!("1.10 420% true")),
        ("v{{ values.gap | default(values.tag) }}-{{ values.versions | min }}", json!("v1.10-1.10")),
        ("{{ 'a' | replace('a', true) }}?{{ {'t': values.tag, 'p': true} | urlencode }}", json!("true?t=1.10&p=true")),
        ("{{ values.tag | replace('.', '-') }}", json!("1-10")),
        ("{% set t = values.tag %}v{{ t if t else 0 }}", json!("v1.10")),
    ]);
}

#[test]
fn operators_see_the_number() {
    check([
        (
            "{{ [values.tag == 1.1, values.tag < 1.9, 1 < values.tag < 2, 1.1 in values.versions] }}",
            json!([true, true, true, true]),
        ),
        (
            "{{ [values.mode + 1, -values.mode, (values.mode or 1) * 2, (values.mode)|int] }}",
            json!([421, -420, 840, 420]),
        ),
        (
            "{{ [values.tag is number, values.flag is true, values.flag == true, not values.disabled] }}",
            json!([true, true, true, true]),
        ),
        (
            "{{ [values.tag not in [1.1], values.tag is not number, not values.tag not in [1.1]] }}",
            json!([false, false, true]),
        ),
        ("{{ values.versions | select('lt', 1.2) | list }}", json!([1.1])),
        ("{{ values.versions == [1.9, 1.1, 1.5] and values.mode is eq 420 }}", json!(true)),
    ]);
}

#[test]
fn captured_text_keeps_its_structure() {
    let pair = json!({"k": 3, "l": [3]});
    let import = |body: &str| format!("{{% from '_macros.j2' import pair %}}\n{body}");
    check([
        (&import("a:\n  b: {{ pair(3) }}"), json!({"a": {"b": pair}})),
        (&import("a:\n      {{ pair(3) }}\n      m: 1"), json!({"a": {"k": 3, "l": [3], "m": 1}})),
        (&import("- {{ pair(3) }}\n- 1"), json!([pair, 1])),
        (&import("a:\n{{ pair(3) | indent(2, true) }}"), json!({"a": pair})),
        (&import("a: {{ pair(3) | trim }}"), json!({"a": pair})),
        (&import("a: |\n  {{ pair(3) }}\n  end\n"), json!({"a": "k: 3\nl:\n  - 3\nend\n"})),
        (&import("{{ pair(3) | fromyaml | merge({'l': none}) }}"), json!({"k": 3})),
        (
            "a:\n  {% include '_part.j2' %}\n  r: 3\nb: {% include 'templates/_part.j2' %}\nc: 1",
            json!({"a": {"p": "nginx", "q": 2, "r": 3}, "b": {"p": "nginx", "q": 2}, "c": 1}),
        ),
        (
            "a:\n{% filter indent(2, first=true) %}\n{% include '_part.j2' %}\n{% endfilter %}\nb: 1",
            json!({"a": {"p": "nginx", "q": 2}, "b": 1}),
        ),
        (
            "{% macro box() %}\nin:\n  {{ caller() }}\n{% endmacro %}\na:\n  {% call box() %}\n  x: {{ 1 }}\n  z: 2\n  {% endcall %}\n  b: 1",
            json!({"a": {"in": {"x": 1, "z": 2}, "b": 1}}),
        ),
        (
            "{% macro name() %}\n{{ release.name }}-x\n{% endmacro %}\n{{ name() }}-y: {{ name() }}",
            json!({"demo-x-y": "demo-x"}),
        ),
        ("{% set conf %}\na={{ values.tag }}\nb=2\n{% endset %}\nc: {{ conf }}", json!({"c": "a=1.10\nb=2\n"})),
        (
            "{% extends '_base.j2' %}\n{% block body %}\n{{ super() }}\nc: 4\n{% endblock %}\n",
            json!({"a": 1, "b": 3, "c": 4}),
        ),
    ]);
    let many = "{% macro one(i) %}\n---\ni: {{ i }}\n{% endmacro %}\n{{ one(1) }}\n{{ one(2) }}\n";
    assert_eq!(run(many).unwrap(), [json!({"i": 1}), json!({"i": 2})]);
}

#[test]
fn filters_and_operators_see_the_real_captured_text() {
    let with =
        |body: &str| format!("{{% macro m() %}}{{{{ values.repo }}}}:{{{{ values.tag }}}}{{% endmacro %}}{body}");
    check([
        (
            &with("{{ [m() | upper, m()[:3], m() | length, m() == 'nginx:1.10', 'x:1' in m()] }}"),
            json!(["NGINX:1.10", "ngi", 10, true, true]),
        ),
        (&with("{{ m() | b64encode }}"), json!("bmdpbng6MS4xMA==")),
        (&with("{{ m() | sha256 == 'nginx:1.10' | sha256 }}"), json!(true)),
        (&with("{{ {'a': m() ~ '!'} | tojson }}"), json!(r#"{"a":"nginx:1.10!"}"#)),
        ("{% set s | upper %}{{ values.repo }}{% endset %}{{ s }}", json!("NGINX")),
        ("a: {% filter b64encode %}{{ values.repo }}{% endfilter %}\nb: 1", json!({"a": "bmdpbng=", "b": 1})),
    ]);
}

#[test]
fn only_lines_of_nothing_but_tags_vanish() {
    check([
        ("a: |\n  x\n  {% if true %} {# why #}\n  y\n  {% endif %}\n  z\n", json!({"a": "x\ny\nz\n"})),
        ("a: {% if true %}b{% else %}c{% endif %}\nd: 1 {# why #}\ne: 2", json!({"a": "b", "d": 1, "e": 2})),
        (
            "a:\n  {% if true %}b: 1{% endif %}\n  {% set s %}t{% endset %}\n  c: {{ s }}",
            json!({"a": {"b": 1, "c": "t"}}),
        ),
        ("a:\r\n  {%- for i in range(2) %}\r\n  - {{ i }}\r\n  {%- endfor %}\r\n", json!({"a": [0, 1]})),
        ("a: '{% raw %}{{ $x }}{% endraw %}'", json!({"a": "{{ $x }}"})),
    ]);
}

#[test]
fn templates_see_the_release_the_chart_the_cluster_and_files() {
    check([
        ("{{ release }}", json!({"name": "demo", "namespace": "team", "is_upgrade": false, "revision": 1})),
        ("{{ [chart.name, chart.appVersion] }}", json!(["shop", "2.10"])),
        ("{{ [capabilities.has('apps/v1'), capabilities.has('x/v1'), capabilities.major] }}", json!([true, false, 1])),
        ("{{ files.glob('conf/*') }}", json!({"conf/a.ini": "a=1\n"})),
        ("{{ [files.get('logo.bin') | b64encode, files.exists('../x')] }}", json!(["AP8=", false])),
    ]);
}

#[test]
fn filters_for_manifests() {
    check([
        ("{% for k, v in values.labels.items() %}{{ k.upper() }}{{ v }}{% endfor %}", json!("AbCd")),
        ("{{ [values.get('gap', 1), values.get('evil')] }}", json!([1, "x\ninjected: 1\n---\nb: 2"])),
        ("{{ 'aGk=' | b64decode }}", json!("hi")),
        ("{{ 'abc' | sha256 | truncate(8) }}", json!("ba7816bf")),
        ("{{ values.labels | toyaml }}", json!("a: b\nc: d\n")),
        ("{{ [1] | tojson(indent=1) }}", json!("[\n 1\n]")),
        ("{{ ['a: 1' | fromyaml, '[2]' | fromjson] }}", json!([{"a": 1}, [2]])),
        (
            "{{ {'a': {'b': 1}, 'l': [1]} | merge({'a': {'c': 2}}, {'l': [2]}) }}",
            json!({"a": {"b": 1, "c": 2}, "l": [2]}),
        ),
        ("{{ ['My_App.' | dns_name, ('a' * 70) | dns_name | length] }}", json!(["my-app", 63])),
        ("{{ ('a' * 70) | dns_name == ('a' * 71) | dns_name }}", json!(false)),
        (
            "{{ ['a1' is matching('^a\\\\d$'), 'a1' | regex_replace('(.)1', '$1-'), 'a1b2' | regex_findall('[0-9]')] }}",
            json!([true, "a-", ["1", "2"]]),
        ),
        (
            "{{ [values.gap is defined, values.count | required, [{'n': 1}, {'n': 2}] | join('+', attribute='n')] }}",
            json!([false, 3, "1+2"]),
        ),
    ]);
}

#[test]
fn errors_show_the_place_and_no_value() {
    let cases = [
        ("a: 1\nb: {{ values.cuont }}", "main.yaml.j2:2:7", "did you mean `values.count`?"),
        ("a: {{ relase.name }}", "main.yaml.j2:1:7", "did you mean `release`?"),
        ("a: {{ .Values.count }}", "main.yaml.j2:1:7", "write `values.name`"),
        ("a: {{ 'x' | b64enc }}", "main.yaml.j2:1", "in Jinja, it is `b64encode`"),
        ("a: {{ [values.gap] }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ values.gap | b64encode }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ values.gap | join }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ values.gap | int }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ values.gap | sort }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ [1] | chain(values.gap) }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("a: {{ values.gap is eq(1) }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("{{ ('x' * 50000) | regex_replace('x', 'y' * 50000) }}", "main.yaml.j2:1", "too much memory"),
        ("a: {{ values.gap ~ 'x' }}", "main.yaml.j2:1", "`values.gap` is undefined"),
        ("\n\n{% if values.gap > 1 %}{% endif %}", "main.yaml.j2:3", "`values.gap` is undefined"),
        ("{% from '_broken.j2' import gap %}{{ gap() }}", "_broken.j2:5", "`values.gap` is undefined"),
        ("{% from '_broken.j2' import bad %}\na:\n  {{ bad() }}", "_broken.j2:3", "invalid YAML"),
        ("{% from '_broken.j2' import bad %}\na: {{ bad() }}", "_broken.j2:3", "invalid YAML"),
        ("{% if true %}\na: {{ values.password }}\n  b: 1\n{% endif %}", "main.yaml.j2:3", "invalid YAML"),
        ("a:\n  b: 1\n  {{ values.labels }}\n  c: 1", "main.yaml.j2:3", "<<:"),
        ("{% macro f() %}{% endmacro %}a: {{ f }}", "main.yaml.j2:1", "call it"),
        ("a: 1\nb: x{{ values.labels }}", "main.yaml.j2:2:8", "a map cannot be part of a text"),
        ("a: '{{ values.nothing }}'", "main.yaml.j2:1", "none cannot be part of a text"),
        ("a: {{ 'x' ~ values.versions }}", "main.yaml.j2:1", "a list cannot be part of a text"),
        ("a: 1\nb: {{ values. }}", "main.yaml.j2:2", "syntax error"),
        ("a: {{ values.password | nindent(2) }}", "main.yaml.j2:1", "nindent is unknown"),
        ("a: {{ values.password | int }}", "main.yaml.j2:1", "| int"),
        ("a: {{ 'x' is matching(values.password ~ '(') }}", "main.yaml.j2:1", "unclosed group"),
        ("a: {{ files.get(values.password) }}", "main.yaml.j2:1", "no such file"),
        ("{% include values.password %}", "main.yaml.j2:1", "no such template"),
        ("kind: Secret\nstringData:\n  a: hunter2\n  b: {{ gap }}", "main.yaml.j2:4", "`gap` is undefined"),
        ("a: {{ values.nothing | required('set ' ~ 'it') }}", "main.yaml.j2:1", "set it"),
        ("\n{{ fail('no ' ~ 'way') }}", "main.yaml.j2:2", "no way"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "main.yaml.j2:1", "recursion limit"),
        ("{% include 'main.yaml.j2' %}", "main.yaml.j2:1", "recursion limit"),
        ("{{ ('x' * 50000) | replace('x', 'y' * 50000) | length }}", "main.yaml.j2:1", "too much memory"),
    ];
    let wrong = cases.into_iter().filter_map(|(template, place, message)| {
        let error = run(template).map_or_else(|error| error, |found| format!("no error: {found:?}"));
        let is_right = error.contains(place) && error.contains(message) && !error.contains("hunter2");
        (!is_right || error.contains("__")).then(|| format!("{template}\n{error}\n\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "\n",
        "\r\n",
        "---",
        "...",
        ": ",
        " #",
        "\"",
        "'",
        "\\",
        "- ",
        "{{ 1 }}",
        "<<",
        "*a",
        "&a",
        "!!int ",
        "|",
        "[",
        "}",
        ",",
        " ",
        "\t",
        "true",
        "null",
        "1.10",
        "key",
        "\u{FDD0}0\u{FDD0}",
        "0;",
        "0,0,1;",
        "\u{85}",
        "\u{FEFF}",
        "\0",
    ];
    let piece = prop_oneof![4 => prop::sample::select(pieces).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

fn hostile_tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        hostile_text().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((hostile_text(), inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

const EVERY_POSITION: &str = r#"
{% from "_macros.j2" import pair %}
{% set s, t = values.text, values.tree %}
{% set block %}
in: {{ s }}
{% endset %}
whole: {{ s }}
plain: a{{ s }}b
quoted: ["{{ s }}", '{{ s }}']
literal: |-
  {{ s }}
folded: >-
  {{ s }}
key:
  {{ s }}: {{ t }}
flow: { a: {{ t }}, b: [{{ s }}] }
# {{ s }}
macro: {{ pair(t) }}
pasted:
  {{ pair(s) | indent(2) }}
parsed: {{ block | fromyaml }}
string: {{ block | string }}
safe: {{ s | safe }}
unescaped: {% autoescape false %}{{ s }}{% endautoescape %}
replaced: {{ block | replace("in: ", "in:", 1) }}
filtered: {% filter trim %}{{ s }}{% endfilter %}
json: {{ t | tojson | fromjson }}
yaml: {{ t | toyaml | fromyaml }}
"#;

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_comes_back_exactly_from_any_position(s in hostile_text(), t in hostile_tree()) {
        let found = documents(EVERY_POSITION, &json!({"text": s, "tree": t}).into());
        let expected = json!({
            "whole": s, "plain": format!("a{s}b"), "quoted": [s, s], "literal": s, "folded": s, "key": {&s: t},
            "flow": {"a": t, "b": [s]}, "macro": {"k": t, "l": [t]}, "pasted": {"k": s, "l": [s]}, "parsed": {"in": s},
            "string": format!("in: {s}\n"), "safe": s, "unescaped": s, "replaced": format!("in:{s}\n"), "filtered": s,
            "json": t, "yaml": t,
        });
        prop_assert_eq!(found, Ok(vec![expected]));
    }
}
