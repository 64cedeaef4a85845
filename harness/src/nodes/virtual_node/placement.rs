//! Keeps a scenario's pods away from the cluster's own scheduler, and therefore off its real nodes.

use serde_json::{Value, json};

/// Calls `visit` on each pod spec in an object, at any depth.
pub fn each_pod_spec(object: &mut Value, visit: &impl Fn(&mut Value)) {
    match object {
        Value::Object(fields) if fields.get("containers").is_some_and(Value::is_array) => {
            visit(object)
        }
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|inner| each_pod_spec(inner, visit)),
        Value::Array(list) => list
            .iter_mut()
            .for_each(|inner| each_pod_spec(inner, visit)),
        _ => {}
    }
}

/// Sets the scheduler of each pod spec. Selectors, affinity and tolerations are left alone, because
/// scenarios assert on them and flavor assignment reads them.
pub fn place(object: &mut Value, scheduler: &str) {
    each_pod_spec(object, &|spec| spec["schedulerName"] = json!(scheduler));
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::pod(|spec| json!({"spec": spec}))]
    #[case::job(|spec| json!({"spec": {"template": {"spec": spec}}}))]
    #[case::cron_job(|spec| json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": spec}}}}}))]
    #[case::workload(|spec| json!({"spec": {"podSets": [{"template": {"spec": spec}}, {"template": {"spec": spec}}]}}))]
    fn changes_only_the_scheduler_of_every_pod(#[case] around: fn(Value) -> Value) {
        let mut spec = json!({"containers": [{"name": "main"}], "nodeSelector": {"containers": "many"}, "schedulerName": "default-scheduler"});
        let mut object = around(spec.clone());
        place(&mut object, "ours");
        spec["schedulerName"] = json!("ours");
        assert_eq!(object, around(spec));
    }
}
