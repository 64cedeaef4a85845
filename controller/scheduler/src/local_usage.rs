//! Admission fair sharing: the past usage of LocalQueues, which orders the Workloads of one
//! ClusterQueue.

use std::{collections::BTreeMap, time::Duration};

use ahash::HashMap;

use crate::{Key, Name, Quantity, Usage, preemption::Candidate};

/// Amounts by resource in base units, such as cpus and bytes.
pub type Consumed = BTreeMap<Name, f64>;

#[derive(Clone, Debug, Default)]
pub struct UsageSettings {
    /// With zero, all usage is 0.
    pub half_life: Duration,
    pub sampling_interval: Duration,
    /// A resource that is not listed weighs 1.
    pub resource_weights: BTreeMap<Name, f64>,
}

impl UsageSettings {
    /// The part of the history that the usage of this much time replaces.
    fn decay(&self, elapsed: Duration) -> f64 {
        match self.half_life.is_zero() {
            true => 0.0,
            false => 1.0 - 0.5_f64.powf(elapsed.div_duration_f64(self.half_life)),
        }
    }

    /// Moves `consumed` towards what is admitted now.
    pub fn sample(&self, consumed: &mut Consumed, admitted: &Usage, elapsed: Duration) {
        if self.half_life.is_zero() {
            return consumed.clear();
        }
        let decay = self.decay(elapsed);
        consumed.values_mut().for_each(|it| *it *= 1.0 - decay);
        add(consumed, admitted, decay);
    }

    /// Charges an admission as if it had run for one interval, so that a burst counts at once.
    pub fn add_entry_penalty(&self, consumed: &mut Consumed, usage: &Usage) {
        add(consumed, usage, self.decay(self.sampling_interval));
    }

    /// The number by which a LocalQueue of this weight is ordered.
    pub fn weigh(&self, consumed: &Consumed, weight: f64) -> f64 {
        let weighted = consumed
            .iter()
            .map(|(resource, amount)| amount * self.resource_weights.get(resource).unwrap_or(&1.0));
        if weight > 0.0 {
            // An empty sum is -0, which would sort before 0.
            weighted.fold(0.0, |sum, it| sum + it) / weight
        } else {
            f64::INFINITY
        }
    }
}

fn add(consumed: &mut Consumed, usage: &Usage, factor: f64) {
    for (flavor_resource, amount) in usage.iter() {
        let resource = &flavor_resource.resource;
        let units = Quantity::from_amount(resource, amount).in_units();
        *consumed.entry(resource.clone()).or_default() += units * factor;
    }
}

/// A LocalQueue as the caller reports it.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalUsage {
    pub cluster_queue: Name,
    pub weight: f64,
    pub consumed: Consumed,
}

#[derive(Default)]
pub struct LocalQueues {
    pub settings: UsageSettings,
    /// The weight of each LocalQueue, and its weighed usage.
    reported: HashMap<Key, (f64, f64)>,
    /// The entry penalties of Workloads that hold quota and are not admitted yet, by LocalQueue.
    penalties: HashMap<Key, BTreeMap<Key, Consumed>>,
}

impl LocalQueues {
    pub fn report(&mut self, queue: &Key, usage: Option<&LocalUsage>) {
        self.reported.remove(queue);
        let weighed = usage.map(|it| (it.weight, self.settings.weigh(&it.consumed, it.weight)));
        self.reported.extend(weighed.map(|it| (queue.clone(), it)));
    }

    pub fn add_penalty(&mut self, queue: &Key, workload: &Key, usage: &Usage) {
        let of_queue = self.penalties.entry(queue.clone()).or_default();
        (self.settings).add_entry_penalty(of_queue.entry(workload.clone()).or_default(), usage);
    }

    pub fn drop_penalty(&mut self, queue: &Key, workload: &Key) {
        let of_queue = self.penalties.get_mut(queue);
        if of_queue.is_some_and(|it| it.remove(workload).is_some() && it.is_empty()) {
            self.penalties.remove(queue);
        }
    }

    /// It is 0 for a Workload whose ClusterQueue does not order by usage.
    pub fn usage(&self, queue: Option<&Key>) -> f64 {
        let Some(queue) = queue else { return 0.0 };
        let (weight, usage) = self.reported.get(queue).copied().unwrap_or((1.0, 0.0));
        let penalties = self.penalties.get(queue).into_iter().flatten();
        penalties.fold(usage, |sum, (_, it)| sum + self.settings.weigh(it, weight))
    }

    /// Reorders the candidates of each ClusterQueue among themselves, most usage first.
    pub fn sort_candidates(&self, candidates: &mut [Candidate]) {
        let mut places = BTreeMap::<_, Vec<usize>>::new();
        for (at, it) in candidates.iter().enumerate() {
            if it.holding.local_queue.is_some() {
                places.entry(it.node).or_default().push(at);
            }
        }
        for places in places.values() {
            let with_usage = |it: Candidate<'_>| self.usage(it.holding.local_queue.as_ref());
            let mut own = Vec::from_iter(
                places
                    .iter()
                    .map(|at| (with_usage(candidates[*at]), candidates[*at])),
            );
            own.sort_by(|left, right| right.0.total_cmp(&left.0));
            for (at, (_, candidate)) in places.iter().zip(own) {
                candidates[*at] = candidate;
            }
        }
    }
}
