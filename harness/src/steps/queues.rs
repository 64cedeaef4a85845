//! Steps for flavors, queues, cohorts and priority classes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act, expect,
    objects::create_all,
    parse::{
        bound::Bound,
        definition::{then, when},
        table::{self, Row},
    },
};
use crate::world::{Assertion, DelayedPart, ScenarioCluster, StepError, View, World};
use kueue_conformance_checks::{
    Kind, Object, invariants::books, items, kind, put, quantity::Quantity,
};

const DEFAULT_FLAVOR: &str = "default";
const QUOTA_COLUMNS: [&str; 5] = ["name", "cpu", "flavor", "borrowing limit", "lending limit"];
const QUEUE_FIELDS: &[(&str, &str)] = &[
    ("cohort", "spec.cohortName"),
    ("strategy", "spec.queueingStrategy"),
    ("preemption", "spec.preemption.withinClusterQueue"),
    ("reclaim", "spec.preemption.reclaimWithinCohort"),
    ("stop policy", "spec.stopPolicy"),
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "a queue {name} with {amounts}[ on worker {name}]",
            "A ClusterQueue and a LocalQueue of that name, with quota in the flavor `default`.",
            |args| {
                let row = Row::of(
                    [("name".to_owned(), args.text())]
                        .into_iter()
                        .chain(args.amounts()?),
                );
                queues(&[row], args)
            },
        ),
        when(
            "these queues[ on worker {name}]:",
            "A ClusterQueue and a LocalQueue per name. Columns: name, a column per resource, flavor, borrowing limit, lending limit, cohort, strategy, preemption, reclaim, stop policy, checks. Further rows of one name add flavors.",
            |args| {
                let columns: Vec<_> = QUOTA_COLUMNS
                    .into_iter()
                    .chain(QUEUE_FIELDS.iter().map(|field| field.0))
                    .chain(["checks"])
                    .collect();
                queues(&args.table()?.rows(&columns)?, args)
            },
        ),
        when(
            "these cohorts:",
            "Cohort objects. Columns: name, parent, and quota as for queues.",
            |args| {
                let rows = args
                    .table()?
                    .rows(&[&QUOTA_COLUMNS[..], &["parent"]].concat())?;
                let cohorts =
                    queues_or_cohorts(&rows, &json!({}), &[("parent", "spec.parentName")])?;
                create_all(
                    None,
                    cohorts
                        .into_iter()
                        .map(|cohort| (kind::COHORT, cohort))
                        .collect::<Vec<_>>(),
                    args,
                )
            },
        ),
        when(
            "these flavors[ on worker {name}]:",
            "ResourceFlavors. Columns: name, node labels (`key=value, …`), taints and tolerations (`key=value:Effect, …`), topology, fleet (whose nodes it selects).",
            |args| {
                let rows = args.table()?.rows(&[
                    "name",
                    "node labels",
                    "taints",
                    "tolerations",
                    "topology",
                    "fleet",
                ])?;
                for fleet in rows.iter().filter_map(|it| it.get("fleet")) {
                    args.mentions.object(kind::TOPOLOGY, fleet, true);
                }
                create_all(
                    args.worker()?,
                    rows.iter().map(flavor).collect::<Result<Vec<_>, _>>()?,
                    args,
                )
            },
        ),
        when(
            "these priority classes:",
            "Columns: name, value, kind (WorkloadPriorityClass, the default, or PriorityClass), global default.",
            |args| {
                let rows = args
                    .table()?
                    .rows(&["name", "value", "kind", "global default"])?;
                create_all(
                    None,
                    rows.iter()
                        .map(priority_class)
                        .collect::<Result<Vec<_>, _>>()?,
                    args,
                )
            },
        ),
        then(
            "queue {name} has [<at least|at most> ]{amounts} reserved[ on worker {name}]",
            "The ClusterQueue's status shows these totals, summed over its flavors. `at most` is negative.",
            reserved,
        ),
        then(
            "a user who may read only LocalQueues sees the flavors {text} in {name}",
            "The LocalQueue's `status.availableFlavors` or `status.flavors` names exactly these, or `none`, as read with that user's token.",
            visible_flavors,
        ),
    ]
}

