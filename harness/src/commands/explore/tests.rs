//! Tests of generating and shrinking plans, and of the ids of findings.

use std::collections::BTreeSet;

use rstest::rstest;

use super::{
    generator::{
        self, Environment,
        features::{Coverage, possible_pairs},
    },
    plan::{OperationKind, Plan},
    shrink::shrink,
    signature::{FailureSignature, KnownFindings},
};
use crate::{
    capability,
    outcome::FailedAt,
    run::{CompiledScenario, FaultKind},
    suite::Source,
    util::version::Minor,
};
use kueue_conformance_checks::liveness::promises;

fn full_environment() -> Environment {
    Environment {
        capabilities: capability::all(),
        job_kinds: kueue_conformance_checks::job_kind::operated()
            .map(|(it, _)| it)
            .collect(),
        kubernetes: Minor::new(1, 34),
        can_upgrade: true,
        can_disturb_nodes: true,
        is_compared: false,
        required: None,
        request_faults: FaultKind::expand(&[FaultKind::All]),
    }
}

fn generate(seed: u64, number: u64, environment: &Environment) -> Plan {
    generator::generate(seed, number, environment, &mut Coverage::default())
}

fn parse(plan: &Plan) -> CompiledScenario {
    let (path, text) = ("plan.feature".to_owned(), plan.text());
    CompiledScenario::generated(
        Source {
            path,
            text: text.clone(),
        },
        None,
    )
    .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn the_seed_and_the_number_decide_the_plan() {
    let plan = |seed, number| generate(seed, number, &full_environment()).text();
    assert_eq!(plan(7, 1), plan(7, 1));
    assert_eq!(
        BTreeSet::from([plan(7, 1), plan(7, 2), plan(8, 1), plan(1, 7)]).len(),
        4
    );
}

#[test]
fn plans_are_scenarios_that_run_alone_and_end_every_fault() {
    let (mut names, mut coverage) = (BTreeSet::new(), Coverage::default());
    for number in 1..=300 {
        let plan = generator::generate(1, number, &full_environment(), &mut coverage);
        let compiled = parse(&plan);
        assert_eq!(compiled.script.steps.len(), plan.steps().len());
        assert!(compiled.script.needs.alone, "{}", plan.text());
        let count =
            |test: fn(&OperationKind) -> bool| plan.0.iter().filter(|it| test(&it.kind)).count();
        assert!(
            count(|kind| matches!(kind, OperationKind::FaultStart(_)))
                <= count(|kind| matches!(kind, OperationKind::FaultEnd(_)))
        );
        names.extend(plan.0.iter().map(|it| it.name.clone()));
    }
    let promised = include_str!("../../../../docs/explore.md")
        .split("| Who | Operations |")
        .nth(1)
        .unwrap();
    let promised = promised
        .split("\n\n")
        .next()
        .unwrap()
        .split('`')
        .skip(1)
        .step_by(2);
    let promised = promised.filter(|it| !it.starts_with('-') && *it != "fault-KIND");
    let missing =
        promised.filter(|name| !names.iter().any(|it| it.split('.').next() == Some(*name)));
    assert_eq!(Vec::from_iter(missing), [""; 0]);
}

#[test]
fn pairs_of_features_that_have_not_met_come_first() {
    let environment = full_environment();
    let unmet_after = |remembers: bool| {
        let (mut all, mut remembered) = (Coverage::default(), Coverage::default());
        for number in 1..=130 {
            all.add(&generator::generate(4, number, &environment, &mut remembered).features());
            if !remembers {
                remembered = Coverage::default();
            }
        }
        possible_pairs(&environment)
            .into_iter()
            .filter(|pair| all.count(*pair) == 0)
            .count()
    };
    assert_eq!(unmet_after(true), 0);
    assert!(unmet_after(false) > 20);
}

#[test]
fn every_plan_has_the_required_feature() {
    let feature = generator::features::Feature::JobKinds;
    let environment = Environment {
        required: Some(feature),
        ..full_environment()
    };
    let (mut coverage, mut random) = (
        Coverage::default(),
        <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1),
    );
    for _ in 0..20 {
        let chosen = coverage.choose(&mut random, &environment);
        assert!(chosen.contains(&feature), "{chosen:?}");
        coverage.add(&chosen);
    }
}

#[test]
fn plans_ask_for_nothing_that_the_target_or_the_version_lacks() {
    let bare = Environment {
        capabilities: BTreeSet::new(),
        job_kinds: Vec::new(),
        kubernetes: Minor::new(1, 25),
        can_upgrade: false,
        can_disturb_nodes: false,
        is_compared: false,
        required: None,
        request_faults: Vec::new(),
    };
    for number in 1..=200 {
        let plan = generate(2, number, &bare);
        assert_eq!(plan.draft("plan", "Plan").tags, ["id.plan"]);
        assert!(!plan.text().contains("upgraded") && !plan.text().contains("is lost"));
    }
}

#[tokio::test]
async fn shrinking_keeps_only_what_the_failure_needs() {
    let cut = |mut plan: Plan| {
        let text = plan.text();
        let is_made = text.contains("| job-2 ") && text.contains("| preemption ");
        let last = (plan.0.iter()).position(|it| it.line.text == "Job \"job-2\" is deleted")?;
        plan.0.truncate(last + 1);
        is_made.then_some(plan)
    };
    let long = (1..)
        .filter_map(|number| cut(generate(3, number, &full_environment())))
        .find(|plan| plan.0.len() > 12)
        .unwrap();
    let short = shrink(long, async |candidate| {
        parse(&candidate);
        cut(candidate)
    })
    .await;
    let headers: Vec<_> = (short.0.iter())
        .map(|it| {
            (
                it.line.table.len(),
                it.line.table.first().map(|row| row.join(" ")),
            )
        })
        .collect();
    let table = |header: &str| (2, Some(header.to_owned()));
    assert_eq!(
        headers,
        [table("name cpu preemption"), table("name queue"), (0, None)],
        "{}",
        short.text()
    );
}

#[rstest]
#[case(None, promise("admission"), "", "admission.resume")]
#[case(Some(FailedAt::Invariant { name: "final".into() }), "", "", "final.resume")]
#[case(Some(FailedAt::Crash), "", "", "crash.resume")]
#[case(None, "the request is accepted", "", "step.resume")]
#[case(None, "the same flavor as on old: spot", "", "differs.flavor.resume")]
#[case(
    None,
    promise("books"),
    "LocalQueue red says pendingWorkloads is 0",
    "books.LocalQueue.pendingWorkloads"
)]
fn a_finding_is_named_for_what_broke_and_when(
    #[case] at: Option<FailedAt>,
    #[case] expected: &str,
    #[case] seen: &str,
    #[case] id: &str,
) {
    let signature = FailureSignature::new(
        at.as_ref(),
        expected,
        seen,
        &["hold".into(), "resume".into()],
    );
    assert_eq!(signature.id(), id);
}

#[rstest]
#[case("crash.resume-local", true)]
#[case("crash.hold", true)]
#[case("crash", true)]
#[case("crash.resume", false)]
#[case("admission", false)]
#[case("", false)]
fn a_known_finding_covers_only_ids_with_its_prefix(#[case] entry: &str, #[case] covers: bool) {
    let known = KnownFindings([(entry.to_owned(), String::new())].into());
    let signature = FailureSignature::new(
        Some(&FailedAt::Crash),
        "",
        "",
        &["hold".into(), "resume-local".into()],
    );
    assert_eq!(known.entry(&signature).is_some(), covers);
}

fn promise(name: &str) -> &'static str {
    promises().find(|it| it.name == name).unwrap().text
}
