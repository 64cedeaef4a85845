//! Every wait of the harness, by name. `--timeout-scale` stretches them all.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    scale: f64,
    /// How long clients may still be backing off from an API server that was away.
    reconnection: Duration,
}

impl Timeouts {
    pub fn scaled(scale: f64) -> Self {
        Self {
            scale,
            reconnection: Duration::ZERO,
        }
    }

    /// Go's client pauses for up to a minute before it watches again, and once more before it lists.
    pub fn after_outage(self) -> Self {
        Self {
            reconnection: Duration::from_secs(120),
            ..self
        }
    }

    pub fn stretch(self, duration: Duration) -> Duration {
        Duration::try_from_secs_f64(duration.as_secs_f64() * self.scale).unwrap_or(duration)
    }

    /// For an expectation to come true.
    pub fn expectation(self) -> Duration {
        self.stretch(Duration::from_secs(30) + self.reconnection)
    }

    /// For the implementation to become ready.
    pub fn manager_start(self) -> Duration {
        self.stretch(Duration::from_secs(60))
    }

    /// For the implementation to exit after SIGTERM, as long as a pod is given.
    pub fn manager_stop(self) -> Duration {
        self.stretch(Duration::from_secs(30))
    }

    /// For the control plane to come up.
    pub fn control_plane(self) -> Duration {
        self.patient(Duration::from_secs(120))
    }

    /// For one of Kubernetes' controllers to act. Longer than this, and a failure may be its doing.
    pub fn kubernetes(self) -> Duration {
        self.patient(Duration::from_secs(5) + self.reconnection / 2)
    }

    /// For what happens on real nodes, such as a pull, a rollout or an upgrade.
    pub fn kind(self) -> Duration {
        self.patient(Duration::from_secs(300))
    }

    /// For one API request, or for the recorder to catch up.
    pub fn request(self) -> Duration {
        self.patient(Duration::from_secs(30))
    }

    /// Waits for Kubernetes never shrink: a small scale is meant to hurry the implementation.
    pub fn patient(self, duration: Duration) -> Duration {
        self.stretch(duration).max(duration)
    }
}

/// How often to ask for something that no watch reports, such as a server's readiness.
pub const POLL: Duration = Duration::from_millis(100);

/// Asks `attempt` until it succeeds, and gives its last error once `limit` has passed.
pub async fn poll<T, E>(
    limit: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T, E> {
    let started = std::time::Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < limit => tokio::time::sleep(POLL).await,
            outcome => return outcome,
        }
    }
}
