//! Gives a manager its certificates, whether it manages them itself or expects cert-manager to.

use serde_json::{Value, json};

use super::{configuration::SETTING, manifests::Manifests, overlay, overrides::Overrides};
use crate::process::{
    ProcessError,
    pki::{self, Authority},
};
use kueue_conformance_checks::{Object, items, kind, put};

const SETTINGS: &str = "internalCertManagement";
/// Without its own certificate management, Kueue reads this folder, and no setting moves it.
const METRICS_FOLDER: &str = "/etc/kueue/metrics/certs";

/// The Secret in which the manager keeps its certificate, and the Service that it must be valid for.
pub fn own_names(configuration: &Value) -> [&str; 2] {
    [
        ("webhookSecretName", "kueue-webhook-server-cert"),
        ("webhookServiceName", "kueue-webhook-service"),
    ]
    .map(|(field, default)| configuration[SETTINGS][field].as_str().unwrap_or(default))
}

/// Whether something other than the manager has to provide them.
pub fn are_external(configuration: &Value) -> bool {
    configuration[SETTINGS]["enable"] == false
}

/// Turns a manager's own management on, if it would otherwise need a folder that only a pod has.
pub fn manage_outside_pod(
    configuration: &mut Value,
    manifests: &Manifests,
    overrides: &mut Overrides,
) {
    let mut mounts = items(&manifests.manager()["volumeMounts"]).iter();
    if !are_external(configuration) || !mounts.any(|it| it["mountPath"] == METRICS_FOLDER) {
        return;
    }
    let (before, service) = (configuration.clone(), manifests.webhook_services().next());
    overlay(
        configuration,
        &json!({SETTINGS: {"enable": true, "webhookServiceName": service}}),
    );
    let reason = "there is no cert-manager, and the manager runs outside a pod";
    overrides.compare(SETTING, &before, configuration, reason);
}

pub fn is_for_cert_manager(object: &Value) -> bool {
    object["apiVersion"].text().starts_with("cert-manager.io/")
}

/// The Secrets that the manager's pod mounts and the manifests leave empty, each with a certificate
/// for all Services.
pub fn secrets(manifests: &Manifests, authority: &Authority) -> Result<Vec<Value>, ProcessError> {
    let services = manifests.all().iter().filter(|it| it["kind"] == "Service");
    let hosts = Vec::from_iter(services.map(|it| format!("{}.{}.svc", it.name(), it.namespace())));
    let serving = authority.issue(&hosts)?;
    let data = json!({
        "ca.crt": pki::base64(&authority.certificate()),
        "tls.crt": pki::base64(&serving.certificate),
        "tls.key": pki::base64(&serving.key),
    });
    let sources = manifests.sources();
    let volumes = items(&manifests.pod()["volumes"]).iter();
    let mounted = volumes.filter_map(|volume| volume["secret"].get("secretName"));
    let empty = mounted.filter(|name| sources.secret(name).is_none_or(|it| it.is_empty()));
    let secret =
        |name| json!({"metadata": {"name": name, "namespace": manifests.namespace}, "data": data});
    Ok(empty.map(secret).collect())
}

/// Makes a webhook configuration, CRD or APIService trust the authority, as cert-manager's injector does.
pub fn inject(object: &mut Value, authority: &Authority) {
    let clients = match object["kind"].text() {
        "APIService" if object["spec"]["insecureSkipTLSVerify"] != true => {
            Vec::from_iter(object.get_mut("spec"))
        }
        name if name == kind::CRD.name => {
            Vec::from_iter(object.pointer_mut("/spec/conversion/webhook/clientConfig"))
        }
        _ => {
            let hooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
            Vec::from_iter(
                (hooks.into_iter().flatten()).filter_map(|it| it.get_mut("clientConfig")),
            )
        }
    };
    for client in clients {
        if !client["service"].is_null() && client["caBundle"].is_null() {
            put(
                client,
                &["caBundle"],
                json!(pki::base64(&authority.certificate())),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASE: &str = "
{kind: CustomResourceDefinition, spec: {group: kueue.x-k8s.io, conversion: {webhook: {clientConfig: {service: {name: acme-hooks}}}}}}
---
{kind: ServiceAccount, metadata: {name: manager, namespace: q}}
---
{kind: Secret, metadata: {name: filled, namespace: q}, stringData: {a: b}}
---
{kind: MutatingWebhookConfiguration, webhooks: [{clientConfig: {service: {name: acme-hooks}}, rules: [{apiGroups: [kueue.x-k8s.io]}]}]}
---
{kind: Deployment, spec: {template: {spec: {
  containers: [{name: manager, volumeMounts: [{mountPath: /etc/kueue/metrics/certs}]}],
  volumes: [{secret: {secretName: acme-cert}}, {secret: {secretName: filled}}]}}}}";

    #[test]
    fn in_a_pod_the_harness_stands_in_for_cert_manager() {
        let (manifests, authority) = (
            Manifests::parse(RELEASE).unwrap(),
            Authority::generate().unwrap(),
        );
        let secrets = secrets(&manifests, &authority).unwrap();
        assert_eq!(
            Vec::from_iter(secrets.iter().map(Object::name)),
            ["acme-cert"]
        );
        let mut objects = manifests.all().to_vec();
        objects.iter_mut().for_each(|it| inject(it, &authority));
        objects.retain(|it| it.to_string().contains("caBundle"));
        let kinds = Vec::from_iter(objects.iter().map(|it| it["kind"].text()));
        assert_eq!(kinds, [kind::CRD.name, kind::MUTATING_WEBHOOKS.name]);
    }

    #[test]
    fn outside_a_pod_the_manager_manages_them_for_its_own_service() {
        let (mut configuration, mut overrides) =
            (json!({SETTINGS: {"enable": false}}), Overrides::of("t"));
        manage_outside_pod(
            &mut configuration,
            &Manifests::parse(RELEASE).unwrap(),
            &mut overrides,
        );
        assert!(!are_external(&configuration) && !overrides.all.is_empty());
        assert_eq!(own_names(&configuration)[1], "acme-hooks");
    }
}
