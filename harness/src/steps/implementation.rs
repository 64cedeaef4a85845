//! Steps that configure, restart and replace the implementation.

use serde_json::Value;

use super::{
    Args, Effect, ParseError, StepDefinition, act,
    parse::definition::{fault, given},
};
use crate::process::ProcessError;
use crate::{
    backend::ClusterError,
    implementation::overlay,
    requirements::BackendFeature,
    world::{ScenarioCluster, StepError},
};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        given(
            "the implementation is configured with:",
            "The YAML in the doc string is merged into its v1beta2 `Configuration`.",
            |args| {
                let settings = settings(args)?;
                crate::implementation::settings::add(&mut args.needs.settings, &settings);
                Ok(Effect::None)
            },
        ),
        fault(
            "the implementation is reconfigured with:",
            "Merges the YAML into its current `Configuration` and restarts it.",
            |args| {
                let changes = settings(args)?;
                args.needs.require(BackendFeature::Restart);
                args.needs.alone = true;
                act(async move |world| {
                    world.is_reconfigured = true;
                    let scoped = world.main()?;
                    stop(scoped).await?;
                    let mut manager = scoped.cluster.manager.lock().await;
                    let mut settings = manager.settings().clone();
                    overlay(&mut settings, &changes);
                    manager.start_with(&settings).await.map_err(start_error)
                })
            },
        ),
        fault(
            "the implementation is <stopped|killed|started|restarted|killed and restarted>[ on worker {name}]",
            "Stopping is SIGTERM, after which it must exit; killing is SIGKILL. A start waits until it is ready.",
            |args| {
                let (what, worker) = (args.text(), args.worker()?);
                args.needs.require(BackendFeature::Restart);
                args.needs.alone = true;
                act(async move |world| {
                    let scoped = world.cluster_of(worker.as_deref())?;
                    if what.starts_with("killed") {
                        scoped.cluster.manager.lock().await.kill().await?;
                    }
                    stop(scoped).await?;
                    if what.ends_with("started") {
                        scoped
                            .cluster
                            .manager
                            .lock()
                            .await
                            .start()
                            .await
                            .map_err(start_error)?;
                    }
                    Ok(())
                })
            },
        ),
        fault(
            "the implementation is <upgraded|rolled back>",
            "The scenario starts on the release given by `--upgrade-from`. Upgrading applies the target's manifests over it and swaps the managers; rolling back does the reverse.",
            |args| {
                args.needs.require(BackendFeature::Restart);
                let goes_back = args.text() == "rolled back";
                if goes_back && !args.needs.older_release {
                    return Err(ParseError(
                        "no earlier step upgrades the implementation".to_owned(),
                    ));
                }
                args.needs.older_release = true;
                args.needs.disrupts();
                act(async move |world| {
                    world.is_reconfigured = true;
                    let scoped = world.main()?;
                    let release = match goes_back {
                        true => &scoped.cluster.cluster_spec.target,
                        false => &world.options.target,
                    };
                    scoped.cluster.mark_dirty();
                    stop(scoped).await?;
                    scoped
                        .cluster
                        .manager
                        .lock()
                        .await
                        .replace(release.clone())
                        .await
                        .map_err(start_error)
                })
            },
        ),
    ]
}

pub fn settings(args: &mut Args) -> Result<Value, ParseError> {
    match <[Value; 1]>::try_from(args.documents()?) {
        Ok([settings]) => Ok(settings),
        Err(_) => Err(ParseError("this step takes one YAML document".to_owned())),
    }
}

pub async fn stop(scoped: &ScenarioCluster) -> Result<(), StepError> {
    if !scoped.cluster.manager.lock().await.stop().await? {
        return Err(StepError::failed(
            "the implementation exits after SIGTERM",
            "it had to be killed",
        ));
    }
    scoped.note_restart().await
}

/// The implementation has started on this cluster before, so a failure to start is its own fault.
pub fn start_error(error: ClusterError) -> StepError {
    match error {
        ClusterError::Process(ProcessError::Exited { .. } | ProcessError::NotReady { .. })
        | ClusterError::Install { .. } => StepError::failed("the implementation starts", error),
        other => other.into(),
    }
}
