//! An AppWrapper, whose roles are those of the objects that it wraps.

use serde_json::{Value, json};

use super::{Hold, JobKind, Operator, Role, Signal, Statuses, job_set};
use crate::{Kind, Object, history::State, items, kind};

const KIND: Kind = Kind::namespaced(
    "AppWrapper",
    "workload.codeflare.dev",
    "v1beta2",
    "appwrappers",
);

const SAMPLE: &str = "
spec:
  components:
    - template: {apiVersion: batch/v1, kind: Job, metadata: {name: $NAME-leader}, spec: {backoffLimit: 1000, template: $LEADER}}
    - template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: $NAME-workers}
        spec: {parallelism: $WORKERS, completions: $WORKERS, backoffLimit: 1000, template: $WORKER}
";

macro_rules! status {
    ($phase:literal, $deployed:literal, $ready:literal) => {
        concat!(
            "{phase: ",
            $phase,
            ", conditions: [{type: QuotaReserved, status: '",
            $deployed,
            "'}, ",
            "{type: ResourcesDeployed, status: '",
            $deployed,
            "'}, {type: PodsReady, status: '",
            $ready,
            "'}]}"
        )
    };
}

const fn phase(value: &'static str) -> Signal {
    Signal::Field {
        path: "status.phase",
        value,
    }
}

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    workload_prefix: Some("appwrapper"),
    derive_roles: Some(|_, state, wrapper| roles(state, wrapper)),
    ended: &[phase("Succeeded"), phase("Failed")],
    conditions: &[
        "QuotaReserved",
        "ResourcesDeployed",
        "PodsReady",
        "Unhealthy",
        "DeletingResources",
    ],
    children: &[kind::JOB],
    operator: Some(Operator::new(
        "appwrapper",
        SAMPLE,
        Statuses {
            starting: status!("Running", "True", "False"),
            running: status!("Running", "True", "True"),
            suspended: status!("Suspended", "False", "False"),
            succeeded: status!("Succeeded", "False", "False"),
            failed: status!("Failed", "False", "False"),
        },
    )),
    ..JobKind::new(
        KIND,
        "workload.codeflare.dev/appwrapper",
        Hold::Suspend("spec.suspend"),
    )
}];

/// The pointers start at the component.
fn roles_of(state: &State, component: &Value) -> Vec<Role> {
    let declared = |set: &Value| {
        let pointer = format!(
            "/{}",
            set["path"].text().replace(['.', '['], "/").replace(']', "")
        );
        let template = component.pointer(&pointer).cloned().unwrap_or_default();
        Role {
            count: set["replicas"].as_i64().unwrap_or(1),
            pointer,
            template,
            ..Role::default()
        }
    };
    if let sets @ [_, ..] = items(&component["podSets"]) {
        return sets.iter().map(declared).collect();
    }
    let object = &component["template"];
    let Some(job_kind) = JobKind::named(object["kind"].text()) else {
        return Vec::new();
    };
    let stored = job_kind
        .roles(state, object)
        .into_iter()
        .filter(|it| job_kind.kind == kind::POD || !it.pointer.is_empty());
    let placed = |role: Role| Role {
        count: if job_kind.kind == kind::JOB {
            job_set::pods_at_once(&object["spec"])
        } else {
            role.count
        },
        pointer: format!("/template{}", role.pointer),
        jobs: 0,
        ..role
    };
    stored.map(placed).collect()
}

fn roles(state: &State, wrapper: &Value) -> Vec<Role> {
    let mut all = Vec::new();
    for (index, component) in items(&wrapper["spec"]["components"]).iter().enumerate() {
        for (at, mut role) in roles_of(state, component).into_iter().enumerate() {
            let mut info = component["podSetInfos"][at].clone();
            for list in ["tolerations", "schedulingGates"] {
                if let Some(added) = info.get_mut(list) {
                    *added = json!([items(&role.template["spec"][list]), items(added)].concat());
                }
            }
            role.add(&info, &info);
            role.name = format!("{}-{}", wrapper.name(), all.len());
            role.pointer = format!("/spec/components/{index}{}", role.pointer);
            all.push(role);
        }
    }
    all
}
