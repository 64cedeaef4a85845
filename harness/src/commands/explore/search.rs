//! Runs plans on each lane, and tells new failures from known ones.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::{Duration, Instant},
};

use super::{
    Options,
    against::{
        mutations::{self, Mutation},
        schemas::{self, Answer, DryRuns},
    },
    finding::Finding,
    generator::{
        self, Environment,
        features::{Coverage, Feature},
    },
    plan::Plan,
    signature::{FailureSignature, KnownFindings},
    trial::Trial,
};
use crate::{
    backend::Backend,
    outcome::{CaseResult, Event, Outcome},
    requirements::BackendFeature,
    run::{FaultKind, Lane, RunState, Targets},
    util::{screen, version::VersionSpec},
};
use kueue_conformance_checks::job_kind;
use kueue_conformance_checks::kind;

/// The state that the searches of all lanes share.
#[derive(Default)]
pub struct SearchState {
    pub plans: Cell<u64>,
    /// The features of the generated plans, which decide those of the next.
    generated: RefCell<Coverage>,
    /// The features of the steps that have run.
    pub covered: RefCell<Coverage>,
    pub environment: RefCell<Option<Environment>>,
    pub known: Rc<RefCell<KnownFindings>>,
    /// How many plans ended at each known or new finding.
    pub hits: RefCell<BTreeMap<String, usize>>,
    pub findings: RefCell<BTreeMap<String, Finding>>,
    pub comparisons: RefCell<Comparisons>,
}

/// The counts of `--against`.
#[derive(Default)]
pub struct Comparisons {
    pub agreements: usize,
    pub other_failed: usize,
    /// Differences that did not recur when the other target was given more time.
    pub unconfirmed: usize,
    pub dry_runs: usize,
}

impl SearchState {
    /// Renames a finding after shrinking has traced it to an earlier operation.
    pub fn rename(&self, old: &str, new: &str) {
        let (mut known, mut hits) = (self.known.borrow_mut(), self.hits.borrow_mut());
        let (reason, count) = (known.0.remove(old), hits.remove(old));
        known.0.insert(new.to_owned(), reason.unwrap_or_default());
        *hits.entry(new.to_owned()).or_default() += count.unwrap_or_default();
    }

    /// Counts a failure, and returns the id and the reason if it was known. From now on it is.
    fn note(&self, signature: &FailureSignature, origin: &str) -> Option<String> {
        let mut known = self.known.borrow_mut();
        let entry = known
            .entry(signature)
            .map(|(id, reason)| (id.clone(), format!("{id}: {reason}")));
        let (id, reason) = entry.unzip();
        let id = id.unwrap_or_else(|| signature.id());
        known
            .0
            .entry(id.clone())
            .or_insert_with(|| format!("found by {origin}"));
        *self.hits.borrow_mut().entry(id).or_default() += 1;
        reason
    }
}

pub struct Search<'a> {
    pub run_state: &'a RunState,
    pub lane: Lane<'a>,
    pub options: &'a Options,
    pub state: &'a SearchState,
    /// The Kubernetes version of the present plan.
    pub version: VersionSpec,
    pub seed: u64,
}

