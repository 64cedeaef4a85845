//! Chooses a `kind` program that can run the node images of a run.

use std::path::PathBuf;

use super::{KindCli, commands};
use crate::{
    backend::{ClusterError, RunContext},
    implementation,
    util::{
        screen,
        version::{Minor, Version},
    },
};

/// The oldest kind that can create a version of Kubernetes and load images into it.
fn oldest_for(kubernetes: Minor) -> Minor {
    Minor::new(
        0,
        match kubernetes.minor {
            // kubeadm's v1beta3 is gone.
            37.. => 33,
            // containerd's configuration has version 4.
            36 => 32,
            // The node images have containerd 2.
            32..=35 => 27,
            _ => 20,
        },
    )
}

/// Reads the answer of `kind version`, such as `kind v0.31.0 go1.25.5 linux/amd64`.
fn reported(answer: &str) -> Option<Version> {
    Version::from_reported(answer.split_whitespace().nth(1)?).ok()
}

/// The `kind` in `PATH` if it is new enough for this version of Kubernetes, or else a download.
pub async fn choose(context: &RunContext, newest: Minor) -> Result<PathBuf, ClusterError> {
    let oldest = oldest_for(newest);
    if let Ok(own) = implementation::locate("kind".as_ref()) {
        let cli = KindCli::new(String::new(), own.clone(), context.timeouts)?;
        let answer = cli.run(commands::version()).await?;
        let version = reported(&answer).ok_or_else(|| {
            ClusterError::Kind(format!("`{} version` answers {answer:?}", own.display()))
        })?;
        if version.minor_version() >= oldest {
            return Ok(own);
        }
        screen::remark(&format!(
            "The kind in PATH is {version}, and Kubernetes {newest} needs {oldest} or newer, so that is downloaded"
        ));
    }
    Ok(context.store.kind(oldest).await?)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("kind v0.26.0 go1.23.4 linux/amd64", 31, true)]
    #[case("kind v0.26.0 go1.23.4 linux/amd64", 32, false)]
    #[case("kind v0.31.0 go1.25.5 darwin/arm64", 35, true)]
    #[case("kind v0.31.0 go1.25.5 darwin/arm64", 36, false)]
    #[case("kind v0.32.0 go1.26.3 linux/amd64", 37, false)]
    #[case("kind v0.34.0-alpha+1a2b3c go1.26.3 linux/arm64", 37, true)]
    fn a_node_image_needs_a_kind_of_its_time(
        #[case] answer: &str,
        #[case] minor: u32,
        #[case] fits: bool,
    ) {
        let version = reported(answer).unwrap().minor_version();
        assert_eq!(version >= oldest_for(Minor::new(1, minor)), fits);
    }
}
