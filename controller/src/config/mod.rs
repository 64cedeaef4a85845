//! Kueue's `Configuration` file. A setting that is unknown or not implemented is refused by name.

mod behaviour;
mod check;
mod duration;
mod gates;
mod load;
mod process;
mod resources;
mod tls;

pub use behaviour::*;
pub use gates::Gates;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
pub use load::{InvalidConfiguration, read_file};
pub use process::*;
use serde::Deserialize;
pub use tls::Tls;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Configuration {
    pub api_version: String,
    pub kind: String,
    /// The manager's own namespace.
    pub namespace: String,
    pub manage_jobs_without_queue_name: bool,
    pub managed_jobs_namespace_selector: Option<LabelSelector>,
    pub integrations: Integrations,
    pub wait_for_pods_ready: Option<WaitForPodsReady>,
    pub fair_sharing: Option<FairSharing>,
    pub admission_fair_sharing: Option<AdmissionFairSharing>,
    pub resources: Resources,
    pub object_retention_policies: RetentionPolicies,
    pub multi_kueue: MultiKueue,
    pub provisioning: Provisioning,
    pub feature_gates: std::collections::BTreeMap<String, bool>,
    /// The gates in force, from the file or the command line.
    #[serde(skip)]
    pub gates: Gates,
    pub webhook: Webhook,
    pub health: Health,
    pub metrics: Metrics,
    pub visibility_server: VisibilityServer,
    pub tls: Tls,
    pub leader_election: LeaderElection,
    pub internal_cert_management: InternalCertManagement,
    pub controller: Controller,
    pub client_connection: ClientConnection,
}

impl Default for Configuration {
    fn default() -> Self {
        Self {
            api_version: String::new(),
            kind: String::new(),
            namespace: "kueue-system".to_owned(),
            manage_jobs_without_queue_name: false,
            managed_jobs_namespace_selector: None,
            integrations: Integrations::default(),
            wait_for_pods_ready: None,
            fair_sharing: None,
            admission_fair_sharing: None,
            resources: Resources::default(),
            object_retention_policies: RetentionPolicies::default(),
            multi_kueue: MultiKueue::default(),
            provisioning: Provisioning::default(),
            feature_gates: Default::default(),
            gates: Gates::default(),
            webhook: Webhook::default(),
            health: Health::default(),
            metrics: Metrics::default(),
            visibility_server: VisibilityServer::default(),
            tls: Tls::default(),
            leader_election: LeaderElection::default(),
            internal_cert_management: InternalCertManagement::default(),
            controller: Controller::default(),
            client_connection: ClientConnection::default(),
        }
    }
}
