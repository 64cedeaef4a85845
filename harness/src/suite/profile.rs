//! Profiles: the parts of a suite that an implementation can be conformant to.

use std::sync::OnceLock;

use super::Scenario;
use crate::{text, util::version::Minor};

/// Listed among a scenario's optional capabilities if it needs `--upgrade-from`, because a first
/// release has no earlier one.
pub(crate) const EARLIER_RELEASE: &str = "upgrade-from";

/// A named group of scenarios, for which a report gives a standing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// The name in `--profile` and in reports.
    pub name: &'static str,
    /// What its scenarios cover.
    pub about: &'static str,
    /// Its scenarios are those in these folders of `features/`.
    pub areas: &'static [&'static str],
    /// The capabilities that conformance requires. A scenario that needs any other is optional.
    pub requires: &'static [&'static str],
    /// The oldest Kubernetes version on which enough of its scenarios apply to give a standing.
    pub since: Option<Minor>,
}

const fn profile(
    name: &'static str,
    about: &'static str,
    areas: &'static [&'static str],
    requires: &'static [&'static str],
) -> Profile {
    Profile {
        name,
        about,
        areas,
        requires,
        since: None,
    }
}

/// The built-in profiles.
pub const ALL: &[Profile] = &[
    profile(
        "core",
        "Jobs, queues, flavors, priorities, validation and restarts",
        &[
            "jobs",
            "cron-jobs",
            "queues",
            "local-queue-flavors",
            "flavors",
            "resources",
            "priorities",
            "retention",
            "validation",
            "restarts",
        ],
        &[],
    ),
    profile(
        "indexed-jobs",
        "Quota and progress of Indexed Jobs",
        &["indexed"],
        &[],
    ),
    profile(
        "preemption",
        "Preemption within one queue",
        &["preemption"],
        &[],
    ),
    profile(
        "partial-admission",
        "Jobs that are shrunk to fit",
        &["partial-admission", "version-check"],
        &["partial-admission"],
    ),
    profile(
        "cohorts",
        "Borrowing, reclaiming and fair sharing",
        &["cohorts", "fair-sharing"],
        &["cohorts"],
    ),
    Profile {
        since: Some(Minor::new(1, 27)),
        ..profile(
            "pods",
            "Plain pods, pod groups, Deployments and StatefulSets",
            &["pods", "statefulsets"],
            &["plain-pods"],
        )
    },
    profile(
        "job-kinds",
        "JobSets, and the kinds of Ray, Kubeflow, AppWrapper and LeaderWorkerSet",
        &["job-kinds"],
        &["jobset"],
    ),
    Profile {
        since: Some(Minor::new(1, 28)),
        ..profile(
            "topology",
            "Placement by blocks, racks and nodes, and the replacement of failed nodes",
            &["topology"],
            &["topology"],
        )
    },
    Profile {
        since: Some(Minor::new(1, 28)),
        ..profile(
            "elastic-jobs",
            "Jobs and Ray clusters that are resized while they run",
            &["elastic-jobs"],
            &["elastic-jobs"],
        )
    },
    Profile {
        since: Some(Minor::new(1, 34)),
        ..profile(
            "devices",
            "Quota for dynamically allocated devices",
            &["devices"],
            &["devices"],
        )
    },
    profile(
        "admission-fair-sharing",
        "Order by the past usage of LocalQueues",
        &["admission-fair-sharing"],
        &["admission-fair-sharing"],
    ),
    profile(
        "admission-gates",
        "Jobs that other controllers hold back",
        &["admission-gates"],
        &["admission-gates"],
    ),
    profile(
        "visibility",
        "The positions of pending Workloads",
        &["visibility"],
        &["visibility"],
    ),
    profile(
        "pods-ready",
        "Waiting for a Workload's pods",
        &["pods-ready"],
        &["pods-ready"],
    ),
    profile(
        "admission-checks",
        "Admission in two phases",
        &["admission-checks"],
        &["admission-checks"],
    ),
    profile(
        "provisioning",
        "ProvisioningRequests and revoked capacity",
        &["provisioning"],
        &["provisioning"],
    ),
    Profile {
        since: Some(Minor::new(1, 32)),
        ..profile(
            "multikueue",
            "Dispatch to worker clusters, and their loss",
            &["multikueue"],
            &["multikueue", "worker-nomination"],
        )
    },
    Profile {
        since: Some(Minor::new(1, 29)),
        ..profile(
            "upgrades",
            "Upgrades, outages and node loss under running Jobs",
            &["upgrades"],
            &[],
        )
    },
    profile(
        "api-versions",
        "v1beta1 beside v1beta2",
        &["api-versions"],
        &["api-conversion"],
    ),
    profile("metrics", "Prometheus metrics", &["metrics"], &["metrics"]),
    profile(
        "request-faults",
        "Faults in the manager's own requests",
        &["request-faults"],
        &[],
    ),
    profile(
        "containers",
        "What real containers see",
        &["containers"],
        &[],
    ),
];

/// The profiles of this process. A registry sets them, or else the first use does.
pub(crate) static INSTALLED: OnceLock<Vec<Profile>> = OnceLock::new();

/// Every profile: the built-in ones, and then those that were registered.
pub fn known() -> &'static [Profile] {
    INSTALLED.get_or_init(|| ALL.to_vec())
}

impl Profile {
    /// Finds a profile. The error suggests the nearest name.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let name = name.trim();
        known()
            .iter()
            .find(|profile| profile.name == name)
            .ok_or_else(|| {
                let names: Vec<_> = known().iter().map(|profile| profile.name).collect();
                format!("unknown profile; {}", text::suggestion(name, &names))
            })
    }

    /// The profile of a bundled scenario.
    pub fn of(scenario: &Scenario) -> Option<&'static Self> {
        known()
            .iter()
            .find(|profile| !scenario.platform && profile.areas.contains(&scenario.area.as_str()))
    }

    /// The capabilities that make a scenario optional. It is required if there are none.
    pub fn options_of(&self, scenario: &Scenario, needs_earlier_release: bool) -> Vec<String> {
        let capabilities = scenario.capabilities.iter().map(String::as_str);
        capabilities
            .filter(|capability| !self.requires.contains(capability))
            .chain(needs_earlier_release.then_some(EARLIER_RELEASE))
            .map(str::to_owned)
            .collect()
    }
}
