use jiff::Timestamp;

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
        /// The time of the write that is to blame, if there is one.
        moment: Option<Timestamp>,
    },
    NoVerdict(String),
}

impl Halt {
    pub fn failed(expected: impl ToString, seen: impl ToString) -> Self {
        Self::Failed {
            at: None,
            expected: expected.to_string(),
            seen: seen.to_string(),
            moment: None,
        }
    }

    pub fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        match &mut self {
            Self::Failed { expected, seen, .. } => {
                (*expected, *seen) = (rewrite(expected), rewrite(seen))
            }
            Self::NoVerdict(cause) => *cause = rewrite(cause),
        }
        self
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
