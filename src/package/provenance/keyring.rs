//! Reads a file of OpenPGP keys.

use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pgp::armor::Dearmor;
use pgp::composed::{Deserializable, SignedPublicKey, SignedSecretKey};
use pgp::packet::{Packet, PacketParser};

use crate::advice::Advice;
use crate::package::source::File;

/// The keys in one file. Every one of them is trusted.
pub struct Keyring {
    pub(super) path: PathBuf,
    pub(super) keys: Vec<Key>,
}

/// A primary key with its names and subkeys.
pub(super) struct Key {
    pub public: SignedPublicKey,
    pub secret: Option<SignedSecretKey>,
}

impl Keyring {
    /// Reads binary or ASCII-armored keys. The default file is GnuPG's `pubring.gpg`.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let home = || env::var_os("GNUPGHOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".gnupg")));
        let path = path.map(PathBuf::from).or_else(|| Some(home()?.join("pubring.gpg")));
        let path = path.ok_or_else(|| Advice::ExportKeys.error("there is no home folder to find a keyring in"))?;
        let unusable = |why: &str| Advice::ExportKeys.error(format!("the keyring {} {why}", path.display()));
        ensure!(!matches!(path.try_exists(), Ok(false)), unusable("does not exist"));
        let file = File::read(&path)?;
        let bytes = file.bytes()?;
        ensure!(bytes.get(8..12) != Some(b"KBXf"), unusable("is in GnuPG's keybox format"));
        let keys = match str::from_utf8(bytes) {
            Ok(text) => parse(&dearmor(text).with_context(|| format!("the keyring {} is damaged", path.display()))?),
            Err(_) => parse(bytes),
        };
        ensure!(!keys.is_empty(), unusable("holds no OpenPGP key"));
        Ok(Self { path, keys })
    }
}

/// The bytes of every armored block, since people join exported keys into one file.
fn dearmor(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (start, _) in text.match_indices("-----BEGIN PGP ") {
        Dearmor::new(&text.as_bytes()[start..]).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Skips keys that cannot be read, so that one of an unknown kind does not spoil the others.
fn parse(bytes: &[u8]) -> Vec<Key> {
    // GnuPG puts trust packets between the others. The key parser would stop at the first, and miss a revocation.
    let is_filler = |packet: &Packet| matches!(packet, Packet::Trust(_) | Packet::Marker(_) | Packet::Padding(_));
    let packets: Vec<_> = PacketParser::new(bytes).flatten().filter(|packet| !is_filler(packet)).collect();
    let key = |packets: &[Packet]| {
        let packets = || packets.iter().cloned().map(Ok).peekable();
        let secret = SignedSecretKey::from_packets(packets()).find_map(Result::ok);
        let public = secret.as_ref().map(SignedSecretKey::to_public_key);
        Some(Key { public: public.or_else(|| SignedPublicKey::from_packets(packets()).find_map(Result::ok))?, secret })
    };
    packets.chunk_by(|_, next| !matches!(next, Packet::PublicKey(_) | Packet::SecretKey(_))).filter_map(key).collect()
}
