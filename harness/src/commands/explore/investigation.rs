//! Shrinks a finding, runs it again and saves it.

use std::time::Instant;

use super::{finding::Finding, search::Search, shrink::shrink, signature::FailureSignature};
use crate::{
    outcome::{Event, FailedAt, Failure},
    run::CompiledScenario,
};

impl Search<'_> {
    pub(super) async fn investigate(&mut self, mut found: Finding, signature: &FailureSignature) {
        // Save it before shrinking, so that an interruption cannot lose it.
        self.keep(found.clone());
        let mut finding = self.shrink(&found, signature).await;
        self.replay(&mut finding, "", signature).await;
        // Shrinking does not wait for the full deadlines, so the shrunk plan may no longer show the
        // defect.
        let is_lost = finding.replays == Some((0, self.options.limits.replays));
        if is_lost && finding.plan.text() != found.plan.text() {
            self.replay(&mut found, ".whole", signature).await;
            finding = found;
        } else if finding.id != found.id {
            found.remove(&self.run_state.out).ok();
            self.state.findings.borrow_mut().remove(&found.id);
            self.state.rename(&found.id, &finding.id);
        }
        self.keep(finding);
    }

    /// For a finding that is as short as it can be.
    pub(super) async fn confirm(&mut self, mut finding: Finding, signature: &FailureSignature) {
        self.replay(&mut finding, "", signature).await;
        self.keep(finding);
    }

    async fn shrink(&mut self, found: &Finding, first: &FailureSignature) -> Finding {
        let (started, mut best) = (Instant::now(), found.clone());
        let id = format!("shrink.{}", found.id);
        let plan = shrink(found.plan.clone(), async |candidate| {
            if started.elapsed() >= self.options.limits.shrink {
                return None;
            }
            let mut trial = self.attempt(&candidate, &id, Some(first), false).await?;
            self.run_state.discard_evidence(&mut trial.result);
            best.id = trial.signature.filter(|it| it.matches(first))?.id();
            best.set_failure(trial.result.outcome.failure()?);
            best.expectation = trial.record.expectation;
            Some(trial.record.trace)
        });
        let plan = plan.await;
        Finding { plan, ..best }
    }

    /// Runs the finding's feature file as `run` would, without preconditions and with the full
    /// deadlines.
    async fn replay(&mut self, finding: &mut Finding, suffix: &str, first: &FailureSignature) {
        let compiled = match CompiledScenario::generated(finding.source(&self.run_state.out), None)
        {
            Ok(compiled) => compiled,
            Err(error) => {
                return (self.run_state.emit)(Event::Note(format!(
                    "{} cannot be run: {error}",
                    finding.id
                )));
            }
        };
        for mut planned in self.cases(
            compiled,
            &self.run_state.targets,
            self.options.limits.replays,
        ) {
            planned.case.id += suffix;
            // The last step settles or is an expectation, and the one before may be what is refused.
            let last_operation = planned.compiled.scenario.steps.iter().nth_back(1);
            let end = last_operation.map_or(0, |step| step.position.line);
            let Some(result) = self.lane.run_unreported(planned).await else {
                return;
            };
            let is_same = |failure: &&Failure| {
                let is_early = matches!(failure.at, FailedAt::Step { line, .. } if line < end);
                !is_early && FailureSignature::of(failure, &[]).shows(first)
            };
            let again = result.outcome.failure().filter(is_same);
            let (failed, runs) = finding.replays.get_or_insert_default();
            (*failed, *runs) = (*failed + u32::from(again.is_some()), *runs + 1);
            if let Some(again) = again.filter(|_| !first.is_difference()) {
                finding.set_failure(again);
            }
            (self.run_state.emit)(Event::CaseFinished(result));
        }
    }

    fn keep(&self, finding: Finding) {
        if let Err(error) = finding.save(&self.run_state.out) {
            let text = finding.source(&self.run_state.out).text;
            let note = format!("cannot save this finding: {error}\n{text}");
            (self.run_state.emit)(Event::Note(note));
        }
        self.state
            .findings
            .borrow_mut()
            .insert(finding.id.clone(), finding);
    }
}
