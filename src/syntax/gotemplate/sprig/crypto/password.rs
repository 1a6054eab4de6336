//! Password hashes, and passwords derived by the Master Password algorithm.

use anyhow::{Context, Result};
use aws_lc_rs::hmac;

use crate::syntax::gotemplate::{Args, Value, budget, text};

const BCRYPT_COST: u32 = 10;
const BCRYPT_LONGEST: usize = 72;
/// The cost of deriving one password: a fiftieth of a render's budget.
const DERIVATION_STEPS: usize = 1_000_000;
const SCOPE: &[u8] = b"com.lyndir.masterpassword";

/// Hashes a password with bcrypt. As in Sprig, this and the functions below return an error message as their result.
pub fn hash(password: &str) -> Result<String> {
    let password = text::to_bytes(password);
    if password.len() > BCRYPT_LONGEST {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    let salt = crate::syntax::gotemplate::sprig::random::bytes(16)?[..].try_into()?;
    Ok(bcrypt::hash_with_salt(password, BCRYPT_COST, salt)?.format_for_version(bcrypt::Version::TwoA))
}

pub fn htpasswd(args: Args) -> Result<Value> {
    let (user, password) = (args.string(0)?, args.string(1)?);
    Ok(if user.contains(':') { format!("invalid username: {user}") } else { format!("{user}:{}", hash(password)?) }
        .into())
}

pub fn derive(args: Args) -> Result<Value> {
    let counter = u32::try_from(args.integer(0, "uint32")?).ok().context("the counter is negative or too large")?;
    let (strength, password, user, site) = (args.string(1)?, args.string(2)?, args.string(3)?, args.string(4)?);
    let Some(shapes) = shapes(strength) else { return Ok(format!("cannot find password template {strength}").into()) };
    let scoped = |name: &str| {
        let name = text::to_bytes(name);
        [SCOPE, &(name.len() as u32).to_be_bytes(), &name].concat()
    };
    budget::spend(DERIVATION_STEPS)?;
    let mut key = [0; 64];
    scrypt::scrypt(&text::to_bytes(password), &scoped(user), &scrypt::Params::new(15, 8, 2)?, &mut key)?;
    let message = [&scoped(site)[..], &counter.to_be_bytes()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
    let (seed, shapes) = (seed.as_ref(), Vec::from_iter(shapes.split(' ')));
    let letters = shapes[usize::from(seed[0]) % shapes.len()].chars().map(alphabet).zip(&seed[1..]);
    Ok(String::from_iter(letters.map(|(choices, &byte)| char::from(choices[usize::from(byte) % choices.len()]))).into())
}

/// The algorithm's patterns, in which each letter names an alphabet.
fn shapes(strength: &str) -> Option<&'static str> {
    Some(match strength {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(name: char) -> &'static [u8] {
    match name {
        'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        'c' => b"bcdfghjklmnpqrstvwxyz",
        'v' => b"aeiou",
        'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        'n' => b"0123456789",
        'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}
