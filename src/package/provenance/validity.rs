//! Whether a key may sign today. The `pgp` crate checks the mathematics, and leaves this policy to its caller.

use anyhow::{Context, Result, ensure};
use pgp::composed::{SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{Signature, SignatureType, SubpacketData};
use pgp::types::{ExpirationDuration, KeyDetails, KeyVersion, SignedUser, Tag, Timestamp};

/// The user IDs that the key itself has certified and not revoked.
pub(super) fn names(key: &SignedPublicKey) -> Vec<String> {
    let current = key.details.users.iter().filter(|user| certification(key, user).is_some());
    current.map(|user| String::from_utf8_lossy(user.id.id()).into_owned()).collect()
}

/// Fails unless the primary key, or else the given subkey of it, is meant for signing and is in force.
pub(super) fn check_key(key: &SignedPublicKey, subkey: Option<&SignedPublicSubKey>) -> Result<()> {
    let primary = &key.primary_key;
    let by_itself = |signature: &&Signature| signature.verify_key(primary).is_ok();
    ensure!(!key.details.revocation_signatures.iter().any(|signature| by_itself(&signature)), "it is revoked");
    // A key's uses and expiry are in a signature of its own: on the key since version 6, and before that on a user ID.
    let terms = if primary.version() == KeyVersion::V6 {
        key.details.direct_signatures.iter().filter(by_itself).max_by_key(|signature| created(signature))
    } else {
        let certifications = key.details.users.iter().filter_map(|user| certification(key, user));
        certifications.max_by_key(|signature| (signature.is_primary(), created(signature)))
    };
    let mut terms = terms.context("its user IDs are revoked, or it has not signed them")?;
    check_terms("it", primary.created_at(), terms)?;

    if let Some(SignedPublicSubKey { key: subkey, signatures }) = subkey {
        let own = signatures.iter().filter(|signature| signature.verify_subkey_binding(primary, subkey).is_ok());
        terms = newest_unless_revoked(own).context("its subkey is revoked, or is not bound to it")?;
        check_terms("its subkey", subkey.created_at(), terms)?;
        // Without the subkey's signature in return, anybody could claim it as theirs.
        let consent = terms.embedded_signature().filter(|it| it.verify_primary_key_binding(subkey, primary).is_ok());
        check_signature(consent.context("its subkey is not meant for signing")?)?;
    }
    ensure!(terms.key_flags().sign(), "it is not meant for signing");
    Ok(())
}

/// Fails if a signature is not in force, or sets a condition that is unknown here.
pub(super) fn check_signature(signature: &Signature) -> Result<()> {
    let made = signature.created().context("the signature has no date")?;
    check_period("the signature", made, signature.signature_expiration_time())?;
    let mut subpackets = signature.config().into_iter().flat_map(|config| config.hashed_subpackets());
    let is_demanding = subpackets.any(|it| it.is_critical && matches!(it.data, SubpacketData::Notation(_)));
    ensure!(!is_demanding, "the signature has a critical notation");
    Ok(())
}

fn check_terms(what: &str, key_created: Timestamp, terms: &Signature) -> Result<()> {
    check_period(what, key_created, terms.key_expiration_time())?;
    check_signature(terms)
}

fn check_period(what: &str, start: Timestamp, lifetime: Option<ExpirationDuration>) -> Result<()> {
    let (now, start) = (jiff::Timestamp::now(), jiff::Timestamp::from_second(start.as_secs().into())?);
    ensure!(start <= now, "{what} is dated {start}, which is in the future");
    if let Some(seconds) = lifetime.and_then(ExpirationDuration::as_secs) {
        let end = start + jiff::SignedDuration::from_secs(seconds.into());
        ensure!(now <= end, "{what} expired at {end}");
    }
    Ok(())
}

/// The key's own newest signature on one of its user IDs. Other people's signatures count for nothing.
fn certification<'k>(key: &SignedPublicKey, user: &'k SignedUser) -> Option<&'k Signature> {
    let is_own = |it: &&Signature| it.verify_certification(&key.primary_key, Tag::UserId, &user.id).is_ok();
    newest_unless_revoked(user.signatures.iter().filter(is_own))
}

fn newest_unless_revoked<'k>(signatures: impl Iterator<Item = &'k Signature>) -> Option<&'k Signature> {
    let (revocations, others): (Vec<_>, Vec<_>) = signatures.partition(|signature| {
        matches!(signature.typ(), Some(SignatureType::CertRevocation | SignatureType::SubkeyRevocation))
    });
    others.into_iter().max_by_key(|signature| created(signature)).filter(|_| revocations.is_empty())
}

fn created(signature: &Signature) -> u32 {
    signature.created().map_or(0, Timestamp::as_secs)
}
