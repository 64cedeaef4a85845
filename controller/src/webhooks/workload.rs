//! Validation of Workloads and their status.

use super::field_errors::FieldErrors;
use crate::api::{
    Admission, CheckState, PodSet, PriorityClassKind, ResourceList, Workload, conditions,
    pod::{PodView, Requirements},
};

use crate::integrations::admission_gates;

const WHILE_RESERVED: &str = "while workload quota reserved";

pub fn validate(errors: &mut FieldErrors, workload: &Workload, old: Option<&Workload>) {
    if old.is_none_or(|old| old.spec.pod_sets != workload.spec.pod_sets) {
        pod_sets(errors, &workload.spec.pod_sets);
    }
    if old.is_none_or(|old| old.spec != workload.spec) {
        spec(errors, workload);
    }
    if old.is_none_or(|old| old.status().admission != workload.status().admission) {
        admission(errors, workload);
    }
    if old.is_none_or(|old| old.status != workload.status) {
        status(errors, workload, old);
        errors.add_if_new(workload, old, reservation_has_admission);
    }
    errors.add_if_new(workload, old, admission_gates::validate);
    if let Some(old) = old {
        admission_gates::validate_change(errors, workload, old);
        spec_change(errors, workload, old);
        status_change(errors, workload, old);
    }
}

fn pod_sets(errors: &mut FieldErrors, pod_sets: &[PodSet]) {
    for (index, pod_set) in pod_sets.iter().enumerate() {
        let path = format!("spec.podSets[{index}]");
        if let Some(least) = pod_set.min_count.filter(|least| *least > pod_set.count) {
            errors.add_as_schema_errors(|errors| {
                errors.invalid(
                    format_args!("{path}.minCount"),
                    least,
                    "minCount should be positive and less or equal to count",
                )
            });
        }
        if let Some(request) = &pod_set.topology_request {
            super::topology::validate_request(errors, &path, request);
        }
        match pod_set.template.decode::<PodView>() {
            Ok(pod) => template(errors, &format!("{path}.template"), &pod),
            Err(error) => errors.add_as_schema_errors(|errors| {
                errors.invalid(format_args!("{path}.template"), "object", error)
            }),
        }
    }
    let shrinkable = pod_sets
        .iter()
        .filter(|pod_set| pod_set.min_count.is_some())
        .count();
    if shrinkable > 1 {
        errors.invalid(
            "spec.podSets",
            shrinkable,
            "at most one podSet can use minCount",
        );
    }
}

fn template(errors: &mut FieldErrors, path: &str, pod: &PodView) {
    errors.labels(&format!("{path}.metadata.labels"), &pod.metadata.labels);
    errors.annotations(
        &format!("{path}.metadata.annotations"),
        &pod.metadata.annotations,
    );
    resources(
        errors,
        &format!("{path}.spec.resources"),
        &pod.spec.resources,
    );
    resource_list(errors, &format!("{path}.spec.overhead"), &pod.spec.overhead);
    for (field, containers) in [
        ("initContainers", &pod.spec.init_containers),
        ("containers", &pod.spec.containers),
    ] {
        for (index, container) in containers.iter().enumerate() {
            let path = format!("{path}.spec.{field}[{index}].resources");
            resources(errors, &path, &container.resources);
        }
    }
}

fn resources(errors: &mut FieldErrors, path: &str, resources: &Requirements) {
    resource_list(errors, &format!("{path}.requests"), &resources.requests);
    resource_list(errors, &format!("{path}.limits"), &resources.limits);
}

fn resource_list(errors: &mut FieldErrors, path: &str, list: &ResourceList) {
    for (name, quantity) in list {
        let path = format!("{path}[{name}]");
        errors.not_negative(&path, *quantity);
        if name == "pods" {
            errors.invalid(path, name, "the key is reserved for internal kueue use");
        }
    }
}

