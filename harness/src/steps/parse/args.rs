//! A step's arguments, taken from left to right.

use std::{collections::VecDeque, fmt, path::PathBuf, str::FromStr, time::Duration};

use cucumber::gherkin;
use serde_json::Value;

use super::{bound::Bound, subject::Subject, table::Table};
use crate::{
    requirements::Requirements,
    steps::{
        StepDefinition,
        lint::{FieldUse, Mentions},
    },
    text,
    util::{version::VersionSpec, yaml},
    world::{Timing, approver::PROVISIONING},
};
use kueue_conformance_checks::{
    JobKind, Kind, Object, items, job_kind, key, kind, quantity::Quantity,
};

/// What is wrong with a step, as a message for its author. Any error converts into it.
#[derive(Debug)]
pub struct ParseError(pub String);

impl<E: std::error::Error> From<E> for ParseError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub struct Args<'a> {
    /// The arguments that have not been taken yet. An optional one that was left out is empty.
    captures: VecDeque<&'a str>,
    table: Option<&'a gherkin::Table>,
    doc_string: Option<&'a str>,
    pub needs: &'a mut Requirements,
    pub mentions: &'a mut Mentions,
    /// The paths that the step uses.
    pub fields: Vec<FieldUse>,
}

impl<'a> Args<'a> {
    pub fn new(
        definition: &StepDefinition,
        step: &'a gherkin::Step,
        needs: &'a mut Requirements,
        mentions: &'a mut Mentions,
    ) -> Self {
        let found = definition.regex.captures(&step.value);
        let captures = found
            .iter()
            .flat_map(|found| found.iter().skip(1))
            .map(|capture| capture.map_or("", |capture| capture.as_str()));
        Self {
            captures: captures.collect(),
            table: step.table.as_ref(),
            doc_string: step.docstring.as_deref(),
            needs,
            mentions,
            fields: Vec::new(),
        }
    }

    /// Refuses a table or doc string that the step did not read, because it would never be checked.
    pub fn finish(self) -> Result<Vec<FieldUse>, ParseError> {
        match (self.table, self.doc_string) {
            (Some(_), _) => Err(ParseError("this step takes no table".to_owned())),
            (_, Some(_)) => Err(ParseError("this step takes no doc string".to_owned())),
            _ => Ok(self.fields),
        }
    }

    pub fn text(&mut self) -> String {
        self.captures.pop_front().unwrap_or_default().to_owned()
    }

    pub fn optional_text(&mut self) -> Option<String> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    pub fn optional<T>(
        &mut self,
        take: impl FnOnce(&mut Self) -> Result<T, ParseError>,
    ) -> Result<Option<T>, ParseError> {
        if self
            .captures
            .front()
            .is_some_and(|capture| !capture.is_empty())
        {
            return take(self).map(Some);
        }
        self.captures.pop_front();
        Ok(None)
    }

    pub fn count(&mut self) -> Result<usize, ParseError> {
        parse(&self.text())
    }

    /// Takes an optional `at least` or `at most`.
    pub fn bound(&mut self) -> Bound {
        Bound::of(&self.text())
    }

    /// Takes the path of a file or folder, which starts from the feature file's folder.
    pub fn path(&mut self) -> PathBuf {
        let path = self.text();
        self.mentions.file.with_file_name(path)
    }

    pub fn version(&mut self) -> Result<VersionSpec, ParseError> {
        let version = self.text().parse()?;
        self.needs.versions.push(version);
        Ok(version)
    }

    pub fn duration(&mut self) -> Result<Duration, ParseError> {
        duration(&self.text())
    }

    /// Takes amounts such as `3 cpu and 4Gi memory`, as pairs of resource and quantity.
    pub fn amounts(&mut self) -> Result<Vec<(String, String)>, ParseError> {
        let amount = |text: &str| {
            let (quantity, resource) = text.split_once(' ').unwrap_or((text, ""));
            quantity.parse::<Quantity>()?;
            if !super::table::is_resource(resource) {
                return Err(ParseError(format!(
                    "`{resource}` is not a resource such as cpu, memory or example.com/gpu"
                )));
            }
            Ok((resource.to_owned(), quantity.to_owned()))
        };
        self.text().split(" and ").map(amount).collect()
    }

    /// Takes the name of an object that an earlier step creates.
    pub fn known(&mut self, kind: Kind) -> Result<String, ParseError> {
        let name = self.text();
        self.require_created(kind, &name)?;
        Ok(name)
    }

    pub fn job(&mut self) -> Result<String, ParseError> {
        self.known(kind::JOB)
    }

    /// Takes the name of a job of any kind that gets a Workload.
    pub(crate) fn any_job(&mut self) -> Result<(&'static JobKind, String), ParseError> {
        let name = key::normal(&self.text()).to_owned();
        let created = self.mentions.created.iter();
        let jobs = Vec::from_iter(created.filter_map(|(kind, name)| {
            Some((
                JobKind::of(*kind).filter(|it| it.workload_prefix.is_some())?,
                name.as_str(),
            ))
        }));
        require_among(
            "no earlier step creates a job called",
            &name,
            &Vec::from_iter(jobs.iter().map(|it| it.1)),
        )?;
        match jobs.iter().filter(|it| it.1 == name).collect::<Vec<_>>()[..] {
            [(job_kind, _)] => Ok((*job_kind, name)),
            _ => Err(ParseError(format!(
                "jobs of several kinds are called `{name}`"
            ))),
        }
    }

