//! Generates what exists before the first job: flavors, checks, queues and the namespace's defaults.

use serde_json::json;

use super::{
    CHECK, CLAIM_TEMPLATES, COHORT, CREDITS, DEVICE_CLASS, GPU, Generator, LIMIT_RANGE,
    MULTIKUEUE_CHECK, POD_CLASS, PROVISIONING_CHECK, Queue, RUNTIME_CLASS, SPOT, SPOT_TAINT,
    STEADY, SUBCOHORTS, WORKERS, WORKLOAD_CLASSES, administration, cell, features::Feature,
    settings::SETTINGS,
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::{Cells, DraftStep},
};

const QUEUES: [&str; 4] = ["red", "green", "blue", "white"];

pub fn operations(generator: &mut Generator) -> Vec<Operation> {
    let mut operations = Vec::new();
    let mut add = |generator: &mut Generator, lines: Vec<DraftStep>| {
        for line in lines {
            let mut operation = Operation::new("set-up", OperationKind::Setup, line);
            operation.features = generator.used.clone();
            operations.push(operation);
        }
        generator.used.clear();
    };
    for setting in SETTINGS {
        let line = setting(generator).map(|yaml| DraftStep {
            doc: vec![yaml.to_string()],
            ..DraftStep::new("the implementation is configured with:")
        });
        add(generator, Vec::from_iter(line));
    }
    for part in PARTS {
        let lines = part(generator).unwrap_or_default();
        add(generator, lines);
    }
    operations
}

/// Returns the steps of one part of the set-up, if the plan has it.
type Part = fn(&mut Generator) -> Option<Vec<DraftStep>>;

const PARTS: [Part; 14] = [
    workers,
    super::fleet::set_up,
    flavors,
    external_check,
    provisioning_check,
    cohorts,
    queues,
    queues_on_workers,
    default_queue,
    namespace_labels,
    priority_classes,
    limit_range,
    runtime_class,
    claim_templates,
];

fn workers(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::MultiKueue)?;
    let workers = WORKERS.join(", ");
    Some(vec![
        DraftStep::new(format!("the workers \"{workers}\"")),
        DraftStep::new(format!(
            "a MultiKueue check \"{MULTIKUEUE_CHECK}\" over \"{workers}\""
        )),
    ])
}

fn flavors(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::Flavors)?;
    let mut spot = vec![cell("name", SPOT), cell("node labels", "pool=spot")];
    generator.maybe_add_cell(40, &mut spot, "taints", [SPOT_TAINT]);
    generator.maybe_add_cell(30, &mut spot, "tolerations", [SPOT_TAINT]);
    let mut steady = vec![cell("name", STEADY)];
    let labels = ["pool=steady", "pool=steady, zone=a", "zone=a"];
    generator.maybe_add_cell(85, &mut steady, "node labels", labels);
    Some(vec![DraftStep::rows("these flavors:", &[spot, steady])])
}

fn external_check(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::Checks)?;
    Some(vec![DraftStep::new(format!(
        "an external check \"{CHECK}\""
    ))])
}

fn provisioning_check(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::Provisioning)?;
    // The default back-off is a minute, which no plan waits for.
    let mut rows = vec![cell(
        "spec.retryStrategy.backoffLimitCount",
        generator.between(0, 2),
    )];
    if !generator.environment.is_compared {
        generator.maybe_add_cell(
            60,
            &mut rows,
            "spec.retryStrategy.backoffBaseSeconds",
            ["1"],
        );
    }
    let managed = ["[cpu]", "[example.com/gpu]"];
    generator.maybe_add_cell(25, &mut rows, "spec.managedResources", managed);
    if generator.is_capable("provisioning-pod-sets") {
        let policies = [
            "IdenticalPodTemplates",
            "IdenticalWorkloadSchedulingRequirements",
        ];
        generator.maybe_add_cell(35, &mut rows, "spec.podSetMergePolicy", policies);
    }
    let text = format!("a provisioning check \"{PROVISIONING_CHECK}\" with:");
    Some(vec![DraftStep::pairs(text, rows)])
}

