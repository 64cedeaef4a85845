//! Decides which clusters each scenario runs on, or why it is skipped.

use std::{collections::BTreeSet, rc::Rc};

use kueue_conformance_checks::{
    job_kind::{self, Hold},
    put,
};
use serde_json::{Value, json};

use super::{StepRunner, bundle::Targets, faults::Injection};
use crate::{
    backend::{Backend, ClusterSpec, process::visibility},
    implementation::Target,
    outcome::{Case, CaseResult, Lack, NAMED_VERSIONS, Outcome},
    requirements::{BackendFeature, Start},
    steps::Script,
    suite::{LintErrors, Scenario, Source, Suite, profile::Profile},
    util::version::{Minor, VersionSpec},
};

/// A scenario with its steps parsed.
pub struct CompiledScenario {
    pub scenario: Scenario,
    pub script: Script,
    pub profile: Option<&'static Profile>,
    pub step_runner: Option<Rc<dyn StepRunner>>,
}

impl CompiledScenario {
    /// Parses the steps. This does not return `None` for a scenario of a loaded suite, because
    /// loading rejects steps that do not parse.
    pub fn new(scenario: Scenario, profile: Option<&'static Profile>) -> Option<Self> {
        let mut script = Script::parse(&scenario.steps, &scenario.file).ok()?;
        if scenario.containers {
            script.needs.require(BackendFeature::Containers);
        }
        Some(Self {
            step_runner: None,
            scenario,
            script,
            profile,
        })
    }

    /// Compiles the single scenario of a generated feature file.
    pub fn generated(
        source: Source,
        step_runner: Option<Rc<dyn StepRunner>>,
    ) -> Result<Self, LintErrors> {
        let scenario = Suite::load([source])?.scenarios.pop();
        let compiled = scenario.and_then(|scenario| Self::new(scenario, None));
        compiled
            .map(|compiled| Self {
                step_runner,
                ..compiled
            })
            .ok_or(LintErrors::NoFiles)
    }
}

/// Why a case does not run.
#[derive(Clone)]
pub struct Skip {
    pub reason: String,
    pub lacks: Lack,
}

fn skip_for(lacks: Lack) -> impl Fn(String) -> Skip {
    move |reason| Skip { reason, lacks }
}

impl Skip {
    pub fn result(self, case: Case) -> CaseResult {
        let Self { reason, lacks } = self;
        CaseResult::without_steps(case, Outcome::Skipped { reason, lacks })
    }
}

/// A case, with the clusters that it needs.
#[derive(Clone)]
pub struct PlannedCase {
    pub case: Case,
    /// The implementation that the case tests.
    pub target: Rc<Target>,
    /// The faults that `--faults` has added to its steps.
    pub injection: Option<Injection>,
    pub compiled: Rc<CompiledScenario>,
    /// The version that the case tests. For an upgrade that names no version, it is the one
    /// upgraded to.
    pub selected: VersionSpec,
    /// The cluster under test and then the workers, or the reason for a skip.
    pub clusters: Result<Vec<ClusterSpec>, Skip>,
}

impl PlannedCase {
    /// The additions to the `Configuration`. A scenario with a whole cluster keeps the target's
    /// integrations, unless it names some.
    pub fn settings(&self) -> Value {
        let needs = &self.compiled.script.needs;
        match self.clusters.as_deref() {
            Ok([tested, ..]) if needs.owns_cluster => {
                tested.target.with_own_integrations(&needs.settings)
            }
            Ok([tested, ..])
                if tested.has_job_crds
                    && needs.settings["integrations"]["frameworks"].is_null() =>
            {
                // Scenarios about different kinds can share a manager, if no kind sends every pod through it.
                let suspendable = job_kind::operated()
                    .filter(|(it, _)| it.hold != Hold::GatedPods)
                    .map(|(it, _)| it.framework);
                let enabled = suspendable
                    .filter(|it| tested.target.enables(it))
                    .chain(needs.frameworks.iter().copied());
                let mut settings = needs.settings.clone();
                put(
                    &mut settings,
                    &["integrations", "frameworks"],
                    json!(BTreeSet::from_iter(enabled.chain(["batch/job"]))),
                );
                settings
            }
            _ => needs.settings.clone(),
        }
    }

    pub fn has_injected_faults(&self) -> bool {
        self.injection
            .as_ref()
            .is_some_and(|it| !it.faults.is_empty())
    }

    pub fn versions(&self) -> impl Iterator<Item = VersionSpec> {
        let named = self
            .compiled
            .script
            .needs
            .versions
            .iter()
            .copied()
            .chain([self.selected])
            .filter(|_| self.clusters.is_ok());
        self.clusters
            .iter()
            .flatten()
            .map(|cluster_spec| cluster_spec.kubernetes)
            .chain(named)
    }
}

