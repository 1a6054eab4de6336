//! Keys, certificates, password hashes and encryption.

mod aes;
mod certificate;
mod keys;
mod password;
mod rsa_pool;

use certificate::{Role, generate};
pub use certificate::{TYPE_NAME as CERTIFICATE, from_pair, made_pair};

use super::Family;
use crate::syntax::gotemplate::Function;

pub const FUNCTIONS: Family = &[
    ("genPrivateKey", Function::new(1, |args| Ok(keys::generate(args.string(0)?)?.into())).volatile()),
    ("genCA", Function::new(2, |args| generate(args, Role::Authority)).volatile()),
    ("genCAWithKey", Function::new(3, |args| generate(args, Role::Authority)).volatile()),
    ("genSelfSignedCert", Function::new(4, |args| generate(args, Role::SelfSigned)).volatile()),
    ("genSelfSignedCertWithKey", Function::new(5, |args| generate(args, Role::SelfSigned)).volatile()),
    ("genSignedCert", Function::new(5, |args| generate(args, Role::Signed)).volatile()),
    ("genSignedCertWithKey", Function::new(6, |args| generate(args, Role::Signed)).volatile()),
    ("buildCustomCert", Function::new(2, certificate::build_custom)),
    ("bcrypt", Function::new(1, |args| Ok(password::hash(args.string(0)?)?.into())).volatile()),
    ("htpasswd", Function::new(2, password::htpasswd).volatile()),
    ("derivePassword", Function::new(5, password::derive)),
    ("encryptAES", Function::new(2, aes::encrypt).volatile()),
    ("decryptAES", Function::new(2, aes::decrypt)),
];
