//! Saves a scenario's objects, events, history and logs before its clusters are cleaned up.

use std::{io, path::Path, sync::Arc};

use serde_json::Value;

use super::{ScenarioCluster, World, secrets::Secrets};
use crate::{
    evidence::{self, WORKER_PREFIX},
    nodes::real_pods,
    process::read_log,
    text,
    util::yaml,
};
use kueue_conformance_checks::{Kind, Object, history::stored, items, kind};

const MAX_LOG_BYTES: u64 = 2 << 20;

impl World {
    /// The reason that each pending Workload gives for waiting.
    pub fn reasons_to_wait(&self) -> Vec<String> {
        let of_cluster = |scoped: &ScenarioCluster| {
            scoped.inspect(|view| {
                let waiting = view
                    .state
                    .all(kind::WORKLOAD)
                    .filter(|workload| !workload.is("Admitted") && !workload.is("Finished"));
                waiting
                    .map(|workload| {
                        self.scope.shorten(&format!(
                            "{}{}: {}",
                            workload.key(),
                            scoped.on_worker(),
                            reason_to_wait(workload)
                        ))
                    })
                    .collect::<Vec<_>>()
            })
        };
        self.clusters.iter().flat_map(of_cluster).collect()
    }

    /// Why a real pod cannot start, if the machine is too small or offline.
    pub fn unstartable_pod(&self) -> Option<String> {
        let mut real = self
            .clusters
            .iter()
            .filter(|scoped| scoped.cluster.cluster_spec.kind_config.real_pods);
        real.find_map(|scoped| {
            scoped.inspect(|view| view.state.all(kind::POD).find_map(real_pods::start_problem))
        })
    }

    /// Saves the evidence of every cluster. `folder` is relative to the report folder `out`.
    pub async fn save_evidence(&self, out: &Path, folder: &Path) -> io::Result<()> {
        let secrets = self.secrets();
        for scoped in &self.clusters {
            let folder = match &scoped.worker {
                Some(worker) => folder.join(format!("{WORKER_PREFIX}{worker}")),
                None => folder.to_owned(),
            };
            scoped.save(out, &folder, &secrets)?;
            let fetched = tempfile::tempdir()?;
            scoped
                .cluster
                .fetch_logs(fetched.path(), &|log| secrets.hide(log))
                .await;
            evidence::import(fetched.path(), out, &folder)?;
        }
        Ok(())
    }
}

fn reason_to_wait(workload: &Value) -> String {
    let explains_waiting =
        |condition: &&Value| (condition["type"] == "Evicted") == (condition["status"] == "True");
    let conditions = ["QuotaReserved", "Evicted", "Requeued"]
        .into_iter()
        .filter_map(|kind| workload.condition(kind))
        .filter(explains_waiting);
    let conditions = conditions.map(|c| {
        format!(
            "{}={}/{}: {}",
            c["type"].text(),
            c["status"].text(),
            c["reason"].text(),
            c["message"].text()
        )
    });
    let checks = items(&workload["status"]["admissionChecks"])
        .iter()
        .filter(|check| check["state"] != "Ready");
    let checks = checks.map(|check| {
        format!(
            "check {} is {}: {}",
            check["name"].text(),
            check["state"].text(),
            check["message"].text()
        )
    });
    let reasons: Vec<_> = conditions.chain(checks).collect();
    if reasons.is_empty() {
        "it gives no reason".to_owned()
    } else {
        reasons.join("; ")
    }
}

impl ScenarioCluster {
    fn save(&self, out: &Path, folder: &Path, secrets: &Secrets) -> io::Result<()> {
        let save = |name: &str, content: &str| evidence::write(out, &folder.join(name), content);
        let recording = self.recorder.read();
        let is_shown =
            |object: &&Value| Kind::named(object["kind"].text()).is_none_or(stored::is_stored);
        let redacted = |object: &Value| {
            let mut object = object.clone();
            secrets.hide_in(&mut object);
            object
        };

        // Credentials are hidden in the JSON form, which has a variable's name and value on one
        // line.
        let as_yaml = |object: &Value| {
            let json = text::json_without_credentials(&redacted(object).to_string());
            yaml::to_string(&serde_json::from_str::<Value>(&json)?).map_err(io::Error::other)
        };
        let objects = recording.state.everything().filter(is_shown).map(as_yaml);
        let objects = objects.collect::<io::Result<Vec<_>>>()?;
        save(stored::OBJECTS_FILE, &objects.join("---\n"))?;

        let mut history = recording.history.clone();
        for entry in &mut history.entries {
            entry.object = Arc::new(redacted(&entry.object));
        }
        let events = history
            .entries
            .iter()
            .filter(|entry| entry.kind == kind::EVENT && !entry.deleted)
            .map(|entry| {
                let (event, about) = (&entry.object, &entry.object["involvedObject"]);
                let line = [
                    &event["type"],
                    &about["kind"],
                    &about["name"],
                    &event["reason"],
                    &event["message"],
                ]
                .map(Object::text)
                .join("  ");
                format!("{:.3}  {}\n", entry.at, text::one_line(&line))
            });
        save("events.txt", &events.collect::<String>())?;

        save(stored::FILE, &stored::to_text(&history, self.complete())?)?;

        self.cluster.logs().iter().try_for_each(|log| {
            let lines = read_log(
                log,
                self.log_offsets.get(log).copied().unwrap_or(0),
                MAX_LOG_BYTES,
            );
            save(
                &log.file_name().unwrap_or_default().to_string_lossy(),
                &secrets.hide(&lines),
            )
        })
    }
}
