//! Receives the events of a run, and keeps the reports on disk accurate while it is in progress.

use std::{
    collections::HashMap,
    rc::Rc,
    time::{Duration, Instant},
};

use super::{Folder, Report, ReportError, terminal::Terminal};
use crate::outcome::{Case, CaseResult, Event, Outcome, RunInfo};

/// The cause that a report gives until [`Reporter::finish`] replaces it.
const UNFINISHED: &str = "the run has not finished, or was killed";
/// Up to this many cases, the reports are saved after each one. Larger runs save at intervals,
/// because the cost would be quadratic.
const ALWAYS_SAVED_UP_TO: usize = 20;
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// What a run prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Display {
    /// Shows live progress on a terminal, and plain lines elsewhere.
    Auto,
    /// Prints nothing.
    Quiet,
}

pub(crate) struct Reporter {
    folder: Rc<Folder>,
    run: RunInfo,
    started: jiff::Timestamp,
    clock: Instant,
    planned: Vec<Case>,
    finished: Vec<CaseResult>,
    saved: usize,
    next_save: Instant,
    terminal: Option<Terminal>,
}

impl Reporter {
    /// Writes the initial reports, in which no case has a verdict.
    pub fn open(
        folder: Rc<Folder>,
        mut run: RunInfo,
        planned: Vec<Case>,
        display: Display,
    ) -> Result<Self, ReportError> {
        for changed in std::mem::take(&mut run.overrides) {
            run.add_override(changed);
        }
        let mut reporter = Self {
            folder,
            run,
            started: jiff::Timestamp::now(),
            clock: Instant::now(),
            planned,
            finished: Vec::new(),
            saved: 0,
            next_save: Instant::now(),
            terminal: None,
        };
        reporter.save_progress()?;
        if display == Display::Auto {
            reporter.terminal = Some(Terminal::new(reporter.folder.path(), &reporter.planned));
        }
        Ok(reporter)
    }

    pub fn record(&mut self, event: Event) {
        let mut due = self.planned.len().max(self.finished.len()) <= ALWAYS_SAVED_UP_TO
            || Instant::now() >= self.next_save;
        if let Event::CaseFinished(result) = &event {
            due |= matches!(result.outcome, Outcome::Failed(_));
            self.finished.push(result.clone());
        }
        if let Event::Override(changed) = &event {
            self.run.add_override(changed.clone());
        }
        if let Event::Rehearsed(upgrades) = &event {
            self.run.upgrades.clone_from(upgrades);
        }
        if due && self.saved < self.finished.len() {
            // The files on disk still say "no verdict", and `finish` reports an error that
            // persists.
            self.save_progress().ok();
        }
        // Print last, so that anyone who reacts to a printed result finds it in the reports.
        if let Some(terminal) = &mut self.terminal {
            terminal.show(&event);
        }
    }

    /// Writes the final reports and prints the summary. `aborted` says why the run ended early.
    pub fn finish(mut self, aborted: Option<String>) -> Result<Report, ReportError> {
        let mut report = self.report(aborted);
        let saved = self.folder.save(&mut report);
        if let Some(terminal) = self.terminal.take() {
            terminal.summarise(&report, saved.is_ok());
        }
        saved.map(|()| report)
    }

    fn save_progress(&mut self) -> Result<(), ReportError> {
        let started = Instant::now();
        let report = self.report(Some(UNFINISHED.to_owned()));
        let saved = self.folder.save_progress(&report);
        self.saved = self.finished.len();
        // Saving blocks every scenario, so it is limited to a small share of the time.
        self.next_save = Instant::now() + SAVE_INTERVAL.max(started.elapsed() * 30);
        saved
    }

    /// Builds the report, with the planned cases in their order and then any others.
    fn report(&self, aborted: Option<String>) -> Report {
        let mut unfinished: HashMap<_, _> =
            self.planned.iter().map(|case| (case.key(), case)).collect();
        for result in &self.finished {
            unfinished.remove(&result.case.key());
        }
        let cause = aborted
            .as_deref()
            .unwrap_or("the run ended without running this scenario");
        let mut results = self.finished.clone();
        results.extend(unfinished.into_values().map(|case| {
            CaseResult::without_steps(
                case.clone(),
                Outcome::NoVerdict {
                    cause: cause.to_owned(),
                },
            )
        }));
        let positions: HashMap<_, _> = self.planned.iter().map(Case::key).zip(0..).collect();
        results.sort_by_cached_key(|result| {
            positions
                .get(&result.case.key())
                .copied()
                .unwrap_or(usize::MAX)
        });
        Report {
            run: self.run.clone(),
            started: self.started,
            duration: self.clock.elapsed(),
            aborted,
            results,
        }
    }
}
