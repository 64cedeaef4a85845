//! Lets one run have the machine to itself.
//!
//! To a run, the other tests' runs are other programs. If they overload the machine, a scenario
//! with timers that is meant to fail gets no verdict.

use std::sync::{Condvar, Mutex};

/// How many runs share the machine, or `None` while one has it alone.
static RUNS: Mutex<Option<usize>> = Mutex::new(Some(0));
static ENDED: Condvar = Condvar::new();

pub struct Turn(());

impl Turn {
    /// Unlike a read lock, this does not wait for a run that wants to be alone, so a test can take two.
    pub fn shared() -> Self {
        let mut runs = ENDED
            .wait_while(RUNS.lock().unwrap(), |runs| runs.is_none())
            .unwrap();
        *runs = runs.map(|runs| runs + 1);
        Self(())
    }

    pub fn alone() -> Self {
        *ENDED
            .wait_while(RUNS.lock().unwrap(), |runs| *runs != Some(0))
            .unwrap() = None;
        Self(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut runs = RUNS.lock().unwrap();
        *runs = Some(runs.map_or(0, |runs| runs - 1));
        ENDED.notify_all();
    }
}
