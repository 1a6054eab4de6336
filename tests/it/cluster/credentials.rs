//! Tokens and certificates from files and plugins.

use std::collections::BTreeSet;
use std::sync::mpsc;

use jiff::{SignedDuration, Timestamp};
use rustls::DEFAULT_VERSIONS;
use serde_json::{Value, json};

use crate::support::certificates::{Certificate, for_client, for_server};
use crate::support::fixtures::*;
use crate::support::{Cluster, Command, Visit, eventually};

fn apply_as(cluster: &Cluster, user: Value) -> Command {
    cluster.write("as-user", cluster.config().with("users.0.user", user).to_string());
    cluster.apply(&[&config_map("a", "1")], "").env("KUBECONFIG", "as-user")
}

fn plugin(script: &str) -> Value {
    let script = format!("echo \"$KUBERNETES_EXEC_INFO\" >> runs; {script}");
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}})
}

fn credential(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

#[test]
fn a_token_may_end_in_a_line_break() {
    let cluster = Cluster::new();
    let line = cluster.token() + "\n";
    cluster.write("token", &line);

    apply_as(&cluster, json!({"tokenFile": "token"})).succeeds();
    apply_as(&cluster, json!({"tokenFile": "token", "token": "outdated"})).succeeds();
    apply_as(&cluster, json!({"token": line})).succeeds();
    apply_as(&cluster, json!({"token": "planted\ntoken"})).fails().stderr_has("line break").never_says("planted");
}

#[test]
fn a_plugin_runs_once_even_if_its_token_ends_soon_and_leaves_stdin_alone() {
    let cluster = Cluster::new();
    let soon = Timestamp::now() + SignedDuration::from_secs(59);
    cluster.write("answer", credential(json!({"token": cluster.token(), "expirationTimestamp": soon.to_string()})));

    apply_as(&cluster, plugin("cat > eaten; cat answer").with("exec.provideClusterInfo", true)).succeeds();

    let only_run: Value = serde_json::from_str(&cluster.read("runs")).unwrap();
    assert_eq!(only_run["spec"]["interactive"], false);
    assert_eq!(only_run["spec"]["cluster"]["server"], cluster.config()["clusters"][0]["cluster"]["server"]);
    assert_eq!(cluster.read("eaten"), "");
}

#[test]
fn a_token_that_has_ended_or_is_rejected_is_replaced_once() {
    for first in [json!({"token": "revoked"}), json!({"token": "old", "expirationTimestamp": "2001-01-01T00:00:00Z"})] {
        let cluster = Cluster::new();
        cluster.write("answer", credential(first)).write("next", credential(json!({"token": cluster.token()})));

        apply_as(&cluster, plugin("cat answer; cp next answer")).succeeds();

        assert_eq!(cluster.read("runs").lines().count(), 2);
    }
}

/// Applies through a gateway that asks `admits` about each request, with the credentials of a plugin that prints
/// the file `answer`, and from its second run on the file `next`.
fn apply_through(cluster: &Cluster, admits: impl Fn(&Visit) -> bool + Send + Sync + 'static) -> Command {
    let server = Certificate::new(for_server(), None);
    let config = cluster.gateway(server.server(&[], DEFAULT_VERSIONS), &server, admits);
    cluster.write("gated", config.with("users.0.user", plugin("cat answer; cp next answer")).to_string());
    cluster.apply(&[&config_map("a", "1")], "").env("KUBECONFIG", "gated")
}

fn issued(certificate: &Certificate) -> Value {
    json!({"clientCertificateData": certificate.pem(), "clientKeyData": certificate.key_pem()})
}

#[test]
fn a_token_that_is_revoked_during_the_run_is_replaced() {
    let cluster = Cluster::new();
    cluster.write("answer", credential(json!({"token": "old"}))).write("next", credential(json!({"token": "new"})));

    apply_through(&cluster, |visit| visit.method == "GET" || visit.header("authorization") == "Bearer new").succeeds();

    assert_eq!(cluster.read("runs").lines().count(), 2);
}

#[test]
fn a_plugins_certificate_is_used_until_it_is_rejected() {
    let [old, new] = [(); 2].map(|()| Certificate::new(for_client(), None));
    for (writer, runs) in [(&old, 1), (&new, 2)] {
        let (cluster, writer) = (Cluster::new(), writer.der.to_vec());
        cluster.write("answer", credential(issued(&old))).write("next", credential(issued(&new)));

        apply_through(&cluster, move |visit| visit.method == "GET" || visit.certificate == writer).succeeds();

        assert_eq!(cluster.read("runs").lines().count(), runs);
    }
}

#[test]
fn a_plugins_certificate_that_expires_during_the_run_is_replaced_without_a_rejection() {
    for is_stated in [true, false] {
        let cluster = Cluster::new();
        let end = Timestamp::from_second(Timestamp::now().as_second() + 3).unwrap();
        let mut params = for_client();
        if !is_stated {
            params.not_after = rcgen::date_time_ymd(1970, 1, 1) + end.as_duration().unsigned_abs();
        }
        let [old, new] = [params, for_client()].map(|params| Certificate::new(params, None));
        let first = issued(&old).with("expirationTimestamp", is_stated.then(|| end.to_string()));
        cluster.write("answer", credential(first)).write("next", credential(issued(&new)));
        let (seen, writers) = mpsc::channel();

        let run = apply_through(&cluster, move |visit| {
            eventually("the certificate has expired", || Timestamp::now() > end);
            visit.method == "GET" || seen.send(visit.certificate.clone()).is_ok()
        });

        run.succeeds();
        assert_eq!(writers.try_iter().collect::<BTreeSet<_>>(), [new.der.to_vec()].into());
        assert_eq!(cluster.read("runs").lines().count(), 2);
    }
}

#[test]
fn a_plugin_that_fails_is_named_and_its_output_is_not_shown() {
    let cluster = Cluster::new();
    let missing = plugin("").with("exec.command", "no-such-plugin").with("exec.installHint", "Ask the platform team.");

    apply_as(&cluster, missing).fails().stderr_has("no-such-plugin").stderr_has("Ask the platform team.");
    for script in ["echo planted; exit 3", "echo '{\"status\": [planted'"] {
        apply_as(&cluster, plugin(script)).fails().stderr_has("plugin sh").never_says("planted");
    }
}
