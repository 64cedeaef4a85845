//! Finds other nodes for the pods of a failed one, and leaves the rest of the assignment as it is.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Constraint, Demand, PlacedPodSet, TopologyAssignment,
    domains::{Domain, Domains, ROOT},
    placer::{Assignments, Placer},
    room::Shape,
};
use crate::Name;

/// Numbers of pods by leaf.
type Leaves = Vec<(Domain, i64)>;
type Entries<'a> = Vec<&'a (Vec<Name>, i32)>;

/// The entries of an assignment that are on the failed node, and the others.
fn split<'a>(pod_set: &'a PlacedPodSet, failed: &str) -> (Entries<'a>, Entries<'a>) {
    let on_hosts = pod_set.assignment.iter().filter(|it| it.names_hosts());
    let entries = on_hosts.flat_map(|it| &it.domains);
    entries.partition(|(values, _)| values.iter().all(|it| &**it == failed))
}

/// The narrowest domain that has all these leaves.
fn common_ancestor(domains: &Domains, leaves: &[Domain]) -> Option<Domain> {
    let mut path = std::iter::successors(leaves.first().copied(), |it| domains.parent(*it));
    path.find(|domain| {
        leaves
            .iter()
            .all(|leaf| domains.ancestor(*leaf, domain.0) == *domain)
    })
}

impl Placer<'_> {
    /// The new assignments of the pod sets that have pods on the failed node.
    pub fn replace(
        mut self,
        pod_sets: &[PlacedPodSet],
        failed: &str,
    ) -> Result<Assignments, String> {
        let (mut pod_sets, mut replaced) = (pod_sets.to_vec(), Vec::new());
        // The largest goes first, so that a leader follows its workers.
        pod_sets.sort_by_key(|it| -it.pods.count);
        for index in 0..pod_sets.len() {
            let pod_set = &pod_sets[index];
            let lost: i32 = split(pod_set, failed)
                .0
                .iter()
                .map(|it| it.1)
                .fold(0, i32::saturating_add);
            if lost == 0 {
                continue;
            }
            let name = &pod_set.pods.name;
            let assignment =
                (self.replace_in(pod_set, &pod_sets, failed, lost)).ok_or_else(|| {
                    format!(
                        "no other node has room for the {lost} pod(s) of pod set {name} on {failed}"
                    )
                })?;
            replaced.push((name.clone(), assignment.clone()));
            pod_sets[index].assignment = Some(assignment);
        }
        Ok(replaced)
    }

    fn replace_in(
        &mut self,
        pod_set: &PlacedPodSet,
        all: &[PlacedPodSet],
        failed: &str,
        lost: i32,
    ) -> Option<Arc<TopologyAssignment>> {
        let (domains, pods) = (self.domains.get(&pod_set.flavor)?, &pod_set.pods);
        let request = pods.topology_request();
        // The node may look usable again, but its pods have to move.
        let on_failed = self.table.with_hostname(failed).iter();
        let on_failed = Vec::from_iter(
            on_failed.filter_map(|it| Some((domains.position(*it)?, i32::MAX.into()))),
        );
        self.take(
            domains,
            &Shape::new(self.table, domains, pods, &[]),
            &on_failed,
        );

        let kept_by = |it: &PlacedPodSet| {
            let entries = split(it, failed).1.into_iter();
            entries
                .map(|(values, count)| Some((domains.leaf(values)?, i64::from(*count))))
                .collect::<Option<Leaves>>()
        };
        let mut leaves = kept_by(pod_set)?;
        let is_peer = |it: &&PlacedPodSet| {
            request.group.is_some() && it.pods.topology_request().group == request.group
        };
        let of_peers = all.iter().filter(is_peer).filter_map(kept_by).flatten();
        let near = Vec::from_iter(of_peers.chain(leaves.clone()).map(|it| it.0));
        let Some(narrowest) = common_ancestor(domains, &near) else {
            let demand = Demand {
                flavor: pod_set.flavor.clone(),
                pod_sets: vec![(pods, lost)],
            };
            return Some(self.place_one(&demand)?.pop()?.1);
        };

        let mut left = i64::from(lost);
        let mut add = |leaves: &mut Leaves, domain: Domain, count: i64, layers: usize| {
            let shape = Shape::new(self.table, domains, pods, &request.slices[layers..]);
            let picks = self.fill(domains, domain, &shape, count, &request.constraint)?;
            self.take(domains, &shape, &picks);
            leaves.extend(picks.iter().map(|(at, pods)| (domains.leaf_of(*at), *pods)));
            Some(())
        };
        // Each broken slice is completed where it is, the narrowest first.
        for (index, layer) in request.slices.iter().enumerate().rev() {
            let (depth, size) = (
                domains.topology.depth_of(&layer.level)?,
                i64::from(layer.size.max(1)),
            );
            let mut totals = BTreeMap::<Domain, i64>::new();
            for (leaf, count) in &leaves {
                *totals.entry(domains.ancestor(*leaf, depth)).or_default() += count;
            }
            for (domain, total) in totals {
                let missing = (-total).rem_euclid(size).min(left);
                if missing > 0 {
                    add(&mut leaves, domain, missing, index + 1)?;
                    left -= missing;
                }
            }
        }
        if left > 0 {
            let widest = match &request.constraint {
                Constraint::Required(level) => domains.topology.depth_of(level)?,
                _ => ROOT.0,
            };
            let outwards = std::iter::successors(Some(narrowest), |it| domains.parent(*it));
            outwards
                .take_while(|it| it.0 >= widest)
                .find_map(|domain| add(&mut leaves, domain, left, 0))?;
        }
        Some(Arc::new(domains.assignment(leaves)))
    }
}
