//! Tests the recorder across a restart of a real API server.

use std::pin::pin;

use futures::StreamExt;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    backend::process::control_plane::ControlPlane,
    binaries::{ProgramOptions, ProgramStore},
    client::{Access, Api, Deletion, Filter, Write},
    process::{
        FailureSignal, Supervisor, Workdir,
        pki::Authority,
        relay::{Mode, Relay},
    },
    util::timeout::Timeouts,
    world::Recorder,
};
use kueue_conformance_checks::{Object, Scope, kind};

const NAMESPACE: &str = "recorded";

async fn api_server(version: &str, workdir: &Workdir, timeouts: Timeouts) -> ControlPlane {
    crate::util::install_tls();
    let store = ProgramStore::new(ProgramOptions {
        cache_dir: std::env::var_os("KUEUE_CONFORMANCE_CACHE_DIR").map(Into::into),
        ..ProgramOptions::default()
    });
    let programs = store.get(version.parse().unwrap()).await.unwrap();
    let supervisor = Supervisor {
        folder: workdir.path().to_owned(),
        failure_signal: FailureSignal::default(),
        cleanup_tasks: TaskTracker::new(),
    };
    let authority = Authority::generate().unwrap();
    let mut plane =
        ControlPlane::prepare(programs, false, workdir, supervisor, &authority, timeouts)
            .await
            .unwrap();
    plane.start_api_server().await.unwrap();
    plane
}

async fn write_job(api: &Api, name: &str, parallelism: u32) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    let job = json!({
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"parallelism": parallelism, "template": {"spec": pod}},
    });
    let how = match api.get(kind::JOB, NAMESPACE, name).await.unwrap() {
        Some(_) => Write::MergePatch,
        None => Write::Create,
    };
    api.write(how, kind::JOB, job).await.unwrap()
}

async fn has_forgotten(api: &Api, revision: u64) -> bool {
    let refusal = match api.watch(kind::JOB, &Filter::default(), revision).await {
        Ok(changes) => pin!(changes).next().await.and_then(Result::err),
        Err(error) => Some(error),
    };
    refusal.is_some_and(|error| error.code() == Some(410))
}

#[rstest]
#[tokio::test]
async fn writes_that_no_watch_can_deliver_are_recorded(
    #[values("1.25", "1.29", "1.34")] version: &str,
) {
    let (workdir, timeouts) = (Workdir::create().unwrap(), Timeouts::scaled(1.0));
    let mut plane = api_server(version, &workdir, timeouts).await;
    let api = plane.api.clone();
    let namespace = json!({"metadata": {"name": NAMESPACE}});
    api.write(Write::Create, kind::NAMESPACE, namespace)
        .await
        .unwrap();
    let relay = Relay::start(plane.port.address()).await.unwrap();
    let relayed = Access {
        server: format!("https://{}", relay.address()),
        ..plane.access.clone()
    };
    let recorder = Recorder::start(
        &Api::connect(&relayed, timeouts.request()).await.unwrap(),
        &Scope::named(NAMESPACE),
        [kind::JOB],
        watch::Sender::new(()),
        &FailureSignal::default(),
        false,
    )
    .await
    .unwrap();
    let last_seen = write_job(&api, "lasting", 1).await.revision();
    recorder.catch_up(timeouts.request()).await.unwrap();

    relay.set_mode(Mode::Reset);
    write_job(&api, "lasting", 2).await;
    let fleeting = write_job(&api, "fleeting", 1).await;
    api.delete(kind::JOB, &fleeting, Deletion::Background)
        .await
        .unwrap();
    write_job(&api, "lasting", 3).await;
    plane.stop_api_server().await;
    plane.start_api_server().await.unwrap();
    assert!(has_forgotten(&api, last_seen).await);
    relay.set_mode(Mode::Pass);
    recorder.catch_up(timeouts.request()).await.unwrap();
    write_job(&api, "lasting", 4).await;

    let complete = recorder.catch_up(timeouts.request()).await.unwrap();
    let entries = recorder.history(complete).entries;
    let recorded: Vec<_> = entries
        .iter()
        .map(|entry| {
            let parallelism = entry.object["spec"]["parallelism"].number();
            (entry.object.name(), (!entry.deleted).then_some(parallelism))
        })
        .collect();
    assert_eq!(
        recorded,
        [
            ("lasting", Some(1)),
            ("lasting", Some(2)),
            ("fleeting", Some(1)),
            ("fleeting", None),
            ("lasting", Some(3)),
            ("lasting", Some(4)),
        ]
    );
    plane.stop().await;
}
