//! Delivers one receiver's messages. Each is retried on its own schedule.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::sync::broadcast::{self, error::RecvError};

use super::retry::Failure;
use super::{Message, Receiver};
use crate::gate::Notice;
use crate::model::HoldState;
use crate::store::Pool;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// A message about a hold is retried beyond this for as long as the hold is pending.
const MAX_ATTEMPTS: usize = 4;
const MAX_CONCURRENT: usize = 8;
/// Fewer than `MAX_CONCURRENT`, so that a new message never waits behind retries.
const MAX_CONCURRENT_RETRIES: usize = 4;
/// Past this, only messages about pending holds are kept. The number of holds has its own limit.
const MAX_UNDELIVERED: usize = 4096;

pub(super) struct Queue {
    receiver: Receiver,
    store: Pool,
    attempts: Semaphore,
    retries: Semaphore,
    undelivered: AtomicUsize,
}

impl Queue {
    pub fn new(receiver: Receiver, store: Pool) -> Arc<Self> {
        Arc::new(Self {
            receiver,
            store,
            attempts: Semaphore::new(MAX_CONCURRENT),
            retries: Semaphore::new(MAX_CONCURRENT_RETRIES),
            undelivered: AtomicUsize::new(0),
        })
    }

    pub async fn serve(self: Arc<Self>, mut notices: broadcast::Receiver<Notice>, console: String) {
        loop {
            match notices.recv().await {
                Ok(notice) => {
                    if let Some(message) = Message::of(&notice, &console, Timestamp::now()) {
                        tokio::spawn(Arc::clone(&self).deliver(message));
                    }
                }
                Err(RecvError::Lagged(missed)) => {
                    tracing::warn!("{} missed {missed} notices", self.receiver.name());
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn deliver(self: Arc<Self>, message: Message) {
        self.undelivered.fetch_add(1, Ordering::Relaxed);
        self.send_with_retries(&message).await;
        self.undelivered.fetch_sub(1, Ordering::Relaxed);
    }

    async fn send_with_retries(&self, message: &Message) {
        let name = self.receiver.name();
        let event = message.event;
        let mut attempts = 0;
        let mut last_error = anyhow!("it is {MAX_UNDELIVERED} notices behind");
        loop {
            let retry = match attempts {
                0 => None,
                _ => self.retries.acquire().await.ok(),
            };
            let slot = self.attempts.acquire().await;
            if !self.should_try(message, attempts).await {
                break;
            }
            let Err(failure) = self.attempt(message).await else {
                return;
            };
            drop((slot, retry));
            attempts += 1;
            let wait = failure.wait(attempts);
            last_error = failure.error;
            if !self.should_try(message, attempts).await {
                break;
            }
            if attempts == MAX_ATTEMPTS {
                tracing::warn!(
                    "cannot tell {name} of {event}, and will keep trying while the hold is pending: {last_error:#}"
                );
            }
            tokio::time::sleep(wait).await;
        }
        tracing::warn!(
            "gave up telling {name} of {event} after {attempts} attempts: {last_error:#}"
        );
    }

    async fn should_try(&self, message: &Message, attempts: usize) -> bool {
        if attempts < MAX_ATTEMPTS && self.undelivered.load(Ordering::Relaxed) <= MAX_UNDELIVERED {
            return true;
        }
        let Some(id) = message.hold.clone() else {
            return false;
        };
        match self.store.call(move |store| store.hold(&id)).await {
            Ok(hold) => hold.is_some_and(|hold| hold.state == HoldState::Pending),
            // The hold may well be pending still when the store is back.
            Err(_) => true,
        }
    }

    async fn attempt(&self, message: &Message) -> Result<(), Failure> {
        tokio::time::timeout(ATTEMPT_TIMEOUT, self.receiver.send(message))
            .await
            .map_err(|_| anyhow!("it took over {} seconds", ATTEMPT_TIMEOUT.as_secs()))?
    }
}
