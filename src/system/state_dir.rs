//! The state folder. Whoever can open it can approve, so everything in it is private.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Clone, Debug)]
pub(crate) struct StateDir(PathBuf);

impl StateDir {
    /// The named folder, or the user's own. Nothing is created until a file is needed.
    pub fn locate(named: Option<&Path>) -> Result<Self> {
        let path = match named {
            Some(path) => std::path::absolute(path)?,
            None => dirs::state_dir()
                .or_else(dirs::data_local_dir)
                .context("no home folder to keep state in; pass --state DIR")?
                .join("writegate"),
        };
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Whether the file itself, and not just a link to it, is inside.
    pub fn contains(&self, file: &Path) -> bool {
        let real = file.canonicalize().ok().zip(self.0.canonicalize().ok());
        real.is_some_and(|(file, folder)| file.starts_with(folder))
    }

    /// Reads a file. If it is missing, first creates it, readable by its owner alone. Gates that
    /// start at the same time all get the same content.
    pub fn read_or_create(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let path = self.join(name);
        if !path.exists() {
            let file = self.write_temporary(&make()?)?;
            match file.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failed.error).context(format!("cannot write {}", path.display()));
                }
                _ => fs::File::open(&self.0)?.sync_all()?,
            }
        }
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn write_temporary(&self, content: &str) -> Result<tempfile::NamedTempFile> {
        create_private_dir(&self.0)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(content.as_bytes())?;
            file.as_file().sync_all()?;
            std::io::Result::Ok(file)
        };
        write().with_context(|| format!("cannot write in {}", self.0.display()))
    }
}

pub(crate) fn create_private_dir(path: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Whether the disk under a folder refuses a small file for lack of blocks, inodes or quota.
pub(crate) fn is_disk_full(folder: &Path) -> bool {
    // About as much as SQLite needs to open a ledger.
    let trial = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[1; 64 << 10]));
    trial.is_err_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    })
}
