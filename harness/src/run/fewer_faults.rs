//! Finds the smallest set of injected faults under which a scenario still fails.

use super::{faults::Injection, lane::Lane, plan::PlannedCase};
use crate::outcome::{CaseResult, Outcome};

impl Lane<'_> {
    /// Runs a failed case again with each subset of its faults, the smallest first, and returns the
    /// first result that is a failure.
    pub(super) async fn with_fewest_faults(
        &mut self,
        planned: &PlannedCase,
        mut result: CaseResult,
    ) -> CaseResult {
        let Some(mut fewest) = planned.injection.clone() else {
            return result;
        };
        for subset in proper_subsets(&fewest.faults) {
            let injection = Injection {
                faults: subset,
                ..fewest.clone()
            };
            let mut trial = planned.clone();
            trial.set_faults(injection.clone());
            // This keeps the two folders of evidence apart.
            trial.case.id += ".fewer-faults";
            let Some(mut again) = self.run_unreported(trial).await else {
                break;
            };
            if matches!(again.outcome, Outcome::Failed(_)) {
                self.run_state.discard_evidence(&mut result);
                (fewest, result) = (
                    injection,
                    CaseResult {
                        case: result.case,
                        ..again
                    },
                );
                break;
            }
            self.run_state.discard_evidence(&mut again);
        }
        if let Outcome::Failed(failure) = &mut result.outcome {
            failure.last_seen += &match fewest.faults.is_empty() {
                true => "\nIt also fails without faults.".to_owned(),
                false => format!(
                    "\nThe fewest faults that made it fail:{}",
                    fewest.describe()
                ),
            };
        }
        result
    }
}

fn proper_subsets<T: Clone>(all: &[T]) -> Vec<Vec<T>> {
    let subset = |bits: usize| {
        let chosen = all.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1);
        Vec::from_iter(chosen.map(|(_, it)| it.clone()))
    };
    let mut subsets = Vec::from_iter((0..(1 << all.len()) - 1).map(subset));
    subsets.sort_by_key(Vec::len);
    subsets
}
