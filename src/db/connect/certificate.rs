//! Reads a server's certificate, and matches its names as libpq does.
//!
//! rustls alone refuses a name that is given only as the CN, which PostgreSQL's manual tells people to use.

use super::hosts::{Hosts, alternative_names};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm};
use rustls::{CertificateError, Error};
use std::net::IpAddr;
use x509_cert::Certificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, EncodeValue};

pub fn parse(der: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

/// libpq's rule: the alternative names count, and the CN too when there is none of the host's kind.
pub fn check_name(leaf: &CertificateDer, host: &ServerName) -> Result<(), Error> {
    let certificate = parse(leaf)?;
    let host = host.to_str();
    let address = host.parse::<IpAddr>().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let Hosts { mut names, addresses, .. } = alternative_names(&certificate).unwrap_or_default();
    let has_none_of_its_kind = if address.is_some() { addresses.is_empty() } else { names.is_empty() };
    if has_none_of_its_kind {
        names.extend(common_name(&certificate));
    }
    let parent = host.split_once('.').filter(|_| address.is_none()).map(|(_, parent)| format!("*.{parent}"));
    let is_host = |name: &&[u8]| {
        parent.iter().map(String::as_str).chain([&*host]).any(|host| name.eq_ignore_ascii_case(host.as_bytes()))
    };
    if names.iter().any(is_host) || address.is_some_and(|address| addresses.contains(&address.as_slice())) {
        return Ok(());
    }
    Err(CertificateError::NotValidForName.into())
}

/// Whether one of `algorithms` fits the signer's key and accepts the signature.
pub fn is_signed_by<'a>(
    signer: &Certificate,
    mut algorithms: impl Iterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let key_algorithm = contents(&key.algorithm);
    algorithms.any(|algorithm| {
        *algorithm.public_key_alg_id() == *key_algorithm
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

pub fn common_name(certificate: &Certificate) -> Option<&[u8]> {
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    attributes.find(|attribute| attribute.oid == COMMON_NAME).map(|name| name.value.value())
}

pub fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> Option<T> {
    certificate.tbs_certificate.get().ok().flatten().map(|(_, value)| value)
}

/// rustls names an algorithm by its DER without the outer header.
pub fn contents(algorithm: &impl EncodeValue) -> Vec<u8> {
    let mut bytes = Vec::new();
    algorithm.encode_value(&mut bytes).map_or_else(|_| Vec::new(), |()| bytes)
}
