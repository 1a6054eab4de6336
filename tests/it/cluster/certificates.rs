//! Which certificates are accepted and shown. kubectl must agree on each case.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair,
    KeyUsagePurpose, NameConstraints, date_time_ymd,
};
use rustls::DEFAULT_VERSIONS;
use rustls::version::{TLS12, TLS13};
use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::certificates::{Certificate, for_ca, for_client, for_server};
use crate::support::fixtures::*;

const CONNECTS: Result<(), &str> = Ok(());

type Change = fn(&mut CertificateParams);

/// What makes any certificate of a chain unfit, and what waybill says of it.
const FLAWS: [(Change, &str); 4] = [
    (|it| it.not_after = date_time_ymd(2001, 1, 1), "xpired"),
    (|it| it.not_before = date_time_ymd(3001, 1, 1), "alid"),
    (|it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth], "invalid peer certificate"),
    (
        |it| {
            it.custom_extensions = vec![CustomExtension::from_oid_content(&[1, 3, 9999], vec![5, 0])];
            it.custom_extensions[0].set_criticality(true);
        },
        "CriticalExtension",
    ),
];

fn changed(mut params: CertificateParams, change: Change) -> CertificateParams {
    change(&mut params);
    params
}

#[track_caller]
fn check(cluster: &Cluster, config: &Value, expected: Result<(), &str>) {
    cluster.write("gated", config.to_string());
    let kubectl = cluster.kubectl("get --raw /api --kubeconfig gated");
    let waybill = cluster.waybill("list --kubeconfig gated");
    match expected {
        Ok(()) => drop([kubectl.succeeds(), waybill.succeeds()]),
        Err(cause) => drop([kubectl.fails(), waybill.fails().stderr_has(cause)]),
    }
}

/// A kubeconfig that trusts one certificate, for a server that shows `chain`.
fn behind(cluster: &Cluster, chain: &[&Certificate], trusted: &Certificate) -> Value {
    cluster.gateway(chain[0].server(&chain[1..], DEFAULT_VERSIONS), trusted, |_| true)
}

fn unverified(config: &Value) -> Value {
    let server = &config["clusters"][0]["cluster"]["server"];
    config.with("clusters.0.cluster", json!({"server": server, "insecure-skip-tls-verify": true}))
}

#[test]
fn the_servers_own_certificate_may_be_the_ca() {
    let (cluster, ca) = (Cluster::new(), Certificate::new(for_ca(), None));
    let as_ca: Change = |it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);

    for (change, issuer) in [(as_ca, None), (|_| (), None), (|_| (), Some(&ca))] {
        let [own, other] = [(); 2].map(|()| Certificate::new(changed(for_server(), change), issuer));
        let config = behind(&cluster, &[&own], &own);

        check(&cluster, &config, CONNECTS);
        check(&cluster, &config.with("clusters.0.cluster.tls-server-name", "other"), Err("not valid for name"));
        check(&cluster, &behind(&cluster, &[&other, &own], &own), Err("invalid peer certificate"));
    }
}

#[test]
fn a_flaw_in_any_certificate_of_the_chain_is_refused() {
    let cluster = Cluster::new();
    for (flaw, cause) in FLAWS {
        let pinned = Certificate::new(changed(for_server(), flaw), None);
        check(&cluster, &behind(&cluster, &[&pinned], &pinned), Err(cause));

        for place in 0..3 {
            let at = |own, params| if own == place { changed(params, flaw) } else { params };
            let root = Certificate::new(at(0, for_ca()), None);
            let middle = Certificate::new(at(1, for_ca()), Some(&root));
            let leaf = Certificate::new(at(2, for_server()), Some(&middle));
            check(&cluster, &behind(&cluster, &[&leaf, &middle], &root), Err(cause));
        }
    }
}

