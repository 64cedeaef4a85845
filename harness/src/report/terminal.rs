//! Prints a line for each finished case, live progress below those lines, and the final summary.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use console::style;
use indicatif::ProgressBar;

use super::{Counts, HTML_FILE, JSON_FILE, JUNIT_FILE, Report, Standing, Status, Verdict};
use crate::{
    exit::Exit,
    outcome::{Case, CaseResult, Event, Outcome},
    text,
    util::screen,
};

const RUNNING_SHOWN: usize = 8;
const INDENT: &str = "           ";

pub(super) struct Terminal {
    out: PathBuf,
    repeats: bool,
    bar: ProgressBar,
    /// Each running case with its current step, oldest first.
    running: Vec<(Case, String)>,
    failed: usize,
    /// The previous case's cause for having no verdict. A cluster that fails to start gives all its
    /// cases the same long cause, which is printed only once.
    last_cause: Option<String>,
}

impl Terminal {
    pub fn new(out: &Path, planned: &[Case]) -> Self {
        let template = match planned {
            [] => "{elapsed:>10.cyan} {pos} done{msg}",
            _ => "{elapsed:>10.cyan} [{bar:30}] {pos}/{len}{msg}",
        };
        let bar = screen::bar(planned.len() as u64, template);
        if screen::is_live() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        let repeats = planned.iter().any(|case| case.repetition > 1);
        Self {
            out: out.to_owned(),
            repeats,
            bar,
            running: Vec::new(),
            failed: 0,
            last_cause: None,
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Note(note) => screen::print(&text::printable(note)),
            // These are listed at the end.
            Event::Override(_) | Event::Rehearsed(_) => {}
            Event::CaseStarted(case) => self.running.push((case.clone(), String::new())),
            Event::StepStarted(case, step) => {
                if let Some((_, current)) = self
                    .running
                    .iter_mut()
                    .find(|(other, _)| other.key() == case.key())
                {
                    current.clone_from(step);
                }
            }
            Event::CaseFinished(result) => {
                self.running
                    .retain(|(case, _)| case.key() != result.case.key());
                self.failed += usize::from(matches!(result.outcome, Outcome::Failed(_)));
                self.bar.inc(1);
                screen::print(&self.finished_lines(result));
            }
        }
        if screen::is_live() {
            self.bar.set_message(self.live_lines());
        }
    }

    pub fn finished_lines(&mut self, result: &CaseResult) -> String {
        let repeats = self.repeats || result.case.repetition > 1;
        let lines = result_lines(result, repeats, &self.out);
        let cause = match &result.outcome {
            Outcome::NoVerdict { cause } if result.evidence.is_none() => Some(cause.clone()),
            _ => None,
        };
        let is_repeated = cause.is_some() && cause == self.last_cause;
        self.last_cause = cause;
        match lines.lines().next() {
            Some(first) if is_repeated => format!("{first}: for the same cause"),
            _ => lines,
        }
    }

    fn live_lines(&self) -> String {
        let mut lines = vec![format!(", {} running", self.running.len())];
        if self.failed > 0 {
            lines[0] += &format!(
                ", {}",
                style(format!("{} failed", self.failed)).red().for_stderr()
            );
        }
        let width = usize::from(console::Term::stderr().size().1).saturating_sub(1);
        for (case, step) in self.running.iter().take(RUNNING_SHOWN) {
            let step = style(text::one_line(step)).dim().for_stderr();
            let line = format!("{INDENT}{}  {step}", text::one_line(&case.id));
            lines.push(console::truncate_str(&line, width, "…").into_owned());
        }
        lines.join("\n")
    }

    pub fn summarise(self, report: &Report, saved: bool) {
        self.bar.finish_and_clear();
        screen::print(&summary(report));
        if saved {
            screen::print(&report_paths(&self.out));
        }
    }
}

pub(super) fn report_paths(out: &Path) -> String {
    let files = [JUNIT_FILE, JSON_FILE, HTML_FILE].map(|name| out.join(name).display().to_string());
    format!("Reports: {}", files.join(", "))
}

fn label(status: Status) -> String {
    let word = style(status.word());
    let word = match status {
        Status::Passed => word.green(),
        Status::Failed | Status::Flaky => word.red(),
        Status::ExpectedFailure | Status::Skipped => word.yellow(),
        Status::NoVerdict => word.magenta(),
    };
    format!("{:>10}", word.bold())
}

