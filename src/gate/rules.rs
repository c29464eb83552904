//! Keeps the rules in step with their files, and says when they change.

use std::sync::Arc;
use std::time::Duration;

use super::{Gate, Notice};
use crate::rules::Change;

const LOOK_EVERY: Duration = Duration::from_millis(250);

impl Gate {
    pub(super) fn watch_rules(self: &Arc<Self>) -> std::io::Result<()> {
        let gate = Arc::clone(self);
        let watch = move || {
            while !gate.stopping.is_cancelled() {
                std::thread::sleep(LOOK_EVERY);
                let changes = [
                    gate.judge.rules.refresh_taught(),
                    gate.judge.rules.refresh_named(),
                ];
                for change in changes.into_iter().flatten() {
                    gate.notices.send(notice(change)).ok();
                }
            }
        };
        std::thread::Builder::new()
            .name("rules".into())
            .spawn(watch)
            .map(drop)
    }
}

pub(super) fn notice(change: Change) -> Notice {
    Notice::Rules(match change {
        Change::Loaded(policy) => {
            let warnings: String = policy
                .warnings()
                .iter()
                .map(|warning| format!("\nwarning: {warning}"))
                .collect();
            format!(
                "rules reloaded: {} rules, hash {}{warnings}",
                policy.rule_count(),
                policy.digest()
            )
        }
        Change::Broken(error) => {
            format!("the old rules stay in force, because the new ones do not load: {error}")
        }
        Change::Waiting(file) => format!(
            "{} is still open for writing; its new rules take effect once it is closed",
            file.display()
        ),
    })
}
