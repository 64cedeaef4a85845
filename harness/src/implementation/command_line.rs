//! Parses a manager's command line with the syntax of Go's `flag` package.

use serde_json::{Map, Value};

use super::environment::Environment;
use kueue_conformance_checks::items;

pub const CONFIG: &str = "config";
pub const GATES: &str = "feature-gates";
const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];

#[derive(Debug, thiserror::Error)]
pub enum CommandLineError {
    #[error(
        "the manager is started by a shell script that is more than one plain command, so its arguments are unknown; give them in `command` and `args`"
    )]
    Script,
    #[error("--feature-gates has `{0}`, which is not NAME=true or NAME=false")]
    Gate(String),
    #[error("--{0} has no value")]
    NoValue(String),
}

/// One word of a command line, before and after variables are expanded.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Keeps its `$(VARIABLE)` references, so it can be shown even if their values are secret.
    pub written: String,
    pub expanded: String,
}

impl Word {
    pub fn plain(text: impl ToString) -> Self {
        Self {
            written: text.to_string(),
            expanded: text.to_string(),
        }
    }

    /// The flag's name, if the word is a flag. A negative number is not one.
    fn flag_name(&self) -> Option<&str> {
        let rest = self.expanded.strip_prefix('-')?;
        let name = rest.strip_prefix('-').unwrap_or(rest).split('=').next()?;
        name.starts_with(char::is_alphabetic).then_some(name)
    }
}

/// A flag with its value. A word that belongs to no flag has an empty name.
#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    pub name: String,
    pub words: Vec<Word>,
}

impl Flag {
    pub fn value(&self) -> Option<&str> {
        match &self.words[..] {
            [one] => Some(one.expanded.split_once('=')?.1),
            words => Some(&words.get(1)?.expanded),
        }
    }

    fn required_value(&self) -> Result<&str, CommandLineError> {
        self.value()
            .ok_or_else(|| CommandLineError::NoValue(self.name.clone()))
    }

    pub fn written(&self) -> String {
        Vec::from_iter(self.words.iter().map(|word| word.written.as_str())).join(" ")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandLine {
    /// The words before the first flag: the program, and any subcommand.
    pub program: Vec<Word>,
    pub flags: Vec<Flag>,
}

impl CommandLine {
    pub fn parse(words: impl IntoIterator<Item = Word>) -> Self {
        let mut line = Self::default();
        for word in words {
            match (word.flag_name().map(str::to_owned), line.flags.last_mut()) {
                (None, None) => line.program.push(word),
                (None, Some(last)) if !last.name.is_empty() && last.value().is_none() => {
                    last.words.push(word);
                }
                (name, _) => line.flags.push(Flag {
                    name: name.unwrap_or_default(),
                    words: vec![word],
                }),
            }
        }
        line
    }

    /// A container's `command` and `args` together, as the kubelet joins them.
    pub fn of(container: &Value, environment: &Environment) -> Result<Self, CommandLineError> {
        let word = |word: &Value| {
            let written = word
                .as_str()
                .map_or_else(|| word.to_string(), str::to_owned);
            let expanded = environment.expand(&written);
            Word { written, expanded }
        };
        let lists = [&container["command"], &container["args"]];
        let line = Self::parse(lists.into_iter().flat_map(items).map(word));
        match line.script() {
            Some(script) => Self::of_script(script),
            None => Ok(line),
        }
    }

    /// The text after `sh -c`.
    fn script(&self) -> Option<&str> {
        let program = self.program.last()?.expanded.rsplit('/').next()?;
        let mut flags = self.flags.iter().filter(|_| SHELLS.contains(&program));
        flags.find(|flag| flag.name.ends_with('c'))?.value()
    }

    fn of_script(script: &str) -> Result<Self, CommandLineError> {
        let script = script.replace("\\\n", "");
        let is_plain = !script.trim().contains(|c| ";&|<>$`(\n".contains(c));
        let words = shlex::split(&script).filter(|_| is_plain);
        let words = words.ok_or(CommandLineError::Script)?.into_iter();
        let line = Self::parse(words.skip_while(|word| word == "exec").map(Word::plain));
        match line.program.first() {
            Some(first) if !first.expanded.contains('=') => Ok(line),
            _ => Err(CommandLineError::Script),
        }
    }

    pub fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = &Flag> {
        self.flags.iter().filter(move |flag| flag.name == name)
    }

    /// The value of the last `--config`.
    pub fn config(&self) -> Result<Option<&str>, CommandLineError> {
        let last = self.named(CONFIG).next_back();
        last.map(Flag::required_value).transpose()
    }

    /// The gates of each `--feature-gates` flag, in the form of `featureGates` in a
    /// `Configuration`.
    pub fn gates(&self) -> Result<Vec<Map<String, Value>>, CommandLineError> {
        let of_flag = |flag: &Flag| {
            let items = flag.required_value()?.split(',').map(str::trim);
            items.filter(|item| !item.is_empty()).map(gate).collect()
        };
        self.named(GATES).map(of_flag).collect()
    }
}

fn gate(item: &str) -> Result<(String, Value), CommandLineError> {
    let wrong = || CommandLineError::Gate(item.to_owned());
    let (name, value) = item.split_once('=').ok_or_else(wrong)?;
    // The spellings of Go's `strconv.ParseBool`.
    let is_on = match value.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
        "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
        _ => return Err(wrong()),
    };
    Ok((name.trim().to_owned(), is_on.into()))
}
