//! Kubernetes versions, as programs report them and as people write them.

use std::{fmt, marker::PhantomData, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The versions whose programs have pinned checksums, oldest first.
pub const PINNED: [Version; 7] = [
    Version::new(1, 25, 3),
    Version::new(1, 29, 4),
    Version::new(1, 30, 3),
    Version::new(1, 31, 4),
    Version::new(1, 32, 3),
    Version::new(1, 33, 4),
    Version::new(1, 34, 3),
];

/// One release, such as 1.34.3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The 1 in 1.34.3.
    pub major: u32,
    /// The 34 in 1.34.3.
    pub minor: u32,
    /// The 3 in 1.34.3.
    pub patch: u32,
}

/// A series of releases, such as 1.34.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor {
    /// The 1 in 1.34.
    pub major: u32,
    /// The 34 in 1.34.
    pub minor: u32,
}

/// What a user asks for: any release of a series, or exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VersionSpec {
    /// Any release of this series.
    Minor(Minor),
    /// Exactly this release.
    Exact(Version),
}

/// Text that is not a version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a Kubernetes version such as {example}")]
pub struct VersionError {
    text: String,
    example: &'static str,
}

impl VersionError {
    fn new(text: &str, example: &'static str) -> Self {
        let text = text.to_owned();
        Self { text, example }
    }
}

impl Version {
    /// The release `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    /// The series that this release belongs to.
    pub const fn minor_version(self) -> Minor {
        Minor::new(self.major, self.minor)
    }

    /// Reads a version as a program reports it, without any suffix such as `-gke.100` or `+k3s1`.
    pub fn from_reported(text: &str) -> Result<Self, VersionError> {
        text.split(['-', '+']).next().unwrap_or(text).parse()
    }
}

impl Minor {
    /// The series `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl VersionSpec {
    /// Whether a release satisfies this.
    pub fn matches(self, version: Version) -> bool {
        match self {
            Self::Minor(minor) => minor == version.minor_version(),
            Self::Exact(exact) => exact == version,
        }
    }

    /// The series that this asks for.
    pub const fn minor_version(self) -> Minor {
        match self {
            Self::Minor(minor) => minor,
            Self::Exact(version) => version.minor_version(),
        }
    }

    /// The pinned version that satisfies this, if there is one.
    pub fn pinned(self) -> Option<Version> {
        PINNED.into_iter().find(|&version| self.matches(version))
    }
}

impl From<Version> for VersionSpec {
    fn from(version: Version) -> Self {
        Self::Exact(version)
    }
}

impl From<Minor> for VersionSpec {
    fn from(minor: Minor) -> Self {
        Self::Minor(minor)
    }
}

fn numbers(text: &str) -> Option<Vec<u32>> {
    let text = text.trim();
    let digits_only = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix(['v', 'V'])
        .unwrap_or(text)
        .split('.')
        .map(|part| part.parse().ok().filter(|_| digits_only(part)))
        .collect()
}

impl FromStr for VersionSpec {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        match numbers(text).as_deref() {
            Some(&[major, minor]) => Ok(Minor::new(major, minor).into()),
            Some(&[major, minor, patch]) => Ok(Version::new(major, minor, patch).into()),
            _ => Err(VersionError::new(text, "1.30 or 1.30.3")),
        }
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        match text.parse() {
            Ok(VersionSpec::Exact(version)) => Ok(version),
            _ => Err(VersionError::new(text, "1.30.3")),
        }
    }
}

impl FromStr for Minor {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        match text.parse() {
            Ok(VersionSpec::Minor(minor)) => Ok(minor),
            _ => Err(VersionError::new(text, "1.30")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.patch))
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl fmt::Display for VersionSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Minor(minor) => minor.fmt(f),
            Self::Exact(version) => version.fmt(f),
        }
    }
}

/// Accepts only text, because 1.30 read as a number would become 1.3.
struct TextVisitor<T>(PhantomData<T>);

impl<T: FromStr<Err = VersionError>> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes version")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! serde_as_text {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(TextVisitor(PhantomData))
            }
        }
    )*};
}

serde_as_text!(Version, Minor, VersionSpec);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.30", Minor::new(1, 30).into())]
    #[case("v1.30", Minor::new(1, 30).into())]
    #[case(" 1.30.3\n", Version::new(1, 30, 3).into())]
    fn reads_versions_as_people_write_them(#[case] text: &str, #[case] expected: VersionSpec) {
        assert_eq!(text.parse(), Ok(expected));
        assert_eq!(
            crate::util::yaml::typed::<VersionSpec>(text).unwrap(),
            expected
        );
    }

    #[rstest]
    fn refuses_what_is_not_a_version(
        #[values(
            "",
            "1",
            "1.",
            "1.30.3.1",
            "1.+30",
            "1.x",
            "1,30",
            "1.99999999999",
            "1.30.0-rc.1"
        )]
        text: &str,
    ) {
        let error = text.parse::<VersionSpec>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("{text:?} is not")), "{error}");
    }

    #[rstest]
    fn drops_the_suffix_of_a_reported_version(
        #[values("v1.27.3", "v1.27.3-gke.100", "v1.27.3+k3s1")] text: &str,
    ) {
        assert_eq!(Version::from_reported(text), Ok(Version::new(1, 27, 3)));
    }

    #[rstest]
    #[case("1.30", true)]
    #[case("1.30.3", true)]
    #[case("1.30.4", false)]
    #[case("1.3", false)]
    fn a_spec_matches_its_releases(#[case] spec: VersionSpec, #[case] expected: bool) {
        assert_eq!(spec.matches(Version::new(1, 30, 3)), expected);
    }

    #[test]
    fn pinned_versions_ascend_by_minor() {
        assert!(PINNED.is_sorted_by(|a, b| a.minor_version() < b.minor_version()));
    }

    proptest! {
        #[test]
        fn a_version_survives_json(major: u32, minor: u32, patch: u32) {
            let version = Version::new(major, minor, patch);
            let json = serde_json::to_string(&version).unwrap();
            prop_assert_eq!(&json, &format!("\"{major}.{minor}.{patch}\""));
            prop_assert_eq!(serde_json::from_str::<Version>(&json).unwrap(), version);
        }
    }
}
