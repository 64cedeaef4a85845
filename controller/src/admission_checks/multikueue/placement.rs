//! Where a Workload runs: the manager's decisions, from what it has seen of its workers.
//!
//! A Workload is offered to the nominated workers. The first to admit it is written to
//! `status.clusterName` before any Job is made, so that no crash can lead to two Jobs. The check
//! becomes Ready once that Job exists.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    adapter::{LocalJob, RemoteJob},
    health::Connectivity,
    remote::differs,
};
use crate::{
    admission_checks::reservation,
    api::{
        AdmissionCheckState, CheckState, Workload,
        conditions::{ADMITTED, FINISHED, QUOTA_RESERVED, reason},
        names::MULTIKUEUE_CONTROLLER,
    },
    config::{ALL_AT_ONCE_DISPATCHER, INCREMENTAL_DISPATCHER},
};

const ROUND: Duration = Duration::from_secs(5 * 60);

/// What the manager knows about one Workload on one worker.
#[derive(Clone, Debug, Default)]
pub struct WorkerView {
    pub name: String,
    pub connectivity: Connectivity,
    /// The check's MultiKueueConfig lists this worker.
    pub listed: bool,
    pub copy: Option<Arc<Workload>>,
    pub job: Option<RemoteJob>,
    pub refusal: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Wait,
    Check(CheckState, String),
    Nominate(Vec<String>),
    Choose(String),
    Finish { reason: String, message: String },
}

pub struct Placement<'a> {
    pub workload: &'a Workload,
    pub check: &'a AdmissionCheckState,
    /// Whether MultiKueue can run the kind of job that owns the Workload.
    pub has_adapter: bool,
    /// The Job that owns the Workload, if it exists.
    pub job: Option<&'a LocalJob>,
    /// Listed workers first, in the config's order.
    pub views: &'a [WorkerView],
    pub dispatcher: &'a str,
    /// How many workers each round of the incremental dispatcher adds.
    pub step_size: usize,
    pub now: Timestamp,
}

/// Nothing may start on a worker until the MultiKueue check is all that admission waits for.
pub fn may_dispatch(workload: &Workload, check: &AdmissionCheckState) -> bool {
    let mut checks = workload.status().admission_checks.iter();
    check.state == CheckState::Pending
        && workload.is_active()
        && checks.all(|other| other.name == check.name || other.state == CheckState::Ready)
}

pub fn is_running(copy: &Workload) -> bool {
    copy.is_admitted() && !copy.is_evicted() && !copy.is_finished()
}

fn retry(message: String) -> Decision {
    Decision::Check(CheckState::Retry, message)
}

