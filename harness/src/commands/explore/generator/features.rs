//! The parts of the API that a plan can turn on, and the choice of a few for each plan.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, RngExt, seq::SliceRandom};

use super::Environment;
use crate::util::version::Minor;

macro_rules! features {
    ($($variant:ident $name:literal $(needs $capability:literal)? $(since $minor:literal)? $(with $base:ident)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Feature { $($variant),* }

        impl Feature {
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            fn capability(self) -> Option<&'static str> {
                match self { $(Self::$variant => None$(.or(Some($capability)))?),* }
            }

            fn since(self) -> Option<Minor> {
                match self { $(Self::$variant => None$(.or(Some(Minor::new(1, $minor))))?),* }
            }

            /// The feature that this one builds on.
            fn base(self) -> Option<Self> {
                match self { $(Self::$variant => None$(.or(Some(Self::$base)))?),* }
            }
        }
    };
}

features! {
    Pods "pods" needs "plain-pods" since 27;
    PodGroups "pod-groups" needs "plain-pods" since 27;
    Deployments "deployments" needs "plain-pods" since 27;
    StatefulSets "statefulsets" needs "statefulsets" since 28;
    JobKinds "job-kinds" since 28;
    Children "children";
    Prebuilt "prebuilt";
    BareWorkloads "bare-workloads";
    Indexed "indexed" since 30;
    PartialAdmission "partial-admission" needs "partial-admission";
    JobEdits "job-edits";
    Elastic "elastic-jobs" needs "elastic-jobs" since 28;
    AdmissionGates "admission-gates" needs "admission-gates";
    PriorityClasses "priority-classes";
    TimeLimits "time-limits" needs "workload-statistics";
    Containers "containers" since 29;
    PodLevelResources "pod-level-resources" needs "pod-level-resources" since 34;
    LimitRanges "limit-ranges";
    RuntimeClasses "runtime-classes";
    Devices "devices";
    Transformations "transformations" needs "resource-transformations" with Devices;
    Claims "resource-claims" needs "devices" since 34 with Devices;
    Flavors "flavors";
    Affinity "affinity" with Flavors;
    Fungibility "fungibility" needs "fungibility-preference" with Flavors;
    Topologies "topologies" needs "topology" since 28;
    NodeFailures "node-failures" needs "topology" since 28 with Topologies;
    Cohorts "cohorts" needs "cohorts";
    CohortTrees "cohort-trees" needs "cohort-trees" with Cohorts;
    QuotaLimits "quota-limits" needs "cohorts" with Cohorts;
    FairSharing "fair-sharing" needs "fair-sharing" with Cohorts;
    Preemption "preemption";
    StrictFifo "strict-fifo";
    UsageOrder "admission-fair-sharing" needs "admission-fair-sharing";
    NamespaceSelectors "namespace-selectors";
    StopPolicies "stop-policies";
    QueueEdits "queue-edits";
    Checks "admission-checks" needs "admission-checks";
    Provisioning "provisioning" needs "provisioning";
    MultiKueue "multikueue" needs "multikueue" since 32;
    WorkerEdits "worker-edits" needs "multikueue" since 32 with MultiKueue;
    PodsReady "pods-ready" needs "pods-ready";
    Retention "retention" needs "retention";
    NoQueueName "no-queue-name" needs "default-local-queue";
    Extremes "extremes";
    Outages "outages";
}

/// How many features a plan is given, not counting those that they build on.
const PER_PLAN: std::ops::RangeInclusive<usize> = 4..=6;

pub type Features = BTreeSet<Feature>;

