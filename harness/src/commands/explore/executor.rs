//! Takes those moves of a plan that apply, and remembers them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use futures::future::LocalBoxFuture;

use super::{
    plan::{Move, Part, Plan},
    signature::Sighting,
};
use crate::{
    run::Guide,
    steps::Step,
    world::{Halt, Stage},
};

/// The share of the deadline after which silence is taken for a standstill.
const PATIENCE: u32 = 10;

pub struct Pilot {
    plan: Plan,
    /// Whether a standstill is a failure without the full deadline.
    is_expected: Rc<dyn Fn(&Sighting) -> bool>,
    /// The moves that were taken, which is a plan that needs no conditions.
    pub trace: RefCell<Plan>,
    /// The indexes of the steps that were taken.
    pub taken: RefCell<BTreeSet<usize>>,
    /// The moves that the queues have last been given to settle after.
    pub latest: RefCell<Vec<&'static str>>,
    is_settled: Cell<bool>,
    faults: RefCell<BTreeSet<&'static str>>,
}

impl Pilot {
    pub fn new(plan: Plan, is_expected: Rc<dyn Fn(&Sighting) -> bool>) -> Self {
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

    async fn applies(&self, next: &Move, stage: &Stage) -> Result<bool, Halt> {
        let is_live = stage.main()?.is_live().await;
        let is_open = |fault| self.faults.borrow().contains(fault);
        let is_possible = match next.part {
            Part::Scenery | Part::Happening => true,
            Part::Request | Part::Attempt | Part::Jolt => is_live,
            Part::Breaks(fault) => is_live && !is_open(fault),
            Part::Mends(fault) => is_open(fault),
        };
        Ok(is_possible && stage.site(next.worker)?.look(|view| (next.applies)(view)))
    }

    async fn take(&self, next: &Move, step: &Step, stage: &mut Stage) -> Result<(), Halt> {
        if self.is_settled.replace(false) {
            self.latest.borrow_mut().clear();
        }
        match next.part {
            Part::Scenery => self.is_settled.set(true),
            Part::Breaks(fault) => drop(self.faults.borrow_mut().insert(fault)),
            Part::Mends(fault) => drop(self.faults.borrow_mut().remove(fault)),
            _ => {}
        }
        self.latest.borrow_mut().push(next.name);
        self.trace.borrow_mut().0.push(Move {
            settles: false,
            ..next.clone()
        });
        match step.perform(stage).await {
            // The implementation has overtaken it. If it has stalled instead, the queues will not settle.
            Err(Halt::Failed { .. }) if matches!(next.part, Part::Attempt | Part::Happening) => {
                stage.catch_up().await
            }
            ending => ending,
        }
    }

    async fn settle(&self, stage: &Stage) -> Result<(), Halt> {
        self.is_settled.set(true);
        if let Some(last) = self.trace.borrow_mut().0.last_mut() {
            last.settles = true;
        }
        let patience = stage.deadlines_to_settle().expectation() / PATIENCE;
        let mut ending = stage.settle(Some(patience)).await;
        if let Err(Halt::Failed { expected, seen, .. }) = &ending
            && !(self.is_expected)(&Sighting::new(None, expected, seen, &self.latest.borrow()))
        {
            ending = stage.settle(None).await;
        }
        // Judged now, a broken invariant is put down to the moves that led to it.
        stage.judge_history().await.and(ending)
    }
}

impl Guide for Pilot {
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        stage: &'a mut Stage,
    ) -> LocalBoxFuture<'a, Result<(), Halt>> {
        Box::pin(async move {
            let next = self.plan.steps().get(index).copied().flatten();
            let is_due = match next {
                Some(next) => self.applies(next, stage).await?,
                None => !self.is_settled.get() && self.faults.borrow().is_empty(),
            };
            if !is_due {
                return Ok(());
            }
            self.taken.borrow_mut().insert(index);
            match next {
                Some(next) => self.take(next, step, stage).await,
                None => self.settle(stage).await.map_err(|halt| step.blame(halt)),
            }
        })
    }
}
