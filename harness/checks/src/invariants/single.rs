//! The invariant `single`: a job runs on one worker at a time, unless the first worker was lost for
//! longer than `workerLostTimeout`.
//!
//! Each cluster has its own revisions, so writes on two clusters are compared by when the harness
//! saw them. An overlap counts only if it is longer than a watch may lag.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{JobKind, Object, history::History, job_kind::Hold, kind};

/// The invariant as a failure states it.
pub const PROMISE: &str = "a Job is not created on a second worker while it runs on one that is reachable or was lost for less than workerLostTimeout, and a stale Job stops soon after its worker is Active again";

/// How much later one cluster's write may be seen than another's.
pub const WATCH_LAG: Duration = Duration::from_secs(2);

const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";

/// A period of time, which may not have ended yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    from: Timestamp,
    to: Timestamp,
}

impl Span {
    /// A period that starts at `from` and has not ended.
    pub fn since(from: Timestamp) -> Self {
        Self {
            from,
            to: Timestamp::MAX,
        }
    }

    /// Whether [`Self::end`] was called.
    pub fn has_ended(&self) -> bool {
        self.to != Timestamp::MAX
    }

    /// The time from its start to its end.
    pub fn length(&self) -> Duration {
        between(self.from, self.to)
    }

    /// Ends the period, unless it ended earlier.
    pub fn end(&mut self, at: Timestamp) {
        self.to = self.to.min(at);
    }
}

/// What was recorded of one worker cluster.
pub struct Worker {
    /// Its name in the scenario.
    pub name: String,
    /// The name of its MultiKueueCluster.
    pub cluster: String,
    /// The writes on it.
    pub history: History,
    /// The periods in which the scenario kept the manager from reaching it.
    pub cuts: Vec<Span>,
}

/// The time limits of the invariant.
pub struct Rules {
    /// The manager's `workerLostTimeout`.
    pub lost_timeout: Duration,
    /// How long a stale Job may outlive its worker's return.
    pub stale_limit: Duration,
    /// [`WATCH_LAG`], scaled like the other timeouts.
    pub lag: Duration,
}

/// When the remote jobs of one Workload were created and ran on one worker.
#[derive(Default)]
struct RemoteRuns {
    /// The times at which a job was created or unsuspended.
    starts_at: Vec<Timestamp>,
    runs: Vec<Span>,
}

/// Checks every pair of workers. The error describes the first overlap that is not allowed.
pub fn check_history(
    manager: &History,
    workers: &[Worker],
    rules: &Rules,
    now: Timestamp,
) -> Result<(), String> {
    let remote_runs: Vec<_> = workers
        .iter()
        .map(|worker| (worker, remote_runs(&worker.history)))
        .collect();
    for (first, on_first) in &remote_runs {
        let outages = outages(manager, first);
        for (second, on_second) in remote_runs
            .iter()
            .filter(|(second, _)| second.name != first.name)
        {
            for (workload, remote) in on_first {
                let starts_at = on_second
                    .get(workload)
                    .into_iter()
                    .flat_map(|remote| &remote.starts_at);
                let mut pairs =
                    starts_at.flat_map(|begun| remote.runs.iter().map(move |run| (*begun, *run)));
                if let Some(violation) =
                    pairs.find_map(|(begun, run)| violation(run, begun, &outages, rules, now))
                {
                    return Err(format!(
                        "Workload {workload} got a Job on worker {}, and the one on worker {} {violation}",
                        second.name, first.name
                    ));
                }
            }
        }
    }
    Ok(())
}

fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::try_from(later.duration_since(earlier)).unwrap_or_default()
}

