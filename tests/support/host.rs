//! A cluster that belongs to somebody else: another run, which keeps a Job going in it.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use kueue_conformance_checks::{Kind, Object, kind};
use kueue_conformance_harness::client::{Access, Api, Filter, Write};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Folder, PATIENCE, Running};

pub const ENDLESS: &str = r#"Feature: Sample
  @id.endless
  Scenario: Endless
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"
    Then within 30 minutes, Job "a" runs 2 pods
"#;

pub struct Host {
    pub access: Access,
    pub api: Api,
    pub runtime: Runtime,
    pub run: Running,
    _folder: Folder,
}

impl Host {
    pub fn start() -> Self {
        Self::running(ENDLESS)
    }

    /// `feature` must start a pod, and then go on for as long as the cluster is needed.
    pub fn running(feature: &str) -> Self {
        let folder = Folder::new();
        let run = folder
            .write("host.feature", feature)
            .start("run host.feature");
        let host = Self::of(folder, run);
        host.wait_for(kind::POD, Object::is_running);
        host
    }

    /// The cluster that `run` keeps in `folder`.
    pub fn of(folder: Folder, run: Running) -> Self {
        let kubeconfig: Value = eventually("the host has a kubeconfig", || {
            let cluster = fs::read_dir(folder.path("tmp")).ok()?.next()?.ok()?.path();
            serde_json::from_slice(&fs::read(cluster.join("admin.kubeconfig")).ok()?).ok()
        });
        let cluster = &kubeconfig["clusters"][0]["cluster"];
        let access = Access {
            server: cluster["server"].text().to_owned(),
            authority_base64: cluster["certificate-authority-data"].text().to_owned(),
            token: kubeconfig["users"][0]["user"]["token"].text().to_owned(),
            given: None,
        };
        let runtime = Runtime::new().unwrap();
        Self {
            api: runtime.block_on(Api::connect(&access, PATIENCE)).unwrap(),
            access,
            runtime,
            run,
            _folder: folder,
        }
    }

    /// A folder for runs against this cluster, with the administrator's `kubeconfig` in it.
    pub fn visitor(&self) -> Folder {
        let folder = Folder::new();
        folder.write("kubeconfig", self.access.kubeconfig().to_string());
        folder
    }

    pub fn list(&self, kind: Kind) -> Vec<Value> {
        let listed = self
            .runtime
            .block_on(self.api.list(kind, &Filter::default()));
        listed.unwrap().items
    }

    pub fn write(&self, how: Write, kind: Kind, object: Value) -> Value {
        self.runtime
            .block_on(self.api.write(how, kind, object))
            .unwrap()
    }

    pub fn wait_for(&self, kind: Kind, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(kind.name, || {
            let listed = self
                .runtime
                .block_on(self.api.list(kind, &Filter::default()));
            listed.ok()?.items.into_iter().find(&is_wanted)
        })
    }
}

pub fn eventually<T>(awaited: &str, look: impl Fn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "waited in vain for: {awaited}"
        );
        thread::sleep(Duration::from_millis(200));
    }
}
