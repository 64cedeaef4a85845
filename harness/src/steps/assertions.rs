//! Claims about any object.

use std::time::Duration;

use serde_json::Value;

use super::{
    Args, Mistake, Parsed, Phrasing, claim, keep_asking,
    matcher::{Matcher, show},
    phrasing::then,
    subject::Subject,
};
use crate::{
    api::{FieldPath, Object, Scope, kind},
    history::State,
    stage::{Claim, Halt, Stage, View},
};

/// The condition types of the kinds that scenarios use. A misspelt one would always be lacking.
const CONDITIONS: &[&str] = &[
    "Active",
    "QuotaReserved",
    "Admitted",
    "Finished",
    "Evicted",
    "Preempted",
    "Requeued",
    "PodsReady",
    "DeactivationTarget",
    "WaitingForReplacementPods",
    "TerminationTarget",
    "Suspended",
    "Complete",
    "Failed",
    "FailureTarget",
    "SuccessCriteriaMet",
    "Ready",
    "PodScheduled",
    "DisruptionTarget",
    "Available",
    "Accepted",
    "Provisioned",
    "BookingExpired",
    "CapacityRevoked",
];

pub fn phrasings() -> Vec<Phrasing> {
    vec![
        then(
            "{object} <has|has had>:",
            "A table of field path and value; all rows hold at one moment. `has had`: at some moment since the last action.",
            |args| {
                let (subject, tense) = (args.subject()?, args.text());
                let fields = Fields::parse(args)?;
                let wording = fields.wording.clone();
                claim(in_tense(&subject, &tense, &wording, move |object, view| {
                    fields.check(object, view.scope)
                }))
            },
        ),
        then(
            "{object} <has|has had> the condition {condition}",
            "Written `Type=Status` or `Type=Status/Reason`; `Reason|Other` takes either.",
            |args| {
                let (subject, tense, wanted) =
                    (args.subject()?, args.text(), Condition::parse(args)?);
                args.needs.has_parked |= wanted.text.starts_with("QuotaReserved=False");
                claim(in_tense(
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
            "{object} lacks the condition {condition}",
            "It exists, without that condition. Negative.",
            |args| {
                let (subject, unwanted) = (args.subject()?, Condition::parse(args)?);
                let predicate = format!("lacks the condition {}", unwanted.text);
                claim(
                    subject
                        .claim(&predicate, move |object, _| {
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
            let gone = Claim::new(
                subject.worker.clone(),
                format!("{subject} does not exist"),
                move |view| {
                    subject
                        .find(view)
                        .first()
                        .map_or(Ok(()), |found| Err(format!("{} exists", found.name())))
                },
            );
            claim(gone.negative())
        }),
        then(
            "{object} is replaced",
            "It existed before the last action, and is now another object.",
            |args| {
                let subject = args.subject()?;
                claim(subject.clone().claim("is replaced", move |object, view| {
                    match subject.find_in(&view.before(), view).as_slice() {
                        [] => Err("there was none before the last action".to_owned()),
                        earlier if earlier.iter().any(|earlier| earlier.uid() == object.uid()) => {
                            Err("it is still the same object".to_owned())
                        }
                        _ => Ok(()),
                    }
                }))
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
            |_| keep_asking(writes_stop),
        ),
        then(
            "{object} has an event {name}",
            "An event with that reason is about it.",
            |args| {
                let (subject, reason) = (args.subject()?, args.text());
                args.needs.awaits_event = true;
                claim(
                    subject.claim(&format!("has an event {reason}"), move |object, view| {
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

/// A table of field path and expected value.
pub struct Fields {
    pub wording: String,
    rows: Vec<(FieldPath, Matcher)>,
}

impl Fields {
    pub fn parse(args: &mut Args) -> Result<Self, Mistake> {
        let (mut wording, mut rows) = (Vec::new(), Vec::new());
        for (path, cell) in args.table()?.pairs()? {
            wording.push(format!("{path} = {cell}"));
            rows.push((path.clone(), Matcher::parse(&path, &cell)?));
        }
        let wording = wording.join(", ");
        Ok(Self { wording, rows })
    }

    /// Says what the fields that differ hold.
    pub fn check(&self, object: &Value, scope: &Scope) -> Result<(), String> {
        let differing = self.rows.iter().filter_map(|(path, matcher)| {
            let actual = path.get(object, scope);
            (!matcher.accepts(actual, scope)).then(|| format!("{path} = {}", show(actual, scope)))
        });
        let seen: Vec<_> = differing.collect();
        if seen.is_empty() {
            Ok(())
        } else {
            Err(seen.join(", "))
        }
    }
}

fn in_tense(
    subject: &Subject,
    tense: &str,
    predicate: &str,
    check: impl Fn(&Value, &View) -> Result<(), String> + 'static,
) -> Claim {
    if tense == "has" {
        return subject.claim(&format!("has {predicate}"), check);
    }
    let subject = subject.clone();
    Claim::new(
        subject.worker.clone(),
        format!("{subject} has had {predicate}"),
        move |view| {
            let judge = |state: &State| {
                subject.judge(&subject.find_in(state, view), |object| check(object, view))
            };
            let mut state = view.before();
            for entry in view.past.iter().filter(|entry| entry.revision > view.since) {
                state.apply(entry);
                if entry.kind == subject.kind && judge(&state).is_ok() {
                    return Ok(());
                }
            }
            let now = subject
                .require(view)
                .and_then(|_| judge(view.state))
                .err()
                .unwrap_or_else(|| "it is so from before".to_owned());
            Err(format!(
                "no write since the last action made it so; now: {now}"
            ))
        },
    )
}

async fn writes_stop(stage: &mut Stage) -> Result<(), Halt> {
    const REST: Duration = Duration::from_secs(5);
    let site = stage.main()?;
    site.catch_up().await?;
    let before = site.look(|view| view.past.len());
    tokio::time::sleep(REST).await;
    site.catch_up().await?;
    site.look(|view| match view.past.get(before..).and_then(<[_]>::last) {
        None => Ok(()),
        Some(last) => Err(Halt::failed(
            "the writes stop",
            format!("{} {} was written", last.kind.name, last.object.name()),
        )),
    })
}

fn status_changes(args: &mut Args) -> Parsed {
    let (subject, most) = (args.subject()?, args.count()?);
    let kind = subject.kind;
    let claimed = subject.claim(
        &format!("has had at most {most} changes of status"),
        move |object, view| {
            let before = view.before();
            let earlier = before
                .get(kind, object.name())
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
    claim(claimed.negative())
}

struct Condition {
    text: String,
    kind: String,
    status: String,
    reasons: Vec<String>,
}

impl Condition {
    fn parse(args: &mut Args) -> Result<Self, Mistake> {
        let text = args.text();
        let (kind, rest) = text
            .split_once('=')
            .ok_or_else(|| Mistake(format!("`{text}` is not Type=Status or Type=Status/Reason")))?;
        let (status, reasons) = rest.split_once('/').unwrap_or((rest, ""));
        super::args::require_among("unknown condition type", kind, CONDITIONS)?;
        super::args::require_among(
            "unknown condition status",
            status,
            &["True", "False", "Unknown"],
        )?;
        let reasons = reasons.split_terminator('|').map(str::to_owned).collect();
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
