//! HELP and the reference page, both made from the tables.

use ferrymq_objects::{Attribute, Kind, Role, Value, command_noun};
use ferrymq_proto::v1::Support;

use crate::{
    display,
    fault::Fault,
    lexer::Word,
    messages::{self, MESSAGE_IDS},
    vocabulary::{self, Action, FORMS, Form},
};

const PAGE_START: &str = "\
# MQSC reference

<!-- Generated from the attribute table. To update it: UPDATE_DOCS=1 cargo test -p ferrymq-mqsc -->

Every command, attribute, status field and message. [mqsc.md](mqsc.md) describes the language, and
[the three classes](migrating.md#what-is-only-stored): implemented, stored and missing.
";

/// The text of `docs/mqsc-reference.md`.
pub fn reference_page() -> String {
    let mut page = format!("{PAGE_START}\n## Commands\n\n```text\n");
    page.extend(FORMS.iter().map(|form| syntax(form) + "\n"));
    page.push_str("HELP [type]\nEND\n```\n");
    for kind in Kind::ALL {
        page.push_str(&format!("\n## {kind}\n\n"));
        if let Some(template) = kind.template() {
            let noun = kind.noun();
            page.push_str(&format!(
                "The {noun}. Altering `{template}` changes its defaults.\n\n"
            ));
        }
        if let Some(lack) = kind.lack() {
            let keywords =
                Vec::from_iter(kind.attributes().iter().map(Attribute::keyword)).join(", ");
            page.push_str(&format!("Class: missing. {lack} It stores {keywords}.\n"));
            continue;
        }
        let rows = kind.attributes().iter().map(|attribute| {
            let allowed = (!attribute.is_read_only()).then(|| attribute.allowed());
            let (keyword, help) = (attribute.keyword().into(), attribute.help().into());
            [
                keyword,
                allowed.unwrap_or_default(),
                default(attribute),
                class(attribute),
                help,
            ]
        });
        table(
            &mut page,
            ["Attribute", "Values", "Default", "Class", "Meaning"],
            rows,
        );
    }
    for form in FORMS {
        let fields = status_fields(form);
        if !fields.is_empty() {
            page.push_str(&format!("\n## {}\n\n", form.noun));
            table(&mut page, ["Field", "Meaning"], fields.into_iter());
        }
    }
    page.push_str("\n## Messages\n\n");
    let rows = MESSAGE_IDS
        .iter()
        .map(|it| [it.id.into(), it.meaning.into()]);
    table(&mut page, ["Id", "Text"], rows);
    page
}

/// The answer to HELP.
pub(crate) fn on(topic: Option<&Word>) -> Result<String, Fault> {
    let Some(topic) = topic else {
        let mut lines = listing(messages::line(messages::VALID_COMMANDS), FORMS.iter());
        lines.extend(["   HELP [type]", "   END"].map(String::from));
        return Ok(lines.join("\n"));
    };
    let mut nouns: Vec<_> = FORMS.iter().map(|form| form.noun).collect();
    nouns.sort_unstable();
    nouns.dedup();
    let topic = Word {
        text: vocabulary::full_noun(&topic.text).to_owned(),
        span: topic.span.clone(),
    };
    let noun = topic.choose("the topic", &nouns)?;

    let forms = FORMS.iter().filter(|form| form.noun == noun);
    let mut lines = listing(messages::line(messages::VALID_SYNTAX), forms.clone());
    for kind in Kind::ALL {
        if command_noun(kind.object_type()) == noun {
            lines.push(format!("Attributes of a {}:", kind.noun()));
            lines.extend(kind.attributes().iter().map(explanation));
        }
    }
    let fields = forms.flat_map(status_fields);
    lines.extend(fields.map(|[keyword, help]| format!("   {keyword:<9} {help}")));
    Ok(lines.join("\n"))
}

/// The syntax of the command that `text` tries to be, or else the verbs.
pub(crate) fn after_error(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphabetic());
    let mut words = words.filter(|word| !word.is_empty()).map(|word| Word {
        text: word.to_ascii_uppercase(),
        span: 0..0,
    });
    let (verb, noun) = (words.next(), words.next());
    if let Some(Ok(form)) = verb.map(|verb| vocabulary::form(&verb, noun.as_ref())) {
        let heading = messages::line(messages::VALID_SYNTAX);
        return format!("{heading}\n   {}", syntax(form));
    }
    let mut verbs: Vec<_> = FORMS.iter().map(|form| form.verb).collect();
    verbs.dedup();
    let heading = messages::line(messages::VALID_COMMANDS);
    format!("{heading}\n   {}, HELP, END", verbs.join(", "))
}

fn listing<'a>(heading: String, forms: impl Iterator<Item = &'a Form>) -> Vec<String> {
    let forms = forms.map(|form| format!("   {}", syntax(form)));
    [heading].into_iter().chain(forms).collect()
}

fn syntax(form: &Form) -> String {
    format!("{} {}{}", form.verb, form.noun, form.syntax)
}

fn status_fields(form: &Form) -> Vec<[String; 2]> {
    let Action::Display(subject) = form.action else {
        return Vec::new();
    };
    let fields = display::status_fields(subject).into_iter();
    fields
        .map(|it| [it.keyword.into(), it.help.into()])
        .collect()
}

fn explanation(attribute: &Attribute) -> String {
    let (keyword, help) = (attribute.keyword(), attribute.help());
    let detail = match attribute.role() {
        Role::Stamp | Role::Live => "Read-only.".to_owned(),
        Role::Required | Role::Subtype => format!("Required: {}.", attribute.allowed()),
        Role::Optional => format!(
            "Takes {}; default {}.",
            attribute.allowed(),
            default(attribute)
        ),
    };
    format!("   {keyword:<9} {help}\n             {detail}")
}

fn class(attribute: &Attribute) -> String {
    let choices = match attribute.domain() {
        ferrymq_objects::Domain::Choice(choices) => choices,
        _ => &[],
    };
    let is_missing = |choice: &&str| {
        attribute.support_for(&Value::Text((*choice).to_owned())) == Support::Missing
    };
    let missing = Vec::from_iter(choices.iter().copied().filter(is_missing));
    match attribute.support() {
        Support::Stored => "stored".to_owned(),
        Support::Missing => "missing".to_owned(),
        _ if missing.is_empty() => "implemented".to_owned(),
        _ => format!("implemented; missing: {}", missing.join(", ")),
    }
}

fn default(attribute: &Attribute) -> String {
    match (attribute.role(), attribute.default_value()) {
        (Role::Stamp | Role::Live, _) => "read-only".to_owned(),
        (Role::Required | Role::Subtype, _) => "required".to_owned(),
        (_, Value::Flag(true)) => attribute.keyword().to_owned(),
        (_, Value::Flag(false)) => format!("NO{}", attribute.keyword()),
        (_, value) if value.is_blank() => "blank".to_owned(),
        (_, value) => value.to_string(),
    }
}

fn table<const N: usize>(
    page: &mut String,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    page.push_str(&format!(
        "| {} |\n{}|\n",
        header.join(" | "),
        "|---".repeat(N)
    ));
    page.extend(rows.map(|row| format!("| {} |\n", row.join(" | "))));
}
