//! Creates and deletes one Workload's ProvisioningRequests, and writes its check states.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{
    Provisioner,
    decide::{Decision, Inputs},
    objects::PodSetGroup,
};
use crate::{
    admission_checks::{checks_of, parameters, reservation, with_state},
    api::{
        AdmissionCheckState, CheckState, Workload, names::PROVISIONING_CONTROLLER,
        provisioning::ProvisioningRequest,
    },
    runtime::{Event, Key, WriteError, key_of, patch},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("Error creating {kind} {name:?}: {cause}")]
    Create {
        kind: &'static str,
        name: String,
        cause: WriteError,
    },
    #[error("waiting for an earlier object named {0:?} to be deleted")]
    NameInUse(String),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl Provisioner {
    pub(super) async fn reconcile_workload(&self, key: Key) -> Result<Option<Duration>, Error> {
        // The garbage collector deletes the requests of a deleted Workload.
        let Some(workload) = self.context.stores.workloads.get(&key) else {
            return Ok(None);
        };
        let mut requests = self.requests_by_workload.members(&key);
        requests.retain(|request| is_owned_by(&**request, &*workload));
        if workload.is_finished() {
            if self.context.config.provisioning.delete_requests_on_finish {
                self.delete(&requests).await?;
            }
        } else if !workload.has_reservation() || workload.is_evicted() {
            self.delete(&requests).await?;
        } else if workload.is_active() && workload.metadata.deletion_timestamp.is_none() {
            self.provision(&workload, &requests).await?;
        }
        Ok(None)
    }

    async fn delete(&self, requests: &[Arc<ProvisioningRequest>]) -> Result<(), WriteError> {
        for request in requests
            .iter()
            .filter(|request| request.metadata.deletion_timestamp.is_none())
        {
            self.context.writer.delete(&**request).await?;
        }
        Ok(())
    }

    async fn provision(
        &self,
        workload: &Workload,
        requests: &[Arc<ProvisioningRequest>],
    ) -> Result<(), Error> {
        let now = Timestamp::now();
        let mut unwanted = requests.to_vec();
        let mut decisions = Vec::new();
        for (check, definition) in checks_of(&self.context, workload, PROVISIONING_CONTROLLER) {
            decisions.push(match parameters(&definition, &self.configs) {
                Ok(config) => Inputs {
                    workload,
                    check,
                    config: &config.spec,
                    requests,
                    now,
                }
                .decide(),
                Err(_) => {
                    // Without the config it is unknown which requests are needed, so all are kept.
                    unwanted.clear();
                    let check = match check.state {
                        CheckState::Retry | CheckState::Rejected => check.clone(),
                        _ => with_state(check, CheckState::Pending, "the check is not active", now),
                    };
                    Decision {
                        check,
                        request: None,
                        groups: Vec::new(),
                    }
                }
            });
        }
        for wanted in decisions
            .iter()
            .filter_map(|decision| decision.request.as_ref())
        {
            unwanted.retain(|request| request.uid() != wanted.uid());
        }

        let mut result = self.delete(&unwanted).await.map_err(Error::from);
        for Decision {
            check,
            request,
            groups,
        } in &mut decisions
        {
            let Some(request) = request else { continue };
            let Err(error) = self.ensure_request(workload, request, groups).await else {
                continue;
            };
            if matches!(error, Error::Create { .. }) && check.state == CheckState::Pending {
                *check = with_state(check, CheckState::Pending, &error.to_string(), now);
                if workload.status().check(&check.name) != Some(check) {
                    self.context
                        .events
                        .record(workload, Event::warning("FailedCreate", &check.message));
                }
            }
            result = Err(error);
        }
        self.write_checks(
            workload,
            decisions.into_iter().map(|decision| decision.check),
        )
        .await?;
        result
    }

    /// Creates the templates, then the request, and then makes the request the templates' owner.
    /// This way the autoscaler never sees a request without templates, and a template always has an
    /// owner.
    async fn ensure_request(
        &self,
        workload: &Workload,
        request: &ProvisioningRequest,
        groups: &[PodSetGroup],
    ) -> Result<(), Error> {
        let Self {
            context,
            requests,
            templates,
            ..
        } = self;
        let (key, name, is_new) = (key_of(request), request.name_any(), request.uid().is_none());
        if is_new && requests.get(&key).is_some() {
            return Err(Error::NameInUse(name));
        }
        for group in groups {
            let template_name = group.template_name(&name);
            if !request
                .spec
                .pod_sets
                .iter()
                .any(|pods| pods.pod_template_ref.name == template_name)
            {
                continue;
            }
            match templates.get(&key.sibling(&template_name)).as_deref() {
                None => {
                    let flavor = |name: &str| {
                        context
                            .stores
                            .flavors
                            .named(name)
                            .map(|flavor| flavor.spec.clone())
                    };
                    let template = group.pod_template(&name, workload, flavor);
                    let created = context.writer.create(templates, &template).await;
                    created.map_err(|cause| Error::Create {
                        kind: "PodTemplate",
                        name: template_name,
                        cause,
                    })?;
                }
                Some(template) if is_owned_by(template, request) => {}
                Some(template)
                    if is_owned_by(template, workload)
                        && !reservation::is_left_over(&template.metadata, workload) =>
                {
                    if let Some(owner) = request.controller_owner_ref(&()) {
                        let new_owner = json!({"metadata": {"ownerReferences": [owner]}});
                        context.writer.patch(templates, template, new_owner).await?;
                    }
                }
                Some(left_over) => {
                    context.writer.delete(left_over).await?;
                    return Err(Error::NameInUse(template_name));
                }
            }
        }
        if is_new {
            let created = context.writer.create(requests, request).await;
            created.map_err(|cause| Error::Create {
                kind: "ProvisioningRequest",
                name: name.clone(),
                cause,
            })?;
            let message = format!("Created ProvisioningRequest: {name:?}");
            context.events.record(
                workload,
                Event::normal("ProvisioningRequestCreated", message),
            );
        }
        Ok(())
    }

    /// Writes all checks at once, so that nothing acts on one new state while another is in flight.
    async fn write_checks(
        &self,
        workload: &Workload,
        decided: impl Iterator<Item = AdmissionCheckState>,
    ) -> Result<(), WriteError> {
        let mut status = workload.status().clone();
        let mut changes = Vec::new();
        for new in decided {
            let Some(old) = status
                .admission_checks
                .iter_mut()
                .find(|old| old.name == new.name)
            else {
                continue;
            };
            if old.state != new.state {
                changes.push(format!(
                    "Admission check {} went from {:?} to {:?}: {}",
                    new.name, old.state, new.state, new.message
                ));
            }
            *old = new;
        }
        if status != *workload.status() {
            let patch = patch::status(workload.status(), &status);
            self.context
                .writer
                .patch_status(&self.context.stores.workloads, workload, patch)
                .await?;
        }
        for change in changes {
            self.context
                .events
                .record(workload, Event::normal("AdmissionCheckUpdated", change));
        }
        Ok(())
    }
}

fn is_owned_by(object: &impl Resource, owner: &impl Resource) -> bool {
    object
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}
