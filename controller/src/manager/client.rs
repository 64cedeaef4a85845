//! Builds the manager's client from a kubeconfig or from the pod's service account.

use std::{path::Path, time::Duration};

use kube::{Client, Config};

use super::Error;
use crate::runtime::kubeconfig;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn connect(kubeconfig: Option<&Path>) -> Result<Client, Error> {
    let origin = kubeconfig.map_or(
        "the pod's service account (outside a cluster, give --kubeconfig)".to_owned(),
        |path| format!("kubeconfig {}", path.display()),
    );
    let fail = |cause: &dyn std::error::Error| Error::Credentials {
        origin: origin.clone(),
        cause: cause.to_string(),
    };
    let mut config = match kubeconfig {
        Some(path) => {
            let file = kubeconfig::read(path).map_err(|error| fail(&error))?;
            kubeconfig::resolve(file)
                .await
                .map_err(|error| fail(&error))?
        }
        None => Config::incluster().map_err(|error| fail(&error))?,
    };
    // The work queues do the retrying, and plan again each time.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    kubeconfig::client(config).map_err(|error| fail(&error))
}
