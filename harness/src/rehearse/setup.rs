//! An administrator's manifests, as objects that one scenario can create.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde_json::{Value, json};

use super::jobs;
use crate::{
    api::{Dialect, Kind, Object, items, kind, put, take},
    stage::answerer::{EXTERNAL, PROVISIONING},
    text::{self, TextError},
    version::VersionSpec,
    yaml::{self, YamlError},
};

/// In the order of creation.
const KINDS: [Kind; 9] = [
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
/// Fields that change who is admitted in ways that the invariants and promises do not know.
const BEYOND_THE_SUITE: [(Kind, &str); 3] = [
    (kind::FLAVOR, "topologyName"),
    (kind::CLUSTER_QUEUE, "admissionScope"),
    (kind::CLUSTER_QUEUE, "concurrentAdmissionPolicy"),
];
pub const MAX_UPGRADES: u32 = 20;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("{}: {source}", .path.display())]
    Yaml { path: PathBuf, source: YamlError },
    #[error("{}: {problem}", .path.display())]
    Object { path: PathBuf, problem: String },
    #[error("the manifests have no ClusterQueue with a resource that a pod can ask for{gaps}")]
    NoQueues { gaps: String },
    #[error("--to {to} is not a later minor version than --from {from}")]
    NoUpgrade { from: VersionSpec, to: VersionSpec },
    #[error("--from and --to are more than {MAX_UPGRADES} minor versions apart")]
    TooFar,
}

/// What a rehearsal says nothing about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// Such as `ClusterQueue team`.
    pub subject: String,
    pub reason: String,
}

