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

/// Prepares the profile for this process, which is about to become the browser. Fails if the
/// profile is open in a browser that was not started with these `flags`.
pub(super) fn claim(profile: &Path, flags: &[String]) -> Result<()> {
    create_private_dir(profile)?;
    let path = profile.join(LAUNCH_RECORD);
    let record = |pid: Pid| format!("{}\n{}\n", pid.as_raw_nonzero(), flags.join("\n"));
    let Some(owner) = running_owner(profile) else {
        return fs::write(&path, record(getpid()))
            .with_context(|| format!("cannot write {}", path.display()));
    };
    ensure!(
        fs::read_to_string(&path).is_ok_and(|written| written == record(owner)),
        "the profile {} is open in a browser (process {}) that is not behind this gate, and the \
         page would open there; close that browser, or choose another --profile",
        profile.display(),
        owner.as_raw_nonzero()
    );
    Ok(())
}

fn running_owner(profile: &Path) -> Option<Pid> {
    let lock = fs::read_link(profile.join(LOCK)).ok()?;
    let (_hostname, pid) = lock.to_str()?.rsplit_once('-')?;
    let pid = Pid::from_raw(pid.parse().ok()?)?;
    // A restarted container hands out the same ids, so a stale lock may name this very process.
    (pid != getpid() && test_kill_process(pid) != Err(Errno::SRCH)).then_some(pid)
}
