//! Prints the gate's notices on standard error.

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::gate::Notice;
use crate::model::printable;
use crate::system::StateDir;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::terminal::say;

/// Uses a thread of its own, so that a terminal that has stopped reading stalls no traffic.
pub(super) fn start(
    mut notices: Receiver<Notice>,
    state: &StateDir,
    store: Option<&str>,
) -> std::io::Result<()> {
    let command = crate::app::invocation(state, store);
    let announce = move || loop {
        match notices.blocking_recv() {
            Ok(notice) if diagnostics::is_json() => log(&notice),
            Ok(notice) => say(format_args!("{}", text(&notice, &command))),
            Err(RecvError::Lagged(missed)) => say(format_args!(
                "{missed} notices were skipped; see `{command} pending`"
            )),
            Err(RecvError::Closed) => return,
        }
    };
    let thread = std::thread::Builder::new().name("announce".into());
    thread.spawn(announce).map(drop)
}

fn text(notice: &Notice, command: &str) -> String {
    match notice {
        Notice::Held(hold) => {
            let id = &hold.id;
            let facts = &hold.card.facts;
            let request = format!("{} {}", facts.method, facts.url);
            let mut text = format!("HELD {id}  {}\n", printable(&request));
            if let Some(summary) = &facts.summary {
                text += &format!("  {}\n", printable(summary));
            }
            let proposal = hold.card.proposal.as_ref();
            if let Some(proposal) =
                proposal.filter(|it| it.rule.is_some() && hold.card.is_question())
            {
                let tier = proposal.tier;
                text += &format!("  No rule names it. {}\n", printable(&proposal.reason));
                text += &format!("  {command} approve {id} --always {tier}\n");
            }
            format!("{text}  {command} approve {id}    (or: show, deny)")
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
            let task = printable(task.id.as_str());
            return tracing::info!(target: NOTICE, event = "task.needs_human", %task, "{reason}");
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
