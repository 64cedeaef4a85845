//! Runs plans on each lane, and shrinks and replays those that fail.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::{Duration, Instant},
};

use super::{
    Limits,
    executor::PlanExecutor,
    finding::Finding,
    generator::{self, Environment},
    plan::Plan,
    shrink::shrink,
    signature::{FailureSignature, KnownFindings},
};
use crate::{
    backend::Backend,
    evidence,
    outcome::{CaseResult, Event, FailedAt, Failure, Outcome},
    requirements::BackendFeature,
    run::{CompiledScenario, Emit, Lane, PlannedCase, RunState, StepRunner},
    suite::Source,
    util::version::VersionSpec,
};

/// The state that the searches of all lanes share.
#[derive(Default)]
pub struct SearchState {
    pub plans: Cell<u64>,
    pub known: Rc<RefCell<KnownFindings>>,
    /// How many plans ended at each known or new finding.
    pub hits: RefCell<BTreeMap<String, usize>>,
    pub findings: RefCell<BTreeMap<String, Finding>>,
}

impl SearchState {
    /// Renames a finding after shrinking has traced it to an earlier operation.
    fn rename(&self, old: &str, new: &str) {
        let (mut known, mut hits) = (self.known.borrow_mut(), self.hits.borrow_mut());
        let (reason, count) = (known.0.remove(old), hits.remove(old));
        known.0.insert(new.to_owned(), reason.unwrap_or_default());
        *hits.entry(new.to_owned()).or_default() += count.unwrap_or_default();
    }
}

pub struct Search<'a> {
    run_state: &'a RunState,
    lane: Lane<'a>,
    seed: u64,
    limits: &'a Limits,
    state: &'a SearchState,
}

struct Trial {
    result: CaseResult,
    trace: Plan,
    signature: Option<FailureSignature>,
}

impl<'a> Search<'a> {
    pub fn new(
        run_state: &'a RunState,
        seed: u64,
        limits: &'a Limits,
        state: &'a SearchState,
    ) -> Self {
        let lane = Lane::new(run_state);
        Self {
            run_state,
            lane,
            seed,
            limits,
            state,
        }
    }

    pub async fn run(mut self) {
        let mut spent = Duration::ZERO;
        let versions = &self.run_state.versions;
        while spent < self.limits.duration && Some(self.state.plans.get()) != self.limits.plans {
            self.state.plans.update(|plans| plans + 1);
            let (number, started) = (self.state.plans.get(), Instant::now());
            let version = versions[(number - 1) as usize % versions.len()];
            let plan = generator::generate(self.seed, number, &self.environment(version));
            let known = self.state.known.clone();
            let is_known =
                move |signature: &FailureSignature| known.borrow().entry(signature).is_some();
            let id = format!("explore.{}.{number}", self.seed);
            let Some(trial) = self.attempt(plan, &id, version, Rc::new(is_known)).await else {
                return;
            };
            spent += started.elapsed();
            if let Some((finding, signature)) = self.report(trial, number) {
                self.investigate(finding, &signature, version).await;
            }
        }
    }

    fn environment(&self, version: VersionSpec) -> Environment {
        let (backend, kubernetes) = (&self.run_state.context.backend, version.minor_version());
        let before = backend.before(kubernetes).map(|it| it.minor_version());
        Environment {
            capabilities: self.run_state.targets.tested.capabilities.clone(),
            can_upgrade: backend.can(BackendFeature::Upgrade)
                && before.is_some_and(|before| before.minor + 1 == kubernetes.minor),
            // Real nodes are too small for the pods of a plan.
            can_disturb_nodes: matches!(backend, Backend::Process),
            kubernetes,
        }
    }

    /// Runs a plan. Returns `None` if the run cannot continue.
    async fn attempt(
        &mut self,
        plan: Plan,
        id: &str,
        version: VersionSpec,
        is_expected: Rc<dyn Fn(&FailureSignature) -> bool>,
    ) -> Option<Trial> {
        let source = Source {
            path: format!("{id}.feature"),
            text: plan.draft(id, "A generated plan").text(),
        };
        let executor = Rc::new(PlanExecutor::new(plan, is_expected));
        let compiled = self.compiled(source, Some(executor.clone()))?;
        let planned = self.run_state.plan(compiled, version, 1).pop()?;
        let mut result = self.run_case(planned).await?;
        let mut indexes = 0..;
        let is_taken = |index| executor.taken.borrow().contains(&index);
        result
            .steps
            .retain(|_| indexes.next().is_some_and(is_taken));
        let signature = result
            .outcome
            .failure()
            .map(|failure| signature_of(failure, &executor.latest.borrow()));
        Some(Trial {
            trace: executor.trace.take(),
            result,
            signature,
        })
    }

    fn compiled(
        &self,
        source: Source,
        step_runner: Option<Rc<dyn StepRunner>>,
    ) -> Option<CompiledScenario> {
        let abort = |error| {
            let cause = format!("the harness generated an invalid plan: {error}");
            self.run_state.abort(cause);
        };
        CompiledScenario::generated(source, step_runner)
            .map_err(abort)
            .ok()
    }

