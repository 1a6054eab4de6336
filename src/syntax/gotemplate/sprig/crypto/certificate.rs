//! Certificates. Many charts make one and then use another, so no key is made until a field is read.

use std::any::Any;
use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Error, Result, anyhow, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyUsagePurpose, SanType,
};

use super::keys;
use super::rsa_pool::BITS_2048;
use crate::syntax::gotemplate::sprig::encoding::decode_base64;
use crate::syntax::gotemplate::sprig::random;
use crate::syntax::gotemplate::{Args, ListKind, Object, Str, Value, text};

/// The Go type of a certificate with its key.
pub const TYPE_NAME: &str = "sprig.certificate";
/// Go's durations overflow past this, at about 292 years.
const MOST_DAYS: u64 = 106_751;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Authority,
    SelfSigned,
    Signed,
}

/// A certificate and its key, in PEM.
#[derive(Clone, Debug)]
struct Pair {
    cert: Str,
    key: Str,
}

#[derive(Debug, Default)]
struct Certificate {
    params: CertificateParams,
    issuer: Option<Rc<Certificate>>,
    /// Whether waybill generated the key, which is then known to be usable for signing.
    is_generated: bool,
    pair: OnceCell<Result<Pair, String>>,
}

/// The arguments are a name, lists of addresses and DNS names unless it is an authority, the days, the issuer if it
/// has one, and perhaps a key.
pub fn generate(args: Args, role: Role) -> Result<Value> {
    let days_at = if role == Role::Authority { 1 } else { 3 };
    let mut params = params(args.string(0)?, args.int(days_at)?, role)?;
    if role != Role::Authority {
        params.subject_alt_names = alternative_names(args)?;
    }
    let issuer = (role == Role::Signed).then(|| issuer(args, days_at + 1)).transpose()?;
    let key_at = days_at + 1 + usize::from(issuer.is_some());
    let key = (key_at < args.len()).then(|| keys::read(args.string(key_at)?)).transpose()?;
    let mut certificate = Certificate { params, issuer, is_generated: key.is_none(), pair: OnceCell::new() };
    // Sign now if the chart supplied a key or CA, so that an unusable one fails this call. Signing now also keeps
    // certificate chains from recursing.
    if key.is_some() || certificate.issuer.as_ref().is_some_and(|ca| !ca.is_generated || ca.issuer.is_some()) {
        certificate.pair = Ok(certificate.sign(key)?).into();
    }
    Ok(Value::object(certificate))
}

fn params(name: &str, days: i64, role: Role) -> Result<CertificateParams> {
    ensure!(days.unsigned_abs() <= MOST_DAYS, "a certificate can last {MOST_DAYS} days at most");
    let (now, life) = (SystemTime::now(), Duration::from_hours(24 * days.unsigned_abs()));
    let mut params = CertificateParams::default();
    params.not_before = now.into();
    params.not_after = if days < 0 { now - life } else { now + life }.into();
    params.serial_number = Some(random::bytes(16)?.into());
    params.distinguished_name = DistinguishedName::new();
    if !name.is_empty() {
        params.distinguished_name.push(DnType::CommonName, name);
    }
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = role == Role::Signed;
    params.is_ca = IsCa::ExplicitNoCa;
    if role == Role::Authority {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    }
    Ok(params)
}

fn alternative_names(args: Args) -> Result<Vec<SanType>> {
    let mut names = Vec::new();
    for name in args.list(2, ListKind::Any)?.iter() {
        let name = name.as_str().and_then(|name| name.try_into().ok());
        names.push(SanType::DnsName(name.context("a DNS name is not an ASCII string")?));
    }
    for address in args.list(1, ListKind::Any)?.iter() {
        let address = address.as_str().and_then(|address| address.parse().ok());
        names.push(SanType::IpAddress(address.context("an item of argument 2 is not an IP address")?));
    }
    Ok(names)
}

fn issuer(args: Args, index: usize) -> Result<Rc<Certificate>> {
    let Value::Object(object) = &args[index] else { return Err(args.wrong_type(index, TYPE_NAME)) };
    (object.clone() as Rc<dyn Any>).downcast().map_err(|_| args.wrong_type(index, TYPE_NAME))
}

pub fn build_custom(args: Args) -> Result<Value> {
    let decode = |index| {
        let bytes = decode_base64(args.string(index)?).map_err(Error::msg)?;
        anyhow::Ok(Str::from(text::from_bytes(&bytes)))
    };
    let pair = Pair { cert: decode(0).context("argument 1")?, key: decode(1).context("argument 2")? };
    public_key(&pair.cert)?;
    keys::read(&pair.key)?;
    Ok(Value::object(Certificate { pair: Ok(pair).into(), ..Certificate::default() }))
}

/// A certificate and its key in PEM, if the value is one and they have been made.
pub fn made_pair(value: &Value) -> Option<[Str; 2]> {
    let Pair { cert, key } = value.downcast::<Certificate>()?.pair.get()?.clone().ok()?;
    Some([cert, key])
}

/// The value that `genCA` and the other certificate functions return, for a certificate and a key in PEM.
pub fn from_pair(cert: &str, key: &str) -> Value {
    let pair = Ok(Pair { cert: cert.into(), key: key.into() }).into();
    Value::object(Certificate { pair, is_generated: true, ..Certificate::default() })
}

fn public_key(cert: &str) -> Result<Vec<u8>> {
    let key = pem::parse(cert).ok().and_then(|block| {
        let (_, cert) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        Some(cert.public_key().subject_public_key.data.to_vec())
    });
    key.context("the certificate is not X.509 in PEM")
}

impl Certificate {
    fn pair(&self) -> Result<&Pair> {
        let pair = self.pair.get_or_init(|| self.sign(None).map_err(|error| format!("{error:#}")));
        pair.as_ref().map_err(|message| anyhow!("{message}"))
    }

    fn sign(&self, key: Option<rcgen::KeyPair>) -> Result<Pair> {
        let key = key.map_or_else(|| BITS_2048.take(), Ok)?;
        let cert = match &self.issuer {
            None => self.params.self_signed(&key)?,
            Some(issuer) => {
                let issuer = issuer.pair()?;
                let signer = keys::read(&issuer.key)?;
                ensure!(
                    signer.public_key_raw() == public_key(&issuer.cert)?,
                    "the CA's key does not match its certificate"
                );
                self.params.signed_by(&key, &Issuer::from_ca_cert_pem(&issuer.cert, signer)?)?
            }
        };
        Ok(Pair { cert: cert.pem().into(), key: keys::write(&key)?.into() })
    }
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        TYPE_NAME
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let fields = self.pair().cloned().map(|Pair { cert, key }| vec![("Cert", cert.into()), ("Key", key.into())]);
        fields.unwrap_or_default()
    }

    /// Reports why the fields could not be made.
    fn call(&self, name: &str, _: Args) -> Option<Result<Value>> {
        matches!(name, "Cert" | "Key").then(|| self.pair().err())?.map(Err)
    }
}
