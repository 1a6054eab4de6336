//! Sprig's and Helm's functions, held against the real Helm.

use std::collections::HashSet;

use num_bigint::BigUint;
use rcgen::KeyPair;
use waybill::internals::gotemplate::sprig;
use waybill::internals::semver::{Constraint, Version};
use x509_parser::prelude::{GeneralName, X509Certificate, parse_x509_certificate};

use crate::support::{Outcome, Sandbox};

const RESULTS: &str = include_str!("go_functions/results.txt");
const FAILURES: &str = include_str!("go_functions/failures.txt");

fn cases(table: &str) -> Vec<&str> {
    table.lines().filter(|line| !line.starts_with('#')).collect()
}

/// Writes a chart that prints a comment for each case: what `shown` makes of the result `$r`, in hex.
fn write_chart(sandbox: &Sandbox, folder: &str, cases: &[impl AsRef<str>], shown: &str) {
    let mut template = String::from("kind: Results\n");
    for case in cases {
        let (setup, expression) = case.as_ref().rsplit_once(" ;; ").unwrap_or(("$_ := 0", case.as_ref()));
        let setup = setup.replace(" ;; ", " }}{{ ");
        template += &format!("#={{{{ {setup} }}}}{{{{ $r := {expression} }}}}{{{{ {shown} | printf \"%x\" }}}}\n");
    }
    sandbox
        .write(format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: functions\nversion: 1.0.0\n")
        .write(format!("{folder}/values.yaml"), include_str!("go_functions/values.yaml"))
        .write(format!("{folder}/templates/cases.yaml"), template);
}

fn results(outcome: Outcome) -> Vec<String> {
    let encoded = outcome.stdout.lines().filter_map(|line| line.strip_prefix("#="));
    encoded.map(|text| String::from_utf8_lossy(&hex::decode(text).unwrap()).into()).collect()
}

fn evaluate<const N: usize>(cases: [&str; N]) -> [String; N] {
    let sandbox = Sandbox::new();
    write_chart(&sandbox, "chart", &cases, "toString $r");
    results(sandbox.waybill("template r chart").succeeds()).try_into().unwrap()
}

fn assert_as_in_helm(cases: &[impl AsRef<str>]) {
    let sandbox = Sandbox::new();
    write_chart(&sandbox, "chart", cases, r#"printf "%T %v %s" $r $r (toJson $r)"#);
    let [ours, helms] = [sandbox.waybill("template r chart"), sandbox.helm("template r chart")]
        .map(|command| results(command.env("TZ", "Europe/Berlin").succeeds()));
    assert_eq!([ours.len(), helms.len()], [cases.len(); 2]);
    let differences: String = (0..cases.len())
        .filter(|&at| ours[at] != helms[at])
        .map(|at| format!("{}\n  waybill: {:?}\n  helm:    {:?}\n", cases[at].as_ref(), ours[at], helms[at]))
        .collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn results_and_their_types_are_helms() {
    assert_as_in_helm(&cases(RESULTS));
}

#[test]
fn the_table_calls_every_function() {
    let words: HashSet<_> = cases(RESULTS).into_iter().flat_map(|case| case.split([' ', '(', ')'])).collect();
    let missing: Vec<_> = sprig::all().map(|(name, _)| name).filter(|name| !words.contains(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn what_fails_in_helm_fails_without_showing_arguments() {
    let (sandbox, cases) = (Sandbox::new(), cases(FAILURES));
    let folders: Vec<_> = (0..cases.len()).map(|index| format!("chart{index}")).collect();
    for (folder, case) in folders.iter().zip(&cases) {
        // An error quotes the template, so the secret must come from elsewhere.
        write_chart(&sandbox, folder, &[case.replace("\"hunter2\"", ".Values.secret")], "1");
        let outcome = sandbox.waybill("template r --set secret=hunter2").arg(folder).run();
        assert_eq!(outcome.code, Some(1), "{case}");
        let mut messages = outcome.stderr.lines().filter(|line| !line.contains(" | "));
        assert!(!messages.any(|line| line.contains("hunter2")), "{}", outcome.stderr);
    }
    // Unlike `helm template`, one run of `helm lint` goes on after a chart fails.
    let linted = sandbox.helm("lint --set secret=hunter2").args(&folders).fails();
    let reports: Vec<_> = linted.stdout.split("==> Linting").skip(1).collect();
    assert_eq!(reports.len(), cases.len());
    for (report, case) in reports.iter().zip(cases) {
        assert!(report.contains("cases.yaml:2"), "Helm renders {case}: {report}");
    }
}

#[test]
fn absurd_sizes_and_cycles_are_refused() {
    let sandbox = Sandbox::new();
    let sized =
        ["until N", "untilStep 0 N 1", "seq N", "repeat N \"a\"", "nindent N \"a\"", "randAlpha N", "randBytes N"];
    for case in sized {
        write_chart(&sandbox, "chart", &[case.replace('N', "9000000000000000000")], "1");
        sandbox.waybill("template r chart").fails().stderr_has("over the limit");
    }
    for call in ["toYaml $a", "toJson $a", "toToml $a", "deepCopy $a", "deepEqual $a $b", "merge $a $b"] {
        let case = format!(r#"$a := dict ;; $b := dict ;; $_ := set $a "x" $a ;; $_ := set $b "x" $b ;; {call}"#);
        write_chart(&sandbox, "chart", &[case], "1");
        sandbox.waybill("template r chart").fails().stderr_has("hold");
    }
}

fn check_certificate(cert: &str, key: &str, issuer: &str, inspect: impl Fn(&X509Certificate)) {
    let [cert, issuer] = [cert, issuer].map(|text| pem::parse(text).unwrap());
    let [cert, issuer] = [&cert, &issuer].map(|block| parse_x509_certificate(block.contents()).unwrap().1);
    cert.verify_signature(Some(issuer.public_key())).unwrap();
    assert_eq!(cert.issuer(), issuer.subject());
    assert_eq!(*cert.public_key().subject_public_key.data, *KeyPair::from_pem(key).unwrap().public_key_raw());
    assert!(cert.validity().is_valid());
    inspect(&cert);
}

#[test]
fn certificates_verify_against_their_ca_and_match_their_keys() {
    let [cert, key, ca, ca_key, own, own_key] = evaluate([
        r#"$ca := genCA "root" 9 ;; $leaf := genSignedCert "a" (list "127.0.0.1") (list "*.a") 2 $ca ;; $leaf.Cert"#,
        "$leaf.Key",
        "$ca.Cert",
        "$ca.Key",
        r#"$own := genSelfSignedCert "own" nil nil 1 ;; $own.Cert"#,
        "$own.Key",
    ]);
    check_certificate(&ca, &ca_key, &ca, |ca| assert!(ca.is_ca()));
    check_certificate(&own, &own_key, &own, |own| assert_eq!(own.subject().to_string(), "CN=own"));
    check_certificate(&cert, &key, &ca, |cert| {
        assert!(!cert.is_ca());
        assert_eq!(cert.validity().not_after.timestamp() - cert.validity().not_before.timestamp(), 2 * 86_400);
        let names = &cert.subject_alternative_name().unwrap().unwrap().value.general_names;
        assert_eq!(*names, [GeneralName::DNSName("*.a"), GeneralName::IPAddress(&[127, 0, 0, 1])]);
    });
    assert!(key.starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
    assert_eq!(HashSet::from([&key, &ca_key, &own_key]).len(), 3);
}

#[test]
fn helm_reads_our_keys_certificates_and_ciphertext() {
    let [rsa, ecdsa, ed25519, ca, ciphertext] = evaluate([
        r#"$rsa := genPrivateKey "rsa" ;; $rsa"#,
        r#"genPrivateKey "ecdsa""#,
        r#"genPrivateKey "ed25519""#,
        r#"(genCAWithKey "ca" 1 $rsa).Cert"#,
        r#"encryptAES "key" "plain text of more than one block""#,
    ]);
    let issuer = format!("(buildCustomCert (b64enc {ca:?}) (b64enc {rsa:?}))");
    let [a, b, c] =
        [rsa, ecdsa, ed25519].map(|key| format!(r#"(genSignedCertWithKey "a" nil nil 1 {issuer} {key:?}).Key"#));
    assert_as_in_helm(&[a, b, c, format!(r#"decryptAES "key" {ciphertext:?}"#)]);
}

#[test]
fn a_dsa_key_is_consistent() {
    let [key] = evaluate([r#"genPrivateKey "dsa""#]);
    let numbers = yasna::parse_der(pem::parse(key).unwrap().contents(), |der| {
        der.collect_sequence_of(|number| Ok(BigUint::from_bytes_be(&number.read_bigint_bytes()?.0)))
    });
    let [_, p, q, g, public, secret] = numbers.unwrap().try_into().unwrap();
    assert_eq!((p.bits(), q.bits(), g.modpow(&q, &p)), (2048, 256, 1_u8.into()));
    assert_eq!(g.modpow(&secret, &p), public);
}

#[test]
fn password_hashes_verify_and_random_text_varies() {
    let [hash, line, first, second] =
        evaluate([r#"bcrypt "pässword""#, r#"htpasswd "me" "pw""#, "randAlphaNum 5000", "randAlphaNum 5000"]);
    assert!(bcrypt::verify("pässword", &hash).unwrap());
    assert!(bcrypt::verify("pw", line.strip_prefix("me:").unwrap()).unwrap());
    assert_ne!(first, second);
    assert_eq!(first.chars().collect::<HashSet<_>>().len(), 62);
}

fn some_version(random: &mut fastrand::Rng, numbers: &[&str]) -> String {
    let core: Vec<_> = (0..random.usize(1..=3)).map(|_| *random.choice(numbers).unwrap()).collect();
    let suffix = random.choice(["", "", "", "", "-0", "-2", "-10", "-rc", "-rc.1", "+b"]).unwrap();
    format!("{}{}{suffix}", random.choice(["", "v"]).unwrap(), core.join("."))
}

#[test]
fn generated_ranges_and_orders_are_helms() {
    let random = &mut fastrand::Rng::with_seed(3);
    let mut cases = Vec::new();
    for _ in 0..1500 {
        let [a, b] = [(); 2].map(|()| some_version(random, &["0", "1", "2"]));
        let [low, high] = [(); 2].map(|()| some_version(random, &["0", "0", "1", "1", "2", "x", "*"]));
        let [sign, other] =
            [(); 2].map(|()| random.choice(["", "=", "!=", ">", ">= ", "<", "<=", "~", "~>", "^"]).unwrap());
        let range = match random.choice(["", "", "", " - ", " ", ", ", " || "]).unwrap() {
            "" => format!("{sign}{low}"),
            " - " => format!("{low} - {high}"),
            joint => format!("{sign}{low}{joint}{other}{high}"),
        };
        cases.push(format!("list (semverCompare {range:?} {a:?}) ((semver {a:?}).Compare (semver {b:?}))"));
    }
    assert_as_in_helm(&cases);
}

#[test]
fn a_printed_version_reads_back_and_bounds_its_own_ranges() {
    let random = &mut fastrand::Rng::with_seed(4);
    for _ in 0..500 {
        let version = Version::parse(&some_version(random, &["0", "01", "18446744073709551615"])).unwrap();
        assert_eq!(Version::parse(&version.to_string()).unwrap(), version);
        for (sign, holds) in [("=", true), ("^", true), ("~", true), (">=", true), ("<", false), ("!=", false)] {
            assert_eq!(
                Constraint::parse(&format!("{sign}{version}")).unwrap().matches(&version),
                holds,
                "{sign}{version}"
            );
        }
    }
}
