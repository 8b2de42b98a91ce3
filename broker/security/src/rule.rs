//! One channel rule: what makes it valid, and how it is written.

use std::net::IpAddr;

use ferrymq_objects::excerpt;
use ferrymq_proto::{
    ChannelName, Error, PeerPattern, QueueManagerName, Reason,
    v1::{
        ChannelRule, ChannelRuleAction as Action, ChannelRuleType as Type, PasswordCheck,
        UserSource,
    },
};

use crate::{address::AddressPattern, check_name, quoted};

/// In a USERLIST.
pub const PRIVILEGED_USERS: &str = "*MQADMIN";

/// The OU of the administrator's certificate, and that of its issuer.
pub const ADMINISTRATOR_UNITS: [&str; 2] = ["FerryMQ administrator", "FerryMQ data root"];

pub(crate) const MAX_LISTED: usize = 256;
const MAX_TEXT_CHARS: usize = 1024;

/// Those of a new queue manager.
pub fn default_rules() -> Vec<ChannelRule> {
    let rule = |profile: &str, rule_type: Type, description: &str| ChannelRule {
        profile: profile.into(),
        r#type: rule_type.into(),
        description: description.into(),
        ..Default::default()
    };
    let blocking = |user: &str, rule| ChannelRule {
        blocked: vec![user.into()],
        ..rule
    };
    let from_anywhere = |source: UserSource, rule| ChannelRule {
        address: "*".into(),
        user_source: source.into(),
        ..rule
    };
    vec![
        blocking(
            PRIVILEGED_USERS,
            rule("*", Type::Blockuser, "Keeps privileged users out"),
        ),
        from_anywhere(
            UserSource::Noaccess,
            rule("SYSTEM.*", Type::Addressmap, "Closes the SYSTEM channels"),
        ),
        from_anywhere(
            UserSource::Channel,
            rule(
                "SYSTEM.ADMIN.SVRCONN",
                Type::Addressmap,
                "Opens the channel of administration tools",
            ),
        ),
        ChannelRule {
            subject: format!("OU={}", ADMINISTRATOR_UNITS[0]),
            issuer: format!("OU={}", ADMINISTRATOR_UNITS[1]),
            user_source: UserSource::Channel.into(),
            ..rule(
                "SYSTEM.DEF.SVRCONN",
                Type::Sslpeermap,
                "Lets the data root's administrator in",
            )
        },
    ]
}

/// Its TYPE.
pub fn rule_keyword(rule_type: Type) -> &'static str {
    rule_type
        .as_str_name()
        .trim_start_matches("CHANNEL_RULE_TYPE_")
}

