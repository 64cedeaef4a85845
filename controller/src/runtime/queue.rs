//! A work queue of keys to reconcile. kube's `Controller` is not used, because it is tied to its
//! own stores and to a single kind.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    fmt::Display,
    hash::Hash,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{backoff, lock};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// The interval between retries, across all keys of a queue that keep failing.
const RETRY_SPACING: Duration = Duration::from_millis(100);
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);
/// Fewer failures in a row than this are ordinary races.
const WARNING_THRESHOLD: u32 = 5;
/// Low-priority keys get one extra worker for this many normal ones, so neither priority can
/// starve.
const WORKERS_PER_LOW_PRIORITY_WORKER: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Priority {
    Low,
    Normal,
}

impl Priority {
    /// How many keys of this priority may be reconciled at once. All requests compete for the API
    /// server, so low priority gets only one worker while a normal key is being reconciled.
    fn max_workers(self, concurrency: usize, normal_running: usize) -> usize {
        match self {
            Self::Normal => concurrency.max(1),
            Self::Low if normal_running > 0 => 1,
            Self::Low => (concurrency / WORKERS_PER_LOW_PRIORITY_WORKER).max(1),
        }
    }
}

/// A key is queued at most once, and is never reconciled concurrently. If it is added while it is
/// being reconciled, it runs again afterwards.
pub struct WorkQueue<T>(Arc<(Mutex<State<T>>, Notify)>);

struct State<T> {
    /// The keys of each priority, in order. A key whose priority has since changed is skipped.
    order: [VecDeque<T>; 2],
    queued: HashMap<T, Priority>,
    running: HashSet<T>,
    failures: HashMap<T, u32>,
    /// When the retries scheduled so far would end if they were evenly spaced.
    retries_until: Instant,
    timers: BTreeSet<(Instant, T)>,
    deadlines: HashMap<T, Instant>,
}

impl<T> Clone for WorkQueue<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for WorkQueue<T> {
    fn default() -> Self {
        let state = State {
            order: Default::default(),
            queued: HashMap::new(),
            running: HashSet::new(),
            failures: HashMap::new(),
            retries_until: Instant::now(),
            timers: BTreeSet::new(),
            deadlines: HashMap::new(),
        };
        Self(Arc::new((Mutex::new(state), Notify::new())))
    }
}

impl<T: Clone + Ord + Hash> State<T> {
    fn add(&mut self, key: T, priority: Priority) {
        if self.queued.get(&key) < Some(&priority) {
            self.queued.insert(key.clone(), priority);
            if !self.running.contains(&key) {
                self.order[priority as usize].push_back(key);
            }
        }
    }

    fn retry_delay(&mut self, key: &T, failures: u32, now: Instant) -> Duration {
        let own = (FIRST_RETRY * (1 << (failures - 1).min(16))).min(LONGEST_RETRY);
        if failures < WARNING_THRESHOLD {
            return own;
        }
        // A key that an event brought back early already has a retry scheduled.
        if !self.deadlines.contains_key(key) {
            self.retries_until = self.retries_until.max(now) + RETRY_SPACING;
        }
        own.max(self.retries_until.saturating_duration_since(now))
    }

    /// Ends every key's back-off, since the cause of its failures may be gone.
    fn retry_all(&mut self, now: Instant) {
        self.retries_until = now;
        for key in std::mem::take(&mut self.failures).into_keys() {
            self.add(key, Priority::Normal);
        }
    }

    fn fire_timers(&mut self, now: Instant) -> Instant {
        while self
            .timers
            .first()
            .is_some_and(|(deadline, _)| *deadline <= now)
        {
            if let Some((_, key)) = self.timers.pop_first() {
                self.deadlines.remove(&key);
                self.add(key, Priority::Normal);
            }
        }
        self.timers
            .first()
            .map_or(now + LONGEST_SLEEP, |(deadline, _)| *deadline)
    }
}

impl<T: Clone + Ord + Hash + Display> WorkQueue<T> {
    pub fn add(&self, key: T) {
        lock(&self.0.0).add(key, Priority::Normal);
        self.0.1.notify_one();
    }

    /// Adds a key that must not delay the others. A later [`Self::add`] raises its priority.
    pub fn add_low_priority(&self, key: T) {
        lock(&self.0.0).add(key, Priority::Low);
        self.0.1.notify_one();
    }

    /// Adds the key after a delay. If it is called several times, the earliest deadline applies.
    pub fn add_after(&self, key: T, delay: Duration) {
        let deadline = Instant::now() + delay.min(LONGEST_SLEEP);
        let mut state = lock(&self.0.0);
        match state.deadlines.get(&key).copied() {
            Some(earlier) if earlier <= deadline => return,
            Some(later) => _ = state.timers.remove(&(later, key.clone())),
            None => {}
        }
        state.deadlines.insert(key.clone(), deadline);
        state.timers.insert((deadline, key));
        self.0.1.notify_one();
    }

