//! Tells the gate's own terminal about holds.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::gate::Notice;
use crate::model::printable;
use crate::system::StateDir;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::terminal::say;

/// On a thread of its own, so that a terminal that has stopped reading stalls no traffic.
pub(super) fn start(
    mut notices: Receiver<Notice>,
    state: &StateDir,
    store: Option<&str>,
) -> std::io::Result<()> {
    let command = crate::app::invocation(state, store);
    let announce = move || loop {
        match notices.blocking_recv() {
            Ok(notice) if diagnostics::is_json() => log(&notice),
            Ok(notice) => say(format_args!("{}", words(&notice, &command))),
            Err(RecvError::Lagged(missed)) => say(format_args!(
                "{missed} notices were skipped; see `{command} pending`"
            )),
            Err(RecvError::Closed) => return,
        }
    };
    std::thread::Builder::new()
        .name("announce".into())
        .spawn(announce)
        .map(drop)
}

fn words(notice: &Notice, command: &str) -> String {
    match notice {
        Notice::Held(hold) => {
            let (id, facts) = (&hold.id, &hold.card.facts);
            let summary = facts
                .summary
                .as_deref()
                .map(|summary| format!("\n  {}", printable(summary)))
                .unwrap_or_default();
            format!(
                "HELD {id}  {} {}{summary}\n  {command} approve {id}    (or: show, deny)",
                printable(&facts.method),
                printable(&facts.url)
            )
        }
        Notice::Overdue(hold) => format!(
            "OVERDUE {}  {} is still waiting",
            hold.id,
            printable(&hold.title())
        ),
        Notice::NeedsHuman(task) => format!(
            "NEEDS A PERSON  task {0}: {1}\n  {command} resume {0}",
            task.id,
            printable(task.reason.as_deref().unwrap_or_default())
        ),
        Notice::Rules(change) => change.clone(),
        Notice::Ended(hold) => format!("hold {}: {}", hold.id, printable(&hold.progress())),
    }
}

fn log(notice: &Notice) {
    let (event, hold) = match notice {
        Notice::Held(hold) => ("hold.pending", hold),
        Notice::Overdue(hold) => ("hold.overdue", hold),
        Notice::Ended(hold) => ("hold.ended", hold),
        Notice::NeedsHuman(task) => {
            let reason = printable(task.reason.as_deref().unwrap_or_default());
            let (event, task) = ("task.needs_human", printable(task.id.as_str()));
            return tracing::info!(target: NOTICE, event, %task, "{reason}");
        }
        Notice::Rules(change) => {
            return tracing::info!(target: NOTICE, event = "rules", "{change}");
        }
    };
    let facts = &hold.card.facts;
    tracing::info!(
        target: NOTICE,
        event,
        hold = %hold.id,
        state = %hold.state,
        task = %printable(facts.task.as_str()),
        method = %printable(&facts.method),
        url = %printable(&facts.url),
        rule = facts.rule.as_deref(),
        decided_by = hold.decided_by.as_deref(),
        status = hold.status,
        "{}",
        printable(&hold.title())
    );
}
