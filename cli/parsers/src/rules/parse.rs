//! Gives a table's entries their meaning.

use std::{str::FromStr, time::Duration};

use ferrymq_proto::Error;

use super::{
    Action, Control, Fault, Forward, Name, Position, Rule, Table,
    entries::{self, Item},
    patterns::Pattern,
    suggest,
};

const CONTROL_KEYWORDS: [&str; 4] = ["INPUTQ", "INPUTQM", "RETRYINT", "WAIT"];
const ACTION_KEYWORDS: [&str; 6] = ["ACTION", "FWDQ", "FWDQM", "HEADER", "PUTAUT", "RETRY"];
const HIGHEST_NUMBER: u32 = 999_999_999;

/// Fails with the first fault of every entry that has one.
pub fn table(bytes: &[u8]) -> Result<Table, Vec<Fault>> {
    let (mut table, mut faults) = (Table::default(), Vec::new());
    for (index, entry) in entries::split(bytes).into_iter().enumerate() {
        let added = entry.and_then(|items| {
            check_keywords(&items)?;
            match index == 0 && items.iter().any(Item::is_control) {
                true => table.control = control(&items)?,
                false => table.rules.push(rule(&items)?),
            }
            Ok(())
        });
        faults.extend(added.err());
    }
    if faults.is_empty() && table.rules.is_empty() {
        let remedy = "Add one, such as REASON(MQRC_Q_FULL) ACTION(RETRY).";
        faults.push(Position::START.fault("the table has no rule", remedy));
    }
    if faults.is_empty() {
        Ok(table)
    } else {
        Err(faults)
    }
}

fn check_keywords(items: &[Item]) -> Result<(), Fault> {
    let known = || {
        Pattern::keywords()
            .chain(CONTROL_KEYWORDS)
            .chain(ACTION_KEYWORDS)
    };
    for (index, Item { keyword, at, .. }) in items.iter().enumerate() {
        if !known().any(|known| known == keyword) {
            let listed = || format!("Use {}.", known().collect::<Vec<_>>().join(", "));
            let remedy = suggest(keyword, known()).unwrap_or_else(listed);
            return Err(at.fault(format!("{keyword} is not a keyword"), remedy));
        }
        if find(&items[..index], keyword).is_some() {
            let remedy = "Give it once, and start each rule on a line of its own.";
            return Err(at.fault(format!("the entry has {keyword} twice"), remedy));
        }
    }
    Ok(())
}

fn control(items: &[Item]) -> Result<Control, Fault> {
    let mut control = Control::default();
    for item in items {
        let seconds = item.number().map(|it| Duration::from_secs(it.into()));
        match item.keyword.as_str() {
            "INPUTQ" => control.queue = item.name_or_blank()?,
            "INPUTQM" => control.queue_manager = item.name_or_blank()?,
            "RETRYINT" => {
                control.retry_interval = seconds.ok_or_else(|| item.refuse("seconds", None))?;
            }
            "WAIT" if seconds.is_some() => control.wait = seconds,
            "WAIT" => {
                let choice = item.choice(&["YES", "NO"], "YES, NO or seconds")?;
                control.wait = (choice == "NO").then_some(Duration::ZERO);
            }
            keyword => {
                let cause = format!("{keyword} belongs in a rule, and this is the control entry");
                return Err(item.at.fault(cause, "Start the rule on a line of its own."));
            }
        }
    }
    Ok(control)
}

