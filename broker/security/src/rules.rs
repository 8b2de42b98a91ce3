//! The channel rules, and which of them decides a call.

use std::{cmp::Reverse, collections::BTreeMap, net::IpAddr};

use ferrymq_commit_stream::{Record, RecordKey};
use ferrymq_proto::{
    DistinguishedName, Error, PeerPattern, Reason,
    v1::{ChannelRule, ChannelRuleAction as Action, ChannelRuleType as Type, UserSource},
};
use wildmatch::WildMatch;

use crate::{
    Edit, PRIVILEGED_USERS,
    address::AddressPattern,
    check_rule, names_a_host,
    profile::precision,
    rule::{MAX_LISTED, is_list, rule_command},
};

#[derive(Default)]
pub struct Rules(BTreeMap<RecordKey, Held>);

/// A rule with its patterns parsed.
struct Held {
    rule: ChannelRule,
    channels: WildMatch,
    /// ADDRESS, or those of ADDRLIST.
    addresses: Vec<AddressPattern>,
    subject: Option<PeerPattern>,
    issuer: Option<PeerPattern>,
}

/// What is proven of a caller.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub channel: &'a str,
    pub address: IpAddr,
    pub user: Option<&'a str>,
    pub queue_manager: Option<&'a str>,
    pub subject: &'a DistinguishedName,
    pub issuer: &'a DistinguishedName,
}

#[derive(Default)]
pub struct Verdict<'a> {
    /// The block or the mapping that applies.
    pub rule: Option<&'a ChannelRule>,
    /// The first rule with WARN(YES) that would have refused.
    pub warning: Option<&'a ChannelRule>,
}

impl<'a> Verdict<'a> {
    pub fn refusal(&self) -> Option<&'a ChannelRule> {
        let refuses = |rule: &&ChannelRule| {
            is_list(rule) || rule.user_source() == UserSource::Noaccess || names_a_host(rule)
        };
        self.rule.filter(refuses)
    }

    pub fn mapped_user(&self) -> Option<&'a str> {
        Some(self.rule?.user.as_str()).filter(|user| !user.is_empty())
    }

    /// `rules` come in their order of precedence.
    fn of(rules: impl Iterator<Item = &'a ChannelRule>) -> Self {
        let mut verdict = Self::default();
        for rule in rules {
            if !rule.warn {
                return Self {
                    rule: Some(rule),
                    ..verdict
                };
            }
            verdict.warning.get_or_insert(rule);
        }
        verdict
    }
}

impl Rules {
    pub fn restore(&mut self, rule: ChannelRule) -> Result<(), Error> {
        let addresses = match rule.r#type() {
            Type::Blockaddr => rule.blocked.as_slice(),
            _ => std::slice::from_ref(&rule.address),
        };
        let pattern = |text: &str| {
            (rule.r#type() == Type::Sslpeermap && !text.is_empty())
                .then(|| text.parse())
                .transpose()
        };
        let held = Held {
            channels: WildMatch::new(&rule.profile),
            addresses: addresses
                .iter()
                .map(|text| AddressPattern::parse(text))
                .collect::<Result<_, _>>()?,
            subject: pattern(&rule.subject)?,
            issuer: pattern(&rule.issuer)?,
            rule,
        };
        self.0.insert(key_of(&held.rule), held);
        Ok(())
    }

    pub fn list(&self) -> impl Iterator<Item = &ChannelRule> {
        self.0.values().map(|held| &held.rule)
    }

