//! Helm's flags and variables for the connection. Helm must agree on each case of `check`.

use std::sync::mpsc;

use rustls::DEFAULT_VERSIONS;
use serde_json::{Value, json};

use crate::support::certificates::{Certificate, for_client, for_server};
use crate::support::fixtures::*;
use crate::support::{Cluster, Command, FileServer, Sandbox, Serving, eventually};

#[derive(Clone, Copy)]
enum Expected<'a> {
    Succeeds,
    /// The server refuses this user, who has no rights.
    ActsAs(&'a str),
    /// waybill gives this cause.
    Fails(&'a str),
}
use Expected::{ActsAs, Fails, Succeeds};

/// Words such as `HELM_KUBETOKEN=x` are variables, and the others are arguments.
fn with(command: Command, settings: &str) -> Command {
    settings.split_whitespace().fold(command, |command, word| match word.split_once('=') {
        Some((name, value)) if !name.starts_with('-') => command.env(name, value),
        _ => command.arg(word),
    })
}

#[track_caller]
fn check(cluster: &Cluster, config: &Value, settings: &str, expected: Expected) {
    cluster.write("config", config.to_string());
    let [helm, waybill] =
        [cluster.helm("list"), cluster.waybill("list")].map(|it| with(it.env("KUBECONFIG", "config"), settings));
    match expected {
        Succeeds => drop([helm.succeeds(), waybill.succeeds()]),
        ActsAs(user) => drop([helm, waybill].map(|it| it.fails().stderr_has(&format!("{user}\" cannot list")))),
        Fails(cause) => drop([helm.fails(), waybill.fails().stderr_has(cause).never_says(&cluster.token())]),
    }
}

/// The control plane's URL and the path of its CA.
fn address(cluster: &Cluster) -> [String; 2] {
    ["server", "certificate-authority"]
        .map(|key| cluster.config()["clusters"][0]["cluster"][key].as_str().unwrap().into())
}

/// The token of a service account named `guest`, who may read only Services.
fn guest(cluster: &Cluster) -> String {
    let user = cluster.user("guest", json!([rule("", &["services"], &["get"])]));
    let config: Value = serde_json::from_str(&cluster.read(user.kubeconfig)).unwrap();
    config["users"][0]["user"]["token"].as_str().unwrap().into()
}

/// Lets the group `deployers` do anything in the test's namespace.
fn admit_deployers(cluster: &Cluster) {
    cluster.create(&role("deployers", json!([rule("*", &["*"], &["*"])])));
    cluster.create(
        &role_binding("deployers", "deployers", "").with("subjects.0", json!({"kind": "Group", "name": "deployers"})),
    );
    let allowed = || cluster.kubectl("auth can-i list secrets --as ann --as-group deployers").run().code == Some(0);
    eventually("the role takes effect", allowed);
}

#[test]
fn the_server_is_the_flags_or_the_variables_or_the_kubeconfigs() {
    let cluster = Cluster::new();
    let ([server, _], closed, config) = (address(&cluster), Sandbox::unreachable_server(), cluster.config());
    let elsewhere =
        config.with("clusters.0.cluster.server", &*closed).with("clusters.0.cluster.tls-server-name", "old");

    check(&cluster, &config, &format!("HELM_KUBEAPISERVER={closed}"), Fails("cannot reach"));
    check(&cluster, &config, &format!("HELM_KUBEAPISERVER={closed} --kube-apiserver="), Succeeds);
    check(&cluster, &elsewhere, &format!("HELM_KUBEAPISERVER={server}"), Succeeds);
    check(&cluster, &elsewhere, &format!("HELM_KUBEAPISERVER={closed} --kube-apiserver {server}"), Succeeds);
    check(&cluster, &config, &format!("--kube-apiserver {server} --kube-context gone"), Fails("no context"));
    check(
        &cluster,
        &config,
        &format!("--kube-apiserver {}", closed.replace("https", "ftp")),
        Fails("not an http or https URL"),
    );
    let empty = ["APISERVER", "TOKEN", "CAFILE", "ASUSER", "ASGROUPS", "INSECURE_SKIP_TLS_VERIFY", "TLS_SERVER_NAME"];
    check(&cluster, &config, &empty.map(|name| format!("HELM_KUBE{name}=")).join(" "), Succeeds);
}

#[test]
fn a_server_needs_no_kubeconfig() {
    let cluster = Cluster::new();
    let ([server, ca], token) = (address(&cluster), cluster.token());
    let variables = format!("HELM_KUBEAPISERVER={server} HELM_KUBECAFILE={ca} HELM_KUBETOKEN={token}");
    let flags = format!("--kube-apiserver {server} --kube-insecure-skip-tls-verify --kube-token {token}");

    for config in
        [json!({}), cluster.config().with("current-context", ""), cluster.config().with("clusters", json!([]))]
    {
        check(&cluster, &config, &variables, Succeeds);
    }
    check(&cluster, &json!({}), &format!("{variables} KUBECONFIG="), Succeeds);
    check(&cluster, &json!({}), &format!("{flags} KUBECONFIG=absent"), Succeeds);
    check(&cluster, &json!({}), &format!("{flags} --kubeconfig absent"), Fails("there is no file absent"));
    check(&cluster, &json!({"current-context": "gone"}), &flags, Fails("no context \"gone\""));
    check(&cluster, &json!({}), &format!("{variables} HELM_KUBETOKEN="), ActsAs("system:anonymous"));
}

#[test]
fn a_ca_file_or_skipping_verification_replaces_the_kubeconfigs_trust() {
    let cluster = Cluster::new();
    let ([server, ca], config) = (address(&cluster), cluster.config());
    cluster.write("other.crt", Certificate::new(for_server(), None).pem());
    let wrong = config.with("clusters.0.cluster.certificate-authority", "other.crt");
    let unverified = config.with("clusters.0.cluster", json!({"server": server, "insecure-skip-tls-verify": true}));
    let (skip, untrusted) = ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", Fails("invalid peer certificate"));

    check(&cluster, &wrong, &format!("HELM_KUBECAFILE=other.crt --kube-ca-file {ca}"), Succeeds);
    check(&cluster, &config, "HELM_KUBECAFILE=other.crt", untrusted);
    check(&cluster, &unverified, "HELM_KUBECAFILE=other.crt", untrusted);
    check(&cluster, &config, "HELM_KUBECAFILE=absent.crt", Fails("absent.crt"));
    check(&cluster, &wrong, &format!("{skip}=1"), Succeeds);
    check(&cluster, &wrong, &format!("{skip}=yes"), untrusted);
    check(&cluster, &wrong, &format!("{skip}=true --kube-insecure-skip-tls-verify=false"), untrusted);
    check(&cluster, &unverified, "--kube-insecure-skip-tls-verify=false", Succeeds);
    check(&cluster, &config, &format!("{skip}=true --kube-ca-file {ca}"), Fails("exclude each other"));
    check(&cluster, &config.with("clusters.0.cluster.insecure-skip-tls-verify", true), "", Fails("exclude each other"));
    check(&cluster, &config, "HELM_KUBETLS_SERVER_NAME=other", Fails("not valid for name"));
    let misnamed = config.with("clusters.0.cluster.tls-server-name", "other");
    check(&cluster, &misnamed, "HELM_KUBETLS_SERVER_NAME=other --kube-tls-server-name kubernetes.default", Succeeds);
}

#[test]
fn a_token_replaces_the_kubeconfigs_token_plugin_or_provider() {
    let cluster = Cluster::new();
    let (admin, guest, config) = (cluster.token(), guest(&cluster), cluster.config());
    let as_guest = format!("HELM_KUBETOKEN={guest}");
    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}});
    let login = json!({"idp-issuer-url": Sandbox::unreachable_server(), "client-id": "a", "id-token": admin});

    for user in [json!({"token": admin}), plugin, json!({"auth-provider": {"name": "oidc", "config": login}})] {
        check(&cluster, &config.with("users.0.user", user), &as_guest, ActsAs(":guest"));
    }
    check(&cluster, &config, &format!("{as_guest} --kube-token {admin}"), Succeeds);
    check(&cluster, &config, &format!("{as_guest} --kube-token="), Succeeds);
    check(&cluster, &config, &format!("--kube-token {admin}x"), Fails("did not accept"));
    let password = config.with("users.0.user", json!({"username": "a", "password": "b"}));
    check(&cluster, &password, &format!("--kube-token {admin}"), Fails("both a token and a username"));

    // Helm sends the file's token here, and ignores the one that it was given.
    cluster
        .write("token", admin)
        .write("filed", config.with("users.0.user", json!({"tokenFile": "token"})).to_string());
    with(cluster.helm("list --kubeconfig filed"), &as_guest).succeeds();
    with(cluster.waybill("list --kubeconfig filed"), &as_guest).fails().stderr_has(":guest");
}

