//! What offline commands must not show or do unsaid: Secret values, control characters, and reads outside a chart.

use crate::support::Sandbox;

const PLANTED: &str = "hunter2-planted";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const COMMANDS: [&str; 3] = ["render r c", "template r c", "lint c --strict"];

fn chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("c/Chart.yaml", "name: c\nversion: 1.0.0");
    sandbox
}

#[test]
fn no_failure_shows_a_planted_secret() {
    // `@` is the secret, and `^` the first lines of a Secret.
    let cases: &[&[(&str, &str)]] = &[
        &[("a.yaml", "^  a: {{ .Values.x | default \"@\" }}\n  b: {{ .Values.no.such }}")],
        &[("a.yaml", "^  a: {{ .Values.no.such | default `@` }}")],
        &[("a.yaml", "^  a: @{{ .Values.no.such }}@")],
        &[("a.yaml", "^  a: {{ \"@\" | nosuch }}")],
        &[("a.yaml", "^  a: {{ \"x\\\"}}@\" | trunc }}")],
        &[("a.yaml", "^  a: {{ \"@ }}")],
        &[("a.yaml", "^  a: {{/* was @ */}}{{ .Values.no.such }}")],
        &[("a.yaml", "^  a: {{ `\n\n\n\n@\n` | trunc }}")],
        &[("a.yaml", "{\"kind\": \"Secret\", \"data\": {\"a\": \"@\", \"b\": {{ .Values.no.such }} }}")],
        &[("a.yaml", "items:\n- kind: Secret\n  data:\n    a: @\n    b: {{ .Values.no.such }}")],
        &[
            ("a.yaml", "^{{ include \"h\" . }}"),
            ("_h.tpl", "{{ define \"h\" }}\n  a: @\n{{ .Values.no.such }}{{ end }}"),
        ],
        &[("_h.tpl", "{{ define \"h\" }}\n{{ $password := \"@\" }}\n{{ nosuch }}{{ end }}")],
        &[("a.yaml", "^  a: {{ fail (print \"too weak: \" .Values.auth.password) }}")],
        &[("a.yaml", "^  a: {{ required (b64enc .Values.auth.password) .Values.no }}")],
        &[("a.yaml", "^  a: {{ include .Values.auth.password . }}")],
        &[("a.yaml", "^  a: {{ .Values.auth.password }}: x")],
        &[("a.yaml", "^  a: |\n-----BEGIN KEY-----\n{{ .Values.auth.password }}\n  b: c")],
        &[("a.yaml", "kind: Pod\nenv:\n- name: DB_PASSWORD\n  value: {{ .Values.auth.password }}: x")],
        &[("a.yaml.j2", "^  a: {{ values.x | default('@') }}\n  b: {{ gap }}")],
        &[("a.yaml.j2", "^{% set a = '@' %}{% nosuch %}")],
        &[("a.yaml.j2", "^{% include '_h.j2' %}"), ("_h.j2", "  a: @\n  b: {{ gap }}")],
        &[("a.yaml.j2", "^{% include '_h.j2' %}"), ("_h.j2", "  a: @: x")],
        &[("a.yaml.j2", "^  a: {{ fail('too weak: ' ~ values.auth.password) }}")],
        &[("a.yaml.j2", "^  a: {{ values.auth.password | int }}")],
        &[("a.yaml.j2", "^  a: {{ values[values.auth.password] }}")],
        &[("../values.yaml", "a: @\n b: c")],
        &[(
            "../values.schema.json",
            r#"{"properties": {"auth": {"enum": [1], "additionalProperties": {"maxLength": 1}}}}"#,
        )],
    ];
    for files in cases {
        let sandbox = chart();
        for (name, text) in *files {
            sandbox.write(format!("c/templates/{name}"), text.replace('^', SECRET).replace('@', PLANTED));
        }
        for command in COMMANDS {
            let outcome = sandbox.waybill(&format!("{command} --set auth.password={PLANTED}")).fails();
            // The second is how it starts in base64.
            outcome.never_says("hunter2").never_says("aHVudGVy");
        }
    }
}

