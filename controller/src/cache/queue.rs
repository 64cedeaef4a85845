//! Converts ClusterQueues and cohorts to the scheduler's types, and decides whether a queue is
//! active.

use crate::{
    api::{ClusterQueue, FairSharing, Quantity, ResourceGroup, StopPolicy, names},
    config::Configuration,
    context::{Context, Stores},
};
use kueue_conformance_scheduler::{FlavorResource, Group, Member, Name, QueueSpec, Quota};

/// Whether a queue may reserve quota, with the reason and message of its `Active` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveCondition {
    pub active: bool,
    pub reason: &'static str,
    pub message: String,
}

/// Whether the queue has a flavor with a topology, and the nodes have not been listed yet.
pub fn awaits_nodes(queue: &ClusterQueue, stores: &Stores, config: &Configuration) -> bool {
    let mut flavors = queue
        .spec
        .flavor_names()
        .filter_map(|it| stores.flavors.named(it));
    config.gates.topology
        && !stores.nodes.are_synced()
        && flavors.any(|it| it.spec.topology_name.is_some())
}

pub fn active_condition(queue: &ClusterQueue, context: &Context) -> ActiveCondition {
    let inactive_reasons = inactive_reasons(queue, context);
    let Some(&(reason, _)) = inactive_reasons.first() else {
        return ActiveCondition {
            active: true,
            reason: "Ready",
            message: "Can admit new workloads".into(),
        };
    };
    let details: Vec<_> = inactive_reasons
        .into_iter()
        .map(|(_, detail)| detail)
        .collect();
    ActiveCondition {
        active: false,
        reason,
        message: format!("Can't admit new workloads: {}.", details.join(", ")),
    }
}

fn inactive_reasons(queue: &ClusterQueue, context: &Context) -> Vec<(&'static str, String)> {
    let (stores, mut inactive_reasons) = (&context.stores, Vec::new());
    if queue.metadata.deletion_timestamp.is_some() {
        inactive_reasons.push(("Terminating", "is terminating".to_owned()));
    }
    if queue.spec.stop_policy != StopPolicy::None {
        inactive_reasons.push(("Stopped", "is stopped".to_owned()));
    }
    let mut report = |reason, text: &str, names: Vec<String>| {
        if !names.is_empty() {
            inactive_reasons.push((reason, format!("{text}: {}", names.join(","))));
        }
    };
    let flavors: Vec<_> = queue
        .spec
        .flavor_names()
        .map(|name| (name, stores.flavors.named(name)))
        .collect();
    let checks: Vec<_> = queue
        .spec
        .check_rules()
        .iter()
        .map(|rule| (rule, stores.admission_checks.named(&rule.name)))
        .collect();
    let found = || {
        checks
            .iter()
            .filter_map(|(rule, check)| Some((*rule, check.as_ref()?)))
    };
    let with_controller = |controller: &'static str| {
        found()
            .filter(move |(_, check)| check.spec.controller_name == controller)
            .map(|(rule, _)| rule)
    };

    let missing = flavors
        .iter()
        .filter(|(_, flavor)| flavor.is_none())
        .map(|(name, _)| name.to_string());
    report(
        "FlavorNotFound",
        "references missing ResourceFlavor(s)",
        missing.collect(),
    );
    let missing = checks
        .iter()
        .filter(|(_, check)| check.is_none())
        .map(|(rule, _)| rule.name.clone());
    report(
        "AdmissionCheckNotFound",
        "references missing AdmissionCheck(s)",
        missing.collect(),
    );
    let inactive = found()
        .filter(|(_, check)| !check.is_active())
        .map(|(rule, _)| rule.name.clone());
    report(
        "AdmissionCheckInactive",
        "references inactive AdmissionCheck(s)",
        inactive.collect(),
    );

    let multikueue: Vec<_> = with_controller(names::MULTIKUEUE_CONTROLLER)
        .map(|rule| rule.name.clone())
        .collect();
    if multikueue.len() > 1 {
        report(
            "MultipleMultiKueueAdmissionChecks",
            "has more than one MultiKueue AdmissionCheck",
            multikueue.clone(),
        );
    }
    let limited = with_controller(names::MULTIKUEUE_CONTROLLER)
        .filter(|rule| !rule.covers_all(&queue.spec))
        .map(|rule| rule.name.clone());
    report(
        "MultiKueueAdmissionCheckAppliedPerFlavor",
        "limits a MultiKueue AdmissionCheck to some flavors",
        limited.collect(),
    );
    let provisioning = with_controller(names::PROVISIONING_CONTROLLER)
        .filter(|_| !multikueue.is_empty())
        .map(|rule| rule.name.clone());
    report(
        "MultiKueueWithProvisioningRequest",
        "combines MultiKueue with ProvisioningRequest AdmissionCheck(s)",
        provisioning.collect(),
    );

    let topologies = (flavors.iter().filter(|_| context.config.gates.topology))
        .filter_map(|(_, flavor)| flavor.as_ref()?.spec.topology_name.clone());
    let (found, missing) = topologies.partition(|it| stores.topologies.named(it).is_some());
    report(
        "TopologyNotFound",
        "has a flavor that references missing Topology",
        missing,
    );
    if context
        .server_version
        .get()
        .is_some_and(|it| !it.is_at_least(1, 27))
    {
        report(
            "Unknown",
            "needs the scheduling gates of Kubernetes 1.27 for Topology",
            found,
        );
    }
    report(
        "Unknown",
        "sets fields that are not supported",
        queue
            .spec
            .unsupported_fields()
            .map(|field| format!("spec.{field}"))
            .collect(),
    );
    inactive_reasons
}