pub fn plan(
    compiled_scenarios: &[Rc<CompiledScenario>],
    versions: &[VersionSpec],
    repeat: u32,
    targets: &Targets,
    backend: &Backend,
) -> Vec<PlannedCase> {
    let named = |compiled: &CompiledScenario| match compiled.script.needs.start {
        Start::Named(version) => Some(backend.pin(version)),
        Start::Selected | Start::Previous => None,
    };
    let per_version = versions.iter().flat_map(|version| {
        compiled_scenarios
            .iter()
            .filter(move |compiled| named(compiled).is_none())
            .map(move |compiled| (compiled, *version, version.to_string()))
    });
    let once = compiled_scenarios
        .iter()
        .filter_map(|compiled| Some((compiled, named(compiled)?, NAMED_VERSIONS.to_owned())));
    let repeated = per_version
        .chain(once)
        .flat_map(|run| (1..=repeat).map(move |repetition| (run.clone(), repetition)));
    repeated
        .map(|((compiled, selected, label), repetition)| PlannedCase {
            case: case(compiled, selected, label, repetition),
            clusters: cluster_specs(compiled, selected, targets, backend),
            compiled: compiled.clone(),
            target: targets.tested.clone(),
            injection: None,
            selected,
        })
        .collect()
}

fn case(
    compiled: &CompiledScenario,
    selected: VersionSpec,
    kubernetes: String,
    repetition: u32,
) -> Case {
    let CompiledScenario {
        scenario,
        script,
        profile,
        ..
    } = compiled;
    let profile = profile.filter(|profile| {
        profile
            .since
            .is_none_or(|since| selected.minor_version() >= since)
    });
    let Scenario {
        id,
        name,
        feature,
        area,
        file,
        line,
        tags,
        platform,
        promised_by,
        ..
    } = scenario.clone();
    Case {
        id,
        name,
        feature,
        area,
        file,
        line,
        tags,
        platform,
        promised_by,
        kubernetes,
        repetition,
        profile: profile.map(|profile| profile.name.to_owned()),
        optional: profile
            .map(|profile| profile.options_of(scenario, script.needs.older_release))
            .unwrap_or_default(),
    }
}

fn cluster_specs(
    compiled: &CompiledScenario,
    selected: VersionSpec,
    targets: &Targets,
    backend: &Backend,
) -> Result<Vec<ClusterSpec>, Skip> {
    let (scenario, needs) = (&compiled.scenario, &compiled.script.needs);
    // Check first whether the scenario applies at all, so that such a skip is not blamed on the
    // backend.
    check_capabilities(scenario, &targets.tested)?;
    check_version(scenario, selected.minor_version()).map_err(skip_for(Lack::Version))?;
    let [kind_config, worker_shape] = backend.kind_configs(needs).map_err(skip_for(Lack::Means))?;
    let target = if needs.older_release {
        let older = targets
            .older
            .clone()
            .ok_or_else(|| "no release to upgrade from was given (--upgrade-from)".to_owned());
        older.map_err(skip_for(Lack::Means))?
    } else {
        targets.tested.clone()
    };
    check_capabilities(scenario, &target).map_err(|skip| Skip {
        lacks: Lack::Means,
        ..skip
    })?;
    let has_job_crds =
        needs.operated().next().is_some() && !matches!(backend, Backend::Existing(_));
    let mut settings = needs.settings.clone();
    if has_job_crds && settings["integrations"]["frameworks"].is_null() {
        put(
            &mut settings,
            &["integrations", "frameworks"],
            json!(needs.frameworks),
        );
    }
    for each in [&target, &targets.tested] {
        each.check_integrations(&settings)
            .and_then(|()| visibility::check(each, &settings))
            .map_err(skip_for(Lack::Means))?;
    }
    let start = |start: Start| match start {
        Start::Selected => Ok(selected),
        Start::Named(version) => Ok(backend.pin(version)),
        Start::Previous => {
            previous(scenario, selected.minor_version(), backend).map_err(skip_for(Lack::Version))
        }
    };
    let tested = ClusterSpec {
        kubernetes: start(needs.start)?,
        gates: needs.gates.clone(),
        quick_node_loss: needs.quick_node_loss,
        proxied: needs.request_faults > 0,
        has_job_crds,
        kind_config,
        target,
    };
    let workers = needs.workers.iter().map(|worker| {
        Ok(ClusterSpec {
            kubernetes: start(worker.start)?,
            gates: String::new(),
            quick_node_loss: false,
            proxied: false,
            has_job_crds,
            kind_config: worker_shape.clone(),
            target: targets.worker.clone(),
        })
    });
    [Ok(tested)].into_iter().chain(workers).collect()
}

fn check_capabilities(scenario: &Scenario, target: &Target) -> Result<(), Skip> {
    let unclaimed = scenario
        .capabilities
        .iter()
        .find(|needed| !target.capabilities.contains(*needed));
    unclaimed.map_or(Ok(()), |capability| {
        Err(Skip {
            reason: format!("{} does not claim the capability {capability}", target.name),
            lacks: Lack::Capability,
        })
    })
}

fn check_version(scenario: &Scenario, version: Minor) -> Result<(), String> {
    match (scenario.min_kubernetes, scenario.max_kubernetes) {
        (Some(min), _) if version < min => Err(format!("needs Kubernetes {min} or newer")),
        (_, Some(max)) if version > max => Err(format!("needs Kubernetes {max} or older")),
        _ => Ok(()),
    }
}

fn previous(
    scenario: &Scenario,
    selected: Minor,
    backend: &Backend,
) -> Result<VersionSpec, String> {
    let earlier = backend
        .before(selected)
        .ok_or_else(|| format!("no supported version is older than {selected} to upgrade from"))?;
    check_version(scenario, earlier.minor_version())
        .map_err(|why| format!("{why}, and would start at {earlier}"))?;
    Ok(earlier)
}