#[test]
fn a_message_names_the_key_of_any_value_that_it_echoes() {
    let values = format!(
        "db: {{url: 'pg://{PLANTED}@db', user: hunter2-p, password: hunter2-pw-rest, mode: standalone}}\n\
         files: [\"a: 1\\nb: {PLANTED}\"]"
    );
    for (file, text, message) in [
        ("a.yaml", r#"{{ fail (printf "bad URL %q" .Values.db.url) }}"#, r#"bad URL "(value of db.url)""#),
        ("a.yaml", "{{ required (b64enc .Values.db.url) .Values.no }}", "(value of db.url)"),
        ("a.yaml", "{{ include .Values.db.url . }}", "(value of db.url)"),
        ("a.yaml", "{{ fail (toYaml .Values.files) }}", "(value of files[0])"),
        ("a.yaml", r#"{{ fail (print "<" .Values.db.password ">") }}"#, "<(hidden)>"),
        ("a.yaml", r#"{{ fail "standalone needs a disk" }}"#, "error: standalone needs a disk"),
        ("a.yaml.j2", "{{ fail('bad URL ' ~ values.db.url) }}", "bad URL (value of db.url)"),
        ("a.yaml.j2", "{{ '' | required(values.db.url) }}", "(value of db.url)"),
    ] {
        let sandbox = chart();
        sandbox.write(format!("c/templates/{file}"), text).write("mine.yaml", &values);
        sandbox.waybill("render r c -f mine.yaml").fails().stderr_has(message).never_says("hunter2");
    }
}

#[test]
fn an_error_in_a_secret_still_shows_its_keys_and_code() {
    let sandbox = chart();
    sandbox.write("c/templates/a.yaml", format!("{SECRET}  url: x:{{{{ include \"c.name\" . | default \"abc\" }}}}/y"));
    sandbox.waybill("render r c").fails().stderr_has("url: **{{ include \"c.name\" . | default \"***\" }}**");
}

/// Sets a title, clears the screen in two ways, returns the carriage and turns the line around.
const HOSTILE: &str = "\x1b]0;x\x07\x1b[2J\u{9b}2J\rover\u{202e}";
const HOSTILE_IN_QUOTES: &str = r#""\u001b]0;x\u0007\u001b[2J\u009b2J\rover\u202e""#;

#[track_caller]
fn assert_harmless(text: &str) {
    let is_raw = text.replace("\r\n", "\n").contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}']);
    assert!(text.contains("over") && !is_raw, "{text:?}");
}

#[test]
fn messages_and_tables_spell_out_control_characters() {
    for (file, text) in [
        ("templates/a.yaml".into(), format!("{{{{ fail {HOSTILE_IN_QUOTES} }}}}")),
        ("templates/a.yaml".into(), format!("# {HOSTILE} {{{{ nosuch }}}}")),
        ("templates/a.yaml.j2".into(), format!("{{{{ fail({HOSTILE_IN_QUOTES}) }}}}")),
        (format!("templates/{HOSTILE}.yaml"), "{{ nosuch }}".into()),
        ("values.schema.json".into(), format!("{{\"required\": [{HOSTILE_IN_QUOTES}]}}")),
        ("Chart.yaml".into(), format!("name: c\ndependencies: [name: {HOSTILE_IN_QUOTES}]")),
    ] {
        let sandbox = chart();
        sandbox.write(format!("c/{file}"), text);
        for command in COMMANDS {
            let outcome = sandbox.waybill(command).fails();
            assert_harmless(&(outcome.stdout + &outcome.stderr));
        }
    }

    let sandbox = chart();
    let version = format!("\"1\\nforged{}\"", "x".repeat(70_000));
    sandbox
        .write("c/Chart.yaml", format!("name: c\ndependencies: [{{name: {HOSTILE_IN_QUOTES}, version: {version}}}]"));
    let table = sandbox.waybill("dependency list c").succeeds().stdout;
    assert_harmless(&table);
    assert_eq!(table.lines().count(), 2);
}

#[cfg(unix)]
#[test]
fn data_is_exact_in_a_pipe_and_harmless_on_a_terminal() {
    let sandbox = chart();
    sandbox.write("c/README.md", HOSTILE).write("c/crds/a.yaml", format!("# {HOSTILE}"));
    for command in ["show readme c", "show crds c", "template r c --include-crds"] {
        sandbox.waybill(command).succeeds().stdout_has(HOSTILE);
        let terminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_waybill")];
        assert_harmless(&sandbox.command("python3").args(terminal).args(command.split(' ')).succeeds().stdout);
    }
}

#[cfg(unix)]
#[test]
fn each_link_out_of_a_chart_is_named() {
    for (link, content, code) in [
        ("values.yaml", "a: 1", 0),
        ("values.yaml", "a: [", 1),
        ("templates/b.yaml", "{{ nosuch }}", 1),
        ("files/a.txt", "text", 0),
        ("charts/sub/Chart.yaml", "name: sub", 0),
        (".helmignore", ".helmignore", 0),
        (".helmignore", "[", 1),
    ] {
        let sandbox = chart();
        sandbox.write("c/templates/a.yaml", CONFIG_MAP).write("elsewhere", content);
        let link = sandbox.path("c").join(link);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(sandbox.path("elsewhere"), link).unwrap();
        sandbox.waybill("render r c").run().exited(code).stderr_has("link").stderr_has("elsewhere");
    }
}

#[test]
fn no_path_in_a_chart_reaches_outside_it() {
    let outside = Sandbox::new();
    outside.write("a.json", format!("{{\"required\": [\"{PLANTED}\"]}}"));
    let absolute = outside.path("a.json").display().to_string();
    for path in ["../a.json", "../../a.json", &absolute, &format!("file://{absolute}")] {
        for (file, text, code) in [
            ("templates/b.yaml", "# {{ .Files.Get `@` }} {{ (.Files.Glob `@`).AsConfig }}", 0),
            ("templates/b.yaml", "# {{ include `@` . }}", 1),
            ("templates/b.yaml.j2", "a: {{ files.get('@') }}", 1),
            ("templates/b.yaml.j2", "{% include '@' %}", 1),
            ("values.schema.json", r#"{"$ref": "@"}"#, 1),
        ] {
            let sandbox = chart();
            sandbox.write("a.json", outside.read("a.json")).write("c/templates/a.yaml", CONFIG_MAP);
            sandbox.write(format!("c/{file}"), text.replace('@', path));
            sandbox.waybill("template r c").run().exited(code).never_says(PLANTED);
        }
    }
}

#[cfg(unix)]
#[test]
fn dependency_and_show_tell_what_they_read_outside() {
    let sandbox = chart();
    sandbox.write("c/Chart.yaml", "name: c\ndependencies: [{name: d, version: 1.0.0, repository: 'file://../d'}]");
    sandbox.write("d/Chart.yaml", "name: d\nversion: 1.0.0").write("elsewhere", "text");
    std::os::unix::fs::symlink("../elsewhere", sandbox.path("d/README.md")).unwrap();
    sandbox.waybill("dependency update c").succeeds().stderr_has("d comes from").stderr_has("README.md links to");
    sandbox.waybill("show readme d").succeeds().stderr_has("README.md links to");
}
