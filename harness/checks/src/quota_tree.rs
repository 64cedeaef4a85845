//! The limits that ClusterQueues and their cohorts set on usage.

use serde_json::Value;

use crate::{MAX_COHORT_DEPTH, Object, invariants::usage, quantity::Quantity};

/// The tree of queues and cohorts, seen for one flavor and resource.
pub struct Tree<'a> {
    pub queues: &'a [&'a Value],
    pub cohorts: &'a [&'a Value],
    /// The flavor and the resource.
    pub key: &'a (String, String),
    /// What a ClusterQueue holds of them.
    pub usage: &'a dyn Fn(&Value) -> Quantity,
}

/// The quota and usage of a queue, or of a cohort with everything below it.
struct Node {
    quota: Quantity,
    used: Quantity,
    /// The part of the quota that is not lent.
    guaranteed: Quantity,
    borrowing_limit: Option<Quantity>,
}

impl Tree<'_> {
    /// Fails if the queue, or a cohort from which it borrows, holds more than it may.
    pub fn check_limits(&self, queue: &Value) -> Result<(), String> {
        let (flavor, resource) = self.key;
        let mut label = format!("ClusterQueue {}", queue.name());
        if self.resource_quota(queue).is_null() {
            return Err(format!("{label} lists no {resource} of flavor `{flavor}`"));
        }
        let mut node = self.queue_node(queue);
        let mut parent = queue["spec"]["cohortName"].text();
        for _ in 0..MAX_COHORT_DEPTH {
            let limit = if parent.is_empty() {
                Some(node.quota)
            } else {
                node.borrowing_limit.map(|more| node.quota.plus(more))
            };
            if let Some(limit) = limit.filter(|limit| node.used > *limit) {
                return Err(format!(
                    "{label} then held {} {resource} of flavor {flavor}, and its limit is {limit}",
                    node.used
                ));
            }
            if parent.is_empty() || node.used <= node.guaranteed {
                return Ok(());
            }
            label = format!("cohort {parent}");
            node = self.cohort_node(parent, MAX_COHORT_DEPTH);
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

    fn resource_quota<'a>(&self, queue_or_cohort: &'a Value) -> &'a Value {
        usage::resource_quota(queue_or_cohort, &self.key.0, &self.key.1)
    }

    fn node(&self, queue_or_cohort: &Value, lent_by_members: Quantity, used: Quantity) -> Node {
        let resource_quota = self.resource_quota(queue_or_cohort);
        let quota = Quantity::of(&resource_quota["nominalQuota"])
            .unwrap_or_default()
            .plus(lent_by_members);
        let guaranteed = Quantity::of(&resource_quota["lendingLimit"])
            .map_or(Quantity::ZERO, |lent| quota.above(lent));
        Node {
            quota,
            used,
            guaranteed,
            borrowing_limit: Quantity::of(&resource_quota["borrowingLimit"]),
        }
    }

    fn queue_node(&self, queue: &Value) -> Node {
        self.node(queue, Quantity::ZERO, (self.usage)(queue))
    }

    fn cohort_node(&self, name: &str, depth: usize) -> Node {
        let queues = self
            .queues
            .iter()
            .filter(|queue| queue["spec"]["cohortName"] == name)
            .map(|queue| self.queue_node(queue));
        let cohorts = self
            .cohorts
            .iter()
            .filter(|cohort| depth > 0 && cohort["spec"]["parentName"] == name);
        let members =
            queues.chain(cohorts.map(|cohort| self.cohort_node(cohort.name(), depth - 1)));
        let (lent, used) =
            members.fold((Quantity::ZERO, Quantity::ZERO), |(lent, used), member| {
                (
                    lent.plus(member.quota.above(member.guaranteed)),
                    used.plus(member.used.above(member.guaranteed)),
                )
            });
        self.node(self.cohort(name), lent, used)
    }
}