/// Says why a second job may not start at `begun` during this `run` of the first, if it may not.
fn violation(
    run: Span,
    begun: Timestamp,
    outages: &[Span],
    rules: &Rules,
    now: Timestamp,
) -> Option<String> {
    // An overlap that is shorter than a watch may lag is no proof that both ran at once.
    let overlaps = run.from <= begun && between(begun, run.to) > rules.lag;
    if !overlaps {
        return None;
    }
    // The manager may give up on a worker just as it returns, but only after an outage that was
    // longer than the timeout.
    let is_relevant = |outage: &&Span| {
        let was_long = outage.length() + rules.lag >= rules.lost_timeout;
        outage.from <= begun
            && (begun <= outage.to || was_long && between(outage.to, begun) <= rules.stale_limit)
    };
    let Some(outage) = outages.iter().rfind(is_relevant) else {
        return Some("was running there within reach".to_owned());
    };
    let lost_for = between(outage.from, begun.min(outage.to));
    if lost_for + rules.lag < rules.lost_timeout {
        return Some(format!(
            "had been out of reach for only {} of {}",
            crate::describe_duration(lost_for),
            crate::describe_duration(rules.lost_timeout)
        ));
    }
    let stale_for = between(outage.to, run.to.min(now));
    (stale_for > rules.stale_limit).then(|| {
        format!(
            "still ran {} after that worker was Active again",
            crate::describe_duration(stale_for)
        )
    })
}

fn remote_runs(history: &History) -> BTreeMap<&str, RemoteRuns> {
    let mut remote_runs = BTreeMap::<_, RemoteRuns>::new();
    let mut known = BTreeSet::new();
    for entry in &history.entries {
        // Only a suspend field shows in one write whether the job runs.
        let Some(job_kind) = JobKind::of(entry.kind).filter(|it| it.hold != Hold::GatedPods) else {
            continue;
        };
        let job = &*entry.object;
        let Some(workload) = dispatched_for(job) else {
            continue;
        };
        let remote = remote_runs.entry(workload).or_default();
        let runs = !(entry.deleted || job_kind.is_suspended(job) || job_kind.has_ended(job));
        let starts = track_span(&mut remote.runs, runs, entry.at);
        if known.insert(job.uid()) || starts {
            remote.starts_at.push(entry.at);
        }
    }
    remote_runs
}

fn dispatched_for(job: &Value) -> Option<&str> {
    let metadata = &job["metadata"];
    metadata["labels"][crate::label::ORIGIN].as_str()?;
    metadata["annotations"][PREBUILT_WORKLOAD]
        .as_str()
        .or(metadata["labels"][PREBUILT_WORKLOAD].as_str())
        .or(Some(job.name()))
}

/// Opens or closes the last span as `holds` changes, and returns whether it opened one.
fn track_span(spans: &mut Vec<Span>, holds: bool, at: Timestamp) -> bool {
    let begins = holds && spans.last().is_none_or(Span::has_ended);
    if begins {
        spans.push(Span::since(at));
    } else if let (false, Some(last)) = (holds, spans.last_mut()) {
        last.end(at);
    }
    begins
}

