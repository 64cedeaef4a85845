//! The section for a scenario that did not pass: the cause, the steps, the timeline and the logs.

use std::path::Path;

use maud::{Markup, html};

use super::{badge, timeline};
use crate::{
    evidence,
    outcome::{CaseResult, StepStatus},
    process::read_log,
    report::ScenarioResult,
    text::{self, one_line},
};
use kueue_conformance_checks::{history::stored, timeline::Timeline};

/// How much of the end of each log is shown. The evidence folder has more.
const LOG_BYTES: u64 = 12 << 10;

/// Renders the section. If `out` is given, the evidence in that report folder is included.
pub fn section(
    number: usize,
    scenario: &ScenarioResult,
    out: Option<&Path>,
    is_open: bool,
) -> Markup {
    let result = scenario.worst;
    let clusters = out
        .and_then(|out| result.evidence_in(out))
        .map(|folder| evidence::clusters(&folder))
        .unwrap_or_default();
    html! {
        details.case open[is_open] {
            summary {
                (badge(scenario.status())) " " b { (one_line(&result.case.id)) } " on " (one_line(&result.case.kubernetes))
                small { (scenario.headline()) }
            }
            // The id is on an inner element, because a link to one makes the browser open the
            // `details`.
            pre id={ "case-" (number) } { (result.details(Path::new(""))) }
            (steps(result))
            @for (worker, folder) in clusters {
                @if let Some(worker) = worker { h3 { "Worker " (one_line(&worker)) } }
                @match evidence::history_in(&folder).map(|file| stored::read(&file)) {
                    Some(Ok(history)) => (timeline::picture(&Timeline::of(&history), result)),
                    Some(Err(error)) => p { (one_line(&error.to_string())) },
                    None => {},
                }
                (logs(&folder))
            }
        }
    }
}

fn steps(result: &CaseResult) -> Markup {
    let class = |status| match status {
        StepStatus::Passed => "done",
        StepStatus::Failed => "failed",
        StepStatus::NotRun => "undone",
    };
    html! {
        ol.steps {
            @for step in &result.steps {
                li class=(class(step.status)) {
                    (one_line(&step.text))
                    @if step.started.is_some() { small { (format!(" {:.1} s", step.duration.as_secs_f64())) } }
                    @if !step.table.is_empty() {
                        table { @for row in &step.table { tr { @for cell in row { td { code { (one_line(cell)) } } } } } }
                    }
                }
            }
        }
    }
}

fn logs(folder: &Path) -> Markup {
    let is_log =
        |file: &_| Path::extension(file).is_some_and(|ending| ending == "log" || ending == "txt");
    html! {
        @for file in evidence::files(folder).iter().filter(|file| is_log(file)) {
            @let log = read_log(file, 0, LOG_BYTES);
            @let is_cut = file.metadata().is_ok_and(|file| file.len() > LOG_BYTES);
            @let whole_lines = log.split_once('\n').filter(|_| is_cut).map_or(&*log, |(_, rest)| rest);
            @if !log.is_empty() {
                details.log {
                    summary { (one_line(&file.file_name().unwrap_or_default().to_string_lossy())) @if is_cut { " (its end)" } }
                    pre { (text::printable(whole_lines)) }
                }
            }
        }
    }
}
