//! Keeps the indexes of one job kind, and enqueues the Workloads that a change concerns.

use std::sync::Arc;

use kube::{Resource, ResourceExt};

use super::{JobReconciler, JobReconcilerOf};
use crate::{
    api::{CheckState, Workload, names},
    context::Context,
    integrations::{QueuedJob, owners, slices},
    runtime::{Event, Key, key_of, lock},
};

impl<J: QueuedJob> JobReconcilerOf<J> {
    pub(super) fn subscribe(self: &Arc<Self>) {
        let stores = &self.context.stores;
        let this = self.clone();
        (self.store).subscribe(move |key, old, new| this.member_changed(key, old, new));
        let this = self.clone();
        stores.workloads.subscribe(move |key, old, new| {
            let slice = new.or(old).filter(|it| slices::is_elastic(it.meta()));
            let of_slices = slice.and_then(|it| this.slices_key(key, Some(it)));
            of_slices.iter().for_each(|it| this.queue.add(it.clone()));
            let key = of_slices.as_ref().unwrap_or(key);
            this.record_check_messages(key, old, new);
            let members = this.members_of(key);
            if new.is_none() && (!members.is_empty() || this.manages_pod_group(key)) {
                lock(&this.deleted).insert(key.clone());
            }
            this.enqueue_descendants(&members);
        });
        let this = self.clone();
        (stores.namespaces)
            .subscribe(move |key, _, _| this.enqueue(this.store.in_namespace(&key.name)));
        let this = self.clone();
        stores
            .workload_priority_classes
            .subscribe(move |key, _, _| {
                let mut members = this.store.all();
                members.retain(|member| {
                    let class = member.labels().get(names::PRIORITY_CLASS_LABEL);
                    class.is_some_and(|name| **name == *key.name)
                });
                this.enqueue(members);
            });
    }

    fn member_changed(
        &self,
        key: &Key,
        old: Option<&Arc<J::Member>>,
        new: Option<&Arc<J::Member>>,
    ) {
        let mut members = lock(&self.members);
        if let Some(old) = old
            && let Some(workload) = J::workload_of(old)
        {
            members.remove(&workload, key);
            self.children.remove(old.meta());
            self.queue.add(workload);
        }
        if let Some(new) = new
            && let Some(workload) = J::workload_of(new)
        {
            members.insert(&workload, key);
            if J::CAN_BE_CHILD {
                self.children.insert(new.meta(), &workload);
            }
            self.queue.add(workload);
        }
        let further = old
            .into_iter()
            .chain(new)
            .flat_map(|it| J::further_workloads_of(it));
        further.for_each(|workload| self.queue.add(workload));
        if let Some(member) = new
            .or(old)
            .filter(|it| J::CAN_BE_ELASTIC && slices::is_elastic(it.meta()))
        {
            self.enqueue_slices(member);
        }
        self.enqueue_descendants(old.into_iter().chain(new));
    }

    fn enqueue_descendants<'a>(&self, members: impl IntoIterator<Item = &'a Arc<J::Member>>) {
        let uids = members.into_iter().filter_map(|member| member.uid());
        for workload in self.children.descendants(uids) {
            self.queue.add(workload);
        }
    }

    fn enqueue(&self, members: Vec<Arc<J::Member>>) {
        let workloads = members.iter().flat_map(|it| {
            J::workload_of(it)
                .into_iter()
                .chain(J::further_workloads_of(it))
        });
        workloads.for_each(|workload| self.queue.add(workload));
    }

    /// The slices of a job that is gone are reconciled one by one. Those of an autoscaling parent
    /// follow the size of its child.
    fn enqueue_slices(&self, member: &J::Member) {
        let Context { stores, config, .. } = &*self.context;
        let of_parent = owners::managed_ancestor(member.meta(), stores, config)
            .and_then(|it| it.workload(stores));
        for slice in slices::of(member, stores).into_iter().chain(of_parent) {
            self.queue.add(key_of(&*slice));
        }
    }

    /// Records an event on the job that says what its Workload's pending checks are waiting for.
    fn record_check_messages(
        &self,
        key: &Key,
        old: Option<&Arc<Workload>>,
        new: Option<&Arc<Workload>>,
    ) {
        let (Some(old), Some(new)) = (
            old,
            new.filter(|new| new.has_reservation() && !new.is_admitted() && !new.is_evicted()),
        ) else {
            return;
        };
        let messages = pending_check_messages(new);
        if messages.is_empty() || messages == pending_check_messages(old) {
            return;
        }
        let jobs = self.jobs_of(key, Some(new));
        for member in jobs
            .iter()
            .filter(|job| job.may_own(new))
            .flat_map(|job| job.owners())
        {
            let event = Event::normal("UpdatedAdmissionCheck", &messages);
            self.context.events.record(member, event);
        }
    }
}

fn pending_check_messages(workload: &Workload) -> String {
    let with_message = workload
        .status()
        .checks_in(CheckState::Pending)
        .filter(|check| !check.message.is_empty());
    with_message
        .map(|check| format!("{}: {}", check.name, check.message))
        .collect::<Vec<_>>()
        .join("; ")
}
