//! What definitions say about who may connect.

use std::time::Duration;

use ferrymq_proto::{Error, PeerPattern, Reason, v1::ObjectType};

use crate::{Attribute, Catalog, Definition, Kind, Value, table::*};

/// What a channel asks of whoever is at its other end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChannelGuard {
    /// MCAUSER.
    pub user: Option<String>,
    /// PUTAUT(CTX).
    pub checks_each_sender: bool,
    pub peer: Option<PeerPattern>,
    pub needs_certificate: bool,
    pub allows_anonymous: bool,
}

/// CONNAUTH.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoginPolicy {
    pub network: PasswordNeed,
    pub local: PasswordNeed,
    pub adopts_user: bool,
    pub failure_delay: Duration,
    /// Why no password can be checked.
    pub obstacle: Option<Error>,
}

/// From the least strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PasswordNeed {
    None,
    Optional,
    Privileged,
    Required,
}

/// AUTHINFO of AUTHTYPE(CRLLDAP). It holds a password, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct RevocationDirectory {
    pub name: String,
    pub connection_name: String,
    pub user: String,
    pub password: String,
}

impl Definition {
    pub fn guard(&self) -> ChannelGuard {
        let values = self.values();
        let peer: Option<PeerPattern> = values.name(SSLPEER);
        ChannelGuard {
            user: Some(values.text(MCAUSER).to_owned()).filter(|user| !user.is_empty()),
            checks_each_sender: matches!(values.text(PUTAUT), "CTX" | "ALTMCA"),
            needs_certificate: peer.is_some()
                || (!values.text(SSLCIPH).is_empty() && values.text(SSLCAUTH) == "REQUIRED"),
            allows_anonymous: values.text(ALLOWANON) == "YES",
            peer,
        }
    }
}

impl Catalog {
    pub fn login_policy(&self) -> LoginPolicy {
        let lenient = LoginPolicy {
            network: PasswordNeed::None,
            local: PasswordNeed::None,
            adopts_user: false,
            failure_delay: Duration::from_secs(1),
            obstacle: None,
        };
        let name = self.own_text(CONNAUTH);
        if name.is_empty() {
            return lenient;
        }
        let found = self.find(ObjectType::Authinfo, &name).ok();
        let Some(policy) =
            found.filter(|it| matches!(it.kind(), Kind::PasswordLogin | Kind::LdapLogin))
        else {
            return LoginPolicy {
                network: PasswordNeed::Required,
                local: PasswordNeed::Optional,
                obstacle: Some(dangling(
                    "CONNAUTH",
                    &name,
                    "an AUTHINFO of AUTHTYPE(IDPWOS)",
                )),
                ..lenient
            };
        };
        let values = policy.values();
        let need = |attribute| match values.text(attribute) {
            "NONE" => PasswordNeed::None,
            "OPTIONAL" => PasswordNeed::Optional,
            "REQDADM" => PasswordNeed::Privileged,
            _ => PasswordNeed::Required,
        };
        LoginPolicy {
            network: need(CHCKCLNT),
            local: need(CHCKLOCL),
            adopts_user: values.text(ADOPTCTX) == "YES",
            failure_delay: values.seconds(FAILDLAY),
            obstacle: policy.obstacle(),
        }
    }

    /// Those that SSLCRLNL lists. An error means that no certificate can be known to be good.
    pub fn revocation_directories(&self) -> Result<Vec<RevocationDirectory>, Error> {
        let list = self.own_text(SSLCRLNL);
        if list.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.find(ObjectType::Namelist, &list).ok();
        let Some(Value::List(names)) = found.and_then(|it| it.value(NAMES.keyword())) else {
            return Err(dangling("SSLCRLNL", &list, "a namelist"));
        };
        let directory = |name: &String| {
            let found = self.find(ObjectType::Authinfo, name).ok();
            found.and_then(Definition::obstacle).map_or(Ok(()), Err)?;
            let found = found.filter(|it| it.kind() == Kind::RevocationDirectory);
            let unfit = || {
                dangling(
                    &format!("namelist {list}"),
                    name,
                    "an AUTHINFO of AUTHTYPE(CRLLDAP)",
                )
            };
            let values = found.ok_or_else(unfit)?.values();
            Ok(RevocationDirectory {
                name: name.clone(),
                connection_name: values.text(DIRECTORY).to_owned(),
                user: values.text(LDAPUSER).to_owned(),
                password: values.text(LDAPPWD).to_owned(),
            })
        };
        names.iter().map(directory).collect()
    }

    fn own_text(&self, attribute: Attribute) -> String {
        let own = self
            .find(ObjectType::Qmgr, "")
            .expect("a catalogue always holds its queue manager");
        own.values().text(attribute).to_owned()
    }
}

fn dangling(holder: &str, name: &str, wanted: &str) -> Error {
    Error::new(
        Reason::UNKNOWN_OBJECT_NAME,
        format!("{holder} names {name}, which is not {wanted}"),
    )
    .with_object(name)
    .with_remedy("Define it, or name another.")
}
