//! Terminal output, shared by progress bars and printed lines. Credentials are redacted from all of
//! it.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::LazyLock,
};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::text;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar on standard error, which is drawn only on a terminal and goes away when dropped.
pub(crate) fn bar(length: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::hidden()
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    bar.set_length(length);
    BARS.add(bar)
}

/// Whether progress bars are drawn.
pub(crate) fn is_live() -> bool {
    !BARS.is_hidden()
}

/// Prints a line above the progress bars. A closed pipe is ignored, because a run's reports are
/// files.
pub fn print(line: &str) {
    write(&format!("{line}\n")).ok();
}

/// Writes a command's output to standard output, without adding a line break.
pub fn write(page: &str) -> io::Result<()> {
    let page = text::without_credentials(page);
    BARS.suspend(|| io::stdout().write_all(page.as_bytes()))
}

/// Like [`print()`], on standard error.
pub fn remark(line: &str) {
    let line = text::without_credentials(line);
    if cfg!(test) {
        // The test harness captures only what the macros print.
        return eprintln!("{line}");
    }
    BARS.suspend(|| writeln!(io::stderr(), "{line}").ok());
}

/// Prints an error on standard error.
pub fn complain(error: &dyn Display) {
    remark(&format!("error: {}", text::printable(&error.to_string())));
}

/// Standard error, for a logger that writes each record at once. It does not wait for the bars.
pub struct Log;

impl Write for Log {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let shown = text::without_credentials(&String::from_utf8_lossy(record));
        io::stderr().write_all(shown.as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
