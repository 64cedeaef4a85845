//! A manager's worker clusters: connecting them, losing them, and their kubeconfigs.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Args, Mistake, Parsed, Phrasing, act,
    checks::await_active,
    parse::{
        definition::{fault, given, when},
        table,
    },
};
use crate::{
    client::{Deletion, Write},
    implementation::overlay,
    process::{pki, relay::Mode},
    requirements::{Ability, Start, Worker},
    world::{Halt, Link, Stage},
};
use kueue_conformance_checks::{Object, describe_duration, kind, put};

pub fn phrasings() -> Vec<Phrasing> {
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
                    args.needs.require(Ability::LaunchedManager);
                }
                act(async move |stage| match what.as_str() {
                    "removed" => store_kubeconfig(stage, &worker, None).await,
                    "restored" => {
                        store_kubeconfig(stage, &worker, Some(&stage.link(&worker)?.kubeconfig))
                            .await
                    }
                    _ => move_to_file(stage, &worker).await,
                })
            },
        ),
        when(
            "the kubeconfig of worker {name} gets this <user|cluster>:",
            "Lays the YAML in the doc string over that entry.",
            |args| {
                let (worker, part, settings) = (
                    worker(args)?,
                    args.text(),
                    super::implementation::settings(args)?,
                );
                act(async move |stage| {
                    let mut kubeconfig = stage.link(&worker)?.kubeconfig.clone();
                    overlay(&mut kubeconfig[format!("{part}s")][0][&part], &settings);
                    store_kubeconfig(stage, &worker, Some(&kubeconfig)).await
                })
            },
        ),
    ]
}

fn worker(args: &mut Args) -> Result<String, Mistake> {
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
            return Err(Mistake(format!(
                "`{name}` cannot name a worker: use lower-case letters and digits"
            )));
        }
        if args.knows_worker(Some(name)).is_ok() {
            return Err(Mistake(format!(
                "there is a worker called `{name}` already"
            )));
        }
        args.needs.workers.push(Worker {
            name: name.clone(),
            start,
        });
        args.creates(kind::MULTIKUEUE_CLUSTER, name);
    }
    act(async move |stage| {
        for name in &names {
            let link = Link::open(&stage.main()?.cluster, &stage.site(Some(name))?.cluster).await?;
            stage.links.insert(name.clone(), link);
            let source = json!({"locationType": "Secret", "location": stage.scope.name(kind::MULTIKUEUE_CLUSTER, name)});
            let cluster = json!({"metadata": {"name": name}, "spec": {"clusterSource": {"kubeConfig": source}}});
            stage
                .main()?
                .create(kind::MULTIKUEUE_CLUSTER, cluster)
                .await?;
            store_kubeconfig(stage, name, Some(&stage.link(name)?.kubeconfig)).await?;
        }
        for name in &names {
            await_active(stage, kind::MULTIKUEUE_CLUSTER, name).await?;
        }
        Ok(())
    })
}

/// Writes or removes what the worker's MultiKueueCluster points at.
async fn store_kubeconfig(
    stage: &Stage,
    worker: &str,
    kubeconfig: Option<&Value>,
) -> Result<(), Halt> {
    let (manager, link) = (&stage.main()?.cluster, stage.link(worker)?);
    let name = stage.scope.name(kind::MULTIKUEUE_CLUSTER, worker);
    let cluster = manager.api.get(kind::MULTIKUEUE_CLUSTER, "", &name).await?;
    let cluster = cluster
        .ok_or_else(|| Halt::failed(format!("MultiKueueCluster {worker} exists"), "it does not"))?;
    if cluster["spec"]["clusterSource"]["kubeConfig"]["locationType"] == "Path" {
        return link.write_file(kubeconfig).map(drop);
    }
    // The Secret is outside the scenario's namespace, so it goes with its owner.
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

async fn move_to_file(stage: &Stage, worker: &str) -> Result<(), Halt> {
    let link = stage.link(worker)?;
    let source = json!({"locationType": "Path", "location": link.write_file(Some(&link.kubeconfig))?.to_string_lossy()});
    let point = |cluster: &mut Value| {
        put(
            cluster,
            &["spec", "clusterSource", "kubeConfig"],
            source.clone(),
        );
        Ok(())
    };
    let name = stage.scope.name(kind::MULTIKUEUE_CLUSTER, worker);
    stage
        .main()?
        .edit(Write::Replace, kind::MULTIKUEUE_CLUSTER, &name, point)
        .await??;
    Ok(())
}

fn disturb(args: &mut Args) -> Parsed {
    let (worker, what) = (worker(args)?, args.text());
    let delay = args.optional(Args::duration)?.unwrap_or_default();
    // Through a neighbour's relay the manager would still reach the worker.
    args.needs.alone = true;
    if what == "is killed" {
        args.needs.disrupts();
    }
    act(async move |stage| {
        let (site, link) = (stage.site(Some(&worker))?, stage.link(&worker)?);
        tokio::time::sleep(delay).await;
        match what.as_str() {
            "resets its connections" => link.cut(Mode::Reset).await?,
            "stops answering" => link.cut(Mode::BlackHole).await?,
            "is killed" => {
                site.catch_up().await?;
                // The relay has nothing to connect to, and says so by a reset.
                link.cut(Mode::Pass).await?;
                site.cluster.kill_control_plane().await?;
            }
            _ => {
                let was_killed = !site.cluster.is_serving().await;
                if was_killed {
                    site.cluster.revive_control_plane().await?;
                }
                let outage = link.mend().await?;
                if was_killed {
                    // The worker's own controllers lost their API server too.
                    stage.setting.deadlines = stage.setting.deadlines.after_outage();
                }
                if what == "returns in time" {
                    require_short(outage, stage.worker_lost_timeout().await?)?;
                }
            }
        }
        Ok(())
    })
}

/// The other half is the implementation's, for backing off and reconnecting.
fn require_short(outage: Duration, grace: Duration) -> Result<(), Halt> {
    if outage <= grace / 2 {
        return Ok(());
    }
    Err(Halt::NoVerdict(format!(
        "the outage was meant to be short, but on this machine it took {} of a workerLostTimeout of {}",
        describe_duration(outage),
        describe_duration(grace)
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
            (Ok(()), Err(Halt::NoVerdict(_)))
        ));
    }
}
