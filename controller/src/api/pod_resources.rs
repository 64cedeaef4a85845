//! Sums of resources, and a pod's totals as Kubernetes' scheduler counts them.

use super::{
    Quantity, ResourceList,
    pod::{PodSpecView, Requirements},
};

/// Merges `part` into `total`. `merge` combines the quantities of a resource that both have.
pub fn combine(
    total: &mut ResourceList,
    part: &ResourceList,
    merge: fn(Quantity, Quantity) -> Quantity,
) {
    for (name, quantity) in part {
        total
            .entry(name.clone())
            .and_modify(|present| *present = merge(*present, *quantity))
            .or_insert(*quantity);
    }
}

/// Adds the defaults that `list` lacks.
pub fn fill(list: &mut ResourceList, defaults: &ResourceList) {
    combine(list, defaults, |present, _| present);
}

impl PodSpecView {
    /// The pod's effective requests, including its overhead.
    pub fn requests(&self) -> ResourceList {
        let mut total = self.of_containers(|resources| &resources.requests);
        combine(&mut total, &self.resources.requests, Quantity::max);
        combine(&mut total, &self.overhead, Quantity::plus);
        total
    }

    /// The peak total over the pod's containers. A sidecar runs alongside every container that
    /// starts after it, while other init containers run one at a time.
    pub fn of_containers(&self, list: fn(&Requirements) -> &ResourceList) -> ResourceList {
        let (mut running, mut peak) = (ResourceList::new(), ResourceList::new());
        for container in &self.init_containers {
            let mut with_it = running.clone();
            combine(&mut with_it, list(&container.resources), Quantity::plus);
            combine(&mut peak, &with_it, Quantity::max);
            if container.restart_policy.as_deref() == Some("Always") {
                running = with_it;
            }
        }
        for container in &self.containers {
            combine(&mut running, list(&container.resources), Quantity::plus);
        }
        combine(&mut running, &peak, Quantity::max);
        running
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn container(cpu: u32) -> Value {
        json!({"resources": {"requests": {"cpu": cpu}}})
    }

    fn sidecar(cpu: u32) -> Value {
        json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}})
    }

    #[rstest]
    #[case::containers_add_up(json!({"containers": [container(1), container(2)]}), "3")]
    #[case::init_containers_do_not(json!({"containers": [container(1)], "initContainers": [container(3), container(2)]}), "3")]
    #[case::earlier_sidecar(json!({"containers": [container(1)], "initContainers": [sidecar(1), container(3)]}), "4")]
    #[case::later_sidecar(json!({"containers": [container(1)], "initContainers": [container(3), sidecar(1)]}), "3")]
    #[case::overhead(json!({"containers": [container(1)], "overhead": {"cpu": "250m"}}), "1250m")]
    #[case::pod_level(json!({"containers": [container(1)], "resources": {"requests": {"cpu": 5}}}), "5")]
    fn sums_a_pod(#[case] pod: Value, #[case] total: &str) {
        let pod: PodSpecView = from_value(pod).unwrap();
        assert_eq!(pod.requests()["cpu"].to_string(), total);
    }
}
