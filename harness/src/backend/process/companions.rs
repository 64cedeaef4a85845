//! Starts a target's companions, each as its own ServiceAccount.

use serde_json::json;
use tokio::process::Command;

use crate::{
    backend::{ClusterError, installer::Installer, user_objects::sort_for_applying},
    client::{Access, Write},
    implementation::{companion::Companion, manifests::INSTALLED},
    process::{Child, ClusterFailure, Supervisor, Workdir},
};
use kueue_conformance_checks::{Object, kind};

/// Applies a companion's namespaces, CRDs and RBAC. Like the manager's, its other objects are left out.
pub async fn install(companion: &Companion, installer: &Installer<'_>) -> Result<(), ClusterError> {
    let namespace = json!({"metadata": {"name": companion.namespace}});
    match installer
        .api
        .write(Write::Create, kind::NAMESPACE, namespace)
        .await
    {
        Err(error) if error.code() != Some(409) => return Err(error.into()),
        _ => {}
    }
    let mut objects = companion.objects.clone();
    objects.retain(|object| INSTALLED.iter().any(|kind| object["kind"] == kind.name));
    sort_for_applying(&mut objects);
    for object in objects {
        let applied = installer.api.apply_any(object.clone()).await;
        applied.map_err(|source| ClusterError::Install {
            object: format!("{} {}", object["kind"].text(), object.name()),
            source,
        })?;
        if object["kind"] == kind::CRD.name {
            installer.wait_for_discovery(&object).await?;
        }
    }
    Ok(())
}

pub async fn start(
    companion: &Companion,
    installer: &Installer<'_>,
    admin: &Access,
    workdir: &Workdir,
    supervisor: &Supervisor,
) -> Result<Child, ClusterError> {
    let name = format!("companion-{}", companion.name);
    let access = Access {
        token: installer
            .api
            .token(&companion.namespace, &companion.account)
            .await?,
        ..admin.clone()
    };
    let kubeconfig = workdir.write(
        &format!("{name}.kubeconfig"),
        &access.kubeconfig().to_string(),
    )?;
    let mut command = Command::new(&companion.program);
    command
        .args(&companion.arguments)
        .env("KUBECONFIG", kubeconfig);
    // Its exit says nothing about the manager.
    let child = supervisor.spawn(&name, command, ClusterFailure::Platform)?;
    let limit = installer.context.timeouts.manager_start();
    child.ready(limit, async || Ok::<_, String>(())).await?;
    Ok(child)
}
