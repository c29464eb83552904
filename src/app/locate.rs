//! Finds the running gate that a client should use.

use anyhow::{Context, Result};

use crate::agent::internal::GateClient;
use crate::agent::mcp::GateLocator;
use crate::audit::keys;
use crate::audit::report::{self, Report};
use crate::ledger::local_runs;
use crate::model::TaskId;
use crate::runner::ProxyAddress;
use crate::store::Store;
use crate::system::StateDir;

pub(crate) fn newest_gate(store: &Store, state: &StateDir) -> Result<ProxyAddress> {
    let newest = local_runs(store, state)?.pop().with_context(|| {
        format!(
            "no gate is running on {}; start one with `writegate serve`, or pass --proxy ADDR",
            state.path().display()
        )
    })?;
    newest.listen.parse()
}

/// The gate at `proxy`, or else the one that runs `task`, or else the only one.
pub(crate) struct GateQuery {
    pub state: StateDir,
    pub store: Option<String>,
    pub proxy: Option<String>,
    pub task: Option<TaskId>,
}

impl GateLocator for GateQuery {
    fn gate(&self) -> Result<GateClient> {
        if let Some(proxy) = &self.proxy {
            return GateClient::to(proxy);
        }
        let store = Store::open(&self.state, self.store.as_deref())?;
        GateClient::find(local_runs(&store, &self.state)?, self.task.as_ref())
    }

    fn recorded(&self) -> Result<Option<Report>> {
        let Some(task) = &self.task else {
            return Ok(None);
        };
        let store = Store::open(&self.state, self.store.as_deref())?;
        report::of(&store, task, keys::trusted(&[], &self.state, &store)?)
    }
}
