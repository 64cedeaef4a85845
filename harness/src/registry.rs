//! Adds a program's own steps, kinds, capabilities and profiles to the harness.
//!
//! Build a [`Registry`] and install it at the start of `main`, before the command line is parsed
//! and before any suite is loaded. `examples/budgets` in the repository is a whole program.
//!
//! ```
//! use kueue_conformance_harness::registry::{Action, Capability, Kind, Registry};
//! use serde_json::json;
//!
//! const BUDGET: Kind = Kind::namespaced("Budget", "example.com", "v1", "budgets");
//!
//! Registry::new()
//!     .kind(BUDGET)
//!     .capability(Capability::optional("budgets", "Has Budget objects"))
//!     .when("a budget {name}", "An empty Budget.", |args| {
//!         let name = args.text();
//!         args.creates(BUDGET, &name);
//!         Ok(Action::new(async move |cluster| {
//!             cluster.create(BUDGET, json!({"metadata": {"name": name}})).await
//!         }))
//!     })
//!     .install()?;
//! # Ok::<_, kueue_conformance_harness::registry::RegistryError>(())
//! ```

mod step;

#[cfg(test)]
mod tests;

use std::{collections::HashSet, sync::Arc};

pub use kueue_conformance_checks::{
    JobKind, Kind,
    job_kind::{Hold, PodSetPaths, RoleName, Signal},
    kind,
};
pub use step::{Action, Cluster, Expectation, Objects, StepArgs, StepFailure};

use crate::{
    capability,
    steps::{self, Effect, Role, StepDefinition, parse::definition::SharedParse},
    suite::profile,
};
pub use crate::{
    capability::Capability,
    steps::parse::{args::ParseError, pattern::PatternError},
    suite::profile::Profile,
};

/// Why a [`Registry`] cannot be installed. Nothing of it has been installed then.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// The name is built in, or was registered twice.
    #[error("the {what} `{name}` is already registered")]
    Duplicate {
        /// `kind`, `capability`, `profile` or `profile folder`.
        what: &'static str,
        /// The name that is taken.
        name: &'static str,
    },
    /// No step, tag or option could spell the name.
    #[error("`{name}` cannot be the name of a {what}: {rule}")]
    BadName {
        /// `kind`, `capability` or `profile`.
        what: &'static str,
        /// The name as it was given.
        name: &'static str,
        /// What such a name looks like.
        rule: &'static str,
    },
    /// A profile requires a capability, or a job kind has a child kind, that is not registered.
    #[error("`{user}` refers to the {what} `{name}`, which is not registered")]
    Unknown {
        /// The profile or job kind.
        user: &'static str,
        /// `kind` or `capability`.
        what: &'static str,
        /// The name that is missing.
        name: &'static str,
    },
    /// A step's pattern does not parse.
    #[error("the step pattern `{pattern}` is not valid: {error}")]
    BadPattern {
        /// The pattern as it was given.
        pattern: &'static str,
        /// What is wrong with it.
        error: PatternError,
    },
    /// A step's pattern matches a text that another pattern matches too.
    #[error("the step pattern `{pattern}` is ambiguous: `{example}` also matches `{other}`")]
    AmbiguousPattern {
        /// The pattern that was being added.
        pattern: &'static str,
        /// The built-in or earlier pattern.
        other: &'static str,
        /// A text that both match.
        example: String,
    },
    /// The harness has already looked up a step, kind, capability or profile in this process.
    #[error(
        "a registry can be installed only once, and before the harness parses options or loads a suite"
    )]
    TooLate,
}

/// The steps, kinds, capabilities and profiles that a program adds to the built-in ones.
#[derive(Default)]
#[must_use = "a registry has no effect until it is installed"]
pub struct Registry {
    kinds: Vec<Kind>,
    job_kinds: Vec<JobKind>,
    capabilities: Vec<Capability>,
    profiles: Vec<Profile>,
    steps: Vec<Result<StepDefinition, RegistryError>>,
}

/// What a valid registry installs.
struct Tables {
    kinds: kind::Kinds,
    capabilities: Vec<Capability>,
    profiles: Vec<Profile>,
    steps: Vec<StepDefinition>,
}

