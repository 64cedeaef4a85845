//! The error of a request to an API server.

use std::{error::Error, time::Duration};

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The server answered with an error status.
    #[error("the API server answered {code}: {message}")]
    Refused {
        /// The HTTP status code.
        code: u16,
        /// The `reason` of the returned Status, such as `NotFound`.
        reason: String,
        /// The `message` of the returned Status.
        message: String,
    },
    /// A rule that the scenario itself has set up refused a write, such as RBAC or a policy.
    #[error("the cluster refused it: {0}")]
    Denied(String),
    /// The connection failed, or the response could not be read.
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    /// No response came within this deadline.
    #[error("the API server did not answer within {}", kueue_conformance_checks::describe_duration(*.0))]
    TimedOut(Duration),
}

impl ApiError {
    /// The HTTP status code, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Denied(_) => Some(403),
            Self::Unreachable(_) | Self::TimedOut(_) => None,
        }
    }

    pub(super) fn unreachable(error: impl ToString) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                reason: status.reason,
                message: status.message,
            },
            other => {
                // "client error" alone does not tell a reset from a timeout.
                let causes = std::iter::successors(other.source(), |&cause| cause.source());
                match causes.last().map(ToString::to_string) {
                    Some(cause) if !other.to_string().contains(&cause) => {
                        Self::Unreachable(format!("{other}: {cause}"))
                    }
                    _ => Self::unreachable(other),
                }
            }
        }
    }
}
