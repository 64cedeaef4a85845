//! Validation of Workloads and their status.

use super::faults::Faults;
use crate::api::{
    CheckState, JsonText, PodSet, PriorityClassKind, ResourceList, Workload, conditions,
    pod::{PodView, Requirements},
};

const WHILE_RESERVED: &str = "while workload quota reserved";
/// The fields of a topology request that only describe the pods and ask for nothing.
const DESCRIPTIVE_TOPOLOGY_FIELDS: [&str; 3] =
    ["podIndexLabel", "subGroupIndexLabel", "subGroupCount"];

pub fn validate(faults: &mut Faults, workload: &Workload, old: Option<&Workload>) {
    if old.is_none_or(|old| old.spec.pod_sets != workload.spec.pod_sets) {
        pod_sets(faults, &workload.spec.pod_sets);
    }
    if old.is_none_or(|old| old.spec != workload.spec) {
        spec(faults, workload);
    }
    if old.is_none_or(|old| old.status().admission != workload.status().admission) {
        admission(faults, workload);
    }
    if old.is_none_or(|old| old.status != workload.status) {
        status(faults, workload, old);
        faults.newly(workload, old, reservation_has_admission);
    }
    if let Some(old) = old {
        spec_change(faults, workload, old);
        status_change(faults, workload, old);
    }
}

fn pod_sets(faults: &mut Faults, pod_sets: &[PodSet]) {
    for (index, pod_set) in pod_sets.iter().enumerate() {
        let path = format!("spec.podSets[{index}]");
        if let Some(least) = pod_set.min_count.filter(|least| *least > pod_set.count) {
            faults.of_schema(|faults| {
                faults.invalid(
                    format_args!("{path}.minCount"),
                    least,
                    "minCount should be positive and less or equal to count",
                )
            });
        }
        let topology = pod_set.topology_request.as_ref().map(JsonText::to_value);
        let topology_fields = topology
            .iter()
            .filter_map(|request| request.as_object())
            .flat_map(|request| request.keys());
        for field in
            topology_fields.filter(|field| !DESCRIPTIVE_TOPOLOGY_FIELDS.contains(&field.as_str()))
        {
            faults.unsupported(
                format_args!("{path}.topologyRequest.{field}"),
                "topology-aware scheduling",
            );
        }
        match pod_set.template.decode::<PodView>() {
            Ok(pod) => template(faults, &format!("{path}.template"), &pod),
            Err(error) => faults.of_schema(|faults| {
                faults.invalid(format_args!("{path}.template"), "object", error)
            }),
        }
    }
    let shrinkable = pod_sets
        .iter()
        .filter(|pod_set| pod_set.min_count.is_some())
        .count();
    if shrinkable > 1 {
        faults.invalid(
            "spec.podSets",
            shrinkable,
            "at most one podSet can use minCount",
        );
    }
}

fn template(faults: &mut Faults, path: &str, pod: &PodView) {
    faults.labels(&format!("{path}.metadata.labels"), &pod.metadata.labels);
    faults.annotations(
        &format!("{path}.metadata.annotations"),
        &pod.metadata.annotations,
    );
    resources(
        faults,
        &format!("{path}.spec.resources"),
        &pod.spec.resources,
    );
    resource_list(faults, &format!("{path}.spec.overhead"), &pod.spec.overhead);
    for (field, containers) in [
        ("initContainers", &pod.spec.init_containers),
        ("containers", &pod.spec.containers),
    ] {
        for (index, container) in containers.iter().enumerate() {
            let path = format!("{path}.spec.{field}[{index}].resources");
            resources(faults, &path, &container.resources);
        }
    }
}

fn resources(faults: &mut Faults, path: &str, resources: &Requirements) {
    resource_list(faults, &format!("{path}.requests"), &resources.requests);
    resource_list(faults, &format!("{path}.limits"), &resources.limits);
}

fn resource_list(faults: &mut Faults, path: &str, list: &ResourceList) {
    for (name, quantity) in list {
        let path = format!("{path}[{name}]");
        faults.not_negative(&path, *quantity);
        if name == "pods" {
            faults.invalid(path, name, "the key is reserved for internal kueue use");
        }
    }
}

fn spec(faults: &mut Faults, workload: &Workload) {
    if let Some(class) = &workload.spec.priority_class_ref {
        if workload.spec.priority.is_none() {
            faults.of_schema(|faults| {
                faults.invalid(
                    "spec.priority",
                    "null",
                    "priority should not be nil when priorityClassRef is set",
                )
            });
        }
        if class.kind.group() != class.group {
            faults.of_schema(|faults| {
                faults.invalid(
                    "spec.priorityClassRef.kind",
                    class.kind,
                    "is not a kind of that group",
                )
            });
        }
    }
    if !workload.spec.preemption_gates.is_empty() {
        faults.unsupported("spec.preemptionGates", "orchestrated preemption");
    }
}

fn pod_set_named<'a>(
    faults: &mut Faults,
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
        faults.invalid(
            format_args!("{path}.name"),
            name,
            "is not the name of a pod set",
        );
    }
    found
}

