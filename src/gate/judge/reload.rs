//! Reloads the rules when their files change, and announces it.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Judge;
use crate::gate::Notice;
use crate::policy::Policy;
use crate::rules::Change;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Judge {
    pub fn watch_rules(self: &Arc<Self>, stopping: CancellationToken) -> std::io::Result<()> {
        let judge = Arc::clone(self);
        let thread = std::thread::Builder::new().name("rules".into());
        thread.spawn(move || {
            while !stopping.is_cancelled() {
                std::thread::sleep(POLL_INTERVAL);
                judge.announce(judge.rules.refresh_taught());
                judge.announce(judge.rules.refresh_named());
            }
        })?;
        Ok(())
    }

    /// The rules in force, with any that was taught a moment ago. It may block.
    pub fn latest_policy(&self) -> Arc<Policy> {
        self.announce(self.rules.refresh_taught());
        self.policy()
    }

    pub(super) fn announce(&self, change: Option<Change>) {
        let text = match change {
            None => return,
            Some(Change::Loaded(policy)) => {
                let count = policy.rule_count();
                let mut text = format!("rules reloaded: {count} rules, hash {}", policy.digest());
                for warning in policy.warnings() {
                    text += &format!("\nwarning: {warning}");
                }
                text
            }
            Some(Change::Broken(error)) => {
                format!("the old rules stay in force, because the new ones do not load: {error}")
            }
            Some(Change::Waiting(file)) => format!(
                "{} is still open for writing; its new rules take effect once it is closed",
                file.display()
            ),
        };
        self.notices.send(Notice::Rules(text)).ok();
    }
}
