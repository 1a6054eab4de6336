//! Objects whose generated values were never stored: Helm's, another release's, and those made by hand.

use super::*;
use crate::support::fixtures::{claim, config_map, manifests};

#[test]
fn adoption_keeps_what_helm_generated_and_masks_no_change_of_the_chart() {
    let keys = everything() + "  url: x{{ randAlpha 12 }}@old\n";
    let cluster = chart(&keys, CHECKSUM);
    cluster.helm("install app .").succeeds();
    let (before, url) = (state(&cluster), entry(&cluster, "keys", "url"));
    cluster.waybill("adopt app").succeeds();
    cluster.waybill("diff app --exit-code").succeeds();

    cluster.write("templates/keys.yaml", keys.replace("@old", "@new"));
    cluster.waybill("apply app").succeeds();
    let mut after = state(&cluster);
    assert_eq!(entry(&cluster, "keys", "url"), url.replace("@old", "@new"));
    after.0["url"] = before.0["url"].clone();
    assert_eq!(after.0, before.0);
    assert_ne!(after.1, before.1);
}

#[test]
fn a_charts_change_to_a_text_that_holds_a_time_is_applied() {
    let settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  key: |\n    # made {{ now | unixEpoch }}\n    tls = off\n";
    let cluster = chart(settings, "a: b");
    cluster.helm("install app .").succeeds();
    cluster.waybill("adopt app").succeeds();
    let live = || cluster.get(&config_map("settings", ""))["data"]["key"].as_str().unwrap().to_owned();
    let before = live();

    cluster.write("templates/keys.yaml", settings.replace("off", "required"));
    cluster.waybill("apply app").succeeds();

    assert_eq!(live(), before.replace("off", "required"));
}

#[test]
fn the_values_are_recovered_once() {
    let cluster = chart(&(everything() + &certificates().replace("name: keys", "name: tls")), CHECKSUM);
    cluster.helm("install app .").succeeds();
    let before = state(&cluster);
    cluster.waybill("adopt app").succeeds();

    let writes = cluster.waybill("apply app").succeeds().writes().to_vec();

    assert!(writes.iter().all(|write| write.contains("/waybill")), "{writes:?}");
    cluster.waybill("apply app").succeeds().wrote_nothing();
    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_eq!(state(&cluster), before);
}

#[test]
fn a_certificate_from_helm_is_renewed_together_with_its_authority() {
    let cluster = chart(&certificates(), "a: b");
    cluster.helm("install app .").succeeds();
    let authority = entry(&cluster, "authority", "cert");

    cluster.waybill("apply app --take-ownership --set host=b").succeeds();

    assert_ne!(entry(&cluster, "authority", "cert"), authority);
    assert_consistent(&cluster);
}

#[test]
fn a_secret_that_is_taken_over_keeps_its_values() {
    let cluster = installed(&(everything() + &certificates().replace("name: keys", "name: tls")), "a: b");
    let all = || (state(&cluster).0, entry(&cluster, "authority", "cert"), entry(&cluster, "tls", "key"));
    let before = all();

    for words in ["apply renamed --take-ownership", "uninstall app", "apply renamed --set replicas=2"] {
        let run = cluster.waybill(words).succeeds();
        assert!(all() == before, "{run}");
    }
}

#[test]
fn a_password_that_was_set_by_hand_is_kept_and_shared() {
    let keys = "{{ $a := randAlphaNum 16 }}".to_owned() + &secret_of("keys", "password: {{ quote $a }}");
    let cluster = chart(&(keys + &secret_of("client", "url: db://app:{{ $a }}@db")), "a: b");
    cluster.create(&secret("keys", "by hand"));

    cluster.waybill("apply app --take-ownership").succeeds();

    assert_eq!(
        [entry(&cluster, "keys", "password"), entry(&cluster, "client", "url")],
        ["by hand", "db://app:by hand@db"]
    );
}

#[test]
fn a_renamed_release_takes_the_secret_that_the_chart_leaves_out_because_it_exists() {
    let once = format!("{OWN}{{{{ if not $own }}}}{}{{{{ end }}}}", secret_of("keys", "a: x{{ randAlpha 9 }}"));
    let cluster = installed(&(once + &manifests(&[&claim("data")])), "a: b");
    let password = entry(&cluster, "keys", "a");

    for words in ["apply renamed --take-ownership", "uninstall app", "apply renamed --prune", "uninstall renamed"] {
        cluster.waybill(words).succeeds();
        assert_eq!(entry(&cluster, "keys", "a"), password);
    }
}

#[test]
fn a_password_that_the_new_chart_no_longer_generates_is_not_replaced() {
    let cluster = chart(&secret_of("keys", "config: password={{ randAlphaNum 40 }}"), "a: b");
    cluster.helm("install app .").succeeds();
    cluster.waybill("adopt app").succeeds();

    cluster.write("templates/keys.yaml", secret_of("keys", "config: password=changeme"));

    cluster.waybill("apply app").is_refused().stderr_has("/keys, key config");
}