impl Gap {
    pub fn of(object: &Value, reason: impl ToString) -> Self {
        Self {
            subject: format!("{} {}", object["kind"].text(), object.name()),
            reason: reason.to_string(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Setup {
    objects: BTreeMap<Kind, Vec<Value>>,
    pub gaps: BTreeSet<Gap>,
}

impl Setup {
    pub fn read(paths: &[PathBuf], can_provision: bool) -> Result<Self, SetupError> {
        let mut setup = Self::default();
        for path in paths {
            let path = path.clone();
            let objects = match yaml::documents(&text::read(&path)?) {
                Ok(objects) => objects,
                Err(source) => return Err(SetupError::Yaml { path, source }),
            };
            let added = objects.into_iter().try_for_each(|it| setup.add(it));
            added.map_err(|problem| SetupError::Object { path, problem })?;
        }
        setup.adapt(can_provision);
        Ok(setup)
    }

    pub fn all(&self, kind: Kind) -> &[Value] {
        self.objects.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.all(kind).iter().find(|object| object.name() == name)
    }

    /// All but the Jobs.
    pub fn scenery(&self) -> Vec<Value> {
        let kinds = KINDS.into_iter().filter(|kind| *kind != kind::JOB);
        kinds.flat_map(|kind| self.all(kind)).cloned().collect()
    }

    fn add(&mut self, mut object: Value) -> Result<(), String> {
        let (Some(of_kind), Some(api)) = (object["kind"].as_str(), object["apiVersion"].as_str())
        else {
            return Err("a document has no `kind` or no `apiVersion`".to_owned());
        };
        let (group, version) = api.rsplit_once('/').unwrap_or(("", api));
        let named = KINDS.into_iter().find(|kind| kind.name == of_kind);
        let Some(kind) = named.filter(|kind| kind.group == group) else {
            let names = KINDS.map(|kind| kind.name);
            if let Some(meant) = text::nearest(of_kind, names).filter(|_| group == kind::KUEUE) {
                return Err(format!(
                    "{api} has no kind `{of_kind}`; the nearest is `{meant}`"
                ));
            }
            // An export has thousands of Workloads, so there is one gap for all of a kind.
            self.gaps.insert(Gap {
                subject: of_kind.to_owned(),
                reason: "objects of this kind are left out".to_owned(),
            });
            return Ok(());
        };
        if group == kind::KUEUE {
            let dialect = Dialect::of_version(kind, version);
            let dialect =
                dialect.ok_or_else(|| format!("{api} is not a version of Kueue's API"))?;
            dialect.decode(kind, &mut object);
        }
        let name = self.name_of(kind, &object)?;
        let mut metadata = json!({"name": name, "namespace": object.namespace()});
        if kind == kind::JOB {
            metadata = jobs::metadata(&object, metadata);
        }
        put(&mut object, &["metadata"], metadata);
        for field in ["apiVersion", "status"] {
            take(&mut object, &[field]);
        }
        // Kubernetes has made these itself, and refuses their values under another name.
        if !(kind == kind::PRIORITY_CLASS && name.starts_with("system-")) {
            self.insert(kind, object)?;
        }
        Ok(())
    }

    fn name_of(&self, kind: Kind, object: &Value) -> Result<String, String> {
        let name = match (object.name(), object["metadata"]["generateName"].as_str()) {
            ("", Some(prefix)) => format!("{prefix}{}", self.all(kind).len() + 1),
            ("", None) => return Err(format!("a {} has no metadata.name", kind.name)),
            (name, _) => name.to_owned(),
        };
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        match name.chars().all(is_plain) {
            true => Ok(name),
            false => Err(format!(
                "`{name}` cannot name a {}: use lower-case letters, digits, `-` and `.`",
                kind.name
            )),
        }
    }

    /// Files often repeat an object, as each of Kueue's examples does its flavor.
    fn insert(&mut self, kind: Kind, object: Value) -> Result<(), String> {
        let all = self.objects.entry(kind).or_default();
        let is_same = |it: &&Value| (it.name(), home(it)) == (object.name(), home(&object));
        match all.iter().find(is_same) {
            None => all.push(object),
            Some(earlier) if *earlier == object => {}
            Some(_) => {
                let name = object.name();
                return Err(format!("{} {name} is given twice, differently", kind.name));
            }
        }
        Ok(())
    }

    fn adapt(&mut self, can_provision: bool) {
        if !can_provision {
            self.objects.remove(&kind::PROVISIONING_CONFIG);
        }
        for (kind, field) in BEYOND_THE_SUITE {
            self.edit(kind, |_, object| {
                take(object, &["spec", field]).map(|_| format!("its {field} is left out"))
            });
        }
        self.edit(kind::ADMISSION_CHECK, answer_check);
        self.edit(kind::CLUSTER_QUEUE, open_queue);
        self.edit(kind::JOB, jobs::simplify);
        self.fold_namespaces();
        let unfed = self.all(kind::CLUSTER_QUEUE).iter().filter(|queue| {
            let mut locals = self.all(kind::LOCAL_QUEUE).iter();
            !locals.any(|local| local["spec"]["clusterQueue"] == queue.name())
        });
        let feeders: Vec<_> = (unfed.zip(1..))
            .map(|(queue, number)| json!({"kind": kind::LOCAL_QUEUE.name, "metadata": {"name": format!("rehearsal-{number}")}, "spec": {"clusterQueue": queue.name()}}))
            .collect();
        self.objects
            .entry(kind::LOCAL_QUEUE)
            .or_default()
            .extend(feeders);
    }

    /// `change` gives what it had to leave out.
    fn edit(&mut self, kind: Kind, change: impl Fn(&Self, &mut Value) -> Option<String>) {
        let mut objects = self.all(kind).to_vec();
        for object in &mut objects {
            let gap = change(self, object).map(|reason| Gap::of(object, reason));
            self.gaps.extend(gap);
        }
        self.objects.insert(kind, objects);
    }

    /// A scenario has one namespace. Names that several have are told apart by theirs.
    fn fold_namespaces(&mut self) {
        let folded = |setup: &Self, kind, object: &Value| {
            let mut namesakes = setup
                .all(kind)
                .iter()
                .filter(|it| it.name() == object.name());
            match namesakes.nth(1) {
                Some(_) => format!("{}.{}", home(object), object.name()),
                None => object.name().to_owned(),
            }
        };
        self.edit(kind::JOB, |setup, job| {
            let (queue, locals) = (jobs::queue(job), setup.all(kind::LOCAL_QUEUE));
            let local = locals
                .iter()
                .find(|it| (it.name(), home(it)) == (queue, home(job)));
            jobs::set_queue(
                job,
                local.map(|local| folded(setup, kind::LOCAL_QUEUE, local)),
            );
            local
                .is_none()
                .then(|| "it names no LocalQueue of the manifests".to_owned())
        });
        for kind in [kind::JOB, kind::LOCAL_QUEUE] {
            self.edit(kind, |setup, object| {
                let name = folded(setup, kind, object);
                put(object, &["metadata", "name"], json!(name));
                None
            });
        }
        for object in self.objects.values_mut().flatten() {
            take(object, &["metadata", "namespace"]);
        }
        let queued = self.objects.entry(kind::JOB).or_default();
        queued.retain(|job| !jobs::queue(job).is_empty());
    }
}

fn home(object: &Value) -> &str {
    Some(object.namespace())
        .filter(|it| !it.is_empty())
        .unwrap_or("default")
}

fn answer_check(setup: &Setup, check: &mut Value) -> Option<String> {
    let spec = &check["spec"];
    let controller = spec["controllerName"].text().to_owned();
    let config = setup.get(kind::PROVISIONING_CONFIG, spec["parameters"]["name"].text());
    if controller == PROVISIONING && config.is_some() {
        return None;
    }
    put(check, &["spec"], json!({ "controllerName": EXTERNAL }));
    Some(format!(
        "it is answered with Ready in place of {controller}"
    ))
}

fn open_queue(_: &Setup, queue: &mut Value) -> Option<String> {
    if let Some(older) =
        take(queue, &["spec", "admissionChecks"]).filter(|it| !items(it).is_empty())
    {
        let rules = items(&older).iter().map(|name| json!({ "name": name }));
        let path = ["spec", "admissionChecksStrategy", "admissionChecks"];
        put(queue, &path, rules.collect());
    }
    let selector = queue.pointer_mut("/spec/namespaceSelector")?;
    let is_narrow = selector.as_object().is_some_and(|it| !it.is_empty());
    is_narrow.then(|| {
        *selector = json!({});
        "its namespaceSelector is left out, since all runs in one namespace".to_owned()
    })
}
