//! Steps that connect and disconnect MultiKueue workers, and change their kubeconfigs.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act,
    checks::wait_for_active,
    parse::{
        definition::{fault, given, when},
        table,
    },
};
use crate::{
    client::{Deletion, Write},
    implementation::overlay,
    process::{pki, relay::Mode},
    requirements::{BackendFeature, Start, Worker},
    world::{Link, StepError, World},
};
use kueue_conformance_checks::{Object, describe_duration, kind, put};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        given(
            "the worker(s) {text}[ at Kubernetes {version}]",
            "For each name a cluster with its own implementation, and a MultiKueueCluster that reaches it through a relay.",
            connect,
        ),
        fault(
            "worker {name} <resets its connections|stops answering|is killed|returns|returns in time>[ after {duration}]",
            "The relay resets every connection, or silently holds all traffic back; or the control plane is killed. Returning undoes each. `in time`: there is no verdict if a slow machine made the outage last more than half of `workerLostTimeout`. `after`: that much time passes first.",
            disturb,
        ),
        when(
            "the kubeconfig of worker {name} is <removed|restored|moved to a file>",
            "Deletes the Secret or file, puts the first content back, or points the MultiKueueCluster at a file.",
            |args| {
                let (worker, what) = (worker(args)?, args.text());
                if what == "moved to a file" {
                    args.needs.require(BackendFeature::LaunchedManager);
                }
                act(async move |world| match what.as_str() {
                    "removed" => store_kubeconfig(world, &worker, None).await,
                    "restored" => {
                        store_kubeconfig(world, &worker, Some(&world.link(&worker)?.kubeconfig))
                            .await
                    }
                    _ => move_to_file(world, &worker).await,
                })
            },
        ),
        when(
            "the kubeconfig of worker {name} gets this <user|cluster>:",
            "Merges the YAML in the doc string into that entry.",
            |args| {
                let (worker, part, settings) = (
                    worker(args)?,
                    args.text(),
                    super::implementation::settings(args)?,
                );
                act(async move |world| {
                    let mut kubeconfig = world.link(&worker)?.kubeconfig.clone();
                    overlay(&mut kubeconfig[format!("{part}s")][0][&part], &settings);
                    store_kubeconfig(world, &worker, Some(&kubeconfig)).await
                })
            },
        ),
    ]
}

fn worker(args: &mut Args) -> Result<String, ParseError> {
    Ok(args.worker()?.unwrap_or_default())
}

fn connect(args: &mut Args) -> Parsed {
    let names: Vec<_> = table::list(&args.text())
        .into_iter()
        .map(str::to_owned)
        .collect();
    let start = args
        .optional(Args::version)?
        .map_or(Start::Selected, Start::Named);
    for name in &names {
        // It becomes part of object names, and of a folder's.
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        {
            return Err(ParseError(format!(
                "`{name}` cannot name a worker: use lower-case letters and digits"
            )));
        }
        if args.require_worker(Some(name)).is_ok() {
            return Err(ParseError(format!(
                "there is a worker called `{name}` already"
            )));
        }
        args.needs.workers.push(Worker {
            name: name.clone(),
            start,
        });
        args.creates(kind::MULTIKUEUE_CLUSTER, name);
    }
    act(async move |world| {
        for name in &names {
            let link = Link::open(
                &world.main()?.cluster,
                &world.cluster_of(Some(name))?.cluster,
            )
            .await?;
            world.links.insert(name.clone(), link);
            let source = json!({"locationType": "Secret", "location": world.scope.name(kind::MULTIKUEUE_CLUSTER, name)});
            let cluster = json!({"metadata": {"name": name}, "spec": {"clusterSource": {"kubeConfig": source}}});
            world
                .main()?
                .create(kind::MULTIKUEUE_CLUSTER, cluster)
                .await?;
            store_kubeconfig(world, name, Some(&world.link(name)?.kubeconfig)).await?;
        }
        for name in &names {
            wait_for_active(world, kind::MULTIKUEUE_CLUSTER, name).await?;
        }
        Ok(())
    })
}

