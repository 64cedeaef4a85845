//! What a registered step is written with: its arguments, the cluster, and its result.

use std::time::Duration;

use kueue_conformance_checks::{Kind, Object};
use serde_json::Value;

use crate::{
    client::{ApiError, Deletion, Write},
    steps::{
        Effect,
        parse::args::{Args, ParseError},
    },
    world::{Assertion, ScenarioCluster, StepError, View, World},
};

/// The arguments of one step. Each call takes the next argument or choice of the pattern.
///
/// A step that has a table or doc string must take it, or the scenario is refused.
pub struct StepArgs<'a, 'b>(pub(super) &'a mut Args<'b>);

impl StepArgs<'_, '_> {
    /// Takes any argument as text, without its quotes. It is empty if it was optional and left out.
    pub fn text(&mut self) -> String {
        self.0.text()
    }

    /// Takes a `{count}`.
    pub fn count(&mut self) -> Result<usize, ParseError> {
        self.0.count()
    }

    /// Takes a `{duration}`.
    pub fn duration(&mut self) -> Result<Duration, ParseError> {
        self.0.duration()
    }

    /// Takes `{amounts}`, such as `3 cpu and 4Gi memory`, as pairs of resource and quantity.
    pub fn amounts(&mut self) -> Result<Vec<(String, String)>, ParseError> {
        self.0.amounts()
    }

    /// Takes a `{name}`, and fails unless an earlier step creates an object of this kind with it.
    pub fn existing(&mut self, kind: Kind) -> Result<String, ParseError> {
        self.0.known(kind)
    }

    /// Takes the rows of the step's table, and fails if it has none.
    pub fn table(&mut self) -> Result<Vec<Vec<String>>, ParseError> {
        Ok(self.0.table()?.0)
    }

    /// Takes the step's doc string, and fails if it has none.
    pub fn doc_string(&mut self) -> Result<String, ParseError> {
        self.0.doc_string()
    }

    /// Declares an object that the step creates. Later steps can then name it, and it is recorded
    /// and is deleted at the end.
    pub fn creates(&mut self, kind: Kind, name: &str) {
        self.0.creates(kind, name);
    }

    /// Declares that the step reads objects of a kind that a controller creates, so that they are
    /// recorded.
    pub fn reads(&mut self, kind: Kind) {
        self.0.needs.kinds.insert(kind);
    }
}

/// Why a step did not pass.
#[derive(Debug)]
pub struct StepFailure(StepError);

impl StepFailure {
    /// The implementation is wrong. The report shows both texts.
    pub fn new(expected: impl ToString, seen: impl ToString) -> Self {
        Self(StepError::failed(expected, seen))
    }

    /// Something else kept the step from finding out, so the scenario has no verdict.
    pub fn no_verdict(cause: impl ToString) -> Self {
        Self(StepError::NoVerdict(cause.to_string()))
    }

    fn of_request(error: ApiError) -> Self {
        Self(error.into())
    }
}

/// What a `Given` or `When` step does.
pub struct Action(pub(super) Effect);

impl Action {
    /// Runs `action` once.
    pub fn new(action: impl AsyncFn(&Cluster) -> Result<(), StepFailure> + 'static) -> Self {
        Self(Effect::Act(Box::new(async move |world: &mut World| {
            action(&Cluster(world.main()?))
                .await
                .map_err(|failure| failure.0)
        })))
    }
}

/// What a `Then` step checks.
pub struct Expectation(pub(super) Effect);

impl Expectation {
    /// Checks the recorded objects after every write, until `check` passes or the deadline does.
    ///
    /// The error of `check` says what was seen instead of `expected`. Every timing can be used.
    pub fn eventually(
        expected: impl ToString,
        check: impl Fn(&Objects) -> Result<(), String> + 'static,
    ) -> Self {
        Self(Effect::Assertion(Box::new(assertion(expected, check))))
    }

    /// Like [`Self::eventually`], for a check that an idle implementation would pass.
    ///
    /// It counts only after the implementation has answered a probe, and must then stay true until
    /// the next action.
    pub fn negative(
        expected: impl ToString,
        check: impl Fn(&Objects) -> Result<(), String> + 'static,
    ) -> Self {
        Self(Effect::Assertion(Box::new(
            assertion(expected, check).negative(),
        )))
    }

    /// Runs `check` again and again, until it passes or the deadline does.
    ///
    /// Use it for what no watch can show. Of the timings it takes only `within`.
    pub fn polled(check: impl AsyncFn(&Cluster) -> Result<(), StepFailure> + 'static) -> Self {
        Self(Effect::Poll(Box::new(async move |world: &mut World| {
            check(&Cluster(world.main()?))
                .await
                .map_err(|failure| failure.0)
        })))
    }
}

