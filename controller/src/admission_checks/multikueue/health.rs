//! Whether a worker can be reached, and for how long it has been unreachable.

use std::time::Duration;

use jiff::Timestamp;

use crate::{admission_checks::ActiveCondition, api::conditions::api_time};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The API stores whole seconds, so a second is added to keep the grace period from being cut
/// short.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Connectivity {
    /// The first attempt with this kubeconfig has not ended yet.
    #[default]
    Unknown,
    Connected,
    /// Unreachable, but its Workloads stay where they are.
    Lost,
    /// An attempt failed after `workerLostTimeout` had passed.
    Abandoned,
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    pub connectivity: Connectivity,
    /// What the MultiKueueCluster should say, once that is known.
    pub activity: Option<ActiveCondition>,
    /// The first failure since the worker was last connected.
    pub lost_since: Option<Timestamp>,
    failures: u32,
}

impl Health {
    /// Continues the outage that an earlier manager recorded, if any.
    pub fn resuming(lost_since: Option<Timestamp>) -> Self {
        Self {
            lost_since,
            ..Self::default()
        }
    }

    pub fn connected(&mut self) {
        self.connectivity = Connectivity::Connected;
        self.activity = Some(ActiveCondition::active("Active", "Connected"));
        self.lost_since = None;
    }

    /// Call this once a connection has lasted, so that the next failure is retried at once. A
    /// connection that breaks as soon as it opens keeps backing off.
    pub fn reset_backoff(&mut self) {
        self.failures = 0;
    }

    pub fn reconfigured(&mut self) {
        self.failures = 0;
        if self.connectivity == Connectivity::Connected {
            self.connectivity = Connectivity::Unknown;
        }
    }

    /// Returns the pause before the next attempt. One attempt always falls at the end of the grace
    /// period, so that a worker which is back never loses its Workloads because of the back-off.
    pub fn failed(
        &mut self,
        failure: ActiveCondition,
        now: Timestamp,
        grace: Duration,
        longest_pause: Duration,
    ) -> Duration {
        let since = *self.lost_since.get_or_insert(api_time(now).0);
        let lost_for = Duration::try_from(now.duration_since(since)).unwrap_or_default();
        let grace_left = (grace + ROUNDING).saturating_sub(lost_for);
        let pause = match self.failures {
            0 => Duration::ZERO,
            failures => FIRST_PAUSE
                .saturating_mul(2_u32.saturating_pow(failures - 1))
                .min(longest_pause),
        };
        self.failures = self.failures.saturating_add(1);
        self.activity = Some(failure);
        if grace_left.is_zero() {
            self.connectivity = Connectivity::Abandoned;
            pause
        } else {
            self.connectivity = Connectivity::Lost;
            pause.min(grace_left)
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::admission_checks::samples::at;

    fn fail(health: &mut Health, second: i64) -> Duration {
        let failure = ActiveCondition::inactive("ClientConnectionFailed", "");
        health.failed(
            failure,
            at(second),
            Duration::from_secs(60),
            Duration::from_secs(3),
        )
    }

    #[rstest]
    #[case(160, Connectivity::Lost)]
    #[case(161, Connectivity::Abandoned)]
    fn the_grace_runs_from_the_first_failure_even_across_a_restart(
        #[case] second: i64,
        #[case] connectivity: Connectivity,
    ) {
        let mut health = Health::default();
        fail(&mut health, 100);
        fail(&mut health, 130);
        let mut restarted = Health::resuming(health.lost_since);
        assert_eq!(restarted.connectivity, Connectivity::Unknown);
        for health in [&mut health, &mut restarted] {
            fail(health, second);
            assert_eq!(
                (health.connectivity, health.lost_since),
                (connectivity, Some(at(100)))
            );
        }
    }

    #[test]
    fn a_connection_starts_the_grace_afresh() {
        let mut health = Health::resuming(Some(at(0)));
        health.connected();
        fail(&mut health, 500);
        assert_eq!(
            (health.connectivity, health.lost_since),
            (Connectivity::Lost, Some(at(500)))
        );
    }

    #[test]
    fn pauses_double_but_never_skip_the_end_of_the_grace() {
        let mut health = Health::default();
        let pauses = [0, 0, 0, 0, 0, 0, 60, 61].map(|second| fail(&mut health, second).as_millis());
        assert_eq!(pauses, [0, 250, 500, 1000, 2000, 3000, 1000, 3000]);
        health.connected();
        assert_eq!(fail(&mut health, 70).as_millis(), 3000);
        health.reset_backoff();
        assert_eq!(fail(&mut health, 70).as_millis(), 0);
    }
}
