//! Rule files: loading them, following their changes, teaching and drafting rules.

pub(crate) mod draft;
pub(crate) mod endpoint;
mod live;
pub(crate) mod load;
pub(crate) mod sample;
pub(crate) mod saving;
pub(crate) mod teach;
#[cfg(test)]
mod tests;
#[cfg(target_os = "linux")]
mod writers;

pub(crate) use live::{Change, LiveRules, taught_file};
pub(crate) use load::{LoadError, load_plan, load_policy, load_with_draft, parse_agent_plan};
