//! Chooses the node image for each Kubernetes version.

use std::{fmt, str::FromStr};

use crate::{
    binaries::{self, ProgramError},
    util::version::{Minor, PINNED, Version, VersionSpec},
};

/// For each minor version, oldest first, the default image of a kind release. No release had one
/// for 1.28.
const PUBLISHED: [(Version, Option<&str>); 13] = [
    (
        Version::new(1, 25, 3),
        Some("f52781bc0d7a19fb6c405c2af83abfeb311f130707a0e219175677e366cc45d1"),
    ),
    (
        Version::new(1, 26, 3),
        Some("61b92f38dff6ccc29969e7aa154d34e38b89443af1a2c14e6cfbd2df6419c66f"),
    ),
    (
        Version::new(1, 27, 3),
        Some("3966ac761ae0136263ffdb6cfd4db23ef8a83cba8a463690e98317add2c9ba72"),
    ),
    (Version::new(1, 28, 0), None),
    (
        Version::new(1, 29, 2),
        Some("51a1434a5397193442f0be2a297b488b6c919ce8a3931be0ce822606ea5ca245"),
    ),
    (
        Version::new(1, 30, 0),
        Some("047357ac0cfea04663786a612ba1eaba9702bef25227a794b52890dd8bcd692e"),
    ),
    (
        Version::new(1, 31, 2),
        Some("18fbefc20a7113353c7b75b5c869d7145a6abd6269154825872dc59c1329912e"),
    ),
    (
        Version::new(1, 32, 2),
        Some("f226345927d7e348497136874b6d207e0b32cc52154ad8323129352923a3142f"),
    ),
    (
        Version::new(1, 33, 1),
        Some("050072256b9a903bd914c0b2866828150cb229cea0efe5892e2b644d5dd3b34f"),
    ),
    (
        Version::new(1, 34, 0),
        Some("7416a61b42b1662ca6ca89f02028ac133a309a2a30ba309614e8ec94d976dc5a"),
    ),
    (
        Version::new(1, 35, 0),
        Some("452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f"),
    ),
    (
        Version::new(1, 36, 1),
        Some("3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5"),
    ),
    (
        Version::new(1, 37, 0),
        Some("a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5"),
    ),
];

/// A value of `--node-image`.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeImage {
    version: Version,
    reference: String,
}

impl FromStr for NodeImage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (version, reference) = text.split_once('=').unwrap_or_else(|| {
            let tagged = text.split('@').next().unwrap_or(text);
            (tagged.rsplit(':').next().unwrap_or(tagged), text)
        });
        Ok(Self {
            reference: crate::text::image(reference)?,
            version: Version::from_reported(version).map_err(
                |_| "its tag does not say which Kubernetes it holds; write 1.30.3=IMAGE",
            )?,
        })
    }
}

impl fmt::Display for NodeImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.version, self.reference)
    }
}

/// The user's images, and the published ones for all other versions.
#[derive(Clone)]
pub struct NodeImages(pub Vec<NodeImage>);

impl NodeImages {
    fn known(&self) -> impl Iterator<Item = Version> {
        let own = self.0.iter().map(|image| image.version);
        own.chain(PUBLISHED.map(|(version, _)| version))
    }

    pub fn resolve(&self, spec: VersionSpec) -> Version {
        match spec {
            VersionSpec::Exact(version) => version,
            VersionSpec::Minor(Minor { major, minor }) => {
                let known = self.known().find(|version| spec.matches(*version));
                known.unwrap_or(Version::new(major, minor, 0))
            }
        }
    }

    /// The versions that the values of `--kubernetes` name, in their order and without repeats.
    pub fn select(&self, values: &[String]) -> Result<Vec<VersionSpec>, ProgramError> {
        if values.is_empty() {
            return Ok(vec![self.default_version().into()]);
        }
        let mut selected = Vec::new();
        for value in values.iter().flat_map(|list| list.split(',')) {
            let named = match value.trim() {
                "all" => PINNED.map(|pinned| pinned.minor_version().into()).into(),
                _ => vec![binaries::supported(value.parse()?)?],
            };
            for spec in named {
                let version = VersionSpec::from(self.resolve(spec));
                if !selected.contains(&version) {
                    selected.push(version);
                }
            }
        }
        Ok(selected)
    }

    /// The newest of the user's images, or else the minor that the process backend would choose.
    pub fn default_version(&self) -> Version {
        let own = self.0.iter().map(|image| image.version).max();
        own.unwrap_or_else(|| self.resolve(PINNED[PINNED.len() - 1].minor_version().into()))
    }

    /// The version that an upgrade to `selected` starts from. kubeadm upgrades one minor version at
    /// a time.
    pub fn before(&self, selected: Minor) -> Option<Version> {
        let earlier = Minor::new(selected.major, selected.minor.checked_sub(1)?);
        (earlier >= PUBLISHED[0].0.minor_version()).then(|| self.resolve(earlier.into()))
    }

    pub fn reference(&self, version: Version) -> String {
        if let Some(own) = self.0.iter().find(|image| image.version == version) {
            return own.reference.clone();
        }
        match PUBLISHED.iter().find(|(known, _)| *known == version) {
            Some((_, Some(digest))) => format!("kindest/node:v{version}@sha256:{digest}"),
            _ => format!("kindest/node:v{version}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "1.34",
        "kindest/node:v1.34.0@sha256:7416a61b42b1662ca6ca89f02028ac133a309a2a30ba309614e8ec94d976dc5a"
    )]
    #[case("1.34.2", "kindest/node:v1.34.2")]
    #[case("1.40", "kindest/node:v1.40.0")]
    #[case("1.29", "localhost:5000/node:v1.29.4@sha256:ab")]
    #[case("1.30", "mine:latest")]
    fn a_version_has_its_image(#[case] version: &str, #[case] expected: &str) {
        let own = [
            "localhost:5000/node:v1.29.4@sha256:ab",
            "1.30.3=mine:latest",
        ];
        let images = NodeImages(own.map(|image| image.parse().unwrap()).into());
        assert_eq!(
            images.reference(images.resolve(version.parse().unwrap())),
            expected
        );
        assert_eq!(images.default_version(), Version::new(1, 30, 3));
    }

    #[rstest]
    fn an_image_must_say_its_version(
        #[values("mine", "mine:latest", "mine:v1.30", "1.30.3=", "1.30.3=--rm")] text: &str,
    ) {
        assert!(text.parse::<NodeImage>().is_err());
    }

    #[test]
    fn an_upgrade_starts_one_minor_earlier() {
        let before = |minor| NodeImages(Vec::new()).before(Minor::new(1, minor));
        assert_eq!(
            (before(29), before(25)),
            (Some(Version::new(1, 28, 0)), None)
        );
    }
}
