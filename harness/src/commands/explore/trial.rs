//! Runs one plan on the tested target, after running it on the other one if there is one.

use std::rc::Rc;

use super::{
    executor::{IsExpected, Other, PlanExecutor, Record, Role},
    plan::Plan,
    search::Search,
    signature::FailureSignature,
};
use crate::{
    outcome::CaseResult,
    report::COVERS,
    run::{CompiledScenario, PlannedCase, StepRunner, Targets},
    suite::Source,
};

pub struct Trial {
    pub result: CaseResult,
    pub record: Record,
    pub signature: Option<FailureSignature>,
    /// Whether the other target did not get to the end of the plan.
    pub other_failed: bool,
}

impl Search<'_> {
    /// Returns `None` if the run cannot continue. `shrinking` is the failure that a candidate should show.
    pub(super) async fn attempt(
        &mut self,
        plan: &Plan,
        id: &str,
        shrinking: Option<&FailureSignature>,
        is_patient: bool,
    ) -> Option<Trial> {
        let (targets, mut role, mut other_failed) = (&self.run_state.targets, Role::Alone, false);
        let known = self.state.known.clone();
        let is_known: IsExpected = Rc::new(move |it| known.borrow().entry(it).is_some());
        if let Some(other) = &targets.against {
            let observed = PlanExecutor::new(
                plan.clone(),
                Role::Observed { is_patient },
                Rc::new(|_| true),
            );
            let mut theirs = self
                .play(plan, &format!("{id}.against"), observed, other)
                .await?;
            self.run_state.discard_evidence(&mut theirs.result);
            other_failed = theirs.result.outcome != crate::outcome::Outcome::Passed;
            let (is_known, shrinking) = (is_known.clone(), shrinking.cloned());
            role = Role::Compared(Other {
                name: other.tested.name.clone(),
                observations: theirs.record.observations,
                is_set_aside: Rc::new(move |it| {
                    is_known(it) && !shrinking.as_ref().is_some_and(|first| it.matches(first))
                }),
            });
        }
        let is_expected = if shrinking.is_some() {
            Rc::new(|_: &_| true)
        } else {
            is_known
        };
        let trial = self
            .play(
                plan,
                id,
                PlanExecutor::new(plan.clone(), role, is_expected),
                targets,
            )
            .await?;
        Some(Trial {
            other_failed,
            ..trial
        })
    }

    async fn play(
        &mut self,
        plan: &Plan,
        id: &str,
        executor: PlanExecutor,
        targets: &Targets,
    ) -> Option<Trial> {
        let executor = Rc::new(executor);
        let mut result = self.run_steps(plan, id, executor.clone(), targets).await?;
        let (record, mut indexes) = (executor.record.take(), 0..);
        result.steps.retain(|_| {
            indexes
                .next()
                .is_some_and(|index| record.taken.contains(&index))
        });
        let features = record.trace.features().into_iter();
        result
            .case
            .tags
            .extend(features.map(|it| format!("{COVERS}{}", it.name())));
        Some(Trial {
            signature: result
                .outcome
                .failure()
                .map(|it| FailureSignature::of(it, &record.latest)),
            other_failed: false,
            result,
            record,
        })
    }

    pub(super) async fn run_steps(
        &mut self,
        plan: &Plan,
        id: &str,
        runner: Rc<dyn StepRunner>,
        targets: &Targets,
    ) -> Option<CaseResult> {
        let source = Source {
            path: format!("{id}.feature"),
            text: plan.draft(id, "A generated plan").text(),
        };
        let abort = |error| {
            self.run_state
                .abort(format!("the harness generated an invalid plan: {error}"))
        };
        let compiled = CompiledScenario::generated(source, Some(runner))
            .map_err(abort)
            .ok()?;
        let planned = self.cases(compiled, targets, 1).pop()?;
        self.lane.run_unreported(planned).await
    }

    pub(super) fn cases(
        &self,
        compiled: CompiledScenario,
        targets: &Targets,
        times: u32,
    ) -> Vec<PlannedCase> {
        let mut cases = self.run_state.plan(compiled, targets, self.version, times);
        for planned in &mut cases {
            // With the proxy in every cluster, plans with and without faults can reuse each other's.
            if let Ok([tested, ..]) = planned.clusters.as_deref_mut() {
                tested.proxied |= !self.options.run.faults.is_empty();
            }
        }
        cases
    }
}