fn cohorts(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::CohortTrees)?;
    let row = |name| {
        let mut row = vec![cell("name", name)];
        row.extend((name != COHORT).then(|| cell("parent", COHORT)));
        if generator.maybe_add_cell(50, &mut row, "cpu", ["0", "1", "2"]) {
            row.extend(
                generator
                    .has(Feature::Flavors)
                    .then(|| cell("flavor", SPOT)),
            );
            if name != COHORT && generator.uses(Feature::QuotaLimits, 70) {
                let limit = generator.one_of(["borrowing limit", "lending limit"]);
                row.push(cell(limit, generator.between(0, 1)));
            }
        }
        if name != COHORT && generator.uses(Feature::FairSharing, 40) {
            row.push(weight(generator));
        }
        row
    };
    let rows = [COHORT, SUBCOHORTS[0], SUBCOHORTS[1]].map(row);
    Some(vec![DraftStep::rows("these cohorts:", &rows)])
}

pub fn weight(generator: &mut Generator) -> (String, String) {
    cell(
        "spec.fairSharing.weight",
        generator.one_of(["\"0\"", "500m", "\"2\"", "\"3\""]),
    )
}

fn queues(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    let count = match generator.has(Feature::Cohorts) {
        true => generator.one_of([2, 2, 3, 3, 4]),
        false if generator.has(Feature::MultiKueue) => 1,
        false => generator.one_of([1, 1, 2]),
    };
    let names = QUEUES.into_iter().take(count);
    let rows = Vec::from_iter(names.flat_map(|name| queue_rows(generator, name)));
    Some(vec![DraftStep::rows("these queues:", &rows)])
}

fn queue_rows(generator: &mut Generator, name: &'static str) -> Vec<Cells> {
    let flavors = match generator.uses(Feature::Flavors, 100) {
        true => generator.one_of([
            vec![SPOT],
            vec![STEADY, SPOT],
            vec![SPOT, STEADY],
            vec![STEADY, SPOT],
        ]),
        false => vec!["default"],
    };
    let mut resources = Vec::new();
    if generator.uses(Feature::Devices, 90) {
        resources.extend([("memory", "4Gi"), (GPU, "3")]);
        resources.extend(generator.chance(25).then_some(("pods", "4")));
    }
    resources.extend(
        generator
            .uses(Feature::Transformations, 100)
            .then_some((CREDITS, "9")),
    );
    let has_second_group = flavors != ["default"] && !resources.is_empty() && generator.chance(40);
    // Init containers, sidecars and overhead make pods larger.
    let larger = [
        Feature::Containers,
        Feature::RuntimeClasses,
        Feature::PodLevelResources,
    ];
    // With more quota, room is what a fleet lacks first.
    let scale = 1
        + u32::from(larger.iter().any(|it| generator.has(*it)))
        + u32::from(generator.has(Feature::Topologies));
    let (mut rows, mut has_limit) = (Vec::new(), false);
    for flavor in &flavors {
        let least = u32::from(!generator.has(Feature::Cohorts) || generator.chance(85));
        let mut cpu = (generator.between(least, 5) * scale).to_string();
        if generator.uses(Feature::Extremes, 25) {
            cpu = generator.one_of(["2500m", "9P", "8E"]).to_owned();
        }
        let mut row = vec![cell("name", name), cell("cpu", &cpu)];
        row.extend((*flavor != "default").then(|| cell("flavor", flavor)));
        if !has_second_group {
            row.extend(resources.iter().map(|(name, amount)| cell(name, amount)));
        }
        if generator.uses(Feature::QuotaLimits, 80) {
            has_limit |= generator.maybe_add_cell(55, &mut row, "borrowing limit", ["0", "1", "2"]);
            has_limit |= generator.maybe_add_cell(
                55,
                &mut row,
                "lending limit",
                ["0", if cpu == "0" { "0" } else { "1" }],
            );
        }
        rows.push(row);
    }
    if has_second_group {
        let quotas = resources.iter().map(|(name, amount)| cell(name, amount));
        rows.push(Vec::from_iter(
            [cell("name", name)].into_iter().chain(quotas),
        ));
    }
    rows[0].extend(policy_cells(generator));
    let workers = match generator.has(Feature::MultiKueue) {
        true => generator.one_of([WORKERS[..1].to_vec(), WORKERS.to_vec()]),
        false => Vec::new(),
    };
    generator.local_queues.push(name);
    generator.queues.push(Queue {
        name,
        flavors,
        has_limit,
        workers,
    });
    rows
}

