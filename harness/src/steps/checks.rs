//! Steps for admission checks, which play the part of an external controller or the cluster
//! autoscaler.

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act,
    parse::{
        definition::when,
        table::{self, Edits},
    },
};
use crate::{
    client::Write,
    nodes::kubelet::now,
    world::{
        ScenarioCluster, StepError, View, World,
        approver::{Approver, EXTERNAL, condition},
    },
};
use kueue_conformance_checks::{Kind, Object, items, kind, put};

/// After one of these conditions the autoscaler no longer updates a request.
const FINAL_CONDITIONS: [&str; 3] = ["Failed", "BookingExpired", "CapacityRevoked"];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "an external check {name}",
            "An active AdmissionCheck that the scenario answers.",
            external,
        ),
        when(
            "a provisioning check {name}[< with:>]",
            "An AdmissionCheck and a ProvisioningRequestConfig of that name. A table of path and value changes the config.",
            |args| {
                let (name, edits) = (args.text(), optional_edits(args)?);
                let spec = json!({"provisioningClassName": "conformance.example.com"});
                built_in(
                    args,
                    name,
                    "provisioning-request",
                    kind::PROVISIONING_CONFIG,
                    spec,
                    edits,
                )
            },
        ),
        when(
            "a MultiKueue check {name} over {text}",
            "An AdmissionCheck and a MultiKueueConfig of that name, which lists those workers.",
            |args| {
                let (name, workers) = (args.text(), args.text());
                let workers = table::list(&workers);
                workers
                    .iter()
                    .try_for_each(|worker| args.require_worker(Some(worker)))?;
                built_in(
                    args,
                    name,
                    "multikueue",
                    kind::MULTIKUEUE_CONFIG,
                    json!({ "clusters": workers }),
                    Edits::default(),
                )
            },
        ),
        when(
            "check {name} of {name} is set to <Pending|Ready|Retry|Rejected>[< with:>]",
            "Answers for that Job's Workload, once it has reserved quota. A table of path and value changes more of its status in the same write.",
            answer,
        ),
        when(
            "every check is approved as it comes",
            "Until the scenario ends, the external checks so far answer Ready, and each ProvisioningRequest is marked as Provisioned.",
            |_| act(approve_all),
        ),
        when(
            "the autoscaler marks the request of {name} as <Accepted|Provisioned|Failed|BookingExpired|CapacityRevoked>",
            "Waits until that Job has a ProvisioningRequest that has not failed, expired or been revoked, and sets the condition on each such.",
            mark,
        ),
        when(
            "the implementation is restarted before the <ProvisioningRequest|JobSet> CRD is installed",
            "Stops it, deletes the CRD, starts it, and installs the CRD again.",
            |args| {
                let kind = super::parse::subject::parse_kind(&args.text())?;
                args.needs.disrupts();
                act(async move |world| {
                    let scoped = world.main()?;
                    scoped.cluster.mark_dirty();
                    super::implementation::stop(scoped).await?;
                    let mut manager = scoped.cluster.manager.lock().await;
                    manager
                        .start_without_crd(kind)
                        .await
                        .map_err(super::implementation::start_error)
                })
            },
        ),
    ]
}

fn optional_edits(args: &mut Args) -> Result<Edits, ParseError> {
    args.optional_text()
        .map_or(Ok(Edits::default()), |_| args.table()?.edits())
}

fn external(args: &mut Args) -> Parsed {
    let name = args.text();
    args.creates(kind::ADMISSION_CHECK, &name);
    act(async move |world| {
        let scoped = world.main()?;
        let check = json!({"metadata": {"name": name}, "spec": {"controllerName": EXTERNAL}});
        let check = scoped.create(kind::ADMISSION_CHECK, check).await?;
        activate(scoped, check.name()).await
    })
}

async fn activate(scoped: &ScenarioCluster, check: &str) -> Result<(), StepError> {
    let activate = |check: &mut Value| {
        let active = condition("Active", "The scenario answers this check");
        put(check, &["status", "conditions"], json!([active]));
        Ok(())
    };
    scoped
        .edit(Write::ReplaceStatus, kind::ADMISSION_CHECK, check, activate)
        .await??;
    Ok(())
}

async fn approve_all(world: &mut World) -> Result<(), StepError> {
    let scoped = world.main()?;
    let checks: Vec<_> = scoped.inspect(|view| {
        let all = view.state.all(kind::ADMISSION_CHECK);
        all.filter(|check| check["spec"]["controllerName"] == EXTERNAL)
            .map(|check| check.name().to_owned())
            .collect()
    });
    for check in &checks {
        activate(scoped, check).await?;
    }
    world.approver = Some(Approver::start(scoped, checks));
    Ok(())
}

