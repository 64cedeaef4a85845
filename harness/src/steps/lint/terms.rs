//! The names in the API that no schema lists: condition types and reasons, labels, and metrics.

use super::ValidNames;
use kueue_conformance_checks::{JobKind, Kind, kind};

pub const RESOURCES: &str = "cpu memory ephemeral-storage pods";

/// Labels, annotations, finalizers and gates that an implementation or Kubernetes writes.
pub const KEYS: &str = "
    kueue.x-k8s.io/admission kueue.x-k8s.io/cluster-queue-name kueue.x-k8s.io/is-group-workload
    kueue.x-k8s.io/job-completions-equal-parallelism kueue.x-k8s.io/job-min-parallelism
    kueue.x-k8s.io/job-owner-gvk kueue.x-k8s.io/job-owner-name kueue.x-k8s.io/job-uid
    kueue.x-k8s.io/local-queue-name kueue.x-k8s.io/managed kueue.x-k8s.io/max-exec-time-seconds
    kueue.x-k8s.io/multikueue kueue.x-k8s.io/multikueue-origin kueue.x-k8s.io/pod-group-name
    kueue.x-k8s.io/pod-group-total-count kueue.x-k8s.io/pod-suspending-parent kueue.x-k8s.io/podset
    kueue.x-k8s.io/prebuilt-workload-name kueue.x-k8s.io/priority-class kueue.x-k8s.io/queue-name
    kueue.x-k8s.io/resource-in-use kueue.x-k8s.io/role-hash kueue.x-k8s.io/stopping
    kueue.x-k8s.io/elastic-job kueue.x-k8s.io/workload-slice-name kueue.x-k8s.io/admission-gated-by
    kueue.x-k8s.io/workload-slice-replacement-for kueue.x-k8s.io/topology kueue.x-k8s.io/workload kueue.x-k8s.io/pod-group-pod-index
    kueue.x-k8s.io/podset-required-topology kueue.x-k8s.io/podset-preferred-topology
    kueue.x-k8s.io/podset-unconstrained-topology kubernetes.io/hostname kueue-conformance/block
    kueue-conformance/rack kueue-conformance/fleet
    autoscaling.x-k8s.io/consume-provisioning-request autoscaling.x-k8s.io/provisioning-class-name
    batch.kubernetes.io/controller-uid batch.kubernetes.io/job-completion-index
    batch.kubernetes.io/job-index-failure-count batch.kubernetes.io/job-name
    batch.kubernetes.io/job-tracking controller-uid job-name main";

const EVICTIONS: &str = "
    Preempted PodsReadyTimeout AdmissionCheck ClusterQueueStopped LocalQueueStopped NodeFailures
    FlavorMigration EvictedOnManagerCluster Deactivated DeactivatedDueToAdmissionCheck
    DeactivatedDueToMaximumExecutionTimeExceeded DeactivatedDueToRequeuingLimitExceeded
    InactiveWorkload InactiveWorkloadAdmissionCheck InactiveWorkloadRequeuingLimitExceeded";
const PREEMPTIONS: &str =
    "InClusterQueue InCohortReclamation InCohortFairSharing InCohortReclaimWhileBorrowing";
const WAITS: &str = "
    Pending Inadmissible Waiting OnHold AdmissionGated NoMatchingFlavor WaitingForQuota
    ExceedsMaxQuota TopologyPlacementFailed WaitingForPreemptedWorkloads Misconfigured Suspended
    PendingEvaluation WaitingForPodsReady";
const JOB_FAILURES: &str =
    "BackoffLimitExceeded DeadlineExceeded PodFailurePolicy FailedIndexes MaxFailedIndexesExceeded";