pub(crate) fn is_list(rule: &ChannelRule) -> bool {
    matches!(rule.r#type(), Type::Blockaddr | Type::Blockuser)
}

/// The entries of a BLOCKADDR rule that match.
pub fn entries_blocking(rule: &ChannelRule, address: IpAddr) -> Vec<String> {
    let matches =
        |entry: &&String| AddressPattern::parse(entry).is_ok_and(|it| it.may_match(address));
    rule.blocked.iter().filter(matches).cloned().collect()
}

pub fn names_a_host(rule: &ChannelRule) -> bool {
    AddressPattern::parse(&rule.address) == Ok(AddressPattern::Host)
}

/// Returns the rule in its stored form.
pub fn check_rule(given: &ChannelRule, action: Action) -> Result<ChannelRule, Error> {
    let mut rule = given.clone();
    let owner = format!("TYPE({})", rule_keyword(rule.r#type()));
    let mistake = |cause: String, remedy: &'static str| {
        Err(Error::new(Reason::ATTR_VALUE_ERROR, cause).with_remedy(remedy))
    };
    let needs = |keyword: &str, is_there: bool| match is_there {
        true => Ok(()),
        false => Err(
            Error::new(Reason::PARM_MISSING, format!("{owner} needs {keyword}"))
                .with_remedy(format!("Add {keyword}.")),
        ),
    };
    if !is_generic_name::<ChannelName>(&rule.profile) {
        return mistake(
            format!("{:?} is not a channel's name", excerpt(&rule.profile)),
            "Give one, in which * may stand anywhere.",
        );
    }
    if rule.r#type() == Type::Unspecified {
        return mistake(
            "the rule has no TYPE".into(),
            "Give one such as ADDRESSMAP.",
        );
    }
    if rule.r#type() == Type::Blockaddr && rule.profile != "*" {
        return mistake(
            format!("{owner} applies to every channel"),
            "Write CHLAUTH('*').",
        );
    }
    if action == Action::Removeall {
        return Ok(rule);
    }
    let texts = [
        &rule.subject,
        &rule.issuer,
        &rule.address,
        &rule.description,
        &rule.custom,
    ];
    let is_unfit =
        |text: &String| text.chars().count() > MAX_TEXT_CHARS || text.contains(char::is_control);
    if texts.into_iter().chain(&rule.blocked).any(is_unfit) || rule.blocked.len() > MAX_LISTED {
        return mistake(
            "a value is too long, or holds a control character".into(),
            "Use up to 1,024 characters, and 256 entries in a list.",
        );
    }
    AddressPattern::parse(&rule.address)?;
    match rule.r#type() {
        Type::Blockaddr => {
            needs(
                "ADDRLIST",
                !rule.blocked.is_empty() || action == Action::Replace,
            )?;
            for address in &rule.blocked {
                if AddressPattern::parse(address)? == AddressPattern::Host {
                    return mistake(
                        format!("{} is a host name", excerpt(address)),
                        "List IP addresses.",
                    );
                }
            }
        }
        Type::Blockuser => needs(
            "USERLIST",
            !rule.blocked.is_empty() || action == Action::Replace,
        )?,
        Type::Sslpeermap => {
            needs("SSLPEER", !rule.subject.is_empty())?;
            for pattern in [&mut rule.subject, &mut rule.issuer]
                .into_iter()
                .filter(|it| !it.is_empty())
            {
                *pattern = pattern.parse::<PeerPattern>()?.to_string();
            }
        }
        Type::Usermap => {
            needs("CLNTUSER", !rule.subject.is_empty()).and_then(|()| check_name(&rule.subject))?
        }
        Type::Qmgrmap => needs(
            "QMNAME, with a queue manager's name",
            is_generic_name::<QueueManagerName>(&rule.subject),
        )?,
        _ => needs("ADDRESS", !rule.address.is_empty())?,
    }
    if !is_list(&rule) && action != Action::Remove {
        if rule.user_source() == UserSource::Unspecified {
            rule.set_user_source(UserSource::Map);
        }
        match rule.user_source() {
            UserSource::Map => needs("MCAUSER, or another USERSRC", !rule.user.is_empty())
                .and_then(|()| check_name(&rule.user))?,
            _ if !rule.user.is_empty() => {
                return mistake(
                    "MCAUSER goes only with USERSRC(MAP)".into(),
                    "Leave one of them out.",
                );
            }
            _ => {}
        }
        if rule.warn && rule.user_source() != UserSource::Noaccess {
            return mistake(
                "WARN(YES) goes only with a rule that refuses".into(),
                "Leave it out, or use USERSRC(NOACCESS).",
            );
        }
    }
    let is_foreign = match rule.r#type() {
        Type::Blockaddr | Type::Blockuser => {
            !(rule.subject.is_empty()
                && rule.issuer.is_empty()
                && rule.address.is_empty()
                && rule.user.is_empty())
                || rule.user_source != 0
                || rule.password_check != 0
        }
        _ if !rule.blocked.is_empty() => true,
        Type::Sslpeermap => false,
        other => !rule.issuer.is_empty() || (other == Type::Addressmap && !rule.subject.is_empty()),
    };
    if is_foreign {
        return mistake(
            format!("the rule has a field that {owner} does not take"),
            "Leave it out.",
        );
    }
    Ok(rule)
}

fn is_generic_name<Name: std::str::FromStr>(text: &str) -> bool {
    text == "*" || (!text.contains("**") && text.replace('*', "").parse::<Name>().is_ok())
}

/// Its keywords that are set, after TYPE, each with its values. Choices come with `false`.
pub fn rule_settings(rule: &ChannelRule) -> Vec<(&'static str, Vec<String>, bool)> {
    let (subject, list) = match rule.r#type() {
        Type::Usermap => ("CLNTUSER", ""),
        Type::Qmgrmap => ("QMNAME", ""),
        Type::Blockaddr => ("", "ADDRLIST"),
        _ => ("SSLPEER", "USERLIST"),
    };
    let text = |keyword, value: &str| (keyword, vec![value.to_owned()], true);
    let choice = |keyword, value: &str| (keyword, vec![value.to_owned()], false);
    let source = rule
        .user_source()
        .as_str_name()
        .trim_start_matches("USER_SOURCE_");
    let check = match rule.password_check() {
        PasswordCheck::Unspecified => "",
        other => other.as_str_name().trim_start_matches("PASSWORD_CHECK_"),
    };
    let settings = [
        text(subject, &rule.subject),
        text("SSLCERTI", &rule.issuer),
        text("ADDRESS", &rule.address),
        (list, rule.blocked.clone(), true),
        choice("USERSRC", if is_list(rule) { "" } else { source }),
        text("MCAUSER", &rule.user),
        choice("CHCKCLNT", check),
        choice("WARN", if rule.warn { "YES" } else { "" }),
        text("DESCR", &rule.description),
        text("CUSTOM", &rule.custom),
    ];
    let is_set =
        |(_, values, _): &(&str, Vec<String>, bool)| values.iter().any(|value| !value.is_empty());
    settings.into_iter().filter(is_set).collect()
}

/// The command that sets it, without an ACTION.
pub fn rule_command(rule: &ChannelRule) -> String {
    let mut command = format!(
        "SET CHLAUTH({}) TYPE({})",
        quoted(&rule.profile),
        rule_keyword(rule.r#type())
    );
    for (keyword, values, is_text) in rule_settings(rule) {
        let values = values.iter().map(|value| {
            if is_text {
                quoted(value)
            } else {
                value.clone()
            }
        });
        command += &format!(" {keyword}({})", Vec::from_iter(values).join(","));
    }
    command
}
