//! Go strings may hold any bytes, but Rust strings must be UTF-8. So each invalid byte is stored as a stand-in, one of
//! the last 128 private-use characters, and is converted back wherever bytes matter.

use std::borrow::Cow;

const STAND_IN_BASE: u32 = 0x10_FF00;
/// The first byte of every stand-in, and of nothing outside the last private-use plane.
const STAND_IN_LEAD: u8 = 0xF4;

/// The raw byte that a character stands for, if it is a stand-in.
pub fn raw_byte(character: char) -> Option<u8> {
    (character as u32 >= STAND_IN_BASE + 0x80).then_some(character as u8)
}

/// Go's `string(bytes)`. It loses nothing.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && memchr::memchr(STAND_IN_LEAD, bytes).is_none()
    {
        return text.into();
    }
    let stand_in = |byte: u8| char::from_u32(STAND_IN_BASE + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match raw_byte(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().filter_map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    text.into()
}

/// Go's `[]byte(text)`: what to hash, encode, measure or cut.
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if memchr::memchr(STAND_IN_LEAD, text.as_bytes()).is_none() {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}
