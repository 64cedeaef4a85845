//! How long changes to a queue's counts are collected before its status is written. The delay grows
//! with the rate of changes, because these writes compete with admissions for the API server.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(4);
const PER_RECENT_CHANGE: Duration = Duration::from_millis(10);
/// The time constant of the exponential decay of `recent_changes`.
const DECAY_TIME: Duration = Duration::from_secs(3);

pub struct StatusDelay {
    recent_changes: f64,
    as_of: Instant,
}

impl StatusDelay {
    pub fn new(now: Instant) -> Self {
        Self {
            recent_changes: 0.0,
            as_of: now,
        }
    }

    pub fn count(&mut self, now: Instant) {
        self.recent_changes = self.recent_changes(now) + 1.0;
        self.as_of = now;
    }

    pub fn delay(&self, now: Instant) -> Duration {
        let delay = PER_RECENT_CHANGE.mul_f64(self.recent_changes(now));
        delay.clamp(SHORTEST, LONGEST)
    }

    fn recent_changes(&self, now: Instant) -> f64 {
        self.recent_changes * (-(now - self.as_of).div_duration_f64(DECAY_TIME)).exp()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::a_few(10, 0, 200)]
    #[case::a_burst(100, 0, 1000)]
    #[case::a_flood(100_000, 0, 4000)]
    #[case::long_after_a_flood(100_000, 30, 200)]
    fn the_delay_follows_recent_changes(
        #[case] changes: u32,
        #[case] seconds_ago: u64,
        #[case] milliseconds: u128,
    ) {
        let then = Instant::now();
        let mut status_delay = StatusDelay::new(then);
        (0..changes).for_each(|_| status_delay.count(then));
        let delay = status_delay.delay(then + Duration::from_secs(seconds_ago));
        assert_eq!(delay.as_millis(), milliseconds);
    }
}
