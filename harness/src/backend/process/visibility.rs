//! Connects the visibility API of a manager outside the cluster to the API server.

use std::{path::Path, process::Stdio, sync::OnceLock, time::Duration};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    backend::{ClusterError, installer::Installer},
    client::{Api, Deletion},
    implementation::{Program, Target},
    util::timeout,
};
use kueue_conformance_checks::{Kind, put};

pub const GROUP: &str = "visibility.kueue.x-k8s.io";
const VERSIONS: [&str; 2] = ["v1beta1", "v1beta2"];
/// The one manager that is known to write no file for its visibility server.
const REFERENCE: &str = "reference";
const SERVICE: Kind = Kind::namespaced("Service", "", "v1", "services");
const API_SERVICE: Kind =
    Kind::cluster_scoped("APIService", "apiregistration.k8s.io", "v1", "apiservices");

/// Gives the program a root folder in memory that shows all of this machine's, so that a new
/// `/visibility` goes nowhere else. The mounts exist only for that program.
const PRIVATE_ROOT: &str = r#"set -e
root=$1; shift
mkdir -p "$root"; mount -t tmpfs none "$root"
for entry in /*; do
  if [ -L "$entry" ]; then cp -P "$entry" "$root"
  elif [ -d "$entry" ] && [ "$entry" != /visibility ]; then mkdir "$root$entry"; mount --rbind "$entry" "$root$entry"
  fi
done
exec unshare --root="$root" --wd="$PWD" "$@""#;

pub fn is_wanted(settings: &Value) -> bool {
    !settings["visibilityServer"].is_null()
}

fn with_private_root(program: &Path, folder: &Path) -> std::process::Command {
    let mut command = std::process::Command::new("unshare");
    command.args([
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        PRIVATE_ROOT,
        "sh",
    ]);
    command.arg(folder.join("root")).arg(program);
    command
}

fn can_have_private_root() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        tempfile::tempdir().is_ok_and(|folder| {
            let mut trial = with_private_root(Path::new("true"), folder.path());
            trial
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .is_ok_and(|it| it.success())
        })
    })
}

/// Says why the target cannot be started with these settings, if it cannot.
pub fn check(target: &Target, settings: &Value) -> Result<(), String> {
    let is_safe = !is_wanted(settings)
        || target.name == REFERENCE
        || (matches!(target.program, Program::Command(_)) && can_have_private_root());
    is_safe.then_some(()).ok_or_else(|| {
        "the manager may write to /visibility, and can be kept from that only as a --command in a user namespace, which `unshare` must be allowed to make".to_owned()
    })
}

/// Adds the visibility server to the settings, unless the target lacks it or has it turned off.
/// Says why it cannot be served, if it should be.
pub fn add_if_enabled(target: &Target, settings: &mut Value) -> Result<(), String> {
    let gate = [&*settings, &target.invocation.configuration]
        .into_iter()
        .find_map(|it| it["featureGates"]["VisibilityOnDemand"].as_bool());
    if target.capabilities.contains("visibility") && gate != Some(false) {
        check(target, &json!({"visibilityServer": {}}))?;
        put(settings, &["visibilityServer"], json!({}));
    }
    Ok(())
}

/// The command that starts the manager without letting it write outside the run's folder.
pub fn command(program: &Path, settings: &Value, folder: &Path) -> Command {
    match is_wanted(settings) && can_have_private_root() {
        true => with_private_root(program, folder).into(),
        false => Command::new(program),
    }
}

fn api_services(namespace: &str, port: u16) -> [Value; 2] {
    VERSIONS.map(|version| {
        json!({
            "metadata": {"name": format!("{version}.{GROUP}")},
            "spec": {
                "group": GROUP,
                "version": version,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
                "insecureSkipTLSVerify": true,
                "service": {"namespace": namespace, "name": "kueue-conformance-visibility", "port": port},
            },
        })
    })
}

pub async fn register(
    installer: &Installer<'_>,
    namespace: &str,
    port: u16,
) -> Result<(), ClusterError> {
    let metadata = json!({"namespace": namespace, "name": "kueue-conformance-visibility"});
    let spec = json!({"type": "ExternalName", "externalName": "localhost"});
    installer
        .apply(SERVICE, json!({"metadata": metadata, "spec": spec}))
        .await?;
    for api_service in api_services(namespace, port) {
        installer.apply(API_SERVICE, api_service).await?;
    }
    Ok(())
}

/// The API server answers 503 for a new APIService until it has reached it once.
pub async fn wait_until_served(api: &Api, limit: Duration) -> Result<(), ClusterError> {
    for version in VERSIONS {
        let path = format!("/apis/{GROUP}/{version}");
        let served = timeout::poll(limit, async || api.text(&path).await).await;
        served.map_err(|error| {
            ClusterError::Failed(format!("the visibility API does not answer: {error}"))
        })?;
    }
    Ok(())
}

/// An API that is registered and does not answer would keep namespaces from being deleted.
pub async fn unregister(installer: &Installer<'_>) -> Result<(), ClusterError> {
    for api_service in api_services("", 0) {
        installer
            .api
            .delete(API_SERVICE, &api_service, Deletion::Background)
            .await?;
    }
    Ok(())
}
