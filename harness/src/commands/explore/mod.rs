//! The `explore` command, which runs random plans of user actions and faults, and checks the
//! invariants and liveness. A plan that fails is shrunk and saved as a feature file.

mod actions;
mod administration;
pub(crate) mod executor;
mod faults;
mod finding;
pub(crate) mod generator;
mod plan;
mod search;
mod shrink;
pub(crate) mod signature;

#[cfg(test)]
mod tests;

use std::{path::Path, time::Duration};

use futures::future::join_all;

use search::{Search, SearchState};

use crate::{
    report::{Display, Report},
    run::{self, Bundle, Run, RunError, without_scenario_options},
    text,
    util::screen,
};
use kueue_conformance_checks::describe_duration;

/// The options of `explore`.
#[derive(Clone, Debug, clap::Parser)]
#[group(skip)]
#[command(mut_args = without_scenario_options)]
pub struct Options {
    /// The same seed gives the same plans [default: a random one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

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
pub fn explore(options: Options, bundle: &Bundle) -> Result<Report, RunError> {
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let (limits, out) = (&options.limits, options.run.out.clone());
    let mut arguments = vec![
        format!("--seed={seed}"),
        format!("--duration={}", describe_duration(limits.duration)),
    ];
    arguments.extend(limits.plans.map(|plans| format!("--plans={plans}")));
    arguments.extend(options.known.iter().map(|id| format!("--known={id}")));
    let run = Run::generated("explore", arguments, options.run, bundle)?;

    let state = SearchState::default();
    let listed = options
        .known
        .into_iter()
        .map(|id| (id, "listed by --known".to_owned()));
    let of_target = run.targets().0.known_findings.clone();
    state.known.borrow_mut().0.extend(listed.chain(of_target));
    screen::print(&format!("Exploring with --seed {seed}"));
    let report = run.execute_with(
        Display::Auto,
        |_| {},
        async |run_state| {
            let searches =
                (0..run_state.lanes).map(|_| Search::new(run_state, seed, limits, &state).run());
            join_all(searches).await;
        },
    )?;
    screen::print(&text::printable(&summary(&state, &out)));
    Ok(report)
}

fn summary(state: &SearchState, out: &Path) -> String {
    let (findings, mut hits) = (state.findings.borrow(), state.hits.take());
    let mut lines = vec![format!(
        "\nPlans: {}. New findings: {}.",
        state.plans.get(),
        findings.len()
    )];
    for finding in findings.values() {
        lines.push(format!(
            "  {}: {} steps, plans: {}; {}\n    {}\n    {}",
            finding.id,
            finding.plan.steps().len(),
            hits.remove(&finding.id).unwrap_or_default(),
            finding.reproduction(),
            text::one_line(&finding.failure.last_seen),
            finding.path(out).display()
        ));
    }
    let known = |(id, plans)| format!("  {id}: known, plans: {plans}");
    lines.extend(hits.into_iter().map(known));
    lines.join("\n")
}
