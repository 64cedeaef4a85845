use std::{net::IpAddr, path::Path, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::Error;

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
            let file = Kubeconfig::read_from(path).map_err(|error| fail(&error))?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                .await
                .map_err(|error| fail(&error))?
        }
        None => Config::incluster().map_err(|error| fail(&error))?,
    };
    let host = config
        .cluster_url
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']']);
    if host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
    {
        config.proxy_url = None;
    }
    // The work queues retry, and decide afresh when they do.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    Client::try_from(config).map_err(|error| fail(&error))
}
