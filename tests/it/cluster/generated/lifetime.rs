//! Generated values outlast failures, trimmed history, switches and uninstalls that keep data.

use serde_json::json;

use super::*;
use crate::support::eventually;
use crate::support::fixtures::{Edit, claim, inventory, manifests, object};

const STORE: &str = "waybill.app.generated";

fn switchable(entries: &str) -> String {
    format!("{OWN}{{{{ if .Values.db }}}}{}{{{{ end }}}}{MIGRATION}", secret_of("keys", entries))
}

fn stateful_set() -> Value {
    let spec = deployment("db", "db")["spec"].with("volumeClaimTemplates", [claim("data")]).with("serviceName", "db");
    object("apps/v1", "StatefulSet", "db").with("spec", spec)
}

fn await_bound(cluster: &Cluster, name: &str) {
    eventually("the claim is bound", || cluster.find(&claim(name)).is_some_and(|it| it["status"]["phase"] == "Bound"));
}

#[test]
fn a_deleted_secret_comes_back_as_it_was() {
    let cluster = installed(&everything(), CHECKSUM);
    let before = state(&cluster);
    cluster.delete(&secret("keys", ""));
    cluster.waybill("apply app").succeeds();
    assert_eq!(state(&cluster), before);
}

#[test]
fn a_failed_upgrade_loses_no_password() {
    let cluster = chart(&switchable("a: x{{ randAlpha 9 }}"), "a: b");
    cluster.waybill("apply app --prune --set db=true").succeeds();
    let before = state(&cluster);

    cluster.waybill("apply app --prune --set db=false,image=crash").fails();
    cluster.waybill("apply app --prune --set db=true").succeeds();

    assert_eq!(state(&cluster), before);
}

#[test]
fn a_password_outlasts_its_switch_and_all_revisions_that_had_it() {
    let refusing = r#"{{ if and .Release.IsUpgrade (not $own) }}{{ fail "give the password" }}{{ end }}
a: {{ $own.a | default (randAlpha 9 | b64enc) | b64dec | quote }}"#;
    let cluster = chart(&switchable(refusing), "a: b");
    cluster.waybill("apply app --set db=true").succeeds();
    cluster.edit(&secret("keys", ""), json!({"stringData": {"a": "rotated-by-hand"}}));
    for values in ["db=true", "db=false", "db=false,replicas=2"] {
        cluster.waybill(&format!("apply app --prune --history-max 1 --set {values}")).succeeds();
    }
    cluster.assert_absent(&[&secret("keys", "")]);

    cluster.waybill("apply app --set db=true").succeeds();

    assert_eq!(entry(&cluster, "keys", "a"), "rotated-by-hand");
}

#[test]
fn one_volume_meets_one_password() {
    let keys = secret_of("keys", "a: x{{ randAlpha 9 }}") + &secret_of("given", "a: b") + &manifests(&[&claim("data")]);
    let cluster = chart(&(keys + &manifests(&[&deployment("db", "{{ .Values.image }}")])), "a: b");
    cluster
        .waybill("apply app --set image=stuck --rollback-on-failure --timeout 5s")
        .fails()
        .stderr_has("with 3 objects kept");
    let first = entry(&cluster, "keys", "a");

    cluster.waybill("apply app --prune --set image=db").succeeds();
    cluster.uninstall("").succeeds().stderr_has("/keys: PersistentVolumeClaim").stderr_has(STORE);
    cluster.assert_absent(&[&secret("given", "")]);
    cluster.waybill("install app . --set image=db").succeeds();
    assert_eq!(entry(&cluster, "keys", "a"), first);

    cluster.uninstall("--with-volumes").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}