fn built_in(
    args: &mut Args,
    name: String,
    controller: &'static str,
    config_kind: Kind,
    spec: Value,
    edits: Edits,
) -> Parsed {
    let check = json!({"metadata": {"name": name}, "spec": {
        "controllerName": format!("{}/{controller}", kind::KUEUE),
        "parameters": {"apiGroup": kind::KUEUE, "kind": config_kind.name, "name": name},
    }});
    args.writes(kind::ADMISSION_CHECK, &check);
    args.creates(config_kind, &name);
    act(async move |world| {
        let scoped = world.main()?;
        let mut config = json!({"metadata": {"name": name}, "spec": spec});
        edits.apply(&mut config, &scoped.scope)?;
        scoped.create(config_kind, config).await?;
        scoped.create(kind::ADMISSION_CHECK, check.clone()).await?;
        wait_for_active(world, kind::ADMISSION_CHECK, &name).await
    })
}

pub async fn wait_for_active(world: &World, kind: Kind, name: &str) -> Result<(), StepError> {
    let is_active = |view: &View| match view.get(kind, name)? {
        object if object.is("Active") => Ok(()),
        object => Err(object.condition("Active").map_or(
            "it has no such condition".to_owned(),
            |condition| {
                format!(
                    "{}: {}",
                    condition["reason"].text(),
                    condition["message"].text()
                )
            },
        )),
    };
    world
        .until(
            world.main()?,
            &format!("{} {name} becomes Active", kind.name),
            is_active,
        )
        .await
}

fn answer(args: &mut Args) -> Parsed {
    let (check, job, state) = (args.known(kind::ADMISSION_CHECK)?, args.job()?, args.text());
    let mut edits = optional_edits(args)?;
    if edits.0.iter().any(|(path, _)| path.root() != "status") {
        return Err(ParseError(
            "this step can change only fields under `status`".to_owned(),
        ));
    }
    let field = |name: &str| format!("status.admissionChecks[{check}].{name}").parse();
    edits.0.push((field("state")?, json!(state)));
    let time = field("lastTransitionTime")?;
    act(async move |world| {
        let scoped = world.main()?;
        let asking = |view: &View| {
            let workload = view.workload_of(&job)?;
            let name = view.scope.name(kind::ADMISSION_CHECK, &check);
            match items(&workload["status"]["admissionChecks"])
                .iter()
                .any(|entry| entry["name"] == name)
            {
                _ if !workload.is("QuotaReserved") || workload.is("Evicted") => {
                    Err(workload.describe_conditions())
                }
                true => Ok(workload.key().into_owned()),
                false => Err("it does not list that check".to_owned()),
            }
        };
        let workload = world
            .until(
                scoped,
                &format!("the Workload of {job} reserves quota and lists the check {check}"),
                asking,
            )
            .await?;
        let change = |workload: &mut Value| {
            edits.apply(workload, &scoped.scope)?;
            Ok(time.set(workload, json!(now()), &scoped.scope)?)
        };
        scoped
            .edit(Write::ReplaceStatus, kind::WORKLOAD, &workload, change)
            .await??;
        Ok(())
    })
}

fn mark(args: &mut Args) -> Parsed {
    let (job, condition_type) = (args.job()?, args.text());
    args.needs.kinds.insert(kind::PROVISIONING_REQUEST);
    act(async move |world| {
        let scoped = world.main()?;
        let open = |view: &View| {
            let requests = view.state.descendants(kind::PROVISIONING_REQUEST, &job);
            let is_open = |request: &&&Value| {
                !request.is_terminating() && !FINAL_CONDITIONS.iter().any(|word| request.is(word))
            };
            let names: Vec<_> = requests
                .iter()
                .filter(is_open)
                .map(|request| request.key().into_owned())
                .collect();
            if names.is_empty() {
                Err(format!(
                    "it has {} requests, none of them open",
                    requests.len()
                ))
            } else {
                Ok(names)
            }
        };
        let change = |request: &mut Value| {
            let mut conditions = request.conditions().to_vec();
            conditions.retain(|earlier| earlier["type"] != condition_type);
            conditions.push(condition(
                &condition_type,
                &format!("The autoscaler says {condition_type}"),
            ));
            put(request, &["status", "conditions"], json!(conditions));
            Ok(())
        };
        for request in world
            .until(
                scoped,
                &format!("Job {job} gets a ProvisioningRequest"),
                open,
            )
            .await?
        {
            scoped
                .edit(
                    Write::ReplaceStatus,
                    kind::PROVISIONING_REQUEST,
                    &request,
                    change,
                )
                .await??;
        }
        Ok(())
    })
}
