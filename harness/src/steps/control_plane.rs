//! Steps that upgrade and interrupt the control plane.

use std::time::Duration;

use super::{
    Args, Effect, ParseError, Parsed, StepDefinition, act,
    parse::definition::{fault, given},
};
use crate::{
    requirements::{BackendFeature, Start},
    util::version::VersionSpec,
    world::{ScenarioCluster, StepError, World},
};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        given(
            "a cluster at Kubernetes {version}",
            "The scenario names its versions, so it runs once per run, whichever are selected.",
            |args| {
                args.needs.start = Start::Named(args.version()?);
                Ok(Effect::None)
            },
        ),
        given(
            "a cluster with the feature gates {text}",
            "Kubernetes' gates, as `Name=true,Other=false`, for every component.",
            |args| {
                args.needs.gates = gates(args)?;
                Ok(Effect::None)
            },
        ),
        fault(
            "the control plane is upgraded[ to {version}][ on worker {name}]",
            "In place: the API server, then controller manager and scheduler. With no version, the cluster starts at the previous pinned version and goes to the selected one.",
            upgrade,
        ),
        fault(
            "the control plane is rolled back[ to {version}]",
            "In the reverse order. With no version, to the one that the cluster started at.",
            |args| {
                let version = args.optional(Args::version)?;
                interrupting(args, BackendFeature::Rollback, async move |world| {
                    let scoped = world.main()?;
                    change_version(
                        world,
                        scoped,
                        version.unwrap_or(scoped.cluster.cluster_spec.kubernetes),
                        false,
                    )
                    .await
                })
            },
        ),
        fault(
            "the control plane is restarted with the feature gates {text}",
            "These gates replace the earlier ones.",
            |args| {
                let gates = gates(args)?;
                interrupting(args, BackendFeature::GateChange, async move |world| {
                    Ok(world.main()?.cluster.change_gates(&gates).await?)
                })
            },
        ),
        fault(
            "the API server is restarted[ after {duration}]",
            "It is killed, stays down for that long, and is started again.",
            |args| {
                let outage = args.optional(Args::duration)?.unwrap_or(Duration::ZERO);
                interrupting(args, BackendFeature::Outage, async move |world| {
                    Ok(world.main()?.cluster.interrupt_api_server(outage).await?)
                })
            },
        ),
    ]
}

/// An action that stops the API server. Later deadlines are longer, because its clients back off.
fn interrupting(
    args: &mut Args,
    ability: BackendFeature,
    action: impl AsyncFn(&World) -> Result<(), StepError> + 'static,
) -> Parsed {
    args.needs.require(ability);
    args.needs.disrupts();
    act(async move |world| {
        world.options.timeouts = world.options.timeouts.after_outage();
        action(world).await
    })
}

fn gates(args: &mut Args) -> Result<String, ParseError> {
    let gates = args.text().replace(' ', "");
    match gates
        .split(',')
        .find(|gate| !gate.ends_with("=true") && !gate.ends_with("=false"))
    {
        Some(gate) => Err(ParseError(format!(
            "`{gate}` is not Name=true or Name=false"
        ))),
        None => Ok(gates),
    }
}

fn upgrade(args: &mut Args) -> Parsed {
    let (version, worker) = (args.optional(Args::version)?, args.worker()?);
    let needs = &mut *args.needs;
    needs
        .upgrades
        .extend(version.map(|version| (worker.clone(), version)));
    let on_worker = needs
        .workers
        .iter_mut()
        .find(|known| Some(&known.name) == worker.as_ref());
    let start = on_worker.map_or(&mut needs.start, |worker| &mut worker.start);
    match (*start, version) {
        (Start::Selected, None) => *start = Start::Previous,
        (Start::Previous, None) | (Start::Named(_), Some(_)) => {}
        _ => return Err(ParseError("name both the version that the cluster starts at and the one that it goes to, or neither".to_owned())),
    }
    interrupting(args, BackendFeature::Upgrade, async move |world| {
        change_version(
            world,
            world.cluster_of(worker.as_deref())?,
            version.unwrap_or(world.options.selected),
            true,
        )
        .await
    })
}

async fn change_version(
    world: &World,
    scoped: &ScenarioCluster,
    version: VersionSpec,
    upwards: bool,
) -> Result<(), StepError> {
    let (from, to) = (
        scoped.cluster.version(),
        scoped.cluster.resolve(version).await?,
    );
    if from == to || (from < to) != upwards {
        return Err(StepError::NoVerdict(format!(
            "going from {from} to {to} is not {}",
            if upwards { "an upgrade" } else { "a rollback" }
        )));
    }
    if from.minor.abs_diff(to.minor) > 1 {
        (world.options.note)(format!(
            "{from} to {to} skips minor versions, a jump that Kubernetes does not support"
        ));
    }
    Ok(scoped.cluster.change_version(version).await?)
}
