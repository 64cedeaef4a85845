//! Leader election on a Lease, which Kueue's own manager can share.
//!
//! Every write is guarded by the resource version that was read, and expiry is measured on this
//! process's own clock, so neither a race nor a skewed clock can make two leaders.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::PostParams};
use tokio::time::{Instant, error::Elapsed, sleep, timeout};

use crate::{
    config::{Configuration, LeaderElection},
    runtime::WriteFence,
};

/// How long to wait for writes that are under way, and then how long for releasing the Lease.
const RESIGN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum LeaseError {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("no answer from the API server")]
    Timeout(#[from] Elapsed),
}

pub struct Election {
    leases: Api<Lease>,
    settings: LeaderElection,
    identity: String,
    write_fence: WriteFence,
}

/// The Lease as another replica wrote it, and when this process first saw that version.
struct ObservedLease {
    spec: LeaseSpec,
    since: Instant,
}

fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().unwrap_or_default()
}

/// Whether the Lease can be taken. Its holder's term ends when it expires or is released, but not
/// when it is deleted.
fn is_free(seen: &mut Option<ObservedLease>, spec: Option<&LeaseSpec>, now: Instant) -> bool {
    if let Some(spec) = spec
        && seen.as_ref().is_none_or(|seen| seen.spec != *spec)
    {
        *seen = Some(ObservedLease {
            spec: spec.clone(),
            since: now,
        });
    }
    seen.as_ref().is_none_or(|ObservedLease { spec, since }| {
        let term = spec.lease_duration_seconds.unwrap_or_default().max(0);
        holder(spec).is_empty() || now - *since >= Duration::from_secs(term.unsigned_abs().into())
    })
}

impl Election {
    pub fn new(client: Client, config: &Configuration, write_fence: WriteFence) -> Self {
        let settings = config.leader_election.clone();
        let namespace = settings.resource_namespace.as_ref();
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let started = Timestamp::now().as_nanosecond();
        Self {
            leases: Api::namespaced(client, namespace.unwrap_or(&config.namespace)),
            identity: format!("{host}_{}_{started:x}", std::process::id()),
            settings,
            write_fence,
        }
    }

    /// Returns once this process leads.
    pub async fn acquire(&self) {
        let mut seen = None;
        loop {
            match self.try_acquire(&mut seen).await {
                Ok(true) => return tracing::info!(identity = self.identity, "leading"),
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "cannot take the Lease; will keep trying"),
            }
            sleep(self.settings.retry_period).await;
        }
    }

    async fn try_acquire(&self, seen: &mut Option<ObservedLease>) -> Result<bool, LeaseError> {
        let lease = self.read().await?;
        // The response to an earlier attempt may have been lost.
        let is_ours = lease.as_ref().is_some_and(|lease| self.holds(lease));
        let spec = lease.as_ref().and_then(|lease| lease.spec.as_ref());
        if !is_ours && !is_free(seen, spec, Instant::now()) {
            return Ok(false);
        }
        let mut lease = lease.unwrap_or_default();
        lease.metadata.name = Some(self.settings.resource_name.clone());
        let earlier = lease.spec.take();
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            acquire_time: Some(MicroTime(Timestamp::now())),
            lease_duration_seconds: Some(self.settings.lease_seconds()),
            lease_transitions: Some(earlier.map_or(0, |earlier| {
                earlier.lease_transitions.unwrap_or(0).saturating_add(1)
            })),
            ..LeaseSpec::default()
        });
        self.renew(lease).await.map(|()| true)
    }

    /// Renews the Lease, and returns once this process has lost it. An outage only pauses the
    /// manager's writes: if this process still holds the Lease afterwards, nobody else has led.
    pub async fn keep_renewing(&self) {
        loop {
            sleep(self.settings.retry_period).await;
            let renewed = match self.read().await {
                Ok(Some(lease)) if self.holds(&lease) => self.renew(lease).await,
                Ok(_) => return drop(self.write_fence.revoke()),
                Err(error) => Err(error),
            };
            if let Err(error) = renewed {
                tracing::warn!(%error, "cannot renew the Lease; will keep trying");
            }
        }
    }

    /// Lets another replica lead at once. If a write is still under way, the Lease expires instead.
    pub async fn resign(&self) {
        let release = async {
            if let Some(mut lease) = self.read().await?.filter(|lease| self.holds(lease)) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.write(&lease).await?;
            }
            Ok::<_, LeaseError>(())
        };
        let resigned = async {
            timeout(RESIGN_TIMEOUT, self.write_fence.revoke()).await?;
            timeout(RESIGN_TIMEOUT, release).await?
        };
        if let Err(error) = resigned.await {
            tracing::warn!(%error, "leaving the Lease to expire");
        }
    }

    fn holds(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().map(holder) == Some(&self.identity)
    }

    async fn renew(&self, mut lease: Lease) -> Result<(), LeaseError> {
        // Other replicas count from when they see the write, which cannot be earlier than this.
        let asked = Instant::now();
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        self.write(&lease).await?;
        self.write_fence
            .extend_to(asked + self.settings.renew_deadline);
        Ok(())
    }

    async fn read(&self) -> Result<Option<Lease>, LeaseError> {
        let read = self.leases.get_opt(&self.settings.resource_name);
        Ok(timeout(self.settings.renew_deadline / 2, read).await??)
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, LeaseError> {
        let (name, params) = (&self.settings.resource_name, PostParams::default());
        let write = async {
            match lease.metadata.resource_version {
                Some(_) => self.leases.replace(name, &params, lease).await,
                None => self.leases.create(&params, lease).await,
            }
        };
        Ok(timeout(self.settings.renew_deadline / 2, write).await??)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Each observation has the second at which it is made, and the holder and renewal time that it
    /// shows.
    #[rstest]
    #[case::never_taken(&[(0, None)], true)]
    #[case::held(&[(0, Some(("a", 0))), (14, Some(("a", 0)))], false)]
    #[case::expired(&[(0, Some(("a", 0))), (15, Some(("a", 0)))], true)]
    #[case::renewed(&[(0, Some(("a", 0))), (15, Some(("a", 1)))], false)]
    #[case::dated_long_ago(&[(100, Some(("a", 0)))], false)]
    #[case::given_up(&[(0, Some(("a", 0))), (1, Some(("", 0)))], true)]
    #[case::deleted_under_its_holder(&[(0, Some(("a", 0))), (1, None)], false)]
    #[case::deleted_and_expired(&[(0, Some(("a", 0))), (15, None)], true)]
    fn a_lease_is_free_only_when_no_term_can_be_running(
        #[case] observations: &[(u64, Option<(&str, i64)>)],
        #[case] free: bool,
    ) {
        let (start, mut seen) = (Instant::now(), None);
        let answers = observations.iter().map(|(second, shown)| {
            let spec = shown.map(|(holder, renewed)| LeaseSpec {
                holder_identity: Some(holder.to_owned()),
                renew_time: Timestamp::from_second(renewed).ok().map(MicroTime),
                lease_duration_seconds: Some(15),
                ..LeaseSpec::default()
            });
            let now = start + Duration::from_secs(*second);
            is_free(&mut seen, spec.as_ref(), now)
        });
        assert_eq!(answers.collect::<Vec<_>>().pop(), Some(free));
    }
}
