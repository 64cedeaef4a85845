//! A release's manifests, cut down to what a manager outside the cluster needs.

use serde_json::{Value, json};

use crate::{
    api::{Kind, Object, items, kind, put},
    yaml::{self, YamlError},
};

/// In the order of installation. Deployments, Services and APIServices serve only a manager in a pod.
const INSTALLED: [Kind; 7] = [
    kind::NAMESPACE,
    kind::CRD,
    kind::SERVICE_ACCOUNT,
    kind::CLUSTER_ROLE,
    kind::ROLE,
    kind::CLUSTER_ROLE_BINDING,
    kind::ROLE_BINDING,
];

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
}

#[derive(Default)]
pub struct Manifests {
    objects: Vec<Value>,
    pub namespace: String,
    pub account: String,
    pub configuration: Value,
}

/// Where the API server finds the manager's webhooks.
pub struct WebhookServer {
    pub url: String,
    pub authority_base64: String,
}

impl Manifests {
    pub fn parse(text: &str) -> Result<Self, ManifestsError> {
        let objects = yaml::documents(text)?;
        let named =
            |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        let crds: Vec<_> = named(kind::CRD.name)
            .filter(|crd| crd["spec"]["group"] == kind::KUEUE)
            .collect();
        if crds.is_empty() {
            return Err(ManifestsError::NoCrds);
        }
        let deployed = |account: &&Value| {
            named("Deployment")
                .any(|d| d["spec"]["template"]["spec"]["serviceAccountName"] == account.name())
        };
        let account = named("ServiceAccount")
            .find(deployed)
            .or(named("ServiceAccount").next())
            .ok_or(ManifestsError::NoAccount)?;

        let shipped = named("ConfigMap").find_map(|map| Some(configuration_in(map)?.1));
        let configuration = shipped.unwrap_or_else(|| {
            let newer = crds.iter().flat_map(|crd| items(&crd["spec"]["versions"])).any(|version| version["name"] == "v1beta2");
            let version = if newer { "v1beta2" } else { "v1beta1" };
            json!({"apiVersion": format!("config.kueue.x-k8s.io/{version}"), "kind": "Configuration"})
        });
        let (namespace, account) = (account.namespace().to_owned(), account.name().to_owned());
        Ok(Self {
            objects,
            namespace,
            account,
            configuration,
        })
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

    /// The Deployment that runs as the manager's ServiceAccount.
    pub fn deployment(&self) -> Option<&Value> {
        self.of(kind::DEPLOYMENT)
            .find(|each| each["spec"]["template"]["spec"]["serviceAccountName"] == self.account)
    }

    /// The manager's container in that Deployment, or null.
    pub fn manager(&self) -> &Value {
        let pod = &self.deployment().unwrap_or(&Value::Null)["spec"]["template"]["spec"];
        &pod["containers"][manager_container(pod)]
    }

    /// What that container is started with. Nothing means the image's entry point.
    pub fn command(&self) -> Vec<String> {
        let words = items(&self.manager()["command"]).iter();
        words.map(|word| word.text().to_owned()).collect()
    }

    pub fn all(&self) -> &[Value] {
        &self.objects
    }

    /// CRDs and RBAC, with conversion webhooks pointed at `server`.
    pub fn foundation(&self, server: &WebhookServer) -> Vec<(Kind, Value)> {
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

    /// The webhooks for Kueue's own kinds and the enabled integrations. Any other would refuse its
    /// objects, pods above all, whenever the manager is down.
    pub fn webhooks(&self, server: &WebhookServer, frameworks: &[Value]) -> Vec<(Kind, Value)> {
        let redirected = |kind: Kind, configuration: &Value| {
            let mut configuration = narrowed(configuration, frameworks);
            let webhooks = configuration["webhooks"]
                .as_array_mut()
                .into_iter()
                .flatten();
            for client in webhooks.filter_map(|hook| hook.get_mut("clientConfig")) {
                server.redirect(client);
            }
            (kind, configuration)
        };
        let kinds = [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS];
        kinds
            .into_iter()
            .flat_map(|kind| {
                self.of(kind)
                    .map(move |configuration| redirected(kind, configuration))
            })
            .collect()
    }
}

/// The key and content of the `Configuration` in a ConfigMap.
pub fn configuration_in(map: &Value) -> Option<(&str, Value)> {
    let files = map["data"].as_object()?.iter();
    files
        .filter_map(|(key, file)| Some((key.as_str(), yaml::value(file.text()).ok()?)))
        .find(|(_, file)| file["kind"] == "Configuration")
}

/// The place of the manager among a pod's containers. Some releases have a proxy beside it.
pub fn manager_container(pod: &Value) -> usize {
    let containers = items(&pod["containers"]).iter();
    containers
        .map(|each| &each["name"])
        .position(|name| name == "manager")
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
pub fn narrowed(configuration: &Value, frameworks: &[Value]) -> Value {
    let webhooks = items(&configuration["webhooks"]).iter();
    let wanted: Vec<_> = webhooks
        .filter(|hook| is_wanted(hook, frameworks))
        .collect();
    let mut configuration = configuration.clone();
    put(&mut configuration, &["webhooks"], json!(wanted));
    configuration
}

/// A framework is named for its resource: `batch/job` is `jobs`, `pod` is `pods`.
fn is_wanted(webhook: &Value, frameworks: &[Value]) -> bool {
    let is_enabled = |resource: &Value| {
        let singular = resource.text().strip_suffix('s');
        frameworks
            .iter()
            .any(|framework| framework.text().rsplit('/').next() == singular)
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
            .webhooks(&server(), &[json!("batch/job")]);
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
            .foundation(&server())
            .into_iter()
            .map(|(kind, _)| kind)
            .collect();
        assert_eq!(kinds, [kind::CRD, kind::SERVICE_ACCOUNT]);
        assert_eq!(
            manifests.configuration["apiVersion"],
            "config.kueue.x-k8s.io/v1beta1"
        );
    }
}
