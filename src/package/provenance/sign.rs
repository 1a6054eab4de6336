//! Writes an archive's provenance file.

use anyhow::{Context, Result, anyhow, bail};
use getrandom::SysRng;
use getrandom::rand_core::UnwrapErr;
use pgp::composed::{ArmorOptions, CleartextSignedMessage, SignedSecretKey};
use pgp::types::{KeyDetails, Password, SigningKey};

use super::keyring::Key;
use super::{Keyring, statement, validity};
use crate::advice::Advice;
use crate::package::chart::Metadata;
use crate::words::some_of;

/// An unlocked secret key.
pub struct Signer(Box<dyn SigningKey>);

impl Keyring {
    /// The key with this user ID, or else the only one with this text in a user ID. `passphrase` is called only if the
    /// key is locked.
    pub fn signer(&self, name: &str, passphrase: impl FnOnce() -> Result<Vec<u8>>) -> Result<Signer> {
        let key = self.named(name)?;
        let secret = key.secret.as_ref().ok_or_else(|| {
            Advice::ExportSecretKey.error(format!("{} holds only the public key of {name:?}", self.path.display()))
        })?;
        unlock(key, secret, passphrase).with_context(|| format!("cannot sign with the key {name:?}"))
    }

    fn named(&self, name: &str) -> Result<&Key> {
        let (mut exact, mut partial) = (Vec::new(), Vec::new());
        for key in &self.keys {
            let names = validity::names(&key.public);
            if names.iter().any(|known| known == name) {
                exact.push(key);
            } else if let Some(known) = names.into_iter().find(|known| known.contains(name)) {
                partial.push((known, key));
            }
        }
        match (&exact[..], &partial[..]) {
            ([key, ..], _) | ([], [(_, key)]) => Ok(key),
            ([], []) => bail!("no key in {} has {name:?} in its user ID", self.path.display()),
            _ => bail!("{name:?} fits several keys: {}", some_of(partial.iter().map(|(known, _)| known))),
        }
    }
}

/// The primary key signs, as in Helm. If it may not, the newest subkey that may does.
fn unlock(key: &Key, secret: &SignedSecretKey, passphrase: impl FnOnce() -> Result<Vec<u8>>) -> Result<Signer> {
    let password = || passphrase().map(|bytes| Password::from(&bytes[..]));
    let wrong = |_| anyhow!("the passphrase is wrong, or the keyring lacks the secret part of the key");
    let Err(refusal) = validity::check_key(&key.public, None) else {
        let mut primary = secret.primary_key.clone();
        if primary.secret_params().is_encrypted() {
            primary.remove_password(&password()?).map_err(wrong)?;
        }
        return Ok(Signer(Box::new(primary)));
    };
    let subkeys = secret.secret_subkeys.iter();
    let valid = subkeys.filter(|subkey| validity::check_key(&key.public, Some(&subkey.signed_public_key())).is_ok());
    let mut subkey = valid.max_by_key(|it| it.key.created_at().as_secs()).ok_or(refusal)?.key.clone();
    if subkey.secret_params().is_encrypted() {
        subkey.remove_password(&password()?).map_err(wrong)?;
    }
    Ok(Signer(Box::new(subkey)))
}

impl Signer {
    /// The text of the provenance file.
    pub fn sign(&self, metadata: &Metadata, file_name: &str, archive: &[u8]) -> Result<String> {
        let (text, key) = (statement::write(metadata, file_name, archive), Box::new(&*self.0 as &dyn SigningKey));
        let message = CleartextSignedMessage::sign(&mut UnwrapErr(SysRng), &text, &key, &Password::empty());
        let armored = message.and_then(|message| message.to_armored_string(ArmorOptions::default()));
        armored.with_context(|| format!("cannot sign {file_name}"))
    }
}