fn assertion(
    expected: impl ToString,
    check: impl Fn(&Objects) -> Result<(), String> + 'static,
) -> Assertion {
    Assertion::new(None, expected, move |view| check(&Objects(view)))
}

/// The scenario's objects at one recorded moment.
///
/// Jobs, pods, Workloads, queues and events are always recorded. For other kinds, see
/// [`StepArgs::creates`] and [`StepArgs::reads`].
pub struct Objects<'a>(&'a View<'a>);

impl<'a> Objects<'a> {
    /// The object that the scenario calls `name`. The error says that there is none.
    pub fn get(&self, kind: Kind, name: &str) -> Result<&'a Value, String> {
        self.0.get(kind, name)
    }

    /// Every object of a kind.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.0.state.all(kind)
    }

    /// The newest Workload of the job called `job`. The error says that there is none.
    pub fn workload_of(&self, job: &str) -> Result<&'a Value, String> {
        self.0.workload_of(job)
    }
}

/// The cluster under test, limited to one scenario's objects.
///
/// Names are those that the scenario uses. Namespaced objects go into the scenario's namespace,
/// and the names of cluster-scoped ones get its prefix. A request that the implementation's schemas
/// or webhooks refuse fails the step, and any other error leaves the scenario with no verdict.
pub struct Cluster<'a>(&'a ScenarioCluster);

impl Cluster<'_> {
    /// The scenario's namespace.
    pub fn namespace(&self) -> &str {
        self.0.scope.namespace()
    }

    /// The name in the cluster of what the scenario calls `name`. Use it to refer to a
    /// cluster-scoped object from a field of a registered kind.
    pub fn name_of(&self, kind: Kind, name: &str) -> String {
        self.0.scope.name(kind, name)
    }

    /// Reads an object from the API server, and fails if there is none.
    pub async fn get(&self, kind: Kind, name: &str) -> Result<Value, StepFailure> {
        let (api, full_name) = (&self.0.cluster.api, self.name_of(kind, name));
        let found = api.get(kind, self.namespace(), &full_name).await;
        let found = found.map_err(StepFailure::of_request)?;
        found.ok_or_else(|| StepFailure::new(format!("{} {name} exists", kind.name), "it does not"))
    }

    /// Creates an object. It needs no `apiVersion`, `kind` or namespace.
    pub async fn create(&self, kind: Kind, object: Value) -> Result<(), StepFailure> {
        require_own(kind, object.name())?;
        let created = self.0.create(kind, object).await;
        created.map(drop).map_err(StepFailure::of_request)
    }

    /// Reads an object, applies `change` and writes it back. After a conflict it starts again.
    pub async fn update(
        &self,
        kind: Kind,
        name: &str,
        change: impl Fn(&mut Value),
    ) -> Result<(), StepFailure> {
        self.edit(Write::Replace, kind, name, change).await
    }

    /// Like [`Self::update`], for the status subresource.
    pub async fn update_status(
        &self,
        kind: Kind,
        name: &str,
        change: impl Fn(&mut Value),
    ) -> Result<(), StepFailure> {
        self.edit(Write::ReplaceStatus, kind, name, change).await
    }

    /// Deletes an object with background propagation, and fails if there is none.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<(), StepFailure> {
        require_own(kind, name)?;
        let object = self.get(kind, name).await?;
        let deleted = self
            .0
            .cluster
            .api
            .delete(kind, &object, Deletion::Background)
            .await;
        deleted.map_err(StepFailure::of_request)
    }

    async fn edit(
        &self,
        how: Write,
        kind: Kind,
        name: &str,
        change: impl Fn(&mut Value),
    ) -> Result<(), StepFailure> {
        require_own(kind, name)?;
        let change = |object: &mut Value| {
            change(object);
            Ok(())
        };
        let answer = self
            .0
            .edit(how, kind, &self.name_of(kind, name), change)
            .await;
        answer
            .map_err(StepFailure)?
            .map(drop)
            .map_err(StepFailure::of_request)
    }
}

/// Nodes, CRDs and the like belong to the whole cluster, which may be the user's.
fn require_own(kind: Kind, name: &str) -> Result<(), StepFailure> {
    if kind.isolation == super::kind::Isolation::Shared {
        return Err(StepFailure::no_verdict(format!(
            "a registered step cannot write the {} `{name}`, because all scenarios share it",
            kind.name
        )));
    }
    Ok(())
}
