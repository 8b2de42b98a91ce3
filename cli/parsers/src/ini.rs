//! Reads a qm.ini, of which only the limits on channels and the values for scripts have a counterpart here.

use std::collections::BTreeMap;

use ferrymq_mqsc::likely_encoding;

const CHANNELS: &str = "Channels";
const MAX_CHANNELS: &str = "MaxChannels";
const MAX_ACTIVE_CHANNELS: &str = "MaxActiveChannels";
const ADOPT: &str = "AdoptNewMCA";
const ADOPT_TIMEOUT: &str = "AdoptNewMCATimeout";
const ADOPT_CHECK: &str = "AdoptNewMCACheck";
const KEYS: [&str; 5] = [
    MAX_CHANNELS,
    MAX_ACTIVE_CHANNELS,
    ADOPT,
    ADOPT_TIMEOUT,
    ADOPT_CHECK,
];

const ADOPT_CHOICES: &[&str] = &["NO", "SVR", "SDR", "RCVR", "CLUSRCVR", "ALL", "FASTPATH"];
const CHECK_CHOICES: &[&str] = &["QM", "ADDRESS", "NAME", "ALL", "NONE"];
const ADOPTION: &str =
    "a partner's new connection always replaces its stale one at once, from any address";

const HIGHEST_NUMBER: u32 = 999_999_999;

/// How the stanzas and keys begin that someone may rely on for safety.
#[rustfmt::skip]
const SAFEGUARDS: &[&str] = &[
    "apiexit", "autoconfig", "autocluster", "authtoken", "chlauth", "nativeha", "passwordprotection",
    "security", "service", "ssl", "xaresourcemanager",
];

const SHOWN_CHARS: usize = 60;

#[derive(Debug, Default, PartialEq)]
pub struct Ini {
    pub max_channels: Option<u32>,
    pub max_active_channels: Option<u32>,
    /// The Variables stanza, and AutoCluster's ClusterName as AUTOCL.
    pub inserts: BTreeMap<String, String>,
    /// By key, as its last value decides.
    pub notices: BTreeMap<&'static str, String>,
    /// Stanzas, and keys of the Channels stanza.
    pub ignored: Vec<String>,
    pub warnings: Vec<String>,
}

/// A cause and its remedy.
pub type Fault = (String, String);

impl Ini {
    /// A fault comes with its line's number.
    pub fn parse(bytes: &[u8]) -> Result<Self, (usize, Fault)> {
        // Bytes that are not text can stand only in comments and in values that are ignored.
        let text = likely_encoding(bytes).decode(bytes).0.replace("\r\n", "\n");
        let (mut ini, mut stanza) = (Self::default(), None);
        for (line, number) in text.split(['\n', '\r']).zip(1..) {
            let line = trim(line.split(['#', ';']).next().unwrap_or_default());
            let heading = line
                .strip_suffix(':')
                .map(trim)
                .filter(|name| is_name(name));
            let setting = line.split_once('=').filter(|(key, _)| is_name(trim(key)));
            let outcome = match (heading, setting, stanza) {
                _ if line.is_empty() => Ok(()),
                (Some(name), ..) => {
                    stanza = Some(name);
                    Ok(())
                }
                (_, Some((key, value)), Some(stanza)) => ini.set(stanza, trim(key), trim(value)),
                (_, Some(_), None) => Err((
                    format!("{} is in no stanza", shown(line)),
                    "Put a line such as `Channels:` before it.".to_owned(),
                )),
                _ => Err((
                    format!("{} is neither a stanza's name nor a setting", shown(line)),
                    "Write `Name:` or `Key=Value` on a line of its own, or start a comment with #."
                        .to_owned(),
                )),
            };
            outcome.map_err(|fault| (number, fault))?;
        }
        Ok(ini)
    }

