use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::release::generated::testing::Revision;

const PASSWORD: &str = "a: '{{ randAlpha 12 }}'";
const CERTIFICATES: &str = "{{ $ca := genCA `ca` 365 }}
{{ $web := genSignedCert `web` nil (list .Values.host) (int .Values.days) $ca }}
ca: {{ quote $ca.Cert }}
crt: {{ quote $web.Cert }}
key: {{ quote $web.Key }}";

/// The fate of each key, or the refusal's text.
fn verdict(live: &Revision, next: &Revision, targets: &[Target]) -> Result<Vec<(String, CredentialAction)>, String> {
    let desired = SecretKey::all(next.set.all());
    let changes = SecretKey::all(live.set.all()).into_iter().map(|(key, live)| Change {
        desired: desired.get(&key).copied(),
        key,
        live,
        is_owned: true,
        is_pruned: false,
    });
    let changes = Vec::from_iter(changes.filter(|change| change.desired != Some(change.live)));
    let (secrets, previous_secrets) =
        (&crate::package::values::secrets(&next.given), &crate::package::values::secrets(&live.given));
    let given = &crate::package::values::scalars(&next.given);
    let request = Request {
        generated: &next.generated,
        targets,
        given,
        secrets,
        previous_secrets,
        has_volumes: true,
        now: Timestamp::now(),
    };
    let allowed = check(&request, &changes).map_err(|refusal| format!("{refusal}\n"))?;
    Ok(allowed.into_iter().map(|change| (change.key.key().into(), change.action)).collect())
}

#[track_caller]
fn assert_fates(live: &Revision, next: &Revision, expected: &[(&str, CredentialAction)]) {
    assert_eq!(verdict(live, next, &[]), Ok(expected.iter().map(|(key, action)| ((*key).into(), *action)).collect()));
}

#[track_caller]
fn assert_refused(live: &Revision, next: &Revision, key: &str) {
    let refusal = verdict(live, next, &[]).unwrap_err();
    assert!(refusal.contains(&format!("Secret shop/s, key {key}\n")), "{refusal}");
}

#[test]
fn a_chart_cannot_replace_a_credential() {
    let live = Revision::first(PASSWORD, "");
    for other in ["{{ randAlpha 20 }}", "{{ uuidv4 }}", "{{ randAlpha 12 | sha256sum }}", "changeme", ""] {
        assert_refused(&live, &live.next(&format!("a: '{other}'"), ""), "a");
    }
    let url = Revision::first("url: 'db://app:{{ randAlpha 12 }}@a'", "");
    assert_refused(&url, &url.next("url: 'db://app:changeme@a'", "other: 1"), "url");
}

#[test]
fn it_does_not_rely_on_the_values_being_matched() {
    let live = Revision::first(PASSWORD, "");
    let mut unmatched = Revision::first(PASSWORD, "");
    let mut after = Store::clone(&unmatched.generated.after);
    after.values = after.values.into_values().map(|value| (ValueId(7), value)).collect();
    after.credentials.values_mut().flatten().for_each(|credential| credential.values = vec![ValueId(7)]);
    unmatched.generated =
        Generated { before: live.generated.after.clone(), after: after.into(), ..Generated::default() };

    assert_refused(&live, &unmatched, "a");
}

#[test]
fn a_password_that_is_built_from_single_characters_is_guarded() {
    let entries = |count| format!("a: 'x{{{{ range until 30 }}}}{{{{ randAlpha {count} }}}}{{{{ end }}}}'");
    let live = Revision::first(&entries(1), "");
    assert_refused(&live, &live.next(&entries(2), ""), "a");
}

#[test]
fn passwords_that_only_their_position_names_are_not_made_anew_for_one_more_user() {
    let live =
        Revision::first("all: '{{ range until (len .Values.users) }}{{ randAlpha 12 }},{{ end }}'", "users: [bob]");
    assert_refused(&live, &live.with_values("users: [alice, bob]"), "all");
}

#[test]
fn a_key_does_not_pass_to_another_user() {
    let live = Revision::first(
        "{{ range $i, $_ := .Values.users }}\nkey{{ $i }}: '{{ randAlpha 12 }}'\n{{ end }}",
        "users: [bob]",
    );
    assert_refused(&live, &live.with_values("users: [alice]"), "key0");
}

#[test]
fn users_come_and_go() {
    let live = Revision::first("all: '{{ range .Values.users }}{{ . }}:{{ randAlpha 12 }},{{ end }}'", "users: [bob]");
    assert_fates(&live, &live.with_values("users: [alice, bob]"), &[]);
    assert_fates(&live, &live.with_values("users: [alice]"), &[("all", CredentialAction::Removed)]);
    assert_fates(&live, &live.next("other: x", ""), &[("all", CredentialAction::Removed)]);
}

#[test]
fn a_value_that_the_user_gives_replaces_one() {
    for pipeline in ["", "| sha256sum", "| printf `db://app:%s@a` | b64enc"] {
        let live = Revision::first(&format!("a: '{{{{ .Values.password | default (randAlpha 12) {pipeline} }}}}'"), "");
        let given = live.with_values("password: my-own");
        assert_fates(&live, &given, &[("a", CredentialAction::Given)]);
        let generated_again = given.with_values("");
        assert_fates(&given, &generated_again, &[("a", CredentialAction::Overwritten)]);
        assert_eq!(generated_again.data(), live.data());
    }
}

