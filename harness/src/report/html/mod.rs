//! Renders `report.html`, a single page with no scripts and no external resources.

mod case;
mod coverage;
mod timeline;

use std::{collections::HashMap, path::Path};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Counts, Report, ScenarioResult, Standing, Status, standing::Support, terminal};
use crate::{exit::Exit, outcome::Upgrade, text::one_line};

/// How many cases are shown with their timeline and logs. The limit keeps the page small.
const MAX_ILLUSTRATED: usize = 200;

/// A scenario with its index in the report, which is used as its anchor.
type Numbered<'a> = (usize, &'a ScenarioResult<'a>);

impl Report {
    /// Renders the page. `out` is the report folder that holds the evidence.
    pub(super) fn to_html(&self, out: &Path) -> String {
        let scenarios = self.scenarios();
        let mut problems: Vec<_> = scenarios
            .iter()
            .enumerate()
            .filter(|(_, scenario)| is_problem(scenario))
            .collect();
        problems.sort_by_key(|(_, scenario)| std::cmp::Reverse(scenario.status()));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (one_line(&self.run.title())) ": Kueue conformance" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    (self.heading())
                    @if self.run.upgrades.is_empty() { (self.profile_table()) } @else { (self.upgrade_table()) }
                    @if !problems.is_empty() {
                        h2 { "What did not pass" }
                        @for (rank, (number, scenario)) in problems.into_iter().enumerate() {
                            (case::section(number, scenario, Some(out).filter(|_| rank < MAX_ILLUSTRATED), rank == 0))
                        }
                    }
                    (coverage::section(&self.results))
                    (grid(&scenarios))
                }
            }
        };
        page.into_string()
    }

    fn heading(&self) -> Markup {
        let verdict = match self.exit() {
            Exit::Conformant => Status::Passed,
            Exit::Failed => Status::Failed,
            Exit::BadInput | Exit::NoVerdict => Status::NoVerdict,
        };
        let run = &self.run;
        html! {
            h1 class=(class(verdict)) { (terminal::conclusion(self)) }
            dl {
                @if let Some(cause) = self.why_no_verdict() { dt { "Incomplete" } dd { (one_line(&cause)) } }
                @if let Some(why) = self.unmet_requirement() { dt { "Required" } dd { (one_line(&why)) } }
                dt { "Target" } dd { (one_line(&run.title())) }
                @for changed in &run.overrides { dt { "Overridden" } dd { (one_line(&changed.to_string())) } }
                @for (defect, cause) in &run.tolerated_defects { dt { "Tolerated" } dd { code { (one_line(defect)) } ": " (one_line(cause)) } }
                @for suite in self.suites() { dt { (one_line(&suite.name())) } dd { (Counts::of(&suite.scenarios)) } }
                dt { "Suite" } dd { (one_line(&run.suite.version)) " " code { (one_line(&run.suite.digest)) } }
                dt { "Started" } dd { (self.started.strftime("%Y-%m-%d %H:%M UTC")) ", and took " (self.duration.as_secs()) " s" }
                @for command in &run.repeat_with { dt { "To repeat it" } dd { code { (one_line(command)) } } }
            }
        }
    }

    fn upgrade_table(&self) -> Markup {
        html! {
            h2 { "Upgrades" }
            table {
                tr { @for column in Upgrade::COLUMNS { th { (column) } } }
                @for upgrade in &self.run.upgrades { tr { @for cell in upgrade.cells() { td { (one_line(&cell)) } } } }
            }
        }
    }

    fn profile_table(&self) -> Markup {
        let (results, versions) = (self.profiles(), self.versions());
        let cell = |name: &str, version: &str| {
            let result = results
                .iter()
                .find(|result| result.profile == name && result.kubernetes == version)?;
            let status = match result.standing {
                Standing::Conformant => Status::Passed,
                Standing::Partial => Status::ExpectedFailure,
                Standing::NotConformant => Status::Failed,
            };
            let lacking = result
                .capabilities
                .iter()
                .filter(|(_, support)| **support != Support::Passed);
            let lacking: Vec<_> = lacking.map(|(name, _)| one_line(name)).collect();
            Some(html! {
                span class={ "badge " (class(status)) } title={ "Required: " (result.required) } { (result.standing) }
                @if !lacking.is_empty() && result.standing != Standing::NotConformant { small { " without " (lacking.join(", ")) } }
                @if !result.deviations.is_empty() {
                    details {
                        summary { small { "Known deviations: " (result.deviations.len()) } }
                        ul { @for it in &result.deviations { li { code { (one_line(&it.scenario)) } " " small { (it.reason) } } } }
                    }
                }
            })
        };
        html! {
            h2 { "Profiles" }
            @if results.is_empty() {
                p { "This run claims no profile" @if let Some(why) = self.run.why_no_claim() { ": " (one_line(&why)) } "." }
            } @else {
                table {
                    tr { th { "Profile" } @for version in &versions { th { (one_line(version)) } } }
                    @for name in self.profile_names() {
                        tr { td { (one_line(name)) } @for version in &versions { td { (cell(name, version).unwrap_or_default()) } } }
                    }
                }
            }
        }
    }
}

fn is_problem(scenario: &ScenarioResult) -> bool {
    scenario.status() > Status::Passed
}

fn class(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Failed | Status::Flaky => "failed",
        Status::ExpectedFailure => "expected",
        Status::Skipped => "skipped",
        Status::NoVerdict => "unknown",
    }
}

fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (class(status)) } { (status.word()) } }
}

/// Groups by `key`, in the order of first appearance.
fn grouped<'a>(
    scenarios: impl IntoIterator<Item = Numbered<'a>>,
    key: fn(&'a crate::outcome::Case) -> &'a str,
) -> Vec<(&'a str, Vec<Numbered<'a>>)> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for scenario in scenarios {
        let key = key(&scenario.1.worst.case);
        let position = *positions.entry(key).or_insert(groups.len());
        if position == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[position].1.push(scenario);
    }
    groups
}

fn grid(scenarios: &[ScenarioResult]) -> Markup {
    let versions = grouped(scenarios.iter().enumerate(), |case| &case.kubernetes);
    let cell = |(number, scenario): &Numbered| {
        html! {
            @if is_problem(scenario) {
                a href={ "#case-" (number) } { (badge(scenario.status())) }
            } @else if scenario.status() == Status::Skipped {
                details { summary { (badge(Status::Skipped)) } small { (scenario.headline()) } }
            } @else {
                (badge(Status::Passed))
            }
        }
    };
    html! {
        h2 { "Scenarios" }
        table.grid {
            thead { tr { th { "Scenario" } @for (version, _) in &versions { th { (one_line(version)) } } } }
            @for (area, members) in grouped(scenarios.iter().enumerate(), |case| &case.area) {
                tr.area { th colspan=(versions.len() + 1) { (one_line(area)) } }
                @for (id, row) in grouped(members, |case| &case.id) {
                    tr {
                        td { code { (one_line(id)) } br; small { (one_line(&row[0].1.worst.case.name)) } }
                        @for (version, _) in &versions {
                            td { @if let Some(found) = row.iter().find(|(_, scenario)| scenario.worst.case.kubernetes == *version) { (cell(found)) } }
                        }
                    }
                }
            }
        }
    }
}
