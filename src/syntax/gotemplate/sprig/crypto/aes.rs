//! AES-256 in CBC mode, as base 64 with the initialisation vector first.

use anyhow::{Context, Error, Result};
use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, EncryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::syntax::gotemplate::sprig::encoding::decode_base64;
use crate::syntax::gotemplate::sprig::random;
use crate::syntax::gotemplate::{Args, Value, text};

/// The password itself is the key, cut or filled with zeros.
fn key(args: Args) -> Result<UnboundCipherKey> {
    let mut key = text::to_bytes(args.string(0)?).into_owned();
    key.resize(32, 0);
    Ok(UnboundCipherKey::new(&AES_256, &key)?)
}

pub fn encrypt(args: Args) -> Result<Value> {
    let (key, mut data) = (key(args)?, text::to_bytes(args.string(1)?).into_owned());
    if data.is_empty() {
        return Ok("".into());
    }
    let start = EncryptionContext::Iv128(random::bytes(16)?[..].try_into()?);
    let context = PaddedBlockEncryptingKey::cbc_pkcs7(key)?.less_safe_encrypt(&mut data, start)?;
    Ok(BASE64_STANDARD.encode([<&[u8]>::try_from(&context)?, &data].concat()).into())
}

pub fn decrypt(args: Args) -> Result<Value> {
    let (key, mut data) = (key(args)?, decode_base64(args.string(1)?).map_err(Error::msg)?);
    if data.is_empty() {
        return Ok("".into());
    }
    let unpadded = data.split_first_chunk_mut::<16>().and_then(|(vector, blocks)| {
        let plain = DecryptingKey::cbc(key).ok()?.decrypt(blocks, DecryptionContext::Iv128((&*vector).into())).ok()?;
        plain.get(..plain.len().checked_sub((*plain.last()?).into())?)
    });
    Ok(Value::string_from_bytes(unpadded.context("the password is wrong, or the text is not from encryptAES")?))
}
