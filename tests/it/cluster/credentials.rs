//! Tokens from files and plugins.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Command, Fault, FileServer, Identity, Serving};

fn kubeconfig(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.read(cluster.kubeconfig())).unwrap()
}

fn token(cluster: &Cluster) -> String {
    kubeconfig(cluster)["users"][0]["user"]["token"].as_str().unwrap().into()
}

fn apply_as(cluster: &Cluster, user: Value) -> Command {
    cluster.write("as-user", kubeconfig(cluster).with("users.0.user", user).to_string());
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
    let line = token(&cluster) + "\n";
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
    cluster.write("answer", credential(json!({"token": token(&cluster), "expirationTimestamp": soon.to_string()})));

    apply_as(&cluster, plugin("cat > eaten; cat answer").with("exec.provideClusterInfo", true)).succeeds();

    let only_run: Value = serde_json::from_str(&cluster.read("runs")).unwrap();
    assert_eq!(only_run["spec"]["interactive"], false);
    assert_eq!(only_run["spec"]["cluster"]["server"], kubeconfig(&cluster)["clusters"][0]["cluster"]["server"]);
    assert_eq!(cluster.read("eaten"), "");
}

#[test]
fn a_token_that_has_ended_or_is_rejected_is_replaced_once() {
    for first in [json!({"token": "revoked"}), json!({"token": "old", "expirationTimestamp": "2001-01-01T00:00:00Z"})] {
        let cluster = Cluster::new();
        cluster.write("answer", credential(first)).write("next", credential(json!({"token": token(&cluster)})));

        apply_as(&cluster, plugin("cat answer; cp next answer")).succeeds();

        assert_eq!(cluster.read("runs").lines().count(), 2);
    }
}

#[test]
fn a_token_that_is_revoked_during_the_run_is_replaced() {
    let (cluster, is_revoked) = (Cluster::new(), AtomicBool::new(true));
    cluster.write("answer", credential(json!({"token": token(&cluster)})));
    let proxy = cluster.proxy(move |call| {
        if call.is_write() && is_revoked.swap(false, Ordering::SeqCst) { Fault::Status(401) } else { Fault::None }
    });
    let config: Value = serde_json::from_str(&cluster.read(&proxy.kubeconfig)).unwrap();
    cluster.write("proxied", config.with("users.0.user", plugin("cat answer")).to_string());

    cluster.apply(&[&config_map("a", "1")], "").env("KUBECONFIG", "proxied").succeeds();

    assert_eq!(cluster.read("runs").lines().count(), 2);
}

#[test]
fn a_plugin_may_give_a_client_certificate() {
    let cluster = Cluster::new();
    let (server, client) = (Identity::default(), Identity::default());
    // The control plane trusts no client CA, so a server that demands this certificate shows that it is sent.
    let gate = FileServer::start(
        cluster.path("site"),
        Serving { tls: Some(server.server(Some(&client))), ..Serving::default() },
    );
    let pair = json!({"clientCertificateData": client.certificate(), "clientKeyData": client.key()});
    cluster.write("answer", credential(pair)).write("ca", server.certificate());
    let config =
        kubeconfig(&cluster).with("clusters.0.cluster", json!({"server": gate.url, "certificate-authority": "ca"}));
    cluster.write("gated", config.with("users.0.user", plugin("cat answer")).to_string());

    cluster.waybill("list").env("KUBECONFIG", "gated").fails();

    assert!(gate.requests()[0].contains("/configmaps"));
    assert_eq!(cluster.read("runs").lines().count(), 1);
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
