//! Assertions about where a Workload is placed, where its ranks run, and what room is left.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, expect,
    parse::{args, definition::then, subject::Subject, table},
};
use crate::{
    nodes::fleet::LEVELS,
    world::{Assertion, View},
};
use kueue_conformance_checks::{
    Object, Scope,
    history::State,
    kind, label,
    topology::{PlacedSet, node, placed_sets, room::Room},
};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "[the pod set {name} of ]{object} is placed[ in {count} <block|rack|node>(s)]",
            "The Workload is admitted, and its topology assignments span exactly that many domains of a fleet.",
            |args| {
                let placed = Placed::parse(args)?;
                let (count, word) = (args.optional(Args::count)?, args.text());
                let wording = count.map(|count| format!(" in {count} {word}s"));
                expect(placed.assertion(
                    &wording.unwrap_or_default(),
                    move |state, sets| match count {
                        Some(count) => {
                            describe(pods_by_domain(state, sets, &word)?, |it| it.len() == count)
                        }
                        None => Ok(()),
                    },
                ))
            },
        ),
        then(
            "[the pod set {name} of ]{object} is placed as {text} pod(s) per <block|rack|node>",
            "The domains that it spans have these numbers of its pods, such as `4, 2`, in any order.",
            |args| {
                let (placed, text, word) = (Placed::parse(args)?, args.text(), args.text());
                let mut counts = table::list(&text)
                    .into_iter()
                    .map(args::parse)
                    .collect::<Result<Vec<i64>, _>>()?;
                counts.sort_unstable();
                expect(placed.assertion(
                    &format!(" as {text} pods per {word}"),
                    move |state, sets| {
                        describe(pods_by_domain(state, sets, &word)?, |domains| {
                            let mut found = Vec::from_iter(domains.values().copied());
                            found.sort_unstable();
                            found == counts
                        })
                    },
                ))
            },
        ),
        then(
            "[the pod set {name} of ]{object} is placed <on|within> {text}",
            "Its assignments name no other nodes than these. `on`: they also name each of them.",
            |args| {
                let (placed, how, nodes) = (Placed::parse(args)?, args.text(), args.nodes()?);
                expect(placed.assertion(
                    &format!(" {how} {}", nodes.join(", ")),
                    move |state, sets| {
                        let named = |it: &&Value| {
                            nodes
                                .iter()
                                .any(|name| Scope::unprefixed(it.name()) == name)
                        };
                        let all = pods_by_domain(state, sets, "node")?;
                        let used = state
                            .all(kind::NODE)
                            .filter(|it| sets.iter().any(|set| set.leaf_of(state, it).is_some()));
                        let (inside, outside): (Vec<_>, Vec<_>) = used.partition(named);
                        describe(all, |_| {
                            outside.is_empty() && (how == "within" || inside.len() == nodes.len())
                        })
                    },
                ))
            },
        ),
        then(
            "the ranks of {object} are together in each <block|rack|node>",
            "All pods of the Workload run, and each domain has one unbroken run of the ranks of each pod set. Ranks come from the labels that its `topologyRequest` names.",
            |args| {
                let (subject, word) = (workload(args)?, args.text());
                expect(subject.assertion(
                    &format!("has its ranks together in each {word}"),
                    move |workload, view| {
                        admitted_sets(workload)?
                            .iter()
                            .try_for_each(|set| ranks_are_together(view.state, set, &word))
                    },
                ))
            },
        ),
        then(
            "the fleet has room for {count} pod(s) of {amounts}",
            "Exactly that many such pods fit on the usable nodes of all fleets, beside all assignments and other pods.",
            room,
        ),
    ]
}

fn workload(args: &mut Args) -> Result<Subject, ParseError> {
    match args.subject()? {
        subject if subject.kind != kind::WORKLOAD => Err(ParseError(format!(
            "only a Workload is placed; write `the Workload of \"{}\"`",
            subject.name
        ))),
        _ if !args.needs.has_fleet() => {
            Err(ParseError("no earlier step creates a fleet".to_owned()))
        }
        subject => Ok(subject),
    }
}

/// A Workload, or one of its pod sets.
struct Placed {
    pod_set: Option<String>,
    subject: Subject,
}

impl Placed {
    fn parse(args: &mut Args) -> Result<Self, ParseError> {
        Ok(Self {
            pod_set: args.optional_text(),
            subject: workload(args)?,
        })
    }

    fn assertion(
        self,
        how: &str,
        check: impl Fn(&State, &[PlacedSet]) -> Result<(), String> + 'static,
    ) -> Assertion {
        let predicate = match &self.pod_set {
            Some(name) => format!("has its pod set {name} placed{how}"),
            None => format!("is placed{how}"),
        };
        self.subject.assertion(&predicate, move |workload, view| {
            let mut sets = admitted_sets(workload)?;
            let all = Vec::from_iter(sets.iter().map(PlacedSet::name)).join(", ");
            sets.retain(|it| self.pod_set.as_deref().is_none_or(|name| name == it.name()));
            match sets.is_empty() {
                true => Err(format!("its placed pod sets are {all}")),
                false => check(view.state, &sets),
            }
        })
    }
}