/// The periods in which the worker was cut off or not Active. Two cuts count as one outage if the
/// manager did not reconnect between them.
fn outages(manager: &History, worker: &Worker) -> Vec<Span> {
    let mut spans = Vec::new();
    for entry in manager.entries.iter().filter(|entry| {
        entry.kind == kind::MULTIKUEUE_CLUSTER && entry.object.name() == worker.cluster
    }) {
        track_span(
            &mut spans,
            entry.deleted || !entry.object.is("Active"),
            entry.at,
        );
    }
    spans.extend(&worker.cuts);
    spans.sort_by_key(|span| span.from);
    spans.dedup_by(|next, kept| {
        let touches = next.from <= kept.to;
        if touches {
            kept.to = kept.to.max(next.to);
        }
        touches
    });
    spans
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::{Kind, history::Entry};

    const NEVER: i64 = 1000;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn history(kind: Kind, writes: impl IntoIterator<Item = (i64, Value)>) -> History {
        let entry = |(second, object)| Entry {
            revision: 0,
            at: at(second),
            kind,
            deleted: false,
            object: Arc::new(object),
        };
        History {
            entries: writes
                .into_iter()
                .filter(|(second, _)| *second != NEVER)
                .map(entry)
                .collect(),
            ..History::default()
        }
    }

    fn job(suspended: bool) -> Value {
        json!({"metadata": {"name": "train", "labels": {crate::label::ORIGIN: "multikueue"}}, "spec": {"suspend": suspended}})
    }

    fn verdict(
        first_stops: i64,
        second: (i64, Value),
        cuts: &[(i64, i64)],
        inactive: (i64, i64),
    ) -> Result<(), String> {
        let cluster = |active: &str| json!({"metadata": {"name": "east"}, "status": {"conditions": [{"type": "Active", "status": active}]}});
        let manager = history(
            kind::MULTIKUEUE_CLUSTER,
            [
                (inactive.0, cluster("False")),
                (inactive.1, cluster("True")),
            ],
        );
        let worker = |name: &str, history, cuts| Worker {
            name: name.to_owned(),
            cluster: name.to_owned(),
            history,
            cuts,
        };
        let cuts = cuts
            .iter()
            .map(|(from, to)| Span {
                from: at(*from),
                to: at(*to),
            })
            .collect();
        let workers = [
            worker(
                "east",
                history(kind::JOB, [(0, job(false)), (first_stops, job(true))]),
                cuts,
            ),
            worker("west", history(kind::JOB, [second]), Vec::new()),
        ];
        let rules = Rules {
            lost_timeout: Duration::from_secs(60),
            stale_limit: Duration::from_secs(30),
            lag: Duration::from_secs(2),
        };
        check_history(&manager, &workers, &rules, at(500))
    }

    #[rstest]
    #[case::one_after_the_other(90, &[], (NEVER, NEVER), None)]
    #[case::seen_late(102, &[], (NEVER, NEVER), None)]
    #[case::both_at_once(103, &[], (NEVER, NEVER), Some("within reach"))]
    #[case::too_early(NEVER, &[(50, NEVER)], (NEVER, NEVER), Some("only 50s of 1m"))]
    #[case::after_the_grace(NEVER, &[(40, NEVER)], (NEVER, NEVER), None)]
    #[case::outages_do_not_add_up(NEVER, &[(10, 60), (70, NEVER)], (NEVER, NEVER), Some("only 30s"))]
    #[case::never_reconnected_between(NEVER, &[(10, 60), (70, NEVER)], (11, NEVER), None)]
    #[case::long_since_back(NEVER, &[(0, 65)], (NEVER, NEVER), Some("within reach"))]
    #[case::just_back_in_time(NEVER, &[(90, 95)], (NEVER, NEVER), Some("within reach"))]
    #[case::just_back_too_late(110, &[(10, 95)], (NEVER, NEVER), None)]
    #[case::removed_soon(230, &[(10, 150)], (11, 200), None)]
    #[case::removed_late(231, &[(10, 150)], (11, 200), Some("still ran 31s"))]
    #[case::never_removed(NEVER, &[(10, 150)], (11, 200), Some("still ran 5m"))]
    fn a_second_job_is_allowed_only_if_the_first_worker_was_lost(
        #[case] first_stops: i64,
        #[case] cuts: &[(i64, i64)],
        #[case] inactive: (i64, i64),
        #[case] violation: Option<&str>,
    ) {
        match (
            verdict(first_stops, (100, job(true)), cuts, inactive),
            violation,
        ) {
            (Err(seen), Some(violation)) => assert!(seen.contains(violation), "{seen}"),
            (outcome, _) => assert_eq!(outcome.is_ok(), violation.is_none(), "{outcome:?}"),
        }
    }

    #[test]
    fn a_workers_own_job_of_the_same_name_is_not_a_copy() {
        assert_eq!(
            verdict(
                NEVER,
                (100, json!({"metadata": {"name": "train"}})),
                &[],
                (NEVER, NEVER)
            ),
            Ok(())
        );
    }
}
