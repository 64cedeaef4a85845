//! Gives a rehearsal its namespaces, and each ClusterQueue a LocalQueue that can use it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{fill::PREFIX, setup::Setup};
use crate::backend::user_objects::NAME_LABEL;
use kueue_conformance_checks::{Object, kind, selector};

/// This label makes Kubernetes refuse pods without a security context, which a rehearsal drops.
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

impl Setup {
    /// Takes the labels of a Namespace in the manifests.
    pub(super) fn add_namespace(&mut self, name: &str, namespace: &Value) {
        let mut labels = namespace["metadata"]["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let given =
            json!({"kind": kind::NAMESPACE.name, "metadata": {"name": name, "labels": labels}});
        labels.remove(POD_SECURITY);
        let used =
            json!({"kind": kind::NAMESPACE.name, "metadata": {"name": name, "labels": labels}});
        self.dropped
            .note(&given, &used, "a rehearsal's pods have no security context");
        self.namespaces
            .entry(name.to_owned())
            .or_default()
            .extend(labels);
    }

    /// Whether a Job sent to this LocalQueue could be admitted.
    pub(super) fn is_open(&self, queue: &Value, local: &Value) -> bool {
        let mut labels = json!(
            self.namespaces
                .get(local.namespace())
                .cloned()
                .unwrap_or_default()
        );
        labels[NAME_LABEL] = json!(local.namespace());
        matches!(local["spec"]["stopPolicy"].text(), "" | "None")
            && selector::matches(&queue["spec"]["namespaceSelector"], &labels)
    }

    /// A namespace that is named but not given gets the labels that its queues select.
    pub(super) fn complete_tenants(&mut self) {
        let given: BTreeSet<_> = self.namespaces.keys().cloned().collect();
        for local in self.all(kind::LOCAL_QUEUE).to_vec() {
            let queue = self.get(kind::CLUSTER_QUEUE, local["spec"]["clusterQueue"].text());
            let labels =
                selector::labels_for(&queue.unwrap_or(&Value::Null)["spec"]["namespaceSelector"]);
            self.assume_namespace(&given, local.namespace(), labels);
        }
        for (queue, number) in self.all(kind::CLUSTER_QUEUE).to_vec().iter().zip(1..) {
            let mut locals = self.all(kind::LOCAL_QUEUE).iter();
            let selector = &queue["spec"]["namespaceSelector"];
            if selector.is_null()
                || locals
                    .any(|it| it["spec"]["clusterQueue"] == queue.name() && self.is_open(queue, it))
            {
                continue;
            }
            let labels = selector::labels_for(selector);
            let name = format!("{PREFIX}{number}");
            let namespace = labels
                .get(NAME_LABEL)
                .map_or(name.as_str(), Object::text)
                .to_owned();
            self.assume_namespace(&given, &namespace, labels);
            let metadata = json!({"name": name, "namespace": namespace});
            let local = json!({"kind": kind::LOCAL_QUEUE.name, "metadata": metadata, "spec": {"clusterQueue": queue.name()}});
            self.objects
                .entry(kind::LOCAL_QUEUE)
                .or_default()
                .push(local);
        }
    }

    fn assume_namespace(
        &mut self,
        given: &BTreeSet<String>,
        name: &str,
        selected: Map<String, Value>,
    ) {
        if given.contains(name) {
            return;
        }
        let managed = selector::labels_for(&self.settings["managedJobsNamespaceSelector"]);
        let labels = self.namespaces.entry(name.to_owned()).or_default();
        for (key, value) in selected
            .into_iter()
            .chain(managed)
            .filter(|(key, _)| key != NAME_LABEL)
        {
            if !labels.contains_key(&key) {
                let reason =
                    "the manifests do not have the namespace, and a selector asks for the label";
                self.dropped.note_added(
                    kind::NAMESPACE,
                    name,
                    format!("metadata.labels.{key}"),
                    &value,
                    reason,
                );
                labels.insert(key, value);
            }
        }
    }
}
