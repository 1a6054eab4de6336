//! A real webhook on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::Identity;

/// Converts `spec.size`, of every version but `v1`, to and from `spec.replicas` of `v1`.
/// As a mutating webhook, it sets `data.key` to `rewritten`.
pub struct Webhook {
    address: SocketAddr,
    certificate: String,
    alive: Arc<AtomicBool>,
}

impl Webhook {
    /// Serves until the tests end.
    pub fn start() -> Self {
        let identity = Identity::default();
        let config = identity.server(None);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, alive) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(true)));
        let webhook = Self { address, certificate: identity.certificate(), alive: alive.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().filter(|_| alive.load(Ordering::SeqCst)) {
                let session = ServerConnection::new(config.clone()).unwrap();
                thread::spawn(move || answer(StreamOwned::new(session, socket)));
            }
        });
        webhook
    }

    /// Where the API server finds it.
    pub fn client_config(&self) -> Value {
        json!({"url": format!("https://{}/", self.address), "caBundle": BASE64_STANDARD.encode(&self.certificate)})
    }

    /// The `spec.conversion` of a CRD that uses it.
    pub fn conversion(&self) -> Value {
        json!({"strategy": "Webhook", "webhook": {
            "conversionReviewVersions": ["v1"],
            "clientConfig": self.client_config(),
        }})
    }

    /// Hangs up on every caller from now on. It keeps its port, so that nothing else is dialled in its place.
    pub fn stop(&self) {
        self.alive.store(false, Ordering::SeqCst);
    }
}

fn answer(stream: StreamOwned<ServerConnection, TcpStream>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let headers = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
    let mut review: Value = serde_json::from_reader(reader.by_ref().take(length.unwrap_or(0)))?;
    let request = review["request"].take();
    let objects = request["objects"].as_array().into_iter().flatten();
    let converted: Vec<_> = objects.map(|object| convert(object.clone(), &request["desiredAPIVersion"])).collect();
    review["response"] = json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": converted});
    if review["kind"] == "AdmissionReview" {
        let patch = BASE64_STANDARD.encode(r#"[{"op": "add", "path": "/data/key", "value": "rewritten"}]"#);
        review["response"] = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    }
    let body = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    reader.get_mut().write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    reader.get_mut().flush()
}

fn convert(mut object: Value, api_version: &Value) -> Value {
    let field = |version: &Value| if version.as_str().unwrap().ends_with("/v1") { "replicas" } else { "size" };
    let from = field(&object["apiVersion"]);
    if let Some(value) = object.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove(from)) {
        object["spec"][field(api_version)] = value;
    }
    object["apiVersion"] = api_version.clone();
    object
}
