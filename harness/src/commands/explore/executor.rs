//! Runs those operations of a plan whose preconditions hold, and records them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    time::Duration,
};

use futures::future::LocalBoxFuture;

use super::{
    against::{Comparison, Difference, Expectation, Observation},
    plan::{Operation, OperationKind, Plan},
    signature::FailureSignature,
};
use crate::{
    run::StepRunner,
    steps::Step,
    suite::draft::DraftStep,
    util::timeout,
    world::{StepError, World},
};

/// The deadline is divided by this to get the time without writes after which the implementation
/// counts as stuck.
const QUIET_PERIOD_DIVISOR: u32 = 10;

/// Whether a failure can be accepted after the quiet period, without waiting for the full deadline.
pub type IsExpected = Rc<dyn Fn(&FailureSignature) -> bool>;

/// What is done, besides the checks, each time that the queues have settled.
pub enum Role {
    Alone,
    /// This is the other target, whose state is recorded. A patient run waits for late writes after
    /// its last step.
    Observed {
        is_patient: bool,
    },
    Compared(Other),
}

/// What the other target showed.
pub struct Other {
    pub name: String,
    pub observations: Vec<Observation>,
    /// Whether the plan goes on after a difference.
    pub is_set_aside: IsExpected,
}

#[derive(Default)]
pub struct Record {
    /// The operations that ran. They form a plan that needs no preconditions.
    pub trace: Plan,
    /// The indexes of the steps that ran.
    pub taken: BTreeSet<usize>,
    /// The names of the operations between the previous settling of the queues and the latest one.
    pub latest: Vec<String>,
    pub observations: Vec<Observation>,
    /// How many times the state was found to be the same as the other target's.
    pub agreements: usize,
    /// The known differences that were passed by.
    pub set_aside: Vec<FailureSignature>,
    ignored_facets: BTreeSet<String>,
    /// The step that shows how the state differs from the other target's.
    pub expectation: Option<Expectation>,
    /// The last operation, with the message if it was refused.
    request: Option<(DraftStep, Option<String>)>,
    open_faults: BTreeSet<&'static str>,
}

pub struct PlanExecutor {
    plan: Plan,
    role: Role,
    is_expected: IsExpected,
    pub record: RefCell<Record>,
    is_settled: Cell<bool>,
    has_diverged: Cell<bool>,
}

impl PlanExecutor {
    pub fn new(plan: Plan, role: Role, is_expected: IsExpected) -> Self {
        Self {
            plan,
            role,
            is_expected,
            record: RefCell::default(),
            is_settled: Cell::new(true),
            has_diverged: Cell::new(false),
        }
    }

    async fn applies(&self, next: &Operation, world: &World) -> Result<bool, StepError> {
        // A crash that a fault causes is brief, and no reason to leave an operation out.
        let main = world.main()?;
        let is_live = main.is_live().await
            || (main.cluster.wait_for_request_faults().await && main.is_live().await);
        let is_open = |fault| self.record.borrow().open_faults.contains(fault);
        let is_possible = match next.kind {
            OperationKind::Setup | OperationKind::ClusterEvent => true,
            OperationKind::Request | OperationKind::RacyRequest | OperationKind::BriefFault => {
                is_live
            }
            OperationKind::RequestFault => is_live && !matches!(self.role, Role::Observed { .. }),
            OperationKind::FaultStart(fault) => is_live && !is_open(fault),
            OperationKind::FaultEnd(fault) => is_open(fault),
        };
        Ok(is_possible
            && world
                .cluster_of(next.worker)?
                .inspect(|view| (next.applies)(view)))
    }

    fn begin(&self, next: &Operation) {
        let mut record = self.record.borrow_mut();
        if self.is_settled.replace(false) {
            record.latest.clear();
        }
        match next.kind {
            OperationKind::Setup => self.is_settled.set(true),
            OperationKind::FaultStart(fault) => drop(record.open_faults.insert(fault)),
            OperationKind::FaultEnd(fault) => drop(record.open_faults.remove(fault)),
            _ => {}
        }
        record.latest.push(next.name.clone());
        record.request = Some((next.line.clone(), None));
        record.trace.0.push(Operation {
            settles: false,
            ..next.clone()
        });
    }

    async fn take(
        &self,
        next: &Operation,
        step: &Step,
        world: &mut World,
    ) -> Result<(), StepError> {
        self.begin(next);
        match (step.perform(world).await, next.kind) {
            // The implementation may have changed the object first. If it is stuck instead, the
            // queues will fail to settle.
            (
                Err(StepError::Failed { seen, .. }),
                OperationKind::RacyRequest | OperationKind::ClusterEvent,
            ) => {
                if next.kind == OperationKind::RacyRequest {
                    let mut record = self.record.borrow_mut();
                    record.request = Some((next.line.clone(), Some(world.scope.shorten(&seen))));
                    // It had no effect, and would stop a finding when that is run as a scenario.
                    record.trace.0.pop();
                }
                world.catch_up().await
            }
            (result, _) => result,
        }
    }

