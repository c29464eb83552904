//! Where consoles listen, so that no gate dials one. Each keeps a file named for its address locked,
//! and the kernel frees the lock however the process ends.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{StateDir, create_private_dir};
use crate::model::{Origin, random_hex};

pub(crate) struct Registry {
    of_state: PathBuf,
    /// Joins the user's state folders. Not under `TMPDIR`, which differs between their processes.
    of_user: PathBuf,
}

pub(crate) struct Listing {
    path: PathBuf,
    _lock: File,
}

impl Drop for Listing {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Registry {
    pub fn of(state: &StateDir) -> Self {
        Self {
            of_state: state.join("consoles"),
            of_user: format!("/tmp/writegate-consoles-{}", user()).into(),
        }
    }

    pub(crate) fn list(
        &self,
        address: SocketAddr,
        public: Option<&Origin>,
    ) -> Result<Vec<Listing>> {
        create_private_dir(&self.of_state)?;
        if let Err(error) = create_private_dir(&self.of_user) {
            tracing::warn!("gates on other state folders will not know this console: {error:#}");
        }
        let public = public.map(|origin| format!("{}:{}", origin.host, origin.port));
        let mut listings = Vec::new();
        for folder in self.folders() {
            let failed = || format!("cannot write in {}", folder.display());
            sweep(folder).with_context(failed)?;
            for authority in public.iter().chain([&address.to_string()]) {
                listings.push(add(folder, authority).with_context(failed)?);
            }
        }
        Ok(listings)
    }

    /// The `HOST:PORT` of each running console that has this port.
    pub fn on_port(&self, port: u16) -> io::Result<Vec<String>> {
        let (mut found, port) = (Vec::new(), format!(":{port}"));
        for folder in self.folders() {
            for (authority, path) in listed(folder)? {
                if authority.ends_with(&port) && is_locked(&path)? {
                    found.push(authority);
                }
            }
        }
        Ok(found)
    }

    /// A folder that another user put in `/tmp` has no say.
    fn folders(&self) -> impl Iterator<Item = &Path> {
        let found = self.of_user.symlink_metadata();
        let is_ours = found.is_ok_and(|folder| folder.is_dir() && folder.uid() == user());
        let of_user = is_ours.then_some(&*self.of_user);
        of_user.into_iter().chain([&*self.of_state])
    }
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Locked before it gets its name, so that no sweep takes it for a dead console's.
fn add(folder: &Path, authority: &str) -> io::Result<Listing> {
    let draft = NamedTempFile::new_in(folder)?;
    draft.as_file().lock()?;
    let path = folder.join(format!("{authority}@{}", random_hex::<4>()));
    let lock = draft.persist(&path)?;
    Ok(Listing { path, _lock: lock })
}

fn sweep(folder: &Path) -> io::Result<()> {
    for (_, path) in listed(folder)? {
        if !is_locked(&path)? {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

fn listed(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?,
    };
    let mut listed = Vec::new();
    for file in files {
        let file = file?;
        if let Some((authority, _)) = file.file_name().to_string_lossy().split_once('@') {
            listed.push((authority.to_owned(), file.path()));
        }
    }
    Ok(listed)
}

fn is_locked(path: &Path) -> io::Result<bool> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
