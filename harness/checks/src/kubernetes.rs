//! The work that Kubernetes' own components have yet to do on a scenario's objects.
//!
//! A scenario that fails while such work is overdue has no verdict on the implementation.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    Kind, Object,
    history::{Entry, State},
    items,
    job_kind::{self, Hold},
    kind,
};

/// The Job controller keeps this finalizer on a pod until it has counted the pod.
pub const TRACKING_FINALIZER: &str = "batch.kubernetes.io/job-tracking";
/// The history is examined at this interval, since only delays of seconds matter.
const RESOLUTION: SignedDuration = SignedDuration::from_millis(500);

/// A part of Kubernetes that acts on a scenario's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    /// kube-scheduler.
    Scheduler,
    /// The Job controller.
    JobController,
    /// The controllers of the `apps` kinds and of disruption budgets.
    OtherController,
    /// The CronJob controller.
    CronJobController,
    /// The garbage collector.
    GarbageCollector,
    /// The real or simulated kubelet.
    Kubelet,
}

/// Something that a component has yet to do to an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    /// The component that has to act.
    pub component: Component,
    verb: &'static str,
    /// The kind and name of the object, such as `Job train`.
    pub object: String,
    generation: i64,
}

impl Task {
    /// Whether the task should take no time. The other components wait for a schedule, for
    /// discovery or for real containers, so they are at fault only if they never finish.
    pub(crate) fn is_immediate(&self) -> bool {
        self.component <= Component::OtherController
    }
}

/// The caller appends how long it took, as in "the kubelet did not start Pod a for 30s".
impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let component = match self.component {
            Component::Scheduler => "kube-scheduler",
            Component::JobController => "the controller manager's Job controller",
            Component::OtherController => "the controller manager",
            Component::CronJobController => "the controller manager's CronJob controller",
            Component::GarbageCollector => "the controller manager's garbage collector",
            Component::Kubelet => "the kubelet",
        };
        write!(f, "{component} did not {} {}", self.verb, self.object)
    }
}

/// How long tasks have taken.
#[derive(Default)]
pub struct Delays {
    /// The unfinished tasks, each with its age.
    pub open: BTreeMap<Task, Duration>,
    /// The slowest of the tasks that should have taken no time.
    pub longest: Option<(Duration, Task)>,
}

/// Replays a history and measures how long each task stayed open.
pub fn delays(entries: &[Entry], now: Timestamp) -> Delays {
    let mut state = State::default();
    let (mut since, mut longest) = (BTreeMap::<Task, Timestamp>::new(), None);
    let age = |from: Timestamp, to: Timestamp| {
        Duration::try_from(to.duration_since(from)).unwrap_or_default()
    };
    let mut examined = Timestamp::MIN;
    for (at, entry) in entries.iter().enumerate() {
        state.apply(entry);
        let next = entries.get(at + 1).map(|next| next.at);
        if next.is_some_and(|next| next.duration_since(examined) < RESOLUTION) {
            continue;
        }
        examined = entry.at;
        let open = open_tasks(&state, &entries[..=at]);
        // A task that is open here stays open until the next write.
        let until = next.unwrap_or(entry.at);
        since.retain(|task, _| open.contains(task));
        for task in open {
            let began = *since.entry(task.clone()).or_insert(entry.at);
            if task.is_immediate() {
                longest = longest.max(Some((age(began, until), task)));
            }
        }
    }
    let open = since.into_iter().map(|(task, at)| (task, age(at, now)));
    Delays {
        open: open.collect(),
        longest,
    }
}

/// The tasks that are open in `state`. `past` is the history that led to it.
pub fn open_tasks(state: &State, past: &[Entry]) -> BTreeSet<Task> {
    let deleted = past.iter().filter(|entry| entry.deleted);
    let deleted: BTreeSet<_> = deleted.map(|entry| entry.object.uid()).collect();
    let task = |object: &Value| {
        let of_kind = object["kind"].text();
        let own = match of_kind {
            "Pod" => work_on_pod(object),
            "Job" => work_on_job(state, object),
            "CronJob" => work_on_cron_job(state, object),
            _ if reports_generation(of_kind) => (object["status"]["observedGeneration"].number()
                < object.generation())
            .then_some((Component::OtherController, "act on")),
            _ => None,
        };
        let (component, verb) = own.or_else(|| work_on_garbage(object, &deleted))?;
        Some(Task {
            object: format!("{of_kind} {}", object.key()),
            generation: object.generation(),
            component,
            verb,
        })
    };
    state.everything().filter_map(task).collect()
}

