//! Works out how much a ClusterQueue can borrow from its cohort tree.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use kueue_conformance_checks::{MAX_COHORT_DEPTH, Object, items, quantity::Quantity};

/// Amounts by flavor and resource.
pub type Amounts<'a> = BTreeMap<(&'a str, &'a str), Quantity>;

/// The Cohort objects by name. A cohort that only its members name has none.
pub struct Cohorts<'a>(HashMap<&'a str, &'a Value>);

/// Each flavor and resource of a ClusterQueue or Cohort, with its entry.
pub fn quotas(holder: &Value) -> impl Iterator<Item = ((&str, &str), &Value)> {
    let flavors = items(&holder["spec"]["resourceGroups"])
        .iter()
        .flat_map(|group| items(&group["flavors"]));
    flavors.flat_map(|flavor| {
        let entries = items(&flavor["resources"]).iter();
        entries.map(move |entry| ((flavor["name"].text(), entry["name"].text()), entry))
    })
}

pub fn nominal(holder: &Value) -> Amounts<'_> {
    let amounts = quotas(holder)
        .filter_map(|(key, entry)| Some((key, Quantity::of(&entry["nominalQuota"])?)));
    amounts.collect()
}

/// The amounts, cut to the holder's `borrowingLimit` or `lendingLimit`.
pub fn limited<'a>(mut amounts: Amounts<'a>, holder: &'a Value, limit: &str) -> Amounts<'a> {
    for (key, entry) in quotas(holder) {
        if let (Some(amount), Some(limit)) = (amounts.get_mut(&key), Quantity::of(&entry[limit])) {
            *amount = limit.min(*amount);
        }
    }
    amounts
}

fn add<'a>(total: &mut Amounts<'a>, more: &Amounts<'a>) {
    for (key, amount) in more {
        let sum = total.entry(*key).or_insert(Quantity::ZERO);
        *sum = sum.plus(*amount);
    }
}

impl<'a> Cohorts<'a> {
    pub fn new(cohorts: impl IntoIterator<Item = &'a Value>) -> Self {
        Self(cohorts.into_iter().map(|it| (it.name(), it)).collect())
    }

    fn get(&self, name: &str) -> &'a Value {
        self.0.get(name).copied().unwrap_or(&Value::Null)
    }

    /// The cohort and its ancestors, root last. A cycle lends nothing, so it gives none.
    fn path(&self, cohort: &'a str) -> Vec<&'a str> {
        let parents = std::iter::successors(Some(cohort), |it| {
            Some(self.get(it)["spec"]["parentName"].text())
        });
        let path = Vec::from_iter(
            parents
                .take_while(|it| !it.is_empty())
                .take(MAX_COHORT_DEPTH + 1),
        );
        if path.len() > MAX_COHORT_DEPTH {
            Vec::new()
        } else {
            path
        }
    }

    pub fn root_of(&self, queue: &'a Value) -> Option<&'a str> {
        self.path(queue["spec"]["cohortName"].text()).pop()
    }

    /// What each cohort's members can borrow in all, while the queues in `idle` use nothing and
    /// the others use their nominal quota.
    pub fn available(
        &self,
        idle: &[&'a Value],
        busy: &[&'a Value],
    ) -> HashMap<&'a str, Amounts<'a>> {
        let of_queues = idle
            .iter()
            .chain(busy)
            .map(|queue| queue["spec"]["cohortName"].text());
        let names = of_queues
            .chain(self.0.keys().copied())
            .flat_map(|it| self.path(it));
        let mut names = Vec::from_iter(names.map(|name| (self.path(name).len(), name)));
        names.sort_unstable();
        names.dedup();
        let parent = |name: &str| self.get(name)["spec"]["parentName"].text();
        let mut unused: HashMap<_, _> = names
            .iter()
            .map(|(_, name)| (*name, nominal(self.get(name))))
            .collect();
        for queue in idle {
            let lent = limited(nominal(queue), queue, "lendingLimit");
            add(
                unused
                    .entry(queue["spec"]["cohortName"].text())
                    .or_default(),
                &lent,
            );
        }
        let mut lent = HashMap::new();
        for (_, name) in names.iter().rev() {
            let own = limited(
                unused.get(name).cloned().unwrap_or_default(),
                self.get(name),
                "lendingLimit",
            );
            add(unused.entry(parent(name)).or_default(), &own);
            lent.insert(*name, own);
        }
        let mut available = HashMap::<_, Amounts>::new();
        for (_, name) in names {
            let mut outside = available.get(parent(name)).cloned().unwrap_or_default();
            for (key, own) in lent.remove(name).unwrap_or_default() {
                outside.entry(key).and_modify(|it| *it = it.above(own));
            }
            let mut total = limited(outside, self.get(name), "borrowingLimit");
            add(&mut total, &unused.remove(name).unwrap_or_default());
            available.insert(name, total);
        }
        available
    }
}
