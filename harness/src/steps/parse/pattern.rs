//! The patterns that step definitions are written in.
//!
//! `{…}` is an argument, `[…]` is optional, `<a|b>` is a choice, and `(s)` or `(es)` is a plural
//! ending that may be left out. All other text stands for itself.

const QUOTED: &str = r#""([^"]+)""#;

/// Each argument, with its regular expression and an example that matches it.
const ARGUMENTS: &[(&str, &str, &str)] = &[
    ("name", QUOTED, r#""a""#),
    ("text", QUOTED, r#""a""#),
    ("count", r"(\d+)", "1"),
    ("version", r"(v?\d[\d.]*)", "1"),
    ("duration", r"(\d+ ?[a-z]+)", "1 second"),
    ("amounts", r"(\S+ \S+(?: and \S+ \S+)*)", "1 cpu"),
    ("condition", r"(\S+)", "Ready=True"),
    (
        "object",
        r#"((?:[A-Z]\w+|(?:the|every|some) \w+ of|pod \d+ of) "[^"]+"(?: on worker "[^"]+")?)"#,
        r#"Job "a""#,
    ),
];

/// Each optional part doubles the number of examples, so it needs a limit.
const MAX_EXAMPLES: usize = 1000;

/// Why a step's pattern is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PatternError {
    /// Gherkin trims a step's text, so no step could match.
    #[error("it is empty, or starts or ends with a space")]
    Blank,
    /// A bracket has no partner, or is inside a pair that cannot hold it.
    #[error("its `{0}` has no partner, or is nested where it cannot be")]
    Unbalanced(char),
    /// The word in braces is not one of the arguments.
    #[error("`{{{0}}}` is not an argument; the arguments are {known}", known = argument_names())]
    UnknownArgument(String),
    /// One of the words in `<a|b>` is empty.
    #[error("one of its choices is empty")]
    EmptyChoice,
    /// The regular expression that it stands for is too large.
    #[error("it is too large")]
    TooLarge,
}

fn argument_names() -> String {
    Vec::from_iter(ARGUMENTS.iter().map(|(name, ..)| format!("{{{name}}}"))).join(", ")
}

/// A pattern, or a part of one.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// A regular expression without anchors, with a group for each argument and choice.
    pub expression: String,
    /// Texts that match, one for each combination of optional parts and choices.
    pub examples: Vec<String>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        if text.is_empty() || text.trim() != text {
            return Err(PatternError::Blank);
        }
        Self::sequence(text)
    }

    fn literal(text: &str) -> Self {
        Self {
            expression: regex::escape(text),
            examples: vec![text.to_owned()],
        }
    }

    fn optional(mut self) -> Self {
        self.expression = format!("(?:{})?", self.expression);
        self.examples.push(String::new());
        self
    }

    fn sequence(mut rest: &str) -> Result<Self, PatternError> {
        let mut whole = Self::literal("");
        while let Some(first) = rest.chars().next() {
            let (part, after) = Self::part(first, rest)?;
            whole.expression += &part.expression;
            let starts = whole.examples.iter();
            let longer = starts
                .flat_map(|start| part.examples.iter().map(move |end| format!("{start}{end}")));
            whole.examples = longer.take(MAX_EXAMPLES).collect();
            rest = after;
        }
        Ok(whole)
    }

    /// Reads the part at the start of `text`, and returns it with the text after it.
    fn part(first: char, text: &str) -> Result<(Self, &str), PatternError> {
        for (plural, ending) in [("(s)", "s"), ("(es)", "es")] {
            if let Some(after) = text.strip_prefix(plural) {
                return Ok((Self::literal(ending).optional(), after));
            }
        }
        let (character, rest) = text.split_at(first.len_utf8());
        let until = |close| {
            rest.split_once(close)
                .ok_or(PatternError::Unbalanced(first))
        };
        match first {
            '[' => {
                until(']').and_then(|(inner, after)| Ok((Self::sequence(inner)?.optional(), after)))
            }
            '{' => until('}').and_then(|(name, after)| Ok((Self::argument(name)?, after))),
            '<' => until('>').and_then(|(words, after)| Ok((Self::choice(words)?, after))),
            ']' | '}' | '>' => Err(PatternError::Unbalanced(first)),
            _ => Ok((Self::literal(character), rest)),
        }
    }

    fn argument(name: &str) -> Result<Self, PatternError> {
        let found = ARGUMENTS.iter().find(|(known, ..)| *known == name);
        let (_, expression, example) =
            found.ok_or_else(|| PatternError::UnknownArgument(name.to_owned()))?;
        Ok(Self {
            expression: (*expression).to_owned(),
            examples: vec![(*example).to_owned()],
        })
    }

    fn choice(words: &str) -> Result<Self, PatternError> {
        if let Some(bracket) = words.chars().find(|it| "[]{}<".contains(*it)) {
            return Err(PatternError::Unbalanced(bracket));
        }
        let examples = Vec::from_iter(words.split('|').map(str::to_owned));
        if examples.iter().any(String::is_empty) {
            return Err(PatternError::EmptyChoice);
        }
        let escaped = Vec::from_iter(words.split('|').map(regex::escape));
        Ok(Self {
            expression: format!("({})", escaped.join("|")),
            examples,
        })
    }
}