type PendingWork = Option<(Component, &'static str)>;

/// Whether a controller of Kubernetes sets `status.observedGeneration` on objects of this kind.
fn reports_generation(kind: &str) -> bool {
    Kind::named(kind).is_some_and(|kind| kind.group == "apps" || kind == kind::DISRUPTION_BUDGET)
}

fn has_finalizer(object: &Value, wanted: &str) -> bool {
    let finalizers = items(&object["metadata"]["finalizers"]);
    finalizers.iter().any(|name| name == wanted)
}

fn work_on_pod(pod: &Value) -> PendingWork {
    let spec = &pod["spec"];
    if pod.has_ended() {
        let is_uncounted = has_finalizer(pod, TRACKING_FINALIZER);
        return is_uncounted.then_some((Component::JobController, "count the ended"));
    }
    if !spec["nodeName"].is_null() {
        return match pod["status"]["phase"].text() {
            _ if pod.is_terminating() => Some((Component::Kubelet, "stop")),
            "Pending" => Some((Component::Kubelet, "start")),
            _ => None,
        };
    }
    let scheduler = spec["schedulerName"].text();
    let has_scheduler =
        scheduler == "default-scheduler" || scheduler.starts_with("kueue-conformance");
    let was_tried = (pod.condition("PodScheduled"))
        .is_some_and(|condition| condition["reason"] != "SchedulingGated");
    let is_held = pod.is_terminating() || !items(&spec["schedulingGates"]).is_empty();
    (has_scheduler && !was_tried && !is_held).then_some((Component::Scheduler, "try to schedule"))
}

/// Whether this cluster's Job controller has to run the Job.
fn runs_here(state: &State, job: &Value) -> bool {
    // Where `managedBy` is not served, a dispatched Job shows the status of its copy.
    let may_be_dispatched = state.all(kind::MULTIKUEUE_CLUSTER).next().is_some();
    let manager = job["spec"]["managedBy"].as_str();
    manager.is_none_or(|name| name == "kubernetes.io/job-controller")
        && !may_be_dispatched
        && !job.is_over()
        && !job.is_terminating()
}

fn pods_of<'a>(state: &'a State, owner: &'a Value) -> impl Iterator<Item = &'a Value> {
    let is_own = |pod: &&Value| pod.owners().iter().any(|it| it["uid"] == owner.uid());
    (state.all(kind::POD).filter(is_own)).filter(|pod| !pod.is_terminating())
}

/// Whether a webhook or a quota refused an object that a controller tried to create for `owner`.
fn was_refused(state: &State, owner: &Value) -> bool {
    let mut events = state.all(kind::EVENT);
    events.any(|it| it["reason"] == "FailedCreate" && it["involvedObject"]["uid"] == owner.uid())
}

fn work_on_job(state: &State, job: &Value) -> PendingWork {
    if !runs_here(state, job) {
        return None;
    }
    let live = pods_of(state, job).filter(|pod| !pod.has_ended()).count();
    let ready = pods_of(state, job).filter(|pod| pod.is("Ready")).count();
    let reported = |field: &str| usize::try_from(job["status"][field].number()).unwrap_or_default();
    let verb = match job.is_suspended() {
        true if live > 0 => "stop the pods of",
        _ if was_refused(state, job) => return None,
        false if job["status"]["startTime"].is_null() || job.is("Suspended") => "start",
        _ if reported("active") != live => "count the pods of",
        _ if !job["status"]["ready"].is_null() && reported("ready") != ready => "count the pods of",
        _ => return None,
    };
    Some((Component::JobController, verb))
}

fn work_on_cron_job(state: &State, cron_job: &Value) -> PendingWork {
    let has_not_run = cron_job["status"]["lastScheduleTime"].is_null();
    (has_not_run && !cron_job.is_suspended() && !was_refused(state, cron_job))
        .then_some((Component::CronJobController, "create a Job for"))
}

fn work_on_garbage(object: &Value, deleted: &BTreeSet<&str>) -> PendingWork {
    let owners = object.owners();
    let is_due = match object.is_terminating() {
        true => has_finalizer(object, "orphan"),
        false => !owners.is_empty() && owners.iter().all(|it| deleted.contains(it["uid"].text())),
    };
    is_due.then_some((Component::GarbageCollector, "delete"))
}

/// Checks that every pod exists that `origin` and the objects below it should have by now.
pub fn pods_are_created(state: &State, origin: &str) -> Result<(), String> {
    let with_children = |kind| {
        state
            .get(kind, origin)
            .into_iter()
            .chain(state.descendants(kind, origin))
    };
    let jobs = with_children(kind::JOB).filter(|job| runs_here(state, job) && !job.is_suspended());
    let of_jobs = jobs.map(|job| {
        let unfinished = pods_of(state, job).filter(|pod| pod["status"]["phase"] != "Succeeded");
        let (spec, succeeded) = (&job["spec"], job["status"]["succeeded"].number());
        let expected = match spec["completions"].as_i64() {
            Some(completions) => spec["parallelism"].number().min(completions - succeeded),
            None if succeeded > 0 => 0,
            None => spec["parallelism"].number(),
        };
        (job, unfinished.count(), expected)
    });
    let of_sets = with_children(kind::REPLICA_SET).map(|set| {
        let expected = set["spec"]["replicas"].number();
        (set, pods_of(state, set).count(), expected)
    });
    // These kinds own their pods directly, and have them while they wait too.
    let gated =
        job_kind::with_workload().filter(|it| it.hold == Hold::GatedPods && it.children.is_empty());
    let of_gated = gated.flat_map(|job_kind| {
        with_children(job_kind.kind).filter_map(move |job| {
            let is_waiting = (job_kind.creates_pods_in_order)(job)
                && pods_of(state, job).any(|pod| !pod.is("Ready"));
            (!is_waiting).then(|| (job, pods_of(state, job).count(), job_kind.pod_count(job)))
        })
    });
    let operated = job_kind::operated().filter_map(|(job_kind, _)| {
        let job = state.get(job_kind.kind, origin)?;
        let is_idle =
            job_kind.is_suspended(job) || job_kind.is_dispatched(job) || job_kind.has_ended(job);
        let size = job_kind
            .roles(state, job)
            .iter()
            .map(|it| it.count)
            .fold(0, i64::saturating_add);
        let created = state
            .descendants(kind::POD, origin)
            .into_iter()
            .filter(|it| !it.is_terminating());
        (!is_idle).then(|| {
            (
                job,
                created.count(),
                size.saturating_mul(job_kind.group_count(job)),
            )
        })
    });
    let lacking = of_jobs.chain(operated).chain(of_sets).chain(of_gated).find(
        |(owner, created, expected)| {
            i64::try_from(*created).is_ok_and(|created| created < *expected)
                && !was_refused(state, owner)
        },
    );
    lacking.map_or(Ok(()), |(owner, created, expected)| {
        Err(format!(
            "{} has {created} of its {expected} pods",
            owner.name()
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::Kind;

    fn entry(second: i64, object: &Value) -> Entry {
        Entry {
            revision: 0,
            at: Timestamp::from_second(second).unwrap(),
            kind: Kind::named(object["kind"].text()).unwrap(),
            deleted: false,
            object: Arc::new(object.clone()),
        }
    }

    fn object(kind: &str, spec: Value, status: Value) -> Value {
        json!({"kind": kind, "metadata": {"name": "a", "uid": kind}, "spec": spec, "status": status})
    }

    fn unbound(gates: Value, reason: &str) -> Value {
        let spec = json!({"schedulerName": "default-scheduler", "schedulingGates": gates});
        let conditions = json!([{"type": "PodScheduled", "reason": reason}]);
        object("Pod", spec, json!({ "conditions": conditions }))
    }

    #[rstest]
    #[case::gated(unbound(json!([{}]), "SchedulingGated"), None)]
    #[case::ungated(unbound(json!([]), "SchedulingGated"), Some(Component::Scheduler))]
    #[case::unschedulable(unbound(json!([]), "Unschedulable"), None)]
    #[case::bound(object("Pod", json!({"nodeName": "n"}), json!({"phase": "Pending"})), Some(Component::Kubelet))]
    #[case::suspended(object("Job", json!({"suspend": true}), json!({})), None)]
    #[case::unsuspended(object("Job", json!({}), json!({})), Some(Component::JobController))]
    #[case::dispatched(object("Job", json!({"managedBy": "other"}), json!({})), None)]
    #[case::never_run(object("CronJob", json!({}), json!({})), Some(Component::CronJobController))]
    fn finds_the_component_that_has_to_act(
        #[case] object: Value,
        #[case] expected: Option<Component>,
    ) {
        let open = delays(&[entry(0, &object)], Timestamp::UNIX_EPOCH).open;
        assert_eq!(open.keys().next().map(|task| task.component), expected);
    }

    #[test]
    fn remembers_a_delay_that_is_over() {
        let running = object("Pod", json!({"nodeName": "n"}), json!({"phase": "Running"}));
        let entries = [
            entry(1, &unbound(json!([]), "SchedulingGated")),
            entry(8, &running),
        ];
        let Delays { open, longest } = delays(&entries, Timestamp::from_second(60).unwrap());
        let (length, task) = longest.unwrap();
        assert_eq!(
            (open.len(), length.as_secs(), task.component),
            (0, 7, Component::Scheduler)
        );
    }
}