/// A kind, its condition types, and their reasons for True and for False. An empty list allows any
/// reason. The condition types of a job kind are in its [`JobKind`].
const CONDITIONS: &[(Kind, &str, [&[&str]; 2])] = &[
    (
        kind::WORKLOAD,
        "QuotaReserved",
        [&["QuotaReserved"], &[WAITS]],
    ),
    (
        kind::WORKLOAD,
        "Admitted",
        [
            &["Admitted"],
            &[
                "NoReservation NoReservationUnsatisfiedChecks UnsatisfiedChecks UnsatisfiedAdmissionChecks PendingDelayedTopologyRequests",
            ],
        ],
    ),
    (
        kind::WORKLOAD,
        "Finished",
        [
            &[
                "Succeeded Failed FailedToStart OutOfSync OwnerNotFound WorkloadSliceReplaced AdmissionChecksRejected",
            ],
            &[],
        ],
    ),
    (
        kind::WORKLOAD,
        "Evicted",
        [&[EVICTIONS], &["QuotaReserved"]],
    ),
    (
        kind::WORKLOAD,
        "Preempted",
        [&[PREEMPTIONS], &["QuotaReserved"]],
    ),
    (
        kind::WORKLOAD,
        "Requeued",
        [
            &[
                EVICTIONS,
                "Reactivated BackoffFinished ClusterQueueRestarted LocalQueueRestarted",
            ],
            &[EVICTIONS, "Inadmissible"],
        ],
    ),
    (
        kind::WORKLOAD,
        "PodsReady",
        [
            &["Started Recovered PodsReady"],
            &["WaitForStart WaitForRecovery PodsReady"],
        ],
    ),
    (
        kind::WORKLOAD,
        "DeactivationTarget",
        [
            &["AdmissionCheck RequeuingLimitExceeded MaximumExecutionTimeExceeded"],
            &[],
        ],
    ),
    (
        kind::WORKLOAD,
        "WaitingForReplacementPods",
        [&[EVICTIONS, "PodsFailed"], &["PodsReady"]],
    ),
    (kind::WORKLOAD, "BlockedOnPreemptionGates", [&[], &[]]),
    (
        kind::CLUSTER_QUEUE,
        "Active",
        [
            &["Ready"],
            &[
                "Terminating Stopped FlavorNotFound AdmissionCheckNotFound AdmissionCheckInactive MultipleMultiKueueAdmissionChecks MultiKueueAdmissionCheckAppliedPerFlavor MultiKueueWithProvisioningRequest TopologyNotFound Unknown",
            ],
        ],
    ),
    (
        kind::CLUSTER_QUEUE,
        "MultiKueueManagerQuotaAutomation",
        [&[], &[]],
    ),
    (
        kind::LOCAL_QUEUE,
        "Active",
        [
            &["Ready"],
            &["Stopped ClusterQueueDoesNotExist ClusterQueueIsInactive"],
        ],
    ),
    (
        kind::ADMISSION_CHECK,
        "Active",
        [
            &["Active SomeActiveClusters"],
            &["BadConfig BadParametersRef NoUsableClusters"],
        ],
    ),
    (
        kind::MULTIKUEUE_CLUSTER,
        "Active",
        [
            &["Active"],
            &[
                "BadConfig BadKubeConfig BadClusterProfile BadRestConfig InsecureKubeConfig ClientConnectionFailed",
            ],
        ],
    ),
    (kind::JOB, "Suspended", [&["JobSuspended"], &["JobResumed"]]),
    (
        kind::JOB,
        "Complete SuccessCriteriaMet",
        [&["CompletionsReached SuccessPolicy"], &[]],
    ),
    (kind::JOB, "Failed FailureTarget", [&[JOB_FAILURES], &[]]),
    (
        kind::PROVISIONING_REQUEST,
        "Accepted Provisioned Failed BookingExpired CapacityRevoked",
        [&[], &[]],
    ),
    (kind::REPLICA_SET, "ReplicaFailure", [&[], &[]]),
    (
        kind::NODE,
        "Ready MemoryPressure DiskPressure PIDPressure NetworkUnavailable",
        [&[], &[]],
    ),
    (kind::DISRUPTION_BUDGET, "DisruptionAllowed", [&[], &[]]),
];

pub fn condition_types(kind: Kind) -> ValidNames {
    if let Some(job_kind) = JobKind::of(kind) {
        return ValidNames::listed(&job_kind.conditions.join(" "));
    }
    let own = CONDITIONS.iter().filter(|(of, ..)| of.name == kind.name);
    ValidNames::listed(&Vec::from_iter(own.map(|(_, types, _)| *types)).join(" "))
}

/// The reasons that a condition can have. A `status` other than `True` or `False` gives those of
/// both.
pub fn reasons(kind: Kind, condition: &str, status: &str) -> ValidNames {
    let is_it = |(of, types, _): &&(Kind, &str, _)| {
        of.name == kind.name && types.split(' ').any(|it| it == condition)
    };
    let lists = CONDITIONS.iter().find(is_it).map(|(.., lists)| lists);
    let reasons = match (lists, status) {
        (None, _) => Vec::new(),
        (Some([of_true, _]), "True") => of_true.to_vec(),
        (Some([_, of_false]), "False") => of_false.to_vec(),
        (Some(both), _) => both.concat(),
    };
    match reasons.is_empty() {
        true => ValidNames::any(""),
        false => ValidNames::listed(&reasons.join(" ")),
    }
}

