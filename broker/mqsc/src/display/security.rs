//! DISPLAY CHLAUTH, AUTHREC and ENTAUTH.

use ferrymq_objects::{name_matches, type_keyword};
use ferrymq_proto::{
    DistinguishedName, Error,
    log_ids::LogId,
    v1::{self, AuthorityRecord, ChannelRule, ObjectType},
};
use ferrymq_security::{Profile, rule_keyword, rule_settings};

use super::{
    Row,
    fields::Shown::{Always, ForOneObject},
    status::{
        Read::{List, Note, Text},
        StatusField, field, rows, yes_or_no,
    },
};
use crate::{
    execute::{Admin, answer},
    fault::{Fault, Span},
    messages,
    parameters::Parameters,
    security,
    vocabulary::Subject,
};

#[rustfmt::skip]
pub(super) const RULE: &[StatusField<ChannelRule>] = &[
    field("CHLAUTH", Always, Text(|r| r.profile.clone()), "The channels that it covers. A * may stand anywhere."),
    field("TYPE", Always, Text(|r| rule_keyword(r.r#type()).into()), "BLOCKADDR, SSLPEERMAP, USERMAP, QMGRMAP, ADDRESSMAP or BLOCKUSER, which is the order in which they apply."),
    field("DESCR", ForOneObject, Text(|r| r.description.clone()), "A description."),
    field("CUSTOM", ForOneObject, Text(|r| r.custom.clone()), "Only stored."),
    field("SSLPEER", Always, Note(|r| setting(r, "SSLPEER").pop()), "For SSLPEERMAP: what the caller's certificate says."),
    field("SSLCERTI", Always, Note(|r| setting(r, "SSLCERTI").pop()), "For SSLPEERMAP: who issued it."),
    field("CLNTUSER", Always, Note(|r| setting(r, "CLNTUSER").pop()), "For USERMAP: the user that a password, or else a certificate's CN, proves."),
    field("QMNAME", Always, Note(|r| setting(r, "QMNAME").pop()), "For QMGRMAP: the partner's name, in which * may stand."),
    field("ADDRESS", Always, Note(|r| setting(r, "ADDRESS").pop()), "For any mapping: IP addresses, as in 10.1.* or 10.1.2.1-9. Host names are missing: such a rule refuses all whom it might mean."),
    field("ADDRLIST", Always, List(|r| setting(r, "ADDRLIST")), "For BLOCKADDR: such addresses."),
    field("USERLIST", Always, List(|r| setting(r, "USERLIST")), "For BLOCKUSER: users, after any mapping. *MQADMIN is every privileged one."),
    field("USERSRC", Always, Note(|r| setting(r, "USERSRC").pop()), "MAP gives the caller MCAUSER, CHANNEL leaves its user alone, and NOACCESS refuses it."),
    field("MCAUSER", Always, Note(|r| setting(r, "MCAUSER").pop()), "The user for USERSRC(MAP)."),
    field("CHCKCLNT", Always, Note(|r| setting(r, "CHCKCLNT").pop()), "REQUIRED or REQDADM asks for more passwords than CONNAUTH does. The default is ASQMGR."),
    field("WARN", ForOneObject, Text(|r| yes_or_no(r.warn)), "With YES, it only logs whom it would refuse."),
];

#[rustfmt::skip]
pub(super) const AUTHORITY: &[StatusField<AuthorityRecord>] = &[
    field("PROFILE", Always, Text(|r| r.profile.clone()), "The objects that it covers."),
    ENTITY, ENTTYPE, OBJTYPE, AUTHLIST,
];

#[rustfmt::skip]
pub(super) const ENTITY_AUTHORITY: &[StatusField<AuthorityRecord>] = &[
    field("OBJNAME", Always, Text(|r| r.profile.clone()), "The object."),
    ENTITY, ENTTYPE, OBJTYPE, AUTHLIST,
];

type Field = StatusField<AuthorityRecord>;
const ENTITY: Field = field(
    "ENTITY",
    Always,
    Text(|r| r.entity.clone()),
    "The holder's name.",
);
#[rustfmt::skip]
const ENTTYPE: Field = field("ENTTYPE", Always, Text(|r| if r.group { "GROUP" } else { "PRINCIPAL" }.into()), "PRINCIPAL or GROUP.");
const OBJTYPE: Field = field(
    "OBJTYPE",
    Always,
    Text(|r| type_keyword(r.r#type()).into()),
    "The type of object.",
);
#[rustfmt::skip]
const AUTHLIST: Field = field("AUTHLIST", Always, Text(|r| if r.rights.is_empty() { "NONE".into() } else { r.rights.join(",") }), "The rights.");

/// Which rules or records are asked for.
#[derive(Debug)]
pub(super) enum Question {
    Rules {
        pattern: String,
        matching: &'static str,
    },
    RunCheck(v1::CheckChannelRulesRequest),
    Records {
        profile: String,
        exact: bool,
        object_type: Option<ObjectType>,
        holders: Vec<(String, bool)>,
    },
    Rights(Vec<AuthorityRecord>),
}

impl Question {
    /// `None` for any other subject.
    pub fn parse(
        subject: Subject,
        (pattern, span): (&str, &Span),
        given: &mut Parameters,
    ) -> Result<Option<Self>, Fault> {
        Ok(Some(match subject {
            Subject::ChannelRules => {
                match given.choice("MATCH", &["GENERIC", "EXACT", "ALL", "RUNCHECK"])? {
                    Some("RUNCHECK") => Self::RunCheck(run_check(pattern, span, given)?),
                    matching => Self::Rules {
                        pattern: pattern.to_owned(),
                        matching: matching.unwrap_or("GENERIC"),
                    },
                }
            }
            Subject::Authorities => Self::Records {
                profile: given.text("PROFILE")?,
                exact: given.choice("MATCH", &["PROFILE", "EXACT"])? == Some("EXACT"),
                object_type: security::object_type(given)?,
                holders: security::holders(given)?
                    .into_iter()
                    .map(|(word, group)| (word.text, group))
                    .collect(),
            },
            Subject::EntityAuthority => {
                given.bare("ALL")?;
                Self::Rights(security::records(
                    "OBJNAME",
                    span,
                    "DISPLAY ENTAUTH",
                    given,
                )?)
            }
            _ => return Ok(None),
        }))
    }

    /// With a heading, if the usual one would mislead.
    pub async fn fetch(&self, admin: &mut Admin) -> Result<(Vec<Row>, Option<LogId>), Error> {
        let rows = match self {
            Self::Rules { pattern, matching } => {
                let mut rules = answer(
                    admin
                        .list_channel_rules(v1::ListChannelRulesRequest {})
                        .await,
                )?
                .rules;
                // In a rule's profile, a * spans dots.
                let covers = |rule: &ChannelRule| {
                    Profile::new(&rule.profile.replace('.', "/"))
                        .matches(&pattern.replace('.', "/"))
                };
                rules.retain(|rule| match *matching {
                    "EXACT" => rule.profile == *pattern,
                    "ALL" => covers(rule) || name_matches(pattern, &rule.profile),
                    _ => name_matches(pattern, &rule.profile),
                });
                rows(RULE, &rules)
            }
            Self::RunCheck(request) => {
                let verdict = answer(admin.check_channel_rules(request.clone()).await)?;
                let heading = match verdict.rule {
                    None => Some(messages::NO_RULE_APPLIES),
                    Some(_) => verdict.disabled.then_some(messages::RULES_DISABLED),
                };
                return Ok((rows(RULE, verdict.rule.as_slice()), heading));
            }
            Self::Records {
                profile,
                exact,
                object_type,
                holders,
            } => {
                let mut records =
                    answer(admin.list_authorities(v1::ListAuthoritiesRequest {}).await)?.records;
                records.retain(|record| {
                    let is_related = || {
                        name_matches(profile, &record.profile)
                            || Profile::new(&record.profile).matches(profile)
                    };
                    (profile.is_empty() || record.profile == *profile || (!exact && is_related()))
                        && object_type.is_none_or(|wanted| record.r#type() == wanted)
                        && (holders.is_empty()
                            || holders.contains(&(record.entity.clone(), record.group)))
                });
                rows(AUTHORITY, &records)
            }
            Self::Rights(asked) => {
                let mut records = asked.clone();
                for record in &mut records {
                    let request = v1::CheckAuthorityRequest {
                        record: Some(record.clone()),
                    };
                    record.rights = answer(admin.check_authority(request).await)?.rights;
                }
                rows(ENTITY_AUTHORITY, &records)
            }
        };
        Ok((rows, None))
    }
}

fn run_check(
    channel: &str,
    span: &Span,
    given: &mut Parameters,
) -> Result<v1::CheckChannelRulesRequest, Fault> {
    channel
        .parse::<ferrymq_proto::ChannelName>()
        .map_err(|error| Fault::new(span, error))?;
    let address = given
        .value("ADDRESS")?
        .ok_or_else(|| security::missing(span, "MATCH(RUNCHECK)", "ADDRESS"))?;
    if address.text.parse::<std::net::IpAddr>().is_err() {
        return Err(address.refuse("ADDRESS", "Give one IP address.".into()));
    }
    let mut name = |keyword| match given.value(keyword)? {
        Some(word) => word
            .text
            .parse::<DistinguishedName>()
            .map(|_| word.text.clone())
            .map_err(|error| Fault::new(&word.span, error)),
        None => Ok(String::new()),
    };
    Ok(v1::CheckChannelRulesRequest {
        channel: channel.to_owned(),
        address: address.text,
        subject: name("SSLPEER")?,
        issuer: name("SSLCERTI")?,
        user: given.text("CLNTUSER")?,
        queue_manager: given.text("QMNAME")?,
    })
}

fn setting(rule: &ChannelRule, keyword: &str) -> Vec<String> {
    let found = rule_settings(rule)
        .into_iter()
        .find(|(own, ..)| *own == keyword);
    found.map(|(_, values, _)| values).unwrap_or_default()
}