impl Feature {
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|it| it.name())
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    /// The tags that a scenario with this feature needs.
    pub fn tags(self) -> impl Iterator<Item = String> {
        let needs = self.capability().map(|it| format!("needs.{it}"));
        (needs.into_iter()).chain(self.since().map(|it| format!("kubernetes.min.{it}")))
    }

    pub fn is_available(self, environment: &Environment) -> bool {
        (self.capability()).is_none_or(|it| environment.capabilities.contains(it))
            && self.since().is_none_or(|it| environment.kubernetes >= it)
            && self.base().is_none_or(|it| it.is_available(environment))
            && (self != Self::JobKinds || !environment.job_kinds.is_empty())
            // Two targets may choose different nodes, after which their plans have little in common.
            && (self != Self::Topologies || (environment.can_disturb_nodes && !environment.is_compared))
            // When a timer expires is a matter of chance, so two targets could not be compared.
            && !(environment.is_compared && matches!(self, Self::TimeLimits | Self::Retention | Self::UsageOrder))
    }

    /// A worker has only a plain queue, and the checks follow only Jobs there. A fleet is the
    /// only flavor of its plan.
    fn goes_with(self, other: Self) -> bool {
        use Feature::*;
        let suits_workers = |it| {
            let of_jobs = [Indexed, JobEdits, PriorityClasses, Containers, Extremes];
            let of_queues = [Preemption, StrictFifo, StopPolicies, QueueEdits, Checks];
            let others = [MultiKueue, WorkerEdits, Retention, Outages];
            [&of_jobs[..], &of_queues, &others].concat().contains(&it)
        };
        let has = |any: &[Self]| any.contains(&self) || any.contains(&other);
        let has_two_flavors =
            has(&[Topologies, NodeFailures]) && has(&[Flavors, Affinity, Fungibility]);
        !has_two_flavors
            && (!has(&[MultiKueue, WorkerEdits]) || (suits_workers(self) && suits_workers(other)))
    }
}

/// Every pair of features that one plan can have.
pub fn possible_pairs(environment: &Environment) -> Vec<[Feature; 2]> {
    let available = Feature::ALL
        .iter()
        .copied()
        .filter(|it| it.is_available(environment))
        .filter(|it| {
            environment
                .required
                .is_none_or(|required| required.goes_with(*it))
        });
    let all = pairs(&available.collect());
    Vec::from_iter(all.filter(|[one, other]| one.goes_with(*other)))
}

pub fn pairs(features: &Features) -> impl Iterator<Item = [Feature; 2]> + use<> {
    let all = Vec::from_iter(features.iter().copied());
    let with_later = |(at, one): (usize, &Feature)| {
        Vec::from_iter(all[at + 1..].iter().map(|other| [*one, *other]))
    };
    Vec::from_iter(all.iter().enumerate().flat_map(with_later)).into_iter()
}

/// How many plans so far have used each pair of features.
#[derive(Default)]
pub struct Coverage(BTreeMap<[Feature; 2], usize>);

impl Coverage {
    /// Starts with a pair that has met least often, and adds the features that have met these least.
    pub fn choose(&self, random: &mut impl Rng, environment: &Environment) -> Features {
        let mut possible = possible_pairs(environment);
        possible.shuffle(random);
        let first = possible.iter().min_by_key(|pair| self.count(**pair));
        let mut chosen = Features::from_iter(first.into_iter().flatten().copied());
        chosen.extend(environment.required);
        for _ in chosen.len()..random.random_range(PER_PLAN) {
            let others = possible.iter().flatten().copied();
            let suitable = others
                .filter(|new| !chosen.contains(new) && chosen.iter().all(|it| it.goes_with(*new)));
            let meetings = |new: &Feature| -> usize {
                chosen
                    .iter()
                    .map(|it| self.count([*it.min(new), *it.max(new)]))
                    .sum()
            };
            let next = suitable.min_by_key(meetings);
            chosen.extend(next);
        }
        chosen.extend(Vec::from_iter(chosen.iter().filter_map(|it| it.base())));
        chosen
    }

    pub fn add(&mut self, features: &Features) {
        pairs(features).for_each(|pair| *self.0.entry(pair).or_default() += 1);
    }

    pub fn count(&self, pair: [Feature; 2]) -> usize {
        self.0.get(&pair).copied().unwrap_or_default()
    }
}
