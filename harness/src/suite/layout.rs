//! Checks every line of a feature file before the Gherkin parser sees it.
//!
//! The result is a copy of the file with the same line numbers. It has no comments or descriptions,
//! and invalid lines are repaired, so that one mistake does not hide the others.

use super::{FileProblems, Vocabulary, tags::Tag};
use crate::text;

const STEP_KEYWORDS: [&str; 6] = ["Given", "When", "Then", "And", "But", "*"];
const FENCES: [&str; 2] = ["\"\"\"", "```"];
const HEADINGS: [(&str, Section); 9] = [
    ("Feature", Section::Feature),
    ("Rule", Section::Rule),
    ("Background", Section::Background),
    ("Scenario", Section::Scenario),
    ("Example", Section::Scenario),
    ("Scenario Outline", Section::Scenario),
    ("Scenario Template", Section::Scenario),
    ("Examples", Section::Examples),
    ("Scenarios", Section::Examples),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Section {
    Start,
    Feature,
    Rule,
    Background,
    Scenario,
    Examples,
}

/// The kind of the last line that was not blank, a comment or description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Previous {
    Heading,
    Tags,
    Step,
    Row { width: usize },
    DocString,
}

pub(super) struct Layout {
    pub lines: Vec<String>,
    pub problems: FileProblems,
}

pub(super) fn scan(text: &str, vocabulary: &Vocabulary) -> Layout {
    let mut scanner = Scanner {
        vocabulary,
        section: Section::Start,
        previous: Previous::Heading,
        open_fence: None,
        line: 0,
        problems: Vec::new(),
    };
    let lines = text.lines().map(|line| scanner.plain(line)).collect();
    if let Some((_, line)) = scanner.open_fence {
        scanner
            .problems
            .push((line, "this doc string is never closed".to_owned()));
    } else if scanner.section == Section::Start && scanner.problems.is_empty() {
        scanner
            .problems
            .push((1, "the file has no `Feature:`".to_owned()));
    } else if scanner.previous == Previous::Tags {
        scanner.report("the file ends with tags that belong to nothing");
    }
    Layout {
        lines,
        problems: scanner.problems,
    }
}

struct Scanner<'a> {
    vocabulary: &'a Vocabulary,
    section: Section,
    previous: Previous,
    /// The delimiter and first line of the doc string being read.
    open_fence: Option<(&'static str, usize)>,
    line: usize,
    problems: FileProblems,
}

