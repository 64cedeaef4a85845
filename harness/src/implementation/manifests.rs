//! A release's manifests, and the parts of them that a manager outside the cluster needs.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use serde_json::{Value, json};

use super::{configuration, overrides::Overrides, sources::Sources};
use crate::util::yaml::{self, YamlError};
use kueue_conformance_checks::{
    Kind, Object, items,
    job_kind::{self, Hold},
    kind, put,
};

/// The kinds to install, in order. Only a manager in a pod needs Deployments, Services and
/// APIServices.
pub const INSTALLED: [Kind; 7] = [
    kind::NAMESPACE,
    kind::CRD,
    kind::SERVICE_ACCOUNT,
    kind::CLUSTER_ROLE,
    kind::ROLE,
    kind::CLUSTER_ROLE_BINDING,
    kind::ROLE_BINDING,
];

const WEBHOOKS: [Kind; 2] = [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS];

#[derive(Debug, thiserror::Error)]
pub enum ManifestsError {
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error(
        "holds no CustomResourceDefinition of kueue.x-k8s.io, so it is not a release's manifests"
    )]
    NoCrds,
    #[error("holds no ServiceAccount for the manager to run as")]
    NoAccount,
    #[error("{object} is in {} and, differently, in {}", .files[0].display(), .files[1].display())]
    Twice { object: String, files: [PathBuf; 2] },
}

#[derive(Default)]
pub struct Manifests {
    objects: Vec<Value>,
    pub namespace: String,
    pub account: String,
}

/// Where the API server finds the manager's webhooks.
pub struct WebhookServer {
    pub url: String,
    pub authority_base64: String,
}

impl Manifests {
    pub fn parse(text: &str) -> Result<Self, ManifestsError> {
        Self::join(vec![(PathBuf::new(), yaml::documents(text)?)])
    }

    /// Joins the objects of several files. Within a file, a later object replaces an earlier one of
    /// the same name, as with `kubectl apply`. Two files that disagree are an error, since they are
    /// probably from two releases.
    pub fn join(files: Vec<(PathBuf, Vec<Value>)>) -> Result<Self, ManifestsError> {
        let (mut manifests, mut seen) = (Self::default(), HashMap::<_, (usize, PathBuf)>::new());
        for (file, objects) in files {
            for object in objects {
                let key =
                    [object["kind"].text(), object.namespace(), object.name()].map(str::to_owned);
                match seen.get(&key).filter(|_| !object.name().is_empty()) {
                    None => {
                        seen.insert(key, (manifests.objects.len(), file.clone()));
                        manifests.objects.push(object);
                    }
                    Some((at, first)) if *first == file || manifests.objects[*at] == object => {
                        manifests.objects[*at] = object;
                    }
                    Some((_, first)) => {
                        let object = format!("{} {}", object["kind"].text(), object.name());
                        let files = [first.clone(), file];
                        return Err(ManifestsError::Twice { object, files });
                    }
                }
            }
        }
        if manifests.own_crds().next().is_none() {
            return Err(ManifestsError::NoCrds);
        }
        let accounts = || manifests.of(kind::SERVICE_ACCOUNT);
        let account = accounts()
            .find(|account| account.name() == manifests.pod()["serviceAccountName"].text())
            .or(accounts().next())
            .ok_or(ManifestsError::NoAccount)?;
        let (namespace, account) = (account.namespace().to_owned(), account.name().to_owned());
        Ok(Self {
            namespace,
            account,
            ..manifests
        })
    }

    fn own_crds(&self) -> impl Iterator<Item = &Value> {
        self.of(kind::CRD)
            .filter(|crd| crd["spec"]["group"] == kind::KUEUE)
    }

    /// The `Configuration` of a manager that is given no file.
    pub fn default_configuration(&self) -> Value {
        let mut versions = self
            .own_crds()
            .flat_map(|crd| items(&crd["spec"]["versions"]));
        let is_newer = versions.any(|version| version["name"] == "v1beta2");
        let version = if is_newer { "v1beta2" } else { "v1beta1" };
        json!({"apiVersion": format!("config.kueue.x-k8s.io/{version}"), "kind": "Configuration"})
    }

