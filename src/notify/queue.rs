//! One receiver's notices: each is tried on a schedule of its own.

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

const ATTEMPT: Duration = Duration::from_secs(15);
/// For every notice. That of a pending hold gets as many more as it needs.
const ATTEMPTS: usize = 4;
const AT_ONCE: usize = 8;
/// Fewer than `AT_ONCE`, so that a new notice never waits behind retries.
const RETRIES_AT_ONCE: usize = 4;
/// Beyond so many, only the notices of pending holds are kept, and those have their own limit.
const MOST_UNDELIVERED: usize = 4096;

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
            attempts: Semaphore::new(AT_ONCE),
            retries: Semaphore::new(RETRIES_AT_ONCE),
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
        self.insist(&message).await;
        self.undelivered.fetch_sub(1, Ordering::Relaxed);
    }

    async fn insist(&self, message: &Message) {
        let name = self.receiver.name();
        let event = message.event;
        let mut attempts = 0;
        let mut last_error = anyhow!("it is {MOST_UNDELIVERED} notices behind");
        loop {
            let retry = match attempts {
                0 => None,
                _ => self.retries.acquire().await.ok(),
            };
            let turn = self.attempts.acquire().await;
            if !self.is_worth_trying(message, attempts).await {
                break;
            }
            let Err(failure) = self.attempt(message).await else {
                return;
            };
            drop((turn, retry));
            attempts += 1;
            let wait = failure.wait(attempts);
            last_error = failure.error;
            if !self.is_worth_trying(message, attempts).await {
                break;
            }
            if attempts == ATTEMPTS {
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

    async fn is_worth_trying(&self, message: &Message, attempts: usize) -> bool {
        if attempts < ATTEMPTS && self.undelivered.load(Ordering::Relaxed) <= MOST_UNDELIVERED {
            return true;
        }
        let Some(id) = message.hold.clone() else {
            return false;
        };
        match self.store.call(move |store| store.hold(&id)).await {
            Ok(hold) => hold.is_some_and(|hold| hold.state == HoldState::Pending),
            // A hold outlasts an outage of the store.
            Err(_) => true,
        }
    }

    async fn attempt(&self, message: &Message) -> Result<(), Failure> {
        tokio::time::timeout(ATTEMPT, self.receiver.tell(message))
            .await
            .map_err(|_| anyhow!("it took over {} seconds", ATTEMPT.as_secs()))?
    }
}
