//! With `--ask`, a task has one question at a time. Its other unknown requests and its writes wait
//! in a queue behind that one. Each is judged again when its turn comes.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::timeout;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::HoldQueue;
use crate::gate::Refusal;
use crate::gate::judge::{Action, Judgement};
use crate::gate::recorder::Recorder;
use crate::model::{Decision, Hold, TaskId, Tier, WhilePending};
use crate::store::{Pool, Store};
use crate::upstream::Subject;

/// The most requests in one task's queue, counting the question itself.
const MAX_QUEUED: usize = 256;
/// How long the next request waits for the site to answer this one, which may be a long poll.
const WAIT_FOR_SITE: Duration = Duration::from_secs(3);

pub(in crate::gate) struct QuestionQueues {
    is_asking: bool,
    store: Pool,
    recorder: Arc<Recorder>,
    holds: Arc<HoldQueue>,
    /// The first request in each queue has its turn. An empty queue is removed.
    by_task: Mutex<HashMap<TaskId, VecDeque<Arc<Notify>>>>,
}

/// A request's position in its task's queue. Dropping it lets the next request go.
pub(in crate::gate) struct QueuePosition {
    queues: Arc<QuestionQueues>,
    task: TaskId,
    joined: Timestamp,
    turn: Arc<Notify>,
    _memory: OwnedSemaphorePermit,
    _in_flight: TaskTrackerToken,
}

impl QuestionQueues {
    pub fn new(
        is_asking: bool,
        store: Pool,
        recorder: &Arc<Recorder>,
        holds: &Arc<HoldQueue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            is_asking,
            store,
            recorder: Arc::clone(recorder),
            holds: Arc::clone(holds),
            by_task: Mutex::default(),
        })
    }

    /// Whether the request belongs in its task's queue.
    pub fn must_queue<T>(&self, judgement: &Judgement<T>) -> bool {
        let facts = &judgement.facts;
        match &judgement.action {
            Action::Hold(_, card) => self.is_asking && card.is_question(),
            Action::Pass(_) => facts.tier == Tier::Write && self.stops_writes(&facts.task),
            Action::Refuse(_) => false,
        }
    }

    /// Whether a write was refused for a question that came up while it was being recorded.
    pub fn must_queue_refused(&self, task: &TaskId, refusal: &Refusal) -> bool {
        refusal.decision == Decision::Pending && self.stops_writes(task)
    }

    fn stops_writes(&self, task: &TaskId) -> bool {
        self.is_asking
            && self.recorder.settings().while_pending == WhilePending::RefuseWrites
            && self.by_task.lock().contains_key(task)
    }

    pub fn join(self: &Arc<Self>, subject: &Subject) -> Result<QueuePosition, Refusal> {
        let in_flight = self.recorder.begin_request()?;
        let memory = self.holds.reserve_memory(subject)?;
        let task = subject.request.task.clone();
        let turn = Arc::new(Notify::new());
        let mut by_task = self.by_task.lock();
        let waiting = by_task.entry(task.clone()).or_default();
        if waiting.len() >= MAX_QUEUED {
            let reason = format!(
                "Nothing was sent or held: {MAX_QUEUED} requests of this task already wait for a person's answer."
            );
            return Err(Refusal::not_now(Decision::Blocked, reason));
        }
        if waiting.is_empty() {
            turn.notify_one();
        }
        waiting.push_back(Arc::clone(&turn));
        Ok(QueuePosition {
            queues: Arc::clone(self),
            task,
            joined: Timestamp::now(),
            turn,
            _memory: memory,
            _in_flight: in_flight,
        })
    }
}

impl QueuePosition {
    /// Returns when every earlier request has left the queue. Call it only once.
    pub async fn wait_for_turn(&self) {
        self.turn.notified().await;
    }

    /// A write is refused behind a hold that came before it. One that came while the write was
    /// waiting here would not have stopped it, and does not now.
    pub async fn while_pending(&self) -> WhilePending {
        let is_earlier =
            |hold: &Hold| hold.card.facts.task == self.task && hold.created <= self.joined;
        match self.queues.store.call(Store::pending_holds).await {
            Ok(pending) if !pending.iter().any(is_earlier) => WhilePending::AllowWrites,
            _ => self.queues.recorder.settings().while_pending,
        }
    }

    /// Leaves the queue when the site has answered, so that it gets the requests in their order.
    pub async fn leave_after<T>(self, sending: impl Future<Output = T>) -> T {
        let mut sending = pin!(sending);
        if let Ok(sent) = timeout(WAIT_FOR_SITE, &mut sending).await {
            return sent;
        }
        drop(self);
        sending.await
    }
}

impl Drop for QueuePosition {
    fn drop(&mut self) {
        let mut by_task = self.queues.by_task.lock();
        let Some(waiting) = by_task.get_mut(&self.task) else {
            return;
        };
        waiting.retain(|turn| !Arc::ptr_eq(turn, &self.turn));
        match waiting.front() {
            Some(first) => first.notify_one(),
            None => drop(by_task.remove(&self.task)),
        }
    }
}
