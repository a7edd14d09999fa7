//! Decides whether a server's certificate leads to a trusted root, as libpq does.
//!
//! webpki finds and checks the path. It refuses two kinds of certificate that PostgreSQL's manual makes, version 1
//! and an authority's used as a server's, so their path is found here. Either path then gets the checks that libpq
//! makes and webpki leaves out.

use super::certificate::{common_name, contents, extension, is_signed_by};
use super::hosts::{self, Constraints, Hosts, alternative_names};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::{CertificateError, OtherError};
use std::sync::Arc;
use webpki::{EndEntityCert, Error, VerifiedPath, anchor_from_trusted_cert};
use x509_cert::Certificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Header, Reader, SliceReader};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};

const MAX_INTERMEDIATES: usize = 6;

#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub leaf: &'a CertificateDer<'a>,
    pub intermediates: &'a [CertificateDer<'a>],
    pub roots: &'a [CertificateDer<'a>],
    pub now: UnixTime,
    pub algorithms: &'a WebPkiSupportedAlgorithms,
}

impl Chain<'_> {
    pub fn check(self) -> Result<(), CertificateError> {
        self.find_path().map_err(|error| match error {
            Error::UnknownIssuer => CertificateError::UnknownIssuer,
            Error::CertExpired { .. } => CertificateError::Expired,
            Error::CertNotValidYet { .. } => CertificateError::NotValidYet,
            other => CertificateError::Other(OtherError(Arc::new(other))),
        })
    }

    fn find_path(self) -> Result<(), Error> {
        let leaf = parse(self.leaf)?;
        if self.roots.contains(self.leaf) {
            return check_dates(&leaf, self.now);
        }
        let is_authority = extension::<BasicConstraints>(&leaf).is_some_and(|constraints| constraints.ca);
        if is_authority || leaf.tbs_certificate.extensions.is_none() {
            return self.walk();
        }
        let anchors: Vec<_> = self.roots.iter().filter_map(|root| anchor_from_trusted_cert(root).ok()).collect();
        EndEntityCert::try_from(self.leaf)?.verify_for_usage(
            self.algorithms.all,
            &anchors,
            self.intermediates,
            self.now,
            webpki::KeyUsage::server_auth(),
            None,
            Some(&|path| self.check_found_path(path)),
        )?;
        Ok(())
    }

    /// A renewed root and its expired copy make the same anchor, so each root that fits is tried.
    fn check_found_path(self, found: &VerifiedPath) -> Result<(), Error> {
        let mut path = vec![parse(self.leaf)?];
        for intermediate in found.intermediate_certificates() {
            path.push(parse(&intermediate.der())?);
        }
        let mut verdict = Err(Error::UnknownIssuer);
        for root in self.roots {
            if verdict.is_err() && anchor_from_trusted_cert(root).is_ok_and(|anchor| anchor == *found.anchor()) {
                verdict = check_path(&[path.as_slice(), &[parse(root)?]].concat(), self.now);
            }
        }
        verdict
    }

    fn walk(self) -> Result<(), Error> {
        let mut subject = self.leaf;
        let mut path = Vec::new();
        for _ in 0..=MAX_INTERMEDIATES {
            path.push(parse(subject)?);
            if let Some(root) = self.issuer_among(self.roots, subject) {
                path.push(parse(root)?);
                refuse_what_only_webpki_checks(&path)?;
                return check_path(&path, self.now);
            }
            subject = self.issuer_among(self.intermediates, subject).ok_or(Error::UnknownIssuer)?;
        }
        Err(Error::UnknownIssuer)
    }

    /// The candidate that signed `subject`. One that is in date is preferred.
    fn issuer_among<'c>(self, candidates: &'c [CertificateDer<'c>], subject: &[u8]) -> Option<&'c CertificateDer<'c>> {
        let (certificate, signed) = (parse(subject).ok()?, signed_part(subject).ok()?);
        let algorithm = contents(&certificate.signature_algorithm);
        let mut out_of_date = None;
        for candidate in candidates {
            let Ok(issuer) = parse(candidate) else { continue };
            let fitting = self.algorithms.all.iter().filter(|each| *each.signature_alg_id() == *algorithm);
            if issuer.tbs_certificate.subject == certificate.tbs_certificate.issuer
                && is_signed_by(&issuer, fitting, signed, certificate.signature.raw_bytes())
            {
                if check_dates(&issuer, self.now).is_ok() {
                    return Some(candidate);
                }
                out_of_date = Some(candidate);
            }
        }
        out_of_date
    }
}

