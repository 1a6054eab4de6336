//! A proxy on loopback before the real API server, which injects faults.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

use super::api::Api;
use super::{Cluster, eventually};

/// A request, which the policy may edit.
pub struct Call {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub path: String,
    /// Its `Accept` header.
    pub accept: String,
}

impl Call {
    /// Whether it would store something.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("dryRun=All")
    }
}

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The server gets it and answers.
    None,
    /// The proxy answers with this status, and asks for a retry at once.
    Status(u16),
    /// The connection closes before the server gets it.
    Hangup,
    /// The server acts on it, and the connection closes before the answer.
    LostReply,
    /// Nothing happens until the client gives up.
    Stall,
    /// A watch that says at once that it expired.
    Expired,
}

/// Serves until the tests end.
pub struct Proxy {
    /// The test's administrator, through the proxy.
    pub kubeconfig: PathBuf,
    writes_under_way: Arc<AtomicUsize>,
    faults: Arc<AtomicUsize>,
}

impl Proxy {
    /// Whether some request has met a fault.
    pub fn has_faulted(&self) -> bool {
        self.faults.load(Ordering::SeqCst) > 0
    }

    /// Asserts that some request met a fault. A test whose faults never fire proves nothing.
    #[track_caller]
    pub fn assert_faulted(&self) {
        assert!(self.has_faulted(), "no request met a fault");
    }

    /// Waits until the server has answered each write that it was sent.
    pub fn drain(&self) {
        eventually("the writes under way are done", || self.writes_under_way.load(Ordering::SeqCst) == 0);
    }
}

impl Cluster {
    /// Starts a proxy that asks `policy` about each request.
    pub fn proxy(&self, policy: impl Fn(&mut Call) -> Fault + Send + Sync + 'static) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let file = format!("proxy-{}", address.port());
        let kubeconfig = self.write_kubeconfig(&file, &json!({"server": format!("http://{address}")}), "");
        let proxy = Proxy { kubeconfig, writes_under_way: Arc::default(), faults: Arc::default() };
        let faults = proxy.faults.clone();
        let policy = move |call: &mut Call| {
            let fault = policy(call);
            faults.fetch_add(usize::from(fault != Fault::None), Ordering::SeqCst);
            fault
        };
        let shared = Arc::new((policy, proxy.writes_under_way.clone(), self.token()));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || relay(&socket, &shared.0, &shared.1, &shared.2));
            }
        });
        proxy
    }
}

/// Clients send no credentials without TLS, so it adds the `token` itself, as `kubectl proxy` does.
fn relay(
    mut socket: &TcpStream,
    policy: &dyn Fn(&mut Call) -> Fault,
    under_way: &AtomicUsize,
    token: &str,
) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let [method, path, _] = head.first().map_or("", String::as_str).split(' ').collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;

    let mut call = Call { method: method.into(), path: path.into(), accept: header("accept").unwrap().into() };
    let weight = usize::from(call.is_write());
    under_way.fetch_add(weight, Ordering::SeqCst);
    let fault = policy(&mut call);
    let response = matches!(fault, Fault::None | Fault::LostReply).then(|| {
        let mut request = ureq::http::Request::builder().method(method).uri(Api::shared().url(&call.path));
        request = request.header("authorization", format!("Bearer {token}"));
        if let Some(media) = header("content-type") {
            request = request.header("content-type", media);
        }
        Api::shared().agent.run(request.header("accept", &call.accept).body(body).unwrap())
    });
    under_way.fetch_sub(weight, Ordering::SeqCst);

    let closing = "Connection: close\r\n\r\n";
    match (fault, response) {
        (Fault::None, Some(Ok(response))) => {
            let [date, id] = ["date", "audit-id"].map(|name| response.headers()[name].to_str().unwrap());
            write!(socket, "HTTP/1.1 {}\r\nDate: {date}\r\nAudit-Id: {id}\r\n{closing}", response.status())?;
            io::copy(&mut response.into_body().into_reader(), &mut socket).map(drop)
        }
        (Fault::Status(code), _) => write!(socket, "HTTP/1.1 {code} Injected\r\nRetry-After: 0\r\n{closing}"),
        (Fault::Expired, _) => {
            writeln!(socket, "HTTP/1.1 200 OK\r\n{closing}{}", json!({"type": "ERROR", "object": {"code": 410}}))
        }
        (Fault::Stall, _) => io::copy(&mut reader, &mut io::sink()).map(drop),
        _ => Ok(()),
    }
}
