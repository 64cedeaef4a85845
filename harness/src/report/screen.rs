//! The one screen that progress bars and printed lines share.

use std::{
    io::{self, Write},
    sync::LazyLock,
};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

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

pub(crate) fn is_live() -> bool {
    !BARS.is_hidden()
}

/// Prints above the bars. A closed pipe is no reason to give up a run, whose reports are files.
pub(crate) fn print(line: &str) {
    BARS.suspend(|| writeln!(io::stdout(), "{line}").ok());
}

/// As [`print`], on standard error.
pub(crate) fn remark(line: &str) {
    if cfg!(test) {
        // The test harness captures only what the macros print.
        return eprintln!("{line}");
    }
    BARS.suspend(|| writeln!(io::stderr(), "{line}").ok());
}
