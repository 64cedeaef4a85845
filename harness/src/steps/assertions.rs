//! Assertions about an object of any kind.

use std::time::Duration;

use serde_json::Value;

use super::{
    Args, ParseError, Parsed, StepDefinition, expect,
    lint::{self, ValidNames, terms},
    parse::{definition::then, fields::Fields, subject::Subject},
    poll,
};
use crate::world::{Assertion, StepError, View, World};
use kueue_conformance_checks::{Object, history::State, kind, waiting::Waiting};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "{object} <has|has had>:",
            "A table of field path and value; all rows hold at one moment. `has had`: at some moment since the last action.",
            |args| {
                let (subject, tense) = (args.subject()?, args.text());
                let fields = Fields::parse(args, subject.kind, &subject)?;
                let rows = fields.clone();
                let assertion =
                    has_or_has_had(&subject, &tense, &fields.wording, move |object, view| {
                        rows.check(object, view.scope)
                    });
                // For `has had`, one row that needs a write proves that the implementation had
                // acted by then.
                expect(match tense == "has" || fields.are_all_absences() {
                    true => fields.confirmed(&subject, assertion),
                    false => assertion,
                })
            },
        ),
        then(
            "{object} <has|has had> the condition {condition}",
            "Written `Type=Status` or `Type=Status/Reason`; `Reason|Other` takes either.",
            |args| {
                let (subject, tense) = (args.subject()?, args.text());
                let wanted = Condition::parse(args, &subject, false)?;
                args.needs.expects_waiting |= wanted.text.starts_with("QuotaReserved=False");
                expect(has_or_has_had(
                    &subject,
                    &tense,
                    &format!("the condition {}", wanted.text),
                    move |object, _| {
                        if wanted.is_on(object) {
                            Ok(())
                        } else {
                            Err(object.describe_conditions())
                        }
                    },
                ))
            },
        ),
        then(
            "{object} is <pending|inadmissible|blocked by unready pods>",
            "The Workload has `QuotaReserved=False`, with any reason that a release gives for this. `pending`: the scheduler has tried it. `inadmissible`: a queue of its is missing, stopped or inactive.",
            is_waiting,
        ),
        then(
            "{object} lacks the condition {condition}",
            "It exists, without that condition. Negative.",
            |args| {
                let subject = args.subject()?;
                let unwanted = Condition::parse(args, &subject, true)?;
                let predicate = format!("lacks the condition {}", unwanted.text);
                expect(
                    subject
                        .assertion(&predicate, move |object, _| {
                            if unwanted.is_on(object) {
                                Err(object.describe_conditions())
                            } else {
                                Ok(())
                            }
                        })
                        .negative(),
                )
            },
        ),
        then("{object} does not exist", "Negative.", |args| {
            let subject = args.subject()?;
            if subject.kind == kind::NODE {
                // Other node names come from `the cluster has these nodes`, and lint accepts the
                // words of that step.
                let usual = ValidNames::listed("node-1 node-2 node-3");
                args.mentions.name(&subject.name, "Node", usual, true);
            }
            let delayed_part = subject.delayed_part();
            let gone = Assertion::new(
                subject.worker.clone(),
                format!("{subject} does not exist"),
                move |view| {
                    subject
                        .find(view)
                        .first()
                        .map_or(Ok(()), |found| Err(format!("{} exists", found.name())))
                },
            );
            expect(gone.negative().with_delayed_part(delayed_part))
        }),
        then(
            "{object} is replaced",
            "It existed before the last action, and is now another object.",
            |args| {
                let subject = args.subject()?;
                expect(
                    subject
                        .clone()
                        .assertion("is replaced", move |object, view| {
                            match subject.find_in(&view.before(), view).as_slice() {
                                [] => Err("there was none before the last action".to_owned()),
                                earlier
                                    if earlier
                                        .iter()
                                        .any(|earlier| earlier.uid() == object.uid()) =>
                                {
                                    Err("it is still the same object".to_owned())
                                }
                                _ => Ok(()),
                            }
                        }),
                )
            },
        ),
        then(
            "the status of {object} has changed at most {count} time(s)",
            "Since the last action. Negative.",
            status_changes,
        ),
        then(
            "the writes stop",
            "Five seconds pass in which none of the scenario's objects is written, and no event about them.",
            |_| poll(writes_stop),
        ),
        then(
            "{object} has an event {name}",
            "An event with that reason is about it.",
            |args| {
                let (subject, reason) = (args.subject()?, args.text());
                args.needs.awaits_event = true;
                expect(
                    subject.assertion(&format!("has an event {reason}"), move |object, view| {
                        let events = view
                            .state
                            .all(kind::EVENT)
                            .filter(|event| event["involvedObject"]["uid"] == object.uid());
                        let reasons: Vec<_> = events.map(|event| event["reason"].text()).collect();
                        if reasons.contains(&reason.as_str()) {
                            Ok(())
                        } else {
                            Err(format!("its events are {reasons:?}"))
                        }
                    }),
                )
            },
        ),
    ]
}

