//! Fetches revocation lists from an LDAP directory, where each is an attribute of its CA's entry.

use std::time::Duration;

use ferrymq_objects::RevocationDirectory;
use ferrymq_proto::{ConnectionName, DistinguishedName};
use ldap3::{LdapConnAsync, LdapError, Scope, SearchResult, dn_escape};
use tokio_util::task::AbortOnDropHandle;

const DEFAULT_PORT: u16 = 389;
const TIME_FOR_A_SERVER: Duration = Duration::from_secs(5);
const ATTRIBUTES: [&str; 2] = [
    "certificateRevocationList;binary",
    "authorityRevocationList;binary",
];

/// A referral, no such object, a name that the schema lacks, and one outside the directory's tree.
const HAS_NO_ENTRY: [u32; 4] = [10, 32, 34, 53];

/// From the first of its servers that answers. A CA that has no entry has no list.
pub async fn fetch(
    directory: &RevocationDirectory,
    issuers: &[DistinguishedName],
) -> Result<Vec<Vec<u8>>, String> {
    let mut failure = "it has no CONNAME".to_owned();
    for entry in directory.connection_name.split(',') {
        let Some(server) = ConnectionName::parse_list(entry)
            .ok()
            .and_then(|mut one| one.pop())
        else {
            continue;
        };
        let port = if entry.contains('(') {
            server.port
        } else {
            DEFAULT_PORT
        };
        let url = match server.host.contains(':') {
            true => format!("ldap://[{}]:{port}", server.host),
            false => format!("ldap://{}:{port}", server.host),
        };
        failure = match tokio::time::timeout(TIME_FOR_A_SERVER, ask(&url, directory, issuers)).await
        {
            Ok(Ok(lists)) => return Ok(lists),
            Ok(Err(error)) => format!("{url} failed ({:?})", error.to_string()),
            Err(_) => format!("{url} did not answer in time"),
        };
    }
    Err(failure)
}

async fn ask(
    url: &str,
    directory: &RevocationDirectory,
    issuers: &[DistinguishedName],
) -> Result<Vec<Vec<u8>>, LdapError> {
    let (connection, mut ldap) = LdapConnAsync::new(url).await?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(connection.drive()));
    if !directory.user.is_empty() {
        ldap.simple_bind(&directory.user, &directory.password)
            .await?
            .success()?;
    }
    let mut lists = Vec::new();
    for base in issuers.iter().flat_map(entry_names) {
        let SearchResult(entries, outcome) = ldap
            .search(&base, Scope::Base, "(objectClass=*)", ATTRIBUTES)
            .await?;
        if !HAS_NO_ENTRY.contains(&outcome.rc) {
            outcome.success()?;
        }
        for entry in entries {
            lists.extend(values(entry.0).ok_or(LdapError::EndOfStream)?);
        }
    }
    lists.dedup();
    Ok(lists)
}

/// The crate's own reader of entries panics on a malformed one.
fn values(entry: ldap3::asn1::StructureTag) -> Option<Vec<Vec<u8>>> {
    let mut values = Vec::new();
    for attribute in entry.expect_constructed()?.pop()?.expect_constructed()? {
        for value in attribute
            .expect_constructed()?
            .pop()?
            .expect_constructed()?
        {
            values.push(value.expect_primitive()?);
        }
    }
    Some(values)
}

/// Tools differ in which way round they put a name in a certificate.
fn entry_names(issuer: &DistinguishedName) -> [String; 2] {
    let part = |(kind, value): &(String, String)| {
        let kind = match kind.as_str() {
            "T" => "title",
            "PC" => "postalCode",
            "MAIL" => "emailAddress",
            other => other,
        };
        format!("{kind}={}", dn_escape(value))
    };
    let mut parts: Vec<_> = issuer.0.iter().map(part).collect();
    let usual = parts.join(",");
    parts.reverse();
    [usual, parts.join(",")]
}