impl Scanner<'_> {
    fn report(&mut self, message: impl Into<String>) {
        self.problems.push((self.line, message.into()));
    }

    /// Reports a problem, and leaves the line out.
    fn reject(&mut self, message: impl Into<String>) -> String {
        self.report(message);
        String::new()
    }

    fn takes_steps(&self) -> bool {
        matches!(self.section, Section::Background | Section::Scenario)
    }

    fn plain(&mut self, raw: &str) -> String {
        self.line += 1;
        let line = raw.trim();
        if let Some((fence, _)) = self.open_fence {
            return self.doc_string_line(raw, fence);
        }
        if line.is_empty() {
            String::new()
        } else if let Some(comment) = line.strip_prefix('#') {
            self.comment(comment)
        } else if line.starts_with('@') {
            self.tags(line)
        } else if line.starts_with('|') {
            self.row(line)
        } else if let Some(fence) = FENCES.into_iter().find(|fence| line.starts_with(fence)) {
            self.open_doc_string(&line[fence.len()..], fence)
        } else {
            self.words(line)
        }
    }

    fn comment(&mut self, comment: &str) -> String {
        match comment
            .split_once(':')
            .map(|(key, value)| (key.trim(), value.trim()))
        {
            Some(("language", language)) if self.section == Section::Start && language != "en" => {
                self.reject("the steps are in English, so the keywords must be too")
            }
            _ => String::new(),
        }
    }

    fn tags(&mut self, line: &str) -> String {
        let mut valid = Vec::new();
        for word in line
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'))
        {
            match word
                .strip_prefix('@')
                .filter(|tag| !tag.is_empty() && !tag.contains('@'))
            {
                None => self.report(format!(
                    "`{word}` is not a tag: each starts with `@`, and spaces separate them"
                )),
                Some(tag) => {
                    if let Err(problem) = Tag::parse(tag, &self.vocabulary.capabilities) {
                        self.report(problem);
                    }
                    valid.push(word);
                }
            }
        }
        self.previous = Previous::Tags;
        valid.join(" ")
    }

    fn row(&mut self, line: &str) -> String {
        let (mut cells, closed) = cells(line);
        let width = match self.previous {
            Previous::Row { width } => width,
            Previous::Step => cells.len(),
            Previous::Heading if self.section == Section::Examples => cells.len(),
            _ => return self.reject("a table belongs directly below a step or `Examples:`"),
        };
        if !closed {
            self.report("a table row ends with `|`");
        } else if cells.len() != width {
            self.report(format!(
                "this row has {} cells, and the table's first row has {width}",
                cells.len()
            ));
        }
        self.previous = Previous::Row { width };
        cells.resize(width, String::new());
        format!("| {} |", cells.join(" | "))
    }

    fn open_doc_string(&mut self, media_type: &str, fence: &'static str) -> String {
        if media_type.contains(fence) {
            return self.reject(format!(
                "the text of a doc string starts on the line after {fence}"
            ));
        }
        if self.previous != Previous::Step {
            self.report("a doc string belongs directly below a step");
        } else if media_type.trim().contains([' ', ':']) {
            self.report(format!(
                "the text of a doc string starts on the line after {fence}"
            ));
        }
        self.open_fence = Some((fence, self.line));
        self.previous = Previous::DocString;
        fence.to_owned()
    }

    fn doc_string_line(&mut self, raw: &str, fence: &str) -> String {
        if raw.trim() == fence {
            self.open_fence = None;
            fence.to_owned()
        } else if raw.contains(fence) {
            self.reject(format!(
                "{fence} ends a doc string, and needs a line of its own"
            ))
        } else {
            raw.to_owned()
        }
    }

    fn words(&mut self, line: &str) -> String {
        let (first_word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let rest = rest.trim();
        if STEP_KEYWORDS.contains(&first_word) {
            return self.step(first_word, rest);
        }
        if let Some((written, name)) = line.split_once(':')
            && let Some(keyword) =
                text::nearest(written.trim(), HEADINGS.map(|(keyword, _)| keyword))
        {
            if keyword != written {
                self.report(format!(
                    "`{written}:` is not a keyword; did you mean `{keyword}:`?"
                ));
            }
            return self.heading(keyword, name);
        }
        // In a description, a sentence may well start with "Scenarios".
        let in_description = matches!(self.section, Section::Feature | Section::Rule)
            && self.previous != Previous::Tags;
        let mut keywords = HEADINGS.iter().rev().map(|&(keyword, _)| keyword);
        if let Some((keyword, name)) =
            keywords.find_map(|keyword| Some((keyword, line.strip_prefix(keyword)?)))
            && (name.is_empty() || name.starts_with(' ') && !in_description)
        {
            self.report(format!("`{keyword}` needs a colon after it"));
            return self.heading(keyword, name);
        }
        match self.section {
            Section::Start if self.problems.is_empty() => self.reject("expected `Feature:`"),
            Section::Start => String::new(),
            Section::Examples => self.reject("expected a table row, or the next scenario"),
            _ if self.previous == Previous::Tags => {
                self.reject("expected `Scenario:` after the tags")
            }
            Section::Feature | Section::Rule => String::new(),
            Section::Background | Section::Scenario => self.stray_step(line, first_word, rest),
        }
    }

    fn heading(&mut self, keyword: &str, name: &str) -> String {
        let section = HEADINGS
            .iter()
            .find(|heading| heading.0 == keyword)
            .map_or(self.section, |heading| heading.1);
        match (self.section, section) {
            (Section::Start, Section::Feature) => {}
            (Section::Start, _) => self.report("expected `Feature:` before this"),
            (_, Section::Feature) => return self.reject("a file holds only one `Feature:`"),
            (Section::Feature | Section::Rule, Section::Background)
                if self.previous == Previous::Tags =>
            {
                self.report("`Background:` takes no tags");
            }
            (Section::Feature | Section::Rule, Section::Background)
            | (Section::Scenario | Section::Examples, Section::Examples) => {}
            (_, Section::Background) => {
                self.report("`Background:` comes once, before the scenarios")
            }
            (_, Section::Examples) => {
                self.report("`Examples:` belongs below the steps of a `Scenario Outline:`")
            }
            _ => {}
        }
        self.section = section;
        self.previous = Previous::Heading;
        format!("{keyword}: {}", name.trim())
    }

    fn step(&mut self, keyword: &str, text: &str) -> String {
        if !self.takes_steps() {
            return self.reject(format!(
                "a line that starts with `{keyword}` is a step, and belongs in a `Background:` or `Scenario:`; reword it if it is description"
            ));
        }
        if self.previous == Previous::Tags {
            self.report("a step takes no tags; is `Scenario:` missing?");
        }
        self.previous = Previous::Step;
        if text.is_empty() {
            self.report(format!("`{keyword}` has no step after it"));
            return format!("{keyword} nothing");
        }
        // Text pasted from a web page has no-break spaces, which would make its step unknown for no
        // visible reason.
        format!("{keyword} {}", text.replace('\u{a0}', " "))
    }

    /// A line among steps that starts with no keyword.
    fn stray_step(&mut self, line: &str, first_word: &str, rest: &str) -> String {
        let nearest = self.vocabulary.nearest;
        if let Some(keyword) = text::nearest(first_word, &STEP_KEYWORDS[..5]) {
            self.report(format!(
                "`{first_word}` is not a keyword; did you mean `{keyword}`? The nearest known step is: {}",
                nearest(rest)
            ));
            return self.step(keyword, rest);
        }
        self.report(format!(
            "a step starts with Given, When, Then, And or But, and a comment with `#`. The nearest known step is: {}",
            nearest(line)
        ));
        self.step("And", line)
    }
}

/// The cells of a row, escaped as the parser wants them, and whether the row ends with `|`.
fn cells(row: &str) -> (Vec<String>, bool) {
    let (mut cells, mut cell) = (Vec::new(), String::new());
    let mut characters = row.chars().skip(1).peekable();
    while let Some(character) = characters.next() {
        match character {
            '|' => cells.push(std::mem::take(&mut cell).trim().to_owned()),
            // Gherkin keeps a backslash that escapes nothing, but the parser refuses it.
            '\\' => cell.extend([
                '\\',
                characters
                    .next_if(|next| matches!(next, 'n' | '|' | '\\'))
                    .unwrap_or('\\'),
            ]),
            other => cell.push(other),
        }
    }
    let closed = cell.is_empty() && !cells.is_empty();
    if !closed {
        cells.push(cell);
    }
    (cells, closed)
}
