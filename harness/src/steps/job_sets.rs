//! Steps about several Jobs, of which the implementation may choose any.

use std::collections::BTreeSet;

use super::{
    Args, ParseError, Parsed, StepDefinition, act, expect,
    job_assertions::{is_owned_by, runs, waits},
    parse::{
        bound::Bound,
        definition::{then, when},
        table,
    },
};
use crate::{
    client::Deletion,
    world::{Assertion, View},
};
use kueue_conformance_checks::{Object, key, kind};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "the Jobs {text} are deleted",
            "The text is a list of names. `train-*` stands for all that start like that.",
            |args| {
                let jobs = names(args)?;
                act(async move |world| {
                    let scoped = world.main()?;
                    for job in &jobs {
                        let found = |view: &View| view.get(kind::JOB, job).cloned();
                        let job = world
                            .until(scoped, &format!("Job {job} exists"), found)
                            .await?;
                        scoped.delete(kind::JOB, &job, Deletion::Background).await?;
                    }
                    Ok(())
                })
            },
        ),
        then(
            "<exactly|at least|at most> {count} of the Jobs {text} <runs|run|waits|wait|is preempted|are preempted>",
            "The Jobs are listed as for deleting. `preempted`: since the last action. An upper limit must still hold after a probe.",
            count,
        ),
    ]
}

fn names(args: &mut Args) -> Result<BTreeSet<String>, ParseError> {
    let (text, mut names) = (args.text(), BTreeSet::new());
    for item in table::list(&text).into_iter().map(key::normal) {
        let matching = args.mentions.created_like(kind::JOB, item);
        if matching.is_empty() {
            args.require_created(kind::JOB, item)?;
        }
        names.extend(matching);
    }
    Ok(names)
}

type Test = fn(&View, &str) -> bool;

fn has_quota(view: &View, job: &str) -> bool {
    view.workload_of(job).is_ok_and(Object::holds_quota)
}

fn has_ended(view: &View, job: &str) -> bool {
    view.get(kind::JOB, job).map_or(true, Object::is_over)
}

fn was_preempted(view: &View, job: &str) -> bool {
    let earlier = view.past.iter().rfind(|it| {
        it.revision <= view.since && it.kind == kind::WORKLOAD && is_owned_by(&it.object, job)
    });
    let recent = view
        .recent(kind::WORKLOAD)
        .filter(|it| is_owned_by(&it.object, job));
    let states = Vec::from_iter(
        earlier
            .into_iter()
            .chain(recent)
            .map(|it| it.object.is("Preempted")),
    );
    states.windows(2).any(|pair| pair == [false, true])
}

fn count(args: &mut Args) -> Parsed {
    let (bound, count, jobs, verb) = (args.bound(), args.count()?, names(args)?, args.text());
    let is_always_or_never = match bound {
        Bound::AtLeast => count == 0 || count > jobs.len(),
        Bound::AtMost => count >= jobs.len(),
        Bound::Exactly => count > jobs.len(),
    };
    let expected = format!("{}{count} of {} Jobs {verb}", bound.prefix(), jobs.len());
    if is_always_or_never {
        return Err(ParseError(format!(
            "that {expected} is either always or never true"
        )));
    }
    // A Job on its way to a state counts towards an upper limit, and not yet towards a lower one.
    let [surely, perhaps]: [Test; 2] = match &*verb {
        "run" | "runs" => [|view, job| runs(view, job, None).is_ok(), has_quota],
        "wait" | "waits" => [
            |view, job| waits(view, job).is_ok(),
            |view, job| !has_quota(view, job) && !has_ended(view, job),
        ],
        _ => [was_preempted; 2],
    };
    args.needs.expects_waiting |= verb.starts_with("wait") || bound != Bound::AtLeast;
    let check = move |view: &View| {
        let those = |test: Test| {
            Vec::from_iter(jobs.iter().map(String::as_str).filter(|it| test(view, it)))
        };
        let (least, most) = (those(surely), those(perhaps));
        let seen = match bound {
            Bound::AtLeast | Bound::Exactly if least.len() < count => least,
            Bound::AtMost | Bound::Exactly if most.len() > count => most,
            _ => return Ok(()),
        };
        Err(format!(
            "that is true of {}: [{}]",
            seen.len(),
            seen.join(", ")
        ))
    };
    // An idle implementation leaves all Jobs waiting, so a lower limit on those needs a probe too.
    let needs_probe = bound != Bound::AtLeast || verb.starts_with("wait");
    let assertion = Assertion::new(None, expected, check.clone());
    expect(match needs_probe {
        true => assertion.with_absence(check, |_| false),
        false => assertion,
    })
}