/// Label names, and the metrics that have them, without the prefix `kueue_`. `*` marks a histogram.
const METRICS: &[(&str, &str)] = &[
    (
        "result",
        "admission_attempts_total admission_attempt_duration_seconds*",
    ),
    (
        "cluster_queue",
        "admission_cycle_preemption_skips admitted_active_workloads reserving_active_workloads finished_workloads replaced_workload_slices_total",
    ),
    (
        "cluster_queue status",
        "pending_workloads cluster_queue_status",
    ),
    (
        "cluster_queue priority_class",
        "admitted_workloads_total quota_reserved_workloads_total finished_workloads_total admission_wait_time_seconds* admission_checks_wait_time_seconds* quota_reserved_wait_time_seconds* ready_wait_time_seconds* admitted_until_ready_wait_time_seconds*",
    ),
    (
        "cluster_queue priority_class reason underlying_cause",
        "evicted_workloads_total evicted_workloads_once_total",
    ),
    (
        "cluster_queue reason underlying_cause",
        "unadmitted_workloads pods_ready_to_evicted_time_seconds* workload_eviction_latency_seconds*",
    ),
    (
        "preempting_cluster_queue reason",
        "preempted_workloads_total",
    ),
    (
        "cluster_queue cohort flavor resource",
        "cluster_queue_resource_reservation cluster_queue_resource_usage cluster_queue_nominal_quota cluster_queue_borrowing_limit cluster_queue_lending_limit",
    ),
    ("cluster_queue cohort", "cluster_queue_weighted_share"),
    ("cluster_queue resource", "cluster_queue_resource_pending"),
    (
        "cohort",
        "cohort_weighted_share cohort_subtree_admitted_active_workloads",
    ),
    (
        "cohort flavor resource",
        "cohort_subtree_quota cohort_subtree_resource_reservations",
    ),
    (
        "cohort priority_class",
        "cohort_subtree_admitted_workloads_total",
    ),
    (
        "name namespace",
        "local_queue_admitted_active_workloads local_queue_reserving_active_workloads local_queue_finished_workloads",
    ),
    (
        "name namespace cluster_queue",
        "local_queue_admission_fair_sharing_usage",
    ),
    ("cohort parent_cohort root_cohort", "cohort_info"),
    (
        "cluster_queue parent_cohort root_cohort",
        "cluster_queue_info",
    ),
    (
        "name cluster_queue is_group",
        "pod_scheduling_gate_removal_seconds*",
    ),
    ("job_kind", "workload_creation_latency_seconds*"),
    ("name namespace status", "local_queue_pending_workloads"),
    ("name namespace active", "local_queue_status"),
    (
        "name namespace flavor resource",
        "local_queue_resource_reservation local_queue_resource_usage",
    ),
    (
        "name namespace priority_class",
        "local_queue_admitted_workloads_total local_queue_quota_reserved_workloads_total local_queue_finished_workloads_total local_queue_admission_wait_time_seconds* local_queue_admission_checks_wait_time_seconds* local_queue_quota_reserved_wait_time_seconds* local_queue_ready_wait_time_seconds* local_queue_admitted_until_ready_wait_time_seconds*",
    ),
    (
        "name namespace priority_class reason underlying_cause",
        "local_queue_evicted_workloads_total",
    ),
];

/// The names of Kueue's series, each with its labels.
pub fn series() -> Vec<(String, String)> {
    let mut all = Vec::new();
    for (labels, names) in METRICS {
        for name in names.split(' ') {
            let endings: &[_] = match name.ends_with('*') {
                true => &[("_count", ""), ("_sum", ""), ("_bucket", " le")],
                false => &[("", "")],
            };
            all.extend(endings.iter().map(|(ending, more)| {
                let name = format!("kueue_{}{ending}", name.trim_end_matches('*'));
                (name, format!("{labels} replica_role{more}"))
            }));
        }
    }
    all
}

pub fn label_values(label: &str) -> ValidNames {
    match label {
        "cluster_queue" | "preempting_cluster_queue" => ValidNames::Objects(kind::CLUSTER_QUEUE),
        "flavor" => ValidNames::Objects(kind::FLAVOR),
        "resource" => ValidNames::listed(RESOURCES),
        "result" => ValidNames::listed("success inadmissible"),
        "status" => ValidNames::listed("active inadmissible pending terminating"),
        "reason" => ValidNames::listed(
            &[
                EVICTIONS,
                PREEMPTIONS,
                WAITS,
                "NoReservation UnsatisfiedAdmissionChecks",
            ]
            .join(" "),
        ),
        _ => ValidNames::any(""),
    }
}
