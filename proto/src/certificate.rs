//! What the other end's certificate says.

use x509_parser::{certificate::X509Certificate, prelude::FromDer, x509::X509Name};

use crate::{DistinguishedName, Error, Reason, Timestamp};

/// By object identifier, under the names that SSLPEER uses.
const TYPES: &[(&str, &str)] = &[
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("2.5.4.12", "T"),
    ("2.5.4.17", "PC"),
    ("2.5.4.46", "DNQ"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.3", "MAIL"),
    ("0.9.2342.19200300.100.1.25", "DC"),
    ("1.2.840.113549.1.9.1", "MAIL"),
    ("1.2.840.113549.1.9.2", "UNSTRUCTUREDNAME"),
    ("1.2.840.113549.1.9.8", "UNSTRUCTUREDADDRESS"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Certificate {
    /// With the certificate's own serial number, as SERIALNUMBER.
    pub subject: DistinguishedName,
    pub issuer: DistinguishedName,
    pub expires: Timestamp,
    /// Its extended key usage is limited to clients.
    pub only_for_clients: bool,
    /// In DER, from the certificate up, so that a later revocation list can be applied.
    pub chain: Vec<Vec<u8>>,
    /// Why revocation lists stand against it.
    pub revoked: Option<String>,
}

impl Certificate {
    /// It only reads the first certificate, and does not say whether to believe it.
    pub fn read(chain: &[impl AsRef<[u8]>]) -> Result<Self, Error> {
        let first = chain.first().map_or(&[][..], AsRef::as_ref);
        let (_, parsed) = X509Certificate::from_der(first).map_err(|error| {
            let cause = format!("a certificate cannot be read ({error})");
            Error::new(Reason::SSL_INITIALIZATION_ERROR, cause)
        })?;
        let mut subject = name_of(parsed.subject());
        let serial = parsed.raw_serial_as_string().to_ascii_uppercase();
        subject.0.insert(0, ("SERIALNUMBER".to_owned(), serial));
        let usage = parsed.extended_key_usage().ok().flatten();
        Ok(Self {
            subject,
            issuer: name_of(parsed.issuer()),
            expires: Timestamp::from_micros(
                parsed.validity().not_after.timestamp().max(0) as u64 * 1_000_000,
            ),
            only_for_clients: usage.is_some_and(|it| !it.value.server_auth && !it.value.any),
            chain: chain.iter().map(|one| one.as_ref().to_vec()).collect(),
            revoked: None,
        })
    }
}

/// Certificates hold the widest part first, and names are written with it last.
fn name_of(name: &X509Name<'_>) -> DistinguishedName {
    let mut parts = Vec::from_iter(name.iter_attributes().map(|part| {
        let id = part.attr_type().to_id_string();
        let known = TYPES.iter().find(|(known, _)| *known == id);
        let value = part.as_str().unwrap_or("\u{fffd}").to_owned();
        (known.map_or(id, |(_, short)| (*short).to_owned()), value)
    }));
    parts.reverse();
    DistinguishedName(parts)
}
