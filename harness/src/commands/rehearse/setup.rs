//! Reads an administrator's manifests into objects that one scenario can create.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{dropped::Dropped, jobs};
use crate::{
    backend::user_objects::remove_server_fields,
    client::ApiVersions,
    implementation::settings,
    text,
    util::{
        version::VersionSpec,
        yaml::{Files, FilesError, Helm},
    },
};
use kueue_conformance_checks::{
    JobKind, Kind, Object, items, key::DEFAULT_NAMESPACE, kind, put, take,
};

/// The supported kinds, in the order in which they are created.
const KINDS: [Kind; 10] = [
    kind::TOPOLOGY,
    kind::FLAVOR,
    kind::PRIORITY_CLASS,
    kind::WORKLOAD_PRIORITY_CLASS,
    kind::PROVISIONING_CONFIG,
    kind::ADMISSION_CHECK,
    kind::COHORT,
    kind::CLUSTER_QUEUE,
    kind::LOCAL_QUEUE,
    kind::JOB,
];
pub const MAX_UPGRADES: u32 = 20;

/// Why a rehearsal cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A manifest cannot be read or parsed.
    #[error(transparent)]
    Files(#[from] FilesError),
    /// An object in a manifest is invalid.
    #[error("{}: {problem}", .path.display())]
    Object {
        /// The manifest.
        path: PathBuf,
        /// What is wrong with the object.
        problem: String,
    },
    /// No ClusterQueue can admit a Job.
    #[error(
        "the manifests have no ClusterQueue with a namespaceSelector and a resource that a pod can ask for{gaps}"
    )]
    NoQueues {
        /// What was left out of the manifests, with one line for each.
        gaps: String,
    },
    /// `--to` is not a later minor version than `--from`.
    #[error("--to {to} is not a later minor version than --from {from}")]
    NoUpgrade {
        /// The value of `--from`.
        from: VersionSpec,
        /// The value of `--to`.
        to: VersionSpec,
    },
    /// Neither Kubernetes nor the implementation is to be upgraded.
    #[error(
        "nothing would be upgraded; give --from and --to for Kubernetes, --upgrade-from for the implementation, or both"
    )]
    NothingToUpgrade,
    /// The versions are too far apart.
    #[error("--from and --to are more than {MAX_UPGRADES} minor versions apart")]
    TooFar,
    /// The generated scenario would be too large.
    #[error(
        "{queues} ClusterQueues and {jobs} Jobs over these versions are too much for one rehearsal; give it fewer of them, such as one cohort, or fewer versions"
    )]
    TooLarge {
        /// The number of ClusterQueues.
        queues: usize,
        /// The number of Jobs.
        jobs: usize,
    },
}

/// Something in the manifests that the rehearsal does not exercise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// The object or objects, such as `ClusterQueue team`.
    pub subject: String,
    pub reason: String,
}

