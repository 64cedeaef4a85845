//! Derives unusual objects from the schemas of two targets' CRDs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use kueue_conformance_checks::{Kind, Object, items, kind};

const VERSION: &str = "v1beta2";
/// A pod template has hundreds of fields that no implementation reads.
const POD_FIELDS: [&str; 12] = [
    "metadata",
    "labels",
    "annotations",
    "spec",
    "containers",
    "initContainers",
    "resources",
    "requests",
    "limits",
    "nodeSelector",
    "tolerations",
    "overhead",
];

/// A valid object with one field changed.
pub struct Mutation {
    pub kind: Kind,
    /// The names of the fields that lead to the changed one.
    pub fields: Vec<String>,
    pub object: Value,
}

/// A valid object of each kind.
fn bases() -> [(Kind, Value); 9] {
    let quota = json!({"name": "default", "resources": [{"name": "cpu", "nominalQuota": "2"}]});
    let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
    let container =
        json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}});
    let template = json!({"spec": {"containers": [container], "initContainers": [{"name": "init", "image": "none"}]}});
    let taints = json!([{"key": "spot", "value": "true", "effect": "NoSchedule"}]);
    let parameters = json!({"apiGroup": "example.com", "kind": "Settings", "name": "settings"});
    [
        (
            kind::FLAVOR,
            json!({"nodeLabels": {"pool": "spot"}, "nodeTaints": taints, "tolerations": taints}),
        ),
        (
            kind::CLUSTER_QUEUE,
            json!({"cohortName": "all", "namespaceSelector": {}, "resourceGroups": groups}),
        ),
        (
            kind::COHORT,
            json!({"parentName": "all", "resourceGroups": groups}),
        ),
        (kind::LOCAL_QUEUE, json!({"clusterQueue": "team"})),
        (
            kind::WORKLOAD,
            json!({"queueName": "team", "podSets": [{"name": "main", "count": 2, "template": template}]}),
        ),
        (
            kind::ADMISSION_CHECK,
            json!({"controllerName": "example.com/check", "parameters": parameters}),
        ),
        (
            kind::PROVISIONING_CONFIG,
            json!({"provisioningClassName": "example.com"}),
        ),
        (kind::MULTIKUEUE_CONFIG, json!({"clusters": ["east"]})),
        (
            kind::MULTIKUEUE_CLUSTER,
            json!({"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": "east"}}}),
        ),
    ]
}

/// The mutations of each kind that both targets serve in v1beta2. `crds` has each target's CRDs.
pub fn all(crds: [&[&Value]; 2]) -> Vec<Mutation> {
    let mut mutations = Vec::new();
    for (kind, spec) in bases() {
        let [Some(ours), Some(theirs)] = crds.map(|crds| schema_of(crds, kind)) else {
            continue;
        };
        let changed =
            [(Vec::new(), spec.clone())]
                .into_iter()
                .chain(mutate(&spec, [ours, theirs], &[]));
        mutations.extend(changed.map(|(fields, spec)| Mutation {
            object: json!({"kind": kind.name, "metadata": {"name": "sample"}, "spec": spec}),
            kind,
            fields,
        }));
    }
    mutations
}

fn schema_of<'a>(crds: &[&'a Value], kind: Kind) -> Option<&'a Value> {
    let crd = crds
        .iter()
        .find(|it| it["spec"]["names"]["kind"] == kind.name)?;
    let version = items(&crd["spec"]["versions"])
        .iter()
        .find(|it| it["name"] == VERSION)?;
    Some(&version["schema"]["openAPIV3Schema"]["properties"]["spec"])
}

/// Each value that differs from `base` in one place, with the fields that lead there.
fn mutate(base: &Value, schemas: [&Value; 2], fields: &[String]) -> Vec<(Vec<String>, Value)> {
    let here = |value| (fields.to_vec(), value);
    let [ours, theirs] = schemas;
    // For a field that only one target has, one value says it all.
    if ours.is_null() || theirs.is_null() {
        return vec![here(sample(if ours.is_null() { theirs } else { ours }))];
    }
    let base = &if base.is_null() {
        sample(ours)
    } else {
        base.clone()
    };
    let mut all = Vec::from_iter(unusual_values(schemas, base).into_iter().map(here));
    if let Some(first) = items(base).first() {
        let elements = mutate(first, schemas.map(|it| &it["items"]), fields);
        all.extend(
            elements
                .into_iter()
                .map(|(fields, element)| (fields, json!([element]))),
        );
    }
    let names = schemas
        .iter()
        .filter_map(|it| it["properties"].as_object())
        .flat_map(|it| it.keys());
    let is_in_pod = fields.iter().any(|it| it == "template");
    for name in
        BTreeSet::from_iter(names.filter(|it| !is_in_pod || POD_FIELDS.contains(&it.as_str())))
    {
        let fields = [fields, std::slice::from_ref(name)].concat();
        let mut changes = mutate(
            &base[name],
            schemas.map(|it| &it["properties"][name]),
            &fields,
        );
        changes.extend((!base[name].is_null()).then_some((fields, Value::Null)));
        all.extend(changes.into_iter().map(|(fields, value)| {
            let mut object = base.as_object().cloned().unwrap_or_default();
            object.insert(name.clone(), value);
            object.retain(|_, value| !value.is_null());
            (fields, object.into())
        }));
    }
    all
}

/// A plain value that the schema allows, with every required field.
fn sample(schema: &Value) -> Value {
    match schema["type"].text() {
        _ if !schema["enum"][0].is_null() => schema["enum"][0].clone(),
        "object" => {
            let required = items(&schema["required"]).iter().map(Object::text);
            Value::Object(
                required
                    .map(|it| (it.to_owned(), sample(&schema["properties"][it])))
                    .collect(),
            )
        }
        "array" => json!([sample(&schema["items"])]),
        "integer" => json!(1),
        "boolean" => json!(true),
        "string" => json!("sample"),
        _ => json!("1"),
    }
}

fn unusual_values(schemas: [&Value; 2], base: &Value) -> Vec<Value> {
    let schema = schemas[0];
    let limits = |name: &'static str| schemas.into_iter().filter_map(move |it| it[name].as_i64());
    let mut values = Vec::from_iter(schemas.iter().flat_map(|it| items(&it["enum"])).cloned());
    values.extend(match schema["type"].text() {
        "integer" => {
            let around = limits("maximum").flat_map(|it| [it, it.saturating_add(1)]);
            [-1, 0, 1, 3, i32::MAX.into()]
                .into_iter()
                .chain(around)
                .map(Value::from)
                .collect()
        }
        "boolean" => vec![json!(true), json!(false)],
        "string" => {
            let lengths = [64, 254]
                .into_iter()
                .chain(limits("maxLength").filter_map(|it| it.try_into().ok()));
            let long = lengths.map(|length: usize| "x".repeat(length.min(1024)));
            ["", "sample", "Not A Name!", "a.b/c"]
                .map(str::to_owned)
                .into_iter()
                .chain(long)
                .map(Value::from)
                .collect()
        }
        "array" => vec![json!([]), json!([base[0], base[0]])],
        "object" if schema["additionalProperties"].is_object() => {
            let inner = &schema["additionalProperties"];
            let entries = unusual_values([inner, inner], &sample(inner))
                .into_iter()
                .map(|it| json!({"cpu": it}));
            let keys = ["", "Not A Name!", "pods"].map(|key| json!({key: sample(inner)}));
            entries.chain(keys).collect()
        }
        "object" => vec![json!({})],
        _ => ["-1", "0", "1n", "500m", "3", "1e30"]
            .map(Value::from)
            .to_vec(),
    });
    values
}
