//! Judges a server's certificate as libpq does.
//!
//! rustls alone refuses three things that PostgreSQL's manual tells people to make: a version 1
//! certificate, a self-signed authority used as the server's own, and a name given only as the CN.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use std::net::IpAddr;
use x509_cert::Certificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, EncodeValue, Header, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};

const MAX_INTERMEDIATES: usize = 6;

pub fn parse(der: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub leaf: &'a CertificateDer<'a>,
    pub intermediates: &'a [CertificateDer<'a>],
    pub roots: &'a [CertificateDer<'a>],
    pub now: UnixTime,
    pub algorithms: &'a WebPkiSupportedAlgorithms,
}

impl Chain<'_> {
    pub fn check(self) -> Result<(), Error> {
        let Self { leaf, intermediates, roots, now, algorithms } = self;
        let certificate = parse(leaf)?;
        if roots.contains(leaf) {
            return check_dates(&certificate, now);
        }
        let is_authority = extension::<BasicConstraints>(&certificate).is_some_and(|constraints| constraints.ca);
        if is_authority || certificate.tbs_certificate.extensions.is_none() {
            return self.walk();
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let leaf = ParsedCertificate::try_from(leaf)?;
        rustls::client::verify_server_cert_signed_by_trust_anchor(&leaf, &store, intermediates, now, algorithms.all)
    }

    /// For the leaves that rustls will not parse. It refuses any chain with a constraint that it cannot check.
    fn walk(self) -> Result<(), Error> {
        let Self { leaf: mut subject, intermediates, roots, now, algorithms } = self;
        for steps_below in 0..=MAX_INTERMEDIATES {
            let certificate = parse(subject)?;
            check_dates(&certificate, now)?;
            check_extensions(&certificate)?;
            let signed = signed_part(subject).map_err(|_| CertificateError::BadEncoding)?;
            let signature_algorithm = contents(&certificate.signature_algorithm);
            let issued = |der: &CertificateDer, is_root: bool| {
                let fitting = algorithms.all.iter().filter(|each| *each.signature_alg_id() == *signature_algorithm);
                parse(der).is_ok_and(|issuer| {
                    issuer.tbs_certificate.subject == certificate.tbs_certificate.issuer
                        && may_issue(&issuer, is_root, steps_below)
                        && check_dates(&issuer, now).is_ok()
                        && is_signed_by(&issuer, fitting, signed, certificate.signature.raw_bytes())
                })
            };
            if roots.iter().any(|root| issued(root, true)) {
                return Ok(());
            }
            subject = intermediates.iter().find(|der| issued(der, false)).ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer.into())
    }
}

/// libpq's rule: the alternative names count, and the CN too when there is none of the host's kind.
pub fn check_name(leaf: &CertificateDer, host: &ServerName) -> Result<(), Error> {
    let certificate = parse(leaf)?;
    let host = host.to_str();
    let address = host.parse::<IpAddr>().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let alternatives = extension::<SubjectAltName>(&certificate).map(|names| names.0).unwrap_or_default();
    let (mut names, mut addresses) = (Vec::new(), Vec::new());
    for alternative in &alternatives {
        match alternative {
            GeneralName::DnsName(name) => names.push(name.as_bytes()),
            GeneralName::IpAddress(octets) => addresses.push(octets.as_bytes()),
            _ => {}
        }
    }
    let has_none_of_its_kind = if address.is_some() { addresses.is_empty() } else { names.is_empty() };
    if has_none_of_its_kind {
        let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
        names.extend(attributes.find(|attribute| attribute.oid == COMMON_NAME).map(|name| name.value.value()));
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

fn may_issue(issuer: &Certificate, is_root: bool, intermediates_below: usize) -> bool {
    let within_length = |length: u8| intermediates_below <= usize::from(length);
    extension::<BasicConstraints>(issuer)
        .map_or(is_root, |constraints| constraints.ca && constraints.path_len_constraint.is_none_or(within_length))
        && extension::<KeyUsage>(issuer).is_none_or(|usage| usage.key_cert_sign())
        && issuer.tbs_certificate.extensions.iter().flatten().all(|each| each.extn_id != NameConstraints::OID)
}

fn check_extensions(certificate: &Certificate) -> Result<(), Error> {
    let understood = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    if extensions.any(|each| each.critical && !understood.contains(&each.extn_id)) {
        return Err(CertificateError::UnhandledCriticalExtension.into());
    }
    match extension::<ExtendedKeyUsage>(certificate) {
        Some(usages) if !usages.0.contains(&ID_KP_SERVER_AUTH) => Err(CertificateError::InvalidPurpose.into()),
        _ => Ok(()),
    }
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet.into())
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired.into())
    } else {
        Ok(())
    }
}

fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> Option<T> {
    certificate.tbs_certificate.get().ok().flatten().map(|(_, value)| value)
}

/// The bytes that the issuer signed, as sent: encoding them again might not give the same.
fn signed_part(der: &[u8]) -> x509_cert::der::Result<&[u8]> {
    let mut reader = SliceReader::new(der)?;
    Header::decode(&mut reader)?;
    reader.tlv_bytes()
}

/// rustls names an algorithm by its DER without the outer header.
fn contents(algorithm: &impl EncodeValue) -> Vec<u8> {
    let mut bytes = Vec::new();
    algorithm.encode_value(&mut bytes).map_or_else(|_| Vec::new(), |()| bytes)
}