impl Gap {
    pub fn of(object: &Value, reason: impl ToString) -> Self {
        Self {
            subject: format!("{} {}", object["kind"].text(), object.key()),
            reason: reason.to_string(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Setup {
    pub(super) objects: BTreeMap<Kind, Vec<Value>>,
    /// The index in `objects` of each object that was read, by kind, namespace and name.
    positions: HashMap<(&'static str, String, String), usize>,
    /// The labels of each namespace.
    pub namespaces: BTreeMap<String, Map<String, Value>>,
    /// The settings of the `Configuration` in the manifests, or null.
    pub settings: Value,
    /// The custom job kinds that those settings turn on.
    pub job_kinds: Vec<&'static JobKind>,
    pub gaps: BTreeSet<Gap>,
    pub dropped: Dropped,
}

impl Setup {
    pub fn read(
        paths: &[PathBuf],
        claims: &dyn Fn(&str) -> bool,
        can_queue: &dyn Fn(&JobKind) -> bool,
    ) -> Result<Self, SetupError> {
        let mut setup = Self::default();
        for path in paths {
            let Files { read, unrendered } = Files::read(path, &Helm::default())?;
            for folder in unrendered {
                setup.skip(&folder, "it is a kustomization or chart, which is rendered only if it is named by itself");
            }
            for (file, objects) in read {
                for object in objects {
                    // Beside manifests, a folder often holds patches and values.
                    if file != *path && object["kind"].is_null() && object["apiVersion"].is_null() {
                        setup.skip(&file, "it is no Kubernetes object");
                    } else if let Err(problem) = setup.add(object) {
                        return Err(SetupError::Object {
                            path: file,
                            problem,
                        });
                    }
                }
            }
        }
        setup.adapt(claims, can_queue);
        Ok(setup)
    }

    fn skip(&mut self, path: &Path, reason: &str) {
        let (subject, reason) = (path.display().to_string(), reason.to_owned());
        self.gaps.insert(Gap { subject, reason });
    }

    pub fn all(&self, kind: Kind) -> &[Value] {
        self.objects.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.all(kind).iter().find(|object| object.name() == name)
    }

    pub fn objects_except_jobs(&self) -> Vec<Value> {
        let kinds = KINDS.into_iter().filter(|kind| *kind != kind::JOB);
        kinds.flat_map(|kind| self.all(kind)).cloned().collect()
    }

    fn add(&mut self, mut object: Value) -> Result<(), String> {
        let (Some(of_kind), Some(api)) = (object["kind"].as_str(), object["apiVersion"].as_str())
        else {
            return Err("a document has no `kind` or no `apiVersion`".to_owned());
        };
        if let Some(file) = settings::configuration_of(&object) {
            let given = settings::of(file);
            if !self.settings.is_null() && self.settings != given {
                return Err("a Configuration is given twice, differently".to_owned());
            }
            self.settings = given;
            return Ok(());
        }
        if (api, of_kind) == ("v1", kind::NAMESPACE.name) {
            self.add_namespace(&self.name_of(kind::NAMESPACE, &object)?, &object);
            return Ok(());
        }
        let (group, version) = api.rsplit_once('/').unwrap_or(("", api));
        let named = KINDS.into_iter().find(|kind| kind.name == of_kind);
        let Some(kind) = named.filter(|kind| kind.group == group) else {
            let names = KINDS.map(|kind| kind.name);
            if let Some(meant) = text::nearest(of_kind, names).filter(|_| group == kind::KUEUE) {
                return Err(format!(
                    "{api} has no kind `{of_kind}`; the nearest is `{meant}`"
                ));
            }
            // An export can have thousands of Workloads, so each kind gets a single gap.
            self.gaps.insert(Gap {
                subject: of_kind.to_owned(),
                reason: "objects of this kind are left out".to_owned(),
            });
            return Ok(());
        };
        if group == kind::KUEUE {
            let api_versions = ApiVersions::of_version(kind, version);
            let api_versions =
                api_versions.ok_or_else(|| format!("{api} is not a version of Kueue's API"))?;
            api_versions.decode(kind, &mut object);
        }
        let name = self.name_of(kind, &object)?;
        // Kubernetes creates these classes itself, and rejects their values under any other name.
        if kind == kind::PRIORITY_CLASS && name.starts_with("system-") {
            let reason = "it is left out, since Kubernetes owns it";
            self.gaps.insert(Gap::of(&object, reason));
            return Ok(());
        }
        remove_server_fields(&mut object);
        take(&mut object, &["apiVersion"]);
        take(&mut object, &["metadata", "generateName"]);
        put(&mut object, &["metadata", "name"], json!(name));
        if kind == kind::CLUSTER_QUEUE {
            convert_legacy_checks(&mut object);
        }
        let given = object.clone();
        let mut metadata = json!({ "name": name });
        if [kind::JOB, kind::LOCAL_QUEUE].contains(&kind) {
            metadata["namespace"] = json!(plain_name(
                kind::NAMESPACE,
                namespace_of(&object).to_owned()
            )?);
        }
        if kind == kind::JOB {
            metadata = jobs::metadata(&object, metadata);
        }
        put(&mut object, &["metadata"], metadata);
        self.note_dropped(&given, &object, "a rehearsal does not act on it");
        self.insert(kind, object)
    }

    /// Records every changed field, and adds a gap for those that may affect admission.
    pub(super) fn note_dropped(&mut self, given: &Value, used: &Value, reason: &'static str) {
        let fields = Vec::from_iter(self.dropped.note(given, used, reason));
        if !fields.is_empty() {
            let reason = format!("it is rehearsed without {}", fields.join(", "));
            self.gaps.insert(Gap::of(used, reason));
        }
    }

    fn name_of(&self, kind: Kind, object: &Value) -> Result<String, String> {
        let name = match (object.name(), object["metadata"]["generateName"].as_str()) {
            ("", Some(prefix)) => format!("{prefix}{}", self.all(kind).len() + 1),
            ("", None) => return Err(format!("a {} has no metadata.name", kind.name)),
            (name, _) => name.to_owned(),
        };
        plain_name(kind, name)
    }

    /// Adds an object. An identical duplicate is accepted, because files often repeat one, as
    /// Kueue's examples do with their flavor.
    fn insert(&mut self, kind: Kind, object: Value) -> Result<(), String> {
        let all = self.objects.entry(kind).or_default();
        let key = (
            kind.name,
            namespace_of(&object).to_owned(),
            object.name().to_owned(),
        );
        match all.get(*self.positions.entry(key).or_insert(all.len())) {
            None => all.push(object),
            Some(earlier) if *earlier == object => {}
            Some(_) => {
                let name = object.name();
                return Err(format!("{} {name} is given twice, differently", kind.name));
            }
        }
        Ok(())
    }
}

fn plain_name(kind: Kind, name: String) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    match name.chars().all(is_plain) {
        true => Ok(name),
        false => Err(format!(
            "`{name}` cannot name a {}: use lower-case letters, digits, `-` and `.`",
            kind.name
        )),
    }
}

fn namespace_of(object: &Value) -> &str {
    Some(object.namespace())
        .filter(|it| !it.is_empty())
        .unwrap_or(DEFAULT_NAMESPACE)
}

/// Converts v1beta1's `admissionChecks` list to `admissionChecksStrategy`.
fn convert_legacy_checks(queue: &mut Value) {
    if let Some(older) =
        take(queue, &["spec", "admissionChecks"]).filter(|it| !items(it).is_empty())
    {
        let rules = items(&older).iter().map(|name| json!({ "name": name }));
        let path = ["spec", "admissionChecksStrategy", "admissionChecks"];
        put(queue, &path, rules.collect());
    }
}