    async fn settle(&self, is_last: bool, world: &World) -> Result<(), StepError> {
        self.is_settled.set(true);
        if let Some(last) = self.record.borrow_mut().trace.0.last_mut() {
            last.settles = true;
        }
        let quiet_period = world.settle_timeouts().expectation() / QUIET_PERIOD_DIVISOR;
        let mut result = world.settle(Some(quiet_period)).await;
        if let Err(StepError::Failed { expected, seen, .. }) = &result
            && !(self.is_expected)(&FailureSignature::new(
                None,
                expected,
                seen,
                &self.record.borrow().latest,
            ))
        {
            result = world.settle(None).await;
        }
        // Check the invariants now, so that a violation is attributed to the operations that caused
        // it.
        world.check_invariants().await.and(result)?;
        match &self.role {
            Role::Alone => {}
            Role::Observed { is_patient } => {
                if *is_patient && is_last {
                    tokio::time::sleep(quiet_period).await;
                }
                let observation = self.observe(world)?;
                self.record.borrow_mut().observations.push(observation);
            }
            Role::Compared(other) => self.compare(other, quiet_period, world).await?,
        }
        Ok(())
    }

    fn observe(&self, world: &World) -> Result<Observation, StepError> {
        let (record, steps) = (self.record.borrow(), self.plan.steps());
        let is_common =
            |at: &usize| steps[*at].is_some_and(|it| it.kind != OperationKind::RequestFault);
        let taken = Vec::from_iter(record.taken.iter().copied().filter(is_common));
        Ok(world
            .main()?
            .inspect(|view| Observation::new(view, taken.clone(), record.request.clone())))
    }

    async fn compare(
        &self,
        other: &Other,
        limit: Duration,
        world: &World,
    ) -> Result<(), StepError> {
        let taken = self.observe(world)?.taken;
        let theirs = other.observations.iter().find(|it| it.taken == taken);
        while let Some(theirs) = theirs.filter(|_| !self.has_diverged.get()) {
            let compare = async || {
                let ours = self.observe(world);
                match ours.map(|it| it.compare(theirs, &self.record.borrow().ignored_facets)) {
                    Ok(Comparison::Differs(difference)) => Err(difference),
                    other => Ok(other),
                }
            };
            match timeout::poll(limit, compare).await {
                Ok(comparison) => {
                    let is_same = matches!(comparison?, Comparison::Same);
                    self.record.borrow_mut().agreements += usize::from(is_same);
                    self.has_diverged.set(!is_same);
                    break;
                }
                Err(difference) => self.judge(difference, other, taken.last())?,
            }
        }
        Ok(())
    }

    /// Sets a known difference aside, and fails at any other. `last` is the index of the last operation.
    fn judge(
        &self,
        difference: Difference,
        other: &Other,
        last: Option<&usize>,
    ) -> Result<(), StepError> {
        let mut record = self.record.borrow_mut();
        let signature = FailureSignature::of_difference(&difference.facet, &record.latest);
        if (other.is_set_aside)(&signature) {
            self.has_diverged.set(difference.has_consequences());
            record.set_aside.push(signature);
            record.ignored_facets.insert(difference.facet);
            return Ok(());
        }
        // The request that only this target refused is what the finding has to show.
        if record.request.as_ref().is_some_and(|it| it.1.is_some()) {
            record
                .trace
                .0
                .extend(last.and_then(|at| self.plan.steps()[*at].cloned()));
        }
        record.expectation = difference.expectation.clone();
        Err(difference.error(&other.name))
    }
}

impl StepRunner for PlanExecutor {
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        world: &'a mut World,
    ) -> LocalBoxFuture<'a, Result<(), StepError>> {
        Box::pin(async move {
            let steps = self.plan.steps();
            let next = steps.get(index).copied().flatten();
            let is_due = match next {
                Some(next) => self.applies(next, world).await?,
                None => !self.is_settled.get() && self.record.borrow().open_faults.is_empty(),
            };
            if !is_due {
                return Ok(());
            }
            self.record.borrow_mut().taken.insert(index);
            match next {
                Some(next) => self.take(next, step, world).await,
                None => (self.settle(index + 1 == steps.len(), world).await)
                    .map_err(|it| step.locate_error(it)),
            }
        })
    }
}