#[test]
fn a_token_is_sent_beside_the_kubeconfigs_certificate() {
    let (cluster, client) = (Cluster::new(), Certificate::new(for_client(), None));
    cluster.write("client.crt", client.pem()).write("client.key", client.key_pem());
    let (server, (seen, logins)) = (Certificate::new(for_server(), None), mpsc::channel());
    let config = cluster.gateway(server.server(&[], DEFAULT_VERSIONS), &server, move |visit| {
        seen.send((visit.header("authorization").to_owned(), visit.certificate.clone())).is_ok()
    });
    let user = json!({"client-certificate": "client.crt", "client-key": "client.key"});

    check(&cluster, &config.with("users.0.user", user), "HELM_KUBETOKEN=given", Succeeds);

    let mut logins: Vec<_> = logins.try_iter().collect();
    logins.dedup();
    assert_eq!(logins, [("Bearer given".to_owned(), client.der.to_vec())]);
}

#[test]
fn the_user_and_the_groups_to_impersonate_are_each_replaced_whole() {
    let cluster = Cluster::new();
    admit_deployers(&cluster);
    let config = cluster.config();
    let deployer = config.with("users.0.user.as", "cy").with("users.0.user.as-groups", ["deployers"]);

    check(&cluster, &config, "HELM_KUBEASUSER=ann", ActsAs("ann"));
    check(&cluster, &config, "HELM_KUBEASUSER=ann --kube-as-user bo", ActsAs("bo"));
    check(&cluster, &config, "HELM_KUBEASUSER=ann HELM_KUBEASGROUPS=,a,deployers,", Succeeds);
    check(&cluster, &config, "HELM_KUBEASUSER=ann HELM_KUBEASGROUPS=deployers --kube-as-group a", ActsAs("ann"));
    check(&cluster, &config, "HELM_KUBEASUSER=ann --kube-as-group deployers --kube-as-group a", Succeeds);
    check(&cluster, &config, "HELM_KUBEASUSER=ann --kube-as-group a,deployers", ActsAs("ann"));
    check(&cluster, &config, "HELM_KUBEASGROUPS=deployers", Fails("needs a user"));
    check(&cluster, &deployer, "HELM_KUBEASUSER=ann", Succeeds);
    check(&cluster, &deployer, "HELM_KUBEASGROUPS=a", ActsAs("cy"));
}