#[test]
fn the_claims_of_a_stateful_set_keep_the_secrets_for_as_long_as_they_stay() {
    let set = format!("{{{{ if .Values.db }}}}\n{}{{{{ end }}}}", manifests(&[&stateful_set()]));
    let once = format!("{OWN}{{{{ if not $own }}}}{}{{{{ end }}}}", secret_of("keys", "a: x{{ randAlpha 9 }}"));
    let cluster = chart(&(once + &set), "a: b");
    cluster.waybill("apply app --set db=true").succeeds();
    await_bound(&cluster, "data-db-0");
    let password = entry(&cluster, "keys", "a");

    for words in [
        "uninstall app",
        "uninstall app --with-volumes",
        "apply app --prune --set db=true",
        "apply app --prune --set db=false",
        "uninstall app",
    ] {
        let run = cluster.waybill(words).succeeds();
        assert_eq!(entry(&cluster, "keys", "a"), password, "{run}");
    }

    cluster.delete(&claim("data-db-0"));
    eventually("the claim is gone", || cluster.find(&claim("data-db-0")).is_none());
    cluster.uninstall("").succeeds();
    cluster.assert_absent(&[&secret("keys", ""), &secret(STORE, ""), &inventory("app")]);
}

#[test]
fn an_undo_keeps_the_secret_of_a_claim_that_it_keeps() {
    let database =
        secret_of("keys", "a: x{{ randAlpha 9 }}") + &manifests(&[&claim("data"), &deployment("db", "stuck")]);
    let cluster = installed(&format!("{{{{ if .Values.db }}}}{database}{{{{ end }}}}"), "a: b");

    cluster.waybill("apply app --set db=true --rollback-on-failure --timeout 5s").fails().stderr_has("rolled back");

    cluster.assert_present(&[&secret("keys", ""), &claim("data")]);
    cluster.assert_absent(&[&deployment("db", "")]);
}

#[test]
fn after_an_adoption_every_secret_stays_with_a_claim() {
    let cluster = chart(&(secret_of("keys", "a: x{{ randAlpha 9 }}") + &manifests(&[&claim("data")])), "a: b");
    cluster.helm("install app .").succeeds();
    await_bound(&cluster, "data");
    let password = entry(&cluster, "keys", "a");

    for words in ["adopt app", "uninstall app", "uninstall app", "apply app"] {
        cluster.waybill(words).succeeds();
        assert_eq!(entry(&cluster, "keys", "a"), password);
    }
}

#[test]
fn a_store_that_is_damaged_stops_an_apply_and_one_that_is_gone_is_recovered() {
    let cluster = installed(&everything(), CHECKSUM);
    let before = state(&cluster);
    cluster.edit(&secret(STORE, ""), json!({"stringData": {"values": "damaged"}}));
    cluster.waybill("apply app --set replicas=2").is_refused().stderr_has(STORE);

    cluster.delete(&secret(STORE, ""));
    cluster.waybill("apply app --set replicas=2").succeeds();

    assert_eq!(state(&cluster), before);
}

#[test]
fn a_value_that_is_switched_off_is_not_replaced_unasked() {
    let cluster = chart(&switchable("a: x{{ randAlpha 9 }}"), "a: b");
    cluster.waybill("apply app --set db=true").succeeds();
    cluster.waybill("apply app --prune --set db=false").succeeds().stderr_has("key a: removed");
    cluster.write("templates/keys.yaml", switchable("a: x{{ randAlpha 20 }}"));

    cluster.waybill("apply app --set db=true").is_refused().stderr_has("/keys, key a");

    cluster.waybill("apply app --set db=true --regenerate=keys").succeeds();
    assert_eq!(entry(&cluster, "keys", "a").len(), 21);
}

#[test]
fn the_secret_of_a_volume_is_not_renamed_unasked() {
    let cluster = installed(
        &(secret_of("db-{{ .Values.host }}", "a: x{{ randAlpha 9 }}") + &manifests(&[&claim("data")])),
        "a: b",
    );

    cluster.waybill("apply app --prune --set host=b").is_refused().stderr_has("/db-a, key a");

    cluster.waybill("apply app --prune --set host=b --regenerate=db-a").succeeds();
}
