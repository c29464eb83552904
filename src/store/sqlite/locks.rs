//! File locks beside the database, which the kernel releases however a process ends.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::system::create_private_dir;

pub(super) struct Locks(PathBuf);

/// A lock that removes its file when it is dropped.
pub(super) struct RunLock {
    path: PathBuf,
    _lock: File,
}

impl Drop for RunLock {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

impl Locks {
    pub fn beside(database: &Path) -> Self {
        Self(database.with_added_extension("locks"))
    }

    pub fn take(&self, name: &str) -> Result<File> {
        create_private_dir(&self.0)?;
        let file = private_file(&self.path(name))?;
        file.lock()?;
        Ok(file)
    }

    pub fn lease(&self, name: &str) -> Result<RunLock> {
        Ok(RunLock {
            _lock: self.take(name)?,
            path: self.path(name),
        })
    }

    pub fn is_taken(&self, name: &str) -> Result<bool> {
        let file = match File::open(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        match file.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).ok();
    }

    /// A run's name may come from a bundle, and must not lead out of the folder.
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name.replace(['/', '.'], "_"))
    }
}

pub(super) fn private_file(path: &Path) -> std::io::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}
