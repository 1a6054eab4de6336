//! The forms that strings must have.

use std::net::IpAddr;

use serde_json::Value;

use crate::object::manifest::is_dns_label;
use crate::syntax::gotemplate::sprig::decode_base64;

#[derive(Clone, Copy)]
pub(super) enum Format {
    DnsLabel,
    /// A DNS label that starts with a letter.
    ServiceName,
    Subdomain,
    /// A subdomain that may start with `*.`, and is no IP address.
    Host,
    LabelKey,
    LabelValue,
    AnnotationKey,
    ConfigKey,
    EnvName,
    HeaderName,
    PortName,
    Percent,
    RelativePath,
    AbsolutePath,
    PathSegment,
    Ip,
    ClusterIp,
    Cidr,
    Schedule,
    FieldPath,
    ResourceName,
    Quantity,
    Time,
    Base64,
}

impl Format {
    pub fn fits(self, text: &str) -> bool {
        let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match self {
            Self::DnsLabel => text.len() <= 63 && is_dns_label(text),
            Self::ServiceName => Self::DnsLabel.fits(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
            Self::Subdomain => text.len() <= 253 && text.split('.').all(is_dns_label),
            Self::Host => Self::Subdomain.fits(text.strip_prefix("*.").unwrap_or(text)) && !Self::Ip.fits(text),
            Self::LabelValue => text.len() <= 63 && is_word(text) && text.trim_matches(['-', '_', '.']) == text,
            Self::LabelKey => {
                let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
                Self::Subdomain.fits(prefix) && !name.is_empty() && Self::LabelValue.fits(name)
            }
            Self::AnnotationKey => Self::LabelKey.fits(&text.to_ascii_lowercase()),
            Self::ConfigKey => {
                (1..=253).contains(&text.len()) && is_word(text) && text != "." && !text.starts_with("..")
            }
            Self::EnvName => text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'='),
            Self::HeaderName => text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            Self::PortName => {
                text.len() <= 15 && is_dns_label(text) && !text.contains("--") && text.contains(char::is_alphabetic)
            }
            Self::Percent => text.strip_suffix('%').is_some_and(|number| number.parse::<u32>().is_ok()),
            Self::RelativePath => !text.starts_with('/') && !text.split('/').any(|part| part == ".."),
            Self::AbsolutePath => text.starts_with('/'),
            Self::PathSegment => !matches!(text, "." | "..") && !text.contains(['/', '%']),
            Self::Ip => text.parse::<IpAddr>().is_ok(),
            Self::ClusterIp => text == "None" || Self::Ip.fits(text),
            Self::Cidr => text.trim().split_once('/').is_some_and(|(address, bits)| {
                let most = if address.contains(':') { 128 } else { 32 };
                Self::Ip.fits(address) && bits.parse().is_ok_and(|bits: u8| bits <= most)
            }),
            Self::Schedule => is_schedule(text),
            Self::FieldPath => {
                let known = "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations \
                    spec.nodeName spec.host spec.serviceAccountName status.hostIP status.hostIPs status.podIP status.podIPs";
                known.split(' ').any(|known| text.split("['").next() == Some(known))
            }
            Self::ResourceName => {
                matches!(text, "cpu" | "memory" | "ephemeral-storage")
                    || text.starts_with("hugepages-")
                    || text.contains('/') && Self::LabelKey.fits(text)
            }
            Self::Quantity => quantity(&text.into()).is_some(),
            Self::Time => text.parse::<jiff::Timestamp>().is_ok(),
            Self::Base64 => decode_base64(text).is_ok(),
        }
    }

    pub fn wants(self) -> &'static str {
        match self {
            Self::DnsLabel => "at most 63 lowercase letters, digits and '-', with a letter or digit at each end",
            Self::ServiceName => "at most 63 lowercase letters, digits and '-', starting with a letter",
            Self::Subdomain => "at most 253 lowercase letters, digits, '-' and '.', with a letter or digit at each end",
            Self::Host => "a lowercase host name, without a port",
            Self::LabelValue => "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
            Self::LabelKey | Self::AnnotationKey => {
                "at most 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/"
            }
            Self::ConfigKey => "at most 253 letters, digits, '-', '_' and '.'",
            Self::EnvName => "printable ASCII without '='",
            Self::HeaderName => "letters, digits and '-'",
            Self::PortName => "a number without quotes, or a name of at most 15 lowercase letters, digits and '-'",
            Self::Percent => "a number without quotes, or a percentage such as 25%",
            Self::RelativePath => "a relative path without '..'",
            Self::AbsolutePath => "a path that starts with '/'",
            Self::PathSegment => "a name without '/' and '%'",
            Self::Ip => "an IP address",
            Self::ClusterIp => "an IP address, or None",
            Self::Cidr => "a range of addresses such as 10.0.0.0/8",
            Self::Schedule => "a schedule such as \"0 3 * * *\"",
            Self::FieldPath => "a field that pods can read, such as metadata.name or status.podIP",
            Self::ResourceName => "cpu, memory, ephemeral-storage, or a name such as example.com/gpu",
            Self::Quantity => "a quantity such as 500m or 1Gi",
            Self::Time => "a time such as 2026-01-31T12:00:00Z",
            Self::Base64 => "base64",
        }
    }
}

/// The amount that a quantity stands for.
pub(super) fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str().map(str::trim).filter(|text| !text.is_empty()) else { return value.as_f64() };
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|index| index as i32);
    let scale = match suffix {
        _ if let Some(power) = power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) => 1000_f64.powi(power - 3),
        _ if let Some(power) = power(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) => 1024_f64.powi(power + 1),
        _ => 10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    // The server reads a suffix alone as 0.
    Some(if number.is_empty() { 0.0 } else { number.parse::<f64>().ok()? * scale })
}

fn is_schedule(text: &str) -> bool {
    if let Some(name) = text.strip_prefix('@') {
        return name.starts_with("every ")
            || matches!(name, "yearly" | "annually" | "monthly" | "weekly" | "daily" | "midnight" | "hourly");
    }
    let is_part = |part: &str, (low, high): (u32, u32)| {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let is_name =
            |bound: &str| matches!(high, 6 | 12) && bound.len() == 3 && bound.chars().all(char::is_alphabetic);
        let is_bound =
            |bound: &str| bound.parse().map_or_else(|_| is_name(bound), |number| (low..=high).contains(&number));
        step.parse().is_ok_and(|step: u32| step > 0)
            && (matches!(range, "*" | "?") || range.splitn(2, '-').all(is_bound))
    };
    let (fields, bounds) = (Vec::from_iter(text.split_whitespace()), [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)]);
    fields.len() == 5
        && fields.iter().zip(bounds).all(|(field, bounds)| field.split(',').all(|part| is_part(part, bounds)))
}