impl Search<'_> {
    pub async fn run(mut self, is_first_lane: bool) {
        if let Some(missing) = self.missing_feature() {
            if is_first_lane {
                screen::remark(&missing);
            }
            return;
        }
        if is_first_lane {
            self.compare_schemas().await;
        }
        let (mut spent, limits) = (Duration::ZERO, &self.options.limits);
        let versions = &self.run_state.versions;
        while spent < limits.duration && Some(self.state.plans.get()) != limits.plans {
            self.state.plans.update(|plans| plans + 1);
            let (number, started) = (self.state.plans.get(), Instant::now());
            self.version = versions[(number - 1) as usize % versions.len()];
            let environment = self.environment(self.version);
            let plan = generator::generate(
                self.seed,
                number,
                &environment,
                &mut self.state.generated.borrow_mut(),
            );
            self.state
                .environment
                .borrow_mut()
                .get_or_insert(environment);
            let Some(trial) = self.try_plan(&plan, number).await else {
                return;
            };
            spent += started.elapsed();
            if let Some((finding, signature)) = self.report(trial, number) {
                self.investigate(finding, &signature).await;
            }
        }
    }

    /// Says so if plans cannot have the feature of `--feature`.
    fn missing_feature(&self) -> Option<String> {
        self.run_state.versions.iter().find_map(|version| {
            let environment = self.environment(*version);
            let feature = environment
                .required
                .filter(|it| !it.is_available(&environment))?;
            Some(format!(
                "No plan can have the feature {} with these targets on Kubernetes {}",
                feature.name(),
                environment.kubernetes
            ))
        })
    }

    fn environment(&self, version: VersionSpec) -> Environment {
        let (backend, kubernetes) = (&self.run_state.context.backend, version.minor_version());
        let before = backend.before(kubernetes).map(|it| it.minor_version());
        let Targets {
            tested, against, ..
        } = &self.run_state.targets;
        let other = against.as_ref().map_or(tested, |it| &it.tested);
        Environment {
            job_kinds: job_kind::operated()
                .map(|(it, _)| it)
                .filter(|it| tested.queues(it) && other.queues(it))
                .collect(),
            capabilities: &tested.capabilities & &other.capabilities,
            can_upgrade: backend.can(BackendFeature::Upgrade)
                && before.is_some_and(|before| before.minor + 1 == kubernetes.minor),
            // Real nodes are too small for the pods of a plan.
            can_disturb_nodes: matches!(backend, Backend::Process),
            is_compared: against.is_some(),
            required: self.options.feature.as_deref().and_then(Feature::named),
            request_faults: FaultKind::expand(&self.options.run.faults),
            kubernetes,
        }
    }

    async fn try_plan(&mut self, plan: &Plan, number: u64) -> Option<Trial> {
        let state = self.state;
        let is_known = |it: &FailureSignature| state.known.borrow().entry(it).is_some();
        let id = format!("explore.{}.{number}", self.seed);
        let mut trial = self.attempt(plan, &id, None, false).await?;
        for known in &trial.record.set_aside {
            state.note(known, "");
        }
        self.state
            .covered
            .borrow_mut()
            .add(&trial.record.trace.features());
        {
            let mut counts = self.state.comparisons.borrow_mut();
            counts.agreements += trial.record.agreements;
            counts.other_failed += usize::from(trial.other_failed);
        }
        // The other target may have been observed before its last write.
        if let Some(first) = trial
            .signature
            .clone()
            .filter(|it| it.is_difference() && !is_known(it))
        {
            self.run_state.discard_evidence(&mut trial.result);
            trial = self.attempt(&trial.record.trace, &id, None, true).await?;
            if let Some(second) = trial.signature.clone().filter(|it| it.is_difference())
                && !second.matches(&first)
            {
                trial.signature = None;
                let cause = format!(
                    "two runs differed in different ways: {} and {}",
                    first.id(),
                    second.id()
                );
                trial.result.outcome = Outcome::NoVerdict { cause };
            }
            self.state.comparisons.borrow_mut().unconfirmed +=
                usize::from(trial.signature.is_none());
        }
        Some(trial)
    }

    fn origin(&self, what: &str) -> String {
        let target = &self.run_state.targets.tested.name;
        format!("{target} and Kubernetes {} by {what}", self.version)
    }

    /// Reports the result of a plan, and returns a finding if its failure is new.
    fn report(&self, mut trial: Trial, number: u64) -> Option<(Finding, FailureSignature)> {
        let mut new = None;
        if let (Some(signature), Outcome::Failed(failure)) =
            (trial.signature, &trial.result.outcome)
        {
            let failure = failure.clone();
            match self.state.note(&signature, &format!("plan {number}")) {
                Some(reason) => {
                    let also = Vec::new();
                    trial.result.outcome = Outcome::ExpectedFailure {
                        failure,
                        reason,
                        also,
                    };
                    self.run_state.discard_evidence(&mut trial.result);
                }
                None => {
                    let finding = Finding {
                        origin: self.origin(&format!("seed {}, plan {number}", self.seed)),
                        id: signature.id(),
                        plan: trial.record.trace,
                        expectation: trial.record.expectation,
                        replays: None,
                        expected: failure.expected,
                        seen: failure.last_seen,
                    };
                    new = Some((finding, signature));
                }
            }
        }
        (self.run_state.emit)(Event::CaseFinished(trial.result));
        new
    }

    async fn compare_schemas(&mut self) -> Option<()> {
        let targets = &self.run_state.targets;
        let other = targets.against.as_deref()?;
        let [ours, theirs] =
            [targets, other].map(|it| Vec::from_iter(it.tested.manifests.of(kind::CRD)));
        let mutations: Rc<[_]> = mutations::all([&ours, &theirs]).into();
        let (their_result, theirs) = self.dry_runs(&mutations, other).await?;
        let (mut result, ours) = self.dry_runs(&mutations, targets).await?;
        if their_result.outcome != Outcome::Passed {
            let cause = format!("the dry runs did not end on {}", other.tested.name);
            result.outcome = Outcome::NoVerdict { cause };
        }
        result.steps.clear();
        result.case.name = format!("{} objects are dry-run on both targets", mutations.len());
        (self.run_state.emit)(Event::CaseFinished(result));
        self.state.comparisons.borrow_mut().dry_runs = ours.len().min(theirs.len());
        for (plan, difference) in schemas::differences(&mutations, &ours, &theirs) {
            let signature = FailureSignature::of_difference(&difference.facet, &[]);
            if self.state.note(&signature, "a dry run").is_none() {
                let finding = Finding {
                    id: signature.id(),
                    origin: self.origin("a dry run"),
                    expected: format!("as on {}, {}", other.tested.name, difference.theirs),
                    seen: difference.ours,
                    expectation: difference.expectation,
                    replays: None,
                    plan,
                };
                self.confirm(finding, &signature).await;
            }
        }
        Some(())
    }

    async fn dry_runs(
        &mut self,
        mutations: &Rc<[Mutation]>,
        targets: &Targets,
    ) -> Option<(CaseResult, Vec<Answer>)> {
        let runner = Rc::new(DryRuns {
            mutations: mutations.clone(),
            answers: RefCell::default(),
        });
        let (plan, id) = (
            schemas::plan(mutations.first()?),
            format!("explore.{}.schemas", self.seed),
        );
        let result = self.run_steps(&plan, &id, runner.clone(), targets).await?;
        Some((result, runner.answers.take()))
    }
}
