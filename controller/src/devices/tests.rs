//! The parts that need gates which Kubernetes 1.34 has off: extended resources and counters.

use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::*;

fn metadata(name: &str, created: &str) -> Value {
    json!({"name": name, "resourceVersion": "1", "creationTimestamp": format!("{created}-01-01T00:00:00Z")})
}

fn add_class(stores: &DeviceStores, name: &str, created: &str) {
    let class = json!({"metadata": metadata(name, created), "spec": {"extendedResourceName": "example.com/gpu"}});
    stores.classes.apply_response(from_value(class).unwrap());
}

#[rstest]
#[case::mapped("new", "gpus")]
#[case::only_an_older_class_is_mapped("old", "example.com/gpu")]
fn an_extended_resource_is_charged_once(#[case] mapped: &str, #[case] charged: &str) {
    let stores = DeviceStores::default();
    add_class(&stores, "old", "2024");
    add_class(&stores, "new", "2025");
    let mappings: Vec<_> =
        from_value(json!([{"name": "gpus", "deviceClassNames": [mapped]}])).unwrap();
    let requests = from_value(json!({"cpu": "1", "example.com/gpu": "2"})).unwrap();
    assert_eq!(
        json!(stores.map_extended(requests, &mappings)),
        json!({"cpu": "1", charged: "2"})
    );
}

#[rstest]
#[case::the_largest_match("true", Ok("80Gi"))]
#[case::a_small_partition("device.attributes['gpu.example.com'].size == '10Gi'", Ok("20Gi"))]
#[case::an_outdated_slice(
    "device.attributes['gpu.example.com'].size == '80Gi'",
    Err("fewer than 2 devices")
)]
fn a_counter_is_charged_for_each_device(
    #[case] selector: &str,
    #[case] expected: Result<&str, &str>,
) {
    let stores = DeviceStores::default();
    add_class(&stores, "gpu", "2025");
    for (generation, sizes) in [(1, vec!["80Gi", "80Gi"]), (2, vec!["10Gi", "10Gi", "40Gi"])] {
        let device = |size| {
            json!({
                "name": "part",
                "attributes": {"size": {"string": size}},
                "consumesCounters": [{"counterSet": "card", "counters": {"memory": {"value": size}}}],
            })
        };
        let pool = json!({"name": "node", "generation": generation, "resourceSliceCount": 1});
        let spec = json!({"driver": "gpu.example.com", "pool": pool, "devices": Vec::from_iter(sizes.iter().map(device))});
        let slice =
            json!({"metadata": metadata(&format!("slice-{generation}"), "2025"), "spec": spec});
        stores.slices.apply_response(from_value(slice).unwrap());
    }
    let counter = json!({"name": "memory", "driver": "gpu.example.com", "deviceSelector": {"cel": {"expression": "true"}}});
    let mappings: Vec<_> = from_value(json!([{"name": "gpu-memory", "deviceClassNames": ["gpu"], "sources": [{"counter": counter}]}])).unwrap();
    let request = json!({"deviceClassName": "gpu", "count": 2, "selectors": [{"cel": {"expression": selector}}]});
    match (
        stores.charge_request(&from_value(request).unwrap(), &mappings),
        expected,
    ) {
        (Ok(charged), Ok(amount)) => assert_eq!(
            charged["gpu-memory"].nanos(),
            amount.parse::<Quantity>().unwrap().nanos()
        ),
        (Err(error), Err(fragment)) => assert!(error.to_string().contains(fragment), "{error}"),
        (outcome, _) => panic!("{outcome:?}"),
    }
}
