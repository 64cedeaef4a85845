//! What to do when the API server will not store a job's Workload.

use std::time::Duration;

use crate::runtime::{Event, WriteError};

/// The delay doubles from one second, so these retries take about 17 minutes.
const RETRIES: u32 = 10;

/// etcd's refusals reach a client as internal errors, and only the message tells them apart.
pub fn is_too_large(error: &WriteError) -> bool {
    const MESSAGES: [&str; 2] = ["request is too large", "message larger than max"];
    matches!(error, WriteError::Status(status)
        if status.code == 413 || (status.code == 500 && MESSAGES.iter().any(|text| status.message.contains(text))))
}

pub fn event(error: &WriteError) -> Event {
    Event::warning(
        "WorkloadRefused",
        format!("The API server refuses the Workload: {error}"),
    )
}

/// The delay before the next attempt, after `earlier` refusals. `None` means to wait until the job
/// changes.
pub fn next_try(error: &WriteError, earlier: u32) -> Option<Duration> {
    // A full ResourceQuota or a missing permission can be fixed without any change to the job.
    let is_forbidden = matches!(error, WriteError::Status(status) if status.code == 403);
    (!is_too_large(error) && (is_forbidden || earlier < RETRIES))
        .then(|| Duration::from_secs(1 << earlier.min(RETRIES - 1)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{from_value, json};

    use super::*;

    #[rstest]
    #[case::etcd(500, "etcdserver: request is too large", 0, None)]
    #[case::api_server(413, "limit is 3145728", 0, None)]
    #[case::invalid(422, "denied", 3, Some(8))]
    #[case::invalid_for_good(422, "denied", 10, None)]
    #[case::forbidden(403, "exceeded quota", 99, Some(512))]
    fn only_what_may_pass_later_is_tried_again(
        #[case] code: u16,
        #[case] message: &str,
        #[case] earlier: u32,
        #[case] seconds: Option<u64>,
    ) {
        let status = from_value(json!({"code": code, "message": message})).unwrap();
        let wait = next_try(&WriteError::Status(status), earlier);
        assert_eq!(wait, seconds.map(Duration::from_secs));
    }
}
