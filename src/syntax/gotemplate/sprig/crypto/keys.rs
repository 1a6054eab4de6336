//! Private keys, in the PEM forms that Helm writes.

use anyhow::{Context, Result};
use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::signature::{self, EcdsaKeyPair};
use num_bigint::BigUint;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ED25519};

use super::rsa_pool::BITS_4096;
use crate::syntax::gotemplate::sprig::random;

/// A 2048-bit group from `openssl genpkey -genparam`. DSA's parameters are public, and keys may share them.
const DSA_GROUP: &str = include_str!("dsa_group.pem");

pub fn generate(kind: &str) -> Result<String> {
    match kind {
        "rsa" | "" => write(&BITS_4096.take()?),
        "ecdsa" => write(&KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?),
        "ed25519" => write(&KeyPair::generate_for(&PKCS_ED25519)?),
        "dsa" => dsa(),
        _ => Ok(format!("Unknown type {kind}")),
    }
}

pub fn read(text: &str) -> Result<KeyPair> {
    KeyPair::from_pem(text).ok().context("the key is not an RSA (2048 bits or more), ECDSA or Ed25519 key in PEM")
}

/// PKCS#1 for RSA, SEC 1 for ECDSA, and PKCS#8 without the public key for Ed25519.
pub fn write(key: &KeyPair) -> Result<String> {
    let curves = [
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    ];
    if let Some(key) =
        curves.iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, key.serialized_der()).ok())
    {
        let der: EcPrivateKeyRfc5915Der = key.private_key().as_der()?;
        return Ok(armor("EC PRIVATE KEY", der.as_ref()));
    }
    let mut fields = Vec::new();
    yasna::parse_der(key.serialized_der(), |der| {
        der.read_sequence_of(|field| field.read_der().map(|f| fields.push(f)))
    })?;
    Ok(match &fields[..] {
        [_, algorithm, secret, ..] if key.algorithm() == &PKCS_ED25519 => {
            let der = yasna::construct_der(|der| {
                der.write_sequence(|fields| {
                    fields.next().write_u8(0);
                    fields.next().write_der(algorithm);
                    fields.next().write_der(secret);
                });
            });
            armor("PRIVATE KEY", &der)
        }
        // In PKCS#8 the third field wraps the key. In PKCS#1 it is a number.
        _ => {
            let wrapped = fields.get(2).and_then(|field| yasna::parse_der(field, |der| der.read_bytes()).ok());
            armor("RSA PRIVATE KEY", wrapped.as_deref().unwrap_or(key.serialized_der()))
        }
    })
}

fn dsa() -> Result<String> {
    let group = yasna::parse_der(pem::parse(DSA_GROUP)?.contents(), |der| {
        der.collect_sequence_of(|number| Ok(BigUint::from_bytes_be(&number.read_bigint_bytes()?.0)))
    })?;
    let (modulus, order, generator) = (&group[0], &group[1], &group[2]);
    let secret = BigUint::from_bytes_be(&random::bytes(64)?) % (order - 1_u8) + 1_u8;
    let numbers = [&BigUint::ZERO, modulus, order, generator, &generator.modpow(&secret, modulus), &secret];
    let der = yasna::construct_der(|der| {
        der.write_sequence(|fields| {
            numbers.iter().for_each(|n| fields.next().write_bigint_bytes(&n.to_bytes_be(), true))
        });
    });
    Ok(armor("DSA PRIVATE KEY", &der))
}

fn armor(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