    fn set(&mut self, stanza: &str, key: &str, value: &str) -> Result<(), Fault> {
        if stanza.eq_ignore_ascii_case("Variables") {
            self.inserts
                .insert(key.to_ascii_uppercase(), value.to_owned());
            return Ok(());
        } else if stanza.eq_ignore_ascii_case("AutoCluster")
            && key.eq_ignore_ascii_case("ClusterName")
        {
            self.inserts.insert("AUTOCL".to_owned(), value.to_owned());
            return Ok(());
        }
        let in_channels = stanza.eq_ignore_ascii_case(CHANNELS);
        let known = KEYS
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(key));
        let Some(key) = known.filter(|_| in_channels) else {
            self.ignore(if in_channels { key } else { stanza }, key);
            return Ok(());
        };
        let differs = match key {
            MAX_CHANNELS => return number(key, value, 1).map(|it| self.max_channels = Some(it)),
            MAX_ACTIVE_CHANNELS => {
                return number(key, value, 1).map(|it| self.max_active_channels = Some(it));
            }
            ADOPT_TIMEOUT => number(key, value, 0)? > 0,
            ADOPT => !choices(key, value, ADOPT_CHOICES)?.contains(&"ALL"),
            _ => {
                let mut checks = choices(key, value, CHECK_CHOICES)?;
                checks.sort_unstable();
                checks != ["NAME", "QM"]
            }
        };
        self.notices.remove(key);
        if differs {
            let notice = format!("{key}={value} has no effect: {ADOPTION}");
            self.notices.insert(key, notice);
        }
        Ok(())
    }

    /// `name` is the key, or its whole stanza.
    fn ignore(&mut self, name: &str, key: &str) {
        let (lower_name, lower_key) = (name.to_lowercase(), key.to_lowercase());
        let resembles = |known: &&str| strsim::osa_distance(&known.to_lowercase(), &lower_key) <= 2;
        let (list, entry) = if let Some(meant) = KEYS.into_iter().find(resembles) {
            let warning = format!("{key} has no effect: it must be {meant}, under `{CHANNELS}:`");
            (&mut self.warnings, warning)
        } else if SAFEGUARDS.iter().any(|start| lower_name.starts_with(start)) {
            let warning =
                format!("{name} has no effect: nothing that it sets up or forbids applies here");
            (&mut self.warnings, warning)
        } else {
            (&mut self.ignored, name.to_owned())
        };
        if !list
            .iter()
            .any(|listed| listed.eq_ignore_ascii_case(&entry))
        {
            list.push(entry);
        }
    }
}

/// Also drops the byte order marks of joined files, and an old editor's end-of-file mark.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
    })
}

