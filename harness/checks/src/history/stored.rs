//! Writes and reads `history.jsonl`, which has a header and then one line for each write.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Entry, History, MAX_ENTRIES};
use crate::{Kind, Object, kind};

/// The name of the history in a scenario's evidence.
pub const FILE: &str = "history.jsonl";
/// The name of the file beside it, which has the last version of each object.
pub const OBJECTS_FILE: &str = "objects.yaml";
const FORMAT_VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 30;
/// etcd holds no object above 1.5 MiB.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// A history file is missing, damaged or too large.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the history {}{}: {problem}", .path.display(), .line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct UnreadableHistory {
    path: PathBuf,
    line: Option<usize>,
    problem: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
    /// After this revision the writes of some kinds may be missing, so later ones are not checked.
    complete_through: u64,
    restarts: Vec<u64>,
    /// How many lines follow.
    #[serde(default)]
    writes: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    revision: u64,
    at: Timestamp,
    deleted: bool,
    by_harness: bool,
    object: Arc<Value>,
}

/// Whether a kind goes into the file. Events have a file of their own, and Secrets are never saved.
/// No invariant reads a discovered kind.
pub fn is_stored(kind: Kind) -> bool {
    kind != kind::EVENT && kind != kind::SECRET && !kind.is_discovered()
}

/// Serializes a history that is complete up to the revision `complete_through`.
pub fn to_text(history: &History, complete_through: u64) -> serde_json::Result<String> {
    let stored = || history.entries.iter().filter(|entry| is_stored(entry.kind));
    let mut text = serde_json::to_string(&Header {
        writes: Some(stored().count()),
        format_version: FORMAT_VERSION,
        restarts: history.restarts.clone(),
        complete_through,
    })?;
    for entry in stored() {
        text.push('\n');
        text += &serde_json::to_string(&Line {
            revision: entry.revision,
            at: entry.at,
            deleted: entry.deleted,
            by_harness: history.own_writes.contains(&entry.revision),
            object: entry.object.clone(),
        })?;
    }
    Ok(text + "\n")
}

/// Reads a history, and drops the writes after the revision up to which it is complete.
pub fn read(path: &Path) -> Result<History, UnreadableHistory> {
    let unreadable = |line, problem| UnreadableHistory {
        path: path.to_owned(),
        line,
        problem,
    };
    let file = open(path).map_err(|error| unreadable(None, error.to_string()))?;
    let mut lines = Lines {
        reader: BufReader::new(file),
        number: 0,
    };
    let (header, mut history) =
        parse(&mut lines).map_err(|problem| unreadable(Some(lines.number), problem))?;
    if let Some(problem) = missing_writes(&header, &history, path) {
        return Err(unreadable(None, format!("it is cut short: {problem}")));
    }
    history
        .entries
        .retain(|entry| entry.revision <= header.complete_through);
    Ok(history)
}

fn read_objects(path: &Path) -> Option<Vec<Value>> {
    let file = File::open(path).ok()?.take(MAX_LINE_BYTES);
    let documents = serde_yaml::Deserializer::from_reader(file);
    let objects = documents.map(|document| Value::deserialize(document).ok());
    objects
        .filter(|object| *object != Some(Value::Null))
        .collect()
}

/// Describes what a truncated file lacks. If the header has no count of writes, the history is
/// compared with the objects file.
fn missing_writes(header: &Header, history: &History, path: &Path) -> Option<String> {
    let found = history.entries.len();
    if let Some(expected) = header.writes {
        return (found < expected).then(|| format!("it has {found} of its {expected} writes"));
    }
    let objects = Some(path.with_file_name(OBJECTS_FILE))
        .filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
        .and_then(|file| read_objects(&file));
    let Some(objects) = objects else {
        return (found == 0).then(|| "it has only its header".to_owned());
    };
    let written: HashSet<_> = (history.entries.iter())
        .map(|entry| entry.object.revision())
        .collect();
    let lost = objects
        .iter()
        .find(|object| !written.contains(&object.revision()))?;
    Some(format!(
        "it lacks the last write of {} {} that {OBJECTS_FILE} shows",
        lost["kind"].text(),
        lost.name()
    ))
}

fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    File::open(path)
}

