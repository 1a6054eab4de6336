//! From a loaded kubeconfig to an HTTP service.
//!
//! kube's own stack speaks HTTP/1.1, which costs a TCP and a TLS handshake for each concurrent request.
//! This one keeps kube's impersonation, and multiplexes over HTTP/2.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::Uri;
use hyper_rustls::builderstates::WantsProtocols1;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::Config;
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder};

use super::tls::{self, ClientCertificate};
use super::trust::Trust;

/// The connections to one server.
pub(super) struct Transport {
    pub config: Config,
    pool: RefCell<(Option<ClientCertificate>, kube::Client)>,
}

impl Transport {
    pub fn new(config: Config, certificate: Option<ClientCertificate>) -> Result<Self> {
        let http = open(&config, certificate.as_ref())?;
        Ok(Self { config, pool: RefCell::new((certificate, http)) })
    }

    /// A certificate is shown once for each connection, so a new one needs new connections.
    /// The requests that are under way end on the old ones.
    pub fn presenting(&self, certificate: Option<ClientCertificate>) -> Result<kube::Client> {
        let mut pool = self.pool.borrow_mut();
        if pool.0 != certificate {
            let http = open(&self.config, certificate.as_ref())?;
            *pool = (certificate, http);
        }
        Ok(pool.1.clone())
    }
}

fn open(config: &Config, certificate: Option<&ClientCertificate>) -> Result<kube::Client> {
    let trust = match &config.root_cert {
        _ if config.accept_invalid_certs => Some(Trust::Anyone),
        Some(roots) => Some(Trust::only(roots.iter().cloned().map(Into::into), config.root_cert_file.clone())?),
        None => None,
    };
    let tls = &tls::settings(trust, certificate)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));

    let Some(proxy) = &config.proxy_url else { return stack(tcp, config, tls) };
    let Some(proxy) = Matcher::builder().all(proxy.to_string()).build_lossy().intercept(&config.cluster_url) else {
        bail!("the cluster's proxy URL is not an http, https or socks5 URL");
    };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let socks = SocksV5::new(proxy.uri().clone(), tcp);
        return match proxy.raw_auth() {
            Some((user, password)) => stack(socks.with_auth(user.into(), password.into()), config, tls),
            None => stack(socks, config, tls),
        };
    }
    let tunnel = Tunnel::new(proxy.uri().clone(), https(config, tls)?.enable_http1().wrap_connector(tcp));
    match proxy.basic_auth() {
        Some(credentials) => stack(tunnel.with_auth(credentials.clone()), config, tls),
        None => stack(tunnel, config, tls),
    }
}

fn https(config: &Config, tls: &ClientConfig) -> Result<HttpsConnectorBuilder<WantsProtocols1>> {
    let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let Some(name) = &config.tls_server_name else { return Ok(https) };
    let name = name.clone().try_into().with_context(|| format!("the TLS server name {name:?} is not a host name"))?;
    Ok(https.with_server_name_resolver(FixedServerNameResolver::new(name)))
}

fn stack<C>(connector: C, config: &Config, tls: &ClientConfig) -> Result<kube::Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_initial_stream_window_size(8 << 20)
        .http2_initial_connection_window_size(32 << 20)
        // Without pings, a watch on a dead connection looks like a quiet one.
        .http2_keep_alive_interval(Duration::from_secs(15))
        .build::<_, kube::client::Body>(https(config, tls)?.enable_all_versions().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(tower_http::decompression::DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().context("cannot get credentials for the cluster")?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}
