//! Makes one worker's objects agree with the manager's Workload.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::{
    Fleet,
    placement::{Site, is_running, may_dispatch},
    remote::{Sender, WholeJob, differs},
    worker::{Session, Worker},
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
enum Chore {
    Remove,
    Offer,
    StartJob,
    /// Has the worker stop the Job, whose status then tells the manager when quota is free.
    Stop,
    CopyPriority,
}

/// `occupied_by` is the copy on the worker even if it was made through another MultiKueueCluster.
fn chore(
    workload: &Workload,
    may_dispatch: bool,
    site: &Site,
    occupied_by: Option<&Workload>,
) -> Option<Chore> {
    if !workload.has_reservation()
        || workload.is_finished()
        || workload.metadata.deletion_timestamp.is_some()
    {
        return Some(Chore::Remove);
    }
    let status = workload.status();
    let remove_own = (site.copy.is_some() || site.job.is_some()).then_some(Chore::Remove);
    let Some(chosen) = &status.cluster_name else {
        let nominations = &status.nominated_cluster_names;
        let nominated = nominations.contains(&site.name);
        return match &site.copy {
            _ if workload.is_evicted() => remove_own,
            _ if occupied_by
                .is_some_and(|copy| reservation::is_left_over(&copy.metadata, workload)) =>
            {
                Some(Chore::Remove)
            }
            Some(copy) if differs(copy, workload) || copy.is_finished() => remove_own,
            Some(_) if !nominated && !nominations.is_empty() => remove_own,
            Some(copy) => copy_priority(copy, workload),
            None => remove_own.or((nominated
                && site.listed
                && may_dispatch
                && occupied_by.is_none())
            .then_some(Chore::Offer)),
        };
    };
    match &site.copy {
        _ if *chosen != site.name => remove_own,
        None if workload.is_evicted() => remove_own,
        None => None,
        Some(copy) if workload.is_evicted() => {
            let stopping =
                !copy.is_active() || copy.status().conditions.is_true(DEACTIVATION_TARGET);
            (!stopping && !copy.is_finished()).then_some(Chore::Stop)
        }
        Some(copy) if site.job.is_none() && may_dispatch && is_running(copy) => {
            Some(Chore::StartJob)
        }
        Some(copy) => copy_priority(copy, workload),
    }
}

fn copy_priority(copy: &Workload, workload: &Workload) -> Option<Chore> {
    (copy.spec.priority.unwrap_or(0) != workload.spec.priority.unwrap_or(0))
        .then_some(Chore::CopyPriority)
}

impl Fleet {
    pub(super) async fn tend(
        &self,
        worker: &Worker,
        session: &Session,
        key: Key,
    ) -> Result<Option<Duration>, WriteError> {
        let outcome = match self.context.stores.workloads.get(&key) {
            Some(workload) => self.do_chore(worker, session, &workload).await,
            None => session.remove(&key).await,
        };
        let refusal = outcome
            .as_ref()
            .err()
            .filter(|error| !error.is_uncertain())
            .map(ToString::to_string);
        let before = match &refusal {
            Some(refusal) => lock(&session.refusals).insert(key.clone(), refusal.clone()),
            None => lock(&session.refusals).remove(&key),
        };
        if before != refusal {
            self.queues.placements.add(key);
        }
        outcome.map(|()| None)
    }

