//! A static file server on loopback, which also answers as an HTTP proxy.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// What a [`FileServer`] does, apart from serving files.
#[derive(Clone, Default)]
pub struct Serving {
    /// The `user:password` that it demands.
    pub login: Option<&'static str>,
    /// The server to which it redirects requests for archives.
    pub archives_at: Option<String>,
    /// Its TLS settings.
    pub tls: Option<Arc<ServerConfig>>,
    /// What it sends, as it is, to the first requests for each target, in place of an answer.
    pub faults: Vec<&'static str>,
}

/// Serves a folder until the tests end.
pub struct FileServer {
    /// Its address, without a final slash.
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl FileServer {
    /// Starts it on a free port.
    pub fn start(folder: PathBuf, serving: Serving) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("{}://{}", if serving.tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let site = Arc::new(Site { folder, serving, requests: Arc::default() });
        let requests = site.requests.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let site = site.clone();
                thread::spawn(move || match site.serving.tls.clone() {
                    Some(tls) => site.answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket)),
                    None => site.answer(socket),
                });
            }
        });
        Self { url, requests }
    }

    /// The targets asked for since the last call, each followed by ` with login` if it came with credentials.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

struct Site {
    folder: PathBuf,
    serving: Serving,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn answer(&self, mut stream: impl Read + Write) -> io::Result<()> {
        let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let login = head.iter().find_map(|line| line.split_once("uthorization: Basic ")).map(|(_, login)| login);
        let request = format!("{target}{}", if login.is_some() { " with login" } else { "" });
        let earlier = self.requests.lock().unwrap().iter().filter(|known| **known == request).count();
        self.requests.lock().unwrap().push(request);
        if let Some(fault) = self.serving.faults.get(earlier) {
            return stream.write_all(fault.as_bytes());
        }

        let path = target.trim_start_matches("http://").split_once('/').unwrap().1.split('?').next().unwrap();
        let is_denied = self.serving.login.is_some_and(|wanted| login != Some(&BASE64_STANDARD.encode(wanted)));
        let (status, body) = match (&self.serving.archives_at, fs::read(self.folder.join(path))) {
            _ if is_denied => ("401 Unauthorized".into(), Vec::new()),
            (Some(other), _) if path.ends_with(".tgz") => {
                (format!("302 Found\r\nLocation: {other}/{path}"), Vec::new())
            }
            (_, Ok(body)) => ("200 OK".into(), body),
            (_, Err(_)) => ("404 Not Found".into(), Vec::new()),
        };
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())?;
        stream.write_all(&body)?;
        stream.flush()
    }
}
