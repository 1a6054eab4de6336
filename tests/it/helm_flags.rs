//! Every command, flag and variable in the real Helm's help is supported, or refused with a reason.

use regex::Regex;

use crate::support::Sandbox;

/// Commands, and commands with a flag. `*` stands for any command.
const REFUSED: &[&str] = &[
    "create",
    "search hub",
    "plugin package",
    "plugin verify",
    "get all --template",
    "list --superseded",
    "list --time-format",
    "uninstall --description",
    "* --enable-dns",
    "* --force-replace",
    "* --render-subchart-notes",
];

fn help(sandbox: &Sandbox, command: &str) -> String {
    sandbox.helm(&format!("{command} --help")).succeeds().stdout
}

/// The commands that have no subcommands.
fn leaves(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let help = help(sandbox, command);
    let Some((_, list)) = help.split_once("Available Commands:\n") else { return vec![command.into()] };
    let names = list.lines().map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.flat_map(|name| leaves(sandbox, format!("{command} {name}").trim())).collect()
}

/// A value that Helm takes for a flag of this type.
fn sample(flag: &str, kind: &str) -> &'static str {
    match (flag, kind) {
        ("--output" | "-o", _) => "json",
        ("--color" | "--colour", _) => "never",
        ("--server-side", _) => "auto",
        ("--cascade", _) => "foreground",
        ("--dry-run", _) => "server",
        ("--wait", _) => "watcher",
        ("--filter", "strings") => "name=a",
        ("--labels" | "--selector" | "-l", _) => "a=b",
        (_, "duration") => "0",
        (_, "") => "false",
        _ => "1",
    }
}

#[test]
fn every_command_and_flag_is_taken_or_refused_with_advice() {
    let (sandbox, mut flags, mut missing) = (Sandbox::new(), 0, Vec::new());
    let line = Regex::new(r"(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\w+))?").unwrap();
    for command in leaves(&sandbox, "") {
        if REFUSED.contains(&command.as_str()) {
            sandbox.waybill(&format!("{command} a")).fails().stderr_has("help: ");
            continue;
        }
        let help = help(&sandbox, &command);
        for found in line.captures_iter(help.split_once("\nFlags:").unwrap().1).filter(|it| &it[2] != "--help") {
            let value = sample(&found[2], found.get(3).map_or("", |kind| kind.as_str()));
            let is_listed =
                ["*", &command].iter().any(|command| REFUSED.contains(&&*format!("{command} {}", &found[2])));
            for flag in [found.get(1), found.get(2)].into_iter().flatten().map(|flag| flag.as_str()) {
                // The help is printed only if the flags before it were read, and so twice.
                let outcome = sandbox.waybill(&format!("{command} {flag}={value} {flag}={value} --help")).run();
                flags += 1;
                if outcome.code != Some(0) && !(is_listed && outcome.stderr.contains("help: ")) {
                    missing.push(format!("{command} {flag}: {}", outcome.stderr.lines().next().unwrap_or_default()));
                }
            }
        }
    }
    assert!(flags > 1000 && missing.is_empty(), "of {flags} flags, these fail:\n{}", missing.join("\n"));
}

#[test]
fn every_variable_is_in_the_docs_with_what_it_does() {
    let docs = std::fs::read_to_string(crate::support::repository("docs/helm-callers.md")).unwrap();
    let help = help(&Sandbox::new(), "");
    let names = Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("| $")?.split(' ').next()));
    let missing = Vec::from_iter(names.iter().filter(|name| !docs.contains(&format!("`{name}`"))));
    assert!(names.len() > 20 && missing.is_empty(), "{missing:?}");
}

#[test]
fn a_switch_takes_a_value_and_the_last_flag_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/crds/a.yaml", "kind: A");
    sandbox.write("c/templates/a.yaml", "at: {{ .Release.Namespace }} {{ .Release.IsUpgrade }} {{ .Values.a }}");
    for flags in [
        "--include-crds=true --is-upgrade=False",
        "--include-crds --include-crds=false --is-upgrade=1",
        "--include-crds=false --include-crds -n a --namespace b",
        "--set=a=true --debug=false --server-side=false --timeout 0 --color never",
    ] {
        let [ours, helms] = [sandbox.waybill("template r c"), sandbox.helm("template r c")]
            .map(|command| command.args(flags.split(' ')).succeeds().stdout);
        assert_eq!(ours, helms, "{flags}");
    }
    sandbox.waybill("template r c --no-such-flag=false").fails().stderr_has("--no-such-flag");
}

#[test]
fn a_global_flag_counts_before_the_command_too() {
    let sandbox = Sandbox::new();
    sandbox.write("list.yaml", "repositories: [{name: mine, url: 'http://127.0.0.1:1'}]");
    sandbox.waybill("--repository-config list.yaml repo list").succeeds().stdout_has("mine");
}

#[test]
fn colour_follows_helms_flag_and_variables() {
    let is_coloured = |flags: &str, variables: &[(&str, &str)]| {
        let command = Sandbox::new();
        let lint = command.waybill(&format!("lint missing {flags}"));
        variables.iter().fold(lint, |it, (name, value)| it.env(name, value)).fails().stderr.contains('\x1b')
    };
    assert!(is_coloured("--color always", &[]) && is_coloured("", &[("HELM_COLOR", "always")]));
    assert!(!is_coloured("--colour=never", &[("HELM_COLOR", "always")]));
    assert!(!is_coloured("", &[("HELM_COLOR", "always"), ("NO_COLOR", "1")]));
}
