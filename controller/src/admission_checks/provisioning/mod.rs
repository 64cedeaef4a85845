//! The admission check that asks the cluster autoscaler for nodes before a Workload starts.
//!
//! This file sets up the watches and keeps each AdmissionCheck's `Active` condition current. For a
//! Workload, `objects` builds the ProvisioningRequest and its PodTemplates, `decide` maps the
//! request's conditions to a check state, and `reconcile` does the writes.

mod decide;
mod objects;
mod reconcile;

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use kube::{Api, ResourceExt, api::ListParams};
use tokio_util::sync::CancellationToken;

use super::{ActiveCondition, Index, checks_of, parameters, queue_checks};
use crate::{
    api::{
        Workload,
        names::{MANAGED_LABEL, PROVISIONING_CONTROLLER},
        provisioning::{PodTemplateObject, ProvisioningRequest, ProvisioningRequestConfig},
    },
    context::Context,
    runtime::{Key, Store, Watch, WorkQueue, WriteError, key_of},
};

const CONCURRENCY: usize = 5;
/// How often an inactive check polls for the autoscaler's CRD.
const CRD_POLL: Duration = Duration::from_secs(1);

struct Provisioner {
    context: Arc<Context>,
    configs: Store<ProvisioningRequestConfig>,
    requests: Store<ProvisioningRequest>,
    requests_by_workload: Index<ProvisioningRequest>,
    templates: Store<PodTemplateObject>,
    checks: WorkQueue<Key>,
    workloads: WorkQueue<Key>,
}

pub async fn run(context: Arc<Context>) {
    // Most clusters have no such check and no autoscaler, so the watches start only when needed.
    let needed = CancellationToken::new();
    let first_check = needed.clone();
    context
        .stores
        .admission_checks
        .subscribe(move |_, _, check| {
            if check.is_some_and(|check| check.spec.controller_name == PROVISIONING_CONTROLLER) {
                first_check.cancel();
            }
        });
    needed.cancelled().await;

    let this = Provisioner::subscribed(context);
    let client = &this.context.client;
    let managed = format!("{MANAGED_LABEL}=true");
    tokio::join!(
        Watch::new(client.clone(), this.configs.clone()).run(),
        Watch::new(client.clone(), this.requests.clone()).run(),
        Watch::new(client.clone(), this.templates.clone())
            .with_labels(&managed)
            .run(),
        async {
            this.configs.synced().await;
            this.checks
                .run("provisioning checks", 1, |key| this.reconcile_check(key))
                .await;
        },
        async {
            tokio::join!(
                this.configs.synced(),
                this.requests.synced(),
                this.templates.synced()
            );
            this.workloads
                .run("provisioning", CONCURRENCY, |key| {
                    this.reconcile_workload(key)
                })
                .await;
        },
    );
}

fn owner_of_kind(object: &impl ResourceExt, kind: &str) -> Option<Key> {
    let owners = object.owner_references();
    let owner = owners
        .iter()
        .find(|owner| owner.controller == Some(true) && owner.kind == kind)?;
    Some(key_of(object).sibling(&owner.name))
}

impl Provisioner {
    fn subscribed(context: Arc<Context>) -> Arc<Self> {
        let (requests, workloads) = (Store::default(), WorkQueue::default());
        let queue = workloads.clone();
        let this = Arc::new(Self {
            requests_by_workload: Index::over(
                &requests,
                |request| owner_of_kind(request, "Workload"),
                move |workload: &Key| queue.add(workload.clone()),
            ),
            context,
            configs: Store::default(),
            requests,
            templates: Store::default(),
            checks: WorkQueue::default(),
            workloads,
        });

        let stores = &this.context.stores;
        let me = this.clone();
        stores.workloads.subscribe(move |_, old, new| {
            old.into_iter()
                .chain(new)
                .for_each(|workload| me.queue_if_checked(workload));
        });
        let me = this.clone();
        stores.admission_checks.subscribe(move |_, _, check| {
            if check.is_some_and(|check| check.spec.controller_name == PROVISIONING_CONTROLLER) {
                me.queue_everything();
            }
        });
        let me = this.clone();
        this.configs.subscribe(move |_, _, _| me.queue_everything());
        let me = this.clone();
        this.templates.subscribe(move |_, old, _| {
            let Some(template) = old.map(Arc::as_ref) else {
                return;
            };
            let request = owner_of_kind(template, "ProvisioningRequest")
                .and_then(|key| me.requests.get(&key));
            let through_request = request.and_then(|request| owner_of_kind(&*request, "Workload"));
            if let Some(workload) = through_request.or_else(|| owner_of_kind(template, "Workload"))
            {
                me.workloads.add(workload);
            }
        });
        this
    }

    fn queue_if_checked(&self, workload: &Workload) {
        if checks_of(&self.context, workload, PROVISIONING_CONTROLLER)
            .next()
            .is_some()
        {
            self.workloads.add(key_of(workload));
        }
    }

    fn queue_everything(&self) {
        queue_checks(&self.context, PROVISIONING_CONTROLLER, &self.checks);
        for workload in self.context.stores.workloads.all() {
            self.queue_if_checked(&workload);
        }
    }

    async fn reconcile_check(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        let check = self.context.stores.admission_checks.get(&key);
        let Some(check) =
            check.filter(|check| check.spec.controller_name == PROVISIONING_CONTROLLER)
        else {
            return Ok(None);
        };
        let served = self.requests_are_served().await?;
        let activity = match parameters(&check, &self.configs) {
            Err(error) => ActiveCondition::inactive("BadParametersRef", error.to_string()),
            Ok(_) if served => ActiveCondition::active("Active", "The admission check is active"),
            Ok(_) => ActiveCondition::inactive(
                "ProvisioningRequestNotServed",
                "This cluster does not serve ProvisioningRequests of autoscaling.x-k8s.io/v1",
            ),
        };
        activity.publish(&self.context, &check).await?;
        Ok((!served).then_some(CRD_POLL))
    }

    async fn requests_are_served(&self) -> Result<bool, WriteError> {
        if self.requests.synced().now_or_never().is_some() {
            return Ok(true);
        }
        let api = Api::<ProvisioningRequest>::all(self.context.client.clone());
        match api
            .list_metadata(&ListParams::default().limit(1))
            .await
            .map_err(WriteError::from)
        {
            Err(error) if error.is_not_found() => Ok(false),
            result => result.map(|_| true),
        }
    }
}