    pub fn sources(&self) -> Sources<'_> {
        let is_in_namespace = |object: &&Value| ["", &self.namespace].contains(&object.namespace());
        Sources {
            config_maps: self.of(kind::CONFIG_MAP).filter(is_in_namespace).collect(),
            secrets: self.of(kind::SECRET).filter(is_in_namespace).collect(),
        }
    }

    pub fn add_missing(&mut self, crds: impl IntoIterator<Item = Value>) {
        for crd in crds {
            if self.of(kind::CRD).all(|own| own.name() != crd.name()) {
                self.objects.push(crd);
            }
        }
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(move |object| object["kind"] == kind.name)
    }

    /// The Services of the webhooks for Kueue's own kinds.
    pub fn webhook_services(&self) -> impl Iterator<Item = &str> {
        let hooks = WEBHOOKS.into_iter().flat_map(|kind| self.of(kind));
        (hooks.flat_map(|it| items(&it["webhooks"])))
            .filter(|hook| is_wanted(hook, &[]))
            .map(|hook| hook["clientConfig"]["service"]["name"].text())
    }

    /// The manager's Deployment. A release may have others, such as a dashboard's.
    pub fn deployment(&self) -> Option<&Value> {
        let called = Vec::from_iter(self.webhook_services());
        let selectors: Vec<_> = (self.objects.iter())
            .filter(|it| it["kind"] == "Service" && called.contains(&it.name()))
            .filter_map(|service| service["spec"]["selector"].as_object())
            .collect();
        let evidence = |deployment: &Value| {
            let template = &deployment["spec"]["template"];
            let (labels, pod) = (&template["metadata"]["labels"], &template["spec"]);
            [
                (selectors.iter()).any(|it| it.iter().all(|(key, value)| labels[key] == *value)),
                (self.of(kind::SERVICE_ACCOUNT)).any(|it| pod["serviceAccountName"] == it.name()),
                items(&pod["containers"])
                    .iter()
                    .any(|it| it["name"] == "manager"),
            ]
        };
        let candidates = self.of(kind::DEPLOYMENT).map(|it| (evidence(it), it));
        let likely = candidates.filter(|(evidence, _)| evidence.contains(&true));
        Some(
            likely
                .min_by_key(|(evidence, _)| std::cmp::Reverse(*evidence))?
                .1,
        )
    }

    /// The pod spec of the manager's Deployment, or null.
    pub fn pod(&self) -> &Value {
        &self.deployment().unwrap_or(&Value::Null)["spec"]["template"]["spec"]
    }

    /// The manager's container, or null.
    pub fn manager(&self) -> &Value {
        let pod = self.pod();
        &pod["containers"][manager_container(pod)]
    }

    /// Records as overrides the objects and containers that a manager outside the cluster does not
    /// get.
    pub fn record_left_out(&self, frameworks: &[&str], overrides: &mut Overrides) {
        let reason = "the manager runs outside the cluster, by itself";
        let mut left_out = BTreeMap::<_, Vec<_>>::new();
        for object in &self.objects {
            let of_kind = object["kind"].text();
            if WEBHOOKS.iter().any(|kind| kind.name == of_kind) {
                filter_webhooks(object, frameworks, overrides);
            } else if INSTALLED.iter().all(|kind| kind.name != of_kind) {
                left_out.entry(of_kind).or_default().push(object.name());
            }
        }
        for (kind, names) in left_out {
            overrides.dropped_all(kind, &names, reason);
        }
        let (pod, manager) = (self.pod(), self.manager());
        let containers = items(&pod["initContainers"])
            .iter()
            .chain(items(&pod["containers"]));
        let others = containers
            .filter(|it| *it != manager)
            .map(|it| it["name"].text());
        overrides.dropped_all("container", &Vec::from_iter(others), reason);
    }

    pub fn all(&self) -> &[Value] {
        &self.objects
    }

    /// The namespaces, CRDs and RBAC objects, with conversion webhooks pointed at `server`.
    pub fn base_objects(&self, server: &WebhookServer) -> Vec<(Kind, Value)> {
        let objects = INSTALLED
            .into_iter()
            .flat_map(|kind| self.of(kind).map(move |object| (kind, object.clone())));
        let redirected = |(kind, mut object): (Kind, Value)| {
            if let Some(client) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
                server.redirect(client);
            }
            (kind, object)
        };
        objects.map(redirected).collect()
    }

    /// The webhooks for Kueue's own kinds and the enabled integrations. Any other webhook would
    /// reject its objects, such as all pods, whenever the manager is down.
    pub fn webhooks(&self, server: &WebhookServer, frameworks: &[&str]) -> Vec<(Kind, Value)> {
        let redirected = |kind: Kind, configuration: &Value| {
            let mut configuration =
                filter_webhooks(configuration, frameworks, &mut Overrides::default());
            let webhooks = configuration["webhooks"]
                .as_array_mut()
                .into_iter()
                .flatten();
            for client in webhooks.filter_map(|hook| hook.get_mut("clientConfig")) {
                server.redirect(client);
            }
            (kind, configuration)
        };
        WEBHOOKS
            .into_iter()
            .flat_map(|kind| {
                self.of(kind)
                    .map(move |configuration| redirected(kind, configuration))
            })
            .collect()
    }
}

/// The first `Configuration` in a ConfigMap.
pub fn configuration_in(map: &Value) -> Option<Value> {
    let mut files = map["data"].as_object()?.values();
    files.find_map(|file| configuration::parse(file.text()).ok())
}

