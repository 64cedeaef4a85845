//! Runs a child as a container on the host network, through testcontainers.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
};

use futures::StreamExt;
use nix::sys::signal::Signal;
use testcontainers::{
    ContainerRequest, GenericImage, ImageExt,
    bollard::{
        Docker,
        errors::Error as DockerError,
        query_parameters::{
            KillContainerOptionsBuilder, ListContainersOptionsBuilder, LogsOptionsBuilder,
            RemoveContainerOptionsBuilder,
        },
    },
    core::{Mount, client::docker_client_instance},
    runners::AsyncRunner,
};
use tokio::sync::mpsc;

use super::{Child, ClusterFailure, ProcessError, Supervisor, owner::Owner};
use crate::util::screen;

const OWNER_LABEL: &str = "kueue-conformance/owner";
/// A marker file. In a killed run's folder, it tells a later run to look for containers even
/// without `--image`.
pub(crate) const RECORD: &str = "has-container";

/// What runs in a container.
pub struct Launch {
    pub image: String,
    /// Replaces the image's entry point, unless it is empty.
    pub command: Vec<String>,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

fn unusable(cause: impl ToString) -> ProcessError {
    ProcessError::Docker(format!(
        "--image needs a running Docker engine: {}; without Docker, give the manager as a program with --command",
        cause.to_string()
    ))
}

/// Removes the containers of killed runs, and pulls the images that are missing.
pub async fn prepare(images: &[&str]) -> Result<(), ProcessError> {
    let docker = docker_client_instance().await.map_err(unusable)?;
    remove_abandoned_with(&docker).await.map_err(unusable)?;
    for image in images {
        if docker.inspect_image(image).await.is_err() {
            screen::remark(&format!("Pulling {image}"));
            named(image).pull_image().await.map(drop).map_err(|error| {
                ProcessError::Docker(format!(
                    "the image {image} is not on this machine, and cannot be pulled: {error}"
                ))
            })?;
        }
    }
    Ok(())
}

pub(crate) async fn remove_abandoned() -> Result<(), ProcessError> {
    let failed = |error: &dyn std::error::Error| ProcessError::Docker(error.to_string());
    let docker = docker_client_instance().await;
    let docker = docker.map_err(|error| failed(&error))?;
    remove_abandoned_with(&docker)
        .await
        .map_err(|error| failed(&error))
}

async fn remove_abandoned_with(docker: &Docker) -> Result<(), DockerError> {
    let filters = HashMap::from([("label", vec![OWNER_LABEL])]);
    let labelled = ListContainersOptionsBuilder::new()
        .all(true)
        .filters(&filters);
    for container in docker.list_containers(Some(labelled.build())).await? {
        let owner = container
            .labels
            .as_ref()
            .and_then(|labels| labels.get(OWNER_LABEL));
        if let Some(id) = container
            .id
            .filter(|_| owner.is_some_and(|owner| Owner::is_gone(owner)))
        {
            screen::remark(&format!(
                "Removing container {id:.12}, which a killed run left"
            ));
            remove(docker, &id).await;
        }
    }
    Ok(())
}

/// Errors are ignored: either the container is already gone, or the next run removes it.
async fn remove(docker: &Docker, container: &str) {
    let how = RemoveContainerOptionsBuilder::new().force(true).v(true);
    docker
        .remove_container(container, Some(how.build()))
        .await
        .ok();
}

/// testcontainers joins name and tag with a colon, so a reference with a digest is split at the
/// digest's colon.
fn name_and_tag(image: &str) -> (&str, &str) {
    image
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((image, "latest"))
}

fn named(image: &str) -> GenericImage {
    let (name, tag) = name_and_tag(image);
    GenericImage::new(name, tag)
}

impl Supervisor {
    /// The container sees the cluster's folder under the same path, and runs as that folder's owner.
    pub fn spawn_container(
        &self,
        name: &str,
        launch: Launch,
        failure: fn(String) -> ClusterFailure,
    ) -> Result<Child, ProcessError> {
        let owner = fs::metadata(&self.folder).map_err(|source| ProcessError::File {
            path: self.folder.clone(),
            source,
        })?;
        let path = self.folder.join(RECORD);
        fs::write(&path, "").map_err(|source| ProcessError::File { path, source })?;
        let (folder, log) = (self.folder.to_string_lossy(), self.open_log(name)?);
        let mut image = named(&launch.image);
        if let Some(program) = launch.command.first() {
            image = image.with_entrypoint(program);
        }
        let container = format!("kueue-conformance-{name}-{:08x}", rand::random::<u32>());
        let request = image
            .with_cmd(launch.command.into_iter().skip(1).chain(launch.arguments))
            .with_container_name(&container)
            .with_label(OWNER_LABEL, Owner::this_process())
            .with_mount(Mount::bind_mount(folder.as_ref(), folder.as_ref()))
            .with_user(format!("{}:{}", owner.uid(), owner.gid()))
            .with_env_var("HOME", folder.as_ref())
            .with_cap_drop("ALL")
            .with_security_opt("no-new-privileges")
            .with_host_config_modifier(|host| {
                host.network_mode = Some("host".to_owned());
                host.publish_all_ports = Some(false);
            });

        let request = (launch.environment.into_iter()).fold(request, |request, (name, value)| {
            request.with_env_var(name, value)
        });

        let (signals, received) = mpsc::unbounded_channel();
        let failure_signal = self.failure_signal.clone();
        // One task starts, follows and removes the container. The run waits for that task, so an
        // interruption cannot leave a container behind.
        let run_to_exit = async move {
            let ending = async {
                let docker = docker_client_instance()
                    .await
                    .map_err(|error| error.to_string())?;
                let ending = run_container(&docker, request, log, received).await;
                remove(&docker, &container).await;
                ending
            };
            ending.await.unwrap_or_else(|error| {
                let how = format!("could not be run by Docker: {error}");
                failure_signal.raise(ClusterFailure::Platform(format!("{container} {how}")));
                how
            })
        };
        let signal = move |signal| signals.send(signal).unwrap_or_default();
        Ok(self.supervise(name, signal, run_to_exit, failure))
    }
}

/// Runs the container and describes its exit. An error means that Docker failed, not the manager.
async fn run_container(
    docker: &Docker,
    request: ContainerRequest<GenericImage>,
    mut log: File,
    mut signals: mpsc::UnboundedReceiver<Signal>,
) -> Result<String, String> {
    let container = request.start().await.map_err(|error| error.to_string())?;
    let id = container.id().to_owned();
    let ended = async {
        let all = LogsOptionsBuilder::new()
            .follow(true)
            .stdout(true)
            .stderr(true);
        let mut output = docker.logs(&id, Some(all.build()));
        while let Some(Ok(chunk)) = output.next().await {
            log.write_all(chunk.as_ref()).ok();
        }
        match docker.wait_container(&id, None).next().await {
            Some(Ok(ended)) => Ok(ended.status_code),
            Some(Err(DockerError::DockerContainerWaitError { code, .. })) => Ok(code),
            Some(Err(error)) => Err(error.to_string()),
            None => Err("it gave no exit status".to_owned()),
        }
    };
    let signalled = async {
        while let Some(signal) = signals.recv().await {
            let how = KillContainerOptionsBuilder::new().signal(signal.as_str());
            match docker.kill_container(&id, Some(how.build())).await {
                // 409 means that the container has already exited.
                Ok(())
                | Err(DockerError::DockerResponseServerError {
                    status_code: 409, ..
                }) => {}
                Err(error) => return error.to_string(),
            }
        }
        std::future::pending().await
    };
    let status = tokio::select! {
        status = ended => status,
        error = signalled => Err(error),
    };
    container.rm().await.ok();
    Ok(format!("exited with status {}", status?))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("kueue", "kueue:latest")]
    #[case("kueue:v1", "kueue:v1")]
    #[case("localhost:5000/kueue", "localhost:5000/kueue:latest")]
    #[case(
        "localhost:5000/kueue:v1@sha256:ab",
        "localhost:5000/kueue:v1@sha256:ab"
    )]
    fn a_reference_reaches_docker_whole(#[case] image: &str, #[case] expected: &str) {
        let (name, tag) = super::name_and_tag(image);
        assert_eq!(format!("{name}:{tag}"), expected);
    }
}
