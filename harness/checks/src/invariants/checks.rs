//! The invariant `checks`: a Workload becomes admitted only with quota and every check Ready.

use serde_json::Value;

use super::{spec_versions::SpecVersions, usage};
use crate::{
    Object,
    history::{History, ReplayError},
    items, kind,
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    let mut queues = SpecVersions::of(kind::CLUSTER_QUEUE);
    history.replay(|moment| {
        queues.observe(history, moment);
        let newly_admitted = |workload: &&Value| {
            workload.is("Admitted")
                && !moment
                    .previous
                    .is_some_and(|previous| previous.is("Admitted"))
        };
        match moment
            .written(kind::WORKLOAD)
            .filter(newly_admitted)
            .and_then(|workload| Some((workload, violation(workload, &queues)?)))
        {
            Some((workload, violation)) => Err(format!(
                "at revision {}, Workload {} became admitted {violation}",
                moment.entry.revision,
                workload.name()
            )),
            None => Ok(()),
        }
    })
}

fn violation(workload: &Value, queues: &SpecVersions) -> Option<String> {
    if !workload.is("QuotaReserved") || workload["status"]["admission"].is_null() {
        return Some("without a reservation".to_owned());
    }
    if let Some(check) = items(&workload["status"]["admissionChecks"])
        .iter()
        .find(|check| check["state"] != "Ready")
    {
        return Some(format!(
            "while check {} was {}",
            check["name"].text(),
            check["state"].text()
        ));
    }
    // It is a violation only if every spec that the implementation may have seen requires a check
    // that is missing.
    let missing: Option<Vec<_>> = queues
        .of_name(usage::cluster_queue(workload))
        .map(|queue| missing_check(queue, workload))
        .collect();
    missing?
        .first()
        .map(|check| format!("without its queue's check {check}"))
}

fn missing_check<'a>(queue: &'a Value, workload: &Value) -> Option<&'a str> {
    let listed = items(&workload["status"]["admissionChecks"]);
    let mut required = required_checks(queue, workload).into_iter();
    required.find(|name| listed.iter().all(|check| check["name"] != *name))
}

/// The checks of a queue that apply to the flavors of a Workload's reservation.
pub fn required_checks<'a>(queue: &'a Value, workload: &Value) -> Vec<&'a str> {
    let assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
    let is_assigned = |flavor: &Value| {
        assignments
            .iter()
            .filter_map(|set| set["flavors"].as_object())
            .any(|flavors| flavors.values().any(|used| used == flavor))
    };
    let applies = |rule: &&Value| {
        items(&rule["onFlavors"]).is_empty() || items(&rule["onFlavors"]).iter().any(is_assigned)
    };
    let rules = items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"])
        .iter()
        .filter(applies);
    rules.map(|rule| rule["name"].text()).collect()
}
