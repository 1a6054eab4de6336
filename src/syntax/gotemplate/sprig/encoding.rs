//! Base 64, base 32 and checksums.

use anyhow::Result;
use aws_lc_rs::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};
use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use data_encoding::{BASE32, BASE32_NOPAD};

use super::{Family, ensure_text_fits};
use crate::syntax::gotemplate::{Args, Function, Value, text};

pub const FUNCTIONS: Family = &[
    ("b64enc", Function::new(1, |args| digested(args, |bytes| STANDARD.encode(bytes)))),
    ("b32enc", Function::new(1, |args| digested(args, |bytes| BASE32.encode(bytes)))),
    ("b64dec", Function::new(1, |args| Ok(decoded(decode_base64(args.string(0)?))))),
    ("b32dec", Function::new(1, |args| Ok(decoded(decode_base32(args.string(0)?))))),
    ("sha1sum", Function::new(1, |args| checksum(args, &SHA1_FOR_LEGACY_USE_ONLY))),
    ("sha256sum", Function::new(1, |args| checksum(args, &SHA256))),
    ("sha512sum", Function::new(1, |args| checksum(args, &SHA512))),
    ("adler32sum", Function::new(1, |args| digested(args, |bytes| adler2::adler32_slice(bytes).to_string()))),
];

fn digested(args: Args, digest: impl Fn(&[u8]) -> String) -> Result<Value> {
    let text = digest(&text::to_bytes(args.string(0)?));
    ensure_text_fits(1, text.len())?;
    Ok(text.into())
}

fn checksum(args: Args, algorithm: &'static Algorithm) -> Result<Value> {
    digested(args, |bytes| hex::encode(digest::digest(algorithm, bytes)))
}

/// Sprig gives the error's message as the result.
fn decoded(bytes: Result<Vec<u8>, String>) -> Value {
    bytes.map_or_else(Value::from, |bytes| Value::string_from_bytes(&bytes))
}

/// Line breaks are skipped, and spare bits may be set.
pub fn decode_base64(text: &str) -> Result<Vec<u8>, String> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let bytes = LENIENT.decode(text.replace(['\r', '\n'], ""));
    bytes.map_err(|_| format!("illegal base64 data at input byte {}", base64_fault(text)))
}

/// The offset that Go's error reports for invalid base64. It must match, since the message ends up in manifests.
fn base64_fault(text: &str) -> usize {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    let mut bytes = text.bytes().enumerate().filter(|(_, byte)| !b"\r\n".contains(byte)).peekable();
    let in_last_group = std::iter::from_fn(|| bytes.next_if(|&(_, byte)| is_digit(byte))).count() % 4;
    match (in_last_group, bytes.next(), bytes.next(), bytes.next()) {
        (_, None, ..) => text.len() - in_last_group,
        (2, Some((_, b'=')), None, _) => text.len(),
        (2, Some((_, b'=')), Some((_, b'=')), Some((at, _))) | (3, Some((_, b'=')), Some((at, _)), _) => at,
        (2, Some((_, b'=')), Some((at, _)), _) => at - 1,
        (_, Some((at, _)), ..) => at,
    }
}

/// Whatever follows the padding is dropped, if it is short.
fn decode_base32(text: &str) -> Result<Vec<u8>, String> {
    let text = text.replace(['\r', '\n'], "");
    let (digits, rest) = text.split_at(text.find(|c| !matches!(c, 'A'..='Z' | '2'..='7')).unwrap_or(text.len()));
    let in_last_group = digits.len() % 8;
    let padding = rest.bytes().take_while(|&byte| byte == b'=').count();
    let fault = match in_last_group {
        0 if rest.is_empty() => None,
        _ if rest.is_empty() => Some(digits.len() - in_last_group),
        _ if padding == 0 || in_last_group < 2 || rest.len() > 8 => Some(digits.len()),
        _ if rest.len() < 8 - in_last_group => Some(text.len()),
        _ if padding < 8 - in_last_group => Some(digits.len() + padding - 1),
        3 | 6 => Some(digits.len()),
        _ => None,
    };
    if let Some(at) = fault {
        return Err(format!("illegal base32 data at input byte {at}"));
    }
    let mut lenient = BASE32_NOPAD.specification();
    lenient.check_trailing_bits = false;
    lenient.encoding().map_err(|error| error.to_string())?.decode(digits.as_bytes()).map_err(|error| error.to_string())
}