fn spec(errors: &mut FieldErrors, workload: &Workload) {
    if let Some(class) = &workload.spec.priority_class_ref {
        if workload.spec.priority.is_none() {
            errors.add_as_schema_errors(|errors| {
                errors.invalid(
                    "spec.priority",
                    "null",
                    "priority should not be nil when priorityClassRef is set",
                )
            });
        }
        if class.kind.group() != class.group {
            errors.add_as_schema_errors(|errors| {
                errors.invalid(
                    "spec.priorityClassRef.kind",
                    class.kind,
                    "is not a kind of that group",
                )
            });
        }
    }
    if !workload.spec.preemption_gates.is_empty() {
        errors.unsupported("spec.preemptionGates", "orchestrated preemption");
    }
}

fn pod_set_named<'a>(
    errors: &mut FieldErrors,
    workload: &'a Workload,
    path: &str,
    name: &str,
) -> Option<&'a PodSet> {
    let found = workload
        .spec
        .pod_sets
        .iter()
        .find(|pod_set| pod_set.name == name);
    if found.is_none() {
        errors.invalid(
            format_args!("{path}.name"),
            name,
            "is not the name of a pod set",
        );
    }
    found
}

fn admission(errors: &mut FieldErrors, workload: &Workload) {
    let Some(admission) = workload.reservation() else {
        return;
    };
    let assignments = &admission.pod_set_assignments;
    if assignments.len() != workload.spec.pod_sets.len() {
        errors.add_as_schema_errors(|errors| {
            errors.invalid(
                "status.admission.podSetAssignments",
                assignments.len(),
                "podSetAssignments must have the same number of podSets as the spec",
            )
        });
    }
    for (index, assignment) in assignments.iter().enumerate() {
        let path = format!("status.admission.podSetAssignments[{index}]");
        pod_set_named(errors, workload, &path, &assignment.name);
        if let Some(placed) = &assignment.topology_assignment
            && let Some(at) = placed
                .slices
                .iter()
                .position(|it| !it.is_consistent(placed.levels.len()))
        {
            let why =
                "needs exactly one value for each level and domain, and one count for each domain";
            errors.add_as_schema_errors(|errors| {
                errors.invalid(
                    format_args!("{path}.topologyAssignment.slices[{at}]"),
                    "object",
                    why,
                )
            });
        }
        for (resource, usage) in &assignment.resource_usage {
            let path = format!("{path}.resourceUsage[{resource}]");
            errors.not_negative(&path, *usage);
            if let Some(count) = assignment
                .count
                .filter(|count| *count > 0 && usage.amount(resource) % i128::from(*count) != 0)
            {
                errors.invalid(
                    path,
                    usage.to_string(),
                    format_args!("is not a multiple of {count}"),
                );
            }
        }
    }
}

fn reservation_has_admission(errors: &mut FieldErrors, workload: &Workload) {
    let status = workload.status();
    if status.conditions.is_true(conditions::QUOTA_RESERVED) && status.admission.is_none() {
        errors.required("status.admission", "while QuotaReserved is True");
    }
}

fn status(errors: &mut FieldErrors, workload: &Workload, old: Option<&Workload>) {
    let status = workload.status();
    // An old entry that no longer matches the spec must not block other writes.
    let is_new = |pods: &&crate::api::ReclaimablePod| {
        old.is_none_or(|old| !old.status().reclaimable_pods.contains(pods))
    };
    for pods in status.reclaimable_pods.iter().filter(is_new) {
        let path = format!("status.reclaimablePods[{}]", pods.name);
        if let Some(pod_set) = pod_set_named(errors, workload, &path, &pods.name)
            .filter(|pod_set| pods.count > pod_set.count)
        {
            errors.invalid(
                format_args!("{path}.count"),
                pods.count,
                format_args!("should be less or equal to {}", pod_set.count),
            );
        }
    }
    for (index, condition) in status.conditions.0.iter().enumerate() {
        if old.is_none_or(|old| old.status().conditions.get(&condition.type_).is_none()) {
            errors.qualified_name(
                format_args!("status.conditions[{index}].type"),
                &condition.type_,
            );
        }
    }
    for (index, check) in status.admission_checks.iter().enumerate() {
        for (position, update) in check.pod_set_updates.iter().enumerate() {
            let path = format!("status.admissionChecks[{index}].podSetUpdates[{position}]");
            pod_set_named(errors, workload, &path, &update.name);
            errors.labels(&format!("{path}.labels"), &update.labels);
            errors.labels(&format!("{path}.nodeSelector"), &update.node_selector);
            errors.tolerations(&format!("{path}.tolerations"), &update.tolerations);
            errors.annotations(&format!("{path}.annotations"), &update.annotations);
        }
    }
    if status.cluster_name.is_some() && !status.nominated_cluster_names.is_empty() {
        errors.add_as_schema_errors(|errors| {
            errors.forbidden(
                "status.nominatedClusterNames",
                "clusterName and nominatedClusterNames are mutually exclusive",
            )
        });
    }
}

