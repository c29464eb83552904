//! How holds behave, as a rule file or a plan sets it.

use std::time::Duration;

/// The `[gate]` table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GateSettings {
    pub timeout: Duration,
    pub on_timeout: OnTimeout,
    pub while_pending: WhilePending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnTimeout {
    Hold,
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhilePending {
    RefuseWrites,
    AllowWrites,
}
