//! The object, or objects, that a step is about.

use std::{fmt, rc::Rc};

use serde_json::Value;

use super::args::Args;
use super::args::{self, ParseError, require_among};
use crate::world::{Assertion, DelayedPart, ScenarioCluster, StepError, View, World};
use kueue_conformance_checks::{Kind, Object, history::State, job_kind, key, kind, kubernetes};

#[derive(Clone)]
pub struct Subject {
    pub kind: Kind,
    pub worker: Option<String>,
    pub name: String,
    pick: Pick,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Pick {
    /// `Job "a"`
    Named,
    /// `the Workload of "a"`: the newest.
    The,
    Every,
    Some,
    /// `pod 2 of "a"`: the newest with that completion index.
    Index(u64),
}

pub fn parse_kind(name: &str) -> Result<Kind, ParseError> {
    let names: Vec<_> = kind::all().iter().map(|kind| kind.name).collect();
    require_among("unknown kind", name, &names)?;
    Kind::named(name).ok_or_else(|| ParseError(name.to_owned()))
}

impl Subject {
    pub fn parse(text: &str, args: &mut Args) -> Result<Self, ParseError> {
        let mut parts = text.split('"');
        let (head, name) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let worker = parts.nth(1).map(str::to_owned);
        let (pick, kind) = match head.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["pod", index, "of"] => (Pick::Index(args::parse(index)?), "pod"),
            ["the", kind, "of"] => (Pick::The, *kind),
            ["every", kind, "of"] => (Pick::Every, *kind),
            ["some", kind, "of"] => (Pick::Some, *kind),
            _ => (Pick::Named, head.trim()),
        };
        let kind = if kind == "pod" {
            kind::POD
        } else {
            args.kind(kind)?
        };
        args.require_worker(worker.as_deref())?;
        args.needs.kinds.insert(kind);
        match pick {
            Pick::Named if kind == kind::NODE && args.needs.has_fleet() => {
                args.require_created(kind, name)?
            }
            Pick::Named if [kind::NODE, kind::CLUSTER_ROLE].contains(&kind) => {}
            Pick::Named => args.require_created(kind, name)?,
            _ => args.require_descendant(kind, name)?,
        }
        if let Pick::Index(index) = pick {
            args.may_have_index(name, index)?;
        }
        Ok(Self {
            kind,
            worker,
            name: key::normal(name).to_owned(),
            pick,
            text: text.to_owned(),
        })
    }

    /// Whether other scenarios on the cluster see the same object.
    pub fn is_shared(&self, args: &Args) -> bool {
        self.kind.isolation == kind::Isolation::Shared
            && !(self.kind == kind::NODE && args.needs.has_fleet())
    }

    pub fn find_in<'a>(&self, state: &'a State, view: &View) -> Vec<&'a Value> {
        let mut made = state.descendants(self.kind, &self.name);
        match self.pick {
            Pick::Named => state
                .get(self.kind, &view.scope.name(self.kind, &self.name))
                .into_iter()
                .collect(),
            Pick::The => made.pop().into_iter().collect(),
            Pick::Every | Pick::Some => made,
            Pick::Index(index) => made
                .into_iter()
                .rfind(|pod| pod.completion_index() == Some(index))
                .into_iter()
                .collect(),
        }
    }

    pub fn find<'a>(&self, view: &View<'a>) -> Vec<&'a Value> {
        self.find_in(view.state, view)
    }

    /// The matching objects. It fails if there are none, because `every` would then always pass.
    pub fn require<'a>(&self, view: &View<'a>) -> Result<Vec<&'a Value>, String> {
        Some(self.find(view))
            .filter(|found| !found.is_empty())
            .ok_or_else(|| format!("{self} does not exist"))
    }

    /// Whether `check` passes on the object, on every one, or on some, as the subject says.
    pub fn check_each(
        &self,
        objects: &[&Value],
        check: impl Fn(&Value) -> Result<(), String>,
    ) -> Result<(), String> {
        let failures: Vec<_> = objects
            .iter()
            .filter_map(|object| {
                check(object)
                    .err()
                    .map(|seen| format!("{}: {seen}", object.name()))
            })
            .collect();
        let is_met = if self.pick == Pick::Some {
            failures.len() < objects.len()
        } else {
            failures.is_empty() && !objects.is_empty()
        };
        if is_met {
            Ok(())
        } else {
            Err(failures.join("; "))
        }
    }

    /// Kubernetes creates pods and updates their job's status some time after the implementation
    /// has decided.
    pub fn delayed_part(&self) -> Option<DelayedPart> {
        let is_about_pods =
            self.kind == kind::POD || job_kind::with_workload().any(|it| it.kind == self.kind);
        is_about_pods.then(|| DelayedPart::Pods(self.name.clone()))
    }

    /// Whether all the pods exist that `every pod` is meant to cover.
    pub fn is_complete(&self, state: &State) -> bool {
        (self.pick, self.kind) != (Pick::Every, kind::POD)
            || kubernetes::pods_are_created(state, &self.name).is_ok()
    }

    /// An assertion about the objects that the subject stands for.
    pub fn assertion(
        &self,
        predicate: &str,
        check: impl Fn(&Value, &View) -> Result<(), String> + 'static,
    ) -> Assertion {
        let (subject, subject_to_wait_for) = (self.clone(), self.clone());
        let check = Rc::new(move |view: &View| {
            subject.check_each(&subject.require(view)?, |object| check(object, view))
        });
        let (again, all) = (check.clone(), self.clone());
        let assertion = Assertion::new(
            self.worker.clone(),
            format!("{self} {predicate}"),
            move |view| check(view),
        )
        .once_subject_exists(move |view| subject_to_wait_for.require(view).map(drop))
        .with_delayed_part(self.delayed_part());
        match self.pick {
            // `every` says that no object fails, and one that fails may not have been created yet.
            Pick::Every => assertion.with_absence(
                move |view| again(view),
                move |view| all.kind == kind::POD && all.is_complete(view.state),
            ),
            _ => assertion,
        }
    }

    /// Waits for the objects to exist, in order to act on them.
    pub async fn resolve<'a>(
        &self,
        world: &'a World,
    ) -> Result<(&'a ScenarioCluster, Vec<Value>), StepError> {
        let scoped = world.cluster_of(self.worker.as_deref())?;
        let mut objects = world
            .until(scoped, &format!("{self} exists"), |view| {
                Ok(self.require(view)?.into_iter().cloned().collect::<Vec<_>>())
            })
            .await?;
        if self.pick == Pick::Some {
            objects.truncate(1);
        }
        Ok((scoped, objects))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