fn queues(rows: &[Row], args: &mut Args) -> Parsed {
    let worker = args.worker()?;
    let queues = queues_or_cohorts(rows, &json!({"namespaceSelector": {}}), QUEUE_FIELDS)?;
    let needs_default = rows.iter().any(|row| row.get("flavor").is_none());
    if needs_default {
        args.creates(kind::FLAVOR, DEFAULT_FLAVOR);
    }
    for queue in &queues {
        args.writes(kind::CLUSTER_QUEUE, queue);
        args.creates(kind::LOCAL_QUEUE, queue.name());
    }
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        if needs_default {
            scoped
                .ensure(kind::FLAVOR, json!({"metadata": {"name": DEFAULT_FLAVOR}}))
                .await?;
        }
        for queue in &queues {
            scoped.create(kind::CLUSTER_QUEUE, queue.clone()).await?;
            scoped.create(
                kind::LOCAL_QUEUE,
                json!({"metadata": {"name": queue.name()}, "spec": {"clusterQueue": queue.name()}}),
            )
            .await?;
        }
        for queue in &queues {
            for kind in [kind::CLUSTER_QUEUE, kind::LOCAL_QUEUE] {
                wait_until_seen(world, scoped, kind, queue.name()).await?;
            }
        }
        Ok(())
    })
}

/// Waits until the implementation has seen a queue, because its webhook may treat a Job differently
/// before that.
pub async fn wait_until_seen(
    world: &World,
    scoped: &ScenarioCluster,
    kind: Kind,
    queue: &str,
) -> Result<(), StepError> {
    if !scoped.is_live().await {
        return Ok(());
    }
    let expected = format!("{} {queue} gets an Active condition", kind.name);
    let is_seen = |view: &View| {
        let active = view.get(kind, queue)?.condition("Active");
        active
            .map(drop)
            .ok_or_else(|| format!("the {} has none", kind.name))
    };
    world.until(scoped, &expected, is_seen).await
}

/// One ClusterQueue or Cohort per name, from all rows with that name.
fn queues_or_cohorts(
    rows: &[Row],
    spec: &Value,
    fields: &[(&str, &str)],
) -> Result<Vec<Value>, ParseError> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        by_name.entry(row.name()).or_default().push(row);
    }
    let queue_or_cohort = |(name, rows): (&str, Vec<&Row>)| {
        let mut queue_or_cohort = json!({"metadata": {"name": name}, "spec": spec});
        put(
            &mut queue_or_cohort,
            &["spec", "resourceGroups"],
            resource_groups(&rows)?,
        );
        for row in rows {
            if row.get("checks").is_some() {
                let checks: Vec<_> = row
                    .list("checks")
                    .into_iter()
                    .map(|check| json!({ "name": check }))
                    .collect();
                put(
                    &mut queue_or_cohort,
                    &["spec", "admissionChecksStrategy", "admissionChecks"],
                    json!(checks),
                );
            }
            row.fill(&mut queue_or_cohort, fields)?;
        }
        Ok(queue_or_cohort)
    };
    by_name.into_iter().map(queue_or_cohort).collect()
}

/// Flavors with the same resources form a group.
fn resource_groups(rows: &[&Row]) -> Result<Value, ParseError> {
    let mut groups: Vec<(Vec<&str>, Vec<Value>)> = Vec::new();
    for row in rows {
        let amounts = row.resources(&[])?;
        let quota = |(resource, amount): &(&str, &str)| {
            let mut quota = json!({"name": resource, "nominalQuota": amount});
            for (column, field) in [
                ("borrowing limit", "borrowingLimit"),
                ("lending limit", "lendingLimit"),
            ] {
                if let Some(limit) = row.get(column) {
                    limit.parse::<Quantity>()?;
                    put(&mut quota, &[field], json!(limit));
                }
            }
            Ok(quota)
        };
        let resources = amounts
            .iter()
            .map(quota)
            .collect::<Result<Vec<_>, ParseError>>()?;
        let flavor =
            json!({"name": row.get("flavor").unwrap_or(DEFAULT_FLAVOR), "resources": resources});
        let covered: Vec<_> = amounts.iter().map(|(resource, _)| *resource).collect();
        match groups
            .iter_mut()
            .find(|(resources, _)| *resources == covered)
        {
            Some((_, flavors)) => flavors.push(flavor),
            None if covered.is_empty() => {}
            None => groups.push((covered, vec![flavor])),
        }
    }
    Ok(groups
        .into_iter()
        .map(|(covered, flavors)| json!({"coveredResources": covered, "flavors": flavors}))
        .collect())
}

fn flavor(row: &Row) -> Result<(Kind, Value), ParseError> {
    let mut flavor = json!({"metadata": {"name": row.name()}, "spec": {
        "nodeLabels": table::labels(row.list("node labels"))?,
        "nodeTaints": table::taints(row.list("taints"))?,
        "tolerations": table::taints(row.list("tolerations"))?,
    }});
    if let Some(fleet) = row.get("fleet") {
        super::fleets::select_fleet(&mut flavor, fleet);
    }
    row.fill(&mut flavor, &[("topology", "spec.topologyName")])?;
    Ok((kind::FLAVOR, flavor))
}