fn admission(faults: &mut Faults, workload: &Workload) {
    let Some(admission) = workload.reservation() else {
        return;
    };
    let assignments = &admission.pod_set_assignments;
    if assignments.len() != workload.spec.pod_sets.len() {
        faults.of_schema(|faults| {
            faults.invalid(
                "status.admission.podSetAssignments",
                assignments.len(),
                "podSetAssignments must have the same number of podSets as the spec",
            )
        });
    }
    for (index, assignment) in assignments.iter().enumerate() {
        let path = format!("status.admission.podSetAssignments[{index}]");
        pod_set_named(faults, workload, &path, &assignment.name);
        for (resource, usage) in &assignment.resource_usage {
            let path = format!("{path}.resourceUsage[{resource}]");
            faults.not_negative(&path, *usage);
            if let Some(count) = assignment
                .count
                .filter(|count| *count > 0 && usage.amount(resource) % i128::from(*count) != 0)
            {
                faults.invalid(
                    path,
                    usage.to_string(),
                    format_args!("is not a multiple of {count}"),
                );
            }
        }
    }
}

fn reservation_has_admission(faults: &mut Faults, workload: &Workload) {
    let status = workload.status();
    if status.conditions.is_true(conditions::QUOTA_RESERVED) && status.admission.is_none() {
        faults.required("status.admission", "while QuotaReserved is True");
    }
}

fn status(faults: &mut Faults, workload: &Workload, old: Option<&Workload>) {
    let status = workload.status();
    // An entry that an edit of the spec has outdated must not block other writes.
    let is_new = |pods: &&crate::api::ReclaimablePod| {
        old.is_none_or(|old| !old.status().reclaimable_pods.contains(pods))
    };
    for pods in status.reclaimable_pods.iter().filter(is_new) {
        let path = format!("status.reclaimablePods[{}]", pods.name);
        if let Some(pod_set) = pod_set_named(faults, workload, &path, &pods.name)
            .filter(|pod_set| pods.count > pod_set.count)
        {
            faults.invalid(
                format_args!("{path}.count"),
                pods.count,
                format_args!("should be less or equal to {}", pod_set.count),
            );
        }
    }
    for (index, condition) in status.conditions.0.iter().enumerate() {
        if old.is_none_or(|old| old.status().conditions.get(&condition.type_).is_none()) {
            faults.qualified_name(
                format_args!("status.conditions[{index}].type"),
                &condition.type_,
            );
        }
    }
    for (index, check) in status.admission_checks.iter().enumerate() {
        for (position, update) in check.pod_set_updates.iter().enumerate() {
            let path = format!("status.admissionChecks[{index}].podSetUpdates[{position}]");
            pod_set_named(faults, workload, &path, &update.name);
            faults.labels(&format!("{path}.labels"), &update.labels);
            faults.labels(&format!("{path}.nodeSelector"), &update.node_selector);
            faults.tolerations(&format!("{path}.tolerations"), &update.tolerations);
            faults.annotations(&format!("{path}.annotations"), &update.annotations);
        }
    }
    if status.cluster_name.is_some() && !status.nominated_cluster_names.is_empty() {
        faults.of_schema(|faults| {
            faults.forbidden(
                "status.nominatedClusterNames",
                "clusterName and nominatedClusterNames are mutually exclusive",
            )
        });
    }
}

fn spec_change(faults: &mut Faults, workload: &Workload, old: &Workload) {
    if !old.has_reservation() {
        return;
    }
    let (before, after) = (&old.spec, &workload.spec);
    faults.unchanged(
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
        faults.unchanged(
            format_args!("spec.podSets[{index}]"),
            &scaled_down,
            after,
            WHILE_RESERVED,
        );
    }
    faults.of_schema(|faults| {
        faults.unchanged(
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
    faults.of_schema(|faults| {
        faults.unchanged(
            "spec.priorityClassRef",
            before_class,
            after_class,
            WHILE_RESERVED,
        )
    });
    if old.is_admitted() {
        faults.of_schema(|faults| {
            faults.unchanged(
                "spec.maximumExecutionTimeSeconds",
                before.maximum_execution_time_seconds,
                after.maximum_execution_time_seconds,
                "while the workload is admitted",
            )
        });
    }
}

fn status_change(faults: &mut Faults, workload: &Workload, old: &Workload) {
    let (before, after) = (old.status(), workload.status());
    if let (Some(before), Some(after)) = (&before.admission, &after.admission) {
        faults.unchanged("status.admission", before, after, "once set");
    }
    if let (Some(before), Some(after)) = (&before.cluster_name, &after.cluster_name) {
        faults
            .of_schema(|faults| faults.unchanged("status.clusterName", before, after, "once set"));
    }
    if let (None, Some(chosen)) = (&before.cluster_name, &after.cluster_name)
        && !before.nominated_cluster_names.contains(chosen)
    {
        faults.invalid(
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
            faults.invalid(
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
            faults.unchanged(
                format_args!("status.admissionChecks[{index}].podSetUpdates"),
                &earlier.pod_set_updates,
                &check.pod_set_updates,
                "while the check is Ready",
            );
        }
    }
}