#[test]
fn a_hash_follows_the_password_that_the_user_gives() {
    let live = Revision::first("a: '{{ htpasswd `bob` .Values.word }}'", "word: one");
    assert_fates(&live, &live.with_values("word: two"), &[("a", CredentialAction::Given)]);
    assert_fates(
        &live,
        &live.recovered("a: '{{ htpasswd `bob` .Values.word }}'").with_values("word: two"),
        &[("a", CredentialAction::Given)],
    );
}

#[test]
fn regenerate_rotates_one_key_with_all_that_shares_its_value() {
    let entries = "{{ $a := randAlpha 12 }}\na: '{{ $a }}'\nb: '{{ randAlpha 12 }}'\nhash: '{{ bcrypt $a }}'";
    let (live, targets) = (Revision::first(entries, ""), ["s/hash".parse().unwrap()]);
    let next = live.regenerating(entries, "", &targets);

    let rotated = ["a", "hash"].map(|key| (key.to_owned(), CredentialAction::Rotated(Cause::Requested)));
    assert_eq!(verdict(&live, &next, &targets), Ok(rotated.into()));
    assert_refused(&live, &next, "a");
}

#[test]
fn a_certificate_is_renewed_under_its_authority_when_it_is_due_or_has_other_names() {
    let live = Revision::first(CERTIFICATES, "{host: a, days: 365}");
    let reissued = CredentialAction::Rotated(Cause::Reissued);
    assert_fates(&live, &live.with_values("{host: b, days: 365}"), &[("crt", reissued), ("key", reissued)]);
    assert_refused(&live, &live.with_values("{host: a, days: 730}"), "crt");

    let (old, due) = (Revision::first(CERTIFICATES, "{host: a, days: 0}"), CredentialAction::Rotated(Cause::Due));
    assert_fates(&old, &old.with_values("{host: a, days: 0}"), &[("crt", due), ("key", due)]);
}

#[test]
fn an_authority_whose_key_was_never_printed_goes_with_a_renewal_and_signs_nothing_more() {
    let live = Revision::first(CERTIFICATES, "{host: a, days: 365}").recovered(CERTIFICATES);
    assert_eq!(live.with_values("{host: a, days: 365, other: 1}").data(), live.data());

    let reissued = ["ca", "crt", "key"].map(|key| (key, CredentialAction::Rotated(Cause::Reissued)));
    assert_fates(&live, &live.with_values("{host: b, days: 365}"), &reissued);
    for more in ["(genSignedCert `db` nil nil 9 $ca).Cert", "$ca.Key"] {
        assert_refused(
            &live,
            &live.next(&format!("{CERTIFICATES}\nmore: {{{{ quote {more} }}}}"), "{host: a, days: 365}"),
            "ca",
        );
    }
}

#[test]
fn a_value_that_was_only_hashed_cannot_be_printed() {
    let entries = "{{ $a := randAlpha 12 }}\nhash: '{{ sha256sum $a }}'";
    let live = Revision::first(entries, "").recovered(entries);
    assert_refused(&live, &live.next(&format!("{entries}\nplain: '{{{{ $a }}}}'"), ""), "hash");
}

#[test]
fn what_cannot_be_recovered_is_not_replaced() {
    let by_helm = Revision::first("a: 'admin={{ randAlpha 12 }} guest={{ randAlpha 12 }}'", "");
    for edited in ["a: 'admin={{ randAlpha 12 }} visitor={{ randAlpha 12 }}'", "a: 'root {{ randAlpha 12 }}'"] {
        assert_refused(&by_helm, &by_helm.recovered(edited).next(edited, ""), "a");
    }
}

#[test]
fn a_secret_that_is_taken_over_is_not_overwritten() {
    let (next, live) = (Revision::first(PASSWORD, ""), BASE64_STANDARD.encode("theirs"));
    let (key, desired) = SecretKey::all(next.set.all()).pop_first().unwrap();
    let request = Request {
        generated: &next.generated,
        targets: &[],
        given: &[],
        secrets: &BTreeSet::new(),
        previous_secrets: &BTreeSet::new(),
        has_volumes: true,
        now: Timestamp::now(),
    };

    assert!(
        check(&request, &[Change { key, live: &live, desired: Some(desired), is_owned: false, is_pruned: false }])
            .is_err()
    );
}

#[test]
fn a_chart_cannot_rename_the_password_of_a_volume() {
    let live = Revision::first(PASSWORD, "");
    assert_refused(&live, &live.next("b: '{{ randAlpha 12 }}'", ""), "a");
}

#[test]
fn a_hashed_password_is_recovered_under_an_edited_chart() {
    let entries = "a: 'key={{ print .Release.Name (randAlpha 32) | sha256sum }}'";
    let (by_helm, edited) = (Revision::first(entries, ""), format!("{entries}\nb: new"));
    assert_eq!(by_helm.recovered(&edited).next(&edited, "").get("a"), by_helm.get("a"));
}