/// Writes or removes what the worker's MultiKueueCluster points at.
async fn store_kubeconfig(
    world: &World,
    worker: &str,
    kubeconfig: Option<&Value>,
) -> Result<(), StepError> {
    let (manager, link) = (&world.main()?.cluster, world.link(worker)?);
    let name = world.scope.name(kind::MULTIKUEUE_CLUSTER, worker);
    let cluster = manager.api.get(kind::MULTIKUEUE_CLUSTER, "", &name).await?;
    let cluster = cluster.ok_or_else(|| {
        StepError::failed(format!("MultiKueueCluster {worker} exists"), "it does not")
    })?;
    if cluster["spec"]["clusterSource"]["kubeConfig"]["locationType"] == "Path" {
        return link.write_file(kubeconfig).map(drop);
    }
    // The Secret is outside the scenario's namespace, so it needs an owner in order to be deleted.
    let owner = json!({"apiVersion": cluster["apiVersion"], "kind": kind::MULTIKUEUE_CLUSTER.name, "name": name, "uid": cluster.uid()});
    let namespace = manager.manager.lock().await.namespace()?.to_owned();
    let mut secret =
        json!({"metadata": {"namespace": namespace, "name": name, "ownerReferences": [owner]}});
    let Some(kubeconfig) = kubeconfig else {
        return Ok(manager
            .api
            .delete(kind::SECRET, &secret, Deletion::Background)
            .await?);
    };
    put(
        &mut secret,
        &["data", "kubeconfig"],
        json!(pki::base64(&kubeconfig.to_string())),
    );
    manager
        .api
        .write(Write::Apply, kind::SECRET, secret)
        .await?;
    Ok(())
}

async fn move_to_file(world: &World, worker: &str) -> Result<(), StepError> {
    let link = world.link(worker)?;
    let source = json!({"locationType": "Path", "location": link.write_file(Some(&link.kubeconfig))?.to_string_lossy()});
    let point = |cluster: &mut Value| {
        put(
            cluster,
            &["spec", "clusterSource", "kubeConfig"],
            source.clone(),
        );
        Ok(())
    };
    let name = world.scope.name(kind::MULTIKUEUE_CLUSTER, worker);
    world
        .main()?
        .edit(Write::Replace, kind::MULTIKUEUE_CLUSTER, &name, point)
        .await??;
    Ok(())
}

fn disturb(args: &mut Args) -> Parsed {
    let (worker, what) = (worker(args)?, args.text());
    let delay = args.optional(Args::duration)?.unwrap_or_default();
    // The manager could still reach the worker through another scenario's relay.
    args.needs.alone = true;
    if what == "is killed" {
        args.needs.disrupts();
    }
    act(async move |world| {
        let (scoped, link) = (world.cluster_of(Some(&worker))?, world.link(&worker)?);
        tokio::time::sleep(delay).await;
        match what.as_str() {
            "resets its connections" => link.cut(Mode::Reset).await?,
            "stops answering" => link.cut(Mode::BlackHole).await?,
            "is killed" => {
                scoped.catch_up().await?;
                // The relay then cannot connect to the worker, so it resets the manager's
                // connections.
                link.cut(Mode::Pass).await?;
                scoped.cluster.kill_control_plane().await?;
            }
            _ => {
                let was_killed = !scoped.cluster.is_serving().await;
                if was_killed {
                    scoped.cluster.restart_control_plane().await?;
                }
                let outage = link.restore().await?;
                if was_killed {
                    // The worker's own controllers lost their API server too.
                    world.options.timeouts = world.options.timeouts.after_outage();
                }
                if what == "returns in time" {
                    require_short(outage, world.worker_lost_timeout().await?)?;
                }
            }
        }
        Ok(())
    })
}

/// Allows an outage of half the timeout. The implementation needs the other half to back off and
/// reconnect.
fn require_short(outage: Duration, lost_timeout: Duration) -> Result<(), StepError> {
    if outage <= lost_timeout / 2 {
        return Ok(());
    }
    Err(StepError::NoVerdict(format!(
        "the outage was meant to be short, but on this machine it took {} of a workerLostTimeout of {}",
        describe_duration(outage),
        describe_duration(lost_timeout)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_that_overran_is_no_verdict() {
        let after = |seconds| require_short(Duration::from_secs(seconds), Duration::from_secs(30));
        assert!(matches!(
            (after(15), after(16)),
            (Ok(()), Err(StepError::NoVerdict(_)))
        ));
    }
}
