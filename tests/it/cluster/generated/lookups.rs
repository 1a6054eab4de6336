//! Charts that look at the cluster, and at their own objects in it.

use std::io::Read;

use serde_json::json;

use super::*;
use crate::support::fixtures::{config_map, service};

#[test]
fn a_rotated_value_wins_only_if_the_chart_reads_it_back() {
    let cluster = installed(&everything(), "a: b");
    let token = entry(&cluster, "keys", "token");
    cluster.edit(&secret("keys", ""), json!({"stringData": {"password": "rotated", "token": "edited"}}));
    cluster.waybill("apply app").succeeds();
    assert_eq!([entry(&cluster, "keys", "password"), entry(&cluster, "keys", "token")], ["rotated".into(), token]);
    cluster.waybill("apply app").succeeds().wrote_nothing();
}

#[test]
fn a_secret_that_is_only_rendered_while_absent_is_not_pruned() {
    let keys = format!("{OWN}{{{{ if not $own }}}}{}{{{{ end }}}}", secret_of("keys", "a: x{{ randAlpha 9 }}"));
    let cluster = installed(&keys, "a: b");
    let before = state(&cluster);
    cluster.waybill("apply app --prune --set replicas=2").succeeds();
    assert_eq!(state(&cluster), before);
}

#[test]
fn a_changed_lookup_outside_the_release_is_a_change() {
    let seen =
        r#"seen: x{{ (lookup "v1" "ConfigMap" .Release.Namespace "other").data | default dict | dig "key" "" }}"#;
    let cluster = installed(&secret_of("keys", &format!("{seen}\na: x{{{{ randAlpha 9 }}}}")), "a: b");
    let password = entry(&cluster, "keys", "a");
    cluster.create(&config_map("other", "1"));
    cluster.waybill("apply app").succeeds();
    assert_eq!([entry(&cluster, "keys", "seen"), entry(&cluster, "keys", "a")], ["x1".into(), password]);
    cluster.waybill("apply app").succeeds().wrote_nothing();
}

#[test]
fn a_lookup_of_an_own_object_is_live() {
    let keys = r#"{{ $own := lookup "v1" "Service" .Release.Namespace "db" }}
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 80}]}}"#;
    let cluster = installed(&(keys.to_owned() + &secret_of("keys", "ip: '{{ ($own.spec).clusterIP }}'")), "a: b");
    cluster.waybill("apply app").succeeds();
    assert_eq!(entry(&cluster, "keys", "ip"), cluster.get(&service("db"))["spec"]["clusterIP"]);
    cluster.waybill("apply app").succeeds().wrote_nothing();
}

#[test]
fn an_object_behind_a_lookup_goes_with_its_switch() {
    let debug = r#"{{ if and .Values.debug (not (lookup "v1" "ConfigMap" .Release.Namespace "debug")) }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: debug}}{{ end }}"#;
    let cluster = chart(&(debug.to_owned() + &secret_of("keys", "a: x{{ randAlpha 9 }}")), "a: b");
    cluster.waybill("apply app --prune --set debug=true").succeeds();
    cluster.waybill("apply app --prune --set debug=true").succeeds().wrote_nothing();
    cluster.waybill("apply app --prune --set debug=true,replicas=2").succeeds();
    cluster.assert_present(&[&config_map("debug", "")]);

    cluster.waybill("apply app --prune --set debug=false").succeeds();

    cluster.assert_absent(&[&config_map("debug", "")]);
}

#[test]
fn a_credential_that_is_only_printed_once_stays() {
    let once = "{{ if .Release.IsInstall }}".to_owned() + &secret_of("once", "a: x{{ randAlpha 9 }}") + "{{ end }}";
    let keys = secret_of("keys", "host: {{ .Values.host }}\n{{ if not $own }}a: x{{ randAlpha 9 }}{{ end }}");
    let cluster = installed(&format!("{OWN}{keys}{once}"), "a: b");
    let passwords = || ["keys", "once"].map(|name| entry(&cluster, name, "a"));
    let before = passwords();
    for host in ["b", "c"] {
        cluster.waybill(&format!("apply app --prune --set host={host}")).succeeds();
        assert_eq!(passwords(), before);
    }
}

#[test]
fn a_hook_secret_that_is_rendered_once_stays_until_the_uninstall() {
    let hook = |name: &str, condition: &str, events: &str| {
        let secret = secret_of(name, "a: x{{ randAlpha 9 }}");
        let secret = secret.replace("metadata:", &format!("metadata:\n  annotations: {{helm.sh/hook: '{events}'}}"));
        format!("{{{{ if {condition} }}}}{secret}{{{{ end }}}}")
    };
    let hooks =
        hook("keys", "not $own", "pre-install,pre-upgrade") + &hook("once", ".Release.IsInstall", "pre-install");
    let cluster = installed(&format!("{OWN}{hooks}"), "a: b");
    let passwords = || ["keys", "once"].map(|name| entry(&cluster, name, "a"));
    let before = passwords();
    cluster.waybill("apply app --prune").succeeds().wrote_nothing();
    for words in ["apply app --prune --set replicas=2", "apply app --prune --set replicas=3", "rollback app"] {
        cluster.waybill(words).succeeds();
        assert_eq!(passwords(), before);
    }
    cluster.uninstall("").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}

#[test]
fn nothing_is_stored_of_a_secret_that_was_only_looked_up() {
    let public = r#"public: {{ (lookup "v1" "Secret" .Release.Namespace "root").data.public }}"#;
    let cluster = chart(&secret_of("keys", &format!("{public}\na: x{{{{ randAlpha 9 }}}}")), "a: b");
    cluster.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "root"},
        "stringData": {"public": "public", "private": "planted-private-key"}}));

    cluster.waybill("apply app").succeeds();

    for (name, key) in [("waybill.app.v1", "revision"), ("waybill.app.generated", "values")] {
        let packed = BASE64_STANDARD.decode(cluster.get(&secret(name, ""))["data"][key].as_str().unwrap()).unwrap();
        let mut stored = String::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut stored).unwrap();
        assert!(!stored.contains("planted") && !stored.contains(&BASE64_STANDARD.encode("planted-private-key")));
    }
}

#[test]
fn a_charts_message_shows_no_password_that_it_looked_up() {
    let refusal = "{{ if .Values.refuse }}{{ fail (print `it is ` (b64dec $own.password)) }}{{ end }}";
    let cluster = installed(&(everything() + refusal), "a: b");
    cluster.waybill("apply app --set refuse=true").fails().stderr_has("it is (hidden)");
}
