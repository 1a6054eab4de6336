//! From a loaded kubeconfig to an HTTP service.
//!
//! kube's own stack speaks HTTP/1.1, which costs a TCP and a TLS handshake for each concurrent request.
//! This one keeps kube's TLS settings and impersonation, and multiplexes over HTTP/2.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::Config;
use tower::{BoxError, Service, ServiceBuilder};

pub(super) fn open(config: &Config) -> Result<kube::Client> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));

    let Some(proxy) = &config.proxy_url else { return stack(tcp, config) };
    let Some(proxy) = Matcher::builder().all(proxy.to_string()).build_lossy().intercept(&config.cluster_url) else {
        bail!("the cluster's proxy URL is not an http, https or socks5 URL");
    };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let socks = SocksV5::new(proxy.uri().clone(), tcp);
        return match proxy.raw_auth() {
            Some((user, password)) => stack(socks.with_auth(user.into(), password.into()), config),
            None => stack(socks, config),
        };
    }
    let tunnel = Tunnel::new(proxy.uri().clone(), config.rustls_https_connector_with_connector(tcp)?);
    match proxy.basic_auth() {
        Some(credentials) => stack(tunnel.with_auth(credentials.clone()), config),
        None => stack(tunnel, config),
    }
}

fn stack<C>(connector: C, config: &Config) -> Result<kube::Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let tls = config.rustls_client_config().context("cannot use the kubeconfig's certificates")?;
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = name.clone().try_into().context("the kubeconfig's tls-server-name is not a host name")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_initial_stream_window_size(8 << 20)
        .http2_initial_connection_window_size(32 << 20)
        // Without pings, a watch on a dead connection looks like a quiet one.
        .http2_keep_alive_interval(Duration::from_secs(15))
        .build::<_, kube::client::Body>(https.enable_all_versions().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(tower_http::decompression::DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().context("cannot get credentials for the cluster")?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}
