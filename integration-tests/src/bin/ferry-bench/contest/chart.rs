//! The contest's headline figures, as bars in SVG.

use super::Score;
use crate::thousands;

const WIDTH: usize = 960;
const PANEL_WIDTH: usize = WIDTH / 2;
const PANEL_HEIGHT: usize = 150;
const ROW_HEIGHT: usize = 26;
const LABEL_WIDTH: usize = 200;
const LONGEST_BAR: f64 = 190.0;

struct Panel {
    title: &'static str,
    figure: fn(&Score) -> f64,
    shown: fn(f64) -> String,
}

/// The first score is FerryMQ's.
pub fn draw(scores: &[Score], hardware: &str) -> String {
    let panel = |title, figure, shown| Panel {
        title,
        figure,
        shown,
    };
    let panels = [
        panel("2 KiB messages a second", |it| it.long.rate, thousands),
        panel("256 B messages a second", |it| it.short.rate, thousands),
        panel(
            "Messages a second from 30 waiting producers",
            |it| it.waiting.rate,
            thousands,
        ),
        panel(
            "One at a time: median latency (lower is better)",
            |it| it.single.p50,
            |ms| format!("{ms:.2} ms"),
        ),
    ];
    let height = 2 * PANEL_HEIGHT + 60;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' \
         font-size='13' fill='#1f2933'>\n<rect width='{WIDTH}' height='{height}' fill='#fff'/>\n"
    );
    for (index, panel) in panels.iter().enumerate() {
        let (x, y) = (20 + index % 2 * PANEL_WIDTH, 28 + index / 2 * PANEL_HEIGHT);
        svg += &format!(
            "<g transform='translate({x} {y})'>\n{}</g>\n",
            panel.draw(scores)
        );
    }
    let versions = Vec::from_iter(scores.iter().map(|it| it.label.version.as_str())).join(", ");
    let notes = [
        format!(
            "Put on A to acknowledged on B. A hollow bar does not sync before it acknowledges. Versions: {versions}."
        ),
        hardware.replace('&', "&amp;").replace('<', "&lt;"),
    ];
    for (y, note) in (height - 34..).step_by(18).zip(notes) {
        svg += &format!("<text x='20' y='{y}' font-size='12' fill='#616e7c'>{note}</text>\n");
    }
    svg + "</svg>\n"
}

impl Panel {
    fn draw(&self, scores: &[Score]) -> String {
        let most = scores.iter().map(self.figure).fold(0.0, f64::max);
        let mut svg = format!(
            "<text font-weight='bold' font-size='14'>{}</text>\n",
            self.title
        );
        for (row, score) in scores.iter().enumerate() {
            let (figure, top) = ((self.figure)(score), 12 + row * ROW_HEIGHT);
            let (length, baseline) = ((figure / most * LONGEST_BAR).ceil() as usize, top + 14);
            let colour = if row == 0 { "#0b6fb8" } else { "#8795a1" };
            let fill = if score.label.syncs_before_acknowledging {
                colour
            } else {
                "none"
            };
            svg += &format!(
                "<text y='{baseline}'>{}</text>\
                 <rect x='{LABEL_WIDTH}' y='{top}' width='{length}' height='18' fill='{fill}' stroke='{colour}'/>\
                 <text x='{}' y='{baseline}'>{}</text>\n",
                score.label.name,
                LABEL_WIDTH + length + 6,
                (self.shown)(figure)
            );
        }
        svg
    }
}
