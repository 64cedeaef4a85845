//! Parses one feature file, expands its outlines and checks its scenarios.

use std::{collections::HashSet, path::Path};

use cucumber::{
    feature::Ext,
    gherkin::{self, Background, Examples, Feature, GherkinEnv, Step, StepType},
};

use super::{FileProblems, Scenario, Source, Vocabulary, job_kinds, layout, tags::Tag};
use crate::text;

const MAX_BYTES: usize = 1 << 20;
/// The parser's time grows with the square of this.
const MAX_LINES: usize = 5000;
const MAX_EXAMPLES: usize = 1000;
/// How much text one outline may expand to.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

pub fn is_too_large(text: &str) -> bool {
    text.len() > MAX_BYTES || text.lines().count() > MAX_LINES
}

#[derive(Default)]
pub(super) struct Loaded {
    pub scenarios: Vec<Scenario>,
    /// Every id in the file, with its line.
    pub ids: Vec<(String, usize)>,
    pub problems: FileProblems,
}

pub(super) fn load(source: &Source, vocabulary: &Vocabulary) -> Loaded {
    let text = text::normalise(&source.text);
    if is_too_large(&text) {
        let message = format!(
            "the file is over the limit of {} MiB or {MAX_LINES} lines; split it",
            MAX_BYTES >> 20
        );
        return Loaded {
            problems: vec![(1, message)],
            ..Loaded::default()
        };
    }
    let layout = layout::scan(&text, vocabulary);
    let mut loaded = match Feature::parse(layout.lines.join("\n"), GherkinEnv::default()) {
        Ok(feature) => {
            let loaded = Loaded::default();
            Loader {
                path: &source.path,
                lines: &layout.lines,
                vocabulary,
                feature: &feature,
                loaded,
            }
            .load()
        }
        Err(error) if layout.problems.is_empty() => {
            let problems = vec![(line_of(&error), "this is not valid Gherkin".to_owned())];
            Loaded {
                problems,
                ..Loaded::default()
            }
        }
        Err(_) => Loaded::default(),
    };
    let heading = text
        .lines()
        .map(str::trim)
        .take_while(|it| !it.starts_with("Scenario"));
    let page = heading
        .filter_map(|it| it.strip_prefix("Promised by "))
        .next();
    for scenario in &mut loaded.scenarios {
        scenario.promised_by = page.map(str::to_owned);
    }
    // Further problems on a line that `layout` has repaired would only be about the repair.
    let faulty: HashSet<_> = layout.problems.iter().map(|(line, _)| *line).collect();
    loaded.problems.retain(|(line, _)| !faulty.contains(line));
    loaded.problems.extend(layout.problems);
    loaded
}

/// The error's position is private, and shows only as "Error at LINE:COLUMN".
fn line_of(error: &gherkin::ParseError) -> usize {
    error
        .to_string()
        .split([' ', ':'])
        .find_map(|word| word.parse().ok())
        .unwrap_or(1)
}

/// What a scenario gets from its feature and rule.
#[derive(Clone, Default)]
struct Inherited {
    tags: Vec<String>,
    steps: Vec<Step>,
}

struct Loader<'a> {
    path: &'a str,
    lines: &'a [String],
    vocabulary: &'a Vocabulary,
    feature: &'a Feature,
    loaded: Loaded,
}

