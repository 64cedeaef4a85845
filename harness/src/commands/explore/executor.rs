//! Runs those operations of a plan whose preconditions hold, and records them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use futures::future::LocalBoxFuture;

use super::{
    plan::{Operation, OperationKind, Plan},
    signature::FailureSignature,
};
use crate::{
    run::StepRunner,
    steps::Step,
    world::{StepError, World},
};

/// The deadline is divided by this to get the time without writes after which the implementation
/// counts as stuck.
const QUIET_PERIOD_DIVISOR: u32 = 10;

pub struct PlanExecutor {
    plan: Plan,
    /// Whether a failure can be accepted after the quiet period, without waiting for the full
    /// deadline.
    is_expected: Rc<dyn Fn(&FailureSignature) -> bool>,
    /// The operations that ran. They form a plan that needs no preconditions.
    pub trace: RefCell<Plan>,
    /// The indexes of the steps that ran.
    pub taken: RefCell<BTreeSet<usize>>,
    /// The names of the operations between the previous settling of the queues and the latest one.
    pub latest: RefCell<Vec<&'static str>>,
    is_settled: Cell<bool>,
    faults: RefCell<BTreeSet<&'static str>>,
}

impl PlanExecutor {
    pub fn new(plan: Plan, is_expected: Rc<dyn Fn(&FailureSignature) -> bool>) -> Self {
        Self {
            plan,
            is_expected,
            trace: RefCell::default(),
            taken: RefCell::default(),
            latest: RefCell::default(),
            is_settled: Cell::new(true),
            faults: RefCell::default(),
        }
    }

    async fn applies(&self, next: &Operation, world: &World) -> Result<bool, StepError> {
        let is_live = world.main()?.is_live().await;
        let is_open = |fault| self.faults.borrow().contains(fault);
        let is_possible = match next.kind {
            OperationKind::Setup | OperationKind::ClusterEvent => true,
            OperationKind::Request | OperationKind::RacyRequest | OperationKind::BriefFault => {
                is_live
            }
            OperationKind::FaultStart(fault) => is_live && !is_open(fault),
            OperationKind::FaultEnd(fault) => is_open(fault),
        };
        Ok(is_possible
            && world
                .cluster_of(next.worker)?
                .inspect(|view| (next.applies)(view)))
    }

    async fn take(
        &self,
        next: &Operation,
        step: &Step,
        world: &mut World,
    ) -> Result<(), StepError> {
        if self.is_settled.replace(false) {
            self.latest.borrow_mut().clear();
        }
        match next.kind {
            OperationKind::Setup => self.is_settled.set(true),
            OperationKind::FaultStart(fault) => drop(self.faults.borrow_mut().insert(fault)),
            OperationKind::FaultEnd(fault) => drop(self.faults.borrow_mut().remove(fault)),
            _ => {}
        }
        self.latest.borrow_mut().push(next.name);
        self.trace.borrow_mut().0.push(Operation {
            settles: false,
            ..next.clone()
        });
        match step.perform(world).await {
            // The implementation may have changed the object first. If it is stuck instead, the
            // queues will fail to settle.
            Err(StepError::Failed { .. })
                if matches!(
                    next.kind,
                    OperationKind::RacyRequest | OperationKind::ClusterEvent
                ) =>
            {
                world.catch_up().await
            }
            result => result,
        }
    }

    async fn settle(&self, world: &World) -> Result<(), StepError> {
        self.is_settled.set(true);
        if let Some(last) = self.trace.borrow_mut().0.last_mut() {
            last.settles = true;
        }
        let quiet_period = world.settle_timeouts().expectation() / QUIET_PERIOD_DIVISOR;
        let mut result = world.settle(Some(quiet_period)).await;
        if let Err(StepError::Failed { expected, seen, .. }) = &result
            && !(self.is_expected)(&FailureSignature::new(
                None,
                expected,
                seen,
                &self.latest.borrow(),
            ))
        {
            result = world.settle(None).await;
        }
        // Check the invariants now, so that a violation is attributed to the operations that caused
        // it.
        world.check_invariants().await.and(result)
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
            let next = self.plan.steps().get(index).copied().flatten();
            let is_due = match next {
                Some(next) => self.applies(next, world).await?,
                None => !self.is_settled.get() && self.faults.borrow().is_empty(),
            };
            if !is_due {
                return Ok(());
            }
            self.taken.borrow_mut().insert(index);
            match next {
                Some(next) => self.take(next, step, world).await,
                None => self
                    .settle(world)
                    .await
                    .map_err(|step_error| step.locate_error(step_error)),
            }
        })
    }
}
