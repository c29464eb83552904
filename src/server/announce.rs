//! Tells the gate's own terminal about holds.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::gate::Notice;
use crate::state::StateDir;
use crate::terminal::{printable, say};

/// On a thread of its own, so that a terminal that has stopped reading stalls no traffic.
pub(super) fn start(
    mut notices: Receiver<Notice>,
    state: &StateDir,
    store: Option<&str>,
) -> std::io::Result<()> {
    let command = crate::cli::invocation(state, store);
    let announce = move || loop {
        match notices.blocking_recv() {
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
        Notice::Ended(hold) => format!("hold {}: {}", hold.id, printable(&hold.standing())),
    }
}