/// `path` runs from the leaf to the root. webpki reads no key usage, no CN, and neither a root's dates nor its limits.
fn check_path(path: &[Certificate], now: UnixTime) -> Result<(), Error> {
    for certificate in path {
        check_dates(certificate, now)?;
        if extension::<ExtendedKeyUsage>(certificate).is_some_and(|usages| !usages.0.contains(&ID_KP_SERVER_AUTH)) {
            return Err(wrong_usage());
        }
    }
    if extension::<KeyUsage>(&path[0])
        .is_some_and(|usage| !(usage.digital_signature() || usage.key_encipherment() || usage.key_agreement()))
    {
        return Err(wrong_usage());
    }
    for (intermediates_below, issuer) in path[1..].iter().enumerate() {
        let is_root = intermediates_below == path.len() - 2;
        let constraints = extension::<BasicConstraints>(issuer);
        if !constraints.as_ref().map_or(is_root, |constraints| constraints.ca)
            || extension::<KeyUsage>(issuer).is_some_and(|usage| !usage.key_cert_sign())
        {
            return Err(Error::EndEntityUsedAsCa);
        }
        let most_below = constraints.and_then(|constraints| constraints.path_len_constraint);
        if most_below.is_some_and(|most| intermediates_below > usize::from(most)) {
            return Err(Error::PathLenConstraintViolated);
        }
        if hosts::constraints(issuer).is_some_and(|names| !allows_common_name(&names, &path[0])) {
            return Err(Error::NameConstraintViolation);
        }
    }
    Ok(())
}

#[allow(deprecated, reason = "only webpki can build the error that replaces it")]
fn wrong_usage() -> Error {
    Error::RequiredEkuNotFound
}

/// As in OpenSSL, a CN that looks like a domain name is bound by the constraints, unless a DNS name replaces it.
fn allows_common_name(Constraints { permitted, excluded }: &Constraints, leaf: &Certificate) -> bool {
    let name = lower_case(common_name(leaf).unwrap_or_default());
    if !name.contains('.') || name.contains(' ') || alternative_names(leaf).is_some_and(|hosts| !hosts.names.is_empty())
    {
        return true;
    }
    let is_among = |hosts: &Hosts| hosts.names.iter().any(|domain| is_within(&name, &lower_case(domain)));
    (permitted.names.is_empty() || is_among(permitted)) && !is_among(excluded)
}

fn lower_case(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_ascii_lowercase()
}

fn is_within(name: &str, domain: &str) -> bool {
    domain.is_empty() || name == domain || name.ends_with(&format!(".{}", domain.trim_start_matches('.')))
}

/// On a path that webpki has not seen, a rule that we cannot check is a reason to refuse.
fn refuse_what_only_webpki_checks(path: &[Certificate]) -> Result<(), Error> {
    let understood =
        [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID, NameConstraints::OID];
    let mut has_names_below = false;
    for certificate in path {
        for each in certificate.tbs_certificate.extensions.iter().flatten() {
            if each.critical && !understood.contains(&each.extn_id) {
                return Err(Error::UnsupportedCriticalExtension);
            }
            if each.extn_id == NameConstraints::OID && (has_names_below || !constrains_only_hosts(certificate)) {
                return Err(Error::NameConstraintViolation);
            }
        }
        has_names_below |= alternative_names(certificate).is_some();
    }
    Ok(())
}

fn constrains_only_hosts(issuer: &Certificate) -> bool {
    hosts::constraints(issuer).is_some_and(|it| !it.permitted.has_other_names && !it.excluded.has_other_names)
}

fn check_dates(certificate: &Certificate, time: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if time < not_before {
        return Err(Error::CertNotValidYet { time, not_before });
    }
    if time > not_after {
        return Err(Error::CertExpired { time, not_after });
    }
    Ok(())
}

fn parse(der: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| Error::BadDer)
}

/// The bytes that the issuer signed, as sent: encoding them again might not give the same.
fn signed_part(der: &[u8]) -> x509_cert::der::Result<&[u8]> {
    let mut reader = SliceReader::new(der)?;
    Header::decode(&mut reader)?;
    reader.tlv_bytes()
}
