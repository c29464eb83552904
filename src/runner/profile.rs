//! The browser's profile. A second Chromium on an open profile hands its URL to the first and
//! exits, so its own flags are ignored.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, getpid, test_kill_process};

use crate::system::{StateDir, create_private_dir};

/// A symbolic link, made by Chromium, whose target is `hostname-pid`.
const LOCK: &str = "SingletonLock";
/// The process that writegate last started on the profile, and its flags.
const LAUNCH_RECORD: &str = "writegate-launch";
const SNAP_PROFILE: &str = "snap/chromium/common/writegate";

/// The absolute path of the named profile, or of the default one for this browser.
pub(crate) fn locate(named: Option<&Path>, browser: &Path, state: &StateDir) -> Result<PathBuf> {
    Ok(match (named, dirs::home_dir()) {
        (Some(named), _) => std::path::absolute(named)?,
        // A snap may not write in hidden folders, where the state folder usually is.
        (_, Some(home)) if browser.starts_with("/snap") => home.join(SNAP_PROFILE),
        _ => state.join("browser-profile"),
    })
}

/// A profile on which a browser with these flags may start.
pub(super) struct Claim {
    record: PathBuf,
    flags: String,
    /// Such a browser has it open already, and will take over the new one's page.
    is_open: bool,
}

/// Prepares the profile. Fails if it is open in a browser that was not started with these `flags`.
pub(super) fn claim(profile: &Path, flags: &[String]) -> Result<Claim> {
    create_private_dir(profile)?;
    let owner = running_owner(profile);
    let claim = Claim {
        record: profile.join(LAUNCH_RECORD),
        flags: flags.join("\n"),
        is_open: owner.is_some(),
    };
    if let Some(owner) = owner {
        ensure!(
            fs::read_to_string(&claim.record).is_ok_and(|written| written == claim.text(owner)),
            "the profile {} is open in a browser (process {}) that is not behind this gate, and the \
             page would open there; close that browser, or choose another --profile",
            profile.display(),
            owner.as_raw_nonzero()
        );
    }
    Ok(claim)
}

impl Claim {
    /// Notes which process is the browser.
    pub fn record(&self, browser: Pid) -> Result<()> {
        if self.is_open {
            return Ok(());
        }
        fs::write(&self.record, self.text(browser))
            .with_context(|| format!("cannot write {}", self.record.display()))
    }

    fn text(&self, browser: Pid) -> String {
        format!("{}\n{}\n", browser.as_raw_nonzero(), self.flags)
    }
}

fn running_owner(profile: &Path) -> Option<Pid> {
    let lock = fs::read_link(profile.join(LOCK)).ok()?;
    let (_hostname, pid) = lock.to_str()?.rsplit_once('-')?;
    let pid = Pid::from_raw(pid.parse().ok()?)?;
    // A restarted container hands out the same ids, so a stale lock may name this very process.
    (pid != getpid() && test_kill_process(pid) != Err(Errno::SRCH)).then_some(pid)
}
