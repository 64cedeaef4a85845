//! The harness's timeouts. `--timeout-scale` scales them all.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    scale: f64,
    /// How long clients may still be backing off after an outage of the API server.
    reconnection: Duration,
}

impl Timeouts {
    pub fn scaled(scale: f64) -> Self {
        Self {
            scale,
            reconnection: Duration::ZERO,
        }
    }

    /// Allows for client-go's backoff: up to a minute before it watches again, and another before
    /// it lists.
    pub fn after_outage(self) -> Self {
        Self {
            reconnection: Duration::from_secs(120),
            ..self
        }
    }

    pub fn stretch(self, duration: Duration) -> Duration {
        Duration::try_from_secs_f64(duration.as_secs_f64() * self.scale).unwrap_or(duration)
    }

    /// How long an assertion may take to become true.
    pub fn expectation(self) -> Duration {
        self.stretch(Duration::from_secs(30) + self.reconnection)
    }

    /// How long the implementation may take to become ready.
    pub fn manager_start(self) -> Duration {
        self.stretch(Duration::from_secs(60))
    }

    /// How long the implementation may take to exit after SIGTERM. This is a pod's default grace
    /// period.
    pub fn manager_stop(self) -> Duration {
        self.stretch(Duration::from_secs(30))
    }

    /// How long the control plane may take to start.
    pub fn control_plane(self) -> Duration {
        self.scale_up_only(Duration::from_secs(120))
    }

    /// How long one of Kubernetes' controllers may take to act. If it takes longer, it may be the
    /// cause of a failure.
    pub fn kubernetes(self) -> Duration {
        self.scale_up_only(Duration::from_secs(5) + self.reconnection / 2)
    }

    /// How long an operation on real nodes may take, such as a pull, a rollout or an upgrade.
    pub fn kind(self) -> Duration {
        self.scale_up_only(Duration::from_secs(300))
    }

    /// How long one API request may take, or the recorder to catch up.
    pub fn request(self) -> Duration {
        self.scale_up_only(Duration::from_secs(30))
    }

    /// Scales a wait for Kubernetes, but never down. A scale below 1 is meant to hurry only the
    /// implementation.
    pub fn scale_up_only(self, duration: Duration) -> Duration {
        self.stretch(duration).max(duration)
    }
}

/// How often to poll for something that no watch reports, such as a server's readiness.
pub const POLL: Duration = Duration::from_millis(100);

/// Calls `attempt` until it succeeds. Returns its last error once `limit` has passed.
pub async fn poll<T, E>(
    limit: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T, E> {
    let started = std::time::Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < limit => tokio::time::sleep(POLL).await,
            result => return result,
        }
    }
}
