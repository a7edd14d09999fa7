//! The hosts that a certificate is for, or that an authority may sign for.
//!
//! x509-cert's own types for these decode every other kind of name too, which takes much room in the binary.

use x509_cert::Certificate;
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Reader, SliceReader, Tagged};
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};

/// The tags of RFC 5280, section 4.2.1.
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const PERMITTED: u8 = 0xa0;
const EXCLUDED: u8 = 0xa1;

#[derive(Default)]
pub struct Hosts<'a> {
    pub names: Vec<&'a [u8]>,
    pub addresses: Vec<&'a [u8]>,
    /// Such as e-mail addresses.
    pub has_other_names: bool,
}

#[derive(Default)]
pub struct Constraints<'a> {
    pub permitted: Hosts<'a>,
    pub excluded: Hosts<'a>,
}

impl<'a> Hosts<'a> {
    fn add(&mut self, name: AnyRef<'a>) {
        match name.tag().octet() {
            DNS_NAME => self.names.push(name.value()),
            IP_ADDRESS => self.addresses.push(name.value()),
            _ => self.has_other_names = true,
        }
    }
}

pub fn alternative_names(certificate: &Certificate) -> Option<Hosts<'_>> {
    let mut hosts = Hosts::default();
    for name in extension_items(certificate, SubjectAltName::OID)? {
        hosts.add(name);
    }
    Some(hosts)
}

pub fn constraints(certificate: &Certificate) -> Option<Constraints<'_>> {
    let mut constraints = Constraints::default();
    for list in extension_items(certificate, NameConstraints::OID)? {
        let hosts = match list.tag().octet() {
            PERMITTED => &mut constraints.permitted,
            EXCLUDED => &mut constraints.excluded,
            _ => return None,
        };
        for subtree in items(list)? {
            hosts.add(*items(subtree)?.first()?);
        }
    }
    Some(constraints)
}

fn extension_items(certificate: &Certificate, id: ObjectIdentifier) -> Option<Vec<AnyRef<'_>>> {
    let extension = certificate.tbs_certificate.extensions.iter().flatten().find(|each| each.extn_id == id)?;
    items(AnyRef::from_der(extension.extn_value.as_bytes()).ok()?)
}

fn items(sequence: AnyRef<'_>) -> Option<Vec<AnyRef<'_>>> {
    let (mut reader, mut items) = (SliceReader::new(sequence.value()).ok()?, Vec::new());
    while !reader.is_finished() {
        items.push(reader.decode().ok()?);
    }
    Some(items)
}
