//! Writes the next decision of a [`Placement`] to the manager's Workload.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    MultiKueue,
    placement::{Decision, Placement},
};
use crate::{
    admission_checks::with_state,
    api::{
        CheckState,
        conditions::{FINISHED, condition},
    },
    config::INCREMENTAL_DISPATCHER,
    runtime::{Event, Key, WriteError, patch},
};

const JOB_POLL: Duration = Duration::from_secs(1);

impl MultiKueue {
    pub(super) async fn dispatch_workload(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        let context = &self.context;
        let Some(workload) = context.stores.workloads.get(&key) else {
            return Ok(None);
        };
        let Some(check) = self.check_of(&workload) else {
            return Ok(None);
        };
        let owner = self.adapted_owner(&workload);
        let job = owner.and_then(|(owner, adapter)| {
            let job = adapter.local_job(&key.sibling(&owner.name));
            job.filter(|job| job.uid == owner.uid)
        });
        let (views, now) = (self.views(&workload), Timestamp::now());
        let dispatcher = &context.config.multi_kueue.dispatcher_name;
        let placement = Placement {
            workload: &workload,
            check,
            has_adapter: owner.is_some(),
            job: job.as_ref(),
            views: &views,
            dispatcher,
            step_size: context
                .config
                .multi_kueue
                .incremental_dispatcher_config
                .unwrap_or_default()
                .step_size
                .get(),
            now,
        };

        let mut status = workload.status().clone();
        let mut event = None;
        match placement.next() {
            // The job's watch may be behind the Workload's.
            Decision::Wait => return Ok((owner.is_some() && job.is_none()).then_some(JOB_POLL)),
            Decision::Nominate(names) => status.nominated_cluster_names = names,
            Decision::Choose(name) => {
                status.cluster_name = Some(name);
                status.nominated_cluster_names.clear();
            }
            Decision::Check(state, message) => {
                for entry in status
                    .admission_checks
                    .iter_mut()
                    .filter(|entry| entry.name == check.name)
                {
                    *entry = with_state(check, state, &message, now);
                }
                event = match state {
                    _ if state == check.state => None,
                    CheckState::Ready => Some(Event::normal("MultiKueue", message)),
                    _ => Some(Event::warning("MultiKueue", message)),
                };
            }
            Decision::Finish { reason, message } => {
                let generation = workload.metadata.generation;
                status.conditions.set(condition(
                    FINISHED, true, &reason, &message, generation, now,
                ));
            }
        }
        if status != *workload.status() {
            let patch = patch::status(workload.status(), &status);
            context
                .writer
                .patch_status(&context.stores.workloads, &*workload, patch)
                .await?;
        }
        if let Some(event) = event {
            context.events.record(&*workload, event);
        }
        let in_rounds = dispatcher == INCREMENTAL_DISPATCHER && status.cluster_name.is_none();
        Ok(in_rounds.then(|| placement.rounds().1))
    }
}
