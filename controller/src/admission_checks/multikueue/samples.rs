//! Sites and changes to Workloads for unit tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{health::Reach, placement::Site};
use crate::admission_checks::samples::{decode, with_conditions, workload};

pub fn site(name: &str) -> Site {
    Site {
        name: name.to_owned(),
        reach: Reach::Connected,
        listed: true,
        ..Site::default()
    }
}

pub fn running(name: &str) -> Site {
    site(name).copy(admitted()).job(json!({}))
}

impl Site {
    pub fn reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub fn copy(self, change: Value) -> Self {
        Self {
            copy: Some(Arc::new(workload(change))),
            ..self
        }
    }

    pub fn job(self, job: Value) -> Self {
        Self {
            job: Some(Arc::new(decode(job))),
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
