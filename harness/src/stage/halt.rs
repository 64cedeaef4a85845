use crate::{
    api::{ApiError, PathError},
    cluster::ClusterError,
    history::RecorderError,
    report::FailedAt,
};

/// Why a scenario cannot go on.
#[derive(Clone, Debug)]
pub enum Halt {
    /// `at` is filled in by whoever knows better than "the present step".
    Failed {
        at: Option<FailedAt>,
        expected: String,
        seen: String,
    },
    NoVerdict(String),
}

impl Halt {
    pub fn failed(expected: impl ToString, seen: impl ToString) -> Self {
        Self::Failed {
            at: None,
            expected: expected.to_string(),
            seen: seen.to_string(),
        }
    }

    pub fn map_text(self, rewrite: impl Fn(&str) -> String) -> Self {
        match self {
            Self::Failed { at, expected, seen } => Self::Failed {
                at,
                expected: rewrite(&expected),
                seen: rewrite(&seen),
            },
            other => other,
        }
    }

    /// Names the place of a failure, unless it has one.
    pub fn at(self, place: FailedAt) -> Self {
        match self {
            Self::Failed { at, expected, seen } => Self::Failed {
                at: at.or(Some(place)),
                expected,
                seen,
            },
            other => other,
        }
    }
}

impl From<ApiError> for Halt {
    fn from(error: ApiError) -> Self {
        match error.code() {
            // Schemas and webhooks belong to the implementation; a 500 is one of its webhooks failing.
            Some(400 | 403 | 404 | 409 | 422 | 500) => {
                Self::failed("the request is accepted", error)
            }
            _ => Self::NoVerdict(error.to_string()),
        }
    }
}

impl From<PathError> for Halt {
    fn from(error: PathError) -> Self {
        Self::failed("the field can be set", error)
    }
}

impl From<ClusterError> for Halt {
    fn from(error: ClusterError) -> Self {
        Self::NoVerdict(error.to_string())
    }
}

impl From<RecorderError> for Halt {
    fn from(error: RecorderError) -> Self {
        Self::NoVerdict(error.to_string())
    }
}