fn rule(items: &[Item]) -> Result<Rule, Fault> {
    if let Some(item) = items.iter().find(|item| item.is_control()) {
        let cause = format!("{} belongs in the control entry", item.keyword);
        let remedy =
            "Move it to the table's first entry. A final + continues that on the next line.";
        return Err(item.at.fault(cause, remedy));
    }
    let start = items.first().map_or(Position::START, |item| item.at);
    let patterns = items.iter().filter_map(Pattern::parse);
    let patterns = patterns.collect::<Result<_, _>>()?;
    let Some(named) = find(items, "ACTION") else {
        let remedy = "Add one, or end the line with + if the rule goes on.";
        return Err(start.fault("the rule has no ACTION", remedy));
    };
    let actions = ["DISCARD", "IGNORE", "RETRY", "FWD"];
    let action = match named.choice(&actions, "DISCARD, IGNORE, RETRY or FWD")? {
        "DISCARD" => Action::Discard,
        "IGNORE" => Action::Ignore,
        "RETRY" => Action::Retry,
        _ => Action::Forward(forward(items, named)?),
    };
    let mut for_forwarding = ["FWDQ", "FWDQM", "HEADER"].into_iter();
    if !matches!(action, Action::Forward(_))
        && let Some(item) = for_forwarding.find_map(|keyword| find(items, keyword))
    {
        let cause = format!("{} is only for ACTION(FWD)", item.keyword);
        return Err(item.at.fault(cause, "Remove it, or change the action."));
    }
    // With either, both the handler's user and the original putter must be allowed.
    if let Some(item) = find(items, "PUTAUT") {
        item.choice(&["DEF", "CTX"], "DEF or CTX")?;
    }
    let attempts = find(items, "RETRY").map_or(Ok(1), |item| {
        let attempts = item.number().filter(|attempts| *attempts > 0);
        attempts.ok_or_else(|| item.refuse("a number of attempts, from 1", None))
    })?;
    Ok(Rule {
        line: start.line,
        patterns,
        action,
        attempts,
    })
}

fn forward(items: &[Item], action: &Item) -> Result<Forward, Fault> {
    let Some(queue) = find(items, "FWDQ") else {
        let remedy = "Add FWDQ(name), FWDQ(&DESTQ) or FWDQ(&REPLYQ).";
        return Err(action.at.fault("ACTION(FWD) has no FWDQ", remedy));
    };
    let queue_manager = find(items, "FWDQM").filter(|item| !item.value.is_empty());
    let header = find(items, "HEADER").map(|item| item.choice(&["YES", "NO"], "YES or NO"));
    Ok(Forward {
        queue: queue.name_or_field(["&DESTQ", "&REPLYQ"])?,
        queue_manager: queue_manager
            .map(|item| item.name_or_field(["&DESTQM", "&REPLYQM"]))
            .transpose()?,
        keeps_header: header.transpose()? != Some("NO"),
    })
}

fn find<'a>(items: &'a [Item], keyword: &str) -> Option<&'a Item> {
    items.iter().find(|item| item.keyword == keyword)
}

impl Item {
    pub(super) fn number(&self) -> Option<u32> {
        self.value.parse().ok().filter(|it| *it <= HIGHEST_NUMBER)
    }

    pub(super) fn refuse(&self, allowed: &str, suggestion: Option<String>) -> Fault {
        let shown: String = self.value.chars().take(64).collect();
        let cause = format!("{shown:?} is not a value of {}", self.keyword);
        let remedy = suggestion.unwrap_or_else(|| format!("Give {allowed}."));
        self.value_at.fault(cause, remedy)
    }

    fn is_control(&self) -> bool {
        CONTROL_KEYWORDS.contains(&self.keyword.as_str())
    }

    fn choice(&self, choices: &[&'static str], allowed: &str) -> Result<&'static str, Fault> {
        let value = self.value.to_ascii_uppercase();
        let chosen = choices.iter().copied().find(|choice| *choice == value);
        chosen.ok_or_else(|| self.refuse(allowed, suggest(&value, choices)))
    }

    fn name<T: FromStr<Err = Error>>(&self) -> Result<T, Fault> {
        let name = self.value.parse();
        name.map_err(|error: Error| self.value_at.fault(error.cause(), error.remedy()))
    }

    fn name_or_blank<T: FromStr<Err = Error>>(&self) -> Result<Option<T>, Fault> {
        (!self.value.is_empty()).then(|| self.name()).transpose()
    }

    fn name_or_field<T: FromStr<Err = Error>>(
        &self,
        fields @ [destination, reply_to]: [&'static str; 2],
    ) -> Result<Name<T>, Fault> {
        if !self.value.starts_with('&') {
            return self.name().map(Name::Given);
        }
        let allowed = format!("a name, {destination} or {reply_to}");
        Ok(match self.choice(&fields, &allowed)? == destination {
            true => Name::OfDestination,
            false => Name::OfReplyTo,
        })
    }
}
