//! Batches the handling of API responses.
//!
//! Waking up for a response costs more CPU than handling it. So while many requests are in flight,
//! an idle runtime sleeps for a fraction of the usual response time, and then handles several
//! responses at once.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use super::lock;

/// With fewer requests in flight, the API server may run out of work during a pause.
const MIN_IN_FLIGHT: usize = 8;
const RESPONSE_TIME_PER_PAUSE: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(15);

/// This is global, because the pause stops the thread that all clients share.
static REQUESTS: Mutex<Requests> = Mutex::new(Requests {
    in_flight: 0,
    response_time: Duration::ZERO,
});

struct Requests {
    in_flight: usize,
    /// The moving average of the response time.
    response_time: Duration,
}

impl Requests {
    fn pause(&self) -> Option<Duration> {
        let pause = (self.response_time / RESPONSE_TIME_PER_PAUSE).min(LONGEST_PAUSE);
        (self.in_flight >= MIN_IN_FLIGHT).then_some(pause)
    }
}

/// Counts a request as in flight until it is dropped.
pub(super) struct InFlight(Instant);

impl InFlight {
    pub fn begin() -> Self {
        lock(&REQUESTS).in_flight += 1;
        Self(Instant::now())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut requests = lock(&REQUESTS);
        requests.in_flight -= 1;
        requests.response_time = (requests.response_time * 15 + self.0.elapsed()) / 16;
    }
}

/// Sleeps briefly if many requests are in flight. Call it when the runtime is about to go idle.
pub fn pause_to_batch_responses() {
    let pause = lock(&REQUESTS).pause();
    pause.into_iter().for_each(std::thread::sleep);
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::few_requests(7, 80, None)]
    #[case::a_quick_server(8, 8, Some(2))]
    #[case::a_server_that_hangs(100, 15_000, Some(15))]
    fn only_many_requests_cause_a_pause_and_it_is_short(
        #[case] in_flight: usize,
        #[case] response_time: u64,
        #[case] pause: Option<u64>,
    ) {
        let requests = Requests {
            in_flight,
            response_time: Duration::from_millis(response_time),
        };
        assert_eq!(requests.pause(), pause.map(Duration::from_millis));
    }
}