    async fn do_chore(
        &self,
        worker: &Worker,
        session: &Session,
        workload: &Workload,
    ) -> Result<(), WriteError> {
        let key = key_of(workload);
        let site = worker.site(&key, self.listed(workload).contains(&worker.name));
        let may_dispatch = self
            .check_of(workload)
            .is_some_and(|check| may_dispatch(workload, check));
        let sender = Sender {
            origin: &self.context.config.multi_kueue.origin,
            worker: &worker.name,
        };
        let Session {
            writer,
            copies,
            jobs,
            ..
        } = session;
        match (
            chore(workload, may_dispatch, &site, copies.get(&key).as_deref()),
            site.copy.as_deref(),
        ) {
            (Some(Chore::Remove), _) => session.remove(&key).await,
            (Some(Chore::Offer), _) => writer.create(copies, &sender.copy(workload)).await,
            (Some(Chore::StartJob), _) => {
                let Some(owner) = workload.owner() else {
                    return Ok(());
                };
                let original = self
                    .context
                    .writer
                    .get::<WholeJob>(&key.sibling(&owner.name))
                    .await?;
                match original.filter(|job| job.uid().as_ref() == Some(&owner.uid)) {
                    Some(original) => writer.create(jobs, &sender.job(&original, workload)).await,
                    None => Ok(()),
                }
            }
            (Some(Chore::Stop), Some(copy)) => {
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
            (Some(Chore::CopyPriority), Some(copy)) => {
                let spec = json!({"priority": workload.spec.priority, "priorityClassRef": workload.spec.priority_class_ref});
                writer.patch(copies, copy, json!({"spec": spec})).await
            }
            (None, _) | (_, None) => Ok(()),
        }
    }
}

impl Session {
    /// The stores hold only what bears this manager's origin label, and deletion is by UID, so a
    /// worker's own Job of the same name is safe. The Job goes first: its pods need the quota.
    async fn remove(&self, workload: &Key) -> Result<(), WriteError> {
        for job in self.jobs_by_workload.members(workload) {
            self.writer.delete(&*job).await?;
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
    use Chore::*;
    use rstest::rstest;
    use serde_json::Value;

    use super::*;
    use crate::admission_checks::{multikueue::samples::*, samples::*};

    #[rstest]
    #[case::nominated(nominated(&["a"]), site("a"), Some(Offer))]
    #[case::not_nominated(nominated(&["b"]), site("a"), None)]
    #[case::nominated_but_unlisted(nominated(&["a"]), Site { listed: false, ..site("a") }, None)]
    #[case::offered(nominated(&["a"]), site("a").copy(json!({})), None)]
    #[case::no_longer_nominated(nominated(&["b"]), site("a").copy(json!({})), Some(Remove))]
    #[case::copy_edited(nominated(&["a"]), site("a").copy(json!({"spec": {"queueName": "x"}})), Some(Remove))]
    #[case::back_too_late(nominated(&["a"]), running("a").copy(merged(admitted(), left_over())), Some(Remove))]
    #[case::job_without_copy(nominated(&["a"]), site("a").job(json!({})), Some(Remove))]
    #[case::placed_by_an_earlier_kueue(json!({}), running("a"), None)]
    #[case::admitted_but_not_chosen_yet(nominated(&["a"]), site("a").copy(admitted()), None)]
    #[case::won(chosen("a"), site("a").copy(admitted()), Some(StartJob))]
    #[case::won_then_evicted_there(chosen("a"), site("a").copy(evicted()), None)]
    #[case::lost_the_race(chosen("b"), site("a").copy(admitted()), Some(Remove))]
    #[case::running(chosen("a"), running("a"), None)]
    #[case::new_priority(merged(chosen("a"), json!({"spec": {"priority": 3}})), running("a"), Some(CopyPriority))]
    #[case::evicted_here(merged(chosen("a"), evicted()), running("a"), Some(Stop))]
    #[case::stopping(merged(chosen("a"), evicted()), running("a").copy(json!({"spec": {"active": false}})), None)]
    #[case::quota_released(with_conditions(&["Evicted"]), running("a"), Some(Remove))]
    #[case::finished(merged(chosen("a"), with_conditions(&["QuotaReserved", "Finished"])), running("a"), Some(Remove))]
    fn a_worker_follows_the_manager(
        #[case] change: Value,
        #[case] site: Site,
        #[case] expected: Option<Chore>,
    ) {
        assert_eq!(
            chore(&workload(change), true, &site, site.copy.as_deref()),
            expected
        );
    }

    #[rstest]
    #[case(nominated(&["a"]), site("a"))]
    #[case(chosen("a"), site("a").copy(admitted()))]
    fn nothing_is_made_unless_dispatch_is_due(#[case] change: Value, #[case] site: Site) {
        assert_eq!(
            chore(&workload(change), false, &site, site.copy.as_deref()),
            None
        );
    }

    #[test]
    fn a_second_name_for_the_chosen_cluster_leaves_its_job_alone() {
        assert_eq!(
            chore(
                &workload(chosen("a")),
                true,
                &site("alias"),
                Some(&workload(admitted()))
            ),
            None
        );
    }
}
