//! The `explore` command, which runs random plans of user actions and faults, and checks the
//! invariants and liveness. A plan that fails is shrunk and saved as a feature file.

mod against;
mod executor;
mod finding;
mod generator;
mod investigation;
mod plan;
mod search;
mod shrink;
mod signature;
mod trial;

#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::builder::PossibleValuesParser;
use futures::future::join_all;

use generator::features::{Feature, possible_pairs};
use search::{Search, SearchState};

use crate::{
    report::{Display, Report},
    run::{self, Bundle, Lane, Run, RunError, without_scenario_options},
    text,
    util::screen,
};
use kueue_conformance_checks::describe_duration;

/// The options of `explore`.
#[derive(Clone, Debug, clap::Parser)]
#[group(skip)]
#[command(mut_args = without_scenario_options)]
pub struct Options {
    /// Also run each plan on this target file or built-in target, and report where the two differ
    #[arg(long, value_name = "TARGET")]
    pub against: Option<PathBuf>,

    /// Give every plan this feature, such as job-kinds or multikueue
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Feature::names()), hide_possible_values = true)]
    pub feature: Option<String>,

    /// When to stop searching and shrinking.
    #[command(flatten)]
    pub limits: Limits,

    /// Known findings to ignore in addition to the target file's, such as admission.reactivate
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub known: Vec<String>,

    /// The options that are shared with `run`.
    #[command(flatten)]
    pub run: run::Options,
}

/// The limits of an exploration.
#[derive(Clone, Debug, clap::Args)]
pub struct Limits {
    /// How long to keep starting new plans, not counting shrinking and replays
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    pub duration: Duration,

    /// Start no more than this many plans
    #[arg(long, value_name = "N")]
    pub plans: Option<u64>,

    /// How long to shrink each finding
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    pub shrink: Duration,

    /// How many times to replay each shrunk finding
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub replays: u32,
}

/// Runs the exploration, prints a summary of its findings, and returns the report.
pub fn explore(mut options: Options, bundle: &Bundle) -> Result<Report, RunError> {
    let seed = options.run.choose_seed();
    let (limits, out) = (&options.limits, options.run.out.clone());
    let mut arguments = vec![format!("--duration={}", describe_duration(limits.duration))];
    arguments.extend(
        options
            .against
            .iter()
            .map(|it| format!("--against={}", it.display())),
    );
    arguments.extend(limits.plans.map(|plans| format!("--plans={plans}")));
    arguments.extend(options.feature.iter().map(|it| format!("--feature={it}")));
    arguments.extend(options.known.iter().map(|id| format!("--known={id}")));
    let mut run = Run::generated("explore", arguments, options.run.clone(), bundle)?;
    if let Some(other) = &options.against {
        run.compare_with(other, bundle)?;
    }

    let state = SearchState::default();
    let listed = options
        .known
        .iter()
        .map(|id| (id.clone(), "listed by --known".to_owned()));
    let of_target = run.targets().0.known_findings.clone();
    state.known.borrow_mut().0.extend(listed.chain(of_target));
    screen::print(&format!("Exploring with --seed {seed}"));
    let report = run.execute_with(
        Display::Auto,
        |_| {},
        async |run_state| {
            let search = |lane| {
                let search = Search {
                    lane: Lane::new(run_state),
                    version: *run_state.versions.first()?,
                    options: &options,
                    state: &state,
                    run_state,
                    seed,
                };
                Some(search.run(lane == 0))
            };
            join_all((0..run_state.lanes).filter_map(search)).await;
        },
    )?;
    screen::print(&text::printable(&summary(&state, &options, &out)));
    Ok(report)
}

fn summary(state: &SearchState, options: &Options, out: &Path) -> String {
    let (findings, mut hits) = (state.findings.borrow(), state.hits.take());
    let mut lines = vec![format!(
        "\nPlans: {}. New findings: {}.",
        state.plans.get(),
        findings.len()
    )];
    if let Some(environment) = &*state.environment.borrow() {
        let (possible, covered) = (possible_pairs(environment), state.covered.borrow());
        let met = possible
            .iter()
            .filter(|pair| covered.count(**pair) > 0)
            .count();
        lines.push(format!(
            "Pairs of features that have met: {met} of {}.",
            possible.len()
        ));
    }
    if options.against.is_some() {
        let counts = state.comparisons.borrow();
        lines.push(format!(
            "States that were the same on both targets: {}. Objects dry-run on both: {}.\n\
             Plans that the other target did not complete: {}. Differences that did not recur: {}.",
            counts.agreements, counts.dry_runs, counts.other_failed, counts.unconfirmed
        ));
    }
    for finding in findings.values() {
        lines.push(format!(
            "  {}: {} steps, plans: {}; {}\n    {}\n    {}",
            finding.id,
            finding.plan.steps().len(),
            hits.remove(&finding.id).unwrap_or_default(),
            finding.reproduction(),
            text::one_line(&finding.seen),
            finding.path(out).display()
        ));
    }
    let known = |(id, plans)| format!("  {id}: known, plans: {plans}");
    lines.extend(hits.into_iter().map(known));
    lines.join("\n")
}
