//! Chooses the backend from the options of a run.

use super::{Bundle, Options};
use crate::{
    backend::{
        Backend, BackendError, BackendName,
        existing::ClusterInfo,
        kind::{KindHost, NodeImages},
    },
    util::timeout::Timeouts,
};

const POD_IMAGE: &str = "busybox:1.37";

/// Creates the backend. An existing cluster is inspected, but nothing is written to it.
pub fn choose(options: &Options, bundle: &Bundle) -> Result<Backend, BackendError> {
    validate_backend_options(options)?;
    Ok(match options.backend {
        BackendName::Process => Backend::Process,
        BackendName::Kind => Backend::Kind(KindHost {
            images: NodeImages(options.node_image.clone()),
            pod_image: options.pod_image.as_deref().unwrap_or(POD_IMAGE).to_owned(),
            kind_configs: bundle.fixtures.clone(),
            out: options.out.clone(),
            keep: options.keep,
            program: Default::default(),
        }),
        BackendName::Existing => {
            let timeouts = Timeouts::scaled(options.timeout_scale);
            let cluster_info = ClusterInfo::discover(&options.existing, timeouts);
            Backend::Existing(Box::new(
                tokio::runtime::Runtime::new()?.block_on(cluster_info)?,
            ))
        }
    })
}

/// Rejects options that do not apply to the backend. If one were ignored, the run would not test
/// what the user thinks it does.
fn validate_backend_options(options: &Options) -> Result<(), BackendError> {
    use BackendName::{Existing, Kind, Process};
    let (existing, own) = (&options.existing, &[Process, Kind]);
    let has_programs = options.programs.kubernetes_dir.is_some();
    let has_lanes = options.lanes.is_some_and(|lanes| lanes.get() > 1);
    let given: [(&str, bool, &[BackendName]); 15] = [
        ("--kubeconfig", existing.kubeconfig.is_some(), &[Existing]),
        ("--context", existing.context.is_some(), &[Existing]),
        ("--yes", existing.yes, &[Existing]),
        ("--node-image", !options.node_image.is_empty(), &[Kind]),
        ("--pod-image", options.pod_image.is_some(), &[Kind]),
        ("--kubernetes-dir", has_programs, &[Process]),
        ("--faults", !options.faults.is_empty(), &[Process]),
        ("--command", options.command.is_some(), &[Process]),
        ("--kubernetes", !options.kubernetes.is_empty(), own),
        ("--manifests", options.manifests.is_some(), own),
        ("--helm-*", options.helm != Default::default(), own),
        ("--image", options.image.is_some(), own),
        ("--config", options.config.is_some(), own),
        ("--upgrade-from", options.upgrade_from.is_some(), own),
        ("--lanes", has_lanes, own),
    ];
    let backend = options.backend;
    given
        .into_iter()
        .find(|(_, is_given, backends)| *is_given && !backends.contains(&backend))
        .map_or(Ok(()), |(option, ..)| {
            Err(BackendError::Misplaced { option, backend })
        })
}