fn admitted_sets(workload: &Value) -> Result<Vec<PlacedSet<'_>>, String> {
    if !workload.is("Admitted") || workload.is("Evicted") || workload.is("Finished") {
        return Err(workload.describe_conditions());
    }
    Some(Vec::from_iter(placed_sets(workload)))
        .filter(|it| !it.is_empty())
        .ok_or("it has no topology assignment".to_owned())
}

/// The name of the block, rack or node that a node is in.
fn domain_of(node: &Value, word: &str) -> String {
    let end = LEVELS
        .iter()
        .position(|it| it.0 == word)
        .unwrap_or_default();
    let levels = LEVELS[..=end].iter().map(|it| it.1);
    Vec::from_iter(
        [label::FLEET]
            .into_iter()
            .chain(levels)
            .filter_map(|it| node::label(node, it)),
    )
    .join("/")
}

fn pods_by_domain(
    state: &State,
    sets: &[PlacedSet],
    word: &str,
) -> Result<BTreeMap<String, i64>, String> {
    let mut domains = BTreeMap::new();
    for set in sets {
        for (leaf, count) in &set.assignment.leaves {
            let mut nodes = state
                .all(kind::NODE)
                .filter(|it| set.leaf_of(state, it).as_ref() == Some(leaf));
            let node = nodes.next().ok_or_else(|| {
                format!(
                    "it is assigned to {}, where there is no node",
                    leaf.join("/")
                )
            })?;
            *domains.entry(domain_of(node, word)).or_default() += count;
        }
    }
    Ok(domains)
}

fn describe(
    domains: BTreeMap<String, i64>,
    is_right: impl Fn(&BTreeMap<String, i64>) -> bool,
) -> Result<(), String> {
    let each = domains
        .iter()
        .map(|(domain, pods)| format!("{pods} in {domain}"));
    is_right(&domains)
        .then_some(())
        .ok_or_else(|| format!("it has {}", Vec::from_iter(each).join(", ")))
}

fn ranks_are_together(state: &State, set: &PlacedSet, word: &str) -> Result<(), String> {
    let request = &set.spec["topologyRequest"];
    let mut ranked = BTreeMap::new();
    for pod in set.pods(state).into_iter().filter(|it| it.is_running()) {
        let number = |field: &str| {
            pod.label_or_annotation(request[field].text())?
                .parse::<i64>()
                .ok()
        };
        let index = number("podIndexLabel").or((set.count() == 1).then_some(0));
        let index = index.ok_or_else(|| {
            format!(
                "pod {} has no label {}",
                pod.name(),
                request["podIndexLabel"]
            )
        })?;
        let node = state
            .get(kind::NODE, pod["spec"]["nodeName"].text())
            .ok_or_else(|| format!("pod {} runs outside the fleet", pod.name()))?;
        ranked.insert((number("subGroupIndexLabel"), index), domain_of(node, word));
    }
    if i64::try_from(ranked.len()) != Ok(set.count()) {
        return Err(format!(
            "{} of the {} ranks of its pod set {} run",
            ranked.len(),
            set.count(),
            set.name()
        ));
    }
    let domains = Vec::from_iter(ranked.into_values());
    let mut runs = domains.clone();
    runs.dedup();
    match runs
        .iter()
        .enumerate()
        .any(|(at, it)| runs[..at].contains(it))
    {
        true => Err(format!(
            "the ranks of its pod set {} are in {}",
            set.name(),
            domains.join(", ")
        )),
        false => Ok(()),
    }
}

fn room(args: &mut Args) -> Parsed {
    let (count, amounts) = (args.count()?, args.amounts()?);
    if !args.needs.has_fleet() {
        return Err(ParseError("no earlier step creates a fleet".to_owned()));
    }
    let wording = Vec::from_iter(
        amounts
            .iter()
            .map(|(resource, amount)| format!("{amount} {resource}")),
    )
    .join(" and ");
    let pod = json!({"containers": [{"resources": {"requests": Value::from_iter(amounts)}}], "tolerations": [{"key": label::FLEET, "operator": "Exists"}]});
    let check = move |view: &View| {
        let found: i64 = Room::unassigned(view.state)
            .for_pods(&pod, &[])
            .iter()
            .map(|it| it.1)
            .sum();
        (usize::try_from(found) == Ok(count))
            .then_some(())
            .ok_or(format!("it has room for {found}"))
    };
    // An idle implementation leaves all the room free.
    let assertion = Assertion::new(
        None,
        format!("the fleet has room for {count} pods of {wording}"),
        check.clone(),
    );
    expect(assertion.with_absence(check, |_| false))
}
