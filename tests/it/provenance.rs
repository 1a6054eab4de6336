//! Signing and verifying, beside the real Helm.

use std::fs;

use pgp::composed::{ArmorOptions, CleartextSignedMessage, KeyType};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{PacketParser, SignatureType, SubpacketData};
use pgp::types::Password;

use crate::support::fixtures::config_map;
use crate::support::keys::{Key, days};
use crate::support::registry::{PASSWORD, Registry};
use crate::support::{Cluster, Command, FileServer, Sandbox, Serving};

type Tool = fn(&Sandbox, &str) -> Command;

const TOOLS: [Tool; 2] = [Sandbox::helm, Sandbox::waybill];
const ARCHIVE: &str = "shop-1.0.0.tgz";
const PROVENANCE: &str = "shop-1.0.0.tgz.prov";
const SIGN: &str = "package shop --sign --key ann@ --keyring secret";
const VERIFY: &str = "verify shop-1.0.0.tgz --keyring public";
const VERIFIED: &str = "--verify --keyring public";

/// Writes the chart `shop`, and the keyrings `secret` and `public`.
fn prepare(sandbox: &Sandbox, key: &Key) {
    // Lines that start with a dash or end in a blank need care in a signed text.
    let metadata =
        "apiVersion: v2\nname: shop\nversion: 1.0.0\nkeywords: [a, b]\nannotations: {a: \"x \\n...\\n-é\\n\"}";
    sandbox.write("shop/Chart.yaml", metadata).write("secret", key.secret()).write("public", key.public());
    set_content(sandbox, "genuine");
}

fn set_content(sandbox: &Sandbox, text: &str) {
    sandbox.write_objects("shop/templates/map.yaml", &[&config_map("shop", text)]);
}

fn signed_by(key: &Key) -> Sandbox {
    let sandbox = Sandbox::new();
    prepare(&sandbox, key);
    sandbox.waybill(SIGN).succeeds();
    sandbox
}

/// Replaces the archive with another valid one, and leaves the provenance file.
fn forge(sandbox: &Sandbox, folder: &str) {
    set_content(sandbox, "forged");
    sandbox.waybill(&format!("package shop -d {folder}")).succeeds();
}

#[track_caller]
fn both_refuse(sandbox: &Sandbox, words: &str, reason: &str) {
    sandbox.helm(words).fails();
    sandbox.waybill(words).fails().stderr_has(reason);
}

#[test]
fn each_tool_verifies_what_the_other_signed_and_refuses_a_changed_archive() {
    for kind in [KeyType::Rsa(2048), KeyType::Ed25519Legacy] {
        let key = Key::of_type("ann", kind);
        for signer in TOOLS {
            let sandbox = Sandbox::new();
            prepare(&sandbox, &key);
            signer(&sandbox, SIGN).succeeds();
            let [helm, waybill] = TOOLS.map(|tool| tool(&sandbox, VERIFY).succeeds().stdout_has("Signed by: ann <"));
            assert_eq!(waybill.stdout, helm.stdout);
            forge(&sandbox, ".");
            both_refuse(&sandbox, VERIFY, "it has changed since it was signed");
        }
    }
}

#[test]
fn another_name_text_or_key_is_refused() {
    let sandbox = signed_by(&Key::new("ann"));
    let provenance = sandbox.read(PROVENANCE);
    fs::copy(sandbox.path(ARCHIVE), sandbox.path("shop-2.0.0.tgz")).unwrap();
    both_refuse(&sandbox, "verify shop-2.0.0.tgz --keyring public", "cannot read shop-2.0.0.tgz.prov");
    sandbox.write("shop-2.0.0.tgz.prov", &provenance);
    both_refuse(&sandbox, "verify shop-2.0.0.tgz --keyring public", "is for shop-1.0.0.tgz, not shop-2.0.0.tgz");

    sandbox.write("other", Key::new("ann").public());
    both_refuse(&sandbox, "verify shop-1.0.0.tgz --keyring other", "that signed it is not in other");
    both_refuse(sandbox.write(PROVENANCE, provenance.replace("name: shop", "name: mall")), VERIFY, "does not match");
    both_refuse(sandbox.write(PROVENANCE, &provenance[..provenance.len() / 2]), VERIFY, "not a signed OpenPGP message");
    sandbox.write(PROVENANCE, provenance.replace('\n', "\r\n")).waybill(VERIFY).succeeds();
}

