//! URLs as Go splits and joins them. The `url` crate would normalise them, and takes no relative ones.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::Family;
use crate::syntax::gotemplate::{Args, Function, Map, Str, Value, text};

pub const FUNCTIONS: Family = &[
    ("urlParse", Function::new(1, |args| Ok(parse(args.string(0)?).context("invalid URL")?.into()))),
    ("urlJoin", Function::new(1, join)),
    // No template reaches DNS.
    ("getHostByName", Function::new(1, |args| args.string(0).map(|_| "".into()))),
];

// What each part may hold unescaped, beside letters, digits and `-_.~`.
const IN_USER: &str = "$&+,;=";
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_PATH: &str = "$&+,/:;=@";
const IN_FRAGMENT: &str = "$&+,/:;=?@!()*";

fn is_allowed(byte: u8, marks: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || marks.as_bytes().contains(&byte)
}

fn escape(part: &str, marks: &str) -> String {
    let mut out = String::new();
    for &byte in &*text::to_bytes(part) {
        if is_allowed(byte, marks) { out.push(byte.into()) } else { out.push_str(percent_encode_byte(byte)) }
    }
    out
}

fn unescape(part: &str) -> Result<String> {
    let is_code = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    ensure!(part.split('%').skip(1).all(is_code), "a `%` is not followed by two hex digits");
    Ok(text::from_bytes(&percent_decode_str(part).collect::<Vec<_>>()).into())
}

fn normal_user(user: &str) -> Result<String> {
    ensure!(user.bytes().all(|byte| is_allowed(byte, "!$&'()*+,;=:%@")), "the user or password needs escaping");
    let parts = user.splitn(2, ':').map(|part| Ok(escape(&unescape(part)?, IN_USER)));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

/// The host without its port and brackets.
fn host_name<'a>(host: &'a str, scheme: &str) -> Result<&'a str> {
    ensure!(host.bytes().all(|b| !b.is_ascii() || b == b'%' || is_allowed(b, IN_HOST)), "the host needs escaping");
    let hides_ascii = |after: &str| after < "8" && !after.starts_with("25");
    ensure!(!host.split('%').skip(1).any(hides_ascii), "the host escapes an ASCII character");
    let (name, port) = if let Some(bracketed) = host.strip_prefix('[') {
        let (address, port) = bracketed.split_once(']').context("a `[` is never closed")?;
        address.split('%').next().unwrap_or_default().parse::<std::net::Ipv6Addr>()?;
        (address, port)
    } else {
        ensure!(!host.contains('['), "a `[` is inside the host");
        // Other schemes may list several hosts, each with a port.
        let colon = if matches!(scheme, "http" | "https") { host.find(':') } else { host.rfind(':') };
        host.split_at(colon.unwrap_or(host.len()))
    };
    let digits = port.strip_prefix(':').or(port.is_empty().then_some(""));
    ensure!(digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())), "the port is not a number");
    Ok(name)
}

/// The parts that `urlParse` gives.
pub fn parse(url: &str) -> Result<Map> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    ensure!(!url.contains(|c: char| c.is_ascii_control()), "it holds a control character");
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = url.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", url));
    let scheme = scheme.to_ascii_lowercase();
    let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (mut opaque, mut authority) = ("", "");
    if !scheme.is_empty() && !path.starts_with('/') {
        opaque = std::mem::take(&mut path);
    } else if let Some(rest) = path.strip_prefix("//").filter(|rest| !scheme.is_empty() || !rest.starts_with('/')) {
        (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    } else {
        ensure!(!path.split('/').next().unwrap_or_default().contains(':'), "what precedes the `:` is no scheme");
    }
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts = [
        ("userinfo", normal_user(user)?),
        ("host", unescape(host)?),
        ("hostname", unescape(host_name(host, &scheme)?)?),
        ("path", unescape(path)?),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?),
        ("scheme", scheme),
    ];
    Ok(Map::from_iter(parts.map(|(name, part)| (name, part.into()))))
}

fn join(args: Args) -> Result<Value> {
    let parts = args.map(0)?;
    let part = |name| match parts.get(name) {
        None => Ok(Str::default()),
        Some(Value::String(text)) => Ok(text),
        Some(other) => bail!("`{name}` must be a string, not {}", other.type_name()),
    };
    let marked = |before: &str, part: &str, after: &str| {
        if part.is_empty() { String::new() } else { [before, part, after].concat() }
    };
    let mut url = marked("", &part("scheme")?, ":");
    let user = parse(&format!("//{}@host", part("userinfo")?)).context("invalid `userinfo`")?.get("userinfo");
    let authority =
        marked("", user.as_ref().and_then(Value::as_str).unwrap_or_default(), "@") + &escape(&part("host")?, IN_HOST);
    let (opaque, path) = (part("opaque")?, part("path")?);
    let path = if &*path == "*" { "*".into() } else { escape(&path, IN_PATH) };
    if !opaque.is_empty() {
        url += &opaque;
    } else {
        if !authority.is_empty() || !url.is_empty() && !path.is_empty() {
            url.extend(["//", &authority]);
        }
        if !part("host")?.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url.push('/');
        } else if url.is_empty() && path.split('/').next().unwrap_or_default().contains(':') {
            url += "./";
        }
        url += &path;
    }
    url.extend([marked("?", &part("query")?, ""), marked("#", &escape(&part("fragment")?, IN_FRAGMENT), "")]);
    Ok(url.into())
}
