//! Reads and replaces `taught.toml`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;

use super::{TaughtRules, TeachError};
use crate::rules::saving::{SaveState, SaveTracker};
use crate::rules::taught_file;
use crate::system::StateDir;

/// The file as it was when it was opened.
pub(crate) struct TaughtFile {
    path: PathBuf,
    text: String,
    _lock: Option<File>,
}

impl TaughtFile {
    pub fn read(state: &StateDir) -> Result<Self, TeachError> {
        Self::open(state, None)
    }

    /// No other change begins until this is dropped.
    pub fn lock(state: &StateDir) -> Result<Self, TeachError> {
        // The lock has a file of its own, since the taught file is replaced.
        let lock = File::create(state.join("taught.lock"))?;
        lock.lock()?;
        // Saving a copy of a half-written file would put that half in force.
        let path = taught_file(state);
        if SaveTracker::default().state_of(&path) == SaveState::Open {
            let cause = format!("{} is open for writing in another program", path.display());
            return Err(TeachError::BadFile(cause));
        }
        Self::open(state, Some(lock))
    }

    fn open(state: &StateDir, lock: Option<File>) -> Result<Self, TeachError> {
        let path = taught_file(state);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text?,
        };
        Ok(Self {
            path,
            text,
            _lock: lock,
        })
    }

    pub fn rules(&self) -> Result<TaughtRules, TeachError> {
        TaughtRules::parse(&self.path, &self.text).map_err(TeachError::BadFile)
    }

    /// Replaces the whole file or, after an error, none of it.
    pub fn replace(&self, text: &str) -> Result<(), TeachError> {
        // A link into someone's repository stays a link.
        let target = self.path.canonicalize().unwrap_or(self.path.clone());
        let mut temporary = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target).map_err(io::Error::from)?;
        Ok(())
    }

    pub fn restore(&self) -> Result<(), TeachError> {
        self.replace(&self.text)
    }
}
