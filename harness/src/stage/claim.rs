//! Statements about the recorded objects, and the ways in which they are held against time.

use std::{rc::Rc, time::Duration};

use serde_json::Value;

use super::{Halt, Site, Stage};
use crate::{
    api::{Kind, Object, Scope, kind},
    deadline,
    history::{Entry, State},
    report::FailedAt,
};

/// What a claim may look at.
pub struct View<'a> {
    pub state: &'a State,
    /// The history that led to `state`.
    pub past: &'a [Entry],
    /// The revision before the last action.
    pub since: u64,
    pub scope: &'a Scope,
}

impl<'a> View<'a> {
    /// By the name that the scenario gave it.
    pub fn get(&self, kind: Kind, name: &str) -> Result<&'a Value, String> {
        self.state
            .get(kind, &self.scope.name(kind, name))
            .ok_or_else(|| format!("there is no {} {name}", kind.name))
    }

    pub fn workload_of(&self, job: &str) -> Result<&'a Value, String> {
        self.state
            .workload_of(job)
            .ok_or_else(|| format!("Job {job} has no Workload"))
    }

    /// The objects as they were before the last action.
    pub fn before(&self) -> State {
        let mut state = State::default();
        for entry in self
            .past
            .iter()
            .take_while(|entry| entry.revision <= self.since)
        {
            state.apply(entry);
        }
        state
    }

    /// The writes since the last action began.
    pub fn recent(&self, kind: Kind) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let since = self.since;
        self.past
            .iter()
            .filter(move |entry| entry.revision > since && entry.kind == kind)
    }
}

type Check = Rc<dyn Fn(&View) -> Result<(), String>>;

#[derive(Clone)]
pub struct Claim {
    worker: Option<String>,
    expected: String,
    /// Its error says what was seen instead.
    check: Check,
    /// Fails as long as the subject has not appeared, before which nothing is claimed.
    subject_exists: Check,
    is_negative: bool,
}

/// When a claim must be true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// Before the usual deadline, or the given one.
    Within(Option<Duration>),
    /// Before the usual deadline, but not until this long after the last action began.
    NotBefore(Duration),
    /// From the last action until the next.
    AllAlong,
    /// Once true, for this long and until the next action.
    For(Duration),
    /// Once true, until the scenario ends.
    FromNowOn,
}

impl Claim {
    pub fn new(
        worker: Option<String>,
        expected: impl ToString,
        check: impl Fn(&View) -> Result<(), String> + 'static,
    ) -> Self {
        Self {
            worker,
            expected: expected.to_string(),
            check: Rc::new(check),
            subject_exists: Rc::new(|_| Ok(())),
            is_negative: false,
        }
    }

    /// For a claim that an idle implementation would meet. It counts only after a probe has
    /// passed, and must stay true until the next action.
    pub fn negative(self) -> Self {
        Self {
            is_negative: true,
            ..self
        }
    }

    pub fn once(self, subject_exists: impl Fn(&View) -> Result<(), String> + 'static) -> Self {
        Self {
            subject_exists: Rc::new(subject_exists),
            ..self
        }
    }
}

/// A claim that must be true at every recorded moment from a revision on.
pub(super) struct Hold {
    claim: Claim,
    pub step: FailedAt,
    from: u64,
    since: u64,
    manner: Manner,
}

impl Hold {
    pub fn lasts_to_the_end(&self) -> bool {
        self.manner == Manner::FromNowOn
    }

    fn check(&self, site: &Site) -> Result<(), Halt> {
        let history = site.history();
        let standing = history
            .entries
            .partition_point(|entry| entry.revision <= self.from);
        let mut appeared = false;
        let outcome = history.replay(|moment| {
            let view = View {
                state: moment.state,
                past: moment.past,
                since: self.since,
                scope: &site.scope,
            };
            let has_begun = moment.past.len() >= standing
                && moment.entry.revision.max(self.from) <= site.complete();
            appeared = appeared || (has_begun && (self.claim.subject_exists)(&view).is_ok());
            if appeared {
                (self.claim.check)(&view)
                    .map_err(|seen| format!("at revision {}: {seen}", moment.entry.revision))
            } else {
                Ok(())
            }
        });
        let how_long = if self.lasts_to_the_end() {
            "until the end"
        } else {
            "until the next action"
        };
        outcome.map_err(|breach| {
            Halt::failed(
                format!("{}, {how_long}", self.claim.expected),
                breach.objection,
            )
            .at(self.step.clone())
            .when(breach.moment)
        })
    }
}

