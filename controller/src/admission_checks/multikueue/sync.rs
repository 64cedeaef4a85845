//! Makes one worker's objects agree with the manager's Workload.

use std::time::Duration;

use jiff::Timestamp;

use serde_json::json;

use super::{
    MultiKueue,
    placement::{WorkerView, is_running, may_dispatch},
    remote::{Sender, differs},
    worker::{Connection, Worker},
};
use crate::{
    admission_checks::reservation,
    api::{
        Workload,
        conditions::{DEACTIVATION_TARGET, EVICTED, condition, reason},
        names::IN_USE_FINALIZER,
    },
    runtime::{Key, WriteError, key_of, lock, patch},
};

#[derive(Debug, PartialEq)]
enum RemoteAction {
    Remove,
    CreateCopy,
    StartJob,
    /// Makes the worker stop the Job. The Job's status then tells the manager when its quota is
    /// free.
    Stop,
    CopyPriority,
}

/// `occupied_by` is the copy on the worker even if it was made through another MultiKueueCluster.
fn next_action(
    workload: &Workload,
    may_dispatch: bool,
    view: &WorkerView,
    occupied_by: Option<&Workload>,
) -> Option<RemoteAction> {
    if !workload.has_reservation()
        || workload.is_finished()
        || workload.metadata.deletion_timestamp.is_some()
    {
        return Some(RemoteAction::Remove);
    }
    let status = workload.status();
    let remove_own = (view.copy.is_some() || view.job.is_some()).then_some(RemoteAction::Remove);
    let Some(chosen) = &status.cluster_name else {
        let nominations = &status.nominated_cluster_names;
        let nominated = nominations.contains(&view.name);
        return match &view.copy {
            _ if workload.is_evicted() => remove_own,
            _ if occupied_by
                .is_some_and(|copy| reservation::is_left_over(&copy.metadata, workload)) =>
            {
                Some(RemoteAction::Remove)
            }
            Some(copy) if differs(copy, workload) || copy.is_finished() => remove_own,
            Some(_) if !nominated && !nominations.is_empty() => remove_own,
            Some(copy) => copy_priority(copy, workload),
            None => remove_own.or((nominated
                && view.listed
                && may_dispatch
                && occupied_by.is_none())
            .then_some(RemoteAction::CreateCopy)),
        };
    };
    match &view.copy {
        _ if *chosen != view.name => remove_own,
        None if workload.is_evicted() => remove_own,
        None => None,
        Some(copy) if workload.is_evicted() => {
            let stopping =
                !copy.is_active() || copy.status().conditions.is_true(DEACTIVATION_TARGET);
            (!stopping && !copy.is_finished()).then_some(RemoteAction::Stop)
        }
        Some(copy) if view.job.is_none() && may_dispatch && is_running(copy) => {
            Some(RemoteAction::StartJob)
        }
        Some(copy) => copy_priority(copy, workload),
    }
}

fn copy_priority(copy: &Workload, workload: &Workload) -> Option<RemoteAction> {
    (copy.spec.priority.unwrap_or(0) != workload.spec.priority.unwrap_or(0))
        .then_some(RemoteAction::CopyPriority)
}

impl MultiKueue {
    pub(super) async fn sync_worker(
        &self,
        worker: &Worker,
        connection: &Connection,
        key: Key,
    ) -> Result<Option<Duration>, WriteError> {
        let outcome = match self.context.stores.workloads.get(&key) {
            Some(workload) => self.apply_next_action(worker, connection, &workload).await,
            None => connection.remove(&key).await,
        };
        let refusal = outcome
            .as_ref()
            .err()
            .filter(|error| !error.is_uncertain())
            .map(ToString::to_string);
        let before = match &refusal {
            Some(refusal) => lock(&connection.refusals).insert(key.clone(), refusal.clone()),
            None => lock(&connection.refusals).remove(&key),
        };
        if before != refusal {
            self.queues.placements.add(key);
        }
        outcome.map(|()| None)
    }

