//! AppWrapper. Its pod sets are those of the objects that it wraps, and it is started through
//! each component's `podSetInfos`.

use serde_json::{Value, json};

use super::{
    Body, Description, KINDS, Role, State, job_set,
    object::{at, count, items, push, remove, text},
};
use crate::{
    api::{PodSet, conditions::reason},
    context::Stores,
    integrations::{Conflict, PodChanges, job::COMPLETION_INDEX},
};

pub const APP_WRAPPER: Description = Description {
    framework: "workload.codeflare.dev/appwrapper",
    group: "workload.codeflare.dev",
    version: "v1beta2",
    kind: "AppWrapper",
    plural: "appwrappers",
    operator: "workload.codeflare.dev/appwrapper-controller",
    derives_templates: true,
    roles,
    state,
    start,
    restore,
    ..Description::USUAL
};

/// The pointer of a role is that of its component.
fn roles(wrapper: &Body, stores: &Stores) -> Result<Vec<Role>, String> {
    let mut all = Vec::new();
    for (index, component) in items(&wrapper.spec["components"]).iter().enumerate() {
        let roles = match items(&component["podSets"]) {
            [] => inferred(&component["template"], stores),
            sets => sets.iter().map(|set| declared(component, set)).collect(),
        };
        for role in roles {
            if !role.template["spec"].is_object() {
                return Err(format!(
                    "a pod set of spec.components[{index}] does not lead to a pod template"
                ));
            }
            all.push(Role {
                name: format!(
                    "{}-{}",
                    wrapper.metadata.name.as_deref().unwrap_or_default(),
                    all.len()
                ),
                pointer: format!("/components/{index}"),
                template: as_template(&role.template),
                ..role
            });
        }
    }
    Ok(all)
}

/// A wrapped Pod is its own template, without the fields that only an object has.
fn as_template(pod: &Value) -> Value {
    let mut template = json!({"spec": pod["spec"]});
    for field in ["labels", "annotations"] {
        if let Some(value) = pod["metadata"].get(field) {
            template["metadata"][field] = value.clone();
        }
    }
    template
}

fn declared(component: &Value, set: &Value) -> Role {
    let pointer = format!(
        "/{}",
        text(&set["path"]).replace(['.', '['], "/").replace(']', "")
    );
    Role::at(component, pointer, "", count(&set["replicas"]).unwrap_or(1))
}

/// The roles of the kinds for which AppWrapper's operator can work them out too.
fn inferred(object: &Value, stores: &Stores) -> Vec<Role> {
    let of_spec = |pods| Role::at(object, "/spec/template".to_owned(), "", pods);
    match (text(&object["apiVersion"]), text(&object["kind"])) {
        ("v1", "Pod") => vec![Role::at(object, String::new(), "", 1)],
        ("apps/v1", "Deployment" | "StatefulSet") => {
            vec![of_spec(count(at(object, "/spec/replicas")).unwrap_or(1))]
        }
        ("batch/v1", "Job") => {
            vec![of_spec(job_set::pods_at_once(&object["spec"])).indexed_by(COMPLETION_INDEX)]
        }
        (api_version, name @ ("JobSet" | "PyTorchJob" | "RayCluster" | "RayJob")) => {
            let mut body = Body {
                spec: object["spec"].clone(),
                ..Body::default()
            };
            // The operator has no place for what an admission adds to a RayJob's submitter.
            remove(&mut body.spec, "/submissionMode");
            let kind = KINDS.iter().find(|it| {
                it.kind == name && format!("{}/{}", it.group, it.version) == api_version
            });
            kind.and_then(|it| (it.roles)(&body, stores).ok())
                .unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn state(wrapper: &Body, _: &[Role]) -> State {
    let end = match text(&wrapper.status["phase"]) {
        "Succeeded" => Some((reason::SUCCEEDED, "The AppWrapper has succeeded")),
        "Failed" if !wrapper.is("ResourcesDeployed") => {
            Some((reason::FAILED, "The AppWrapper has failed"))
        }
        _ => None,
    };
    State {
        end: end.map(|(reason, message)| (reason, message.to_owned())),
        is_active: wrapper.is("QuotaReserved"),
        is_ready: wrapper.is("PodsReady"),
        ..State::default()
    }
}

fn start(spec: &mut Value, roles: &[Role], changes: &[PodChanges]) -> Result<(), Conflict> {
    restore(spec, roles, &[]);
    for (role, changes) in roles.iter().zip(changes) {
        let patch = role.patch(changes)?;
        let mut info = json!({});
        for part in ["metadata", "spec"]
            .into_iter()
            .filter_map(|it| patch.get(it))
        {
            json_patch::merge(&mut info, part);
        }
        // The operator appends these to the template's own.
        for field in ["tolerations", "schedulingGates"] {
            if let Some(Value::Array(list)) = info.get_mut(field) {
                list.drain(..items(&role.template["spec"][field]).len().min(list.len()));
            }
        }
        push(spec, &format!("{}/podSetInfos", role.pointer), info);
    }
    Ok(())
}

fn restore(spec: &mut Value, _: &[Role], _: &[PodSet]) {
    for component in spec
        .get_mut("components")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        remove(component, "/podSetInfos");
    }
}
