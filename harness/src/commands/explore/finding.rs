//! A finding, which is a failure that the search has not seen before, and its feature file.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{against::Expectation, plan::Plan};
use crate::{
    evidence::own_files::{OwnFiles, has_marks},
    outcome::Failure,
    suite::{Source, draft::Keyword},
};

const FOLDER: &str = "findings";

fn findings(out: &Path) -> OwnFiles {
    OwnFiles::new(out.join(FOLDER), |root, file| {
        has_marks(&root.join(file), &["\n  # Found on ", "@id.finding."])
    })
}

#[derive(Clone)]
pub struct Finding {
    pub id: String,
    /// The target, seed and plan number that produced the finding.
    pub origin: String,
    pub plan: Plan,
    /// For a difference between two targets, the step that shows it.
    pub expectation: Option<Expectation>,
    pub expected: String,
    pub seen: String,
    /// How many replays failed in the same way, and how many replays there were.
    pub replays: Option<(u32, u32)>,
}

impl Finding {
    pub fn set_failure(&mut self, failure: &Failure) {
        (self.expected, self.seen) = (failure.expected.clone(), failure.last_seen.clone());
    }

    pub fn path(&self, out: &Path) -> PathBuf {
        out.join(FOLDER).join(self.file())
    }

    fn file(&self) -> PathBuf {
        format!("{}.feature", self.id).into()
    }

    pub fn source(&self, out: &Path) -> Source {
        let mut draft = self.plan.draft(&format!("finding.{}", self.id), &self.id);
        if let Some(Expectation::Instead(_)) = self.expectation {
            draft.steps.truncate(draft.steps.len().saturating_sub(2));
        }
        if let Some(Expectation::After(step) | Expectation::Instead(step)) = &self.expectation {
            draft.steps.push((Keyword::Then, step.clone()));
        }
        draft.comments = vec![
            format!("Found on {}; {}.", self.origin, self.reproduction()),
            format!("Expected: {}", self.expected),
            format!("Seen: {}", self.seen),
        ];
        Source {
            path: self.path(out).display().to_string(),
            text: draft.text(),
        }
    }

    pub fn save(&self, out: &Path) -> io::Result<()> {
        findings(out).write(&self.file(), &self.source(out).text)
    }

    pub fn remove(&self, out: &Path) -> io::Result<()> {
        findings(out).remove(&self.file())
    }

    pub fn reproduction(&self) -> String {
        match self.replays {
            Some((failed, runs)) => format!("it failed again in {failed} of {runs} runs"),
            None => "it has not been run again".to_owned(),
        }
    }
}
