//! Starts the program that a trigger message names. No shell is involved.

use std::{os::unix::process::ExitStatusExt, process::Stdio};

use ferrymq_proto::{Error, Origin, QueueManagerName, Reason, TriggerMessage};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

pub struct Program {
    name: String,
    child: Child,
    /// The monitor reads on while it runs.
    pub background: bool,
}

impl Program {
    pub fn start(
        trigger: &TriggerMessage,
        queue_manager: &QueueManagerName,
    ) -> Result<Self, Error> {
        let process = &trigger.process;
        if trigger.application_type != Origin::UNIX {
            let kind = trigger.application_type;
            let cause = format!("process {process:?} has APPLTYPE {kind}");
            return Err(Error::new(Reason::APPL_TYPE_ERROR, cause));
        }
        let unstartable = |cause| Error::new(Reason::APPL_CANNOT_BE_STARTED, cause);
        let split = |keyword, text| {
            let cause = || format!("the {keyword} of process {process:?} has an unclosed quote");
            words(text).ok_or_else(|| unstartable(cause()))
        };
        let (command, ends_command) = split("APPLICID", &trigger.application_id)?;
        let (environment, ends_environment) = split("ENVRDATA", &trigger.environment)?;
        let Some((name, arguments)) = command.split_first() else {
            return Err(unstartable(format!("process {process:?} has no APPLICID")));
        };
        let child = Command::new(name)
            .args(arguments)
            .arg(trigger.to_mqtmc2(queue_manager))
            .args(environment)
            .env("FERRY_QMGR", queue_manager.as_str())
            .env("FERRY_QUEUE", &trigger.queue)
            .env("FERRY_TRIGGER_DATA", &trigger.trigger_data)
            .env("FERRY_USER_DATA", &trigger.user_data)
            .stdin(Stdio::null())
            .spawn()
            .map_err(|fault| unstartable(format!("{name:?} cannot be started ({fault})")))?;
        Ok(Self {
            name: name.clone(),
            child,
            background: ends_command || ends_environment,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for its end, and returns how it failed. It is sent SIGTERM if `stop` resolves first.
    pub async fn finish(mut self, stop: impl Future) -> Option<String> {
        let ended = tokio::select! {
            ended = self.child.wait() => ended,
            _ = stop => {
                // Until it has been waited for, its id cannot pass to another process.
                let pid = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
                pid.map(|pid| kill_process(pid, Signal::TERM));
                self.child.wait().await
            }
        };
        let how = match ended.map(|status| (status.code(), status.signal())) {
            Ok((Some(0), _)) => return None,
            Ok((Some(code), _)) => format!("exited with code {code}"),
            Ok((None, signal)) => format!("was ended by signal {}", signal.unwrap_or_default()),
            Err(fault) => format!("cannot be waited for ({fault})"),
        };
        Some(format!("{:?} {how}", self.name))
    }
}

/// Also says whether an unquoted `&` ended the text.
fn words(text: &str) -> Option<(Vec<String>, bool)> {
    match text.trim_end().strip_suffix('&').and_then(shlex::split) {
        Some(words) => Some((words, true)),
        None => Some((shlex::split(text)?, false)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_words_and_only_a_bare_final_ampersand_means_anything() {
        for (text, expected, background) in [
            (
                r#"'/opt/my app' "a b" $HOME;*"#,
                &["/opt/my app", "a b", "$HOME;*"][..],
                false,
            ),
            ("a & b &", &["a", "&", "b"], true),
            ("a&", &["a"], true),
            (" & ", &[], true),
            ("a '&'", &["a", "&"], false),
            (r"a \&", &["a", "&"], false),
        ] {
            let (words, ended) = words(text).unwrap();
            assert_eq!(words, expected);
            assert_eq!(ended, background, "{text}");
        }
        assert_eq!(words("'open &"), None);
    }
}