#[test]
fn a_revoked_or_expired_key_neither_verifies_nor_signs() {
    let (plain, delegating) = (Key::new("ann"), Key::with_subkey("ann"));
    for (key, later, reason) in [
        (&plain, plain.revoked(), "it is revoked"),
        (&plain, plain.with_name_revoked(), "user IDs are revoked"),
        (&plain, plain.lasting(1), "it expired at"),
        (&delegating, delegating.revoked(), "it is revoked"),
        (&delegating, delegating.lasting(1), "it expired at"),
        (&delegating, delegating.with_subkey_revoked(), "its subkey is revoked"),
        (&delegating, delegating.with_subkey_expired(), "its subkey expired at"),
    ] {
        let sandbox = signed_by(key);
        sandbox.write("public", key.lasting(30).public());
        TOOLS.iter().for_each(|tool| drop(tool(&sandbox, VERIFY).succeeds()));
        both_refuse(sandbox.write("public", later.public()), VERIFY, reason);
        sandbox.write("public", [key.public(), later.public()].concat()).waybill(VERIFY).fails().stderr_has(reason);
        sandbox.write("secret", later.secret()).waybill(&format!("{SIGN} -d out")).fails();
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_signature_must_be_current_strong_and_by_a_key_that_may_sign() {
    let sign_again = |key: &Key, hash, lifetime: Option<u32>| {
        let sandbox = signed_by(key);
        let text = CleartextSignedMessage::from_string(&sandbox.read(PROVENANCE)).unwrap().0.signed_text();
        let lifetime = lifetime.map(|number| SubpacketData::SignatureExpirationTime(days(number)));
        let mut config = key.config(SignatureType::Text, lifetime);
        config.hash_alg = hash;
        let message = CleartextSignedMessage::new(&text, config, &key.0.primary_key, &Password::empty()).unwrap();
        sandbox.write(PROVENANCE, message.to_armored_string(ArmorOptions::default()).unwrap());
        sandbox
    };
    let key = Key::of_type("ann", KeyType::Rsa(2048));
    sign_again(&key, HashAlgorithm::Sha512, Some(30)).waybill(VERIFY).succeeds();
    both_refuse(&sign_again(&key, HashAlgorithm::Sha512, Some(1)), VERIFY, "the signature expired");
    sign_again(&key, HashAlgorithm::Sha1, None).waybill(VERIFY).fails().stderr_has("too weak");
    both_refuse(&sign_again(&Key::with_subkey("ann"), HashAlgorithm::Sha512, None), VERIFY, "not meant for signing");
}

#[test]
fn keyrings_are_read_as_gnupg_writes_them() {
    let (ann, bob) = (Key::new("ann"), Key::new("bob"));
    let sandbox = signed_by(&ann);
    let armored = |key: &Key| key.0.to_public_key().to_armored_bytes(ArmorOptions::default()).unwrap();
    let with_trust = |key: &Key| {
        let mut bytes = Vec::new();
        for packet in PacketParser::new(&key.public()[..]) {
            pgp::ser::Serialize::to_writer(&packet.unwrap(), &mut bytes).unwrap();
            bytes.extend([0xb0, 2, 0, 3]);
        }
        bytes
    };
    for format in [Key::public as fn(&Key) -> Vec<u8>, Key::secret, armored, with_trust] {
        sandbox.write("public", [format(&bob), format(&ann)].concat()).waybill(VERIFY).succeeds().never_says("bob");
        sandbox.write("public", format(&ann.revoked())).waybill(VERIFY).fails().stderr_has("it is revoked");
    }
    sandbox.write("public", b"\0\0\0\x20\x01\x01\0\x02KBXf\xff").waybill(VERIFY).fails().stderr_has("keybox");
    sandbox.write("public", "").waybill(VERIFY).fails().stderr_has("holds no OpenPGP key");

    let by_default = || sandbox.waybill("verify shop-1.0.0.tgz");
    by_default().fails().stderr_has(".gnupg/pubring.gpg does not exist").stderr_has("gpg --export");
    sandbox.write("keys/pubring.gpg", ann.public());
    by_default().env("GNUPGHOME", "keys").succeeds();
}

#[test]
fn a_key_is_chosen_by_name_and_unlocked_without_a_prompt() {
    let (sandbox, key) = (Sandbox::new(), Key::new("ann").locked("open sesame"));
    prepare(&sandbox, &key);
    sandbox.write("phrase", "open sesame\r\nmore\n");
    let sign = |flags: &str| sandbox.waybill(&format!("{SIGN} {flags}"));
    sign("").fails().stderr_has("--passphrase-file");
    sign("").env("HELM_KEY_PASSPHRASE", "guess").fails().stderr_has("passphrase is wrong").never_says("guess");
    assert!(!sandbox.path(ARCHIVE).exists());
    sign("").env("HELM_KEY_PASSPHRASE", "open sesame").succeeds();
    sign("--passphrase-file phrase").env("HELM_KEY_PASSPHRASE", "guess").succeeds();
    sign("shop --passphrase-file -").stdin("open sesame\n").succeeds();
    sandbox.helm(VERIFY).succeeds();

    sandbox.write("both", [Key::new("joann").secret(), Key::new("ann").secret()].concat());
    let by = |name: &str| sandbox.waybill("package shop --sign --keyring both --key").arg(name);
    by("ann@").fails().stderr_has("fits several keys");
    by("bob").fails().stderr_has("no key in both");
    by("").fails().stderr_has("--sign needs --key");
    by("ann <ann@example.com>").succeeds();
    sandbox.waybill("verify shop-1.0.0.tgz --keyring both").succeeds().stdout_has("Signed by: ann <");
    sandbox.waybill("package shop --sign --key ann --keyring public").fails().stderr_has("only the public key");
}

#[test]
fn signing_in_the_charts_own_folder_does_not_change_the_next_archive() {
    let sandbox = signed_by(&Key::new("ann"));
    sandbox.waybill(&format!("{SIGN} -d shop")).succeeds();
    sandbox.waybill("package shop").succeeds();
    sandbox.waybill(VERIFY).succeeds();
}

#[test]
fn every_command_that_takes_a_chart_verifies_it() {
    let cluster = Cluster::new();
    prepare(&cluster, &Key::new("ann"));
    Sandbox::waybill(&cluster, SIGN).succeeds();
    let commands =
        ["install a", "upgrade a", "apply a", "diff a", "diff upgrade a", "render a", "template a", "show chart"];
    let run = |command: &str, chart: &str| cluster.waybill(&format!("{command} {chart} {VERIFIED}"));
    commands.iter().for_each(|command| drop(run(command, ARCHIVE).succeeds()));
    forge(&cluster, ".");
    for command in commands {
        run(command, ARCHIVE).fails().stderr_has("has changed since it was signed").wrote_nothing();
        run(command, "shop").fails().stderr_has("it is a folder").wrote_nothing();
    }
    run("apply a", "shop/templates/map.yaml").fails().stderr_has("not a .tgz");
    assert_eq!(cluster.get(&config_map("shop", ""))["data"]["key"], "genuine");
}

#[test]
fn a_repositorys_charts_are_verified_also_from_the_cache() {
    let sandbox = Sandbox::new();
    prepare(&sandbox, &Key::new("ann"));
    sandbox.helm(&format!("{SIGN} -d site")).succeeds();
    sandbox.helm("repo index site").succeeds();
    let server = FileServer::start(sandbox.path("site"), Serving { login: Some("me:pw"), ..Serving::default() });
    sandbox.waybill(&format!("repo add site {} --username me --password pw", server.url)).succeeds();
    let charts = ["site/shop".into(), format!("shop --repo {}", server.url), format!("{}/{ARCHIVE}?a=b", server.url)];
    let render = |chart: &str| sandbox.waybill(&format!("render a {chart} {VERIFIED}"));
    charts.iter().for_each(|chart| drop(render(chart).succeeds().stdout_has("genuine")));
    server.requests();
    render("site/shop").succeeds();
    assert_eq!(server.requests(), ["/shop-1.0.0.tgz.prov with login"]);

    for flag in ["--prov", VERIFIED] {
        let pulled = sandbox.waybill(&format!("pull site/shop {flag}")).succeeds();
        assert_eq!(pulled.stdout.contains("Signed by: ann"), flag == VERIFIED);
        sandbox.helm(VERIFY).succeeds();
        fs::remove_file(sandbox.path(PROVENANCE)).unwrap();
    }

    forge(&sandbox, "site");
    sandbox.helm("repo index site").succeeds();
    sandbox.waybill("repo update").succeeds();
    sandbox.waybill("render a site/shop").succeeds().stdout_has("forged");
    charts.iter().for_each(|chart| drop(render(chart).fails().stderr_has("has changed")));
    sandbox.waybill(&format!("pull site/shop {VERIFIED} -d out")).fails();
    assert!(!sandbox.path("out").exists());

    fs::remove_file(sandbox.path("site").join(PROVENANCE)).unwrap();
    render("site/shop").fails().stderr_has("cannot get the provenance file").stderr_has("404");
    sandbox.waybill("pull site/shop --prov").succeeds().stderr_has("warning: cannot get the provenance file");
}

#[test]
fn each_tool_verifies_what_the_other_pushed() {
    let key = Key::new("ann");
    for (pusher, puller) in [(TOOLS[0], TOOLS[1]), (TOOLS[1], TOOLS[0])] {
        let sandbox = Sandbox::new();
        prepare(&sandbox, &key);
        let registry = Registry::start(&sandbox);
        let host = &registry.host;
        let login = format!("registry login {host} --plain-http -u alice --password-stdin");
        sandbox.waybill(&login).stdin(PASSWORD).succeeds();
        let push = |file: &str| pusher(&sandbox, &format!("push {file} oci://{host}/team --plain-http")).succeeds();
        let chart = format!("oci://{host}/team/shop --plain-http {VERIFIED}");

        pusher(&sandbox, SIGN).succeeds();
        push(ARCHIVE);
        puller(&sandbox, &format!("template a {chart}")).succeeds().stdout_has("genuine");
        fs::create_dir(sandbox.path("out")).unwrap();
        puller(&sandbox, &format!("pull {chart} -d out")).succeeds();
        assert_eq!(sandbox.read(format!("out/{PROVENANCE}")), sandbox.read(PROVENANCE));

        pusher(&sandbox, &format!("{SIGN} --version 0.9.0+b.7")).succeeds();
        push("shop-0.9.0+b.7.tgz");
        sandbox.waybill(&format!("template a {chart} --version 0.9.0+b.7")).succeeds();

        forge(&sandbox, ".");
        push(ARCHIVE);
        both_refuse(&sandbox, &format!("template a {chart}"), "has changed");
        fs::remove_file(sandbox.path(PROVENANCE)).unwrap();
        push(ARCHIVE);
        both_refuse(&sandbox, &format!("template a {chart}"), "it was pushed without one");
    }
}

#[test]
fn dependencies_are_verified_before_any_is_saved() {
    let sandbox = Sandbox::new();
    prepare(&sandbox, &Key::new("ann"));
    sandbox.waybill(&format!("{SIGN} -d site")).succeeds();
    sandbox.waybill("repo index site").succeeds();
    let server = FileServer::start(sandbox.path("site"), Serving::default());
    let listed =
        format!("[{{name: near, repository: 'file://../near'}}, {{name: shop, repository: '{}'}}]", server.url);
    sandbox.write("mall/Chart.yaml", format!("apiVersion: v2\nname: mall\nversion: 1.0.0\ndependencies: {listed}"));
    sandbox.write("near/Chart.yaml", "apiVersion: v2\nname: near\nversion: 1.0.0");
    let both = || ["update", "build"].map(|verb| sandbox.waybill(&format!("dependency {verb} mall {VERIFIED}")));
    both().into_iter().for_each(|command| drop(command.succeeds().stderr_has("shop-1.0.0.tgz saved")));

    fs::remove_dir_all(sandbox.path("mall/charts")).unwrap();
    forge(&sandbox, "site");
    sandbox.waybill("repo index site").succeeds();
    both().into_iter().for_each(|command| drop(command.fails().stderr_has("has changed")));
    fs::remove_file(sandbox.path("site").join(PROVENANCE)).unwrap();
    both().into_iter().for_each(|command| drop(command.fails().stderr_has("cannot get the provenance file")));
    assert!(!sandbox.path("mall/charts").exists());
}
