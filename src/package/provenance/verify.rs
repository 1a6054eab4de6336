//! Checks an archive against its provenance file.

use anyhow::{Context, Result, anyhow, ensure};
use pgp::composed::{CleartextSignedMessage, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::Signature;
use pgp::types::{KeyDetails, VerifyingKey};

use super::{Keyring, statement, validity};
use crate::package::source::File;

/// Who signed an archive.
pub struct Verified {
    /// The user IDs of the key.
    pub names: Vec<String>,
    /// The fingerprint of the primary key, in uppercase hexadecimal.
    pub fingerprint: String,
    /// The archive's digest, with `sha256:`.
    pub digest: String,
}

impl Keyring {
    /// Fails unless a valid key in this keyring signed these bytes under this file name.
    pub fn verify(&self, file_name: &str, archive: &File, provenance: &File) -> Result<Verified> {
        let verify = || {
            // The parser's errors are dumps of bytes.
            let (message, _) = CleartextSignedMessage::from_armor(provenance.bytes()?)
                .map_err(|_| anyhow!("{} is not a signed OpenPGP message", provenance.path))?;
            let text = message.signed_text();
            let key = self.signer_of(message.signatures(), &text)?;
            let digest = statement::check(&text, file_name, archive.bytes()?)?;
            anyhow::Ok(Verified {
                names: validity::names(key),
                fingerprint: format!("{:X}", key.fingerprint()),
                digest,
            })
        };
        verify().with_context(|| format!("cannot verify {}", archive.path))
    }

    /// The first signature by a known key decides.
    fn signer_of(&self, signatures: &[Signature], text: &str) -> Result<&SignedPublicKey> {
        for signature in signatures {
            let mut signer = None;
            // A keyring can hold a key twice, and only the later copy may have the revocation.
            for key in self.keys.iter().map(|key| &key.public) {
                let subkey = key.public_subkeys.iter().find(|subkey| is_issuer(signature, subkey));
                match subkey {
                    Some(subkey) => check(signature, subkey, text)?,
                    None if is_issuer(signature, key) => check(signature, key, text)?,
                    None => continue,
                }
                validity::check_key(key, subkey)
                    .with_context(|| format!("the key {:X} is not valid", key.fingerprint()))?;
                signer = signer.or(Some(key));
            }
            if let Some(key) = signer {
                return Ok(key);
            }
        }
        let issuer = signatures.iter().flat_map(Signature::issuer_key_id).next();
        let issuer = issuer.map_or(String::new(), |id| format!(" {}", hex::encode_upper(id)));
        Err(anyhow!("the key{issuer} that signed it is not in {}", self.path.display()))
    }
}

fn is_issuer(signature: &Signature, key: &impl KeyDetails) -> bool {
    signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint())
}

fn check(signature: &Signature, key: &impl VerifyingKey, text: &str) -> Result<()> {
    let hash = signature.hash_alg().context("the signature is of an unknown version")?;
    let is_weak = matches!(hash, HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160);
    ensure!(!is_weak, "the signature uses {hash}, which is too weak");
    ensure!(signature.verify(key, text.as_bytes()).is_ok(), "the signature does not match the provenance file's text");
    validity::check_signature(signature)
}
