//! The thread for webhooks, probes and the Lease, which must not wait for the scheduler.

use std::thread;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::Error;

/// A socket or a client is driven by the thread that created it, so this thread creates its own.
pub struct ServingThread(Handle);

impl ServingThread {
    pub fn start(shutdown: CancellationToken) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::Thread)?;
        let handle = runtime.handle().clone();
        thread::Builder::new()
            .name("serving".to_owned())
            .spawn(move || runtime.block_on(shutdown.cancelled()))
            .map_err(Error::Thread)?;
        Ok(Self(handle))
    }

    pub fn handle(&self) -> &Handle {
        &self.0
    }

    /// Starts the work at once, and stops it if the returned future is dropped.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> impl Future<Output = Result<T, Error>> {
        AbortOnDropHandle::new(self.0.spawn(work))
            .map(|ended| ended.map_err(|error| Error::TaskEnded(error.to_string())))
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    #[tokio::test]
    async fn its_timers_and_work_go_on_while_the_caller_is_blocked() {
        let serving = ServingThread::start(CancellationToken::new()).unwrap();
        let (answer, answers) = mpsc::channel();
        let _work = serving.run(async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            answer.send("served")
        });
        assert_eq!(answers.recv(), Ok("served"));
    }
}
