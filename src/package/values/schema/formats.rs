//! The values of `format` for which Helm accepts more than the `jsonschema` crate would.

use std::net::IpAddr;

use crate::object::manifest::is_dns_label;
use crate::syntax::gotemplate::sprig::{re2, url};

type Check = fn(&str) -> bool;

pub const LENIENT: [(&str, Check); 8] = [
    ("uri", is_absolute),
    ("iri", is_absolute),
    ("uri-reference", is_reference),
    ("iri-reference", is_reference),
    ("uri-template", has_paired_braces),
    ("hostname", is_host_name),
    ("email", is_email),
    ("regex", |text| re2::compile(text).is_ok()),
];

fn is_absolute(text: &str) -> bool {
    url::parse(text).is_ok_and(|parts| parts.get_or_zero("scheme").is_true())
}

fn is_reference(text: &str) -> bool {
    !text.contains('\\') && url::parse(text).is_ok()
}

fn has_paired_braces(text: &str) -> bool {
    String::from_iter(text.matches(['{', '}'])).replace("{}", "").is_empty()
}

fn is_host_name(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    name.len() <= 253 && name.split('.').all(|label| label.len() <= 63 && is_dns_label(label))
}

fn is_email(text: &str) -> bool {
    let Some((user, host)) = text.rsplit_once('@') else { return false };
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c))
    };
    let is_user = match between(user, '"', '"') {
        Some(quoted) => !quoted.contains(['"', '\\']),
        None => user.is_empty() || user.split('.').all(is_word),
    };
    let is_host = match between(host, '[', ']') {
        Some(address) => address.trim_start_matches("IPv6:").parse::<IpAddr>().is_ok(),
        None => is_host_name(host),
    };
    text.len() <= 254 && user.len() <= 64 && is_user && is_host
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}