fn is_waiting(args: &mut Args) -> Parsed {
    let (subject, state) = (args.subject()?, args.text());
    if subject.kind != kind::WORKLOAD {
        return Err(ParseError(format!(
            "only a Workload is {state}; write `the Workload of`"
        )));
    }
    let waiting = match &*state {
        "pending" => Waiting::Pending,
        "inadmissible" => Waiting::Inadmissible,
        _ => Waiting::Blocked,
    };
    args.needs.expects_waiting = true;
    let reason = waiting.reasons()[0];
    (args.mentions).name(reason, "reason", ValidNames::listed(reason), false);
    expect(
        subject.assertion(&format!("is {state}"), move |workload, _| {
            match waiting.describes(workload) {
                true => Ok(()),
                false => Err(workload.describe_conditions()),
            }
        }),
    )
}

fn has_or_has_had(
    subject: &Subject,
    tense: &str,
    predicate: &str,
    check: impl Fn(&Value, &View) -> Result<(), String> + 'static,
) -> Assertion {
    if tense == "has" {
        return subject.assertion(&format!("has {predicate}"), check);
    }
    let subject = subject.clone();
    Assertion::new(
        subject.worker.clone(),
        format!("{subject} has had {predicate}"),
        move |view| {
            let check_each = |state: &State| {
                subject.check_each(&subject.find_in(state, view), |object| check(object, view))
            };
            let mut state = view.before();
            for entry in view.past.iter().filter(|entry| entry.revision > view.since) {
                state.apply(entry);
                if entry.kind == subject.kind
                    && check_each(&state).is_ok()
                    && subject.is_complete(&state)
                {
                    return Ok(());
                }
            }
            let now = subject
                .require(view)
                .and_then(|_| check_each(view.state))
                .err()
                .unwrap_or_else(|| "it was already true before that".to_owned());
            Err(format!(
                "no write since the last action made it true; now: {now}"
            ))
        },
    )
}

async fn writes_stop(world: &mut World) -> Result<(), StepError> {
    const REST: Duration = Duration::from_secs(5);
    let scoped = world.main()?;
    world.probe(scoped).await?;
    scoped.catch_up().await?;
    let before = scoped.inspect(|view| view.past.len());
    tokio::time::sleep(REST).await;
    scoped.catch_up().await?;
    scoped.inspect(|view| match view.past.get(before..).and_then(<[_]>::last) {
        None => Ok(()),
        Some(last) => Err(StepError::failed(
            "the writes stop",
            format!("{} {} was written", last.kind.name, last.object.name()),
        )),
    })
}

fn status_changes(args: &mut Args) -> Parsed {
    let (subject, most) = (args.subject()?, args.count()?);
    let kind = subject.kind;
    let assertion = subject.assertion(
        &format!("has had at most {most} changes of status"),
        move |object, view| {
            let before = view.before();
            let earlier = before
                .get(kind, &object.key())
                .filter(|earlier| earlier.uid() == object.uid())
                .ok_or("it is new since the last action")?;
            let later = view
                .recent(kind)
                .map(|entry| &*entry.object)
                .filter(|version| version.uid() == object.uid());
            let mut statuses: Vec<_> = [earlier]
                .into_iter()
                .chain(later)
                .map(|version| &version["status"])
                .collect();
            statuses.dedup();
            match statuses.len() - 1 {
                changes if changes > most => Err(format!("its status has changed {changes} times")),
                _ => Ok(()),
            }
        },
    );
    expect(assertion.negative())
}

struct Condition {
    text: String,
    kind: String,
    status: String,
    reasons: Vec<String>,
}

impl Condition {
    fn parse(args: &mut Args, subject: &Subject, is_denied: bool) -> Result<Self, ParseError> {
        let text = args.text();
        let (kind, rest) = text.split_once('=').ok_or_else(|| {
            ParseError(format!("`{text}` is not Type=Status or Type=Status/Reason"))
        })?;
        let (status, reasons) = rest.split_once('/').unwrap_or((rest, ""));
        lint::condition_status(status)?;
        let mentions = &mut args.mentions;
        mentions.condition_type(subject.kind, kind, true);
        let reasons: Vec<_> = reasons.split_terminator('|').map(str::to_owned).collect();
        for reason in &reasons {
            let known = terms::reasons(subject.kind, kind, status);
            mentions.name(
                reason,
                format!("reason for {kind}={status}"),
                known,
                is_denied,
            );
        }
        Ok(Self {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reasons,
            text,
        })
    }

    fn is_on(&self, object: &Value) -> bool {
        object.condition(&self.kind).is_some_and(|found| {
            found["status"] == self.status
                && (self.reasons.is_empty()
                    || self.reasons.iter().any(|reason| found["reason"] == *reason))
        })
    }
}
