//! Checks that a pod set gets the domain that it prefers, if one surely had room.

use std::collections::BTreeSet;

use super::{fit::Demand, is_waiting, window::replay};
use crate::{
    Object,
    history::Entry,
    items, kind,
    liveness::Context,
    topology::{self, node, placed_sets, room::Room},
};

pub fn preferences_are_met(context: &Context) -> Result<(), String> {
    replay(context, |window, _| {
        let (moment, state) = (window.moment, window.moment.state);
        let workload = moment
            .new_reservation()
            .filter(|it| items(&it["spec"]["podSets"]).len() == 1)?;
        let set = placed_sets(workload).next()?;
        let (level, flavor) = (set.request().preferred?, set.flavor(state)?);
        // The room that it saw is known only if no other was freed or taken meanwhile.
        let is_steady = |versions: &[&Entry]| {
            versions
                .iter()
                .all(|it| !is_waiting(&it.object) && it.revision <= window.start)
        };
        let mut recent = moment
            .past
            .iter()
            .rev()
            .take_while(|it| it.revision > window.start);
        if !window.others().all(is_steady)
            || recent.any(|it| [kind::POD, kind::NODE].contains(&it.kind))
        {
            return None;
        }
        let levels = topology::levels(state, flavor)?;
        let path = topology::path_to(&levels, level)?;
        let nodes = state
            .all(kind::NODE)
            .filter(|it| set.leaf_of(state, it).is_some());
        let domains = BTreeSet::from_iter(nodes.filter_map(|it| node::domain(it, path)));
        let demand = Demand::greatest(context.snapshot, state, workload)?.requiring(level);
        let room = Room::without(state, |it| it.uid() != workload.uid());
        (domains.len() > 1 && demand.has_room(&room, flavor)).then(|| {
            format!(
                "Workload {} prefers one {level} and was placed in {}, although one had room",
                workload.name(),
                domains.len()
            )
        })
    })
}