impl Loader<'_> {
    fn report(&mut self, line: usize, message: impl Into<String>) {
        self.loaded.problems.push((line, message.into()));
    }

    fn load(mut self) -> Loaded {
        let feature = self.feature;
        let line = feature.position.line;
        if feature.name.is_empty() {
            self.report(line, "the feature has no name");
        }
        if feature.scenarios.is_empty() && feature.rules.is_empty() {
            self.report(line, "the feature has no scenarios");
        }
        let from_feature = self.inherit(
            Inherited::default(),
            line,
            &feature.tags,
            feature.background.as_ref(),
        );
        for scenario in &feature.scenarios {
            self.scenario(scenario, &from_feature);
        }
        for rule in &feature.rules {
            if rule.scenarios.is_empty() {
                self.report(rule.position.line, "the rule has no scenarios");
            }
            let from_rule = self.inherit(
                from_feature.clone(),
                rule.position.line,
                &rule.tags,
                rule.background.as_ref(),
            );
            for scenario in &rule.scenarios {
                self.scenario(scenario, &from_rule);
            }
        }
        self.loaded
    }

    fn inherit(
        &mut self,
        mut inherited: Inherited,
        line: usize,
        tags: &[String],
        background: Option<&Background>,
    ) -> Inherited {
        self.refuse_ids(line, tags);
        inherited.tags.extend_from_slice(tags);
        if let Some(background) = background {
            if background.steps.is_empty() {
                self.report(background.position.line, "the background has no steps");
            }
            inherited.steps.extend_from_slice(&background.steps);
        }
        inherited
    }

    fn refuse_ids(&mut self, line: usize, tags: &[String]) {
        if tags.iter().any(|tag| tag.starts_with("id.")) {
            self.report(line, "an @id tag belongs on a scenario");
        }
        if tags.iter().any(|tag| tag.starts_with(job_kinds::TAG)) {
            self.report(line, format!("@{} belongs on a scenario", job_kinds::TAG));
        }
    }

    fn scenario(&mut self, scenario: &gherkin::Scenario, inherited: &Inherited) {
        let line = scenario.position.line;
        if scenario.name.is_empty() {
            self.report(line, "the scenario has no name");
        }
        let is_then = |step: &Step| step.ty == StepType::Then;
        match scenario.steps.last() {
            None => self.report(line, "the scenario has no steps"),
            Some(_) if !scenario.steps.iter().any(is_then) => {
                self.report(line, "the scenario has no `Then`, so it checks nothing");
            }
            Some(last) if !is_then(last) => {
                self.report(
                    last.position.line,
                    "a scenario ends with a `Then`: nothing checks what this step does",
                );
            }
            Some(_) => {}
        }
        let id = self.id(scenario);
        if let Some(turns) = job_kinds::turns(scenario) {
            if !scenario.examples.is_empty() {
                self.report(
                    line,
                    "a scenario that is played for each job kind takes no `Examples:`",
                );
            }
            for (kind, mut turn) in turns {
                let turn_id = format!("{}.{kind}", id.unwrap_or_default());
                self.loaded.ids.push((turn_id.clone(), line));
                turn.tags.push(format!("id.{turn_id}"));
                self.add(&turn, turn_id, line, inherited);
            }
        } else if !scenario.examples.is_empty() {
            self.outline(scenario, id, inherited);
        } else if scenario.keyword.contains(' ') {
            self.report(line, "the outline has no `Examples:`");
        } else {
            self.add(scenario, id.unwrap_or_default().to_owned(), line, inherited);
        }
    }

    fn id<'s>(&mut self, scenario: &'s gherkin::Scenario) -> Option<&'s str> {
        let line = scenario.position.line;
        let ids: Vec<_> = scenario
            .tags
            .iter()
            .filter_map(|tag| tag.strip_prefix("id."))
            .collect();
        match ids[..] {
            [id] => {
                self.loaded.ids.push((id.to_owned(), line));
                return Some(id);
            }
            [] => self.report(
                line,
                "the scenario needs a tag @id.NAME, which is its identity in reports",
            ),
            _ => self.report(line, "the scenario has more than one @id tag"),
        }
        None
    }

    fn outline(&mut self, outline: &gherkin::Scenario, id: Option<&str>, inherited: &Inherited) {
        let rows: Vec<_> = outline
            .examples
            .iter()
            .flat_map(|examples| self.rows(outline, examples))
            .collect();
        if let Some(problem) = over_limit(outline, rows.len()) {
            return self.report(outline.position.line, problem);
        }
        let alone = Feature::builder()
            .keyword(String::new())
            .name(String::new())
            .scenarios(vec![outline.clone()])
            .build();
        let expanded = match alone.expand_examples() {
            Ok(feature) => feature.scenarios,
            Err(error) => {
                return self.report(
                    error.pos.line,
                    format!("<{}> is not a column of the examples", error.name),
                );
            }
        };
        for (mut scenario, (line, first_cell)) in expanded.into_iter().zip(rows) {
            let slug = slug(first_cell);
            let row_id = format!("{}.{slug}", id.unwrap_or_default());
            if slug.is_empty() {
                self.report(line, "the first cell becomes part of the row's id, so it needs an ASCII letter or digit");
            } else if id.is_some() {
                self.loaded.ids.push((row_id.clone(), line));
            }
            if scenario.name == outline.name {
                scenario.name = format!("{} ({first_cell})", outline.name);
            }
            scenario.tags.push(format!("id.{row_id}"));
            self.add(&scenario, row_id, line, inherited);
        }
    }

    /// The line and first cell of each row of examples.
    fn rows<'e>(
        &mut self,
        outline: &gherkin::Scenario,
        examples: &'e Examples,
    ) -> Vec<(usize, &'e str)> {
        self.refuse_ids(examples.position.line, &examples.tags);
        let Some(table) = examples.table.as_ref().filter(|table| table.rows.len() > 1) else {
            self.report(
                examples.position.line,
                "`Examples:` needs a row of column names and at least one row of values",
            );
            return Vec::new();
        };
        let mut columns = HashSet::new();
        for (index, column) in table.rows.iter().take(1).flatten().enumerate() {
            let placeholder = format!("<{column}>");
            if !columns.insert(column) {
                self.report(
                    table.position.line,
                    format!("the column `{column}` is given twice"),
                );
            } else if index > 0 && !templates(outline).any(|text| text.contains(&placeholder)) {
                self.report(
                    table.position.line,
                    format!(
                        "nothing uses the column {placeholder}, so its values are never checked"
                    ),
                );
            }
        }
        let lines = (1..)
            .zip(self.lines)
            .skip(table.position.line)
            .filter(|(_, line)| line.starts_with('|'));
        let first_cells = table
            .rows
            .iter()
            .skip(1)
            .map(|row| row.first().map_or("", String::as_str));
        lines.map(|(number, _)| number).zip(first_cells).collect()
    }

    fn add(&mut self, parsed: &gherkin::Scenario, id: String, line: usize, inherited: &Inherited) {
        let mut steps = [&inherited.steps[..], &parsed.steps[..]].concat();
        for doc_string in steps.iter_mut().filter_map(|step| step.docstring.as_mut()) {
            // The parser starts a doc string with the end of its opening line.
            *doc_string = doc_string.trim_start_matches('\n').to_owned();
        }
        self.loaded
            .problems
            .extend((self.vocabulary.check)(&steps, self.path));
        let mut scenario = Scenario {
            id,
            name: parsed.name.clone(),
            feature: self.feature.name.clone(),
            promised_by: None,
            area: area(self.path),
            file: self.path.to_owned(),
            line,
            tags: Vec::new(),
            capabilities: Vec::new(),
            min_kubernetes: None,
            max_kubernetes: None,
            platform: false,
            slow: false,
            containers: false,
            steps,
        };
        for tag in inherited.tags.iter().chain(&parsed.tags) {
            apply(tag, &mut scenario, self.vocabulary);
        }
        if let Some((min, max)) = scenario
            .min_kubernetes
            .zip(scenario.max_kubernetes)
            .filter(|(min, max)| min > max)
        {
            self.report(
                line,
                format!("no Kubernetes version is at least {min} and at most {max}"),
            );
        }
        self.loaded.scenarios.push(scenario);
    }
}

