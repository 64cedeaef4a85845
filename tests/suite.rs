//! The conformance suite as `cargo test`: one test per scenario, all in one run that shares clusters.
//! The `KUEUE_CONFORMANCE_*` variables stand in for the options of `run`.

use std::{
    collections::HashMap,
    process::ExitCode,
    sync::{Arc, OnceLock},
};

use clap::Parser;
use kueue_conformance_harness::{
    exit::Exit,
    report::{self, Case, CaseResult, Display, Event, Outcome},
    run::{self, Options, Run, RunError},
    text,
    util::screen,
};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// Filled once a case has ended: with the reason if it was skipped.
type Slot = Arc<OnceLock<Result<Option<String>, Failed>>>;

fn main() -> ExitCode {
    let parsed = Arguments::try_parse()
        .and_then(|arguments| Ok((arguments, Options::try_parse_from(["suite"])?)));
    let ending = match parsed {
        Ok((arguments, options)) => test(arguments, options),
        Err(error) => Ok(run::refuse(&error, &["run".into()]).into()),
    };
    ending.unwrap_or_else(|error| {
        screen::complain(&error);
        error.exit().into()
    })
}

fn test(arguments: Arguments, options: Options) -> Result<ExitCode, RunError> {
    let (out, repeats) = (options.out.clone(), options.repeat > 1);
    let name = move |case: &Case| {
        let repetition = if repeats {
            format!("::{}", case.repetition)
        } else {
            String::new()
        };
        format!(
            "{}::{}{repetition}",
            case.kubernetes.replace(' ', "-"),
            case.id
        )
    };
    let bundle = kueue_conformance::bundle(Some(env!("CARGO_BIN_EXE_kueue-conformance").into()));
    let mut run =
        Run::prepare(options, &bundle).inspect_err(|_| drop(report::remove_earlier(&out)))?;

    let mut slots = HashMap::new();
    let mut trials = Vec::new();
    for (case, _) in run.cases() {
        let slot = Slot::default();
        let awaited = slot.clone();
        let trial = Trial::ignorable_test(name(case), move || {
            awaited
                .wait()
                .clone()
                .map(|skip| skip.map_or(Completion::Completed, Completion::ignored_with))
        });
        if !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
            slots.insert(name(case), slot);
        }
        trials.push(trial);
    }
    // `cargo test NAME` asks every test program, and the name may be that of a unit test.
    if arguments.list || (slots.is_empty() && !trials.is_empty()) {
        return Ok(libtest_mimic::run(&arguments, trials).exit_code());
    }
    run.retain(|case| slots.contains_key(&name(case)));

    let printer = std::thread::spawn(move || libtest_mimic::run(&arguments, trials));
    let (observed, folder) = (slots.clone(), out.clone());
    let report = run.execute(Display::Quiet, move |event| {
        if let Event::CaseFinished(result) = event {
            match observed.get(&name(&result.case)) {
                Some(slot) => drop(slot.set(completion(result, &folder))),
                None => screen::remark(&result.details(&folder)),
            }
        }
    });
    let cause = report.as_ref().map_or_else(
        |error| Some(error.to_string()),
        |report| report.aborted.clone(),
    );
    for slot in slots.values() {
        slot.get_or_init(|| {
            Err(format!(
                "no verdict: {}",
                text::printable(cause.as_deref().unwrap_or("it did not run"))
            )
            .into())
        });
    }
    let printed = printer.join().is_ok();
    let report = report?;
    let exit = report.exit();
    screen::print(&format!(
        "Reports: {}",
        out.join(report::JUNIT_FILE).display()
    ));
    if let Some(why) = report.unmet_requirement() {
        screen::complain(&why);
    } else if exit == Exit::NoVerdict {
        screen::complain(&"the run has no verdict");
    }
    Ok(if printed { exit } else { Exit::NoVerdict }.into())
}

fn completion(result: &CaseResult, out: &std::path::Path) -> Result<Option<String>, Failed> {
    match &result.outcome {
        Outcome::Passed => Ok(None),
        Outcome::Skipped { .. } | Outcome::ExpectedFailure { .. } => Ok(Some(result.headline())),
        Outcome::Failed(_) | Outcome::NoVerdict { .. } => Err(result.details(out).into()),
    }
}
