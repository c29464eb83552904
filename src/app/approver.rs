//! What an approver does from a terminal.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::model::{Hold, HoldId, HoldState};
use crate::store::{HoldDecision, NotDecided, Store};

/// How long to wait for the site's response to an approved request.
const RESPONSE_WAIT: Duration = Duration::from_secs(2);

/// The name that the ledger records. It proves nothing: whoever can open the state folder can approve.
pub(crate) fn local_user() -> String {
    match std::env::var("USER") {
        Ok(name) => format!("cli:{name}"),
        Err(_) => format!("cli:uid {}", rustix::process::getuid().as_raw()),
    }
}

/// The pending holds of one task, or of all.
pub(crate) fn pending_holds(store: &Store, task: Option<&str>) -> Result<Vec<Hold>> {
    let mut holds = store.pending_holds()?;
    holds.retain(|hold| task.is_none_or(|task| task == hold.card.facts.task.as_str()));
    Ok(holds)
}

/// Records a decision. Returns the hold once its gate has acted on that, or after a short wait.
pub(crate) fn decide(
    store: &Store,
    id: &HoldId,
    state: HoldState,
    reason: Option<String>,
) -> Result<Result<Hold, NotDecided>> {
    let by = local_user();
    let mut hold = match store.decide(id, &HoldDecision { state, by, reason })? {
        Ok(hold) => hold,
        refused => return Ok(refused),
    };
    let deadline = Instant::now() + RESPONSE_WAIT;
    while (hold.open || hold.state == HoldState::Sending) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        hold = store.hold(id)?.unwrap_or(hold);
    }
    Ok(Ok(hold))
}
