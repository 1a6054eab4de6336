//! The help texts.

use crate::support::Sandbox;

#[test]
fn each_commands_help_has_its_summary_and_an_example_that_parses() {
    let sandbox = Sandbox::new();
    let overview = sandbox.waybill("--help").succeeds().stdout;
    let list = overview.split_once("Commands:\n").unwrap().1.split_once("\n  help ").unwrap().0;
    for (command, summary) in
        list.lines().filter(|line| !line.starts_with("   ")).flat_map(|line| line.trim().split_once(' '))
    {
        let help = sandbox.waybill(&format!("{command} --help")).succeeds().stdout;
        assert!(help.starts_with(summary.trim()), "{help}");
        let example = help.split_once("Example:\n  waybill ").unwrap_or_else(|| panic!("{command} has no example")).1;
        sandbox.waybill(&format!("{example} --help")).succeeds();
    }
}

#[test]
fn completions_know_each_commands_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new().waybill(&format!("completion {shell}")).succeeds().stdout_has("with-crds");
    }
}

#[test]
fn the_helm_version_and_waybills_own_are_told_apart() {
    let sandbox = Sandbox::new();
    let helm = sandbox.helm("version --short").succeeds().stdout;
    assert_eq!(sandbox.waybill("version --short").succeeds().stdout.split('+').next(), helm.split('+').next());
    sandbox.waybill("--version").succeeds().stdout_has(env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_habit_from_helm_gets_advice_that_fits_the_command() {
    let sandbox = Sandbox::new();
    for (words, advice) in [
        ("create shop", "waybill init"),
        ("apply app --reuse-values", "`waybill upgrade` has it"),
        ("diff app --skip-crds", "`waybill diff upgrade` has it"),
        ("diff upgrade app shop --force", "--recreate"),
        ("render app -s templates/a.yaml", "`waybill template` has it"),
        ("apply app -k overlay", "kustomize build"),
    ] {
        sandbox.waybill(words).fails().stderr_has(advice);
    }
    sandbox.waybill("uninstall app --force").fails().never_says("--recreate");
    sandbox.waybill("render app -o json").fails().never_says("waybill status");
}

#[test]
fn help_is_compact_and_lists_flags_under_their_own_heading() {
    let sandbox = Sandbox::new();
    let help = |words| sandbox.waybill(words).succeeds().stdout;
    assert_eq!(help("render --help"), help("render -h"));
    let plugin = help("diff upgrade --help");
    let deleting = plugin.split("\n\n").find(|section| section.starts_with("Deleting:")).unwrap();
    assert!(!deleting.contains("--exit-code") && !deleting.contains("--allow-unreleased"), "{deleting}");
}
