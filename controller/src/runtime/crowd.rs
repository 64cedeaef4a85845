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
const CROWD: usize = 8;
const ANSWER_TIME_PER_PAUSE: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(15);

/// This is global, because the pause stops the thread that all clients share.
static REQUESTS: Mutex<Requests> = Mutex::new(Requests {
    under_way: 0,
    answer_time: Duration::ZERO,
});

struct Requests {
    under_way: usize,
    /// The moving average of the response time.
    answer_time: Duration,
}

impl Requests {
    fn pause(&self) -> Option<Duration> {
        let pause = (self.answer_time / ANSWER_TIME_PER_PAUSE).min(LONGEST_PAUSE);
        (self.under_way >= CROWD).then_some(pause)
    }
}

/// Counts a request as in flight until it is dropped.
pub(super) struct UnderWay(Instant);

impl UnderWay {
    pub fn begin() -> Self {
        lock(&REQUESTS).under_way += 1;
        Self(Instant::now())
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let mut requests = lock(&REQUESTS);
        requests.under_way -= 1;
        requests.answer_time = (requests.answer_time * 15 + self.0.elapsed()) / 16;
    }
}

/// Sleeps briefly if many requests are in flight. Call it when the runtime is about to go idle.
pub fn let_answers_gather() {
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
    fn only_a_crowd_pauses_and_never_for_long(
        #[case] under_way: usize,
        #[case] answer_time: u64,
        #[case] pause: Option<u64>,
    ) {
        let requests = Requests {
            under_way,
            answer_time: Duration::from_millis(answer_time),
        };
        assert_eq!(requests.pause(), pause.map(Duration::from_millis));
    }
}
