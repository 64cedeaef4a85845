//! Validation of ClusterQueues, cohorts and ResourceFlavors. An unchanged spec is always valid, so
//! that a finalizer can be removed from an object that another implementation accepted.

use std::collections::HashSet;

use super::field_errors::{FieldErrors, TAINT_EFFECTS};
use crate::api::{ClusterQueue, Cohort, FairSharing, ResourceFlavor, ResourceGroup, ResourceQuota};
use kueue_conformance_scheduler::{BorrowPolicy, FungibilityPolicy, ReclaimPolicy};

const MAX_FLAVORS_OR_RESOURCES: usize = 256;

/// Which borrowing and lending limits a ClusterQueue or cohort may have.
struct LimitRules {
    /// Why it may have no limits at all, if that is the case.
    forbidden_because: Option<&'static str>,
    of_cluster_queue: bool,
}

pub fn cluster_queue(errors: &mut FieldErrors, queue: &ClusterQueue, old: Option<&ClusterQueue>) {
    let spec = &queue.spec;
    if old.is_some_and(|old| old.spec == *spec) {
        return;
    }
    let forbidden_because = spec
        .cohort_name
        .is_none()
        .then_some("must be nil when cohort is empty");
    resource_groups(
        errors,
        &spec.resource_groups,
        &LimitRules {
            forbidden_because,
            of_cluster_queue: true,
        },
    );
    weight(errors, spec.fair_sharing);
    errors.add_if_new(queue, old, flavors_of_checks);
    spec.namespace_selector
        .iter()
        .for_each(|selector| errors.selector("spec.namespaceSelector", selector));
    let preemption = spec.preemption;
    if preemption.reclaim_within_cohort == ReclaimPolicy::Never
        && preemption.borrow_within_cohort.policy != BorrowPolicy::Never
    {
        errors.add_as_schema_errors(|errors| {
            errors.invalid(
                "spec.preemption",
                preemption.borrow_within_cohort.policy,
                "reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never",
            )
        });
    }
    let fungibility = spec.flavor_fungibility;
    if let Some(preference) = fungibility.preference
        && [fungibility.when_can_borrow, fungibility.when_can_preempt]
            != [FungibilityPolicy::TryNextFlavor; 2]
    {
        errors.add_as_schema_errors(|errors| errors.invalid("spec.flavorFungibility.preference", preference, "preference can only be set when whenCanBorrow and whenCanPreempt are both TryNextFlavor"));
    }
    spec.unsupported_fields()
        .for_each(|field| errors.unsupported(format_args!("spec.{field}"), "this field"));
}

/// With a misspelt flavor, Workloads would skip the check.
fn flavors_of_checks(errors: &mut FieldErrors, queue: &ClusterQueue) {
    let groups = queue.spec.resource_groups.iter();
    let listed: HashSet<_> = groups
        .flat_map(|group| &group.flavors)
        .map(|flavor| &flavor.name)
        .collect();
    for rule in queue.spec.check_rules() {
        for flavor in rule
            .on_flavors
            .iter()
            .filter(|flavor| !listed.contains(flavor))
        {
            errors.invalid(
                format_args!(
                    "spec.admissionChecksStrategy.admissionChecks[{}].onFlavors",
                    rule.name
                ),
                flavor,
                "is not a flavor of this ClusterQueue",
            );
        }
    }
}

pub fn cohort(errors: &mut FieldErrors, cohort: &Cohort, old: Option<&Cohort>) {
    let spec = &cohort.spec;
    if old.is_none_or(|old| old.spec != *spec) {
        let forbidden_because = spec
            .parent_name
            .is_none()
            .then_some("must be nil when parent is empty");
        resource_groups(
            errors,
            &spec.resource_groups,
            &LimitRules {
                forbidden_because,
                of_cluster_queue: false,
            },
        );
        weight(errors, spec.fair_sharing);
    }
}