    async fn run_case(&mut self, planned: PlannedCase) -> Option<CaseResult> {
        if let Err(skip) = planned.clusters {
            return Some(skip.result(planned.case));
        }
        let result = Rc::new(Cell::new(None));
        let (slot, emit) = (result.clone(), self.run_state.emit.clone());
        let keep: Emit = Rc::new(move |event| match event {
            Event::CaseFinished(result) => slot.set(Some(result)),
            Event::Override(_) => emit(event),
            _ => {}
        });
        self.lane.run_case(planned, &keep).await;
        result
            .take()
            .filter(|_| !self.run_state.interrupted.is_cancelled())
    }

    /// Reports the result of a plan, and returns a finding if its failure is new.
    fn report(&self, mut trial: Trial, number: u64) -> Option<(Finding, FailureSignature)> {
        let mut new = None;
        if let (Some(signature), Outcome::Failed(failure)) =
            (trial.signature, &trial.result.outcome)
        {
            let (failure, mut known) = (failure.clone(), self.state.known.borrow_mut());
            let id = match known.entry(&signature) {
                Some((id, reason)) => {
                    let reason = format!("{id}: {reason}");
                    trial.result.outcome = Outcome::ExpectedFailure {
                        failure,
                        reason,
                        also: Vec::new(),
                    };
                    self.discard_evidence(&mut trial.result);
                    id.clone()
                }
                None => {
                    let (id, target) = (signature.id(), &self.run_state.targets.tested.name);
                    known
                        .0
                        .insert(id.clone(), format!("found by plan {number}"));
                    let version = &trial.result.case.kubernetes;
                    let finding = Finding {
                        origin: format!(
                            "{target} and Kubernetes {version} by seed {}, plan {number}",
                            self.seed
                        ),
                        id: id.clone(),
                        plan: trial.trace,
                        replays: None,
                        failure,
                    };
                    new = Some((finding, signature));
                    id
                }
            };
            *self.state.hits.borrow_mut().entry(id).or_default() += 1;
        }
        (self.run_state.emit)(Event::CaseFinished(trial.result));
        new
    }

    async fn investigate(
        &mut self,
        mut found: Finding,
        signature: &FailureSignature,
        version: VersionSpec,
    ) {
        // Save it before shrinking, so that an interruption cannot lose it.
        self.save(&found);
        let mut finding = self.shrink(&found, signature, version).await;
        self.replay(&mut finding, "", signature, version).await;
        // Shrinking does not wait for the full deadlines, so the shrunk plan may no longer show the
        // defect.
        let is_lost = finding.replays == Some((0, self.limits.replays));
        if is_lost && finding.plan.text() != found.plan.text() {
            self.replay(&mut found, ".whole", signature, version).await;
            finding = found;
        } else if finding.id != found.id {
            found.remove(&self.run_state.out).ok();
            self.state.rename(&found.id, &finding.id);
        }
        self.save(&finding);
        let mut findings = self.state.findings.borrow_mut();
        findings.insert(finding.id.clone(), finding);
    }

    async fn shrink(
        &mut self,
        found: &Finding,
        first: &FailureSignature,
        version: VersionSpec,
    ) -> Finding {
        let (started, mut best) = (Instant::now(), found.clone());
        let id = format!("shrink.{}", found.id);
        let plan = shrink(found.plan.clone(), async |candidate| {
            if started.elapsed() >= self.limits.shrink {
                return None;
            }
            let mut trial = self
                .attempt(candidate, &id, version, Rc::new(|_| true))
                .await?;
            self.discard_evidence(&mut trial.result);
            best.id = trial.signature.filter(|it| it.matches(first))?.id();
            best.failure = trial.result.outcome.failure()?.clone();
            Some(trial.trace)
        });
        let plan = plan.await;
        Finding { plan, ..best }
    }

    /// Runs the finding's feature file as `run` would, without preconditions and with the full
    /// deadlines.
    async fn replay(
        &mut self,
        finding: &mut Finding,
        suffix: &str,
        first: &FailureSignature,
        version: VersionSpec,
    ) {
        let Some(compiled) = self.compiled(finding.source(&self.run_state.out), None) else {
            return;
        };
        for mut planned in self.run_state.plan(compiled, version, self.limits.replays) {
            planned.case.id += suffix;
            let last_operation = planned.compiled.scenario.steps.iter().nth_back(1);
            let end = last_operation.map_or(0, |step| step.position.line);
            let Some(result) = self.run_case(planned).await else {
                return;
            };
            let is_same = |failure: &&Failure| {
                let is_early = matches!(failure.at, FailedAt::Step { line, .. } if line < end);
                !is_early && signature_of(failure, &[]).has_same_check(first)
            };
            let again = result.outcome.failure().filter(is_same);
            let (failed, runs) = finding.replays.get_or_insert_default();
            (*failed, *runs) = (*failed + u32::from(again.is_some()), *runs + 1);
            finding.failure = again.unwrap_or(&finding.failure).clone();
            (self.run_state.emit)(Event::CaseFinished(result));
        }
    }

    fn save(&self, finding: &Finding) {
        if let Err(error) = finding.save(&self.run_state.out) {
            let text = finding.source(&self.run_state.out).text;
            let note = format!("cannot save this finding: {error}\n{text}");
            (self.run_state.emit)(Event::Note(note));
        }
    }

    fn discard_evidence(&self, result: &mut CaseResult) {
        if let Some(folder) = result.evidence.take() {
            evidence::remove(&self.run_state.out, &folder).ok();
        }
    }
}

fn signature_of(failure: &Failure, after: &[&'static str]) -> FailureSignature {
    FailureSignature::new(
        Some(&failure.at),
        &failure.expected,
        &failure.last_seen,
        after,
    )
}
