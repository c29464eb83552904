//! Finds a browser on this machine, and starts it behind a gate.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tokio::process::Child;
use url::Url;

use super::signals::pid_of;
use super::{ProxyAddress, chromium, profile, variable};
use crate::proxy::ca::CaSource;
use crate::system::StateDir;
use crate::system::terminal::say;

/// What a browser is called on `PATH`.
pub(super) const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];

/// Where packages put a browser that is not on `PATH`.
const PATHS: [&str; 4] = [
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
pub(crate) fn find(named: Option<&Path>) -> Result<PathBuf> {
    if let Some(named) = named {
        return which::which(named)
            .ok()
            .with_context(|| format!("the browser {} is not a program", named.display()));
    }
    let mut candidates: Vec<_> = NAMES.iter().chain(&PATHS).map(PathBuf::from).collect();
    for root in [Some("/".into()), dirs::home_dir()].iter().flatten() {
        candidates.extend(MAC_APPS.map(|app| root.join(app)));
    }
    let found = candidates.iter().find_map(|path| which::which(path).ok());
    found.context("found no Chromium or Chrome; install one, or name it with --browser PATH")
}

/// Whether a browser could open a window.
pub(crate) fn has_display() -> bool {
    cfg!(target_os = "macos")
        || variable("DISPLAY")
            .or(variable("WAYLAND_DISPLAY"))
            .is_some()
}

pub(crate) struct Launch {
    pub program: PathBuf,
    pub profile: Option<PathBuf>,
    pub headless: bool,
    /// Arguments that [`chromium::check_extra`] has accepted.
    pub extra: Vec<String>,
    pub url: Option<Url>,
}

impl Launch {
    /// Replaces this process with the browser.
    pub fn exec(self, proxy: &ProxyAddress, ca: &CaSource, state: &StateDir) -> Result<Infallible> {
        let (mut command, claim) = self.command(proxy, ca, state)?;
        claim.record(rustix::process::getpid())?;
        Err(command.exec()).with_context(|| self.cannot_start())
    }

    /// Starts the browser as a child. Its own output is dropped, since it would bury the gate's.
    pub fn spawn(self, proxy: &ProxyAddress, ca: &CaSource, state: &StateDir) -> Result<Child> {
        let (mut command, claim) = self.command(proxy, ca, state)?;
        command.stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut command = tokio::process::Command::from(command);
        let child = command.kill_on_drop(true).spawn();
        let child = child.with_context(|| self.cannot_start())?;
        if let Some(pid) = pid_of(&child) {
            claim.record(pid)?;
        }
        Ok(child)
    }

    fn command(
        &self,
        proxy: &ProxyAddress,
        ca: &CaSource,
        state: &StateDir,
    ) -> Result<(Command, profile::Claim)> {
        ensure!(
            self.headless || chromium::chooses_display(&self.extra) || has_display(),
            "there is no display to open a window on; set DISPLAY, or pass --headless"
        );
        let as_root = rustix::process::geteuid().is_root();
        let flags = chromium::flags(proxy, &ca.anchor(state)?.spki_hash(), as_root);
        let profile = profile::locate(self.profile.as_deref(), &self.program, state)?;
        let claim = profile::claim(&profile, &flags)?;
        let mut profile_flag = OsString::from("--user-data-dir=");
        profile_flag.push(&profile);

        let name = self.program.display();
        say(format_args!("Starting {name} behind the gate at {proxy}"));
        let mut command = Command::new(&self.program);
        command
            .args(flags)
            .arg(profile_flag)
            .args(self.headless.then_some("--headless"))
            .args(&self.extra)
            .arg(self.url.as_ref().map_or("about:blank", Url::as_str));
        Ok((command, claim))
    }

    fn cannot_start(&self) -> String {
        format!("cannot start {}", self.program.display())
    }
}
