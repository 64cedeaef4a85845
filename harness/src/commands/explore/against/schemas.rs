//! Dry-runs unusual objects on two targets, and compares what they refuse and default.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{
    Difference,
    facts::{first_difference, of_field},
    mutations::Mutation,
};
use crate::{
    client::{ApiError, Write},
    commands::explore::plan::{Operation, OperationKind, Plan},
    run::StepRunner,
    steps::Step,
    suite::draft::DraftStep,
    world::{StepError, World},
};

/// The `spec` that would be stored, or the message of the refusal.
pub type Answer = Result<Value, String>;

/// Runs the step that creates the first object as a dry run of them all.
pub struct DryRuns {
    pub mutations: Rc<[Mutation]>,
    pub answers: RefCell<Vec<Answer>>,
}

impl StepRunner for DryRuns {
    fn perform<'a>(
        &'a self,
        index: usize,
        _: &'a Step,
        world: &'a mut World,
    ) -> LocalBoxFuture<'a, Result<(), StepError>> {
        Box::pin(async move {
            let scoped = world.main()?;
            for Mutation { kind, object, .. } in self.mutations.iter().filter(|_| index == 0) {
                let shorten = |text: &str| scoped.scope.shorten(text);
                let answer = match scoped.submit(Write::DryRun, *kind, object.clone()).await {
                    Ok(stored) => Ok(serde_json::from_str(&shorten(&stored["spec"].to_string()))
                        .unwrap_or_default()),
                    Err(ApiError::Refused {
                        code: 400 | 403 | 422,
                        message,
                        ..
                    }) => Err(shorten(&message)),
                    Err(error) => return Err(error.into()),
                };
                self.answers.borrow_mut().push(answer);
            }
            Ok(())
        })
    }
}

/// A plan that only creates the object.
pub fn plan(mutation: &Mutation) -> Plan {
    let line = DraftStep::create(std::slice::from_ref(&mutation.object));
    Plan(vec![Operation::new("create", OperationKind::Request, line)])
}

/// The first difference in each field, by its facet.
pub fn differences(
    mutations: &[Mutation],
    ours: &[Answer],
    theirs: &[Answer],
) -> Vec<(Plan, Difference)> {
    let mut found = BTreeMap::new();
    for (mutation, answers) in mutations.iter().zip(ours.iter().zip(theirs)) {
        let (plan, kind) = (plan(mutation), mutation.kind.name);
        let difference = match answers {
            (Ok(ours), Ok(theirs)) => first_difference("spec", ours, theirs).map(|found| {
                let fields = found
                    .0
                    .split('.')
                    .skip(1)
                    .filter_map(|it| it.split('[').next());
                let facet = Vec::from_iter(["default", kind].into_iter().chain(fields)).join(".");
                of_field(
                    &facet.replace(['/', ']'], ""),
                    &format!("{kind} \"sample\""),
                    found,
                )
            }),
            (ours, theirs) => {
                let [ours, theirs] = [ours, theirs].map(|it| it.as_ref().err().map(String::as_str));
                let facet = [
                    &["refusal".to_owned(), kind.to_owned()],
                    &mutation.fields[..],
                ]
                .concat()
                .join(".");
                Difference::of_answers(&plan.0[0].line, ours, theirs)
                    .map(|it| Difference { facet, ..it })
            }
        };
        if let Some(difference) = difference {
            found
                .entry(difference.facet.clone())
                .or_insert((plan, difference));
        }
    }
    found.into_values().collect()
}