fn policy_cells(generator: &mut Generator) -> Cells {
    let mut row = Cells::new();
    if generator.uses(Feature::Cohorts, 100) {
        let cohort = match generator.uses(Feature::CohortTrees, 85) {
            true => generator.one_of(SUBCOHORTS),
            false => COHORT,
        };
        row.push(cell("cohort", cohort));
        let preempts =
            generator.uses(Feature::Preemption, 100) || generator.has(Feature::FairSharing);
        let percent = if preempts { 85 } else { 40 };
        if generator.maybe_add_cell(percent, &mut row, "reclaim", ["Any", "LowerPriority"])
            && preempts
        {
            let rules = [
                "{policy: LowerPriority}",
                "{policy: LowerPriority, maxPriorityThreshold: 10}",
            ];
            generator.maybe_add_cell(40, &mut row, "spec.preemption.borrowWithinCohort", rules);
        }
    }
    if generator.uses(Feature::Preemption, 90) {
        let policies = [
            "LowerPriority",
            "LowerPriority",
            "LowerOrNewerEqualPriority",
        ];
        row.push(cell("preemption", generator.one_of(policies)));
    } else {
        generator.maybe_add_cell(30, &mut row, "preemption", ["LowerPriority"]);
    }
    if generator.uses(Feature::UsageOrder, 85) {
        row.push(cell(
            "spec.admissionScope.admissionMode",
            "UsageBasedAdmissionFairSharing",
        ));
    }
    if generator.uses(Feature::StrictFifo, 75) {
        row.push(cell("strategy", "StrictFIFO"));
    }
    if generator.uses(Feature::FairSharing, 40) {
        row.push(weight(generator));
    }
    if generator.uses(Feature::Fungibility, 85) {
        row.push(fungibility(generator));
    }
    if generator.uses(Feature::NamespaceSelectors, 75) {
        row.push(namespace_selector(generator));
    }
    let mut checks = Vec::new();
    checks.extend(
        generator
            .uses(Feature::MultiKueue, 100)
            .then_some(MULTIKUEUE_CHECK),
    );
    checks.extend(
        generator
            .uses(Feature::Provisioning, 85)
            .then_some(PROVISIONING_CHECK),
    );
    if generator.uses(Feature::Checks, 80) {
        if checks.is_empty() && generator.uses(Feature::Flavors, 50) {
            let rules = json!({"admissionChecks": [{"name": CHECK, "onFlavors": [SPOT]}]});
            row.push(cell("spec.admissionChecksStrategy", rules));
        } else {
            checks.push(CHECK);
        }
    }
    row.extend((!checks.is_empty()).then(|| cell("checks", checks.join(", "))));
    row
}

pub fn fungibility(generator: &mut Generator) -> (String, String) {
    let rules = [
        "{whenCanBorrow: TryNextFlavor}",
        "{whenCanPreempt: MayStopSearch}",
        "{whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}",
        "{whenCanBorrow: TryNextFlavor, whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing}",
    ];
    cell("spec.flavorFungibility", generator.one_of(rules))
}

pub fn namespace_selector(generator: &mut Generator) -> (String, String) {
    let selectors = [
        "{matchLabels: {team: a}}",
        "{matchLabels: {team: a}}",
        "{matchExpressions: [{key: team, operator: NotIn, values: [b]}]}",
        "{matchExpressions: [{key: team, operator: Exists}]}",
    ];
    cell("spec.namespaceSelector", generator.one_of(selectors))
}

fn queues_on_workers(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::MultiKueue)?;
    let Queue { name, workers, .. } = generator.queue()?;
    let on = |worker| {
        let cpu = if generator.uses(Feature::WorkerEdits, 50) {
            2
        } else {
            100
        };
        DraftStep::new(format!(
            "a queue \"{name}\" with {cpu} cpu on worker \"{worker}\""
        ))
    };
    Some(workers.into_iter().map(on).collect())
}

