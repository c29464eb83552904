//! Puts the state folders and the store out of reach, by every path that leads to them.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::mounts;
use super::paths::{self, Mount};
use crate::system::create_private_dir;

pub(super) fn hide(folders: &[PathBuf], database: Option<&Path>) -> Result<()> {
    let mut secrets = folders.to_vec();
    if let Some(database) = database {
        secrets.extend(create_store_files(database).context("cannot find the store's files")?);
    }
    let table = Mount::parse_table(&fs::read("/proc/self/mountinfo")?);
    let mut pinned = BTreeSet::new();
    let mut hidden = BTreeSet::new();
    for secret in &secrets {
        let context = || format!("cannot hide {}", secret.display());
        refuse_hard_links(secret).with_context(context)?;
        pinned.extend(paths::traversed(secret).with_context(context)?);
        for alias in paths::aliases(&secret.canonicalize()?, &table) {
            pinned.extend(alias.ancestors().map(Path::to_owned));
            hidden.insert(alias);
        }
    }
    refuse_if_needed(&hidden)?;
    hidden.extend(paths::extra_system_mounts(&table));

    // Pinning makes each a mount point, which cannot be renamed, removed or replaced. Parents sort
    // first.
    let is_hidden = |path: &Path| hidden.iter().any(|secret| path.starts_with(secret));
    for step in &pinned {
        if step.parent().is_some() && !is_hidden(step) && step.symlink_metadata().is_ok() {
            mounts::pin(step).with_context(|| format!("cannot pin {}", step.display()))?;
        }
    }
    // A path that is already masked, or that this user cannot reach, does not seem to exist.
    for path in hidden.iter().filter(|path| path.exists()) {
        mounts::mask(path).with_context(|| format!("cannot hide {}", path.display()))?;
    }
    Ok(())
}

/// The inherited working folder still lies under the new mounts, and `..` would lead around them.
pub(super) fn enter_working_folder() -> Result<()> {
    let folder = env::current_dir().context("cannot find the working folder")?;
    env::set_current_dir(&folder).with_context(|| format!("cannot enter {}", folder.display()))
}

/// The database, its lock folder, and then its side files.
pub(super) fn store_files(database: &Path) -> Result<[PathBuf; 5]> {
    let real = database.canonicalize()?;
    let mut files = ["", ".locks", "-wal", "-shm", "-journal"].map(|suffix| {
        let mut name = real.clone().into_os_string();
        name.push(suffix);
        PathBuf::from(name)
    });
    files[0] = database.to_owned();
    Ok(files)
}

/// SQLite trusts what it finds under these names, so they are hidden even before it needs them.
/// Never call this in the gate's process: closing one of the files would drop SQLite's locks on it.
fn create_store_files(database: &Path) -> Result<[PathBuf; 5]> {
    let files = store_files(database)?;
    let [_, locks, side_files @ ..] = &files;
    create_private_dir(locks)?;
    let mut options = fs::File::options();
    options.append(true).create(true).mode(0o600);
    for file in side_files {
        options.open(file)?;
    }
    Ok(files)
}

fn refuse_hard_links(secret: &Path) -> Result<()> {
    let within = fs::read_dir(secret).into_iter().flatten().flatten();
    for path in within.map(|entry| entry.path()).chain([secret.to_owned()]) {
        ensure!(
            !(path.metadata()).is_ok_and(|file| file.is_file() && file.nlink() > 1),
            "{} has a hard link elsewhere; remove that link",
            path.display()
        );
    }
    Ok(())
}

/// The files and folders that the command inherits must not be hidden, or lead to hidden ones.
fn refuse_if_needed(hidden: &BTreeSet<PathBuf>) -> Result<()> {
    let mut needs = vec![
        ("the working folder", PathBuf::from(".")),
        ("the temporary folder", env::temp_dir()),
        ("writegate itself", env::current_exe()?),
    ];
    let streams = ["standard input", "standard output", "standard error"];
    for (number, stream) in streams.into_iter().enumerate() {
        let path = PathBuf::from(format!("/proc/self/fd/{number}"));
        ensure!(!path.is_dir(), "{stream} is a folder");
        needs.push((stream, path));
    }
    for (what, path) in needs {
        // A pipe has no path.
        let Ok(path) = path.canonicalize() else {
            continue;
        };
        for secret in hidden {
            ensure!(
                !path.starts_with(secret),
                "{what} lies in {}, which must be hidden; keep the two apart",
                secret.display()
            );
        }
    }
    Ok(())
}
