//! Samples the usage of LocalQueues for admission fair sharing. It is stored in their status.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kueue_conformance_scheduler::{Consumed, LocalUsage, Usage};

use super::{CacheState, local_queue_of};
use crate::{
    api::{LocalQueue, PastUsage, Quantity, Workload, conditions::api_time},
    cache::charges,
    runtime::Key,
};

pub struct History {
    uid: Option<String>,
    usage: LocalUsage,
    sampled_at: Timestamp,
}

/// It is rounded down to thousandths, so that an idle queue reaches 0.
fn as_quantity(units: f64) -> Quantity {
    Quantity::from_amount("cpu", (units * 1000.0) as i128)
}

impl CacheState {
    /// The status is read only when the queue is first seen. From then on it follows the cache.
    pub(super) fn follow_past_usage(&mut self, key: &Key, queue: Option<&Arc<LocalQueue>>) {
        if self.context.config.admission_fair_sharing.is_none() {
            return;
        }
        let known = self.past_usage.remove(key);
        let history = queue.map(|queue| {
            let (consumed, sampled_at) = match known.filter(|it| it.uid == queue.metadata.uid) {
                Some(known) => (known.usage.consumed, known.sampled_at),
                None => (
                    queue.consumed(),
                    queue
                        .past_usage()
                        .map_or(Timestamp::now(), |it| it.last_update.0),
                ),
            };
            let cluster_queue = queue.spec.cluster_queue.as_str().into();
            let usage = LocalUsage {
                cluster_queue,
                weight: queue.weight(),
                consumed,
            };
            History {
                uid: queue.metadata.uid.clone(),
                usage,
                sampled_at,
            }
        });
        self.scheduler
            .set_local_queue(key, history.as_ref().map(|it| &it.usage));
        self.past_usage.extend(history.map(|it| (key.clone(), it)));
    }

    fn change_consumed(&mut self, queue: &Key, change: impl FnOnce(&mut Consumed)) {
        if let Some(history) = self.past_usage.get_mut(queue) {
            change(&mut history.usage.consumed);
            self.scheduler.set_local_queue(queue, Some(&history.usage));
        }
    }

    /// Makes the entry penalty of a Workload that has just been admitted part of the history.
    pub(super) fn charge_admission(&mut self, key: &Key, new: Option<&Arc<Workload>>) {
        let config = &self.context.config;
        let (Some(sharing), Some(old), Some(new)) =
            (&config.admission_fair_sharing, self.workloads.get(key), new)
        else {
            return;
        };
        let queue = new
            .reservation()
            .and_then(|it| self.cluster_queues.get(&*it.cluster_queue));
        if new.is_admitted()
            && !old.workload.is_admitted()
            && queue.is_some_and(|it| it.0.object.spec.orders_by_usage())
        {
            let (settings, usage) = (sharing.settings(), charges::of(new, None, config));
            self.change_consumed(&local_queue_of(key, new), |it| {
                settings.add_entry_penalty(it, &usage)
            });
        }
    }

    /// Takes a sample if one is due. Returns the queue's past usage, and the time until the next.
    pub fn sample_usage(&mut self, queue: &Key, now: Timestamp) -> Option<(PastUsage, Duration)> {
        let settings = self
            .context
            .config
            .admission_fair_sharing
            .as_ref()?
            .settings();
        let history = self.past_usage.get_mut(queue)?;
        history.sampled_at = history.sampled_at.min(now);
        let mut elapsed = now.duration_since(history.sampled_at).unsigned_abs();
        if elapsed >= settings.sampling_interval {
            history.sampled_at = now;
            let admitted = self
                .local_usage
                .get(queue)
                .map_or_else(Usage::default, |it| it.admitted_usage.clone());
            self.change_consumed(queue, |it| settings.sample(it, &admitted, elapsed));
            elapsed = Duration::ZERO;
        }
        let History {
            usage, sampled_at, ..
        } = self.past_usage.get(queue)?;
        let past = PastUsage {
            consumed_resources: usage
                .consumed
                .iter()
                .map(|(name, it)| (name.to_string(), as_quantity(*it)))
                .collect(),
            last_update: api_time(*sampled_at),
        };
        Some((past, settings.sampling_interval - elapsed))
    }
}
