//! A test program with steps, a kind, a capability and a profile of its own.
//!
//! A platform team keeps each department's allowance in a `Budget` object, and copies it into the
//! quota of a ClusterQueue. `budgets.feature` checks that Kueue then follows the budget.
//!
//! ```sh
//! cargo build
//! cargo run --example budgets -- --reference target/debug/kueue-conformance
//! ```
//!
//! It takes every option of `kueue-conformance run`.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use kueue_conformance_harness::{
    exit::Exit,
    registry::{
        Action, Capability, Expectation, Kind, ParseError, Profile, Registry, StepArgs,
        StepFailure, kind,
    },
    report::Display,
    run::{Bundle, Options, Run, RunError},
    suite::Source,
};
use serde_json::json;

const BUDGET: Kind = Kind::namespaced("Budget", "example.com", "v1", "budgets");
const QUOTA: &str = "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota";

/// Runs the scenarios about budgets.
#[derive(Parser)]
struct Arguments {
    /// The kueue-conformance program, whose reference controller is the default target
    #[arg(long, value_name = "PATH")]
    reference: Option<PathBuf>,

    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    // This comes first, because parsing `--profile` already needs the profiles.
    if let Err(error) = registry().install() {
        eprintln!("error: {error}");
        return Exit::BadInput.into();
    }
    let exit = run(Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        error.exit()
    });
    exit.into()
}

fn registry() -> Registry {
    Registry::new()
        .kind(BUDGET)
        .capability(Capability::optional(
            "budgets",
            "Takes its quota from Budget objects",
        ))
        .profile(Profile {
            name: "budgets",
            about: "Quota that follows a budget",
            areas: &["budgets"],
            requires: &["budgets"],
            since: None,
        })
        .when(
            "a budget {name} of {count} cpu",
            "Creates a Budget.",
            create_budget,
        )
        .when(
            "budget {name} is applied to queue {name}",
            "Copies the Budget into the ClusterQueue's nominal quota.",
            apply_budget,
        )
        .then(
            "queue {name} uses all of budget {name}",
            "The ClusterQueue has reserved exactly the Budget's cpu.",
            uses_budget,
        )
        .then(
            "queue {name} has {count} waiting Workload(s)",
            "Asks the API server for the LocalQueue's count.",
            has_waiting,
        )
}

fn create_budget(args: &mut StepArgs) -> Result<Action, ParseError> {
    let (name, cpu) = (args.text(), args.count()?);
    args.creates(BUDGET, &name);
    let budget = json!({"metadata": {"name": name}, "spec": {"cpu": cpu}});
    Ok(Action::new(async move |cluster| {
        cluster.create(BUDGET, budget.clone()).await
    }))
}

fn apply_budget(args: &mut StepArgs) -> Result<Action, ParseError> {
    let (budget, queue) = (args.existing(BUDGET)?, args.existing(kind::CLUSTER_QUEUE)?);
    Ok(Action::new(async move |cluster| {
        let budget = cluster.get(BUDGET, &budget).await?;
        let change = |queue: &mut serde_json::Value| {
            if let Some(quota) = queue.pointer_mut(QUOTA) {
                *quota = budget["spec"]["cpu"].clone();
            }
        };
        cluster.update(kind::CLUSTER_QUEUE, &queue, change).await
    }))
}

fn uses_budget(args: &mut StepArgs) -> Result<Expectation, ParseError> {
    let (queue, budget) = (args.existing(kind::CLUSTER_QUEUE)?, args.existing(BUDGET)?);
    let expected = format!("queue {queue} uses all of budget {budget}");
    Ok(Expectation::eventually(expected, move |objects| {
        let allowed = objects.get(BUDGET, &budget)?["spec"]["cpu"].to_string();
        let status = &objects.get(kind::CLUSTER_QUEUE, &queue)?["status"];
        match status["flavorsReservation"][0]["resources"][0]["total"].as_str() {
            Some(used) if used == allowed => Ok(()),
            used => Err(format!("it uses {} of {allowed} cpu", used.unwrap_or("0"))),
        }
    }))
}

fn has_waiting(args: &mut StepArgs) -> Result<Expectation, ParseError> {
    let (queue, count) = (args.existing(kind::LOCAL_QUEUE)?, args.count()?);
    Ok(Expectation::polled(async move |cluster| {
        let seen = &cluster.get(kind::LOCAL_QUEUE, &queue).await?["status"]["pendingWorkloads"];
        if *seen == count {
            return Ok(());
        }
        Err(StepFailure::new(
            format!("queue {queue} has {count} waiting Workloads"),
            format!("it has {seen}"),
        ))
    }))
}

fn run(arguments: Arguments) -> Result<Exit, RunError> {
    let source = |path: &str, text: &str| Source {
        path: path.to_owned(),
        text: text.to_owned(),
    };
    let bundle = Bundle {
        // The folder in this path puts the scenarios into the profile.
        features: vec![source(
            "budgets/budgets.feature",
            include_str!("budgets.feature"),
        )],
        fixtures: vec![
            source("fixtures/crds/budget.yaml", include_str!("crd.yaml")),
            source(
                "fixtures/targets/reference.yaml",
                include_str!("target.yaml"),
            ),
        ],
        reference: arguments.reference,
    };
    let report = Run::prepare(arguments.options, &bundle)?.execute(Display::Auto, |_| {})?;
    Ok(report.exit())
}
