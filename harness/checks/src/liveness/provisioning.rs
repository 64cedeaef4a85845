//! Checks that a provisioning check asks for a Workload's pods, and follows the autoscaler's answer.

use serde_json::Value;

use super::{Context, first_error};
use crate::{Object, history::State, items, kind};

pub const CONTROLLER: &str = "kueue.x-k8s.io/provisioning-request";

pub fn requests_are_followed(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    // Either can refuse a request, and the implementation then backs off.
    if context
        .versions
        .edited_since(&[kind::POLICY_BINDING, kind::RESOURCE_QUOTA], 0)
    {
        return Ok(());
    }
    let holders = state
        .all(kind::WORKLOAD)
        .filter(|it| it.holds_quota() && !it.is("Evicted"));
    first_error(holders.filter_map(|workload| {
        let checks = items(&workload["status"]["admissionChecks"]).iter();
        let checks = Vec::from_iter(checks.filter_map(|it| Some((it, config_of(state, it)?))));
        // A long name is cut, so a request's name does not always tell its check.
        let [(check, config)] = checks[..] else {
            return None;
        };
        let problem = problem(context, workload, check, config)?;
        Some(format!(
            "Workload {} has quota, and {problem}",
            workload.name()
        ))
    }))
}

fn config_of<'a>(state: &'a State, check: &Value) -> Option<&'a Value> {
    let check = state.get(kind::ADMISSION_CHECK, check["name"].text())?;
    let config = state.get(
        kind::PROVISIONING_CONFIG,
        check["spec"]["parameters"]["name"].text(),
    );
    config.filter(|_| check["spec"]["controllerName"] == CONTROLLER && check.is("Active"))
}

fn problem(context: &Context, workload: &Value, check: &Value, config: &Value) -> Option<String> {
    let is_its = |request: &&Value| {
        request
            .owners()
            .iter()
            .any(|it| it["uid"] == workload.uid())
    };
    let requests = context
        .snapshot
        .state
        .all(kind::PROVISIONING_REQUEST)
        .filter(is_its);
    let is_pending = check["state"] == "Pending" && !workload.is("Admitted");
    let Some(request) = requests.max_by_key(|it| context.versions.created(it)) else {
        return is_pending.then(|| "its pending check has no ProvisioningRequest".to_owned());
    };
    let total = |sets: &Value| {
        items(sets)
            .iter()
            .map(|it| it["count"].number())
            .sum::<i64>()
    };
    let asked = total(&request["spec"]["podSets"]);
    let granted = total(&workload["status"]["admission"]["podSetAssignments"]);
    let (name, is_over) = (
        request.name(),
        request.is("Failed") || request.is("BookingExpired"),
    );
    if request.is("CapacityRevoked") && workload.is("Admitted") && !request.is("Failed") {
        Some(format!("the capacity of its request {name} was revoked"))
    } else if is_over || !is_pending {
        None
    } else if request.is("Provisioned") {
        Some(format!(
            "its check is Pending although its request {name} is Provisioned"
        ))
    } else {
        (asked != granted && items(&config["spec"]["managedResources"]).is_empty())
            .then(|| format!("its request {name} is for {asked} pods, not for its {granted}"))
    }
}