pub fn flavor(errors: &mut FieldErrors, flavor: &ResourceFlavor, old: Option<&ResourceFlavor>) {
    let spec = &flavor.spec;
    if old.is_some_and(|old| old.spec == *spec) {
        return;
    }
    errors.labels("spec.nodeLabels", &spec.node_labels);
    errors.tolerations("spec.tolerations", &spec.tolerations);
    let mut seen = HashSet::new();
    for (index, taint) in spec.node_taints.iter().enumerate() {
        let path = format!("spec.nodeTaints[{index}]");
        errors.qualified_name(format_args!("{path}.key"), &taint.key);
        errors.label_value(
            format_args!("{path}.value"),
            taint.value.as_deref().unwrap_or_default(),
        );
        errors.add_as_schema_errors(|errors| {
            errors.one_of(format_args!("{path}.effect"), &taint.effect, &TAINT_EFFECTS)
        });
        if !seen.insert((&taint.key, &taint.effect)) {
            errors.duplicate(path, &taint.key);
        }
    }
    errors.add_as_schema_errors(|errors| {
        const WHEN: &str = "when topologyName is set";
        if spec.topology_name.is_some() && spec.node_labels.is_empty() {
            errors.required(
                "spec.nodeLabels",
                format_args!("to at least one nodeLabel {WHEN}"),
            );
        }
        if let Some(old) = old
            .map(|it| &it.spec)
            .filter(|it| it.topology_name.is_some())
        {
            errors.immutable(
                "spec.topologyName",
                &old.topology_name,
                &spec.topology_name,
                "once it is set",
            );
            errors.immutable("spec.nodeLabels", &old.node_labels, &spec.node_labels, WHEN);
            errors.immutable(
                "spec.tolerations",
                &old.tolerations,
                &spec.tolerations,
                WHEN,
            );
        }
    });
}

fn weight(errors: &mut FieldErrors, fair_sharing: Option<FairSharing>) {
    let (path, weight) = (
        "spec.fairSharing.weight",
        fair_sharing.unwrap_or_default().weight,
    );
    errors.not_negative(path, weight);
    // Every smaller fraction is rounded up to this, so such weights would all be equal.
    if weight.nanos() == 1 {
        errors.invalid(path, weight.to_string(), "must be 0, or greater than 1n");
    }
}

fn resource_groups(errors: &mut FieldErrors, groups: &[ResourceGroup], limits: &LimitRules) {
    let (mut resources, mut flavors) = (HashSet::new(), HashSet::new());
    for (index, group) in groups.iter().enumerate() {
        let path = format!("spec.resourceGroups[{index}]");
        for (index, name) in group.covered_resources.iter().enumerate() {
            let path = format!("{path}.coveredResources[{index}]");
            errors.qualified_name(&path, name);
            if !resources.insert(name) {
                errors.duplicate(path, name);
            }
        }
        for (index, flavor) in group.flavors.iter().enumerate() {
            let path = format!("{path}.flavors[{index}]");
            if !flavors.insert(&flavor.name) {
                errors.duplicate(format_args!("{path}.name"), &flavor.name);
            }
            if flavor.resources.len() != group.covered_resources.len() {
                errors.add_as_schema_errors(|errors| {
                    errors.invalid(
                        format_args!("{path}.resources"),
                        flavor.resources.len(),
                        "flavors must have the same number of resources as the coveredResources",
                    )
                });
            }
            for (index, (resource, covered)) in flavor
                .resources
                .iter()
                .zip(&group.covered_resources)
                .enumerate()
            {
                quota(
                    errors,
                    &format!("{path}.resources[{index}]"),
                    resource,
                    covered,
                    limits,
                );
            }
        }
    }
    let count = resources.len().max(flavors.len());
    if count > MAX_FLAVORS_OR_RESOURCES {
        errors.invalid(
            "spec.resourceGroups",
            count,
            format_args!(
                "must have at most {MAX_FLAVORS_OR_RESOURCES} flavors and as many resources"
            ),
        );
    }
}

fn quota(
    errors: &mut FieldErrors,
    path: &str,
    quota: &ResourceQuota,
    covered: &str,
    limits: &LimitRules,
) {
    if quota.name != covered {
        errors.invalid(
            format_args!("{path}.name"),
            &quota.name,
            "must match the name in coveredResources",
        );
    }
    errors.not_negative(format_args!("{path}.nominalQuota"), quota.nominal_quota);
    for (field, limit) in [
        ("borrowingLimit", quota.borrowing_limit),
        ("lendingLimit", quota.lending_limit),
    ] {
        let Some(limit) = limit else { continue };
        errors.not_negative(format_args!("{path}.{field}"), limit);
        if let Some(why) = limits.forbidden_because {
            let refuse = |errors: &mut FieldErrors| {
                errors.invalid(
                    format_args!("{path}.{field}"),
                    limit.to_string(),
                    format_args!("{field} {why}"),
                );
            };
            if field == "borrowingLimit" && limits.of_cluster_queue {
                errors.add_as_schema_errors(refuse);
            } else {
                refuse(errors);
            }
        }
    }
    if let Some(limit) = quota
        .lending_limit
        .filter(|limit| limits.of_cluster_queue && *limit > quota.nominal_quota)
    {
        errors.invalid(
            format_args!("{path}.lendingLimit"),
            limit.to_string(),
            "must be less than or equal to the nominalQuota",
        );
    }
}
