//! Shows which features have met in the plans of an exploration.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use crate::{outcome::CaseResult, report::COVERS, text::one_line};

/// The table grows with the square of this, and a feature file may have any tags.
const MAX_FEATURES: usize = 80;

pub fn section(results: &[CaseResult]) -> Markup {
    let plans = results.iter().map(|it| {
        it.case
            .tags
            .iter()
            .filter_map(|tag| tag.strip_prefix(COVERS))
    });
    let features = Vec::from_iter(
        BTreeSet::from_iter(plans.clone().flatten())
            .into_iter()
            .take(MAX_FEATURES),
    );
    let mut meetings = BTreeMap::<_, usize>::new();
    for plan in plans.map(|plan| Vec::from_iter(plan.filter(|it| features.contains(it)))) {
        for pair in plan
            .iter()
            .flat_map(|one| plan.iter().map(move |other| (*one, *other)))
        {
            *meetings.entry(pair).or_default() += 1;
        }
    }
    html! {
        @if !features.is_empty() {
            h2 { "Coverage" }
            p { "How many plans used both features. The last cell of a row counts all plans with that feature." }
            table.coverage {
                @for (at, one) in features.iter().enumerate() {
                    tr {
                        @for other in &features[..=at] {
                            @let count = meetings.get(&(*one, *other));
                            td.passed[count.is_some()] title={ (one_line(one)) " with " (one_line(other)) } { (count.unwrap_or(&0)) }
                        }
                        th colspan=(features.len() - at + 1) { (one_line(one)) }
                    }
                }
            }
        }
    }
}