fn is_name(text: &str) -> bool {
    (1..=SHOWN_CHARS).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

fn shown(text: &str) -> String {
    format!("{:?}", text.chars().take(SHOWN_CHARS).collect::<String>())
}

fn bad_value(key: &str, value: &str, remedy: String) -> Fault {
    (format!("{key} cannot be {}", shown(value)), remedy)
}

fn number(key: &str, value: &str, lowest: u32) -> Result<u32, Fault> {
    let number = value
        .parse()
        .ok()
        .filter(|it| (lowest..=HIGHEST_NUMBER).contains(it));
    let remedy =
        || format!("Give a whole number from {lowest} to {HIGHEST_NUMBER}, in digits only.");
    number.ok_or_else(|| bad_value(key, value, remedy()))
}

fn choices(key: &str, value: &str, allowed: &[&'static str]) -> Result<Vec<&'static str>, Fault> {
    let words = value
        .split([',', ' ', '\t'])
        .filter(|word| !word.is_empty());
    let choice = |word| {
        allowed
            .iter()
            .copied()
            .find(|it| it.eq_ignore_ascii_case(word))
    };
    let chosen: Option<Vec<_>> = words.map(choice).collect();
    let remedy = || format!("Give one or more of {}.", allowed.join(", "));
    chosen
        .filter(|it| !it.is_empty())
        .ok_or_else(|| bad_value(key, value, remedy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "# 通道 limits\nLog:\n   LogPath=C:\\mq\\log\nChannels:\n   MaxChannels=500\n   MaxActiveChannels=200\n";

    fn parsed(text: &str) -> Ini {
        Ini::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let expected = Ini {
            max_channels: Some(500),
            max_active_channels: Some(200),
            ignored: vec!["Log".to_owned()],
            ..Ini::default()
        };
        let utf16 =
            |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        let marked = format!("\u{feff}{PLAIN}");
        let files: [Vec<u8>; 11] = [
            PLAIN.into(),
            marked.clone().into(),
            PLAIN.replace('\n', "\r\n").into(),
            PLAIN.replace('\n', "\r").into(),
            PLAIN
                .replace("   ", "\t")
                .replace('=', " = ")
                .trim_end()
                .into(),
            PLAIN
                .replace("Channels", "CHANNELS")
                .replace("500", "500 ; was 100")
                .into(),
            PLAIN
                .replace("Log:", "channels:\nmaxchannels=7\nLog:")
                .into(),
            utf16(&marked, u16::to_be_bytes),
            utf16(PLAIN, u16::to_le_bytes),
            encoding_rs::GBK.encode(PLAIN).0.into(),
            [b"; caf\xe9\n", PLAIN.as_bytes()].concat(),
        ];
        for file in files {
            assert_eq!(Ini::parse(&file).as_ref(), Ok(&expected), "{file:?}");
        }
    }

    #[test]
    fn a_fault_has_its_line() {
        for (text, line, cause) in [
            ("MaxChannels=5", 1, "is in no stanza"),
            ("\r\n[Channels]", 2, "neither"),
            ("Channels: MaxChannels=5", 1, "neither"),
            ("Channels:\n\nMaxChannels 5", 3, "neither"),
            (
                "Channels:\nMaxChannels=1,000",
                2,
                "MaxChannels cannot be \"1,000\"",
            ),
            ("Channels:\nMaxActiveChannels=0", 2, "cannot be"),
            ("Channels:\nAdoptNewMCA=YES", 2, "cannot be"),
            ("Channels:\nAdoptNewMCACheck=", 2, "cannot be"),
            ("Channels:\nAdoptNewMCATimeout=-1", 2, "cannot be"),
        ] {
            let (found, (said, _)) = Ini::parse(text.as_bytes()).unwrap_err();
            assert!(
                found == line && said.contains(cause),
                "{text:?}: {found}: {said}"
            );
        }
    }

    #[test]
    fn adoption_is_remarked_on_only_where_it_asks_for_something_else() {
        let same = "Channels:\nAdoptNewMCA=NO\nAdoptNewMCA=all, fastpath\nAdoptNewMCACheck=QM,NAME\nAdoptNewMCATimeout=0";
        assert_eq!(parsed(same), Ini::default());
        let other =
            parsed("Channels:\nAdoptNewMCA=NO\nAdoptNewMCACheck=ALL\nAdoptNewMCATimeout=60");
        assert_eq!(other.notices.len(), 3);
    }

    #[test]
    fn silence_about_a_safeguard_or_a_misplaced_limit_would_mislead() {
        let ini = parsed(
            "SSL:\nA=1\nB=2\nTCP:\nMaxChannels=5\nChannels:\nMaxChanels=5\nChlauthEarlyAdopt=Y\nMQIBindType=FASTPATH",
        );
        let subjects: Vec<_> = ini
            .warnings
            .iter()
            .filter_map(|it| it.split(' ').next())
            .collect();
        assert_eq!(
            subjects,
            ["SSL", "MaxChannels", "MaxChanels", "ChlauthEarlyAdopt"]
        );
        assert_eq!(
            (ini.ignored, ini.max_channels),
            (vec!["MQIBindType".to_owned()], None)
        );
    }
}