/// The index of the manager among a pod's containers. Some releases also run a proxy there.
pub fn manager_container(pod: &Value) -> usize {
    let containers = || items(&pod["containers"]).iter();
    let is_configured = |container: &Value| {
        let mut words = items(&container["command"])
            .iter()
            .chain(items(&container["args"]));
        words.any(|word| word.text().trim_start_matches('-').split('=').next() == Some("config"))
    };
    containers()
        .position(|container| container["name"] == "manager")
        .or_else(|| containers().position(is_configured))
        .unwrap_or(0)
}

impl WebhookServer {
    fn redirect(&self, client: &mut Value) {
        if !client["service"].is_null() {
            *client = json!({"url": format!("{}{}", self.url, client["service"]["path"].text()), "caBundle": self.authority_base64});
        }
    }
}

/// A webhook configuration with only the webhooks for Kueue's own kinds and these integrations.
pub fn filter_webhooks(
    configuration: &Value,
    frameworks: &[&str],
    overrides: &mut Overrides,
) -> Value {
    let webhooks = items(&configuration["webhooks"]).iter();
    let (wanted, others): (Vec<_>, Vec<_>) = webhooks.partition(|hook| is_wanted(hook, frameworks));
    overrides.dropped_all(
        &format!(
            "webhook of {} {}",
            configuration["kind"].text(),
            configuration.name()
        ),
        &Vec::from_iter(others.iter().map(|hook| hook["name"].text())),
        "it is installed only for scenarios that use its integration",
    );
    let mut configuration = configuration.clone();
    put(&mut configuration, &["webhooks"], json!(wanted));
    configuration
}

/// Whether a webhook is for Kueue's own kinds, or for a resource that an enabled framework handles.
///
/// A job kind with gated pods handles pods too. A framework that is no job kind is taken to be named
/// after its resource, as `batch/job` is after `jobs`.
fn is_wanted(webhook: &Value, frameworks: &[&str]) -> bool {
    let is_enabled = |resource: &Value| {
        let plural = resource.text().split('/').next().unwrap_or_default();
        frameworks.iter().any(|framework| {
            match job_kind::all().iter().find(|it| it.framework == *framework) {
                Some(it) => {
                    plural == it.kind.plural
                        || (plural == kind::POD.plural && it.hold == Hold::GatedPods)
                }
                None => framework.rsplit('/').next() == plural.strip_suffix('s'),
            }
        })
    };
    items(&webhook["rules"]).iter().any(|rule| {
        items(&rule["apiGroups"])
            .iter()
            .any(|group| group == kind::KUEUE)
            || items(&rule["resources"]).iter().any(is_enabled)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASE: &str = "
kind: CustomResourceDefinition
spec: {group: kueue.x-k8s.io, versions: [{name: v1beta1}]}
---
kind: ServiceAccount
metadata: {name: manager, namespace: queueing}
---
kind: Service
---
kind: MutatingWebhookConfiguration
webhooks:
- {name: job, clientConfig: {service: {path: /job}}, rules: [{apiGroups: [batch], resources: [jobs]}]}
- {name: pod, clientConfig: {service: {path: /pod}}, rules: [{apiGroups: [''], resources: [pods]}]}
- {name: own, clientConfig: {service: {path: /own}}, rules: [{apiGroups: [kueue.x-k8s.io], resources: [workloads]}]}
";

    fn server() -> WebhookServer {
        WebhookServer {
            url: "https://127.0.0.1:1".to_owned(),
            authority_base64: "Y2E=".to_owned(),
        }
    }

    #[test]
    fn keeps_the_webhooks_of_enabled_integrations_on_loopback() {
        let webhooks = Manifests::parse(RELEASE)
            .unwrap()
            .webhooks(&server(), &["batch/job"]);
        let urls: Vec<_> = items(&webhooks[0].1["webhooks"])
            .iter()
            .map(|hook| hook["clientConfig"]["url"].text())
            .collect();
        assert_eq!(urls, ["https://127.0.0.1:1/job", "https://127.0.0.1:1/own"]);
    }

    #[test]
    fn an_added_crd_never_replaces_one_of_the_release() {
        let crd =
            |name, from| json!({"kind": kind::CRD.name, "metadata": {"name": name}, "from": from});
        let release = format!("{RELEASE}---\n{}", crd("runs", "release"));
        let mut manifests = Manifests::parse(&release).unwrap();
        manifests.add_missing([crd("runs", "target"), crd("walks", "target")]);
        let named: Vec<_> = manifests.of(kind::CRD).skip(1).cloned().collect();
        assert_eq!(named, [crd("runs", "release"), crd("walks", "target")]);
    }

    #[test]
    fn leaves_out_services_and_defaults_the_configuration() {
        let manifests = Manifests::parse(RELEASE).unwrap();
        let kinds: Vec<_> = manifests
            .base_objects(&server())
            .into_iter()
            .map(|(kind, _)| kind)
            .collect();
        assert_eq!(kinds, [kind::CRD, kind::SERVICE_ACCOUNT]);
        assert_eq!(
            manifests.default_configuration()["apiVersion"],
            "config.kueue.x-k8s.io/v1beta1"
        );
    }
}
