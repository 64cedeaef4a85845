//! Generates the implementation's settings.

use serde_json::{Value, json};

use super::{CREDITS, DEVICE_CLASS, GPU, Generator, features::Feature};

/// Each is one step, so that shrinking can remove it.
pub const SETTINGS: [fn(&mut Generator) -> Option<Value>; 9] = [
    integrations,
    device_classes,
    usage_order,
    resources,
    fair_sharing,
    pods_ready,
    retention,
    jobs_without_queue,
    multikueue,
];

fn integrations(generator: &mut Generator) -> Option<Value> {
    use Feature::{Deployments, PodGroups, Pods, StatefulSets};
    let mut frameworks = vec!["batch/job", "pod"];
    for (feature, framework) in [(Deployments, "deployment"), (StatefulSets, "statefulset")] {
        frameworks.extend(generator.has(feature).then_some(framework));
    }
    if generator.has(Feature::JobKinds) {
        frameworks.extend(
            generator
                .environment
                .job_kinds
                .iter()
                .map(|it| it.framework),
        );
    }
    (frameworks.len() > 2 || generator.has(Pods) || generator.has(PodGroups))
        .then(|| json!({"integrations": {"frameworks": frameworks}}))
}

fn resources(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::Transformations)?;
    let mut rules = Vec::new();
    for (input, percent) in [(GPU, 70), ("cpu", 40), ("memory", 20)] {
        if generator.chance(percent) {
            let each = match input {
                "memory" => "1n",
                _ => generator.one_of(["1", "2", "500m"]),
            };
            let strategy = generator.one_of(["Retain", "Replace"]);
            rules.push(json!({"input": input, "strategy": strategy, "outputs": {CREDITS: each}}));
        }
    }
    let mut resources = json!({ "transformations": rules });
    if rules.is_empty() || generator.chance(35) {
        resources["excludeResourcePrefixes"] = json!([generator.one_of([GPU, "mem"])]);
    }
    Some(json!({ "resources": resources }))
}

fn device_classes(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::Claims)?;
    Some(
        json!({"resources": {"deviceClassMappings": [{"name": GPU, "deviceClassNames": [DEVICE_CLASS]}]}}),
    )
}

/// No sample falls within a plan, because each is a write and the queues would never be at rest.
fn usage_order(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::UsageOrder)?;
    let half_life = generator.one_of(["0s", "1h"]);
    Some(
        json!({"admissionFairSharing": {"usageHalfLifeTime": half_life, "usageSamplingInterval": "1h"}}),
    )
}

fn fair_sharing(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::FairSharing)?;
    let all = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"];
    let strategies = generator.one_of([&all[..], &all[..], &all[..1], &all[1..]]);
    Some(json!({"fairSharing": {"preemptionStrategies": strategies}}))
}

fn pods_ready(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::PodsReady)?;
    let mut settings = json!({"timeout": "10m", "blockAdmission": generator.chance(25)});
    if !generator.environment.is_compared && generator.chance(65) {
        settings["timeout"] = json!("3s");
        // Either keeps a Workload from being evicted and admitted for ever.
        settings["requeuingStrategy"] = generator.one_of([
            json!({"backoffBaseSeconds": 3600}),
            json!({"backoffBaseSeconds": 1, "backoffLimitCount": 0}),
            json!({"backoffBaseSeconds": 1, "backoffLimitCount": 1}),
        ]);
    }
    Some(json!({ "waitForPodsReady": settings }))
}

fn retention(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::Retention)?;
    let mut policy = json!({"afterFinished": generator.one_of(["0s", "2s"])});
    if generator.chance(50) {
        policy["afterDeactivatedByKueue"] = json!(generator.one_of(["0s", "2s"]));
    }
    Some(json!({"objectRetentionPolicies": {"workloads": policy}}))
}

fn jobs_without_queue(generator: &mut Generator) -> Option<Value> {
    (generator.uses(Feature::NoQueueName, 40)).then(|| json!({"manageJobsWithoutQueueName": true}))
}

fn multikueue(generator: &mut Generator) -> Option<Value> {
    generator.require(Feature::MultiKueue)?;
    let mut settings = json!({"workerLostTimeout": "5s", "gcInterval": "2s"});
    if generator.is_capable("worker-nomination") && generator.chance(25) {
        settings["dispatcherName"] = json!("kueue.x-k8s.io/multikueue-dispatcher-incremental");
    }
    Some(json!({ "multiKueue": settings }))
}
