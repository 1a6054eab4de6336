//! Sends requests, with limits on concurrency, time and retries.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use futures::StreamExt;
use http::{HeaderMap, Method, Response, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::credentials::Credentials;
use super::transport::Transport;
use super::{ApiError, Target};
use crate::retry::{backoff, jittered, retry};
use crate::syntax::redact::Redactor;

/// The limit on concurrent requests. An API server allows 100 streams on a connection, and watches need some.
pub(super) const IN_FLIGHT: usize = 48;
/// The limit on concurrent watches. With `IN_FLIGHT` it leaves a few streams for urgent requests.
const WATCHES: usize = 48;
/// Just over the API server's own limit for a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
const RETRIES: u32 = 6;
const NO_CREDENTIALS: &str = "cannot get credentials for the cluster";

/// Runs `work` on each item, a bounded number at a time, and returns the results in the items' order.
pub async fn concurrently<I, T>(items: impl IntoIterator<Item = I>, work: impl AsyncFn(I) -> T) -> Vec<T> {
    let work = &work;
    let numbered = items.into_iter().enumerate().map(|(index, item)| async move { (index, work(item).await) });
    let mut results: Vec<_> = futures::stream::iter(numbered).buffer_unordered(IN_FLIGHT).collect().await;
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub(super) struct Request {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, Bytes)>,
    /// Whether the request skips the queue for an `IN_FLIGHT` slot.
    pub is_urgent: bool,
}

impl Request {
    pub fn get(path: String, accept: &'static str) -> Self {
        Self { method: Method::GET, path, accept, body: None, is_urgent: false }
    }
}

/// A client for one API server. Any number of releases can run on it at once.
pub struct Client {
    pub(super) shared: Rc<Connection>,
    warnings: RefCell<BTreeSet<String>>,
    redactor: RefCell<Redactor>,
}

/// What all releases on a client share.
pub(super) struct Connection {
    transport: Transport,
    credentials: Credentials,
    server: String,
    slots: Semaphore,
    pub watches: Semaphore,
    pub batches: super::batch::Batches,
    /// The server's last `Date` header, and when it arrived.
    clock: Cell<Option<(Timestamp, Instant)>>,
}

impl Client {
    /// Reads the kubeconfig, and gets its credentials. Nothing is sent to the cluster yet.
    pub async fn new(target: &Target) -> anyhow::Result<Self> {
        let (mut config, entry) = target.load()?;
        let credentials = Credentials::take_from(&mut config.auth_info, entry).await.context(NO_CREDENTIALS)?;
        let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        Ok(Self::on(Rc::new(Connection {
            transport: Transport::new(config, credentials.latest().await.certificate)?,
            credentials,
            server,
            slots: Semaphore::new(IN_FLIGHT),
            batches: RefCell::default(),
            watches: Semaphore::new(WATCHES),
            clock: Cell::new(None),
        })))
    }

    fn on(shared: Rc<Connection>) -> Self {
        Self { shared, warnings: RefCell::default(), redactor: RefCell::default() }
    }

    /// A client on the same connection, with concealed values and warnings of its own.
    pub(crate) fn for_release(&self) -> Self {
        Self::on(self.shared.clone())
    }

    /// The address of its API server, which two contexts may share.
    pub(crate) fn server(&self) -> String {
        self.shared.transport.config.cluster_url.to_string()
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.shared.transport.config.default_namespace
    }

    /// The server's time, up to a second behind. Machines that share a lock need not agree on their own clocks.
    pub(crate) fn now(&self) -> Timestamp {
        self.shared.clock.get().map_or_else(Timestamp::now, |(date, seen)| date + seen.elapsed())
    }

    /// Sets the values to redact from the cluster's messages, since servers and webhooks echo what they are sent.
    pub(crate) fn conceal(&self, redactor: Redactor) {
        self.redactor.replace(redactor);
    }

    /// Removes the concealed values from text that came from the cluster, such as a log or an event.
    pub(crate) fn redact(&self, text: &str) -> String {
        self.redactor.borrow().redact(text).into_owned()
    }

    /// The distinct `Warning` headers since the last call.
    pub(crate) fn take_warnings(&self) -> BTreeSet<String> {
        self.warnings.take()
    }

    /// Sends a request, and retries after a transient failure. Every write of ours is safe to repeat.
    pub(super) async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ApiError> {
        // The slot is held during backoff, so that a server that throttles us gets fewer requests.
        let _slot = if request.is_urgent { None } else { Some(self.shared.slots.acquire().await) };
        let attempt = async || {
            let exchange = async { self.read(self.open(request).await?.into_body()).await };
            // A timeout has taken long enough, so it is not repeated.
            tokio::time::timeout(REQUEST_TIMEOUT, exchange).await.ok().transpose()
        };
        let pause = |error: &ApiError, failures| {
            let retries = if self.shared.clock.get().is_some() { RETRIES } else { 1 };
            let may_pass = error.is_transient() || error.is_quota_race(&request.path);
            let own = || backoff(Duration::from_millis(100), REQUEST_TIMEOUT, failures);
            (may_pass && failures < retries).then(|| error.retry_after.map_or_else(own, jittered))
        };
        let body = retry(attempt, pause).await?.ok_or_else(|| self.unreachable("no answer in time"))?;
        serde_json::from_slice(&body).map_err(|error| self.unreadable(&error))
    }

    /// Returns a successful response with its body unread. Only a rejected credential earns a second attempt.
    pub(super) async fn open(&self, request: &Request) -> Result<Response<Body>, ApiError> {
        let sent = Instant::now();
        match self.send(request).await {
            Err(error) if error.code == 401 && self.shared.credentials.reject(sent).await => self.send(request).await,
            outcome => outcome,
        }
    }

    async fn send(&self, request: &Request) -> Result<Response<Body>, ApiError> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, concat!("waybill/", env!("CARGO_PKG_VERSION")));
        let unusable = |error: anyhow::Error| ApiError::local(format!("{NO_CREDENTIALS}: {error:#}"));
        let credential = self.shared.credentials.valid().await.map_err(unusable)?;
        let http = self.shared.transport.presenting(credential.certificate).map_err(unusable)?;
        if let Some(token) = credential.header {
            builder = builder.header(header::AUTHORIZATION, token);
        }
        let built = match &request.body {
            Some((content_type, body)) => builder.header(header::CONTENT_TYPE, *content_type).body(body.clone().into()),
            None => builder.body(Body::empty()),
        };
        let built = built.map_err(|error| ApiError::local(format!("cannot form the request: {error}")))?;
        let response = http.send(built).await.map_err(|error| self.broken(&error))?;
        self.note(response.headers());
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let mut error = ApiError::from_response(&head, &self.read(body).await?);
        error.message = self.redact(&error.message);
        Err(error)
    }

    pub(super) async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        Ok(body.collect().await.map_err(|error| self.broken(&error))?.to_bytes())
    }

    fn note(&self, headers: &HeaderMap) {
        let date = headers.get(header::DATE).map(|date| date.as_bytes());
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(date) = date.and_then(|date| parser.parse_timestamp(date).ok()) {
            self.shared.clock.set(Some((date, Instant::now())));
        }
        for warning in headers.get_all(header::WARNING) {
            let warning = String::from_utf8_lossy(warning.as_bytes());
            let quoted = warning.trim_start_matches("299 - ");
            let text: String = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
            self.warnings.borrow_mut().insert(self.redact(&text));
        }
    }

    pub(super) fn broken(&self, error: &(dyn std::error::Error + 'static)) -> ApiError {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        self.unreachable(&root.to_string())
    }

    fn unreachable(&self, cause: &str) -> ApiError {
        ApiError::connection(format!("cannot reach the cluster at {}: {cause}", self.shared.server))
    }

    /// serde quotes the value that it did not expect, which may be a Secret's, so only the place is given.
    pub(super) fn unreadable(&self, error: &serde_json::Error) -> ApiError {
        ApiError::local(format!(
            "{} did not answer as a Kubernetes API server (byte {})",
            self.shared.server,
            error.column()
        ))
    }
}
