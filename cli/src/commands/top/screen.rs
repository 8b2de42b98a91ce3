//! The terminal's whole screen, which is given back as it was.

use std::io::{self, IsTerminal, Read, Write};

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::sync::oneshot;

/// The other screen, without a cursor or wrapped lines.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub struct Screen {
    keyboard: Option<Termios>,
}

impl Screen {
    /// With what tells that q was pressed. `None` if the output is not a terminal.
    pub fn take() -> Option<(Self, oneshot::Receiver<()>)> {
        io::stdout().is_terminal().then_some(())?;
        let (keyboard, (pressed, quit)) = (tcgetattr(io::stdin()).ok(), oneshot::channel());
        if let Some(mut settings) = keyboard.clone() {
            settings.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &settings);
            std::thread::spawn(move || {
                let mut keys = io::stdin().lock().bytes().map_while(Result::ok);
                keys.any(|key| key.eq_ignore_ascii_case(&b'q'))
                    .then(|| pressed.send(()))
            });
        }
        write(ENTER);
        Some((Self { keyboard }, quit))
    }

    pub fn rows(&self) -> usize {
        let rows = tcgetwinsize(io::stdout()).ok().map(|size| size.ws_row);
        rows.filter(|rows| *rows > 0).unwrap_or(24).into()
    }

    pub fn draw(&self, text: &str) {
        let lines = Vec::from_iter(
            text.lines()
                .take(self.rows())
                .map(|line| format!("\x1b[2K{line}")),
        );
        write(&format!("\x1b[H{}\x1b[0J", lines.join("\n")));
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        write(LEAVE);
        if let Some(settings) = &self.keyboard {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, settings);
        }
    }
}

fn write(text: &str) {
    let mut output = io::stdout().lock();
    drop(
        output
            .write_all(text.as_bytes())
            .and_then(|()| output.flush()),
    );
}