    pub fn set(&mut self, given: &ChannelRule, action: Action) -> Result<Vec<Edit>, Error> {
        let mut rule = check_rule(given, action)?;
        if action == Action::Removeall {
            let is_meant = |_: &RecordKey, held: &mut Held| {
                (&held.rule.profile, held.rule.r#type) == (&rule.profile, rule.r#type)
            };
            return Ok(self
                .0
                .extract_if(.., is_meant)
                .map(|(key, _)| Edit::Delete(key))
                .collect());
        }
        let key = key_of(&rule);
        match (action, self.0.get(&key).map(|held| &held.rule)) {
            (Action::Remove, Some(old))
                if rule.blocked.iter().all(|one| old.blocked.contains(one)) =>
            {
                let blocked = old.blocked.iter().filter(|one| !rule.blocked.contains(one));
                rule = ChannelRule {
                    blocked: blocked.cloned().collect(),
                    ..old.clone()
                };
            }
            (Action::Remove, _) => {
                let cause = format!("there is no rule like {}", rule_command(&rule));
                return Err(Error::new(Reason::CHLAUTH_NOT_FOUND, cause));
            }
            (Action::Replace, _) | (_, None) => {}
            (_, Some(old)) if is_list(old) => rule = joined(old, rule)?,
            (_, Some(old)) => {
                let cause = format!("those callers have a rule already: {}", rule_command(old));
                return Err(Error::new(Reason::CHLAUTH_ALREADY_EXISTS, cause));
            }
        }
        if rule.blocked.is_empty() && (is_list(&rule) || action == Action::Remove) {
            self.0.remove(&key);
            return Ok(vec![Edit::Delete(key)]);
        }
        self.restore(rule.clone())?;
        Ok(vec![Edit::Set(Record::ChannelRule(rule))])
    }

    /// A blocked address comes first. Of the mappings, the most specific profile decides, then the
    /// type, then the most specific value.
    pub fn judge(&self, call: &Call<'_>) -> Verdict<'_> {
        let mut matching: Vec<_> = self.0.values().filter(|held| held.matches(call)).collect();
        matching.sort_by_cached_key(
            |Held {
                 rule,
                 addresses,
                 subject,
                 issuer,
                 ..
             }| {
                Reverse((
                    rule.r#type() == Type::Blockaddr,
                    precision(&rule.profile),
                    Reverse(rule.r#type),
                    issuer.as_ref().map(PeerPattern::precision),
                    subject.as_ref().map(PeerPattern::precision),
                    precision(&rule.subject),
                    addresses.first().map(AddressPattern::precision),
                ))
            },
        );
        Verdict::of(matching.into_iter().map(|held| &held.rule))
    }

    /// Only the list of the most specific profile applies.
    pub fn judge_user(&self, channel: &str, user: &str, is_privileged: bool) -> Verdict<'_> {
        let lists = self
            .0
            .values()
            .filter(|held| held.rule.r#type() == Type::Blockuser && held.channels.matches(channel));
        let list = lists
            .map(|held| &held.rule)
            .max_by_key(|rule| precision(&rule.profile));
        let is_meant =
            |listed: &String| listed == user || (is_privileged && listed == PRIVILEGED_USERS);
        Verdict::of(
            list.into_iter()
                .filter(|rule| rule.blocked.iter().any(is_meant)),
        )
    }
}

impl Held {
    fn matches(&self, call: &Call<'_>) -> bool {
        let fits = |pattern: &Option<PeerPattern>, name| {
            pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
        };
        self.channels.matches(call.channel)
            && self
                .addresses
                .iter()
                .any(|pattern| pattern.may_match(call.address))
            && match self.rule.r#type() {
                Type::Blockaddr | Type::Addressmap => true,
                Type::Sslpeermap => {
                    fits(&self.subject, call.subject) && fits(&self.issuer, call.issuer)
                }
                Type::Usermap => call.user == Some(&self.rule.subject),
                Type::Qmgrmap => call
                    .queue_manager
                    .is_some_and(|name| WildMatch::new(&self.rule.subject).matches(name)),
                Type::Blockuser | Type::Unspecified => false,
            }
    }
}

/// Adding to a list must not turn a block into a warning, or the other way.
fn joined(old: &ChannelRule, mut added: ChannelRule) -> Result<ChannelRule, Error> {
    added.blocked.retain(|one| !old.blocked.contains(one));
    added.blocked.splice(..0, old.blocked.iter().cloned());
    if added.warn != old.warn || added.blocked.len() > MAX_LISTED {
        let cause = format!("the list would have another WARN, or over {MAX_LISTED} entries");
        return Err(Error::new(Reason::CHLAUTH_ALREADY_EXISTS, cause)
            .with_remedy("Give the whole list, with ACTION(REPLACE)."));
    }
    if added.description.is_empty() {
        added.description.clone_from(&old.description);
    }
    Ok(added)
}

fn key_of(rule: &ChannelRule) -> RecordKey {
    Record::ChannelRule(rule.clone()).key()
}
