//! Generated values on their way through a post-renderer.

use super::*;
use crate::support::fixtures::claim;

const THROUGH: &str = "--post-renderer ./post/run";
const PASSWORD: &str = "password: {{ randAlphaNum 16 | quote }}";

/// Kustomize as the post-renderer, which Helm knows as the plugin `post`.
fn kustomize(cluster: &Cluster, settings: &str) {
    let kustomize = crate::support::installed("kustomize");
    cluster.write_script("post/run", &format!("cat > post/all.yaml; {} build post", kustomize.display()));
    cluster.write("post/kustomization.yaml", format!("{{resources: [all.yaml], {settings}}}"));
    cluster.write(
        "post/plugin.yaml",
        "{apiVersion: v1, name: post, version: 1.0.0, type: postrenderer/v1, runtime: subprocess,
          runtimeConfig: {platformCommand: [{command: $HELM_PLUGIN_DIR/run}]}}",
    );
}

fn apply(cluster: &Cluster, flags: &str) -> crate::support::Command {
    cluster.waybill(&format!("apply app --prune {THROUGH} {flags}"))
}

fn renamed_state(cluster: &Cluster) -> (Value, Value) {
    let template = cluster.get(&deployment("x-web", ""))["spec"]["template"].take();
    (cluster.get(&secret("x-keys", ""))["data"].take(), template)
}

#[test]
fn values_stay_through_new_names_and_labels() {
    let cluster = chart(&everything(), CHECKSUM);
    kustomize(&cluster, "namePrefix: x-, labels: [{pairs: {team: a}}]");
    apply(&cluster, "").succeeds();
    let before = renamed_state(&cluster);
    apply(&cluster, "").succeeds().wrote_nothing();
    cluster.waybill(&format!("diff app --exit-code {THROUGH}")).succeeds();
    cluster.waybill(&format!("diff upgrade app . --detailed-exitcode {THROUGH}")).succeeds();

    kustomize(&cluster, "namePrefix: x-, labels: [{pairs: {team: b}}]");
    cluster.waybill(&format!("upgrade app . --set replicas=2 {THROUGH}")).succeeds();
    assert_eq!(cluster.get(&secret("x-keys", ""))["metadata"]["labels"]["team"], "b");
    assert_eq!(renamed_state(&cluster), before);

    apply(&cluster, "--regenerate=x-keys/password").succeeds();
    let (after, pods) = renamed_state(&cluster);
    assert!(after["password"] != before.0["password"] && after["token"] == before.0["token"] && pods != before.1);
}

#[test]
fn a_password_follows_its_secret_when_a_post_renderer_comes_and_goes() {
    let twins = secret_of("keys", PASSWORD) + &secret_of("x-keys", PASSWORD);
    let cluster = installed(&twins, "a: b");
    let passwords =
        |prefix: &str| ["keys", "x-keys"].map(|name| entry(&cluster, &format!("{prefix}{name}"), "password"));
    let before = passwords("");
    kustomize(&cluster, "nameSuffix: -y");
    apply(&cluster, "").succeeds();
    assert_eq!(["keys-y", "x-keys-y"].map(|name| entry(&cluster, name, "password")), before);
    cluster.waybill("apply app --prune").succeeds();
    assert_eq!(passwords(""), before);

    // Now one Secret would take the name of the other, and so replace its password.
    kustomize(&cluster, "namePrefix: x-");
    apply(&cluster, "").is_refused().stderr_has("x-keys, key password");
}

#[test]
fn the_guard_sees_a_renamed_secret_and_a_renamed_key() {
    let cluster = chart(&secret_of("keys", PASSWORD), "a: b");
    cluster.write_script("post/run", "sed -e 's/name: keys/name: x-keys/' -e 's/password:/PASS:/'");
    apply(&cluster, "").succeeds();
    apply(&cluster, "").succeeds().wrote_nothing();
    cluster.write("templates/keys.yaml", secret_of("keys", &PASSWORD.replace("16", "32")));
    apply(&cluster, "").is_refused().stderr_has("x-keys, key PASS");
}

#[test]
fn a_chart_that_misses_its_renamed_secret_still_upgrades() {
    let demand = r#"{{ if and .Release.IsUpgrade (not $own) }}{{ fail "give the password" }}{{ end }}"#;
    let cluster = chart(&format!("{OWN}{demand}{}", secret_of("keys", PASSWORD)), "a: b");
    kustomize(&cluster, "namePrefix: x-");
    apply(&cluster, "").succeeds();
    let before = renamed_state(&cluster);
    apply(&cluster, "--set replicas=2").succeeds();
    assert_eq!(renamed_state(&cluster), before);
}

#[test]
fn what_helm_generated_is_recovered_from_the_renamed_objects() {
    let cluster = chart(&everything(), CHECKSUM);
    kustomize(&cluster, "namePrefix: x-");
    cluster.helm("install app . --post-renderer post").env("HELM_PLUGINS", cluster.path("")).succeeds();
    let before = renamed_state(&cluster);
    cluster.waybill("adopt app").succeeds();

    kustomize(&cluster, "namePrefix: y-");
    apply(&cluster, "").fails().wrote_nothing().stderr_has("had another name").stderr_has("y-keys, key password");
    kustomize(&cluster, "namePrefix: x-");
    apply(&cluster, "--set replicas=2").succeeds();
    assert_eq!(renamed_state(&cluster), before);
}

#[test]
fn a_password_that_is_dropped_is_harmless_and_one_that_is_changed_is_refused() {
    let cluster = chart(&secret_of("keys", PASSWORD), "a: b");
    cluster.write_objects("templates/claim.yaml", &[&claim("data")]);
    cluster.write_script(
        "post/run",
        "sed '/password:/y/abcdefghijklmnopqrstuvwxyz0123456789/ABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890/'",
    );
    apply(&cluster, "").fails().wrote_nothing().stderr_has("cannot tell what the post-renderer does");

    cluster.write_script("post/run", "sed 's/password: .*/password: fixed/'");
    apply(&cluster, "").succeeds();
    assert_eq!(entry(&cluster, "keys", "password"), "fixed");
    apply(&cluster, "").succeeds().wrote_nothing();
}
