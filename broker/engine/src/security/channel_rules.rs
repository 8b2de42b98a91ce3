//! Applies CHLAUTH rules, and words the command that would let a refused caller in.

use ferrymq_proto::{
    ChannelName, DistinguishedName, Error, Reason, log_ids,
    v1::{ChannelRule, ChannelRuleType},
};
use ferrymq_security::{
    Call, PRIVILEGED_USERS, Principal, Standing, Verdict, entries_blocking, names_a_host, quoted,
    rule_command,
};

use super::{caller::DEFAULT_CHANNEL, login::Refusal};
use crate::state::State;

impl State {
    /// Returns the mapping that applies, which is blank if none does.
    pub(super) fn apply_mappings(&mut self, call: &Call<'_>) -> Result<ChannelRule, Refusal> {
        if !self.definitions.queue_manager().checks_channel_rules {
            return Ok(ChannelRule::default());
        }
        let verdict = self.security.rules.judge(call);
        let mapping = verdict.rule.cloned().unwrap_or_default();
        let [warning, refusal] = explain(&verdict, |rule| remedy_for(rule, call));
        self.enforce(warning, refusal).map(|()| mapping)
    }

    pub(super) fn check_not_blocked(
        &mut self,
        channel: &ChannelName,
        principal: &Principal,
        is_privileged: bool,
    ) -> Result<(), Refusal> {
        if !self.definitions.queue_manager().checks_channel_rules {
            return Ok(());
        }
        let verdict = self.judge_user(channel.as_str(), principal, is_privileged);
        let [warning, refusal] = explain(&verdict, |rule| {
            let as_a_class = is_privileged && rule.blocked.iter().any(|it| it == PRIVILEGED_USERS);
            let mut blocked = rule.blocked.clone();
            blocked.retain(|it| it != principal.name() && !(as_a_class && it == PRIVILEGED_USERS));
            // With no list of its own, the channel would have a wider profile's.
            blocked.extend(blocked.is_empty().then(|| "nobody".to_owned()));
            let list = rule_command(&ChannelRule {
                profile: channel.to_string(),
                blocked,
                ..rule.clone()
            });
            let others = if as_a_class {
                " and every other administrator"
            } else {
                ""
            };
            format!("To let {principal}{others} in, run {list} ACTION(REPLACE).")
        });
        self.enforce(warning, refusal)
    }

    /// `*MQADMIN` spares the administrator's certificate on the channel that `--url` uses by default.
    pub fn judge_user(
        &self,
        channel: &str,
        principal: &Principal,
        is_privileged: bool,
    ) -> Verdict<'_> {
        let is_spared = principal.standing() == Standing::Owner && channel == DEFAULT_CHANNEL;
        let rules = &self.security.rules;
        rules.judge_user(channel, principal.name(), is_privileged && !is_spared)
    }

    fn enforce(&mut self, warning: Option<Error>, refusal: Option<Error>) -> Result<(), Refusal> {
        if let Some(warning) = warning {
            self.log_refusal(log_ids::CHANNEL_WOULD_BE_BLOCKED, &warning);
        }
        refusal.map_or(Ok(()), |detail| {
            Err(Refusal(
                log_ids::CHANNEL_BLOCKED,
                detail,
                "a CHLAUTH rule blocks it",
            ))
        })
    }
}

/// As a pattern that a renewed certificate matches too.
pub(super) fn lasting(name: &DistinguishedName) -> String {
    let mut name = name.clone();
    name.0.retain(|(kind, _)| kind != "SERIALNUMBER");
    quoted(&name.to_string())
}

/// The verdict's warning and its refusal.
fn explain(verdict: &Verdict<'_>, remedy: impl Fn(&ChannelRule) -> String) -> [Option<Error>; 2] {
    let error = |rule: &ChannelRule, verb: &str| {
        Error::new(
            Reason::NOT_AUTHORIZED,
            format!("{verb} {}", rule_command(rule)),
        )
        .with_remedy(remedy(rule))
    };
    [
        verdict
            .warning
            .map(|rule| error(rule, "a caller would be blocked by")),
        verdict
            .refusal()
            .map(|rule| error(rule, "it is blocked by")),
    ]
}

/// A rule that is more specific than `rule`, or takes its place.
fn remedy_for(rule: &ChannelRule, call: &Call<'_>) -> String {
    let (channel, address) = (call.channel, call.address);
    if names_a_host(rule) {
        return "Callers' host names are not looked up, so that rule refuses all whom it might mean. Give it IP addresses.".to_owned();
    }
    let selector = match (rule.r#type(), call.user, call.queue_manager) {
        (ChannelRuleType::Blockaddr, ..) => {
            let entries =
                Vec::from_iter(entries_blocking(rule, address).iter().map(|it| quoted(it)))
                    .join(",");
            return format!(
                "To let in {address}, and all else that its entry covers, run SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST({entries}) ACTION(REMOVE)."
            );
        }
        (ChannelRuleType::Sslpeermap, ..) => format!(
            "SSLPEERMAP) SSLPEER({}) SSLCERTI({})",
            lasting(call.subject),
            lasting(call.issuer)
        ),
        (_, Some(user), _) => format!("USERMAP) CLNTUSER({}) ADDRESS('{address}')", quoted(user)),
        (_, _, Some(partner)) => format!("QMGRMAP) QMNAME('{partner}') ADDRESS('{address}')"),
        _ => format!("ADDRESSMAP) ADDRESS('{address}')"),
    };
    format!(
        "To let it in, run SET CHLAUTH('{channel}') TYPE({selector} USERSRC(CHANNEL) ACTION(REPLACE)."
    )
}
