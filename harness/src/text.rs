//! Reads text files, and makes text safe to show.

mod credentials;

use std::{fs::File, io::Read, path::Path};

pub use credentials::{HIDDEN, MIN_SECRET_BYTES, without_credentials};
pub(crate) use credentials::{
    json_without_credentials, remember_credential, remember_credentials_in,
};

/// The largest file that is read. A release's manifests take about 2 MiB.
pub const MAX_BYTES: usize = 16 << 20;

/// A feature file or a fixture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The name by which messages and reports refer to it.
    pub path: String,
    /// Its content.
    pub text: String,
}

/// Why a file cannot be read as text.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// The file cannot be opened or read.
    #[error("cannot read {name}: {cause}")]
    Unreadable {
        /// The file's name.
        name: String,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// The file is larger than [`MAX_BYTES`].
    #[error("{name} is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge {
        /// The file's name.
        name: String,
    },
    /// The file has bytes that are not text.
    #[error("{name}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8")]
    Encoding {
        /// The file's name.
        name: String,
        /// The line of the first such byte, counted from 1.
        line: usize,
    },
    /// The text has NUL characters, as UTF-16 without a byte-order mark does when read as UTF-8.
    #[error(
        "{name}:{line}: this is not UTF-8 text, and may be UTF-16 without a byte-order mark; save the file as UTF-8"
    )]
    Nul {
        /// The file's name.
        name: String,
        /// The line of the first NUL, counted from 1.
        line: usize,
    },
}

/// Reads a file as [`decode`] does.
pub fn read(path: impl AsRef<Path>) -> Result<String, TextError> {
    let name = path.as_ref().display().to_string();
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => decode(&name, &bytes),
        Err(cause) => Err(TextError::Unreadable { name, cause }),
    }
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and ends every line with `\n` alone.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, TextError> {
    let name = name.to_owned();
    if bytes.len() > MAX_BYTES {
        return Err(TextError::TooLarge { name });
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = normalise(&text);
    let line_with = |character| Some(text.lines().position(|line| line.contains(character))? + 1);
    if let Some(line) = line_with('\0') {
        return Err(TextError::Nul { name, line });
    }
    if is_malformed {
        let line = line_with(char::REPLACEMENT_CHARACTER).unwrap_or(1);
        return Err(TextError::Encoding { name, line });
    }
    Ok(text)
}

/// Removes byte-order marks and ends every line with `\n`. Files joined with `cat` can have a mark
/// on a later line too.
pub(crate) fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n")
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a, S: AsRef<str> + ?Sized + 'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a S>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    let allowed = (length / 3).max(1);
    candidates
        .into_iter()
        .map(AsRef::as_ref)
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Reads a label that is written as `KEY=VALUE`.
pub(crate) fn label(text: &str) -> Result<(String, String), String> {
    let is_plain = |part: &str| {
        let is_inner = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        part.chars().all(is_inner) && part.trim_matches(['-', '_', '.']) == part
    };
    let is_valid = |(key, value): &(&str, &str)| {
        let mut parts = key.splitn(2, '/');
        parts.all(|it| !it.is_empty() && is_plain(it)) && is_plain(value) && value.len() <= 63
    };
    let label = text.trim().split_once('=').filter(is_valid);
    let label = label.map(|(key, value)| (key.to_owned(), value.to_owned()));
    label.ok_or_else(|| format!("`{text}` is not a label such as example.com/managed=true"))
}

/// The end of an error message about an unknown `word`: the nearest candidate, or else all of them.
pub fn suggestion(word: &str, candidates: &[&str]) -> String {
    match nearest(word, candidates) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None => format!("expected one of `{}`", candidates.join("`, `")),
    }
}

/// Makes untrusted text safe to show. The result has no credentials, and cannot control a terminal
/// or break XML 1.0.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in without_credentials(&console::strip_ansi_codes(text))
        .replace("\r\n", "\n")
        .chars()
    {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let forbidden = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        if (reorders || forbidden) && !matches!(character, '\n' | '\t') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// As [`printable`], on a single line.
pub fn one_line(text: &str) -> String {
    printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Validates a container image reference, so that no program can mistake it for an option.
pub fn image(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    (text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "._-/:@".contains(c)))
        .then(|| text.to_owned())
        .ok_or("expected an image such as example.com/kueue:v1")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    const CLEAN: &str = "name: café\nsize: 1\n";

    fn as_utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[rstest]
    fn every_usual_way_of_saving_gives_the_same_text(#[values("\n", "\r\n", "\r")] line_end: &str) {
        let plain = CLEAN.replace('\n', line_end);
        let marked = format!("\u{feff}{plain}");
        let little = as_utf16(&marked, u16::to_le_bytes);
        let big = as_utf16(&marked, u16::to_be_bytes);
        for bytes in [plain.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode("f", bytes).unwrap(), CLEAN);
        }
    }

    #[test]
    fn utf16_without_a_mark_is_refused_with_advice() {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(
                decode("f", &as_utf16(CLEAN, bytes))
                    .unwrap_err()
                    .to_string(),
                "f:1: this is not UTF-8 text, and may be UTF-16 without a byte-order mark; save the file as UTF-8"
            );
        }
    }

    #[rstest]
    #[case::latin_1(b"a\r\ncaf\xe9\n", 2)]
    #[case::binary(b"ab\n\n\0", 3)]
    #[case::cut_utf16(b"\xff\xfea\0\n\0b", 2)]
    #[case::utf32(b"\xff\xfe\0\0a\0\0\0", 1)]
    fn other_bytes_are_refused_with_their_line(#[case] bytes: &[u8], #[case] line: usize) {
        let error = decode("f", bytes).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("f:{line}: this is not UTF-8")),
            "{error}"
        );
    }

    #[test]
    fn an_oversized_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_BYTES as u64 + 1).unwrap();
        assert!(matches!(read(file.path()), Err(TextError::TooLarge { .. })));
    }

    #[rstest]
    #[case("comand", Some("command"))]
    #[case("NAME", Some("name"))]
    #[case("nmae", Some("name"))]
    #[case("wait_for_ready", Some("waitForReady"))]
    #[case("colour", None)]
    fn finds_the_nearest_word(#[case] word: &str, #[case] expected: Option<&str>) {
        assert_eq!(nearest(word, ["name", "command", "waitForReady"]), expected);
    }

    #[rstest]
    #[case("\x1b[31mred\x1b[0m", "red")]
    #[case("a\rb\x07", "a\\rb\\u{7}")]
    #[case("a\u{202e}b", "a\\u{202e}b")]
    #[case("é\t<b>\r\n", "é\t<b>\n")]
    fn control_characters_are_made_visible(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(printable(text), expected);
    }

    proptest! {
        #[test]
        fn decoded_text_has_no_carriage_return_or_nul(bytes in prop::collection::vec(prop::sample::select(b"a\r\n\0\xfe\xff".as_slice()), 0..6)) {
            prop_assert!(!decode("f", &bytes).unwrap_or_default().contains(['\r', '\0']));
        }
    }
}
