//! Starts commands and browsers behind a gate, and confines them.

pub(crate) mod browser;
pub(crate) mod chromium;
pub(crate) mod confine;
pub(crate) mod environment;
pub(crate) mod profile;
mod proxy_address;
pub(crate) mod shims;
pub(crate) mod signals;
pub(crate) mod test_labels;
#[cfg_attr(not(target_os = "linux"), path = "watch/unsupported.rs")]
pub(crate) mod watch;

use std::ffi::OsStr;
use std::path::PathBuf;

pub(crate) use proxy_address::ProxyAddress;

/// Quotes a path or other text as one word of a shell command.
pub(crate) fn shell_word(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy();
    // Only a NUL cannot be quoted, and no path or URL has one.
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// An environment variable, unless it is unset or empty.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}
