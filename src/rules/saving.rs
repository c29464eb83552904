//! Tells a file that is still being saved from one that its writer has finished.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use super::writers::Writers;

/// How long a file must stay as it is where the system cannot say whether it is being written.
const SETTLE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SaveState {
    Finished,
    /// A program has it open for writing.
    Open,
    /// It changed or vanished a moment ago, and nothing says whether more will follow.
    Recent,
}

#[derive(Default)]
pub(super) struct SaveTracker {
    writers: Writers,
    /// The latest version of each file, and when that was first seen.
    changes: HashMap<PathBuf, (Option<Version>, Instant)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Version {
    size: u64,
    changed: (i64, i64),
}

impl SaveTracker {
    /// To be called a few times a second.
    pub fn drain_events(&mut self) {
        self.writers.drain_events();
    }

    pub fn state_of(&mut self, path: &Path) -> SaveState {
        let version = path.metadata().ok().map(|file| Version {
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        });
        let now = (version, Instant::now());
        let change = self.changes.entry(path.to_owned()).or_insert(now);
        if change.0 != version {
            *change = now;
        }
        match version.and_then(|_| self.writers.has_writer(path)) {
            Some(true) => SaveState::Open,
            Some(false) => SaveState::Finished,
            None if change.1.elapsed() < SETTLE_TIME => SaveState::Recent,
            None => SaveState::Finished,
        }
    }
}

/// Only Linux says who is writing a file.
#[cfg(not(target_os = "linux"))]
#[derive(Default)]
struct Writers {}

#[cfg(not(target_os = "linux"))]
impl Writers {
    fn has_writer(&mut self, _: &Path) -> Option<bool> {
        None
    }

    fn drain_events(&mut self) {}
}
