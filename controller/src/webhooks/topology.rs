//! Validation of what pod templates and pod sets ask of a topology.

use std::collections::{BTreeMap, BTreeSet};

use super::{FieldErrors, any_job::annotation_path};
use crate::api::{
    SliceConstraint, StringMap, TopologyRequest,
    names::{
        POD_SET_GROUP_ANNOTATION as GROUP, PREFERRED_TOPOLOGY, REQUIRED_TOPOLOGY,
        SLICE_CONSTRAINTS, SLICE_SIZE, SLICE_TOPOLOGY, TOPOLOGY_MODES, UNCONSTRAINED_TOPOLOGY,
    },
    syntax,
};

const MAX_LAYERS: usize = 3;

pub struct Template {
    /// The start of the field paths in it.
    path: String,
    annotations: StringMap,
    /// It is 0 if the number of pods is not known.
    count: i32,
}

impl Template {
    pub fn new(path: impl Into<String>, annotations: StringMap, count: i32) -> Self {
        Self {
            path: path.into(),
            annotations,
            count,
        }
    }

    fn path_of(&self, key: &str) -> String {
        format!("{}{}", self.path, annotation_path(key))
    }

    fn get(&self, key: &str) -> Option<&String> {
        self.annotations.get(key)
    }

    fn level(&self) -> [Option<&String>; 2] {
        [self.get(REQUIRED_TOPOLOGY), self.get(PREFERRED_TOPOLOGY)]
    }

    fn validate(&self, errors: &mut FieldErrors) {
        if TOPOLOGY_MODES.iter().filter_map(|it| self.get(it)).count() > 1 {
            let why = format!(
                "must not contain more than one topology annotation: {}",
                TOPOLOGY_MODES.join(", ")
            );
            errors.forbidden(format_args!("{}metadata.annotations", self.path), why);
        }
        for key in [REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, SLICE_TOPOLOGY] {
            self.get(key)
                .into_iter()
                .for_each(|level| errors.qualified_name(self.path_of(key), level));
        }
        if let Some(text) = self
            .get(UNCONSTRAINED_TOPOLOGY)
            .filter(|it| syntax::parse_bool(it).is_none())
        {
            errors.invalid(
                self.path_of(UNCONSTRAINED_TOPOLOGY),
                text,
                "must be true or false",
            );
        }
        let exclusive = [
            (GROUP, SLICE_TOPOLOGY),
            (GROUP, SLICE_SIZE),
            (SLICE_CONSTRAINTS, GROUP),
            (SLICE_CONSTRAINTS, SLICE_TOPOLOGY),
            (SLICE_CONSTRAINTS, SLICE_SIZE),
        ];
        for (key, other) in exclusive
            .into_iter()
            .filter(|(key, other)| self.get(key).and(self.get(other)).is_some())
        {
            errors.forbidden(
                self.path_of(key),
                format_args!("cannot be combined with {other}"),
            );
        }
        self.validate_slices(errors);
        self.validate_layers(errors);
        let Some(group) = self.get(GROUP) else { return };
        if group.parse::<u64>().is_ok() {
            errors.invalid(self.path_of(GROUP), group, "must not be a number");
        }
        if self.level() == [None, None] {
            errors.forbidden(
                self.path_of(GROUP),
                format_args!("needs {REQUIRED_TOPOLOGY} or {PREFERRED_TOPOLOGY}"),
            );
        }
    }

    fn validate_slices(&self, errors: &mut FieldErrors) {
        let path = self.path_of(SLICE_SIZE);
        match (self.get(SLICE_TOPOLOGY), self.get(SLICE_SIZE)) {
            (None, None) => {}
            (Some(_), None) => errors.required(path, format_args!("with {SLICE_TOPOLOGY}")),
            (None, Some(_)) => errors.forbidden(path, format_args!("needs {SLICE_TOPOLOGY}")),
            (Some(_), Some(text)) => match text.parse() {
                Ok(size) => divides(errors, &path, size, self.count),
                Err(_) => errors.invalid(path, text, "must be an integer"),
            },
        }
    }

    fn validate_layers(&self, errors: &mut FieldErrors) {
        let (path, Some(text)) = (self.path_of(SLICE_CONSTRAINTS), self.get(SLICE_CONSTRAINTS))
        else {
            return;
        };
        let layers: Vec<SliceConstraint> = serde_json::from_str(text).unwrap_or_default();
        if !(1..=MAX_LAYERS).contains(&layers.len()) {
            return errors.invalid(
                path,
                text,
                format_args!(
                    "must be a JSON array of 1 to {MAX_LAYERS} objects with a topology and a size"
                ),
            );
        }
        let (mut whole, mut levels) = (self.count, BTreeSet::new());
        for SliceConstraint { topology, size } in &layers {
            errors.qualified_name(&path, topology);
            if !levels.insert(topology) {
                errors.duplicate(&path, topology);
            }
            divides(errors, &path, *size, std::mem::replace(&mut whole, *size));
        }
    }
}

fn divides(errors: &mut FieldErrors, path: &str, size: i32, whole: i32) {
    if size < 1 {
        errors.invalid(path, size, "must be at least 1");
    } else if whole % size != 0 {
        errors.invalid(
            path,
            size,
            format_args!("must divide the {whole} pods into whole slices"),
        );
    }
}

fn groups(templates: &[Template]) -> impl Iterator<Item = (&String, Vec<&Template>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (name, template) in templates.iter().filter_map(|it| Some((it.get(GROUP)?, it))) {
        groups.entry(name).or_default().push(template);
    }
    groups.into_iter()
}

/// Checks all templates of one job.
pub fn validate(errors: &mut FieldErrors, templates: &[Template]) {
    templates.iter().for_each(|it| it.validate(errors));
    for (name, members) in groups(templates) {
        if let Some(other) = members.iter().find(|it| it.level() != members[0].level()) {
            let why = format!(
                "all its pod sets must have the same {REQUIRED_TOPOLOGY} or {PREFERRED_TOPOLOGY}"
            );
            errors.invalid(other.path_of(GROUP), name, why);
        }
    }
}

/// For the kinds in which a group is a leader and its workers.
pub fn require_pairs(errors: &mut FieldErrors, templates: &[Template]) {
    for (name, members) in groups(templates) {
        if members.len() != 2 || members.iter().all(|it| it.count != 1) {
            errors.invalid(
                members[0].path_of(GROUP),
                name,
                "a group must be exactly 2 pod sets, one of which has 1 pod",
            );
        }
    }
}

/// Checks the request of a Workload's pod set.
pub fn validate_request(errors: &mut FieldErrors, path: &str, request: &TopologyRequest) {
    let path = format!("{path}.topologyRequest.podSetSliceSize");
    match (
        &request.pod_set_slice_required_topology,
        request.pod_set_slice_size,
    ) {
        (None, None) => {}
        (Some(_), None) => errors.required(path, "with podSetSliceRequiredTopology"),
        (None, Some(_)) => errors.forbidden(path, "needs podSetSliceRequiredTopology"),
        (Some(_), Some(size)) => divides(errors, &path, size, 0),
    }
}
