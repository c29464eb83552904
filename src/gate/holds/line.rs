//! With `--ask`, a task has one question at a time. Its other unknown requests and its writes wait
//! in line behind that one. A turn permits nothing: each request is judged afresh when it comes.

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

/// For each task, with the question.
const LONGEST_LINE: usize = 256;
/// How long the next request waits for the site to answer this one, which may be a long poll.
const WAIT_FOR_SITE: Duration = Duration::from_secs(3);

pub(in crate::gate) struct Lines {
    is_asking: bool,
    store: Pool,
    recorder: Arc<Recorder>,
    queue: Arc<HoldQueue>,
    /// The first in each line has its turn. No line is empty.
    by_task: Mutex<HashMap<TaskId, VecDeque<Arc<Notify>>>>,
}

/// A place in a task's line. Dropping it lets the next request go.
pub(in crate::gate) struct Place {
    lines: Arc<Lines>,
    task: TaskId,
    joined: Timestamp,
    turn: Arc<Notify>,
    _memory: OwnedSemaphorePermit,
    _in_flight: TaskTrackerToken,
}

impl Lines {
    pub fn new(
        is_asking: bool,
        store: Pool,
        recorder: &Arc<Recorder>,
        queue: &Arc<HoldQueue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            is_asking,
            store,
            recorder: Arc::clone(recorder),
            queue: Arc::clone(queue),
            by_task: Mutex::default(),
        })
    }

    /// Whether the request belongs in its task's line.
    pub fn takes<T>(&self, judgement: &Judgement<T>) -> bool {
        let facts = &judgement.facts;
        match &judgement.action {
            Action::Hold(_, card) => self.is_asking && card.is_question(),
            Action::Pass(_) => facts.tier == Tier::Write && self.stops_writes(&facts.task),
            Action::Refuse(_) => false,
        }
    }

    /// Whether a write was refused for a question that came up while it was being recorded.
    pub fn takes_refused(&self, task: &TaskId, refusal: &Refusal) -> bool {
        refusal.decision == Decision::Pending && self.stops_writes(task)
    }

    fn stops_writes(&self, task: &TaskId) -> bool {
        self.is_asking
            && self.recorder.settings().while_pending == WhilePending::RefuseWrites
            && self.by_task.lock().contains_key(task)
    }

    pub fn join(self: &Arc<Self>, subject: &Subject) -> Result<Place, Refusal> {
        let in_flight = self.recorder.begin_request()?;
        let memory = self.queue.reserve_memory(subject)?;
        let task = subject.request.task.clone();
        let turn = Arc::new(Notify::new());
        let mut by_task = self.by_task.lock();
        let line = by_task.entry(task.clone()).or_default();
        if line.len() >= LONGEST_LINE {
            let reason = format!(
                "Nothing was sent or held: {LONGEST_LINE} requests of this task already wait for a person's answer."
            );
            return Err(Refusal::not_now(Decision::Blocked, reason));
        }
        if line.is_empty() {
            turn.notify_one();
        }
        line.push_back(Arc::clone(&turn));
        Ok(Place {
            lines: Arc::clone(self),
            task,
            joined: Timestamp::now(),
            turn,
            _memory: memory,
            _in_flight: in_flight,
        })
    }
}

impl Place {
    /// Returns once, when every request before this one has left the line.
    pub async fn wait_for_turn(&self) {
        self.turn.notified().await;
    }

    /// A write is refused behind a hold that came before it. One that came while the write was
    /// waiting here would not have stopped it, and does not now.
    pub async fn while_pending(&self) -> WhilePending {
        let is_earlier =
            |hold: &Hold| hold.card.facts.task == self.task && hold.created <= self.joined;
        match self.lines.store.call(Store::pending_holds).await {
            Ok(pending) if !pending.iter().any(is_earlier) => WhilePending::AllowWrites,
            _ => self.lines.recorder.settings().while_pending,
        }
    }

    /// Leaves the line when the site has answered, so that it gets the requests in their order.
    pub async fn leave_after<T>(self, sending: impl Future<Output = T>) -> T {
        let mut sending = pin!(sending);
        if let Ok(sent) = timeout(WAIT_FOR_SITE, &mut sending).await {
            return sent;
        }
        drop(self);
        sending.await
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut by_task = self.lines.by_task.lock();
        let Some(line) = by_task.get_mut(&self.task) else {
            return;
        };
        line.retain(|turn| !Arc::ptr_eq(turn, &self.turn));
        match line.front() {
            Some(first) => first.notify_one(),
            None => drop(by_task.remove(&self.task)),
        }
    }
}
