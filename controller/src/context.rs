//! What all controllers and webhooks share.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{
    core::v1::{LimitRange, Namespace},
    node::v1::RuntimeClass,
    scheduling::v1::PriorityClass,
};
use kube::Client;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    api::{
        AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Workload,
        WorkloadPriorityClass, job::Job, names, pod::Pod,
    },
    config::Configuration,
    metrics::Metrics,
    runtime::{Recorder, ServerVersion, Store, Watch, Writer},
};

/// Controllers get it once every store has synced.
pub struct Context {
    pub client: Client,
    pub writer: Writer,
    pub config: Configuration,
    pub server_version: ServerVersion,
    pub events: Recorder,
    pub metrics: Metrics,
    pub stores: Stores,
    /// Cancelled when the manager stops. Controllers are dropped then, so only tasks that they
    /// spawn need to look.
    pub shutdown: CancellationToken,
}

macro_rules! stores {
    ($($name:ident: $kind:ty),* $(,)?) => {
        /// The kinds that the manager watches, in all namespaces.
        #[derive(Clone, Default)]
        pub struct Stores {
            $(pub $name: Store<$kind>,)*
            /// Only those with the managed label, and none unless an integration queues pods.
            pub pods: Store<Pod>,
        }

        impl Stores {
            /// The tasks that keep the stores current.
            pub fn watches(&self, client: &Client, config: &Configuration, reconnected: &Arc<Notify>) -> Vec<BoxFuture<'static, ()>> {
                let mut watches = vec![$(Watch::new(client.clone(), self.$name.clone()).notifying(reconnected.clone()).run().boxed()),*];
                if config.integrations.queue_pods() {
                    let managed = format!("{}=true", names::MANAGED_LABEL);
                    watches.push(Watch::new(client.clone(), self.pods.clone()).with_labels(&managed).run().boxed());
                } else {
                    self.pods.leave_empty();
                }
                watches
            }

            pub fn are_interrupted(&self) -> bool {
                $(self.$name.is_interrupted() ||)* self.pods.is_interrupted()
            }

            pub fn outdate(&self) {
                $(self.$name.outdate();)*
                self.pods.outdate();
            }

            pub async fn synced(&self) {
                $(self.$name.synced().await;)*
                self.pods.synced().await;
            }
        }
    };
}

stores! {
    workloads: Workload,
    jobs: Job,
    cluster_queues: ClusterQueue,
    local_queues: LocalQueue,
    cohorts: Cohort,
    flavors: ResourceFlavor,
    admission_checks: AdmissionCheck,
    workload_priority_classes: WorkloadPriorityClass,
    priority_classes: PriorityClass,
    namespaces: Namespace,
    limit_ranges: LimitRange,
    runtime_classes: RuntimeClass,
}