fn spec_change(errors: &mut FieldErrors, workload: &Workload, old: &Workload) {
    if !old.has_reservation() {
        return;
    }
    let (before, after) = (&old.spec, &workload.spec);
    errors.immutable(
        "spec.podSets",
        before.pod_sets.len(),
        after.pod_sets.len(),
        WHILE_RESERVED,
    );
    for (index, (before, after)) in before.pod_sets.iter().zip(&after.pod_sets).enumerate() {
        let scaled_down = PodSet {
            count: before.count.min(after.count),
            ..before.clone()
        };
        errors.immutable(
            format_args!("spec.podSets[{index}]"),
            &scaled_down,
            after,
            WHILE_RESERVED,
        );
    }
    errors.add_as_schema_errors(|errors| {
        errors.immutable(
            "spec.queueName",
            &before.queue_name,
            &after.queue_name,
            WHILE_RESERVED,
        )
    });
    // Only a move from one WorkloadPriorityClass to another is allowed.
    let [before_class, after_class] = [before, after].map(|spec| {
        let class = spec.priority_class_ref.as_ref()?;
        Some((class.kind == PriorityClassKind::PriorityClass).then_some(&class.name))
    });
    errors.add_as_schema_errors(|errors| {
        errors.immutable(
            "spec.priorityClassRef",
            before_class,
            after_class,
            WHILE_RESERVED,
        )
    });
    if old.is_admitted() {
        errors.add_as_schema_errors(|errors| {
            errors.immutable(
                "spec.maximumExecutionTimeSeconds",
                before.maximum_execution_time_seconds,
                after.maximum_execution_time_seconds,
                "while the workload is admitted",
            )
        });
    }
}

/// The parts of an admission that cannot be edited.
fn without_placement(admission: &Admission) -> Admission {
    let mut admission = admission.clone();
    for pod_set in &mut admission.pod_set_assignments {
        (
            pod_set.topology_assignment,
            pod_set.delayed_topology_request,
        ) = (None, None);
    }
    admission
}

fn status_change(errors: &mut FieldErrors, workload: &Workload, old: &Workload) {
    let (before, after) = (old.status(), workload.status());
    if let (Some(before), Some(after)) = (&before.admission, &after.admission) {
        errors.immutable(
            "status.admission",
            without_placement(before),
            without_placement(after),
            "once set",
        );
    }
    if let (Some(before), Some(after)) = (&before.cluster_name, &after.cluster_name) {
        errors.add_as_schema_errors(|errors| {
            errors.immutable("status.clusterName", before, after, "once set")
        });
    }
    if let (None, Some(chosen)) = (&before.cluster_name, &after.cluster_name)
        && !before.nominated_cluster_names.contains(chosen)
    {
        errors.invalid(
            "status.clusterName",
            chosen,
            "must be one of the nominatedClusterNames",
        );
    }
    if old.has_reservation() && workload.has_reservation() {
        for pods in before
            .reclaimable_pods
            .iter()
            .filter(|pods| after.reclaimable(&pods.name) < pods.count)
        {
            errors.invalid(
                format_args!("status.reclaimablePods[{}].count", pods.name),
                after.reclaimable(&pods.name),
                format_args!("cannot be less than {}", pods.count),
            );
        }
    }
    for (index, check) in after
        .admission_checks
        .iter()
        .enumerate()
        .filter(|(_, check)| check.state == CheckState::Ready)
    {
        if let Some(earlier) = before
            .check(&check.name)
            .filter(|earlier| earlier.state == CheckState::Ready)
        {
            errors.immutable(
                format_args!("status.admissionChecks[{index}].podSetUpdates"),
                &earlier.pod_set_updates,
                &check.pod_set_updates,
                "while the check is Ready",
            );
        }
    }
}
