//! `auth-provider: oidc`. The provider hands out a service account's token as the ID token, so the API server takes it.

use std::fs;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::DEFAULT_VERSIONS;
use serde_json::{Value, json};

use crate::support::certificates::{Certificate, for_ca, for_server};
use crate::support::fixtures::*;
use crate::support::{Cluster, Running, Visit, serve};

/// Accepts each refresh token once: `planted/0`, then `planted/1`, and so on.
struct Provider {
    url: String,
    refreshes: Arc<Mutex<usize>>,
}

impl Provider {
    /// Writes its CA to `idp.crt`.
    fn start(cluster: &Cluster, id_token: Option<String>, knows_client: fn(&Visit) -> bool) -> Self {
        let (ca, refreshes) = (Certificate::new(for_ca(), None), Arc::new(Mutex::new(0)));
        cluster.write("idp.crt", ca.pem());
        let count = refreshes.clone();
        let url = serve(Certificate::new(for_server(), Some(&ca)).server(&[], DEFAULT_VERSIONS), move |visit| {
            let mut count = count.lock().unwrap();
            let (status, answer) = if visit.path == "/.well-known/openid-configuration" {
                (200, json!({"token_endpoint": format!("https://{}/token", visit.header("host"))}))
            } else if !knows_client(visit) {
                (401, json!({"error": "invalid_client"}))
            } else if has_field(visit, &format!("refresh_token=planted%2F{count}")) {
                *count += 1;
                (200, json!({"access_token": "a", "id_token": id_token, "refresh_token": format!("planted/{count}")}))
            } else {
                (400, json!({"error": "invalid_grant", "error_description": String::from_utf8_lossy(&visit.body)}))
            };
            (status, answer.to_string())
        });
        Self { url, refreshes }
    }

    fn refreshes(&self) -> usize {
        *self.refreshes.lock().unwrap()
    }

    /// A kubeconfig whose ID token has expired.
    fn config(&self, cluster: &Cluster) -> Value {
        let settings = json!({
            "idp-issuer-url": self.url,
            "idp-certificate-authority": "idp.crt",
            "client-id": "cli",
            "client-secret": "planted&",
            "id-token": expired(),
            "refresh-token": "planted/0",
        });
        cluster.config().with("users.0.user", json!({"auth-provider": {"name": "oidc", "config": settings}}))
    }
}

const SETTINGS: &str = "users.0.user.auth-provider.config";

fn has_field(visit: &Visit, field: &str) -> bool {
    visit.body.split(|byte| *byte == b'&').any(|it| it == field.as_bytes())
}

fn in_header(visit: &Visit) -> bool {
    visit.header("authorization") == format!("Basic {}", BASE64_STANDARD.encode("cli:planted%26"))
}

fn in_form(visit: &Visit) -> bool {
    has_field(visit, "client_id=cli") && has_field(visit, "client_secret=planted%26")
}

fn expired() -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1000}"#))
}

#[test]
fn waybill_and_kubectl_take_turns_with_a_rotating_refresh_token() {
    for knows_client in [in_header, in_form] {
        let cluster = Cluster::new();
        let provider = Provider::start(&cluster, Some(cluster.token()), knows_client);
        cluster.write("login", provider.config(&cluster).to_string());

        for round in 0..2 {
            let runs = [cluster.waybill("list"), cluster.kubectl("get configmaps")];
            for (turn, run) in runs.into_iter().enumerate() {
                cluster.write("login", cluster.read("login").replace(&cluster.token(), &expired()));
                run.env("KUBECONFIG", "login").succeeds();
                assert_eq!(provider.refreshes(), round * 2 + turn + 1);
            }
        }
        cluster.waybill("list --kubeconfig login").succeeds();
        assert_eq!(provider.refreshes(), 4);
    }
}

