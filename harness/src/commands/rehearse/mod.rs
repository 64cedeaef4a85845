//! The `rehearse` command, which tries an upgrade on a copy of an administrator's own queues.

mod adapt;
mod canary;
mod cohorts;
mod dropped;
mod fill;
mod fleets;
mod jobs;
mod observer;
mod script;
mod setup;
mod tenants;
mod unexercised;

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::PathBuf, rc::Rc};

use observer::Observer;
use script::Script;
pub use setup::SetupError;
use setup::{Gap, Setup};

use super::CommandError;
use crate::{
    backend::BackendName,
    outcome::{Case, CaseResult, Event, Lack, Outcome, Upgrade},
    report::{Display, REHEARSAL_FEATURE, REHEARSAL_SUMMARY, Report},
    run::{self, Bundle, CompiledScenario, Run, RunError, without_scenario_options},
    suite::{self, Source},
    text,
    util::{screen, version::VersionSpec},
};
use kueue_conformance_checks::kind;

/// The options of `rehearse`.
#[derive(Clone, Debug, clap::Parser)]
#[group(skip)]
#[command(mut_args = without_scenario_options, mut_args = without_cluster_options)]
pub struct Options {
    /// Files, folders, kustomizations or charts with flavors, queues, cohorts, checks, priority
    /// classes and, optionally, namespaces, a Configuration and Jobs
    #[arg(value_name = "MANIFEST", required = true)]
    pub files: Vec<PathBuf>,

    /// The Kubernetes version to start at
    #[arg(long, value_name = "VERSION")]
    pub from: Option<VersionSpec>,

    /// The Kubernetes version to end at. Without it, only the implementation is upgraded, from
    /// --upgrade-from
    #[arg(long, value_name = "VERSION", requires = "from")]
    pub to: Option<VersionSpec>,

    /// The options that are shared with `run`.
    #[command(flatten)]
    pub run: run::Options,
}

/// Hides the options that choose clusters. Only simulated nodes can be as large as a queue's quota,
/// and `--from` sets the version.
fn without_cluster_options(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "backend" | "kubernetes" | "node_image" | "pod_image" | "lanes" | "faults" | "seed" => {
            option.hide(true).env(None)
        }
        _ => option,
    }
}

/// Runs the rehearsal, prints what each upgrade disturbed, and returns the report.
pub fn rehearse(options: Options, bundle: &Bundle) -> Result<Report, CommandError> {
    let Options {
        files,
        from,
        to,
        run,
    } = options;
    let out = run.out.clone();
    let misplaced = [
        ("--backend", run.backend != BackendName::Process),
        ("--kubernetes", !run.kubernetes.is_empty()),
        ("--faults", !run.faults.is_empty()),
        ("--seed", run.seed.is_some()),
    ];
    let mut arguments: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    arguments.extend(from.map(|from| format!("--from={from}")));
    arguments.extend(to.map(|to| format!("--to={to}")));
    let mut run = Run::generated("rehearse", arguments, run, bundle)?;
    if let Some((option, _)) = misplaced.into_iter().find(|(_, is_given)| *is_given) {
        let subcommand = "rehearse";
        return Err(RunError::Misplaced { option, subcommand }.into());
    }

    let (tested, older) = run.targets();
    let setup = Setup::read(
        &files,
        &|name| {
            [tested]
                .into_iter()
                .chain(older)
                .all(|it| it.capabilities.contains(name))
        },
        &|kind| [tested].into_iter().chain(older).all(|it| it.queues(kind)),
    )?;
    let script = Script::write(&setup, from, to, older.is_some())?;
    let source = Source {
        path: out.join(REHEARSAL_FEATURE).display().to_string(),
        text: script.draft.text(),
    };
    if suite::is_too_large(&source.text) {
        let [queues, jobs] = [kind::CLUSTER_QUEUE, kind::JOB].map(|kind| setup.all(kind).len());
        return Err(SetupError::TooLarge { queues, jobs }.into());
    }
    let overrides = setup.dropped.overrides(&tested.name);
    let observer = Rc::new(Observer::new(script.roles));
    let compiled = CompiledScenario::generated(source.clone(), Some(observer.clone()))?;
    let folder = run.folder()?;
    folder.check_rehearsal()?;
    folder.write_rehearsal(REHEARSAL_FEATURE, &source.text)?;
    run.plan_one(compiled, from.is_some());
    let rehearsal = run.cases().next().map(|(case, _)| case.clone());

    let gaps = || &setup.gaps | &observer.gaps.borrow();
    let report = run.execute_with(
        Display::Auto,
        |_| {},
        async |run_state| {
            for changed in overrides {
                (run_state.emit)(Event::Override(changed));
            }
            run_state.run_batches().await;
            (run_state.emit)(Event::Rehearsed(observer.table()));
            for (rehearsal, (gap, number)) in rehearsal.iter().cycle().zip(gaps().iter().zip(1..)) {
                (run_state.emit)(Event::CaseFinished(skip(rehearsal, gap, number)));
            }
        },
    )?;
    let summary = text::printable(&summary(&observer.table(), &gaps()));
    screen::print(&format!("\n{summary}"));
    folder.write_rehearsal(REHEARSAL_SUMMARY, &summary)?;
    Ok(report)
}

/// Turns a gap into a skipped case, so that it also appears in the usual reports.
fn skip(rehearsal: &Case, gap: &Gap, number: usize) -> CaseResult {
    let case = Case {
        id: format!("{}.not-exercised.{number}", script::ID),
        name: gap.subject.clone(),
        ..rehearsal.clone()
    };
    let reason = format!("{}: {}", gap.subject, gap.reason);
    let lacks = Lack::Means;
    CaseResult::without_steps(case, Outcome::Skipped { reason, lacks })
}

fn summary(upgrades: &[Upgrade], gaps: &BTreeSet<Gap>) -> String {
    let row = |[title, pause, running, disturbed]: [String; 4]| {
        format!("{title:30}{pause:>18}{running:>14}  {disturbed}")
            .trim_end()
            .to_owned()
            + "\n"
    };
    let mut page = row(Upgrade::COLUMNS.map(str::to_owned));
    page.extend(upgrades.iter().map(Upgrade::cells).map(row));
    if !gaps.is_empty() {
        page += "\nNot exercised:\n";
    }
    for Gap { subject, reason } in gaps {
        page += &format!("  {}\n", text::one_line(&format!("{subject}: {reason}")));
    }
    page
}