impl Placement<'_> {
    pub fn next(&self) -> Decision {
        let workload = self.workload;
        let holds_quota =
            workload.has_reservation() && !workload.is_evicted() && !workload.is_finished();
        let undecided = matches!(self.check.state, CheckState::Pending | CheckState::Ready);
        if !(holds_quota && undecided && workload.is_active())
            || workload.metadata.deletion_timestamp.is_some()
        {
            return Decision::Wait;
        }
        if let Some(rejection_reason) = self.rejection_reason() {
            return Decision::Check(CheckState::Rejected, rejection_reason);
        }
        match &workload.status().cluster_name {
            _ if self.job.is_none() => Decision::Wait,
            None => self.dispatch(),
            Some(name) => match self.views.iter().find(|view| view.name == *name) {
                Some(view) if view.listed => self.follow(view),
                _ => retry(format!(
                    "Worker {name:?} is no longer among the check's clusters"
                )),
            },
        }
    }

    fn rejection_reason(&self) -> Option<String> {
        let first = self.workload.owner_references().first();
        let Some(owner) = self.workload.owner().or(first) else {
            return Some(
                "MultiKueue runs only Workloads that a Job owns, and this one has no owner"
                    .to_owned(),
            );
        };
        if !self.has_adapter {
            return Some(format!(
                "MultiKueue has no adapter for {} of {}",
                owner.kind, owner.api_version
            ));
        }
        let kind = &owner.kind;
        match self.job?.managed_by.as_deref() {
            Some(MULTIKUEUE_CONTROLLER) => None,
            Some(other) => Some(format!(
                "The {kind}'s spec.managedBy is {other:?}, not {MULTIKUEUE_CONTROLLER:?}"
            )),
            None => Some(format!(
                "The {kind}'s spec.managedBy is not {MULTIKUEUE_CONTROLLER:?}, so it would run on the manager too. \
                 Either it was created before its queue had this check, or the API server dropped the field, \
                 as Kubernetes before 1.32 does"
            )),
        }
    }

    fn follow(&self, view: &WorkerView) -> Decision {
        let name = &view.name;
        match view.connectivity {
            Connectivity::Unknown | Connectivity::Lost => return Decision::Wait,
            Connectivity::Abandoned => {
                return retry(format!(
                    "Admitting remote lost: worker {name:?} stayed unreachable"
                ));
            }
            Connectivity::Connected => {}
        }
        let admitted = Decision::Check(
            CheckState::Ready,
            format!("The workload was admitted on {name:?}"),
        );
        // The Job's outcome is mirrored, and finishes the Workload as a local Job's would.
        if view.job.as_ref().is_some_and(|job| job.is_finished) {
            return admitted;
        }
        let Some(copy) = &view.copy else {
            return retry(format!("The Workload no longer exists on worker {name:?}"));
        };
        if let Some(finished) = copy.status().conditions.if_true(FINISHED) {
            return match finished.reason.as_str() {
                reason::OUT_OF_SYNC | reason::OWNER_NOT_FOUND => {
                    retry(format!("On worker {name:?}: {}", finished.message))
                }
                reason::SUCCEEDED | reason::FAILED if view.job.is_some() => Decision::Wait,
                _ => Decision::Finish {
                    reason: finished.reason.clone(),
                    message: finished.message.clone(),
                },
            };
        }
        if !is_running(copy) {
            return retry(format!("The Workload was evicted on worker {name:?}"));
        }
        if differs(copy, self.workload) {
            return retry(format!("The Workload was changed on worker {name:?}"));
        }
        match (&view.job, self.check.state) {
            (Some(_), _) => admitted,
            (None, CheckState::Ready) => {
                retry(format!("The Job no longer exists on worker {name:?}"))
            }
            (None, _) => self.pending(),
        }
    }

    fn pending(&self) -> Decision {
        let refusals = (self.views.iter())
            .filter(|view| view.connectivity == Connectivity::Connected)
            .filter_map(|view| {
                Some(format!(
                    "Worker {:?}: {}",
                    view.name,
                    view.refusal.as_ref()?
                ))
            });
        Decision::Check(CheckState::Pending, refusals.collect::<Vec<_>>().join("; "))
    }

    fn dispatch(&self) -> Decision {
        let nominated = &self.workload.status().nominated_cluster_names;
        let admitting = self.views.iter().filter(|view| {
            let current = |copy: &Arc<Workload>| {
                is_running(copy)
                    && !reservation::is_left_over(&copy.metadata, self.workload)
                    && !differs(copy, self.workload)
            };
            view.listed
                && view.connectivity == Connectivity::Connected
                && view.copy.as_ref().is_some_and(current)
        });
        // A Job without a chosen worker was created by a Kueue that predates `status.clusterName`.
        if let Some(view) = admitting.clone().find(|view| view.job.is_some()) {
            let name = view.name.clone();
            return if nominated.contains(&name) {
                Decision::Choose(name)
            } else {
                Decision::Nominate(vec![name])
            };
        }
        if self.check.state == CheckState::Ready {
            let is_unreachable = |view: &WorkerView| {
                view.listed
                    && matches!(
                        view.connectivity,
                        Connectivity::Unknown | Connectivity::Lost
                    )
            };
            return if self.views.iter().any(is_unreachable) {
                Decision::Wait
            } else {
                retry("No worker runs the Workload".to_owned())
            };
        }
        if !may_dispatch(self.workload, self.check) {
            return Decision::Wait;
        }
        let earlier_job_runs = self.views.iter().any(|view| {
            view.connectivity != Connectivity::Abandoned
                && view
                    .job
                    .as_ref()
                    .is_some_and(|job| !job.is_suspended && !job.is_finished)
        });
        let admitted_at = |view: &&WorkerView| {
            Some(
                view.copy
                    .as_ref()?
                    .status()
                    .conditions
                    .get(ADMITTED)?
                    .last_transition_time
                    .0,
            )
        };
        let first = admitting
            .filter(|view| nominated.contains(&view.name))
            .min_by_key(admitted_at);
        match (first, self.nominations()) {
            (Some(view), _) if !earlier_job_runs => Decision::Choose(view.name.clone()),
            (_, Some(wanted)) if wanted != *nominated => Decision::Nominate(wanted),
            _ => self.pending(),
        }
    }

    /// The workers to nominate, or `None` if an external dispatcher does that. A worker stays
    /// nominated during an outage.
    fn nominations(&self) -> Option<Vec<String>> {
        let limit = match self.dispatcher {
            ALL_AT_ONCE_DISPATCHER => usize::MAX,
            INCREMENTAL_DISPATCHER => (self.rounds().0 + 1).saturating_mul(self.step_size),
            _ => return None,
        };
        let nominated = &self.workload.status().nominated_cluster_names;
        let (kept, others): (Vec<&WorkerView>, Vec<&WorkerView>) = self
            .views
            .iter()
            .filter(|view| view.listed)
            .partition(|view| nominated.contains(&view.name));
        let added = others
            .into_iter()
            .filter(|view| view.connectivity == Connectivity::Connected)
            .take(limit.saturating_sub(kept.len()));
        let mut names: Vec<String> = kept
            .iter()
            .copied()
            .chain(added)
            .map(|view| view.name.clone())
            .collect();
        names.sort();
        Some(names)
    }

    /// The incremental dispatcher's finished rounds, and the time until the next one.
    pub fn rounds(&self) -> (usize, Duration) {
        let status = self.workload.status();
        let others = status
            .checks_in(CheckState::Ready)
            .map(|check| &check.last_transition_time);
        let reserved = status
            .conditions
            .get(QUOTA_RESERVED)
            .map(|reserved| &reserved.last_transition_time);
        let start = others
            .chain(reserved)
            .map(|time| time.0)
            .max()
            .unwrap_or(self.now);
        let elapsed = u64::try_from(self.now.duration_since(start).as_secs()).unwrap_or(0);
        let finished = usize::try_from(elapsed / ROUND.as_secs()).unwrap_or(0);
        (
            finished,
            ROUND - Duration::from_secs(elapsed % ROUND.as_secs()),
        )
    }
}

#[cfg(test)]
mod tests;
