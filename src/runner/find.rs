//! Finding a browser on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// What a browser is called on `PATH`.
pub(super) const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];

/// Where packages put a browser that is not on `PATH`.
const PLACES: [&str; 4] = [
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/opt/google/chrome/chrome",
    "/snap/bin/chromium",
];

/// Inside macOS's `/Applications` and `~/Applications`.
const MAC_APPS: [&str; 2] = [
    "Applications/Chromium.app/Contents/MacOS/Chromium",
    "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// The named program, or else the first Chromium or Chrome that is installed.
pub(crate) fn browser(named: Option<&Path>) -> Result<PathBuf> {
    if let Some(named) = named {
        return which::which(named)
            .ok()
            .with_context(|| format!("the browser {} is not a program", named.display()));
    }
    let roots = [Some(PathBuf::from("/")), dirs::home_dir()];
    let apps = roots
        .into_iter()
        .flatten()
        .flat_map(|root| MAC_APPS.map(|app| root.join(app)));
    let mut candidates = NAMES
        .into_iter()
        .chain(PLACES)
        .map(PathBuf::from)
        .chain(apps);
    candidates
        .find_map(|candidate| which::which(candidate).ok())
        .context("found no Chromium or Chrome; install one, or name it with --browser PATH")
}

/// Whether a browser could open a window.
pub(crate) fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}