    /// Takes an optional ` on worker "name"`.
    pub fn worker(&mut self) -> Result<Option<String>, ParseError> {
        let worker = self.optional_text();
        self.require_worker(worker.as_deref())?;
        Ok(worker)
    }

    pub fn subject(&mut self) -> Result<Subject, ParseError> {
        Subject::parse(&self.text(), self)
    }

    pub fn timing(&mut self) -> Result<Timing, ParseError> {
        let text = self.text();
        Ok(match text.split_once(' ') {
            Some(("within", limit)) => Timing::Within(Some(duration(limit)?)),
            Some(("for", length)) => Timing::For(duration(length)?),
            Some(("after", rest)) => {
                Timing::NotBefore(duration(rest.trim_start_matches("at least "))?)
            }
            Some(("all", _)) => Timing::AllAlong,
            Some(_) => Timing::FromNowOn,
            None => Timing::Within(None),
        })
    }

    pub fn table(&mut self) -> Result<Table, ParseError> {
        self.table
            .take()
            .map(|table| Table(table.rows.clone()))
            .ok_or_else(|| ParseError("this step needs a table".to_owned()))
    }

    pub fn doc_string(&mut self) -> Result<String, ParseError> {
        let text = self.doc_string.take().map(str::to_owned);
        text.ok_or_else(|| ParseError("this step needs a doc string".to_owned()))
    }

    /// Takes the YAML documents in the step's doc string. There must be at least one.
    pub fn documents(&mut self) -> Result<Vec<Value>, ParseError> {
        mappings(self.doc_string.take().unwrap_or_default())
    }
}

pub fn mappings(doc_string: &str) -> Result<Vec<Value>, ParseError> {
    let documents = yaml::documents(doc_string)?;
    if documents.is_empty() || !documents.iter().all(Value::is_object) {
        return Err(ParseError(
            "this step needs a doc string with a YAML mapping".to_owned(),
        ));
    }
    Ok(documents)
}

impl Args<'_> {
    pub(crate) fn creates(&mut self, kind: Kind, name: &str) {
        self.needs.kinds.insert(kind);
        // A job's pods are traced to it through its children.
        let children = JobKind::of(kind).map(|it| it.children);
        self.needs.kinds.extend(children.unwrap_or_default());
        self.mentions
            .created
            .insert((kind, key::normal(name).to_owned()));
        if kind == kind::NAMESPACE {
            self.needs.namespaces.insert(name.to_owned());
        }
    }

    /// Records that a custom job needs its CRDs and its integration, and returns whether it is one.
    pub(crate) fn sends(&mut self, kind: Kind) -> bool {
        let Some((job_kind, operator)) = job_kind::operated().find(|(it, _)| it.kind == kind)
        else {
            return false;
        };
        self.needs
            .kinds
            .extend(operator.related.iter().chain([&kind]));
        self.needs.frameworks.insert(job_kind.framework);
        true
    }

    /// Records an object that the step creates, with its fields.
    pub(crate) fn writes(&mut self, kind: Kind, object: &Value) {
        let kind = Kind::named(kind.name).unwrap_or(kind);
        self.creates(kind, &object.key());
        self.mentions.write(kind, &object.key(), object);
        let is_custom = self.sends(kind);
        for wrapped in items(&object["spec"]["components"])
            .iter()
            .map(|it| &it["template"])
        {
            if let Some(kind) = Kind::named(wrapped["kind"].text()).filter(|_| is_custom) {
                self.creates(kind, &object.sibling(wrapped.name()));
            }
        }
        if object["spec"]["topologyName"].is_string() {
            self.needs.kinds.insert(kind::TOPOLOGY);
        }
        // Such a check is active only where the cluster has ProvisioningRequests.
        if object["spec"]["controllerName"] == PROVISIONING {
            self.needs.kinds.insert(kind::PROVISIONING_REQUEST);
        }
    }

    /// Requires that an earlier step creates the object. With a misspelt name, a negative assertion
    /// would always pass.
    pub(crate) fn require_created(&self, kind: Kind, name: &str) -> Result<(), ParseError> {
        let names: Vec<_> = self
            .mentions
            .created
            .iter()
            .filter(|(of, _)| *of == kind)
            .map(|(_, name)| name.as_str())
            .collect();
        require_among(
            &format!("no earlier step creates a {} called", kind.name),
            key::normal(name),
            &names,
        )
    }

    pub(crate) fn require_worker(&self, worker: Option<&str>) -> Result<(), ParseError> {
        let names: Vec<_> = self
            .needs
            .workers
            .iter()
            .map(|worker| worker.name.as_str())
            .collect();
        worker.map_or(Ok(()), |worker| {
            require_among("no earlier step sets up a worker called", worker, &names)
        })
    }
}

pub fn require_among(message: &str, word: &str, known: &[&str]) -> Result<(), ParseError> {
    if known.contains(&word) {
        return Ok(());
    }
    let hint = text::nearest(word, known.iter().copied())
        .map(|nearest| format!("; the nearest is `{nearest}`"));
    Err(ParseError(format!(
        "{message} `{word}`{}",
        hint.unwrap_or_default()
    )))
}

pub fn parse<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<T, ParseError> {
    text.parse()
        .map_err(|error| ParseError(format!("`{text}`: {error}")))
}

fn duration(text: &str) -> Result<Duration, ParseError> {
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
    let duration = humantime::parse_duration(&text.replace(' ', ""))
        .ok()
        .filter(|duration| *duration <= LONGEST);
    duration.ok_or_else(|| {
        ParseError(format!(
            "`{text}` is not a duration of up to a day, such as 5 seconds or 10 minutes"
        ))
    })
}
