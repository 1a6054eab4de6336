//! The ways in which a generated credential is replaced, and the refusal of all others.

use super::*;

#[test]
fn a_certificate_for_other_names_keeps_its_authority_and_rolls_its_readers() {
    let cluster = installed(&certificates(), "a: b");
    let (before, authority) = (state(&cluster), entry(&cluster, "authority", "cert"));
    cluster.waybill("apply app --set host=b").succeeds().stderr_has("key cert: renewed");
    assert_eq!(entry(&cluster, "authority", "cert"), authority);
    let after = state(&cluster);
    assert!(after.0 != before.0 && after.1 != before.1);
    assert_consistent(&cluster);

    cluster.waybill("apply app --set host=b,replicas=2").succeeds();
    assert_eq!(state(&cluster), after);
    assert_consistent(&cluster);
}

#[test]
fn an_expiring_certificate_is_renewed_even_if_the_chart_reads_it_back() {
    let keys = certificates().replace("$leaf.Cert", r#"$own.cert | default "" | b64dec | default $leaf.Cert"#);
    let keys = keys.replace("$leaf.Key", r#"$own.key | default "" | b64dec | default $leaf.Key"#);
    let cluster = chart(&format!("{OWN}{keys}  password: x{{{{ randAlpha 9 }}}}"), "a: b");
    cluster.waybill("apply app --set days=0").succeeds();
    let before = state(&cluster);
    cluster.waybill("apply app --set days=0").succeeds();
    let after = state(&cluster);
    assert!(after.0["cert"] != before.0["cert"] && after.1 != before.1);
    assert_eq!(after.0["password"], before.0["password"]);
    assert_consistent(&cluster);
}

#[test]
fn an_expiring_certificate_that_the_user_gave_is_left_alone() {
    let source = chart(&certificates(), "a: b");
    source.waybill("apply app --set days=0").succeeds();
    let cluster = chart(&secret_of("keys", "cert: {{ .Values.cert | quote }}\na: x{{ randAlpha 9 }}"), "a: b");
    cluster.write("cert.pem", entry(&source, "keys", "cert"));
    cluster.waybill("apply app --set-file cert=cert.pem").succeeds();
    cluster.waybill("apply app --set-file cert=cert.pem").succeeds().wrote_nothing();
}

#[test]
fn regenerate_rotates_everything_though_the_chart_refuses_on_an_upgrade() {
    let refusal = r#"{{ if and .Release.IsUpgrade (not $own) }}{{ fail "give the password" }}{{ end }}"#;
    let cluster = installed(&(everything() + refusal), "a: b");
    let before = state(&cluster);
    cluster.waybill("apply app --regenerate").succeeds();
    let after = state(&cluster);
    before.0.as_object().unwrap().iter().for_each(|(key, old)| assert_ne!(&after.0[key], old, "{key}"));
    assert_ne!(after.1, before.1);
    cluster.waybill("apply app").succeeds().wrote_nothing();
}

#[test]
fn regenerate_rotates_one_key_or_one_secret() {
    let read_back = "second: {{ $own.second | default (randAlpha 9 | b64enc) | b64dec | quote }}\n";
    let cluster =
        installed(&format!("{}  {read_back}{}", everything(), secret_of("other", "a: x{{ randAlpha 9 }}")), "a: b");
    cluster.edit(&secret("keys", ""), serde_json::json!({"stringData": {"second": "rotated-by-hand"}}));
    let (before, other) = (state(&cluster), entry(&cluster, "other", "a"));

    let said = "/keys, key password: regenerated";
    cluster.waybill("diff app --regenerate=keys/password").succeeds().stdout_has(said).never_says("key token");
    cluster.waybill("apply app --regenerate=keys/password").succeeds().stderr_has(said);

    let mut after = state(&cluster);
    assert!(after.0["password"] != before.0["password"] && after.1 != before.1);
    after.0["password"] = before.0["password"].clone();
    assert_eq!((&after.0, &entry(&cluster, "other", "a")), (&before.0, &other));

    let keys = state(&cluster);
    let listed = cluster.waybill("diff app --regenerate=other -o json").succeeds().json()["credentials"].take();
    assert_eq!([&listed[0]["name"], &listed[0]["key"], &listed[1]], [&"other".into(), &"a".into(), &Value::Null]);
    cluster.waybill("apply app --regenerate=other").succeeds();
    assert!(state(&cluster) == keys && entry(&cluster, "other", "a") != other);
    cluster.waybill("apply app").succeeds().wrote_nothing();
}

#[test]
fn regenerate_refuses_a_name_that_holds_nothing_generated() {
    let cluster = installed(&secret_of("keys", "a: x{{ randAlpha 9 }}\nb: given"), "a: b");
    for target in ["key", "keys/b"] {
        cluster.waybill(&format!("apply app --regenerate={target}")).is_refused().stderr_has("the release has keys/a");
    }
    cluster.waybill("apply app --regenerate=").fails().wrote_nothing();
}

#[test]
fn a_chart_that_would_make_all_passwords_anew_for_one_more_user_is_refused() {
    let passwords = r#"{{ $all := $own.all | default "" | b64dec | splitList "," | compact }}
{{ if ne (len $all) (len .Values.users) }}{{ $all = list }}
{{ range until (len .Values.users) }}{{ $all = append $all (randAlphaNum 10) }}{{ end }}{{ end }}"#;
    let keys = format!("{OWN}{passwords}{}", secret_of("keys", "all: {{ join `,` $all | quote }}"));
    for is_from_helm in [false, true] {
        let cluster = chart(&keys, "a: b");
        if is_from_helm { cluster.helm("install app .") } else { cluster.waybill("apply app") }.succeeds();
        cluster.waybill("apply app --take-ownership --set replicas=2").succeeds();

        cluster.waybill("apply app --set users={alice,bob}").is_refused().stderr_has("/keys, key all");

        cluster.waybill("apply app --set users={alice,bob} --regenerate=keys/all").succeeds();
        assert_eq!(entry(&cluster, "keys", "all").split(',').count(), 2);
    }
}

#[test]
fn a_hook_secret_is_guarded_too() {
    let hook = |length: u8| {
        let secret = secret_of("keys", &format!("a: x{{{{ randAlpha {length} }}}}"));
        secret.replace("metadata:", "metadata:\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}")
    };
    let cluster = installed(&hook(9), "a: b");
    let before = state(&cluster);
    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_eq!(state(&cluster), before);

    cluster.write("templates/keys.yaml", hook(20));

    cluster.waybill("apply app").is_refused().stderr_has("--regenerate=keys/a");
}

#[test]
fn a_rotation_that_fails_before_its_writes_is_forgotten() {
    let cluster = installed(&(everything() + &certificates().replace("name: keys", "name: tls") + MIGRATION), "a: b");
    let all = || (state(&cluster), entry(&cluster, "authority", "cert"), entry(&cluster, "tls", "key"));
    let before = all();
    cluster.waybill("apply app --regenerate --set image=crash").fails();

    cluster.waybill("apply app --set replicas=2").succeeds().never_says("credential");

    assert_eq!(all(), before);
}

#[test]
fn a_rollback_past_a_rotation_brings_the_old_values_back_for_good() {
    let cluster = installed(&everything(), "a: b");
    let before = state(&cluster).0;
    cluster.waybill("apply app --regenerate").succeeds();

    cluster.waybill("rollback app").succeeds().stderr_has("key token: set back");
    cluster.waybill("apply app --set replicas=2").succeeds();

    assert_eq!(state(&cluster).0, before);
}

#[test]
fn a_hook_secret_that_is_not_due_follows_its_copies() {
    let hook =
        secret_of("hook", "a: x{{ $a }}").replace("metadata:", "metadata:\n  annotations: {helm.sh/hook: pre-install}");
    let cluster = installed(&format!("{{{{ $a := randAlpha 9 }}}}{hook}{}", secret_of("keys", "a: x{{ $a }}")), "a: b");
    let both = || ["hook", "keys"].map(|name| entry(&cluster, name, "a"));
    let first = both();

    cluster.waybill("apply app --regenerate=hook/a").succeeds();
    assert!(both()[0] == both()[1] && both() != first);

    cluster.waybill("rollback app").succeeds();
    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_eq!(both(), first);
}

#[test]
fn a_hash_is_rotated_with_a_password_that_the_chart_reads_back() {
    let password = "{{ $a := $own.a | default (randAlpha 9 | b64enc) | b64dec }}";
    let cluster = installed(
        &format!("{OWN}{password}{}", secret_of("keys", "a: {{ quote $a }}\nhash: {{ htpasswd `me` $a | quote }}")),
        "a: b",
    );
    cluster.waybill("apply app --set replicas=2").succeeds();
    let before = entry(&cluster, "keys", "a");

    cluster.waybill("apply app --set replicas=2 --regenerate=keys/hash").succeeds();

    assert_ne!(entry(&cluster, "keys", "a"), before);
}
