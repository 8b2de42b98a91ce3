use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts bytes on standard error, if that is a terminal. Dropping it clears its line.
pub fn bar(doing: &'static str, total_bytes: Option<u64>) -> ProgressBar {
    let template = match total_bytes {
        Some(_) => "{msg} [{wide_bar}] {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
        None => "{msg} [{spinner}] {bytes}, {bytes_per_sec}, {elapsed}",
    };
    let to_and_fro = [0, 2, 4, 6, 8, 6, 4, 2, 0].map(|at| format!("{:11}", " ".repeat(at) + "<=>"));
    let style = ProgressStyle::with_template(template)
        .expect("both templates are well formed")
        .progress_chars("=> ")
        .tick_strings(&to_and_fro.each_ref().map(String::as_str));
    total_bytes
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
