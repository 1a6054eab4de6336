//! OpenPGP keys, made for one test.

use getrandom::SysRng;
use getrandom::rand_core::UnwrapErr;
use pgp::composed::{KeyType, SecretKeyParamsBuilder, SignedSecretKey, SubkeyParamsBuilder};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, Password, Tag, Timestamp};

const DAY: u32 = 24 * 3600;

/// A key that was made a week ago. Changes to it return a copy.
#[derive(Clone)]
pub struct Key(pub SignedSecretKey);

impl Key {
    /// An Ed25519 key as GnuPG makes it, whose primary key signs.
    pub fn new(name: &str) -> Self {
        Self::of_type(name, KeyType::Ed25519Legacy)
    }

    /// The same, with any algorithm.
    pub fn of_type(name: &str, kind: KeyType) -> Self {
        Self::generate(name, SecretKeyParamsBuilder::default().key_type(kind).can_sign(true))
    }

    /// A key that leaves signing to a subkey.
    pub fn with_subkey(name: &str) -> Self {
        let mut subkey = SubkeyParamsBuilder::default();
        let subkey = subkey.key_type(KeyType::Ed25519Legacy).can_sign(true).created_at(week_ago()).build().unwrap();
        Self::generate(name, SecretKeyParamsBuilder::default().key_type(KeyType::Ed25519Legacy).subkey(subkey))
    }

    fn generate(name: &str, params: &mut SecretKeyParamsBuilder) -> Self {
        params.can_certify(true).created_at(week_ago()).primary_user_id(format!("{name} <{name}@example.com>"));
        Self(params.build().unwrap().generate(&mut UnwrapErr(SysRng)).unwrap())
    }

    /// What `gpg --export` writes.
    pub fn public(&self) -> Vec<u8> {
        self.0.to_public_key().to_bytes().unwrap()
    }

    /// What `gpg --export-secret-keys` writes.
    pub fn secret(&self) -> Vec<u8> {
        self.0.to_bytes().unwrap()
    }

    /// With a passphrase on the primary key.
    pub fn locked(&self, passphrase: &str) -> Self {
        self.changed(|key| key.primary_key.set_password(&mut UnwrapErr(SysRng), &passphrase.into()).unwrap())
    }

    /// With the primary key revoked.
    pub fn revoked(&self) -> Self {
        let (primary, config) = (&self.0.primary_key, self.config(SignatureType::KeyRevocation, []));
        let revocation = config.sign_key(primary, &Password::empty(), primary.public_key()).unwrap();
        self.changed(|key| key.details.revocation_signatures.push(revocation))
    }

    /// With its one user ID revoked.
    pub fn with_name_revoked(&self) -> Self {
        let revocation = self.certify(self.config(SignatureType::CertRevocation, []));
        self.changed(|key| key.details.users[0].signatures.push(revocation))
    }

    /// With a lifetime of so many days from when it was made.
    pub fn lasting(&self, days: u32) -> Self {
        let flags = SubpacketData::KeyFlags(self.0.details.users[0].signatures[0].key_flags());
        let terms = self.certify(self.config(SignatureType::CertPositive, [flags, lifetime(days)]));
        self.changed(|key| key.details.users[0].signatures = vec![terms])
    }

    /// With its subkey revoked.
    pub fn with_subkey_revoked(&self) -> Self {
        let revocation = self.bind(self.config(SignatureType::SubkeyRevocation, []));
        self.changed(|key| key.secret_subkeys[0].signatures.push(revocation))
    }

    /// With a subkey that has expired.
    pub fn with_subkey_expired(&self) -> Self {
        let old = &self.0.secret_subkeys[0].signatures[0];
        let consent = SubpacketData::EmbeddedSignature(old.embedded_signature().unwrap().clone().into());
        let terms = [SubpacketData::KeyFlags(old.key_flags()), consent, lifetime(1)];
        let binding = self.bind(self.config(SignatureType::SubkeyBinding, terms));
        self.changed(|key| key.secret_subkeys[0].signatures = vec![binding])
    }

    /// The settings of a signature by the primary key.
    pub fn config(&self, kind: SignatureType, more: impl IntoIterator<Item = SubpacketData>) -> SignatureConfig {
        let mut config = SignatureConfig::v4(kind, self.0.algorithm(), HashAlgorithm::Sha256);
        let usual =
            [SubpacketData::SignatureCreationTime(week_ago()), SubpacketData::IssuerKeyId(self.0.legacy_key_id())];
        config.hashed_subpackets = usual.into_iter().chain(more).map(|it| Subpacket::regular(it).unwrap()).collect();
        config
    }

    fn certify(&self, config: SignatureConfig) -> pgp::packet::Signature {
        let (primary, user) = (&self.0.primary_key, &self.0.details.users[0].id);
        config.sign_certification(primary, primary.public_key(), &Password::empty(), Tag::UserId, user).unwrap()
    }

    fn bind(&self, config: SignatureConfig) -> pgp::packet::Signature {
        let (primary, subkey) = (&self.0.primary_key, self.0.secret_subkeys[0].key.public_key());
        config.sign_subkey_binding(primary, primary.public_key(), &Password::empty(), subkey).unwrap()
    }

    fn changed(&self, change: impl FnOnce(&mut SignedSecretKey)) -> Self {
        let mut key = self.0.clone();
        change(&mut key);
        Self(key)
    }
}

/// A number of days, as the lifetime of a key or a signature.
pub fn days(days: u32) -> ExpirationDuration {
    ExpirationDuration::from_days(days.try_into().unwrap())
}

fn lifetime(number: u32) -> SubpacketData {
    SubpacketData::KeyExpirationTime(days(number))
}

fn week_ago() -> Timestamp {
    Timestamp::from_secs(Timestamp::now().as_secs() - 7 * DAY)
}
