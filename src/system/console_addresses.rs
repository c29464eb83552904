//! Records where consoles listen, so that no gate dials one. Each console keeps a lock on a file
//! named for its address, and the kernel frees the lock however the process ends.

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
    state_folder: PathBuf,
    /// Shared by all the user's state folders. Not under `TMPDIR`, which differs between processes.
    user_folder: PathBuf,
}

/// A console's entry in the registry, which is removed when this is dropped.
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
            state_folder: state.join("consoles"),
            user_folder: format!("/tmp/writegate-consoles-{}", user()).into(),
        }
    }

    pub fn list(&self, address: SocketAddr, public: Option<&Origin>) -> Result<Vec<Listing>> {
        create_private_dir(&self.state_folder)?;
        if let Err(error) = create_private_dir(&self.user_folder) {
            tracing::warn!("gates on other state folders will not know this console: {error:#}");
        }
        let public = public.map(|origin| format!("{}:{}", origin.host, origin.port));
        let mut listings = Vec::new();
        for folder in self.folders() {
            let failed = || format!("cannot write in {}", folder.display());
            remove_stale(folder).with_context(failed)?;
            for authority in public.iter().chain([&address.to_string()]) {
                listings.push(add(folder, authority).with_context(failed)?);
            }
        }
        Ok(listings)
    }

    /// The `HOST:PORT` of each running console that has this port.
    pub fn on_port(&self, port: u16) -> io::Result<Vec<String>> {
        let port = format!(":{port}");
        let mut found = Vec::new();
        for folder in self.folders() {
            for (authority, path) in listed(folder)? {
                if authority.ends_with(&port) && is_locked(&path)? {
                    found.push(authority);
                }
            }
        }
        Ok(found)
    }

    /// A folder that another user put in `/tmp` is ignored.
    fn folders(&self) -> impl Iterator<Item = &Path> {
        let found = self.user_folder.symlink_metadata();
        let is_ours = found.is_ok_and(|folder| folder.is_dir() && folder.uid() == user());
        let user_folder = is_ours.then_some(&*self.user_folder);
        user_folder.into_iter().chain([&*self.state_folder])
    }
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Locked before it gets its name, so that `remove_stale` never finds it unlocked.
fn add(folder: &Path, authority: &str) -> io::Result<Listing> {
    let file = NamedTempFile::new_in(folder)?;
    file.as_file().lock()?;
    let path = folder.join(format!("{authority}@{}", random_hex::<4>()));
    let lock = file.persist(&path)?;
    Ok(Listing { path, _lock: lock })
}

fn remove_stale(folder: &Path) -> io::Result<()> {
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