fn default_queue(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    let queue = generator
        .queue()
        .filter(|_| generator.uses(Feature::NoQueueName, 50))?;
    Some(vec![
        administration::local_queue("default", queue.name).line,
    ])
}

fn namespace_labels(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    (generator.uses(Feature::NamespaceSelectors, 70))
        .then(|| vec![DraftStep::new("the namespace has the labels \"team=a\"")])
}

fn priority_classes(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::PriorityClasses)?;
    let [low, high] = match generator.uses(Feature::Extremes, 50) {
        true => [i32::MIN, i32::MAX],
        false => [5, 30],
    };
    let mut of_pods = vec![
        cell("name", POD_CLASS),
        cell("value", 15),
        cell("kind", "PriorityClass"),
    ];
    generator.maybe_add_cell(25, &mut of_pods, "global default", ["yes"]);
    let [routine, urgent] = WORKLOAD_CLASSES;
    let rows = [
        vec![cell("name", routine), cell("value", low)],
        vec![cell("name", urgent), cell("value", high)],
        of_pods,
    ];
    Some(vec![DraftStep::rows("these priority classes:", &rows)])
}

fn limit_range(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::LimitRanges)?;
    let spec = json!({"limits": limits(generator)});
    let object = json!({"kind": "LimitRange", "metadata": {"name": LIMIT_RANGE}, "spec": spec});
    Some(vec![DraftStep::create(&[object])])
}

pub fn limits(generator: &mut Generator) -> serde_json::Value {
    // Kubernetes itself refuses a plain pod that is out of bounds, which ends a plan with no verdict.
    let has_pods = generator.has(Feature::Pods) || generator.has(Feature::PodGroups);
    if has_pods || generator.chance(50) {
        return generator.one_of([
            json!([{"type": "Container", "defaultRequest": {"cpu": "1"}}]),
            json!([{"type": "Container", "default": {"cpu": "2"}}]),
            json!([{"type": "Container", "default": {"cpu": "3"}, "defaultRequest": {"cpu": "500m"}}]),
        ]);
    }
    generator.one_of([
        json!([{"type": "Container", "max": {"cpu": "2"}}]),
        json!([{"type": "Container", "min": {"cpu": "1500m"}}]),
        json!([{"type": "Container", "default": {"cpu": "3"}, "maxLimitRequestRatio": {"cpu": "2"}}]),
        json!([{"type": "Pod", "max": {"cpu": "2"}}, {"type": "Container", "default": {"cpu": "2"}}]),
        json!([{"type": "Pod", "min": {"cpu": "2"}}]),
    ])
}

fn runtime_class(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::RuntimeClasses)?;
    let mut class = json!({"kind": "RuntimeClass", "metadata": {"name": RUNTIME_CLASS}, "handler": RUNTIME_CLASS});
    if generator.chance(85) {
        class["overhead"] = json!({"podFixed": {"cpu": generator.one_of(["1", "250m"])}});
    }
    // As above, a plain pod whose selector conflicts with its class is refused by Kubernetes.
    let has_pods = generator.has(Feature::Pods) || generator.has(Feature::PodGroups);
    if !has_pods && generator.uses(Feature::Flavors, 50) {
        class["scheduling"] = generator.one_of([
            json!({"nodeSelector": {"pool": SPOT}}),
            json!({"tolerations": [{"key": "spot", "operator": "Exists"}]}),
        ]);
    }
    Some(vec![DraftStep::create(&[class])])
}

fn claim_templates(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::Claims)?;
    let template = |(name, count)| {
        let request =
            json!({"name": "gpu", "exactly": {"deviceClassName": DEVICE_CLASS, "count": count}});
        let spec = json!({"spec": {"devices": {"requests": [request]}}});
        json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": name}, "spec": spec})
    };
    Some(vec![DraftStep::create(&Vec::from_iter(
        CLAIM_TEMPLATES.into_iter().zip(1..).map(template),
    ))])
}