#[test]
fn only_a_ca_may_sign_and_only_within_its_limits() {
    let cluster = Cluster::new();
    let (fit, refused): (Change, _) = (|_| (), Err("invalid peer certificate"));
    let no_ca: Change = |it| it.is_ca = IsCa::ExplicitNoCa;
    let no_signing: Change = |it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    let elsewhere: Change = |it| {
        let permitted_subtrees = vec![GeneralSubtree::IpAddress("127.9.0.0/16".parse().unwrap())];
        it.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    };
    let cases: [(Change, Change, _); 8] = [
        (fit, fit, CONNECTS),
        (|it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(1)), fit, CONNECTS),
        (|it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)), fit, refused),
        (no_ca, fit, refused),
        (fit, no_ca, refused),
        (no_signing, fit, refused),
        (fit, no_signing, refused),
        (elsewhere, fit, refused),
    ];
    for (of_root, of_middle, expected) in cases {
        let root = Certificate::new(changed(for_ca(), of_root), None);
        let middle = Certificate::new(changed(for_ca(), of_middle), Some(&root));
        let leaf = Certificate::new(for_server(), Some(&middle));

        check(&cluster, &behind(&cluster, &[&leaf, &middle], &root), expected);
    }
}

#[test]
fn a_bundle_may_hold_an_expired_ca_beside_one_of_version_1() {
    let cluster = Cluster::new();
    let expired = Certificate::new(changed(for_ca(), FLAWS[0].0), None);
    let ca = Certificate::new(for_ca(), None).into_v1();
    let config = behind(&cluster, &[&Certificate::new(for_server(), Some(&ca))], &ca);
    let with_ca =
        |pem: String| config.with("clusters.0.cluster.certificate-authority-data", BASE64_STANDARD.encode(pem));

    check(&cluster, &with_ca(expired.pem() + &ca.pem()), CONNECTS);
    check(&cluster, &with_ca(expired.pem()), Err("UnknownIssuer"));
    check(&cluster, &with_ca("no PEM".into()), Err("the CA holds no PEM certificate"));
}

#[test]
fn each_type_of_key_signs_chains_and_handshakes() {
    let cluster = Cluster::new();
    for algorithm in
        [&rcgen::PKCS_ECDSA_P521_SHA512, &rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_RSA_SHA256, &rcgen::PKCS_ED25519]
    {
        let key = || KeyPair::generate_for(algorithm).unwrap();
        let ca = Certificate::with_key(for_ca(), key(), None);
        let leaf = Certificate::with_key(for_server(), key(), Some(&ca));

        for version in [&TLS12, &TLS13] {
            check(&cluster, &cluster.gateway(leaf.server(&[], &[version]), &ca, |_| true), CONNECTS);
        }
    }
}

#[test]
fn the_server_must_hold_its_key_even_without_verification() {
    let cluster = Cluster::new();
    for version in [&TLS12, &TLS13] {
        let mut own = Certificate::new(for_server(), None);
        own.key = KeyPair::generate().unwrap();
        let config = cluster.gateway(own.server(&[], &[version]), &own, |_| true);
        check(&cluster, &config, Err("BadSignature"));
        check(&cluster, &unverified(&config), Err("BadSignature"));

        let old = Certificate::new(for_server(), None).into_v1();
        check(&cluster, &unverified(&cluster.gateway(old.server(&[], &[version]), &old, |_| true)), CONNECTS);
    }
}

#[test]
fn a_client_certificate_may_be_of_version_1_and_must_match_its_key() {
    let (cluster, server) = (Cluster::new(), Certificate::new(for_server(), None));
    for algorithm in [&rcgen::PKCS_RSA_SHA256, &rcgen::PKCS_ECDSA_P521_SHA512] {
        let client = Certificate::with_key(for_client(), KeyPair::generate_for(algorithm).unwrap(), None).into_v1();
        let known = client.der.to_vec();
        let config = cluster.gateway(server.server(&[], DEFAULT_VERSIONS), &server, move |it| it.certificate == known);
        cluster.write("client.crt", client.pem());
        let with_key = |pem: &str| {
            let user = json!({"client-certificate": "client.crt", "client-key-data": BASE64_STANDARD.encode(pem)});
            config.with("users.0.user", user)
        };

        check(&cluster, &with_key(&client.key_pem()), CONNECTS);
        check(&cluster, &with_key(&server.key_pem()), Err("does not belong to the client certificate"));
        check(&cluster, &with_key("no PEM"), Err("not an unencrypted PEM key"));
        check(&cluster, &with_key(""), Err("has no key"));
        check(&cluster, &config, Err("did not accept the credentials"));
    }
}
