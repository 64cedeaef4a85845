//! Handles a command line that does not parse, so that no earlier pass stays in its report folder.

use std::{env, ffi::OsString, os::unix::ffi::OsStrExt, path::PathBuf};

use super::options::{DEFAULT_OUT, OUT_VARIABLE};
use crate::{
    exit::Exit,
    report::{self, ReportError},
    text,
    util::screen,
};

/// Prints clap's error or help text. After an error, it also clears the report folders that the
/// command would have written. `arguments` excludes the program's name.
pub fn refuse(error: &clap::Error, arguments: &[OsString]) -> Exit {
    // Errors quote values and help quotes the environment, so either can contain a credential.
    let plain = error.render().to_string();
    match text::without_credentials(&plain) {
        shown if shown == plain => _ = error.print(),
        shown if error.use_stderr() => screen::remark(shown.trim_end()),
        shown => screen::print(shown.trim_end()),
    }
    if !error.use_stderr() {
        return Exit::Conformant;
    }
    for out in folders(arguments) {
        if let Err(error @ ReportError::Unwritable { .. }) = report::remove_earlier(&out) {
            screen::complain(&error);
        }
    }
    Exit::BadInput
}

/// Finds the report folders. clap stops at its first error, so `--out` is parsed by hand.
fn folders(arguments: &[OsString]) -> Vec<PathBuf> {
    let (mut named, mut others, mut is_option) = (Vec::new(), Vec::new(), true);
    let mut words = arguments.iter().map(|word| word.as_bytes()).peekable();
    while let Some(word) = words.next() {
        match word {
            _ if !is_option => others.push(word),
            b"--" => is_option = false,
            b"--help" | b"-h" => return Vec::new(),
            b"--out" => named.extend(words.next_if(|value| !value.starts_with(b"-"))),
            _ if word.starts_with(b"-") => named.extend(word.strip_prefix(b"--out=")),
            _ => others.push(word),
        }
    }
    let path = |word: &&[u8]| PathBuf::from(std::ffi::OsStr::from_bytes(word));
    let mut named: Vec<_> = named.iter().filter(|it| !it.is_empty()).map(path).collect();
    match others.split_first() {
        Some((&(b"run" | b"explore" | b"rehearse"), _)) if named.is_empty() => {
            let variable = env::var_os(OUT_VARIABLE).filter(|out| !out.is_empty());
            vec![variable.unwrap_or(DEFAULT_OUT.into()).into()]
        }
        Some((&(b"run" | b"explore" | b"rehearse"), _)) => named,
        Some((&b"report", inputs)) => {
            let inputs: Vec<_> = inputs.iter().map(path).collect();
            named.retain(|out| report::check_inputs_are_safe(out, &inputs).is_ok());
            named
        }
        _ => Vec::new(),
    }
}