fn apply(tag: &str, scenario: &mut Scenario, vocabulary: &Vocabulary) {
    if scenario.tags.iter().any(|known| known == tag) {
        return;
    }
    scenario.tags.push(tag.to_owned());
    match Tag::parse(tag, &vocabulary.capabilities) {
        Ok(Tag::Needs(capability)) => scenario.capabilities.push(capability.to_owned()),
        Ok(Tag::MinKubernetes(min)) => {
            scenario.min_kubernetes = scenario.min_kubernetes.max(Some(min))
        }
        Ok(Tag::MaxKubernetes(max)) => {
            scenario.max_kubernetes = Some(scenario.max_kubernetes.unwrap_or(max).min(max))
        }
        Ok(Tag::Platform) => scenario.platform = true,
        Ok(Tag::Slow) => scenario.slow = true,
        Ok(Tag::Containers) => scenario.containers = true,
        // `layout` has already reported an invalid tag, with its line.
        Ok(Tag::Id(_) | Tag::Free) | Err(_) => {}
    }
}

fn over_limit(outline: &gherkin::Scenario, rows: usize) -> Option<String> {
    if rows > MAX_EXAMPLES {
        return Some(format!(
            "the outline has more than the limit of {MAX_EXAMPLES} rows of examples"
        ));
    }
    let (bytes, placeholders) = templates(outline).fold((0, 0), |(bytes, count), text| {
        (bytes + text.len() + 1, count + text.matches('<').count())
    });
    let tables = outline
        .examples
        .iter()
        .filter_map(|examples| examples.table.as_ref());
    let widest = tables
        .flat_map(|table| table.rows.iter().flatten())
        .map(String::len)
        .max()
        .unwrap_or(0);
    (rows * (bytes + placeholders * widest) > MAX_EXPANDED_BYTES).then(|| {
        format!(
            "the outline expands to more than the limit of {} MiB",
            MAX_EXPANDED_BYTES >> 20
        )
    })
}

/// Every text of an outline in which placeholders are replaced.
fn templates(outline: &gherkin::Scenario) -> impl Iterator<Item = &String> {
    let of_steps = outline.steps.iter().flat_map(|step| {
        let cells = step
            .table
            .iter()
            .flat_map(|table| table.rows.iter().flatten());
        [&step.value]
            .into_iter()
            .chain(&step.docstring)
            .chain(cells)
    });
    of_steps.chain([&outline.name])
}

fn slug(cell: &str) -> String {
    let words = cell
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn area(path: &str) -> String {
    let folder = Path::new(path).parent().and_then(Path::file_name);
    folder.map_or("features".into(), |name| {
        name.to_string_lossy().into_owned()
    })
}