impl Stage {
    pub async fn assert(
        &mut self,
        claim: Claim,
        manner: Manner,
        step: FailedAt,
    ) -> Result<(), Halt> {
        let deadlines = self.setting.deadlines;
        let limit = match manner {
            Manner::Within(Some(limit)) => deadlines.stretch(limit),
            Manner::NotBefore(delay) => delay + deadlines.expectation(),
            _ => deadlines.expectation(),
        };
        let site = self.site(claim.worker.as_deref())?;
        let (seen_at, since) = self
            .within(limit, site, &claim.expected, |view| {
                // What must have been true all along cannot come true by waiting.
                if manner == Manner::AllAlong {
                    (claim.subject_exists)(view)?
                } else {
                    (claim.check)(view)?
                }
                Ok((
                    view.past.last().map_or(0, |entry| entry.revision),
                    view.since,
                ))
            })
            .await?;
        let from = match manner {
            Manner::Within(_) if !claim.is_negative => return Ok(()),
            Manner::NotBefore(delay) => return self.check_delay(site, &claim, delay),
            Manner::AllAlong => since,
            _ => seen_at,
        };
        if let Manner::For(duration) = manner {
            tokio::time::sleep(duration).await;
        }
        if manner != Manner::FromNowOn {
            self.probe(self.main()?).await?;
            self.probe(site).await?;
        }
        self.holds.push(Hold {
            claim,
            step,
            from,
            since,
            manner,
        });
        self.catch_up().await?;
        self.check_holds()
    }

    /// A write is seen after it is made, so a slow machine cannot make it look early.
    fn check_delay(&self, site: &Site, claim: &Claim, delay: Duration) -> Result<(), Halt> {
        let (since, history) = (
            site.look(|view| view.since),
            site.recorder.read().history.clone(),
        );
        let standing = history
            .entries
            .partition_point(|entry| entry.revision <= since);
        let outcome = history.replay(|moment| {
            let view = View {
                state: moment.state,
                past: moment.past,
                since,
                scope: &site.scope,
            };
            let elapsed = Duration::try_from(moment.entry.at.duration_since(self.acted_at))
                .unwrap_or_default();
            if moment.past.len() < standing || elapsed >= delay || (claim.check)(&view).is_err() {
                return Ok(());
            }
            Err(Halt::failed(
                format!(
                    "{}, but not before {} have passed",
                    claim.expected,
                    deadline::describe(delay)
                ),
                format!("it was so after {}", deadline::describe(elapsed)),
            ))
        });
        outcome.map_err(|breach| breach.objection.when(breach.moment))
    }

    pub(super) fn check_holds(&self) -> Result<(), Halt> {
        self.holds
            .iter()
            .try_for_each(|hold| hold.check(self.site(hold.claim.worker.as_deref())?))
    }

    /// Makes sure that the implementation has looked at the last action.
    pub async fn probe(&self, site: &Site) -> Result<(), Halt> {
        if self.setting.platform || site.probed.get() || !site.is_live().await {
            return Ok(());
        }
        // While admission is blocked no probe gets through, but the blocked head says so itself.
        let is_blocked = |view: &View| {
            let mut reservations = view
                .state
                .all(kind::WORKLOAD)
                .filter_map(|workload| workload.condition("QuotaReserved"));
            if reservations.any(|said| said["reason"] == "Waiting") {
                Ok(())
            } else {
                Err(String::new())
            }
        };
        let limit = self.setting.deadlines.expectation();
        tokio::select! {
            passed = site.cluster.probe() => passed?,
            blocked = self.within(limit, site, "", is_blocked) => match blocked {
                Err(Halt::Failed { .. }) => {
                    let expected = format!("the implementation answers a probe Job within {}, which shows that it has looked", deadline::describe(limit));
                    return Err(Halt::failed(expected, "the probe's Workload is missing or has no QuotaReserved condition"));
                }
                other => other?,
            },
        }
        site.probed.set(true);
        Ok(())
    }
}
