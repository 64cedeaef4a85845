//! The writes of a scenario's steps, which the history tells apart from the implementation's.

use std::{sync::Arc, time::Instant};

use serde_json::Value;

use super::{ScenarioCluster, StepError};
use crate::client::{Api, ApiError, Deletion, Write};
use kueue_conformance_checks::{Kind, Object, kind::Isolation};

impl ScenarioCluster {
    /// Makes the steps that follow write as this user, or else as the administrator.
    pub async fn act_as(&self, user: Option<(&str, &[String])>) -> Result<(), ApiError> {
        let cluster = &self.cluster;
        self.user.replace(match user {
            Some((name, groups)) => Some(
                cluster
                    .api
                    .with_access(&cluster.access.as_user(name, groups)?)
                    .await?,
            ),
            None => None,
        });
        Ok(())
    }

    /// The client of the scenario's present user.
    pub fn user(&self) -> Api {
        let named = self.user.borrow().clone();
        named.unwrap_or_else(|| self.cluster.api.clone())
    }

    /// Makes a discovered kind usable, and records it from now on.
    pub async fn discover(&self, kind: Kind) -> Result<(), StepError> {
        if kind.is_discovered() && !self.recorder.records(kind) {
            let found = self.cluster.api.discover(kind).await;
            found.map_err(|error| StepError::NoVerdict(error.to_string()))?;
            self.recorder.add(kind).await?;
        }
        Ok(())
    }

    pub async fn create(&self, kind: Kind, object: Value) -> Result<Value, ApiError> {
        self.submit(Write::Create, kind, object).await
    }

    /// Creates an object that a step needs, unless the scenario already has one of that name. The
    /// user need not have the right to.
    pub async fn ensure(&self, kind: Kind, mut object: Value) -> Result<(), ApiError> {
        self.scope.adopt(kind, &mut object);
        match self
            .write(&self.cluster.api, Write::Create, kind, object)
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Writes a new object as the user, under this scenario's namespace and names.
    pub async fn submit(
        &self,
        how: Write,
        kind: Kind,
        mut object: Value,
    ) -> Result<Value, ApiError> {
        self.scope.adopt(kind, &mut object);
        self.cluster.place(&mut object);
        self.write(&self.user(), how, kind, object).await
    }

    /// Applies an object as the user, in its own API version. One without a `kind` is not recorded.
    pub async fn apply(&self, kind: Option<Kind>, mut object: Value) -> Result<(), StepError> {
        let mut before = 0;
        if let Some(kind) = kind {
            self.discover(kind).await?;
            self.scope.adopt(kind, &mut object);
            let (api, name) = (&self.cluster.api, object.name());
            if !name.is_empty() && kind.isolation != Isolation::Shared {
                before =
                    (api.get(kind, object.namespace(), name).await?).map_or(0, |it| it.revision());
            }
        }
        self.cluster.place(&mut object);
        let expected = format!("{} {} is accepted", object["kind"].text(), object.key());
        let manager_stays = self.cluster.postpone_crash().await;
        let written = self.user().apply_as_written(&object).await;
        let written = written.map_err(|error| StepError::refusal(expected, self.denial(error)))?;
        drop(manager_stays);
        self.note_write(before, &written, (before == 0).then_some(object));
        Ok(self.cluster.wait_until_in_force(&written).await?)
    }

    /// Reads, changes and writes back as the administrator, starting over if another write came
    /// between. The inner result is the server's answer to the change.
    pub async fn edit(
        &self,
        how: Write,
        kind: Kind,
        key: &str,
        change: impl Fn(&mut Value) -> Result<(), StepError>,
    ) -> Result<Result<Value, ApiError>, StepError> {
        self.edit_as(&self.cluster.api, how, kind, key, change)
            .await
    }

    /// Like [`Self::edit`], with another client for the write.
    pub async fn edit_as(
        &self,
        api: &Api,
        how: Write,
        kind: Kind,
        key: &str,
        change: impl Fn(&mut Value) -> Result<(), StepError>,
    ) -> Result<Result<Value, ApiError>, StepError> {
        let (started, (namespace, name)) = (Instant::now(), self.scope.locate(key));
        loop {
            let stored = self.cluster.api.get(kind, namespace, name).await?;
            let mut object = stored.ok_or_else(|| {
                StepError::failed(format!("{} {key} exists", kind.name), "it does not")
            })?;
            change(&mut object)?;
            self.scope.qualify(kind, &mut object);
            match self.write(api, how, kind, object).await {
                Err(error)
                    if error.code() == Some(409)
                        && started.elapsed() < self.cluster.timeouts.request() => {}
                answer => return Ok(answer),
            }
        }
    }

    /// Deletes an object as the user.
    pub async fn delete(&self, kind: Kind, object: &Value, how: Deletion) -> Result<(), ApiError> {
        let deleted = self.user().delete(kind, object, how).await;
        deleted.map_err(|error| self.denial(error))
    }

    async fn write(
        &self,
        api: &Api,
        how: Write,
        kind: Kind,
        object: Value,
    ) -> Result<Value, ApiError> {
        let before = object.revision();
        let submitted = (how == Write::Create).then(|| object.clone());
        let _manager_stays = self.cluster.postpone_crash().await;
        let written = api.write(how, kind, object).await;
        let written = written.map_err(|error| self.denial(error))?;
        self.note_write(before, &written, submitted);
        Ok(written)
    }

    fn note_write(&self, before: u64, written: &Value, submitted: Option<Value>) {
        // A write that changes nothing returns the revision of an earlier write, which may not be
        // the harness's.
        if written.revision() != before {
            let history = &mut self.recorder.read().history;
            history.own_writes.insert(written.revision());
            (history.submitted).extend(submitted.map(|it| (written.revision(), Arc::new(it))));
        }
    }

    /// In a cluster of its own, the rules that can refuse a write are part of what a scenario tests.
    fn denial(&self, error: ApiError) -> ApiError {
        match error {
            ApiError::Refused { code, message, .. }
                if self.scope.is_whole_cluster()
                    && (code == 403 || message.contains("ValidatingAdmissionPolicy '")) =>
            {
                ApiError::Denied(message)
            }
            other => other,
        }
    }
}
