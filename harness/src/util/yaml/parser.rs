//! Calls serde-saphyr, which handles merges, duplicate keys and limits, with this program's options.

use std::{cell::Cell, thread};

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_saphyr::{
    Error, Options,
    granit_parser::{self, Event, Parser, ScalarStyle},
};

use super::error::{self, YamlError};

pub(super) const MAX_DEPTH: usize = 100;
/// A debug build needs more than a thread's usual 2 MiB of stack to reach [`MAX_DEPTH`].
const STACK_BYTES: usize = 16 << 20;

/// Parses the documents that are not empty.
pub(super) fn parse<T: DeserializeOwned + Send>(
    text: &str,
    max_entries: usize,
) -> Result<Vec<T>, YamlError> {
    if has_too_many_entries(text, max_entries) {
        return Err(YamlError::new(error::too_large(max_entries)));
    }
    // Each use of a prefix that this directive defines would be a copy of it.
    if let Some(index) = text.lines().position(|line| line.starts_with("%TAG")) {
        return Err(YamlError::on_line(index + 1, error::NO_TAGS));
    }
    let attempt = |text: &str| -> Result<Vec<WithPath<T>>, Box<Error>> {
        FAILED_PATH.set(None);
        serde_saphyr::from_str_multiple_with_options::<WithPath<T>, _>(
            text,
            options(text, max_entries),
        )
        .map_err(Box::new)
    };
    let run = || {
        let result = attempt(text).or_else(|error| match *error {
            Error::NonFiniteFloat { .. } => attempt(&quote_overflowing_numbers(text)),
            _ => Err(error),
        });
        let documents = result.map_err(|error| {
            YamlError::from_parser(&error, text, max_entries, FAILED_PATH.take())
        })?;
        Ok(documents.into_iter().map(|document| document.0).collect())
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, run);
        let parser =
            parser.map_err(|error| YamlError::new(format!("cannot start the parser: {error}")))?;
        parser
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn options(text: &str, max_entries: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            // An entry of a mapping is two nodes: its key and its value.
            max_nodes: 2 * max_entries + 1,
            // Only aliases can make the scalars this much larger than the text.
            max_total_scalar_bytes: 2 * text.len() + (1 << 20),
            // The limits above already bound all of these.
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max_entries },
        reject_unsupported_tags: true,
        // `no`, `0755`, `1_000` and `!!binary` values are text, and a text field may hold `null`.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        ignore_binary_tag_for_string: true,
        null_as_string: true,
        emit_comments: false,
        // A snippet of the source could show a credential.
        with_snippet: false,
    }
}

/// Refuses a huge file without parsing it up to the limit. Each key or item needs one of these
/// characters. Those in strings and comments are counted too.
fn has_too_many_entries(text: &str, max_entries: usize) -> bool {
    let is_separator = |pair: &&[u8]| match pair[0] {
        b',' | b':' | b'[' | b'{' | b'?' => true,
        b'-' => !pair[1].is_ascii_graphic(),
        _ => false,
    };
    let mut separators = text.as_bytes().windows(2).filter(is_separator);
    separators.nth(max_entries).is_some()
}

/// Quotes scalars such as the commit hash `12e34567`. kubectl reads them as text, but serde-saphyr
/// reads them as numbers that are too large.
fn quote_overflowing_numbers(text: &str) -> String {
    let overflows = |value: &str| value.parse().is_ok_and(f64::is_infinite);
    let options = granit_parser::options! { emit_comments: false };
    let (mut quoted, mut end) = (String::new(), 0);
    for (event, span) in Parser::new_from_str_with_options(text, options).map_while(Result::ok) {
        if let Event::Scalar(value, ScalarStyle::Plain, _, None) = event
            && overflows(&value)
            && let Some(range) = span.byte_range()
        {
            quoted.extend([&text[end..range.start], "'", &*value, "'"]);
            end = range.end;
        }
    }
    quoted + &text[end..]
}

thread_local! {
    /// Where [`WithPath`] last failed. Adding this to a generic serde error would turn that into text.
    static FAILED_PATH: Cell<Option<serde_path_to_error::Path>> = const { Cell::new(None) };
}

/// Deserializes a `T`, and leaves the path of any error in [`FAILED_PATH`].
struct WithPath<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WithPath<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_path_to_error::deserialize(deserializer)
            .map(Self)
            .map_err(|error| {
                FAILED_PATH.set(Some(error.path().clone()));
                error.into_inner()
            })
    }
}
