//! Reads the names, lifetime and issuer of generated certificates.

use std::collections::BTreeSet;

use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;

fn read<T>(pem: &str, take: impl FnOnce(&X509Certificate) -> Option<T>) -> Option<T> {
    take(&x509_parser::parse_x509_certificate(pem::parse(pem).ok()?.contents()).ok()?.1)
}

/// The certificate's subject and its subject alternative names.
pub fn names(pem: &str) -> Option<(String, BTreeSet<String>)> {
    read(pem, |certificate| {
        let names = certificate.subject_alternative_name().ok().flatten();
        let names = names.iter().flat_map(|names| &names.value.general_names).map(ToString::to_string);
        Some((certificate.subject().to_string(), names.collect()))
    })
}

/// Whether the certificate is due for renewal: it has reached the last third of its lifetime.
pub fn is_due(pem: &str, now: jiff::Timestamp) -> bool {
    let life = read(pem, |it| Some((it.validity.not_before.timestamp(), it.validity.not_after.timestamp())));
    life.is_some_and(|(start, end)| 3 * (end - now.as_second()) <= end - start)
}

/// The identifier of the key that signed the certificate. A self-signed certificate has none.
pub fn issuer_key(pem: &str) -> Option<Vec<u8>> {
    extension(pem, |it| {
        if let ParsedExtension::AuthorityKeyIdentifier(id) = it { Some(id.key_identifier.as_ref()?.0) } else { None }
    })
}

/// Whether the certificate names an issuer key that is not the key of the CA `authority`.
pub fn has_other_issuer(pem: &str, authority: &str) -> bool {
    let own_key =
        extension(authority, |it| if let ParsedExtension::SubjectKeyIdentifier(id) = it { Some(id.0) } else { None });
    issuer_key(pem).zip(own_key).is_some_and(|(named, actual)| named != actual)
}

fn extension(pem: &str, bytes: for<'a> fn(&'a ParsedExtension) -> Option<&'a [u8]>) -> Option<Vec<u8>> {
    read(pem, |certificate| certificate.extensions().iter().find_map(|it| bytes(it.parsed_extension())).map(Vec::from))
}
