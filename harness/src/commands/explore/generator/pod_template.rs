//! Generates the ways in which a pod can state its resources and where it may run.

use serde_json::{Value, json};

use super::{GPU, Generator, POD_CLASS, RUNTIME_CLASS, SPOT, STEADY, cell, features::Feature};
use crate::suite::draft::Cells;

#[derive(Clone, Default)]
pub struct PodTemplate {
    /// The requests of the one container, unless `fields` has `containers`.
    requests: Vec<(&'static str, &'static str)>,
    fields: Vec<(&'static str, Value)>,
    /// What is unusual about it, for the name of the operation.
    pub traits: Vec<&'static str>,
}

/// The traits that a template has by way of the field in this column.
pub fn traits_in(column: &str) -> &'static [&'static str] {
    match column.rsplit('.').next().unwrap_or_default() {
        "containers" => &["no-requests", "limits", "burstable", "containers"],
        "initContainers" => &["init", "sidecar"],
        "resources" => &["pod-level"],
        "runtimeClassName" => &["runtime-class"],
        "affinity" => &["affinity"],
        "cpu" => &["extreme"],
        _ => &[],
    }
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "none", "resources": resources})
}

fn cpu(section: &str, amount: &str) -> Value {
    json!({section: {"cpu": amount}})
}

impl PodTemplate {
    pub fn generate(generator: &mut Generator) -> Self {
        let mut template = Self {
            requests: vec![("cpu", generator.one_of(["1", "1", "1", "2"]))],
            ..Self::default()
        };
        template.add_requests(generator);
        template.add_containers(generator);
        template.add_placement(generator);
        template
    }

    fn add(&mut self, name: &'static str, field: &'static str, value: Value) {
        self.traits.push(name);
        self.fields.push((field, value));
    }

    fn add_requests(&mut self, generator: &mut Generator) {
        if generator.uses(Feature::Extremes, 30) {
            self.traits.push("extreme");
            self.requests = vec![("cpu", generator.one_of(["0", "1m", "1500u", "5P", "7E"]))];
        }
        if generator.uses(Feature::Devices, 70) {
            if generator.chance(20) {
                self.requests.clear();
            }
            self.requests
                .push((GPU, generator.one_of(["1", "1", "2", "0"])));
            let memory = generator.one_of(["1Gi", "2G", "1500Mi"]);
            self.requests
                .extend(generator.chance(50).then_some(("memory", memory)));
        }
    }

    fn add_containers(&mut self, generator: &mut Generator) {
        let has_defaults = generator.uses(Feature::LimitRanges, 55);
        let is_pod_level = generator.uses(Feature::PodLevelResources, 60);
        if has_defaults || is_pod_level || generator.uses(Feature::Containers, 40) {
            let main = |resources| container("main", resources);
            let (name, containers) = generator.one_of([
                ("no-requests", json!([main(json!({}))])),
                ("limits", json!([main(cpu("limits", "2"))])),
                (
                    "burstable",
                    json!([main(
                        json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}})
                    )]),
                ),
                (
                    "containers",
                    json!([main(cpu("requests", "1")), container("second", json!({}))]),
                ),
                (
                    "containers",
                    json!([
                        main(cpu("requests", "1")),
                        container("second", cpu("limits", "1"))
                    ]),
                ),
            ]);
            self.add(name, "containers", containers);
        }
        if generator.uses(Feature::Containers, 55) {
            let amounts = [
                cpu("requests", "3"),
                cpu("requests", "1"),
                cpu("limits", "2"),
                json!({}),
            ];
            let init = container("init", generator.one_of(amounts.clone()));
            let mut sidecar = container("sidecar", generator.one_of(amounts));
            sidecar["restartPolicy"] = json!("Always");
            let (name, containers) = generator.one_of([
                ("init", json!([init])),
                ("sidecar", json!([sidecar])),
                ("sidecar", json!([sidecar, init])),
                ("sidecar", json!([init, sidecar])),
            ]);
            self.add(name, "initContainers", containers);
        }
        if is_pod_level {
            let section = generator.one_of(["requests", "requests", "limits"]);
            let mut resources = cpu(section, generator.one_of(["3", "4"]));
            if generator.uses(Feature::Devices, 50) {
                resources[section]["memory"] = json!("2Gi");
            }
            self.add("pod-level", "resources", resources);
        }
        if generator.uses(Feature::RuntimeClasses, 65) {
            self.add("runtime-class", "runtimeClassName", json!(RUNTIME_CLASS));
        }
    }

    fn add_placement(&mut self, generator: &mut Generator) {
        if generator.uses(Feature::PriorityClasses, 25) {
            self.fields.push(("priorityClassName", json!(POD_CLASS)));
        }
        if generator.uses(Feature::Flavors, 30) {
            let toleration = generator.one_of([
                json!({"key": "spot", "value": "true", "effect": "NoSchedule"}),
                json!({"key": "spot", "operator": "Equal", "value": "true", "effect": "NoSchedule"}),
                json!({"key": "spot", "operator": "Exists"}),
                json!({"key": "spot", "value": "false", "effect": "NoSchedule"}),
            ]);
            self.fields.push(("tolerations", json!([toleration])));
        }
        if generator.uses(Feature::Flavors, 20) {
            let selectors = [
                json!({"pool": SPOT}),
                json!({"pool": STEADY}),
                json!({"zone": "b"}),
            ];
            self.fields
                .push(("nodeSelector", generator.one_of(selectors)));
        }
        if generator.uses(Feature::Affinity, 65) {
            let terms = Vec::from_iter((0..generator.between(1, 2)).map(|_| term(generator)));
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            self.add("affinity", "affinity", json!({ "nodeAffinity": required }));
        }
    }

    fn has_containers(&self) -> bool {
        self.fields.iter().any(|(field, _)| *field == "containers")
    }

    /// The cells for a table of Jobs or pods. `spec` is the path of the pod's spec.
    pub fn cells(&self, spec: &str) -> Cells {
        let requests = self.requests.iter().filter(|_| !self.has_containers());
        let fields = self.fields.iter().map(|(field, value)| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            (format!("{spec}.{field}"), text)
        });
        (requests.map(|(resource, amount)| cell(resource, amount)))
            .chain(fields)
            .collect()
    }

    pub fn spec(&self) -> Value {
        let devices = self
            .requests
            .iter()
            .copied()
            .filter(|(name, _)| *name == GPU);
        let resources = json!({
            "requests": Value::from_iter(self.requests.iter().copied()),
            "limits": Value::from_iter(devices),
        });
        let containers = [("containers", json!([container("main", resources)]))];
        containers
            .into_iter()
            .chain(self.fields.iter().cloned())
            .collect()
    }
}

fn term(generator: &mut Generator) -> Value {
    let expression = |_| {
        generator.one_of([
            json!({"key": "pool", "operator": "In", "values": [SPOT]}),
            json!({"key": "pool", "operator": "In", "values": [SPOT, STEADY]}),
            json!({"key": "pool", "operator": "NotIn", "values": [SPOT]}),
            json!({"key": "pool", "operator": "Exists"}),
            json!({"key": "zone", "operator": "In", "values": ["b"]}),
            json!({"key": "disk", "operator": "DoesNotExist"}),
        ])
    };
    let mut expressions = [0, 1].map(expression).to_vec();
    expressions.truncate(generator.one_of([1, 1, 2]));
    json!({ "matchExpressions": expressions })
}
