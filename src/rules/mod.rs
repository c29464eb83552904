//! Rule files: loading them, following their changes, testing them, teaching and drafting rules.

pub(crate) mod cases;
pub(crate) mod draft;
pub(crate) mod endpoint;
pub(crate) mod explain;
pub(crate) mod input;
mod live;
mod load;
pub(crate) mod offer;
pub(crate) mod propose;
pub(crate) mod sample;
mod saving;
pub(crate) mod teach;
#[cfg(test)]
mod tests;
mod words;
#[cfg(target_os = "linux")]
mod writers;

pub(crate) use live::{Change, LiveRules, taught_file};
pub(crate) use load::{LoadError, load_plan, load_policy, parse_agent_plan, parse_policy};
pub(crate) use words::{VOCABULARY, meanings, words};
