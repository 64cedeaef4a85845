//! The faults that wait for a request, and those that are in effect.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::watch;

/// How long a write is delayed or throttled, and a watch held back.
pub const LENGTH: Duration = Duration::from_secs(1);
/// The time that a manager is given to process the events that were held back.
const CATCH_UP: Duration = Duration::from_millis(200);
/// client-go waits for up to half a minute before it lists again.
const RELIST: Duration = Duration::from_secs(35);

/// What happens to a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteEffect {
    /// Somebody else changes the object first. A made-up 409 would be unfair, because a controller may
    /// count on the watch event that follows a real one.
    Conflict,
    Throttled,
    ServerError,
    /// The write is applied, and its connection is closed without an answer.
    LostAnswer,
    Delayed,
    /// The write is applied, and the manager is killed before it gets the answer.
    Crash,
}

#[derive(Clone, Debug)]
pub struct WriteFault {
    /// What the paths of the scenario's objects have in common.
    pub scope: String,
    /// A resource such as `workloads`. Without one, writes to all count.
    pub resource: Option<String>,
    /// Which of the coming writes it is, counted from 1.
    pub number: usize,
    pub effect: WriteEffect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchFault {
    /// Events are delivered late.
    Lag,
    /// Events are dropped, and the manager has to list again.
    Expiry,
}

/// The watches of one resource.
#[derive(Clone, Copy, Default)]
pub(super) struct Watches {
    open: usize,
    /// How many faults hold the events back.
    pub holds: usize,
    /// A watch ends when this grows.
    pub expiries: u64,
    /// How many of the next requests to watch are told that their revision is too old.
    refusals: usize,
}

#[derive(Default)]
pub(super) struct State {
    waiting: Vec<WriteFault>,
    in_effect: usize,
    /// The manager is about to be killed, or is being started again.
    is_crashing: bool,
    watches: BTreeMap<String, Watches>,
}

impl State {
    pub fn watches(&self, resource: &str) -> Watches {
        self.watches.get(resource).copied().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Faults(watch::Sender<State>);

/// Undoes a change of the state when it is dropped.
pub(super) struct Undo(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for Undo {
    fn drop(&mut self) {
        if let Some(undo) = self.0.take() {
            undo();
        }
    }
}

impl Faults {
    pub fn add(&self, fault: WriteFault) {
        self.0.send_modify(|state| state.waiting.push(fault));
    }

    /// Drops a scenario's faults that no write has met.
    pub fn withdraw(&self, scope: &str) {
        self.0
            .send_modify(|state| state.waiting.retain(|it| it.scope != scope));
    }

    /// Starts to disturb the watches of a resource, and ends that in the background.
    pub fn disturb(self: &Arc<Self>, resource: String, fault: WatchFault) {
        let (faults, in_effect) = (self.clone(), self.begin());
        self.change(&resource, |watches| watches.holds += 1);
        tokio::spawn(async move {
            tokio::time::sleep(LENGTH).await;
            let before = faults.0.borrow().watches(&resource);
            faults.change(&resource, |watches| {
                watches.holds -= 1;
                if fault == WatchFault::Expiry {
                    (watches.expiries, watches.refusals) = (watches.expiries + 1, watches.open);
                }
            });
            let is_back = |state: &State| {
                let now = state.watches(&resource);
                now.refusals == 0 && now.open >= before.open
            };
            // A manager that never watches again fails at a later step.
            let _ = tokio::time::timeout(RELIST, faults.until(is_back)).await;
            tokio::time::sleep(CATCH_UP).await;
            drop(in_effect);
        });
    }

    /// Returns once no fault is in effect, and says whether one was.
    pub async fn wait_until_over(&self) -> bool {
        let is_over = |state: &State| state.in_effect == 0 && !state.is_crashing;
        let was_over = is_over(&self.0.borrow());
        self.until(is_over).await;
        !was_over
    }

    /// Returns once the manager is due to be killed. None of its writes passes until [`Self::end_crash`].
    pub async fn wait_for_crash(&self) {
        self.until(|state| state.is_crashing).await;
    }

    pub fn is_crashing(&self) -> bool {
        self.0.borrow().is_crashing
    }

    /// Lets writes pass again, once the old manager has gone.
    pub fn end_crash(self: &Arc<Self>) -> impl Sized + use<> {
        let restarting = self.begin();
        self.0.send_modify(|state| state.is_crashing = false);
        restarting
    }

    pub(super) fn begin_crash(&self) {
        self.0.send_modify(|state| state.is_crashing = true);
    }

    /// Counts a write, and returns the effect of the fault that it meets. A creation cannot meet a
    /// conflict, so it does not count towards one.
    pub(super) fn count(&self, path: &str, resource: &str, is_update: bool) -> Option<WriteEffect> {
        let mut met = None;
        self.0.send_if_modified(|state| {
            let counts = |it: &WriteFault| {
                path.contains(&it.scope)
                    && it.resource.as_deref().is_none_or(|it| it == resource)
                    && (is_update || it.effect != WriteEffect::Conflict)
            };
            // If two faults are due, the second meets the next write.
            let mut due = None;
            for (at, fault) in state.waiting.iter_mut().enumerate() {
                if counts(fault) {
                    fault.number = fault.number.saturating_sub(1);
                    due = due.or((fault.number == 0).then_some(at));
                }
            }
            met = due.map(|at| state.waiting.remove(at).effect);
            false
        });
        met
    }

    /// Counts a fault as in effect until the result is dropped.
    pub(super) fn begin(self: &Arc<Self>) -> Undo {
        let faults = self.clone();
        faults.0.send_modify(|state| state.in_effect += 1);
        Undo(Some(Box::new(move || {
            faults.0.send_modify(|state| state.in_effect -= 1);
        })))
    }

    /// Counts a watch as open until the result is dropped, and gives the expiries so far. It returns
    /// `None` if the watch is to be refused.
    pub(super) fn open_watch(self: &Arc<Self>, resource: &str) -> Option<(Undo, u64)> {
        let mut expiries = None;
        self.change(resource, |watches| match watches.refusals.checked_sub(1) {
            Some(left) => watches.refusals = left,
            None => (watches.open, expiries) = (watches.open + 1, Some(watches.expiries)),
        });
        let (faults, resource, expiries) = (self.clone(), resource.to_owned(), expiries?);
        let close = move || faults.change(&resource, |watches| watches.open -= 1);
        Some((Undo(Some(Box::new(close))), expiries))
    }

    pub(super) async fn until(&self, holds: impl Fn(&State) -> bool) {
        // This fails only once the sender is gone, and `self` is the sender.
        let _ = self.0.subscribe().wait_for(holds).await;
    }

    fn change(&self, resource: &str, change: impl FnOnce(&mut Watches)) {
        self.0
            .send_modify(|state| change(state.watches.entry(resource.to_owned()).or_default()));
    }
}
