//! SET CHLAUTH, SET and DELETE AUTHREC, and REFRESH SECURITY.

use ferrymq_objects::type_keyword;
use ferrymq_proto::{
    Error, Reason,
    log_ids::LogId,
    v1::{self, ChannelRuleAction, ChannelRuleType, ObjectType, PasswordCheck, UserSource},
};
use ferrymq_security::{Rights, check_authority, check_rule};

use crate::{
    execute::{Admin, answer},
    fault::{Fault, Span},
    lexer::Word,
    messages,
    parameters::Parameters,
};

pub(crate) const RULE_TYPES: &[&str] = &[
    "ADDRESSMAP",
    "BLOCKADDR",
    "BLOCKUSER",
    "QMGRMAP",
    "SSLPEERMAP",
    "USERMAP",
];

#[rustfmt::skip]
const OBJECT_TYPES: &[ObjectType] = {
    use ObjectType::*;
    &[Authinfo, Channel, Clntconn, Comminfo, Listener, Namelist, Process, Qmgr, Queue, Rqmname, Service, Topic]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SecurityAction {
    SetRule,
    SetAuthority,
    DeleteAuthority,
    Refresh,
}

#[derive(Debug)]
pub(crate) enum SecurityRequest {
    SetRule(v1::SetChannelRuleRequest),
    /// One for each holder named.
    SetAuthority(Vec<v1::SetAuthorityRequest>),
    DeleteAuthority(Vec<v1::DeleteAuthorityRequest>),
    ReloadCertificates,
    /// Nothing else is cached.
    Refresh,
}

impl SecurityRequest {
    pub fn parse(
        action: SecurityAction,
        name: String,
        span: &Span,
        owner: &str,
        given: &mut Parameters,
    ) -> Result<Self, Fault> {
        Ok(match action {
            SecurityAction::SetRule => Self::SetRule(rule(name, span, given)?),
            SecurityAction::SetAuthority => {
                let (added, remove) = (rights(given, "AUTHADD")?, rights(given, "AUTHRMV")?);
                let records = records("PROFILE", span, owner, given)?;
                if added.is_empty() && remove.is_empty() {
                    return Err(missing(span, owner, "AUTHADD or AUTHRMV"));
                }
                let request = |record| v1::SetAuthorityRequest {
                    record: Some(v1::AuthorityRecord {
                        rights: added.clone(),
                        ..record
                    }),
                    remove: remove.clone(),
                };
                Self::SetAuthority(records.into_iter().map(request).collect())
            }
            SecurityAction::DeleteAuthority => {
                let records = records("PROFILE", span, owner, given)?.into_iter();
                Self::DeleteAuthority(
                    records
                        .map(|record| v1::DeleteAuthorityRequest {
                            record: Some(record),
                        })
                        .collect(),
                )
            }
            SecurityAction::Refresh => {
                match given.choice("TYPE", &["AUTHSERV", "CLASSES", "CONNAUTH", "SSL"])? {
                    Some("SSL") => Self::ReloadCertificates,
                    _ => Self::Refresh,
                }
            }
        })
    }

    /// Returns a note, if there is something to add.
    pub async fn call(&self, admin: &mut Admin) -> Result<Option<String>, Error> {
        match self {
            Self::SetRule(request) => {
                answer(admin.set_channel_rule(request.clone()).await).map(drop)?
            }
            Self::SetAuthority(requests) => {
                for request in requests {
                    answer(admin.set_authority(request.clone()).await)?;
                }
            }
            Self::DeleteAuthority(requests) => {
                for request in requests {
                    answer(admin.delete_authority(request.clone()).await)?;
                }
            }
            Self::ReloadCertificates => {
                let ended = answer(
                    admin
                        .reload_certificates(v1::ReloadCertificatesRequest {})
                        .await,
                )?
                .ended;
                return Ok((ended > 0)
                    .then(|| format!("Connections ended for a revoked certificate: {ended}.")));
            }
            Self::Refresh => {}
        }
        Ok(None)
    }

    pub fn success(&self) -> LogId {
        match self {
            Self::SetRule(_) => messages::RULE_SET,
            Self::SetAuthority(_) => messages::AUTHORITY_SET,
            Self::DeleteAuthority(_) => messages::AUTHORITY_DELETED,
            Self::ReloadCertificates | Self::Refresh => messages::SECURITY_REFRESHED,
        }
    }
}

fn rule(
    profile: String,
    span: &Span,
    given: &mut Parameters,
) -> Result<v1::SetChannelRuleRequest, Fault> {
    let keyword = given.choice("TYPE", RULE_TYPES)?.ok_or_else(|| {
        let remedy = format!("Add TYPE, with {}.", RULE_TYPES.join(", "));
        Fault::because(Reason::PARM_MISSING, span, "SET CHLAUTH needs TYPE", remedy)
    })?;
    let action = given
        .choice("ACTION", &["ADD", "REPLACE", "REMOVE", "REMOVEALL"])?
        .unwrap_or("ADD");
    let action = ChannelRuleAction::from_str_name(&format!("CHANNEL_RULE_ACTION_{action}"))
        .unwrap_or_default();
    let rule_type =
        ChannelRuleType::from_str_name(&format!("CHANNEL_RULE_TYPE_{keyword}")).unwrap_or_default();
    let mut rule = v1::ChannelRule {
        profile,
        r#type: rule_type.into(),
        warn: given.choice("WARN", &["NO", "YES"])? == Some("YES"),
        description: given.text("DESCR")?,
        custom: given.text("CUSTOM")?,
        ..Default::default()
    };
    match rule_type {
        ChannelRuleType::Blockaddr => rule.blocked = texts(given.list("ADDRLIST")?),
        ChannelRuleType::Blockuser => rule.blocked = texts(given.list("USERLIST")?),
        ChannelRuleType::Sslpeermap => {
            (rule.subject, rule.issuer) = (given.text("SSLPEER")?, given.text("SSLCERTI")?)
        }
        ChannelRuleType::Usermap => rule.subject = given.text("CLNTUSER")?,
        ChannelRuleType::Qmgrmap => rule.subject = given.text("QMNAME")?,
        _ => {}
    }
    if keyword.ends_with("MAP") {
        (rule.address, rule.user) = (given.text("ADDRESS")?, given.text("MCAUSER")?);
        let source = given
            .choice("USERSRC", &["MAP", "CHANNEL", "NOACCESS"])?
            .unwrap_or("MAP");
        rule.set_user_source(
            UserSource::from_str_name(&format!("USER_SOURCE_{source}")).unwrap_or_default(),
        );
        let check = given
            .choice("CHCKCLNT", &["ASQMGR", "REQDADM", "REQUIRED"])?
            .unwrap_or_default();
        rule.set_password_check(
            PasswordCheck::from_str_name(&format!("PASSWORD_CHECK_{check}")).unwrap_or_default(),
        );
    }
    given.finish(&format!("SET CHLAUTH TYPE({keyword})"))?;
    let rule = check_rule(&rule, action).map_err(|error| Fault::new(span, error))?;
    Ok(v1::SetChannelRuleRequest {
        rule: Some(rule),
        action: action.into(),
    })
}

/// One for each holder. It ends the command, so that a misspelt keyword is not taken for a missing one.
pub(crate) fn records(
    profile_keyword: &str,
    span: &Span,
    owner: &str,
    given: &mut Parameters,
) -> Result<Vec<v1::AuthorityRecord>, Fault> {
    let (profile, object_type, holders) = (
        given.value(profile_keyword)?,
        object_type(given)?,
        holders(given)?,
    );
    given.value("SERVCOMP")?;
    given.finish(owner)?;
    let object_type = object_type.ok_or_else(|| missing(span, owner, "OBJTYPE"))?;
    if holders.is_empty() {
        return Err(missing(span, owner, "PRINCIPAL or GROUP"));
    } else if profile.is_none() && object_type != ObjectType::Qmgr {
        return Err(missing(span, owner, profile_keyword));
    }
    let record = |(holder, group): (Word, bool)| {
        let mut record = v1::AuthorityRecord {
            profile: "*".into(),
            r#type: object_type.into(),
            entity: holder.text,
            group,
            rights: Vec::new(),
        };
        check_authority(&record).map_err(|error| Fault::new(&holder.span, error))?;
        record.profile = profile
            .as_ref()
            .map(|word| word.text.clone())
            .unwrap_or_default();
        check_authority(&record)
            .map_err(|error| Fault::new(profile.as_ref().map_or(span, |word| &word.span), error))
    };
    holders.into_iter().map(record).collect()
}

pub(crate) fn object_type(given: &mut Parameters) -> Result<Option<ObjectType>, Fault> {
    let keywords = Vec::from_iter(OBJECT_TYPES.iter().copied().map(type_keyword));
    let Some(mut word) = given.value("OBJTYPE")? else {
        return Ok(None);
    };
    word.text = crate::vocabulary::full_noun(&word.text).to_owned();
    let chosen = word.choose("OBJTYPE", &keywords)?;
    Ok(OBJECT_TYPES
        .iter()
        .copied()
        .find(|it| type_keyword(*it) == chosen))
}

/// Each with whether it is a group.
pub(crate) fn holders(given: &mut Parameters) -> Result<Vec<(Word, bool)>, Fault> {
    let users = given
        .list("PRINCIPAL")?
        .into_iter()
        .map(|word| (word, false));
    Ok(users
        .chain(given.list("GROUP")?.into_iter().map(|word| (word, true)))
        .collect())
}

fn rights(given: &mut Parameters, keyword: &str) -> Result<Vec<String>, Fault> {
    let words = given.list(keyword)?;
    for Word { text, span } in &words {
        Rights::parse(std::slice::from_ref(text)).map_err(|error| Fault::new(span, error))?;
    }
    Ok(texts(words))
}

fn texts(words: Vec<Word>) -> Vec<String> {
    words.into_iter().map(|word| word.text).collect()
}

pub(crate) fn missing(span: &Span, owner: &str, keyword: &str) -> Fault {
    Fault::because(
        Reason::PARM_MISSING,
        span,
        format!("{owner} needs {keyword}"),
        format!("Add {keyword}."),
    )
}