#[cfg(unix)]
#[test]
fn only_the_two_tokens_change_in_the_file_that_defines_the_user() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let cluster = Cluster::new();
    let provider = Provider::start(&cluster, Some(cluster.token()), in_header);
    let (url, ca, old) = (&provider.url, BASE64_STANDARD.encode(cluster.read("idp.crt")), expired());
    let users = format!(
        "# Ask the platform team.\nunknown: [kept]\nusers:\n\
         - {{name: other, user: {{client-key: keys/other.key}}}}\n\
         - name: test\n  user:\n    auth-provider:\n      name: oidc\n      config:\n        \
         idp-issuer-url: {url}/\n        idp-certificate-authority-data: {ca}\n        client-id: cli\n        \
         client-secret: 'planted&'\n        id-token: {old}\n        refresh-token: \"planted/0\"  # rotates\n"
    );
    let first = cluster.config().with("users", json!([])).to_string();
    cluster.write("first", &first).write("real/users", &users).write("last", &users);
    symlink("real/users", cluster.path("link")).unwrap();
    fs::set_permissions(cluster.path("real/users"), fs::Permissions::from_mode(0o640)).unwrap();

    cluster.waybill("list").env("KUBECONFIG", "first:link:last").succeeds();

    assert_eq!(cluster.read("real/users"), users.replace(&old, &cluster.token()).replace("planted/0", "planted/1"));
    assert_eq!([cluster.read("first"), cluster.read("last")], [first, users]);
    assert_eq!(fs::metadata(cluster.path("real/users")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(cluster.path("link").is_symlink() && !cluster.path("link.lock").exists());
}

#[test]
fn parallel_runs_refresh_once_and_outwait_a_lock_that_kubectl_left() {
    let cluster = Cluster::new();
    let provider = Provider::start(&cluster, Some(cluster.token()), in_header);
    cluster.write("login", provider.config(&cluster).to_string()).write("login.lock", "");

    let runs = [(); 4].map(|()| cluster.waybill("list --kubeconfig login").spawn());

    assert!(runs.map(Running::wait).iter().all(|run| run.code == Some(0)));
    assert_eq!(provider.refreshes(), 1);
    assert!(cluster.read("login").contains("planted/1") && cluster.path("login.lock").exists());
}

#[test]
fn a_renewal_that_cannot_work_changes_nothing_and_quotes_no_secret() {
    let cluster = Cluster::new();
    let provider = Provider::start(&cluster, Some(cluster.token()), in_header);
    cluster.write("other.crt", Certificate::new(for_ca(), None).pem());

    for (key, value, cause) in [
        ("idp-certificate-authority", "other.crt", "invalid peer certificate"),
        ("idp-certificate-authority", "absent.crt", "absent.crt"),
        ("refresh-token", "planted/9", "log in again"),
        ("refresh-token", "", "has no refresh-token"),
        ("client-secret", "planted", "401"),
    ] {
        let config = provider.config(&cluster).with(&format!("{SETTINGS}.{key}"), value).to_string();
        cluster.write("login", &config);

        cluster.kubectl("get --raw /api --kubeconfig login").fails();
        cluster.waybill("list --kubeconfig login").fails().stderr_has(cause).never_says("planted");

        assert_eq!(cluster.read("login"), config);
    }
    assert_eq!(provider.refreshes(), 0);
}

#[cfg(unix)]
#[test]
fn a_refresh_token_is_not_spent_if_the_next_cannot_be_saved() {
    let cluster = Cluster::new();
    let provider = Provider::start(&cluster, Some(cluster.token()), in_header);
    let through_pipe = |config: Value| {
        let script = "cat | \"$0\" list --kubeconfig /dev/stdin";
        cluster.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_waybill")]).stdin(config.to_string())
    };

    through_pipe(provider.config(&cluster)).fails().stderr_has("cannot save new tokens to /dev/stdin");
    through_pipe(provider.config(&cluster).with(&format!("{SETTINGS}.id-token"), cluster.token())).succeeds();

    assert_eq!(provider.refreshes(), 0);
}

#[test]
fn a_new_refresh_token_is_saved_even_if_no_id_token_comes_with_it() {
    let cluster = Cluster::new();
    let config = Provider::start(&cluster, None, in_header).config(&cluster).to_string();
    cluster.write("login", &config);

    cluster.waybill("list --kubeconfig login").fails().stderr_has("no ID token");

    assert_eq!(cluster.read("login"), config.replace("planted/0", "planted/1"));
}