impl Registry {
    /// A registry that adds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kind, so that steps can create, change, read and delete its objects.
    ///
    /// Its CRD goes into the bundle's fixtures, as a file under `fixtures/crds/`.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kinds.push(kind);
        self
    }

    /// Adds a kind that the implementation queues. The invariants then cover its objects too.
    ///
    /// Add it after the job kinds that it creates, and do not also add it with [`Self::kind`].
    pub fn job_kind(mut self, job_kind: JobKind) -> Self {
        self.job_kinds.push(job_kind);
        self
    }

    /// Adds a capability, which a scenario needs with `@needs.NAME` and a target file claims.
    pub fn capability(mut self, capability: Capability) -> Self {
        self.capabilities.push(capability);
        self
    }

    /// Adds a profile, which has the bundle's scenarios in the folders that it names.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.profiles.push(profile);
        self
    }

    /// Adds a step for `Given` and `When`. `about` describes it in the list of steps.
    ///
    /// In the pattern, `[…]` is optional, `<a|b>` is a choice and `(s)` is an optional plural. The
    /// arguments are `{name}` and `{text}`, which are in double quotes, and `{count}`, `{duration}`,
    /// `{amounts}`, `{version}`, `{condition}` and `{object}`.
    ///
    /// `parse` runs before any cluster starts, and more than once for each step. It must have no
    /// effect but its result.
    pub fn when(
        self,
        pattern: &'static str,
        about: &'static str,
        parse: impl Fn(&mut StepArgs) -> Result<Action, ParseError> + Send + Sync + 'static,
    ) -> Self {
        self.step(Role::Action, pattern, about, move |args| Ok(parse(args)?.0))
    }

    /// Adds a step for `Then`. The parameters are those of [`Self::when`].
    ///
    /// A scenario may put a timing such as `within 5 seconds,` before it.
    pub fn then(
        self,
        pattern: &'static str,
        about: &'static str,
        parse: impl Fn(&mut StepArgs) -> Result<Expectation, ParseError> + Send + Sync + 'static,
    ) -> Self {
        self.step(
            Role::Outcome,
            pattern,
            about,
            move |args| Ok(parse(args)?.0),
        )
    }

    fn step(
        mut self,
        role: Role,
        pattern: &'static str,
        about: &'static str,
        parse: impl Fn(&mut StepArgs) -> Result<Effect, ParseError> + Send + Sync + 'static,
    ) -> Self {
        let parse: SharedParse = Arc::new(move |args| parse(&mut StepArgs(args)));
        let definition = StepDefinition::new(role, pattern, about, parse);
        self.steps
            .push(definition.map_err(|error| RegistryError::BadPattern { pattern, error }));
        self
    }

    /// Makes the additions part of the harness for the rest of this process.
    ///
    /// Call it once, before any other thread uses the harness.
    pub fn install(self) -> Result<(), RegistryError> {
        let tables = self.validate()?;
        let is_unused = capability::INSTALLED.get().is_none()
            && profile::INSTALLED.get().is_none()
            && steps::REGISTERED.get().is_none();
        let is_installed = is_unused
            && tables.kinds.install().is_ok()
            && capability::INSTALLED.set(tables.capabilities).is_ok()
            && profile::INSTALLED.set(tables.profiles).is_ok()
            && steps::REGISTERED.set(tables.steps).is_ok();
        is_installed.then_some(()).ok_or(RegistryError::TooLate)
    }

    fn validate(self) -> Result<Tables, RegistryError> {
        let kinds = kind::Kinds::with(&self.kinds, &self.job_kinds);
        require_names("kind", kinds.as_slice().iter().map(|it| it.name), KIND_NAME)?;
        for job_kind in &self.job_kinds {
            let mut children = job_kind.children.iter();
            if let Some(child) = children.find(|it| !kinds.as_slice().contains(it)) {
                return Err(RegistryError::Unknown {
                    user: job_kind.kind.name,
                    what: "kind",
                    name: child.name,
                });
            }
        }

        let capabilities = [capability::ALL, &self.capabilities].concat();
        require_names(
            "capability",
            capabilities.iter().map(|it| it.name),
            LOWER_CASE_NAME,
        )?;

        let profiles = [profile::ALL, &self.profiles].concat();
        require_names(
            "profile",
            profiles.iter().map(|it| it.name),
            LOWER_CASE_NAME,
        )?;
        require_unique(
            "profile folder",
            profiles.iter().flat_map(|it| it.areas).copied(),
        )?;
        for profile in &self.profiles {
            let mut required = profile.requires.iter();
            if let Some(name) =
                required.find(|name| capabilities.iter().all(|it| it.name != **name))
            {
                return Err(RegistryError::Unknown {
                    user: profile.name,
                    what: "capability",
                    name,
                });
            }
        }

        let steps = self.steps.into_iter().collect::<Result<Vec<_>, _>>()?;
        require_unambiguous(&steps)?;
        Ok(Tables {
            kinds,
            capabilities,
            profiles,
            steps,
        })
    }
}

/// A rule for names in words, and its test.
type NameRule = (&'static str, fn(&str) -> bool);

const KIND_NAME: NameRule = (
    "it is an upper-case letter and then one or more letters or digits",
    |name| {
        name.len() > 1
            && name.starts_with(|it: char| it.is_ascii_uppercase())
            && name.chars().all(|it| it.is_ascii_alphanumeric())
    },
);
const LOWER_CASE_NAME: NameRule = (
    "it is made of lower-case letters, digits and hyphens",
    |name| {
        !name.is_empty()
            && name
                .chars()
                .all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'))
    },
);

fn require_names(
    what: &'static str,
    names: impl Iterator<Item = &'static str> + Clone,
    (rule, is_valid): NameRule,
) -> Result<(), RegistryError> {
    match names.clone().find(|name| !is_valid(name)) {
        Some(name) => Err(RegistryError::BadName { what, name, rule }),
        None => require_unique(what, names),
    }
}

fn require_unique(
    what: &'static str,
    mut names: impl Iterator<Item = &'static str>,
) -> Result<(), RegistryError> {
    let mut seen = HashSet::new();
    let duplicate = names.find(|name| !seen.insert(*name));
    duplicate.map_or(Ok(()), |name| Err(RegistryError::Duplicate { what, name }))
}

fn require_unambiguous(added: &[StepDefinition]) -> Result<(), RegistryError> {
    let built_in = steps::built_in();
    for (index, step) in added.iter().enumerate() {
        for other in built_in.iter().chain(added.iter().take(index)) {
            if let Some(example) = step.overlap(other) {
                return Err(RegistryError::AmbiguousPattern {
                    pattern: step.pattern,
                    other: other.pattern,
                    example: example.to_owned(),
                });
            }
        }
    }
    Ok(())
}
