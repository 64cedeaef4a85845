//! Allows writes only while this replica is certain to be the leader.

use std::sync::{Arc, Mutex};

use tokio::{
    sync::{RwLock, RwLockReadGuard},
    time::Instant,
};

use super::lock;

#[derive(Clone, Copy)]
enum Term {
    NotLeader,
    Until(Instant),
    /// Leader election is off.
    Unlimited,
}

#[derive(Clone)]
pub struct WriteFence(Arc<Shared>);

struct Shared {
    term: Mutex<Term>,
    /// Each write in flight holds a read lock on this.
    writes: RwLock<()>,
}

impl WriteFence {
    pub fn new(needs_election: bool) -> Self {
        let term = if needs_election {
            Term::NotLeader
        } else {
            Term::Unlimited
        };
        Self(Arc::new(Shared {
            term: Mutex::new(term),
            writes: RwLock::default(),
        }))
    }

    pub fn extend_to(&self, deadline: Instant) {
        let before = std::mem::replace(&mut *lock(&self.0.term), Term::Until(deadline));
        if matches!(before, Term::Until(end) if end <= Instant::now()) {
            super::backoff::announce_recovery();
        }
    }

    /// Permits one write. This depends only on the clock, so a process that was frozen past its
    /// deadline stops writing even before it learns that it has lost the Lease.
    pub(super) fn permit(&self, now: Instant) -> Option<RwLockReadGuard<'_, ()>> {
        let permit = self.0.writes.try_read().ok()?;
        match *lock(&self.0.term) {
            Term::Unlimited => Some(permit),
            Term::Until(deadline) if now < deadline => Some(permit),
            Term::Until(_) | Term::NotLeader => None,
        }
    }

    /// Stops new writes at once. The future completes when the writes in flight have ended.
    pub fn revoke(&self) -> impl Future<Output = ()> {
        *lock(&self.0.term) = Term::NotLeader;
        async { drop(self.0.writes.write().await) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn writes_start_only_between_election_and_deadline() {
        let (write_fence, now) = (WriteFence::new(true), Instant::now());
        let deadline = now + Duration::from_secs(10);
        assert!(write_fence.permit(now).is_none());
        write_fence.extend_to(deadline);
        assert!(write_fence.permit(now).is_some());
        assert!(write_fence.permit(deadline).is_none());
    }

    #[test]
    fn revoking_waits_for_the_writes_in_flight() {
        let (write_fence, now) = (WriteFence::new(false), Instant::now());
        let write = write_fence.permit(now);
        let mut revoked = Box::pin(write_fence.revoke());
        assert!(write_fence.permit(now).is_none());
        assert!((&mut revoked).now_or_never().is_none());
        drop(write);
        assert!(revoked.now_or_never().is_some());
    }
}
