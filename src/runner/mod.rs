//! Starting clients behind a gate.

pub(crate) mod child;
pub(crate) mod chromium;
pub(crate) mod confine;
pub(crate) mod environment;
pub(crate) mod find;
pub(crate) mod profile;
mod proxy_address;
pub(crate) mod shims;

use std::borrow::Cow;

pub(crate) use proxy_address::ProxyAddress;

/// A path as one word of a command that a person will paste into a shell.
pub(crate) fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    // Only a NUL cannot be quoted, and no path has one.
    shlex::try_quote(&text)
        .map(Cow::into_owned)
        .unwrap_or_default()
}
