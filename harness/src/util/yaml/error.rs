//! Turns the parser's typed errors into messages that name the line and the cause.

use serde_path_to_error::{Path, Segment};
use serde_saphyr::{
    Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter, budget::BudgetBreach,
    granit_parser::ErrorKind,
};

use super::parser::MAX_DEPTH;
use crate::text;

pub(super) const NO_TAGS: &str = "`!` tags are not supported; quote a value that starts with `!`";
const TOO_MANY_ALIASES: &str = "aliases expand to a document that is larger than the limit";

/// Why YAML could not be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct YamlError {
    /// The line of the error, counted from 1, if it is known.
    pub line: Option<usize>,
    /// The cause.
    pub message: String,
}

impl YamlError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    pub(super) fn on_line(line: usize, message: &str) -> Self {
        Self {
            line: Some(line),
            ..Self::new(message)
        }
    }

    /// `path` leads to the value that could not be deserialized.
    pub(super) fn from_parser(
        error: &Error,
        source: &str,
        max_entries: usize,
        path: Option<Path>,
    ) -> Self {
        let line = error
            .location()
            .and_then(|at| usize::try_from(at.line()).ok());
        if let Some(mistake) = line.and_then(|line| pasting_mistake(source, line)) {
            return mistake;
        }
        let mut error = error;
        while let Error::AliasError { error: cause, .. } = error {
            error = cause;
        }
        let message =
            describe_syntax(error, max_entries).unwrap_or_else(|| describe_value(error, path));
        Self { line, message }
    }
}

pub(super) fn too_large(max_entries: usize) -> String {
    format!("the YAML is larger than the limit of about {max_entries} keys and items")
}

/// Describes an error in the YAML itself, or a limit. Neither needs a path, which may be very long.
fn describe_syntax(error: &Error, max_entries: usize) -> Option<String> {
    let too_deep = || format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
    Some(match error {
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => too_deep(),
            BudgetBreach::Nodes { .. } => too_large(max_entries),
            _ => TOO_MANY_ALIASES.to_owned(),
        },
        Error::AliasReplayLimitExceeded { .. } => TOO_MANY_ALIASES.to_owned(),
        // An alias within its own anchor would nest without end.
        Error::RecursiveReferencesRequireWeakTypes { .. } => too_deep(),
        Error::ExternalMessage { source, .. } if is_too_deep(source) => too_deep(),
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("the key `{key}` is given twice")
        }
        Error::UnknownAnchor { .. } => "unknown anchor".to_owned(),
        Error::MergeValueNotMapOrSeqOfMaps { .. } => {
            "`<<` merges a mapping or a list of mappings".to_owned()
        }
        Error::UnsupportedTag { .. } => NO_TAGS.to_owned(),
        Error::NonFiniteFloat { .. } => "a number must be finite".to_owned(),
        Error::ExternalMessage { .. } => UserMessageFormatter.format_message(error).into_owned(),
        _ => return None,
    })
}

/// Describes a value that does not fit its type, after its path, such as `expectedFailures[0].step`.
fn describe_value(error: &Error, path: Option<Path>) -> String {
    let mut segments: Vec<_> = path.iter().flatten().collect();
    let message = match error {
        Error::SerdeUnknownField {
            field: key,
            expected,
            ..
        }
        | Error::SerdeUnknownVariant {
            variant: key,
            expected,
            ..
        } => {
            segments.pop_if(|last| last.to_string() == *key);
            format!("unknown key `{key}`; {}", text::suggestion(key, expected))
        }
        Error::InvalidBooleanStrict { .. } => "expected `true` or `false`".to_owned(),
        Error::InvalidScalar { ty, .. } => format!("expected a value of type {ty}"),
        Error::Unexpected { expected, .. } => match *expected {
            "mapping start" => "expected a mapping".to_owned(),
            "sequence start" => "expected a list".to_owned(),
            other => format!("expected a {other}"),
        },
        _ => UserMessageFormatter.format_message(error).into_owned(),
    };
    let show = |segment: &Segment| match segment {
        Segment::Unknown => String::new(),
        Segment::Seq { .. } => segment.to_string(),
        _ => format!(".{segment}"),
    };
    match String::from_iter(segments.into_iter().map(show)).trim_start_matches('.') {
        "" => message,
        path => format!("{path}: {message}"),
    }
}

fn is_too_deep(source: &ExternalMessageSource) -> bool {
    matches!(source, ExternalMessageSource::Parser(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded))
}

/// Recognises what comes with text pasted from a web page or a chat, for an error on this line.
fn pasting_mistake(source: &str, line: usize) -> Option<YamlError> {
    // The parser notices a no-break space only on a later line.
    let no_break = source.lines().take(line).position(|line| {
        line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
    });
    if let Some(index) = no_break {
        let message = "this line has a no-break space where YAML needs a plain one";
        return Some(YamlError::on_line(index + 1, message));
    }
    let content = source.lines().nth(line.checked_sub(1)?)?;
    let message = if content.trim_start_matches(' ').starts_with('\t') {
        "YAML is indented with spaces, and this line has a tab"
    } else if content.starts_with("```") {
        "this is a Markdown fence, not YAML; remove the line"
    } else {
        return None;
    };
    Some(YamlError::on_line(line, message))
}
