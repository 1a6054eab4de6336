//! HTTPS servers on loopback, and one that stands before the real API server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::Cluster;
use super::api::Api;
use super::certificates::Certificate;
use super::fixtures::Edit;

/// A request.
pub struct Visit {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub path: String,
    /// Its body.
    pub body: Vec<u8>,
    /// The DER of the connection's client certificate, or nothing.
    pub certificate: Vec<u8>,
    headers: Vec<String>,
}

impl Visit {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }
}

/// Answers each request with a status and JSON until the tests end, and returns its URL. It keeps connections open.
pub fn serve(tls: Arc<ServerConfig>, answer: impl Fn(&Visit) -> (u16, String) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (stream, answer) =
                (StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket), answer.clone());
            thread::spawn(move || converse(BufReader::new(stream), &*answer));
        }
    });
    url
}

fn converse(
    mut stream: BufReader<StreamOwned<ServerConnection, TcpStream>>,
    answer: &dyn Fn(&Visit) -> (u16, String),
) -> io::Result<()> {
    loop {
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let [method, path, _] = head.first().map_or("", String::as_str).split(' ').collect::<Vec<_>>()[..] else {
            return Ok(());
        };
        let certificate = stream.get_ref().conn.peer_certificates().map_or_else(Vec::new, |chain| chain[0].to_vec());
        let mut visit =
            Visit { method: method.into(), path: path.into(), body: Vec::new(), certificate, headers: head };
        visit.body = vec![0; visit.header("content-length").parse().unwrap_or(0)];
        stream.read_exact(&mut visit.body)?;
        let (status, body) = answer(&visit);
        let head = format!("HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.get_mut().flush()?;
    }
}

impl Cluster {
    /// Starts a gateway that passes on the requests that it `admits` as the test's administrator, and answers the rest
    /// with 401. It does not stream watches. Returns a kubeconfig for it, whose CA is `trusted`.
    pub fn gateway(
        &self,
        tls: Arc<ServerConfig>,
        trusted: &Certificate,
        admits: impl Fn(&Visit) -> bool + Send + Sync + 'static,
    ) -> Value {
        let token = self.token();
        let url = serve(tls, move |visit| {
            if !admits(visit) {
                return (401, String::new());
            }
            let request = ureq::http::Request::builder()
                .method(visit.method.as_str())
                .uri(Api::shared().url(&visit.path))
                .header("authorization", format!("Bearer {token}"))
                .header("accept", visit.header("accept").replace("application/vnd.kubernetes.protobuf,", ""))
                .header("content-type", visit.header("content-type"));
            let mut response = Api::shared().agent.run(request.body(visit.body.clone()).unwrap()).unwrap();
            (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
        });
        let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(trusted.pem())});
        self.config().with("clusters.0.cluster", cluster)
    }
}
