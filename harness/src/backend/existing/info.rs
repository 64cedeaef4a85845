//! What the harness reads from an existing cluster before it writes anything.

use std::{collections::BTreeSet, fmt, sync::Arc};

use crate::{
    backend::{BackendError, ClusterError, ExistingOptions},
    client::{Access, Api, ApiVersions, Filter, kubeconfig},
    text,
    util::{timeout::Timeouts, version::Version},
};
use kueue_conformance_checks::{Kind, kind};

/// The version, credentials and served kinds of an existing cluster.
pub struct ClusterInfo {
    pub version: Version,
    pub access: Access,
    context: String,
    api_versions: ApiVersions,
    served: BTreeSet<Kind>,
}

impl ClusterInfo {
    pub async fn discover(
        options: &ExistingOptions,
        timeouts: Timeouts,
    ) -> Result<Self, BackendError> {
        crate::util::install_tls();
        let (context, access) = read_kubeconfig(options).await?;
        let mut cluster_info = Self {
            version: Version::new(0, 0, 0),
            api_versions: ApiVersions::default(),
            served: BTreeSet::new(),
            access,
            context,
        };
        match cluster_info.read_from_cluster(timeouts).await {
            Ok(()) => Ok(cluster_info),
            Err(error) => Err(cluster_info.add_cluster_name(error)),
        }
    }

    async fn read_from_cluster(&mut self, timeouts: Timeouts) -> Result<(), ClusterError> {
        let api = self.connect(timeouts).await?;
        self.version = crate::backend::cluster::reported_version(&api).await?;
        self.api_versions = ApiVersions::of(&api.list(kind::CRD, &Filter::default()).await?.items);
        api.set_api_versions(self.api_versions.clone());
        self.served = api.served(kind::all()).await?;
        Ok(())
    }

    pub async fn connect(&self, timeouts: Timeouts) -> Result<Api, ClusterError> {
        let api = Api::connect(&self.access, timeouts.request()).await?;
        api.set_api_versions(self.api_versions.clone());
        Ok(api)
    }

    pub fn serves(&self, kind: Kind) -> bool {
        self.served.contains(&kind)
    }

    /// The error is the reason to skip a scenario. A missing kind of Kueue's own is a failure, so
    /// it causes no skip.
    pub fn serves_all(&self, kinds: &BTreeSet<Kind>) -> Result<(), String> {
        let missing = kinds
            .iter()
            .find(|kind| kind.group != kind::KUEUE && !self.serves(**kind));
        missing.map_or(Ok(()), |kind| {
            Err(format!(
                "the cluster does not serve {} {}, and --backend existing installs nothing",
                kind.name, kind.version
            ))
        })
    }

    /// Adds the cluster's name to an error.
    pub fn add_cluster_name(&self, error: ClusterError) -> BackendError {
        BackendError::Cluster {
            cluster: self.to_string(),
            source: Box::new(error),
        }
    }
}

impl fmt::Display for ClusterInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = text::without_credentials(&self.access.server);
        write!(f, "the cluster at {server} (context {})", self.context)
    }
}

async fn read_kubeconfig(options: &ExistingOptions) -> Result<(String, Access), BackendError> {
    let path = options
        .kubeconfig
        .as_ref()
        .ok_or(BackendError::NoKubeconfig)?;
    let invalid = |problem: String| BackendError::Kubeconfig {
        path: path.clone(),
        problem,
    };
    let mut file = kubeconfig::read(path).map_err(|error| invalid(error.to_string()))?;
    let known: Vec<_> = file
        .contexts
        .iter()
        .map(|entry| entry.name.as_str())
        .collect();
    let context = options.context.clone().or(file.current_context.clone());
    let context = context
        .filter(|context| !context.is_empty())
        .ok_or_else(|| invalid("it has no current context; give --context".to_owned()))?;
    if !known.contains(&context.as_str()) {
        let hint = text::suggestion(&context, &known);
        return Err(invalid(format!("it has no context `{context}`; {hint}")));
    }
    file.current_context = Some(context.clone());
    let config = kubeconfig::resolve(file)
        .await
        .map_err(|error| invalid(error.to_string()))?;
    kubeconfig::check_credentials(&config)
        .await
        .map_err(|error| invalid(error.to_string()))?;
    let access = Access {
        server: config
            .cluster_url
            .to_string()
            .trim_end_matches('/')
            .to_owned(),
        given: Some(Arc::new(config)),
        ..Access::default()
    };
    Ok((context, access))
}
