//! Direct requests to the test control plane as its administrator, which cost far less than kubectl.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::{CONTROL_PLANE_VARIABLE, PATIENCE, control_plane};

/// The control plane's folder.
pub(super) fn folder() -> PathBuf {
    control_plane().filter(|folder| folder.join("kubeconfig").is_file()).unwrap_or_else(|| {
        panic!(
            "this test needs a control plane: run it with scripts/test, \
             or set {CONTROL_PLANE_VARIABLE} as `scripts/control-plane up DIR` says"
        )
    })
}

pub(super) struct Api {
    /// The `cluster` entry of a kubeconfig.
    pub(super) cluster: Value,
    token: String,
    pub(super) agent: Agent,
}

impl Api {
    pub(super) fn shared() -> &'static Self {
        static API: LazyLock<Api> = LazyLock::new(Api::connect);
        // Checked outside the lock, so that every test says what is missing, and not that the lock is poisoned.
        folder();
        &API
    }

    fn connect() -> Self {
        let config: Value = serde_json::from_slice(&fs::read(folder().join("kubeconfig")).unwrap()).unwrap();
        let cluster = config["clusters"][0]["cluster"].clone();
        let pem = fs::read(cluster["certificate-authority"].as_str().unwrap()).unwrap();
        let roots: Vec<_> = parse_pem(&pem)
            .filter_map(|item| if let Ok(PemItem::Certificate(root)) = item { Some(root) } else { None })
            .collect();
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let agent = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).build())
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build()
            .new_agent();
        Self { cluster, token: config["users"][0]["user"]["token"].as_str().unwrap().into(), agent }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.cluster["server"].as_str().unwrap())
    }

    /// Sends a request, whose body is `application/{media}`. The answer is `None` for 404.
    #[track_caller]
    pub(super) fn send(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> Option<Value> {
        let request = Request::builder()
            .method(method)
            .uri(self.url(path))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", format!("application/{media}"))
            .body(body.map(Value::to_string).unwrap_or_default())
            .unwrap();
        let mut response = self.agent.run(request).expect("the control plane does not answer: use scripts/test");
        let (status, text) = (response.status(), response.body_mut().read_to_string().unwrap());
        assert!(status.is_success() || status == 404, "{method} {path}: {status}: {text}");
        status.is_success().then(|| serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Option<Value> {
        self.send("GET", path, "json", None)
    }

    #[track_caller]
    pub(super) fn post(&self, path: &str, body: &Value) -> Value {
        self.send("POST", path, "json", Some(body)).unwrap_or_else(|| panic!("POST {path}: not found"))
    }

    /// The object's path, in `namespace` unless it names its own. `None` while its kind is not served.
    pub(super) fn path(&self, object: &Value, namespace: &str) -> Option<String> {
        let version = object["apiVersion"].as_str().unwrap();
        let root = if version.contains('/') { format!("/apis/{version}") } else { format!("/api/{version}") };
        let served = self.get(&root)?;
        let resource = served["resources"].as_array()?.iter().find(|resource| {
            resource["kind"] == object["kind"] && resource["name"].as_str().is_some_and(|name| !name.contains('/'))
        })?;
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(namespace);
        let scope = if resource["namespaced"] == true { format!("/namespaces/{namespace}") } else { String::new() };
        Some(format!("{root}{scope}/{}/{}", resource["name"].as_str()?, object["metadata"]["name"].as_str().unwrap()))
    }
}
