//! Plays a scenario once for each custom job kind.

use cucumber::gherkin::Scenario;

use kueue_conformance_checks::{
    JobKind,
    job_kind::{self, Hold, Operator},
};

use crate::outcome::PROVISIONAL;

pub(super) const TAG: &str = "each-job-kind";
const PLACEHOLDER: &str = "<kind>";

type Filter = fn(&JobKind, &Operator) -> bool;

/// What may follow the tag, each after a dot.
const FILTERS: [(&str, Filter); 4] = [
    ("with-suspend", |kind, _| kind.hold != Hold::GatedPods),
    ("with-end", |kind, _| kind.can_end()),
    ("with-roles", |_, operator| operator.has_two_roles()),
    ("with-managed-by", |_, operator| {
        operator.managed_by.is_some()
    }),
];

/// The filters that a tag names. It is `None` for any other tag.
pub(super) fn filters(tag: &str) -> Option<Result<Vec<Filter>, String>> {
    let mut words = tag.split('.');
    words.next().filter(|it| *it == TAG)?;
    let named = |word: &str| {
        FILTERS
            .iter()
            .find(|(it, _)| *it == word)
            .map(|(_, filter)| *filter)
    };
    let known = words.map(named).collect::<Option<_>>();
    Some(known.ok_or_else(|| {
        format!(
            "what may follow is {}",
            FILTERS.map(|(it, _)| format!(".{it}")).join(", ")
        )
    }))
}

/// Each kind's turn with the end of its id, or `None` if the scenario has no such tag.
pub(super) fn turns(scenario: &Scenario) -> Option<Vec<(String, Scenario)>> {
    let filters = scenario.tags.iter().find_map(|tag| filters(tag)?.ok())?;
    let turn = |(job_kind, operator): (&JobKind, &Operator)| {
        let (mut turn, name) = (scenario.clone(), job_kind.kind.name);
        turn.name = format!("{} ({name})", scenario.name);
        for step in &mut turn.steps {
            let cells = step
                .table
                .iter_mut()
                .flat_map(|it| it.rows.iter_mut().flatten());
            for text in cells.chain(&mut step.docstring).chain([&mut step.value]) {
                *text = text.replace(PLACEHOLDER, name);
            }
        }
        let own = format!("{PROVISIONAL}.{}", name.to_lowercase());
        turn.tags
            .extend(scenario.tags.contains(&own).then(|| PROVISIONAL.to_owned()));
        turn.tags
            .retain(|tag| !tag.starts_with(TAG) && !tag.starts_with(&format!("{PROVISIONAL}.")));
        turn.tags
            .extend(operator.capability.map(|it| format!("needs.{it}")));
        // Kubernetes drops a scheduling gate before 1.27, and numbers a StatefulSet's pods from 1.28.
        turn.tags
            .extend((job_kind.hold == Hold::GatedPods).then(|| "kubernetes.min.1.28".to_owned()));
        (name.to_lowercase(), turn)
    };
    Some(
        job_kind::operated()
            .filter(|(kind, operator)| filters.iter().all(|it| it(kind, operator)))
            .map(turn)
            .collect(),
    )
}