    /// Reconciles keys forever, with up to `concurrency` of normal priority at once.
    /// `Ok(Some(delay))` requeues the key after that delay. An error is retried with exponential
    /// back-off.
    pub async fn run<F, E>(&self, name: &str, concurrency: usize, reconcile: impl Fn(T) -> F)
    where
        F: Future<Output = Result<Option<Duration>, E>>,
        E: Display,
    {
        let mut running = FuturesUnordered::new();
        let mut busy = [0; 2];
        let mut recoveries = backoff::recoveries();
        loop {
            let next_timer = lock(&self.0.0).fire_timers(Instant::now());
            for priority in [Priority::Normal, Priority::Low] {
                while busy[priority as usize]
                    < priority.max_workers(concurrency, busy[Priority::Normal as usize])
                {
                    let Some(key) = self.take(priority) else {
                        break;
                    };
                    busy[priority as usize] += 1;
                    let work = reconcile(key.clone());
                    running.push(async move { (key, priority, work.await) });
                }
            }
            tokio::select! {
                Some((key, priority, outcome)) = running.next() => {
                    busy[priority as usize] -= 1;
                    self.finish(name, key, outcome);
                }
                Ok(()) = recoveries.changed() => lock(&self.0.0).retry_all(Instant::now()),
                () = self.0.1.notified() => {}
                () = sleep_until(next_timer) => {}
            }
            tokio::task::consume_budget().await;
        }
    }

    fn take(&self, priority: Priority) -> Option<T> {
        let mut state = lock(&self.0.0);
        loop {
            let key = state.order[priority as usize].pop_front()?;
            if state.queued.get(&key) == Some(&priority) && state.running.insert(key.clone()) {
                state.queued.remove(&key);
                return Some(key);
            }
        }
    }

    fn finish(&self, name: &str, key: T, outcome: Result<Option<Duration>, impl Display>) {
        let mut state = lock(&self.0.0);
        state.running.remove(&key);
        if let Some(&priority) = state.queued.get(&key) {
            state.order[priority as usize].push_back(key.clone());
        }
        let failures = state.failures.remove(&key).unwrap_or(0);
        let delay = outcome.unwrap_or_else(|error| {
            let failures = failures.saturating_add(1);
            state.failures.insert(key.clone(), failures);
            if failures % 60 == WARNING_THRESHOLD {
                tracing::warn!(controller = name, %key, %error, failures, "cannot reconcile; will keep trying");
            } else {
                tracing::debug!(controller = name, %key, %error, "will try again");
            }
            Some(state.retry_delay(&key, failures, Instant::now()))
        });
        drop(state);
        if let Some(delay) = delay {
            self.add_after(key, delay);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Priority::*, *};

    const DONE: Result<Option<Duration>, &str> = Ok(None);

    #[test]
    fn a_key_added_while_it_runs_waits_and_then_runs_once() {
        let queue = WorkQueue::default();
        queue.add("a");
        assert_eq!(queue.take(Normal), Some("a"));
        queue.add("a");
        queue.add("a");
        assert_eq!(queue.take(Normal), None);
        queue.finish("test", "a", DONE);
        assert_eq!((queue.take(Normal), queue.take(Normal)), (Some("a"), None));
    }

    #[test]
    fn priority_can_be_raised_but_not_lowered_and_the_key_runs_once() {
        let queue = WorkQueue::default();
        queue.add_low_priority("a");
        queue.add_low_priority("b");
        queue.add("a");
        queue.add_low_priority("a");
        assert_eq!((queue.take(Normal), queue.take(Normal)), (Some("a"), None));
        queue.add_low_priority("a");
        assert_eq!(queue.take(Low), Some("b"));
        assert_eq!(queue.take(Low), None);
        queue.finish("test", "a", DONE);
        assert_eq!(queue.take(Low), Some("a"));
    }

    #[rstest::rstest]
    #[case::alone(0, (0, 2))]
    #[case::beside_a_normal_key(1, (1, 1))]
    #[case::beside_more_than_fit(20, (8, 1))]
    #[tokio::test]
    async fn low_priority_keys_keep_one_worker_beside_normal_ones(
        #[case] normal: u32,
        #[case] running: (usize, usize),
    ) {
        let (queue, begun) = (WorkQueue::default(), Mutex::new(Vec::new()));
        (100..120).for_each(|key| queue.add_low_priority(key));
        (0..normal).for_each(|key| queue.add(key));
        let run = queue.run("test", 8, |key| {
            lock(&begun).push(key);
            std::future::pending::<Result<_, &str>>()
        });
        assert_eq!(futures::FutureExt::now_or_never(run), None);
        let count = |keys: std::ops::Range<u32>| {
            let begun = lock(&begun);
            begun.iter().filter(|key| keys.contains(key)).count()
        };
        assert_eq!((count(0..100), count(100..120)), running);
    }

    #[test]
    fn retries_slow_down_for_each_key_and_for_all_until_a_recovery() {
        let (queue, now) = (WorkQueue::default(), Instant::now());
        let mut state = lock(&queue.0.0);
        let delays =
            [1, 2, 10, 100].map(|failures| state.retry_delay(&0, failures, now).as_millis());
        assert_eq!(delays, [20, 40, 10_240, 30_000]);
        let last = (1..=100).map(|key| state.retry_delay(&key, 5, now)).max();
        assert!(last >= Some(100 * RETRY_SPACING));
        state.failures.insert(7, 100);
        state.retry_all(now);
        drop(state);
        assert_eq!(queue.take(Normal), Some(7));
    }

    #[test]
    fn a_failing_key_always_comes_back_within_the_longest_retry() {
        let queue = WorkQueue::default();
        queue.add("a");
        for _ in 0..100 {
            assert_eq!(queue.take(Normal), Some("a"));
            queue.finish("test", "a", Err("refused"));
            lock(&queue.0.0).fire_timers(Instant::now() + LONGEST_RETRY);
        }
    }
}
