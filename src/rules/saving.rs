//! Tells a file that is still being saved from one that its writer has finished.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use super::writers::Writers;

/// How long a file must stay as it is where the system cannot say whether it is being written.
const QUIET: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Save {
    Finished,
    /// A program has it open for writing.
    Open,
    /// It changed or vanished a moment ago, and nothing says whether more will follow.
    Recent,
}

#[derive(Default)]
pub(super) struct Saves {
    writers: Writers,
    /// How each file looked at the last change, and when that was first seen.
    changes: HashMap<PathBuf, (Option<Stamp>, Instant)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    size: u64,
    changed: (i64, i64),
}

impl Saves {
    /// To be called a few times a second.
    pub fn catch_up(&mut self) {
        self.writers.catch_up();
    }

    pub fn state_of(&mut self, path: &Path) -> Save {
        let stamp = path.metadata().ok().map(|file| Stamp {
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        });
        let now = (stamp, Instant::now());
        let change = self.changes.entry(path.to_owned()).or_insert(now);
        if change.0 != stamp {
            *change = now;
        }
        match stamp.and_then(|_| self.writers.has_writer(path)) {
            Some(true) => Save::Open,
            Some(false) => Save::Finished,
            None if change.1.elapsed() < QUIET => Save::Recent,
            None => Save::Finished,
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

    fn catch_up(&mut self) {}
}
