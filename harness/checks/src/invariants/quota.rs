//! The invariant `quota`: no new reservation takes a queue or cohort past its limits.

use serde_json::Value;

use super::{
    spec_versions::SpecVersions,
    usage::{self, Reclaim},
};
use crate::{
    MAX_COHORT_DEPTH, Object,
    history::{Breach, History, State},
    kind,
    quantity::Quantity,
};

/// Bounds the work when many edits are unacknowledged at once.
const MAX_COMBINATIONS: usize = 4096;

pub fn judge(history: &History) -> Result<(), Breach> {
    let (mut queues, mut cohorts) = (
        SpecVersions::of(kind::CLUSTER_QUEUE),
        SpecVersions::of(kind::COHORT),
    );
    history.replay(|moment| {
        queues.observe(history, moment);
        cohorts.observe(history, moment);
        let Some(workload) = moment.new_reservation() else {
            return Ok(());
        };
        let worlds = queues.combinations().flat_map(|queues| {
            cohorts
                .combinations()
                .map(move |cohorts| (queues.clone(), cohorts))
        });
        let mut first_objection = None;
        for (queues, cohorts) in worlds.take(MAX_COMBINATIONS) {
            match fits(workload, &queues, &cohorts, moment.state) {
                Ok(()) => return Ok(()),
                Err(objection) => first_objection = first_objection.or(Some(objection)),
            }
        }
        Err(format!(
            "at revision {}, Workload {} reserved quota, but {}",
            moment.entry.revision,
            workload.name(),
            first_objection.unwrap_or_default()
        ))
    })
}

fn fits(
    workload: &Value,
    queues: &[&Value],
    cohorts: &[&Value],
    state: &State,
) -> Result<(), String> {
    let name = usage::cluster_queue(workload);
    let queue = queues
        .iter()
        .find(|queue| queue.name() == name)
        .ok_or_else(|| format!("there is no ClusterQueue `{name}`"))?;
    usage::total([workload], Reclaim::FromRequested)
        .keys()
        .try_for_each(|key| {
            Tree {
                queues,
                cohorts,
                state,
                key,
            }
            .admits(queue)
        })
}

/// The tree of queues and cohorts, seen for one flavor and resource.
struct Tree<'a> {
    queues: &'a [&'a Value],
    cohorts: &'a [&'a Value],
    state: &'a State,
    key: &'a (String, String),
}

/// The quota and usage of a queue, or of a cohort with everything below it.
struct Account {
    quota: Quantity,
    used: Quantity,
    /// The part of the quota that is not lent.
    private: Quantity,
    borrowing_limit: Option<Quantity>,
}

impl Tree<'_> {
    fn admits(&self, queue: &Value) -> Result<(), String> {
        let (flavor, resource) = self.key;
        let mut label = format!("ClusterQueue {}", queue.name());
        if self.terms(queue).is_null() {
            return Err(format!("{label} lists no {resource} of flavor `{flavor}`"));
        }
        let mut account = self.queue_account(queue);
        let mut parent = queue["spec"]["cohortName"].text();
        for _ in 0..MAX_COHORT_DEPTH {
            let limit = if parent.is_empty() {
                Some(account.quota)
            } else {
                account.borrowing_limit.map(|more| account.quota.plus(more))
            };
            if let Some(limit) = limit.filter(|limit| account.used > *limit) {
                return Err(format!(
                    "{label} then held {} {resource} of flavor {flavor}, and its limit is {limit}",
                    account.used
                ));
            }
            if parent.is_empty() || account.used <= account.private {
                return Ok(());
            }
            label = format!("cohort {parent}");
            account = self.cohort_account(parent, MAX_COHORT_DEPTH);
            parent = self.cohort(parent)["spec"]["parentName"].text();
        }
        Err(format!("{label} is part of a cycle"))
    }

    fn cohort(&self, name: &str) -> &Value {
        self.cohorts
            .iter()
            .copied()
            .find(|cohort| cohort.name() == name)
            .unwrap_or(&Value::Null)
    }

    fn terms<'a>(&self, holder: &'a Value) -> &'a Value {
        usage::terms(holder, &self.key.0, &self.key.1)
    }

    fn account(&self, holder: &Value, lent_by_members: Quantity, used: Quantity) -> Account {
        let terms = self.terms(holder);
        let quota = Quantity::of(&terms["nominalQuota"])
            .unwrap_or_default()
            .plus(lent_by_members);
        let private =
            Quantity::of(&terms["lendingLimit"]).map_or(Quantity::ZERO, |lent| quota.above(lent));
        Account {
            quota,
            used,
            private,
            borrowing_limit: Quantity::of(&terms["borrowingLimit"]),
        }
    }

    fn queue_account(&self, queue: &Value) -> Account {
        let holders = self.state.all(kind::WORKLOAD).filter(|workload| {
            workload.holds_quota() && usage::cluster_queue(workload) == queue.name()
        });
        let used = usage::total(holders, Reclaim::FromGranted)
            .get(self.key)
            .copied()
            .unwrap_or_default();
        self.account(queue, Quantity::ZERO, used)
    }

    fn cohort_account(&self, name: &str, depth: usize) -> Account {
        let queues = self
            .queues
            .iter()
            .filter(|queue| queue["spec"]["cohortName"] == name)
            .map(|queue| self.queue_account(queue));
        let cohorts = self
            .cohorts
            .iter()
            .filter(|cohort| depth > 0 && cohort["spec"]["parentName"] == name);
        let members =
            queues.chain(cohorts.map(|cohort| self.cohort_account(cohort.name(), depth - 1)));
        let (lent, used) =
            members.fold((Quantity::ZERO, Quantity::ZERO), |(lent, used), member| {
                (
                    lent.plus(member.quota.above(member.private)),
                    used.plus(member.used.above(member.private)),
                )
            });
        self.account(self.cohort(name), lent, used)
    }
}
