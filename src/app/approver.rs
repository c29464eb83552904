//! What an approver does from a terminal.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::gate::teaching::{Teacher, TeachingError};
use crate::model::{Hold, HoldId, HoldState, Tier, printable};
use crate::redact;
use crate::store::{HoldDecision, NotDecided, Store};
use crate::system::StateDir;
use crate::system::terminal::say;

/// How long to wait for the site's response to an approved request.
const RESPONSE_WAIT: Duration = Duration::from_secs(2);

/// The name that the ledger records. It proves nothing: whoever can open the state folder can approve.
pub(crate) fn local_user() -> String {
    match std::env::var("USER") {
        Ok(name) => format!("cli:{name}"),
        Err(_) => format!("cli:uid {}", rustix::process::getuid().as_raw()),
    }
}

/// The store masks what looks like a secret in a reason or a message. Its author should know.
pub(crate) fn warn_if_masked(words: Option<&str>) {
    let words = words.unwrap_or_default();
    let kept = redact::text(words);
    if kept != words {
        say(format_args!(
            "warning: a part of your text looks like a secret, so it is passed on as: {}",
            printable(&kept)
        ));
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
    match store.decide(id, &HoldDecision { state, by, reason })? {
        Ok(hold) => wait_for_gate(store, hold).map(Ok),
        refused => Ok(refused),
    }
}

/// Like `decide`, for an approval that also saves the hold's proposal as `tier`.
pub(crate) fn approve_always(
    store: &Store,
    state: &StateDir,
    id: &HoldId,
    tier: Tier,
) -> Result<Result<Hold, NotDecided>> {
    let Some(hold) = store.hold(id)? else {
        return Ok(Err(NotDecided::Unknown(id.clone())));
    };
    let by = Some(local_user());
    let teacher = Teacher { store, state, by };
    match teacher.approve_always(&hold, tier) {
        Ok(hold) => wait_for_gate(store, hold).map(Ok),
        Err(TeachingError::NotDecided(refused)) => Ok(Err(refused)),
        Err(error) => Err(anyhow::Error::from(error).context("nothing was saved or sent")),
    }
}

fn wait_for_gate(store: &Store, mut hold: Hold) -> Result<Hold> {
    let deadline = Instant::now() + RESPONSE_WAIT;
    while (hold.open || hold.state == HoldState::Sending) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        hold = store.hold(&hold.id)?.unwrap_or(hold);
    }
    // The gate may have stored the outcome and exited between the read of the hold and the check
    // that the gate is alive.
    if hold.state == HoldState::Unknown {
        hold = store.hold(&hold.id)?.unwrap_or(hold);
    }
    Ok(hold)
}
