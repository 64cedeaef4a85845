//! Executes a prepared run, from the first download to the final report.

use std::{
    cell::{Cell, LazyCell, RefCell},
    collections::HashSet,
    num::NonZero,
    panic::AssertUnwindSafe,
    rc::Rc,
};

use futures::FutureExt;
use procfs_core::{FromRead, process::Status};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::Semaphore,
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{
    Emit, PlannedCase, Run, RunError, RunState, Targets, batch_queue::BatchQueue, concurrency,
    pause::Pause, run_info,
};
use crate::{
    backend::{Backend, ClusterError, RunContext},
    outcome::{Event, RunInfo},
    process::{container, pki::Authority},
    report::{Display, Report, Reporter},
    util::{timeout::Timeouts, version::VersionSpec},
};

impl Run {
    /// Runs the cases and writes the reports. `observe` is called for every event.
    ///
    /// This blocks until every case has a result and every child process has exited. Child
    /// processes are killed if the calling thread ends.
    pub fn execute(
        self,
        display: Display,
        observe: impl Fn(&Event) + 'static,
    ) -> Result<Report, RunError> {
        self.execute_with(display, observe, async |run_state| {
            run_state.run_batches().await
        })
    }

    /// Like [`Self::execute`], but `drive` decides which cases run.
    pub(crate) fn execute_with(
        self,
        display: Display,
        observe: impl Fn(&Event) + 'static,
        drive: impl AsyncFnOnce(&RunState),
    ) -> Result<Report, RunError> {
        crate::util::install_tls();
        let folder = self.folder()?;
        if let Backend::Existing(cluster_info) = &self.backend {
            self.options.existing.confirm(&format!(
                "About to run {} scenarios in {cluster_info}, Kubernetes {}. That adds a simulated node, namespaces and queues, and removes them afterwards.",
                self.cases().filter(|(_, skip)| skip.is_none()).count(),
                cluster_info.version
            ))?;
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let info = RunInfo {
            repeat_with: vec![run_info::repeat_command(
                &self.subcommand,
                &self.options,
                &self.versions,
            )],
            ..self.info.clone()
        };
        let cases = self
            .planned
            .iter()
            .map(|planned| planned.case.clone())
            .collect();
        let reporter = Rc::new(RefCell::new(Some(Reporter::open(
            folder, info, cases, display,
        )?)));
        let listener = reporter.clone();
        let emit = Rc::new(move |event: Event| {
            observe(&event);
            if let Some(reporter) = listener.borrow_mut().as_mut() {
                reporter.record(event);
            }
        });

        // cucumber replaces the panic hook during each scenario. Overlapping scenarios would leave
        // its silent hook installed, so the original is restored afterwards.
        let hook = std::panic::take_hook();
        let result = runtime.block_on(self.supervise(emit, drive));
        std::panic::set_hook(hook);

        let aborted = result
            .as_ref()
            .map_or_else(|error| Some(error.to_string()), Clone::clone);
        let report = reporter
            .take()
            .map(|reporter| reporter.finish(aborted))
            .transpose()?;
        match result {
            Err(ClusterError::Program(error)) if error.is_bad_input() => Err(error.into()),
            _ => report.ok_or_else(|| std::io::Error::other("the reporter is gone").into()),
        }
    }

    /// Handles signals and panics, and waits for child processes. Returns the reason if the run
    /// ended early.
    async fn supervise(
        self,
        emit: Emit,
        drive: impl AsyncFnOnce(&RunState),
    ) -> Result<Option<String>, ClusterError> {
        let (interrupted, cleanup_tasks) = (CancellationToken::new(), TaskTracker::new());
        let _listeners = cancel_on_signal(&interrupted);
        let result = AssertUnwindSafe(self.set_up_and_run(
            emit,
            drive,
            interrupted.clone(),
            cleanup_tasks.clone(),
        ))
        .catch_unwind()
        .await;
        cleanup_tasks.close();
        cleanup_tasks.wait().await;
        match result {
            Ok(result) => result.map(|aborted| {
                let signal = || "the run was interrupted".to_owned();
                aborted.or(interrupted.is_cancelled().then(signal))
            }),
            Err(panic) => Ok(Some(format!(
                "the harness panicked: {}",
                crate::util::panic_message(&*panic)
            ))),
        }
    }

    async fn set_up_and_run(
        self,
        emit: Emit,
        drive: impl AsyncFnOnce(&RunState),
        interrupted: CancellationToken,
        cleanup_tasks: TaskTracker,
    ) -> Result<Option<String>, ClusterError> {
        let runnable = self
            .planned
            .iter()
            .filter(|planned| planned.clusters.is_ok());
        let needs = runnable.map(|planned| &planned.compiled.script.needs);
        let used_kinds = needs.flat_map(|it| it.kinds.iter().copied()).collect();
        let versions = Vec::from_iter(self.planned.iter().flat_map(PlannedCase::versions));
        let context = Rc::new(RunContext {
            namespace_labels: self.targets.tested.namespace_labels.clone(),
            backend: self.backend,
            store: self.store,
            authority: Authority::generate()?,
            timeouts: Timeouts::scaled(self.options.timeout_scale),
            third_party_crds: self.crds,
            used_kinds,
            cleanup_tasks,
        });
        let fetched = fetch(&context, &self.targets, &versions, &emit);
        interrupted.run_until_cancelled(fetched).await.transpose()?;

        let mut batch_queue = BatchQueue::default();
        for planned in self.planned {
            match planned.clusters {
                Ok(_) => batch_queue.add(planned),
                Err(skip) => emit(Event::CaseFinished(skip.result(planned.case))),
            }
        }
        let default_lanes = || match context.backend {
            Backend::Process => concurrency::default_lanes(),
            Backend::Kind(_) => concurrency::default_lanes().div_ceil(8),
            Backend::Existing(_) => 1,
        };
        let lanes = self.options.lanes.map_or_else(default_lanes, NonZero::get);
        let total_slots =
            concurrency::total_slots(concurrency::cores(), self.options.timeout_scale);
        let run_state = RunState {
            batch_queue: RefCell::new(batch_queue),
            context,
            targets: self.targets,
            out: self.options.out,
            keep: self.options.keep,
            pause: self.options.pause_on_failure.then(Pause::default),
            is_generated: self.subcommand != ["run"],
            known_failures: LazyCell::new(Box::new(move || self.bundle.known_failures())),
            starts: Semaphore::new(concurrency::cores()),
            slots: Semaphore::new(total_slots),
            total_slots,
            crashes: Cell::new(0),
            versions: self.versions,
            lanes: lanes.min(64),
            started: RefCell::default(),
            aborted: Cell::default(),
            emit,
            interrupted,
        };
        drive(&run_state).await;
        Ok(run_state.aborted.take())
    }
}

/// Gets the programs and images that clusters of these versions need.
pub(super) async fn fetch(
    context: &RunContext,
    targets: &Targets,
    versions: &[VersionSpec],
    emit: &Emit,
) -> Result<(), ClusterError> {
    let targets = targets.all();
    if let Backend::Kind(host) = &context.backend {
        host.prepare(context, &targets, versions).await?;
    }
    let images: Vec<_> = targets.iter().filter_map(|target| target.image()).collect();
    if !images.is_empty() {
        container::prepare(&images).await?;
    }
    let mut seen = HashSet::new();
    for &wanted in versions {
        let found = context.resolve(wanted).await?;
        if seen.insert(wanted) && wanted.pinned().is_none() && wanted != found.into() {
            emit(Event::Note(format!("Kubernetes {wanted} is {found}")));
        }
    }
    Ok(())
}

/// Cancels the token on SIGINT, SIGTERM or SIGHUP, until the returned handles are dropped.
pub fn cancel_on_signal(interrupted: &CancellationToken) -> Vec<AbortOnDropHandle<()>> {
    let listen = |mut signals: Signal| {
        let interrupted = interrupted.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            signals.recv().await;
            interrupted.cancel();
        }))
    };
    let hangup = (!ignores_hangup()).then_some(SignalKind::hangup());
    [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup)
        .filter_map(|kind| signal(kind).ok())
        .map(listen)
        .collect()
}

/// Whether SIGHUP is ignored, as under `nohup`. Installing a handler would undo that.
fn ignores_hangup() -> bool {
    let bit = 1 << (SignalKind::hangup().as_raw_value() - 1);
    Status::from_file("/proc/self/status").is_ok_and(|status| status.sigign & bit != 0)
}
