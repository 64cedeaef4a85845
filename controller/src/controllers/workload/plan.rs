//! Decides the next write for a Workload and its job, from their state alone.

use std::{cell::Cell, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{Workload, WorkloadStatus},
    config::Configuration,
    context::Stores,
    integrations::JobWrite,
    runtime::Event,
};

#[derive(Debug)]
pub enum Write {
    Create(Box<Workload>),
    /// A merge patch for the Workload's metadata and spec.
    Patch(Value),
    Status(Box<WorkloadStatus>),
    DropFinalizer,
    Delete,
    Job(JobWrite),
    /// No write. The job gets one Warning event that says why it is stuck.
    Warn(Event),
}

/// A write, and the events to record once it has succeeded.
#[derive(Debug)]
pub struct Step {
    pub write: Write,
    pub workload_events: Vec<Event>,
    /// These go to the objects that are written, or else to the job's primary member.
    pub job_events: Vec<Event>,
}

impl From<Write> for Step {
    fn from(write: Write) -> Self {
        Self {
            write,
            workload_events: Vec::new(),
            job_events: Vec::new(),
        }
    }
}

impl Step {
    pub fn with_job_event(mut self, reason: &str, message: impl Into<String>) -> Self {
        self.job_events.push(Event::normal(reason, message));
        self
    }
}

/// Something that the next step needs does not exist, or has not been seen yet.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} not found")]
pub struct Missing(pub String);

pub type Plan = Result<Option<Step>, Missing>;

pub struct Planner<'a> {
    pub stores: &'a Stores,
    pub config: &'a Configuration,
    pub now: Timestamp,
    next_deadline: Cell<Option<Timestamp>>,
}

impl<'a> Planner<'a> {
    pub fn new(stores: &'a Stores, config: &'a Configuration, now: Timestamp) -> Self {
        Self {
            stores,
            config,
            now,
            next_deadline: Cell::new(None),
        }
    }

    /// Whether `span` has passed since `start`. If not, the plan is made again when it has.
    pub fn has_elapsed(&self, span: Duration, start: Timestamp) -> bool {
        let deadline = start.checked_add(span).unwrap_or(Timestamp::MAX);
        if deadline > self.now {
            self.next_deadline.set(Some(
                self.next_deadline
                    .get()
                    .map_or(deadline, |other| other.min(deadline)),
            ));
        }
        deadline <= self.now
    }

    pub fn until_next_deadline(&self) -> Option<Duration> {
        self.next_deadline
            .get()
            .map(|deadline| deadline.duration_since(self.now).unsigned_abs())
    }
}
