//! The two ways in which a step can end without passing: a failure, or no verdict.

use jiff::Timestamp;

use super::RecorderError;
use crate::{backend::ClusterError, client::ApiError, outcome::FailedAt};
use kueue_conformance_checks::PathError;

/// Why a scenario cannot go on.
#[derive(Clone, Debug)]
pub enum StepError {
    /// The implementation is wrong. `at` is set if the failure belongs to another place than the
    /// current step.
    Failed {
        at: Option<FailedAt>,
        expected: String,
        seen: String,
        /// The time of the write that caused it, if there is one.
        moment: Option<Timestamp>,
    },
    NoVerdict(String),
}

impl StepError {
    pub fn failed(expected: impl ToString, seen: impl ToString) -> Self {
        Self::Failed {
            at: None,
            expected: expected.to_string(),
            seen: seen.to_string(),
            moment: None,
        }
    }

    /// The error for a request that did not get the `expected` answer.
    pub fn refusal(expected: impl ToString, error: ApiError) -> Self {
        match &error {
            ApiError::Refused { code, message, .. } if is_implementations(*code, message) => {
                Self::failed(expected, error)
            }
            ApiError::Denied(_) => Self::failed(expected, error),
            _ => Self::NoVerdict(error.to_string()),
        }
    }

    /// Turns a failure into no verdict, for something that Kubernetes had to do.
    pub fn not_of_implementation(self) -> Self {
        match self {
            Self::Failed { expected, seen, .. } => {
                Self::NoVerdict(format!("expected that {expected}, but {seen}"))
            }
            other => other,
        }
    }

    /// Names the place of a failure, unless it has one.
    pub fn at(mut self, place: FailedAt) -> Self {
        if let Self::Failed { at, .. } = &mut self {
            at.get_or_insert(place);
        }
        self
    }

    /// Names the time of a failure, unless it has one.
    pub fn when(mut self, time: Timestamp) -> Self {
        if let Self::Failed { moment, .. } = &mut self {
            moment.get_or_insert(time);
        }
        self
    }
}

impl From<ApiError> for StepError {
    fn from(error: ApiError) -> Self {
        Self::refusal("the request is accepted", error)
    }
}

/// Whether a refusal comes from the implementation's schemas or webhooks, and not from Kubernetes'
/// own admission rules, authorization or storage.
fn is_implementations(code: u16, message: &str) -> bool {
    match code {
        _ if message.contains("ValidatingAdmissionPolicy '") => false,
        403 | 500 => message.contains("webhook"),
        409 => !message.contains("already exists"),
        400 | 404 | 422 => true,
        _ => false,
    }
}

impl From<PathError> for StepError {
    fn from(error: PathError) -> Self {
        Self::failed("the field can be set", error)
    }
}

impl From<ClusterError> for StepError {
    fn from(error: ClusterError) -> Self {
        Self::NoVerdict(error.to_string())
    }
}

impl From<RecorderError> for StepError {
    fn from(error: RecorderError) -> Self {
        Self::NoVerdict(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::is_implementations;

    #[rstest]
    #[case(403, "admission webhook \"vjob.kb.io\" denied the request", true)]
    #[case(500, "failed calling webhook \"mjob.kb.io\"", true)]
    #[case(422, "spec.podSets: Required value", true)]
    #[case(
        422,
        "ValidatingAdmissionPolicy 'p' with binding 'b' denied request",
        false
    )]
    #[case(403, "exceeded quota: small", false)]
    #[case(403, "User \"a\" cannot create resource \"jobs\"", false)]
    #[case(500, "etcdserver: request timed out", false)]
    #[case(409, "jobs.batch \"a\" already exists", false)]
    fn only_its_schemas_and_webhooks_count_against_the_implementation(
        #[case] code: u16,
        #[case] message: &str,
        #[case] counts: bool,
    ) {
        assert_eq!(is_implementations(code, message), counts);
    }
}
