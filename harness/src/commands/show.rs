//! The `show` command, which prints a built-in scenario as a feature file that can be run.

use cucumber::gherkin::{Step, StepType};

use super::CommandError;
use crate::{
    run::Bundle,
    suite::draft::{Draft, DraftStep, Keyword},
    text,
};

/// The scenario with its background. The id of an outline stands for all its rows.
pub fn show(id: &str, bundle: &Bundle) -> Result<String, CommandError> {
    let scenarios = bundle.suite(&[])?.scenarios;
    let tag = format!("id.{}", id.trim().trim_start_matches("@id."));
    let mut page = String::new();
    for scenario in scenarios.iter().filter(|it| it.tags.contains(&tag)) {
        let others = scenario.tags.iter().filter(|it| !it.starts_with("id."));
        let promise = scenario
            .promised_by
            .iter()
            .map(|it| format!("Promised by {it}"));
        let draft = Draft {
            feature: scenario.feature.clone(),
            comments: [format!("{}:{}", scenario.file, scenario.line)]
                .into_iter()
                .chain(promise)
                .collect(),
            tags: [format!("id.{}", scenario.id)]
                .into_iter()
                .chain(others.cloned())
                .collect(),
            scenario: scenario.name.clone(),
            steps: scenario.steps.iter().map(draft_of).collect(),
        };
        page += &match page.is_empty() {
            true => draft.text(),
            false => format!("\n{}", draft.scenario_text()),
        };
    }
    if !page.is_empty() {
        return Ok(page);
    }
    let nearest = text::nearest(id, scenarios.iter().map(|it| &it.id));
    Err(CommandError::UnknownScenario {
        id: id.to_owned(),
        hint: nearest.map_or("`list` prints them".to_owned(), |it| {
            format!("did you mean `{it}`?")
        }),
    })
}

fn draft_of(step: &Step) -> (Keyword, DraftStep) {
    let keyword = match step.ty {
        StepType::Given => Keyword::Given,
        StepType::When => Keyword::When,
        StepType::Then => Keyword::Then,
    };
    let escaped = |cell: &String| {
        cell.replace('\\', "\\\\")
            .replace('|', "\\|")
            .replace('\n', "\\n")
    };
    let rows = step.table.iter().flat_map(|table| &table.rows);
    let lines = step.docstring.iter().flat_map(|text| text.lines());
    let draft = DraftStep {
        text: step.value.clone(),
        table: rows.map(|row| row.iter().map(escaped).collect()).collect(),
        doc: lines.map(str::to_owned).collect(),
    };
    (keyword, draft)
}