fn priority_class(row: &Row) -> Result<(Kind, Value), ParseError> {
    let kinds = [
        kind::WORKLOAD_PRIORITY_CLASS.name,
        kind::PRIORITY_CLASS.name,
    ];
    let kind = row.get("kind").unwrap_or(kinds[0]);
    super::parse::args::require_among("not a kind of priority class:", kind, &kinds)?;
    let value: i32 = super::parse::args::parse(row.get("value").unwrap_or_default())?;
    let mut class = json!({"metadata": {"name": row.name()}, "value": value});
    if let Some(is_default) = row.is_yes("global default")? {
        put(&mut class, &["globalDefault"], json!(is_default));
    }
    row.fill(&mut class, &[])?;
    Ok((super::parse::subject::parse_kind(kind)?, class))
}

fn reserved(args: &mut Args) -> Parsed {
    let (queue, bound, amounts) = (
        args.known(kind::CLUSTER_QUEUE)?,
        args.bound(),
        args.amounts()?,
    );
    let wording: Vec<_> = amounts
        .iter()
        .map(|(resource, amount)| format!("{amount} {resource}"))
        .collect();
    let expected = format!(
        "queue {queue} has {}{} reserved",
        bound.prefix(),
        wording.join(" and ")
    );
    for (resource, _) in &amounts {
        args.mentions.require_covered(&queue, resource)?;
    }
    let mut zeros = amounts.clone();
    zeros.retain(|(_, amount)| amount.parse().ok() == Some(Quantity::ZERO));
    let delayed_part =
        DelayedPart::Counts(kind::CLUSTER_QUEUE, queue.clone(), books::Part::Reserving);
    let assertion = Assertion::new(
        args.worker()?,
        expected,
        shows(queue.clone(), bound, amounts),
    );
    if bound == Bound::AtLeast && !zeros.is_empty() {
        return Err(ParseError(
            "a queue always has at least 0 reserved".to_owned(),
        ));
    }
    expect(match zeros.is_empty() {
        _ if bound == Bound::AtMost => assertion.negative().with_delayed_part(Some(delayed_part)),
        true => assertion,
        false => (assertion.with_absence(shows(queue, bound, zeros), |_| false))
            .with_delayed_part(Some(delayed_part)),
    })
}

fn shows(
    queue: String,
    bound: Bound,
    amounts: Vec<(String, String)>,
) -> impl Fn(&View) -> Result<(), String> {
    move |view| {
        let status = &view.get(kind::CLUSTER_QUEUE, &queue)?["status"];
        let usage = books::reported(&status["flavorsReservation"]);
        amounts.iter().try_for_each(|(resource, amount)| {
            let total = usage
                .iter()
                .filter(|((_, of), _)| of == resource)
                .fold(Quantity::ZERO, |sum, (_, part)| sum.plus(*part));
            if amount
                .parse()
                .is_ok_and(|limit| bound.accepts(total, limit))
            {
                Ok(())
            } else {
                Err(format!("it has {total} {resource} reserved"))
            }
        })
    }
}

fn visible_flavors(args: &mut Args) -> Parsed {
    let (text, queue) = (args.text(), args.known(kind::LOCAL_QUEUE)?);
    let mut wanted: Vec<_> = table::list(&text)
        .into_iter()
        .filter(|name| *name != "none")
        .map(str::to_owned)
        .collect();
    wanted.sort();
    super::poll(async move |world| {
        let scoped = world.main()?;
        if wanted.is_empty() {
            world.probe(scoped).await?;
        }
        let (namespace, name) = scoped.scope.locate(&queue);
        let reader = super::objects::reader_of(scoped, kind::LOCAL_QUEUE, namespace).await?;
        let seen = reader
            .get(kind::LOCAL_QUEUE, namespace, name)
            .await?
            .unwrap_or_default();
        let listed = [
            &seen["status"]["availableFlavors"],
            &seen["status"]["flavors"],
        ]
        .into_iter()
        .find(|list| list.is_array());
        let name = |flavor: &Value| {
            scoped
                .scope
                .shorten(flavor.as_str().unwrap_or(flavor["name"].text()))
        };
        let mut names: Vec<_> = listed
            .map(items)
            .unwrap_or_default()
            .iter()
            .map(name)
            .collect();
        names.sort();
        if names == wanted {
            Ok(())
        } else {
            Err(StepError::failed(
                format!("LocalQueue {queue} shows the flavors {wanted:?}"),
                format!("it shows {names:?}"),
            ))
        }
    })
}