fn profile_lines(report: &Report) -> Vec<String> {
    let (results, mut lines) = (report.profiles(), Vec::new());
    for of_version in results.chunk_by(|one, other| one.kubernetes == other.kubernetes) {
        for standing in [
            Standing::Conformant,
            Standing::Partial,
            Standing::NotConformant,
        ] {
            let alike = of_version
                .iter()
                .filter(|result| result.standing == standing);
            let names: Vec<_> = alike.map(|result| result.profile.as_str()).collect();
            if !names.is_empty() {
                lines.push(text::one_line(&format!(
                    "Profiles on {}, {standing}: {}",
                    of_version[0].kubernetes,
                    names.join(", ")
                )));
            }
        }
    }
    for result in results.iter().filter(|it| !it.deviations.is_empty()) {
        let ids = Vec::from_iter(result.deviations.iter().map(|it| it.scenario.as_str()));
        let (profile, version) = (&result.profile, &result.kubernetes);
        lines.push(text::one_line(&format!(
            "Known deviations from {profile} on {version}: {}",
            ids.join(", ")
        )));
    }
    let unclaimed = report
        .run
        .why_no_claim()
        .filter(|_| !report.run.requested_profiles.is_empty());
    lines
        .extend(unclaimed.map(|why| text::one_line(&format!("This run claims no profile: {why}"))));
    lines
}

fn title(case: &Case) -> String {
    text::one_line(&format!("{} {}", case.kubernetes, case.id))
}

pub(super) fn result_lines(result: &CaseResult, repeats: bool, out: &Path) -> String {
    let status = Status::from(&result.outcome);
    let seconds = result.duration.as_secs_f64();
    let mut line = format!(
        "{} [{seconds:>5.1}s] {}",
        label(status),
        title(&result.case)
    );
    if repeats {
        line += &format!(" #{}", result.case.repetition);
    }
    match status {
        Status::Passed => line,
        Status::Skipped | Status::ExpectedFailure => format!("{line}: {}", result.headline()),
        _ => format!("{line}\n{}", result.details(out)).replace('\n', &format!("\n{INDENT}")),
    }
}

pub(super) fn summary(report: &Report) -> String {
    let mut lines = vec![String::new()];
    for scenario in report.scenarios() {
        if scenario.status() >= Status::Flaky {
            let (label, title) = (label(scenario.status()), title(&scenario.worst.case));
            lines.push(format!("{label} {title}: {}", scenario.headline()));
        }
    }
    for changed in &report.run.overrides {
        lines.push(text::one_line(&format!("Overridden in {changed}")));
    }
    for (defect, cause) in &report.run.tolerated_defects {
        lines.push(text::one_line(&format!(
            "Tolerated in every scenario, {defect}: {cause}"
        )));
    }
    for suite in report.suites() {
        lines.push(format!(
            "{}: {}",
            text::one_line(&suite.name()),
            Counts::of(&suite.scenarios)
        ));
    }
    lines.extend(profile_lines(report));
    if let Some(cause) = report.why_no_verdict() {
        lines.push(format!("Incomplete: {}", text::printable(&cause)));
    }
    lines.extend(report.unmet_requirement().map(|why| text::one_line(&why)));
    let conclusion = format!(
        "{} ({:.1} s)",
        conclusion(report),
        report.duration.as_secs_f64()
    );
    let conclusion = match report.exit() {
        Exit::Conformant => style(conclusion).green(),
        Exit::Failed => style(conclusion).red(),
        Exit::BadInput | Exit::NoVerdict => style(conclusion).magenta(),
    };
    lines.push(conclusion.bold().to_string());
    lines.join("\n")
}

pub(super) fn conclusion(report: &Report) -> String {
    let target = text::one_line(&report.run.target);
    let implementation = match report.verdict() {
        Verdict::Passed if report.unmet_requirement().is_some() => {
            format!("{target} is not shown to be conformant")
        }
        Verdict::Passed if report.why_no_verdict().is_some() => format!("No verdict on {target}"),
        Verdict::Passed if report.counts().expected_failures > 0 => {
            format!("{target} passed, apart from its expected failures")
        }
        Verdict::Passed => format!("{target} passed"),
        Verdict::Failed => format!("{target} failed"),
        Verdict::NoVerdict => format!("No verdict on {target}"),
    };
    match report.platform_verdict() {
        Verdict::Passed => format!("{implementation}; the platform passed"),
        Verdict::Failed => format!("{implementation}; the platform failed"),
        Verdict::NoVerdict if report.platform_counts().no_verdict > 0 => {
            format!("{implementation}; no verdict on the platform")
        }
        Verdict::NoVerdict => implementation,
    }
}