fn parse(lines: &mut Lines) -> Result<(Header, History), String> {
    let header: Value = lines.next()?.ok_or("it is empty")?;
    if let Some(found) = header["formatVersion"]
        .as_u64()
        .filter(|found| *found > FORMAT_VERSION)
    {
        return Err(format!(
            "it has format version {found}, and this program reads version {FORMAT_VERSION}"
        ));
    }
    let header: Header = serde_json::from_value(header).map_err(|error| error.to_string())?;
    let mut history = History {
        restarts: header.restarts.clone(),
        ..History::default()
    };
    while let Some(line) = lines.next::<Line>()? {
        if lines.number > MAX_ENTRIES + 1 {
            return Err(format!(
                "it has more than the limit of {MAX_ENTRIES} writes"
            ));
        }
        if history
            .entries
            .last()
            .is_some_and(|last| last.revision > line.revision)
        {
            return Err("its revisions are out of order".to_owned());
        }
        if line.by_harness {
            history.own_writes.insert(line.revision);
        }
        let name = line.object["kind"].text();
        history.entries.push(Entry {
            kind: Kind::named(name).ok_or_else(|| format!("unknown kind `{name}`"))?,
            revision: line.revision,
            at: line.at,
            deleted: line.deleted,
            object: line.object,
        });
    }
    Ok((header, history))
}

struct Lines {
    reader: BufReader<File>,
    number: usize,
}

impl Lines {
    fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, String> {
        self.number += 1;
        let mut line = Vec::new();
        let mut limited = self.reader.by_ref().take(MAX_LINE_BYTES);
        match limited
            .read_until(b'\n', &mut line)
            .map_err(|error| error.to_string())? as u64
        {
            0 => Ok(None),
            MAX_LINE_BYTES => Err(format!(
                "the line is longer than the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            )),
            _ => serde_json::from_slice(&line).map_err(|error| error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    const HEADER: &str = r#"{"formatVersion":1,"completeThrough":9,"restarts":[]}"#;

    fn read_text(text: &str) -> Result<History, UnreadableHistory> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn reads_back_the_complete_part_without_secrets() {
        let entry = |(kind, revision): (Kind, u64)| Entry {
            revision,
            at: Timestamp::UNIX_EPOCH,
            kind,
            deleted: revision == 3,
            object: Arc::new(json!({"kind": kind.name})),
        };
        let history = History {
            entries: [
                (kind::JOB, 1),
                (kind::SECRET, 2),
                (kind::POD, 3),
                (kind::JOB, 4),
            ]
            .map(entry)
            .into(),
            own_writes: [1].into(),
            restarts: vec![2],
            ..History::default()
        };
        let read = read_text(&to_text(&history, 3).unwrap()).unwrap();
        let entries: Vec<_> = read
            .entries
            .iter()
            .map(|entry| (entry.kind, entry.deleted))
            .collect();
        assert_eq!(entries, [(kind::JOB, false), (kind::POD, true)]);
        assert_eq!(
            (read.own_writes, read.restarts),
            (history.own_writes, history.restarts)
        );
    }

    #[rstest]
    #[case("", ":1: it is empty")]
    #[case(r#"{"formatVersion": 2}"#, ":1: it has format version 2")]
    #[case("HEADER\n{\"revision\":1,\"at", ":2: EOF")]
    #[case(
        "HEADER\nWRITE 2 Job\nWRITE 1 Job",
        ":3: its revisions are out of order"
    )]
    #[case("HEADER", "cut short: it has only its header")]
    #[case(
        "{\"formatVersion\":1,\"completeThrough\":9,\"restarts\":[],\"writes\":2}\nWRITE 1 Job",
        "cut short: it has 1 of its 2 writes"
    )]
    #[case("HEADER\nWRITE 2 Jab", ":2: unknown kind `Jab`")]
    fn an_error_names_the_damaged_line(#[case] text: &str, #[case] expected: &str) {
        let write = r#"{"revision":$1,"at":"2026-01-01T00:00:00Z","deleted":false,"byHarness":false,"object":{"kind":"$2"}}"#;
        let text = regex::Regex::new(r"WRITE (\d) (\w+)")
            .unwrap()
            .replace_all(text, write)
            .replace("HEADER", HEADER);
        let error = read_text(&text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }

    #[rstest]
    #[case(MAX_BYTES + 1, "larger than the limit")]
    #[case(MAX_LINE_BYTES + 1, "longer than the limit")]
    fn sizes_are_limited(#[case] bytes: u64, #[case] expected: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(bytes).unwrap();
        assert!(
            read(file.path())
                .unwrap_err()
                .to_string()
                .contains(expected)
        );
    }
}
