//! A panic in mid-run. The runner swaps the process's panic hook, so this test has a process to itself.

mod support;

use std::{cell::RefCell, path::Path, rc::Rc};

use clap::Parser;
use kueue_conformance_harness::{
    exit::Exit,
    report::{Display, Event, Status},
    run::{Options, Run},
};
use support::{Folder, PROGRAM, QUICK_AND_ENDLESS, processes};

#[test]
fn after_a_panic_the_report_holds_what_ran_and_no_child_is_left() {
    let folder = Folder::new();
    // The restart keeps this scenario from starting until the shared one has ended.
    let alone = "When the implementation is restarted\nThen within 10 minutes,";
    folder.write(
        "a.feature",
        QUICK_AND_ENDLESS.replace("Then within 10 minutes,", alone),
    );
    let mut programs = Options::parse_from(["run"]).programs;
    programs.kubernetes_dir = None;
    let options = Options {
        features: vec![folder.path("a.feature")],
        kubernetes: Vec::new(),
        target: None,
        manifests: None,
        command: None,
        config: None,
        selection: Default::default(),
        out: folder.path("reports"),
        repeat: 1,
        lanes: Some(1.try_into().unwrap()),
        programs,
        ..Options::parse_from(["run"])
    };
    let children = Rc::new(RefCell::new(Vec::new()));
    let seen = children.clone();
    let observe = move |event: &Event| {
        if matches!(event, Event::CaseStarted(case) if case.id == "endless") {
            seen.replace(processes::children_of_thread(Path::new(
                "/proc/thread-self",
            )));
            panic!("a fault in the harness");
        }
    };
    let run = Run::prepare(options, &kueue_conformance::bundle(Some(PROGRAM.into()))).unwrap();
    let report = run.execute(Display::Quiet, observe).unwrap();

    assert_eq!(report.exit(), Exit::NoVerdict);
    assert!(folder.junit().contains("a fault in the harness"));
    folder.assert_results(&[("quick", Status::Passed), ("endless", Status::NoVerdict)]);
    assert_eq!(
        children.borrow().len(),
        5,
        "etcd, three Kubernetes programs and the manager"
    );
    assert!(!children.take().into_iter().any(processes::is_running));
}
