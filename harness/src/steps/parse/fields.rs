//! Tables of field path and expected value.

use std::rc::Rc;

use serde_json::Value;

use super::{
    matcher::{Matcher, show},
    subject::Subject,
};
use crate::{
    steps::{Args, ParseError},
    world::{Assertion, DelayedPart, View},
};
use kueue_conformance_checks::{FieldPath, Kind, Object, Scope, invariants::books::Part, kind};

#[derive(Clone)]
pub struct Fields {
    pub wording: String,
    rows: Vec<(FieldPath, Matcher)>,
}

impl Fields {
    /// Parses the step's table. `kind` is the subject's kind, in the API version that is read.
    pub fn parse(args: &mut Args, kind: Kind, subject: &Subject) -> Result<Self, ParseError> {
        let (mut wording, mut rows) = (Vec::new(), Vec::new());
        for (path, cell) in args.table()?.pairs()? {
            let matcher = Matcher::parse(&path, &cell)?;
            args.expects_field(kind, subject, &path, &matcher)?;
            wording.push(format!("{path} = {cell}"));
            rows.push((path, matcher));
        }
        let wording = wording.join(", ");
        Ok(Self { wording, rows })
    }

    /// Checks every row. The error shows the values of the fields that differ.
    pub fn check(&self, object: &Value, scope: &Scope) -> Result<(), String> {
        let differing = self.rows.iter().filter_map(|(path, matcher)| {
            let actual = path.get(object, scope);
            (!matcher.accepts(actual, scope)).then(|| format!("{path} = {}", show(actual, scope)))
        });
        let seen: Vec<_> = differing.collect();
        if seen.is_empty() {
            Ok(())
        } else {
            Err(seen.join(", "))
        }
    }

    /// The rows that would pass on a field that nothing has written yet.
    pub fn absences(&self) -> Option<Self> {
        let mut part = self.clone();
        part.rows.retain(|(_, matcher)| matcher.accepts_nothing());
        (!part.rows.is_empty()).then_some(part)
    }

    pub fn are_all_absences(&self) -> bool {
        self.rows
            .iter()
            .all(|(_, matcher)| matcher.accepts_nothing())
    }

    /// Makes an assertion on unwritten fields wait until the controllers that would write them have
    /// run.
    pub fn confirmed(&self, subject: &Subject, assertion: Assertion) -> Assertion {
        let Some(absences) = self.absences().map(Rc::new) else {
            return assertion;
        };
        let delayed_part = absences.delayed_part(subject);
        let (looked_at, rows) = (subject.clone(), absences.clone());
        let check = move |view: &View| match looked_at.find(view).as_slice() {
            [] => Ok(()),
            found => looked_at.check_each(found, |object| rows.check(object, view.scope)),
        };
        // A queue's counts are written separately from admissions, so a drop to zero proves
        // nothing.
        let may_be_proven = !matches!(delayed_part, Some(DelayedPart::Counts(..)));
        let subject = subject.clone();
        let is_proven = move |view: &View| {
            let mut found = subject.find(view).into_iter();
            may_be_proven
                && subject.is_complete(view.state)
                && found.all(|object| absences.failed_earlier(object, view))
        };
        assertion
            .with_absence(check, is_proven)
            .with_delayed_part(delayed_part)
    }

    /// Whether the object has failed these rows and then passed them since the last action began,
    /// which proves that a write made them pass.
    fn failed_earlier(&self, object: &Value, view: &View) -> bool {
        let versions = view
            .past
            .iter()
            .rev()
            .filter(|it| it.object.uid() == object.uid())
            .skip_while(|it| self.check(&it.object, view.scope).is_err());
        for version in versions {
            if self.check(&version.object, view.scope).is_err() {
                return true;
            }
            if version.revision <= view.since {
                break;
            }
        }
        false
    }

    fn delayed_part(&self, subject: &Subject) -> Option<DelayedPart> {
        let statuses = self.rows.iter().filter(|(path, _)| path.root() == "status");
        let fields: Vec<_> = statuses
            .filter_map(|(path, _)| path.segments().get(1))
            .collect();
        let reads = |start: &str| fields.iter().any(|field| field.text().starts_with(start));
        let counts = |part| {
            Some(DelayedPart::Counts(
                subject.kind,
                subject.name.clone(),
                part,
            ))
        };
        match subject.kind {
            kind::CLUSTER_QUEUE | kind::LOCAL_QUEUE if reads("pendingWorkloads") => {
                counts(Part::Pending)
            }
            kind::CLUSTER_QUEUE | kind::LOCAL_QUEUE
                if ["reserving", "admitted", "flavorsR", "flavorsU"]
                    .into_iter()
                    .any(reads) =>
            {
                counts(Part::Reserving)
            }
            _ => subject.delayed_part(),
        }
    }
}
