//! Which servers `HTTPS_PROXY` does not apply to.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// Whether a server is reached directly. `exempt` is the value of `NO_PROXY`.
pub(super) fn is_bypassed(server: &Uri, exempt: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    // The matcher knows neither ports nor `*.`, and lets `*` stand only for names.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let entries = exempt.split(',').map(str::trim).map(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        entry.strip_prefix("*.").unwrap_or(entry)
    });
    let entries: Vec<_> = entries.collect();
    let matcher = Matcher::builder().https("http://proxy").no(entries.join(",")).build_lossy();
    is_local || entries.contains(&"*") || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_domains_ranges_and_ports() {
        for (server, exempt, expected) in [
            ("https://api.example.com", "", false),
            ("https://api.example.com", "other.com, example.com", true),
            ("https://api.example.com", ".example.com", true),
            ("https://api.example.com", "*.example.com", true),
            ("https://api.example.com", "ample.com", false),
            ("https://api.example.com:6443", "api.example.com:6443", true),
            ("https://api.example.com:6443", "api.example.com:443", false),
            ("https://10.1.2.3:6443", "10.0.0.0/8", true),
            ("https://10.1.2.3:6443", "10.2.0.0/16", false),
            ("https://10.1.2.3:6443", "*", true),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost:6443", "", true),
            ("http://api.example.com", "", true),
        ] {
            assert_eq!(is_bypassed(&server.parse().unwrap(), exempt), expected, "{server} with {exempt:?}");
        }
    }
}