#[test]
fn no_credentials_are_sent_without_tls() {
    let cluster = Cluster::new();
    let site = FileServer::start(cluster.path("site"), Serving::default());
    let config = cluster.config().with("users.0.user", json!({"username": "a", "password": "b"}));

    for server in [&site.url, site.url.trim_start_matches("http://")] {
        check(&cluster, &config, &format!("HELM_KUBEAPISERVER={server}"), Fails("404"));
        let requests = site.requests();
        assert!(requests.iter().any(|request| request.contains("/configmaps")), "{requests:?}");
        assert!(!requests.iter().any(|request| request.ends_with("with login")), "{requests:?}");
    }
    let with_token = format!("--kube-apiserver {} --kube-token planted", site.url);
    with(cluster.waybill("list"), &with_token).fails().stderr_has("never sent without TLS").never_says("planted");
    assert!(site.requests().is_empty());
}

#[test]
fn a_token_shows_in_no_help_and_no_usage_error() {
    let sandbox = Sandbox::new();
    for words in
        ["--help", "list --help", "list --kube-token -planted", "--kube-token planted lst", "get --kube-token=planted"]
    {
        sandbox.waybill(words).env("HELM_KUBETOKEN", "planted").run().never_says("planted");
    }
}

#[test]
fn a_suggested_command_reaches_the_same_cluster_as_the_same_user() {
    let cluster = Cluster::new();
    admit_deployers(&cluster);
    let ([server, ca], token) = (address(&cluster), cluster.token());
    let kept = claim("kept").annotated("helm.sh/resource-policy", "keep");
    let settings = format!(
        "KUBECONFIG=absent HELM_KUBEAPISERVER={server} HELM_KUBECAFILE={ca} HELM_KUBETLS_SERVER_NAME=kubernetes \
         HELM_KUBETOKEN={token} HELM_KUBEASUSER=ann HELM_KUBEASGROUPS=a,deployers"
    );
    let run_in_shell = |line: &str, settings: &str| {
        let script = format!("waybill() {{ \"$0\" \"$@\"; }}; {line}");
        with(cluster.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_waybill")]), settings)
    };
    with(cluster.apply(&[&kept], ""), &settings).succeeds();

    let advice = with(cluster.uninstall(""), &settings).succeeds().never_says(&token).to_string();
    let kubectl = advice.lines().find_map(|line| line.split_once("To delete: ")).unwrap().1;
    let advice = with(cluster.waybill("get values app"), &settings).fails().never_says(&token).stderr;
    let waybill = advice.split('`').nth(1).unwrap();

    for (line, prefix) in [(waybill, "--kube-as-user"), (kubectl, "--as")] {
        assert!(line.contains(&format!("{prefix} ann ")), "{line}");
        assert_ne!(run_in_shell(line, "").run().stderr_has("HELM_KUBETOKEN").code, Some(0));
        run_in_shell(line, &format!("KUBECONFIG=absent HELM_KUBETOKEN={token}")).succeeds();
    }
    cluster.assert_absent(&[&kept]);
    let flags = format!("HELM_KUBETOKEN=other HELM_KUBEASUSER=bo --kube-as-user= --kube-token {token}");
    with(cluster.waybill("get values app"), &flags).fails().stderr_has(" --kube-as-user '' --kube-token TOKEN`");
}