    async fn apply_next_action(
        &self,
        worker: &Worker,
        connection: &Connection,
        workload: &Workload,
    ) -> Result<(), WriteError> {
        let key = key_of(workload);
        let view = worker.view(&key, self.listed(workload).contains(&worker.name));
        let may_dispatch = self
            .check_of(workload)
            .is_some_and(|check| may_dispatch(workload, check));
        let sender = Sender {
            origin: &self.context.config.multi_kueue.origin,
            worker: &worker.name,
        };
        let Connection {
            writer,
            copies,
            jobs,
            ..
        } = connection;
        let owner = self.adapted_owner(workload);
        if let Some((owner, _)) = owner.filter(|(_, adapter)| adapter.has_groups()) {
            let job = key.sibling(&owner.name);
            for jobs in jobs {
                jobs.update(&self.context.writer, writer, &job).await?;
            }
        }
        match (
            next_action(workload, may_dispatch, &view, copies.get(&key).as_deref()),
            view.copy.as_deref(),
        ) {
            (Some(RemoteAction::Remove), _) => connection.remove(&key).await,
            (Some(RemoteAction::CreateCopy), _) => {
                writer.create(copies, &sender.copy(workload)).await
            }
            (Some(RemoteAction::StartJob), _) => {
                let Some((owner, _)) = owner else {
                    return Ok(());
                };
                for jobs in jobs {
                    jobs.create(&self.context.writer, writer, sender, workload, owner)
                        .await?;
                }
                Ok(())
            }
            (Some(RemoteAction::Stop), Some(copy)) => {
                let cause = workload
                    .status()
                    .conditions
                    .get(EVICTED)
                    .map_or("", |evicted| &evicted.message);
                let mut status = copy.status().clone();
                status.conditions.set(condition(
                    DEACTIVATION_TARGET,
                    true,
                    reason::EVICTED_ON_MANAGER_CLUSTER,
                    &format!("Evicted on the manager: {cause}"),
                    copy.metadata.generation,
                    Timestamp::now(),
                ));
                writer
                    .patch_status(copies, copy, patch::status(copy.status(), &status))
                    .await
            }
            (Some(RemoteAction::CopyPriority), Some(copy)) => {
                let spec = json!({"priority": workload.spec.priority, "priorityClassRef": workload.spec.priority_class_ref});
                writer.patch(copies, copy, json!({"spec": spec})).await
            }
            (None, _) | (_, None) => Ok(()),
        }
    }
}

impl Connection {
    /// The stores hold only objects with this manager's origin label, and deletion is by UID, so a
    /// worker's own Job of the same name is safe. The Job is deleted first, because its pods need
    /// the quota.
    async fn remove(&self, workload: &Key) -> Result<(), WriteError> {
        for jobs in &self.jobs {
            jobs.delete(&self.writer, workload).await?;
        }
        if let Some(copy) = self.copies.get(workload) {
            self.writer
                .set_finalizer(&self.copies, &*copy, IN_USE_FINALIZER, false)
                .await?;
            self.writer.delete(&*copy).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use RemoteAction::*;
    use rstest::rstest;
    use serde_json::Value;

    use super::*;
    use crate::admission_checks::{multikueue::samples::*, samples::*};

    #[rstest]
    #[case::nominated(nominated(&["a"]), view("a"), Some(CreateCopy))]
    #[case::not_nominated(nominated(&["b"]), view("a"), None)]
    #[case::nominated_but_unlisted(nominated(&["a"]), WorkerView { listed: false, ..view("a") }, None)]
    #[case::offered(nominated(&["a"]), view("a").copy(json!({})), None)]
    #[case::no_longer_nominated(nominated(&["b"]), view("a").copy(json!({})), Some(Remove))]
    #[case::copy_edited(nominated(&["a"]), view("a").copy(json!({"spec": {"queueName": "x"}})), Some(Remove))]
    #[case::back_too_late(nominated(&["a"]), running("a").copy(merged(admitted(), left_over())), Some(Remove))]
    #[case::job_without_copy(nominated(&["a"]), view("a").job(json!({})), Some(Remove))]
    #[case::placed_by_an_earlier_kueue(json!({}), running("a"), None)]
    #[case::admitted_but_not_chosen_yet(nominated(&["a"]), view("a").copy(admitted()), None)]
    #[case::won(chosen("a"), view("a").copy(admitted()), Some(StartJob))]
    #[case::won_then_evicted_there(chosen("a"), view("a").copy(evicted()), None)]
    #[case::lost_the_race(chosen("b"), view("a").copy(admitted()), Some(Remove))]
    #[case::running(chosen("a"), running("a"), None)]
    #[case::new_priority(merged(chosen("a"), json!({"spec": {"priority": 3}})), running("a"), Some(CopyPriority))]
    #[case::evicted_here(merged(chosen("a"), evicted()), running("a"), Some(Stop))]
    #[case::stopping(merged(chosen("a"), evicted()), running("a").copy(json!({"spec": {"active": false}})), None)]
    #[case::quota_released(with_conditions(&["Evicted"]), running("a"), Some(Remove))]
    #[case::finished(merged(chosen("a"), with_conditions(&["QuotaReserved", "Finished"])), running("a"), Some(Remove))]
    fn a_worker_follows_the_manager(
        #[case] change: Value,
        #[case] view: WorkerView,
        #[case] expected: Option<RemoteAction>,
    ) {
        assert_eq!(
            next_action(&workload(change), true, &view, view.copy.as_deref()),
            expected
        );
    }

    #[rstest]
    #[case(nominated(&["a"]), view("a"))]
    #[case(chosen("a"), view("a").copy(admitted()))]
    fn nothing_is_made_unless_dispatch_is_due(#[case] change: Value, #[case] view: WorkerView) {
        assert_eq!(
            next_action(&workload(change), false, &view, view.copy.as_deref()),
            None
        );
    }

    #[test]
    fn a_second_name_for_the_chosen_cluster_leaves_its_job_alone() {
        assert_eq!(
            next_action(
                &workload(chosen("a")),
                true,
                &view("alias"),
                Some(&workload(admitted()))
            ),
            None
        );
    }
}
