//! A Job runs on one worker at a time, unless the first was lost for longer than its grace.
//!
//! Each cluster has its own revisions, so writes on two of them are compared by when they were
//! seen. An overlap must outlast what a watch may lag in order to count.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{JobKind, Object, history::History, job_kind::Hold, kind};

pub const PROMISE: &str = "no second remote Job is made while the first runs on a worker that is reachable or within its grace, and a stale one goes soon after its worker is Active again";

/// How much later one cluster's write may be seen than another's.
pub const WATCH_LAG: Duration = Duration::from_secs(2);

const ORIGIN_LABEL: &str = "kueue.x-k8s.io/multikueue-origin";
const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    from: Timestamp,
    to: Timestamp,
}

impl Span {
    pub fn since(from: Timestamp) -> Self {
        Self {
            from,
            to: Timestamp::MAX,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.to != Timestamp::MAX
    }

    pub fn length(&self) -> Duration {
        between(self.from, self.to)
    }

    pub fn end(&mut self, at: Timestamp) {
        self.to = self.to.min(at);
    }
}

pub struct Worker {
    pub name: String,
    /// The name of its MultiKueueCluster.
    pub cluster: String,
    pub history: History,
    /// When the scenario kept the manager from reaching it.
    pub cuts: Vec<Span>,
}

pub struct Rules {
    /// The manager's `workerLostTimeout`.
    pub grace: Duration,
    /// How long a stale Job may outlive its worker's return.
    pub soon: Duration,
    pub lag: Duration,
}

/// The life of the remote Jobs of one Workload on one worker.
#[derive(Default)]
struct Life {
    /// When a Job was made or started.
    beginnings: Vec<Timestamp>,
    runs: Vec<Span>,
}

pub fn judge(
    manager: &History,
    workers: &[Worker],
    rules: &Rules,
    now: Timestamp,
) -> Result<(), String> {
    let lives: Vec<_> = workers
        .iter()
        .map(|worker| (worker, lives(&worker.history)))
        .collect();
    for (first, on_first) in &lives {
        let outages = outages(manager, first);
        for (second, on_second) in lives.iter().filter(|(second, _)| second.name != first.name) {
            for (workload, life) in on_first {
                let beginnings = on_second
                    .get(workload)
                    .into_iter()
                    .flat_map(|life| &life.beginnings);
                let mut pairs =
                    beginnings.flat_map(|begun| life.runs.iter().map(move |run| (*begun, *run)));
                if let Some(objection) =
                    pairs.find_map(|(begun, run)| objection(run, begun, &outages, rules, now))
                {
                    return Err(format!(
                        "Workload {workload} got a Job on worker {}, and the one on worker {} {objection}",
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

/// What is wrong with a second Job beginning at `begun`, given one `run` of the first.
fn objection(
    run: Span,
    begun: Timestamp,
    outages: &[Span],
    rules: &Rules,
    now: Timestamp,
) -> Option<String> {
    // A run that has not ended by the time that all watches have caught up owes nothing to lag.
    let overlaps = run.from <= begun && between(begun, run.to) > rules.lag;
    if !overlaps {
        return None;
    }
    // The manager may give up on a worker just as it returns, but not after an outage within the grace.
    let bears_on_it = |outage: &&Span| {
        let was_long = outage.length() + rules.lag >= rules.grace;
        outage.from <= begun
            && (begun <= outage.to || was_long && between(outage.to, begun) <= rules.soon)
    };
    let Some(outage) = outages.iter().rfind(bears_on_it) else {
        return Some("was running there within reach".to_owned());
    };
    let lost_for = between(outage.from, begun.min(outage.to));
    if lost_for + rules.lag < rules.grace {
        return Some(format!(
            "had been out of reach for only {} of {}",
            crate::describe_duration(lost_for),
            crate::describe_duration(rules.grace)
        ));
    }
    let lingered = between(outage.to, run.to.min(now));
    (lingered > rules.soon).then(|| {
        format!(
            "still ran {} after that worker was Active again",
            crate::describe_duration(lingered)
        )
    })
}

fn lives(history: &History) -> BTreeMap<&str, Life> {
    let mut lives = BTreeMap::<_, Life>::new();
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
        let life = lives.entry(workload).or_default();
        let runs = !(entry.deleted || job_kind.is_suspended(job) || job_kind.has_ended(job));
        let starts = follow(&mut life.runs, runs, entry.at);
        if known.insert(job.uid()) || starts {
            life.beginnings.push(entry.at);
        }
    }
    lives
}

fn dispatched_for(job: &Value) -> Option<&str> {
    let metadata = &job["metadata"];
    metadata["labels"][ORIGIN_LABEL].as_str()?;
    metadata["annotations"][PREBUILT_WORKLOAD]
        .as_str()
        .or(metadata["labels"][PREBUILT_WORKLOAD].as_str())
        .or(Some(job.name()))
}

/// Extends the spans during which something `holds`, and says whether one begins.
fn follow(spans: &mut Vec<Span>, holds: bool, at: Timestamp) -> bool {
    let begins = holds && spans.last().is_none_or(Span::has_ended);
    if begins {
        spans.push(Span::since(at));
    } else if let (false, Some(last)) = (holds, spans.last_mut()) {
        last.end(at);
    }
    begins
}

/// An outage lasts while the worker is cut off or the manager does not call it Active, so two cuts
/// without a reconnection between them are one.
fn outages(manager: &History, worker: &Worker) -> Vec<Span> {
    let mut spans = Vec::new();
    for entry in manager.entries.iter().filter(|entry| {
        entry.kind == kind::MULTIKUEUE_CLUSTER && entry.object.name() == worker.cluster
    }) {
        follow(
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
        json!({"metadata": {"name": "train", "labels": {ORIGIN_LABEL: "multikueue"}}, "spec": {"suspend": suspended}})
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
            grace: Duration::from_secs(60),
            soon: Duration::from_secs(30),
            lag: Duration::from_secs(2),
        };
        judge(&manager, &workers, &rules, at(500))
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
    fn a_second_job_needs_a_lost_first(
        #[case] first_stops: i64,
        #[case] cuts: &[(i64, i64)],
        #[case] inactive: (i64, i64),
        #[case] objection: Option<&str>,
    ) {
        match (
            verdict(first_stops, (100, job(true)), cuts, inactive),
            objection,
        ) {
            (Err(seen), Some(objection)) => assert!(seen.contains(objection), "{seen}"),
            (outcome, _) => assert_eq!(outcome.is_ok(), objection.is_none(), "{outcome:?}"),
        }
    }

    #[test]
    fn a_workers_own_namesake_is_no_second_job() {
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
