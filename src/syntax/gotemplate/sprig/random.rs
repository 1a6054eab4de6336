//! Random text and numbers. Charts make passwords of them, so all come from the operating system or a secret seed.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::{Family, ensure_text_fits};
use crate::syntax::gotemplate::{Args, Function, Value, budget};

pub const FUNCTIONS: Family = &[
    ("randAlphaNum", Function::new(1, |args| text(args, u8::is_ascii_alphanumeric)).volatile()),
    ("randAlpha", Function::new(1, |args| text(args, u8::is_ascii_alphabetic)).volatile()),
    ("randNumeric", Function::new(1, |args| text(args, u8::is_ascii_digit)).volatile()),
    ("randAscii", Function::new(1, |args| text(args, |byte| (b' '..=b'~').contains(byte))).volatile()),
    ("randBytes", Function::new(1, encoded_bytes).volatile()),
    ("randInt", Function::new(2, integer).volatile()),
    ("shuffle", Function::new(1, shuffle).volatile()),
    ("uuidv4", Function::new(0, uuid).volatile()),
];

thread_local! {
    /// The seed of the running call, and how many blocks it has given.
    static STREAM: Cell<Option<([u8; 32], u64)>> = const { Cell::new(None) };
}

/// Runs `call` with random bytes that follow from `seed`. People's passwords depend on the method, so it must not change.
pub fn seeded<T>(seed: [u8; 32], call: impl FnOnce() -> T) -> T {
    STREAM.set(Some((seed, 0)));
    let result = call();
    STREAM.set(None);
    result
}

pub fn bytes(count: usize) -> Result<Vec<u8>> {
    ensure_text_fits(count, 1)?;
    budget::spend(20 + count / 8)?;
    let mut bytes = vec![0; count];
    if let Some((seed, first)) = STREAM.get() {
        for (block, number) in bytes.chunks_mut(32).zip(first..) {
            block.copy_from_slice(
                &Sha256::new_with_prefix(seed).chain_update(number.to_be_bytes()).finalize()[..block.len()],
            );
            STREAM.set(Some((seed, number + 1)));
        }
        return Ok(bytes);
    }
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("the system gives no random bytes: {error}"))?;
    Ok(bytes)
}

/// Draws bytes and drops those that are not allowed, so that the others are equally likely.
fn text(args: Args, allowed: fn(&u8) -> bool) -> Result<Value> {
    let length = args.int(0)?.max(0) as usize;
    ensure_text_fits(length, 1)?;
    let mut text = String::with_capacity(length);
    while text.len() < length {
        let drawn = bytes(256)?.into_iter().map(|byte| byte & 0x7f);
        text.extend(drawn.filter(allowed).map(char::from).take(length - text.len()));
    }
    Ok(text.into())
}

fn encoded_bytes(args: Args) -> Result<Value> {
    let count = args.int(0)?.try_into().ok().context("the count is negative")?;
    Ok(BASE64_STANDARD.encode(bytes(count)?).into())
}

/// A random number below `bound`. It is the remainder of 128 random bits, so its bias is negligible.
fn below(bound: u64) -> Result<u64> {
    Ok(bytes(16)?.iter().fold(0, |rest, &byte| (rest << 8 | u128::from(byte)) % u128::from(bound)) as u64)
}

fn integer(args: Args) -> Result<Value> {
    let (least, end) = (args.int(0)?, args.int(1)?);
    ensure!(least < end, "the upper bound must be above the lower one");
    Ok(Value::Int(least.wrapping_add_unsigned(below(end.abs_diff(least))?)))
}

fn shuffle(args: Args) -> Result<Value> {
    let mut characters: Vec<_> = args.string(0)?.chars().collect();
    for last in 1..characters.len() {
        characters.swap(last, below(last as u64 + 1)? as usize);
    }
    Ok(String::from_iter(characters).into())
}

fn uuid(_: Args) -> Result<Value> {
    let mut bytes = bytes(16)?;
    // The version and the variant.
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-").into())
}
