//! Waking up for each answer costs more CPU than handling it. So while many requests wait at an API
//! server, the runtime lets their answers gather for a small part of the time that they take anyway.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use super::lock;

/// With fewer requests under way, the API server may run out of work during a pause.
const CROWD: usize = 8;
const ANSWER_TIME_PER_PAUSE: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(15);

/// For the whole process, like the thread that pauses.
static REQUESTS: Mutex<Requests> = Mutex::new(Requests {
    under_way: 0,
    answer_time: Duration::ZERO,
});

struct Requests {
    under_way: usize,
    /// A moving average.
    answer_time: Duration,
}

impl Requests {
    fn pause(&self) -> Option<Duration> {
        let pause = (self.answer_time / ANSWER_TIME_PER_PAUSE).min(LONGEST_PAUSE);
        (self.under_way >= CROWD).then_some(pause)
    }
}

/// Counts a request for as long as it lives.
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

/// For a runtime that has nothing left to do.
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