pub fn member(
    parent: Option<&str>,
    groups: &[ResourceGroup],
    fair_sharing: Option<FairSharing>,
) -> Member {
    let quotas = groups
        .iter()
        .flat_map(|group| &group.flavors)
        .flat_map(|flavor| {
            flavor.resources.iter().map(|resource| {
                let amount = |quantity: Quantity| quantity.amount(&resource.name).max(0);
                let quota = Quota {
                    nominal: amount(resource.nominal_quota),
                    borrowing_limit: resource.borrowing_limit.map(amount),
                    lending_limit: resource.lending_limit.map(amount),
                };
                (
                    FlavorResource {
                        flavor: flavor.name.as_str().into(),
                        resource: resource.name.as_str().into(),
                    },
                    quota,
                )
            })
        });
    let weight =
        fair_sharing.unwrap_or_default().weight.nanos() as f64 / Quantity::ONE.nanos() as f64;
    Member {
        parent: parent.map(Name::from),
        quotas: quotas.collect(),
        weight,
    }
}

/// The flavors whose nodes are still to be provisioned, or are in another cluster.
fn delayed_flavors(queue: &ClusterQueue, stores: &Stores) -> Vec<Name> {
    let delaying = [names::PROVISIONING_CONTROLLER, names::MULTIKUEUE_CONTROLLER];
    let is_delayed = |flavor: &&str| {
        let rules = queue
            .spec
            .check_rules()
            .iter()
            .filter(|it| it.covers(flavor));
        let mut checks = rules.filter_map(|it| stores.admission_checks.named(&it.name));
        checks.any(|it| delaying.contains(&&*it.spec.controller_name))
    };
    queue
        .spec
        .flavor_names()
        .filter(is_delayed)
        .map(Name::from)
        .collect()
}

pub fn spec(queue: &ClusterQueue, active: bool, stores: &Stores) -> QueueSpec {
    let spec = &queue.spec;
    let groups = spec.resource_groups.iter().map(|group| Group {
        resources: group
            .covered_resources
            .iter()
            .map(|name| name.as_str().into())
            .collect(),
        flavors: group
            .flavors
            .iter()
            .map(|flavor| flavor.name.as_str().into())
            .collect(),
    });
    QueueSpec {
        member: member(
            spec.cohort_name.as_deref(),
            &spec.resource_groups,
            spec.fair_sharing,
        ),
        groups: groups.collect(),
        active,
        strategy: spec.queueing_strategy,
        fungibility: spec.flavor_fungibility,
        preemption: spec.preemption,
        delayed_flavors: delayed_flavors(queue, stores),
    }
}
