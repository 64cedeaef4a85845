//! Plays a load of Workloads that arrive, run for a while and finish. There are no Jobs, so the
//! benchmark does what a job controller would.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, channel::mpsc, stream};
use serde_json::{Value, json};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};

use super::{
    BenchError, Figures, floor,
    meter::Reading,
    objects::{self, QUEUES, condition},
    trial::Trial,
    watcher::Watcher,
};
use crate::client::Write;
use kueue_conformance_checks::{Object, kind, put, take};

pub struct Class {
    pub name: &'static str,
    pub per_queue: u32,
    pub arrives_every: Duration,
    pub runs_for: Duration,
    pub pods: u32,
    /// For each pod.
    pub cpu: u32,
    pub priority: i32,
    /// A field of its `topologyRequest`, and the level.
    pub topology: Option<(&'static str, &'static str)>,
}

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Tracks the admitted Workloads and the quota that they have used.
#[derive(Default)]
struct Usage {
    /// The admission time and latest revision of each admitted Workload.
    admitted: HashMap<String, (Instant, u64)>,
    finished: HashSet<String>,
    cpu_seconds: f64,
    evictions: u32,
}

/// `capacity` has the label of the figure for usage, and the cpus that it is a share of.
pub async fn play(
    trial: &Trial<'_>,
    classes: &[Class],
    capacity: (&'static str, f64),
) -> Result<Figures, BenchError> {
    let arrivals = arrivals(trial, classes);
    let count = arrivals.len();
    let mut workloads = Watcher::open(trial, kind::WORKLOAD).await?;
    let before = Reading::take(trial).await?;
    let started = Instant::now();

    let submit = stream::iter(arrivals).map(Ok).try_for_each_concurrent(
        trial.clients,
        async |(due, class, number)| {
            sleep_until(started + due).await;
            let mut workload = objects::workload(class.name, number, class.cpu, class.priority);
            workload["spec"]["podSets"][0]["count"] = json!(class.pods);
            if let Some((field, level)) = class.topology {
                workload["spec"]["podSets"][0]["topologyRequest"] = json!({field: level});
            }
            let workload = trial.write(Write::Create, kind::WORKLOAD, workload).await?;
            if trial.contender.is_floor {
                floor::admit(trial.api(), &workload, class.cpu).await?;
            }
            Ok(())
        },
    );
    let (accounting, clients) = (RefCell::<Usage>::default(), Semaphore::new(trial.clients));
    let (end_sender, end_receiver) = mpsc::unbounded();
    let observe = async {
        let end_sender = end_sender;
        while accounting.borrow().finished.len() < count {
            let workload = workloads.next("Workloads to finish").await?;
            if let Some(due) = accounting
                .borrow_mut()
                .record(classes, &workload, Instant::now())
            {
                // The receiver is dropped only after an error, which also ends this task.
                let _ = end_sender.unbounded_send((due, workload));
            }
        }
        Ok::<_, BenchError>(started.elapsed().as_secs_f64())
    };
    let end = end_receiver
        .map(Ok)
        .try_for_each_concurrent(None, async |(due, workload)| {
            sleep_until(due).await;
            let _permit = clients.acquire().await;
            if !accounting.borrow().is_latest(&workload) {
                return Ok(());
            }
            let written = trial.write(Write::ReplaceStatus, kind::WORKLOAD, ended(workload));
            match written.await {
                // A conflict is harmless, because the newer version is handled separately.
                Err(error) if error.code() != Some(409) => Err(error.into()),
                _ => Ok(()),
            }
        });
    let ((), seconds, ()) = tokio::try_join!(submit, observe, end)?;

    let accounting = accounting.into_inner();
    let quota_seconds = capacity.1 * seconds;
    let mut figures = vec![("first submission to last finish, s", seconds)];
    if !trial.contender.is_floor {
        let usage = 100.0 * accounting.cpu_seconds / quota_seconds;
        figures.push((capacity.0, usage));
        figures.push(("evictions", accounting.evictions.into()));
    }
    figures.extend(Reading::at_rest(trial).await?.since(&before, count));
    Ok(figures)
}

fn arrivals<'a>(trial: &Trial<'_>, classes: &'a [Class]) -> Vec<(Duration, &'a Class, usize)> {
    let mut arrivals = Vec::new();
    for class in classes {
        for number in 0..trial.scaled(class.per_queue * QUEUES as u32) {
            let due = class.arrives_every.mul_f64((number / QUEUES) as f64);
            arrivals.push((due, class, number));
        }
    }
    arrivals.sort_by_key(|(due, ..)| *due);
    arrivals
}

impl Usage {
    /// Records a version of a Workload. If it is admitted, returns when it should stop running.
    fn record(&mut self, classes: &[Class], workload: &Value, now: Instant) -> Option<Instant> {
        let name = workload.name();
        let class = classes.iter().find(|class| name.starts_with(class.name))?;
        if workload.is("Admitted") && !workload.is("Finished") {
            let (since, revision) = self.admitted.entry(name.to_owned()).or_insert((now, 0));
            *revision = workload.revision();
            return Some(match workload.is("Evicted") {
                true => now,
                false => *since + class.runs_for,
            });
        }
        if let Some((since, _)) = self.admitted.remove(name) {
            self.cpu_seconds += f64::from(class.cpu * class.pods) * (now - since).as_secs_f64();
            self.evictions += u32::from(!workload.is("Finished"));
        }
        self.finished
            .extend(workload.is("Finished").then(|| name.to_owned()));
        None
    }

    fn is_latest(&self, workload: &Value) -> bool {
        let known = self.admitted.get(workload.name());
        known.is_some_and(|(_, revision)| *revision == workload.revision())
    }
}

/// Updates a Workload as a job controller would: it finishes, or releases its quota if it was
/// evicted.
fn ended(mut workload: Value) -> Value {
    let mut conditions = vec![condition("Finished", true, "Succeeded")];
    if workload.is("Evicted") {
        take(&mut workload, &["status", "admission"]);
        conditions = vec![
            condition("QuotaReserved", false, "Pending"),
            condition("Admitted", false, "NoReservation"),
        ];
    }
    let mut kept = workload.conditions().to_vec();
    kept.retain(|old| conditions.iter().all(|new| new["type"] != old["type"]));
    kept.extend(conditions);
    put(&mut workload, &["status", "conditions"], kept.into());
    workload
}

#[cfg(test)]
mod tests {
    use super::*;

    fn medium(holding: &[&str]) -> Value {
        let conditions = Vec::from_iter(holding.iter().map(|kind| condition(kind, true, kind)));
        json!({"metadata": {"name": "medium-1"}, "status": {"admission": {}, "conditions": conditions}})
    }

    #[test]
    fn an_evicted_workload_ends_at_once_and_runs_in_full_the_next_time() {
        let (mut accounting, start) = (Usage::default(), Instant::now());
        let (running, evicted) = (medium(&["Admitted"]), medium(&["Admitted", "Evicted"]));
        let versions = [
            (0, running.clone(), Some(500)),
            (100, running.clone(), Some(500)),
            (200, evicted.clone(), Some(200)),
            (400, ended(evicted), None),
            (1000, running.clone(), Some(1500)),
            (1600, ended(running), None),
        ];
        for (at, workload, due) in versions {
            let due = due.map(|due| start + ms(due));
            assert_eq!(
                accounting.record(&super::super::churn::CLASSES, &workload, start + ms(at)),
                due,
                "at {at}"
            );
        }
        assert_eq!(
            (
                accounting.cpu_seconds,
                accounting.evictions,
                accounting.finished.len()
            ),
            (5.0, 1, 1)
        );
    }
}
