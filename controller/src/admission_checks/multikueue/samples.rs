//! Worker views and changes to Workloads, for unit tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{adapter::RemoteJob, health::Connectivity, placement::WorkerView};
use crate::{
    admission_checks::samples::{decode, with_conditions, workload},
    integrations::job::multikueue::FullJob,
};

pub fn view(name: &str) -> WorkerView {
    WorkerView {
        name: name.to_owned(),
        connectivity: Connectivity::Connected,
        listed: true,
        ..WorkerView::default()
    }
}

pub fn running(name: &str) -> WorkerView {
    view(name).copy(admitted()).job(json!({}))
}

impl WorkerView {
    pub fn connectivity(self, connectivity: Connectivity) -> Self {
        Self {
            connectivity,
            ..self
        }
    }

    pub fn copy(self, change: Value) -> Self {
        Self {
            copy: Some(Arc::new(workload(change))),
            ..self
        }
    }

    pub fn job(self, job: Value) -> Self {
        Self {
            job: Some(RemoteJob::new::<FullJob>(Arc::new(decode(job)))),
            ..self
        }
    }
}

pub fn admitted() -> Value {
    with_conditions(&["QuotaReserved", "Admitted"])
}

pub fn evicted() -> Value {
    with_conditions(&["QuotaReserved", "Admitted", "Evicted"])
}

pub fn left_over() -> Value {
    json!({"metadata": {"annotations": {"kueue-conformance/reservation": "earlier"}}})
}

pub fn nominated(names: &[&str]) -> Value {
    json!({"status": {"nominatedClusterNames": names}})
}

pub fn chosen(name: &str) -> Value {
    json!({"status": {"clusterName": name}})
}
