//! Keeps in the state folder what a gate could not record, until a later process can add it.
//!
//! A file is named `RUN.HASH.COUNT.RANDOM`: after the entry with that hash, the run's chain lacks
//! that many entries. The name alone gives the count, since a full disk often still takes an empty
//! file. A gate that is stopping also writes the entries, one to a line. It locks its files while
//! it lives.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hex::FromHex;

use super::{Batch, Signer, UnchainedEntry};
use crate::model::{ChainHead, Entry, Record, RunId, random_hex};
use crate::store::Store;
use crate::system::{StateDir, create_private_dir, diagnostics};

const FOLDER: &str = "unrecorded";

/// What a chain lacks, if `after` is its end in the store.
pub(super) struct Tail<'a> {
    pub after: ChainHead,
    pub entries: &'a [UnchainedEntry],
    pub lost: u64,
}

impl Tail<'_> {
    pub fn count(&self) -> u64 {
        self.entries.len() as u64 + self.lost
    }
}

/// One run's files.
pub(super) struct Spill {
    pub folder: PathBuf,
    run: RunId,
    files: Vec<(PathBuf, File)>,
}

impl Spill {
    pub fn new(state: &StateDir, run: RunId) -> Self {
        Self {
            folder: state.join(FOLDER),
            run,
            files: Vec::new(),
        }
    }

    /// Replaces the run's files with empty ones, whose names keep the counts if the gate is killed.
    pub fn set_counts(&mut self, tails: &[Tail<'_>]) -> Result<()> {
        let outdated = self.files.len();
        for tail in tails {
            create_private_dir(&self.folder)?;
            // It is locked before it has a name that others look for.
            let unnamed = tempfile::NamedTempFile::new_in(&self.folder)?;
            unnamed.as_file().lock()?;
            let path = self.folder.join(format!(
                "{}.{}.{}.{}",
                self.run,
                hex::encode(tail.after.hash),
                tail.count(),
                random_hex::<4>()
            ));
            let file = unnamed.persist(&path).map_err(|failed| failed.error)?;
            self.files.push((path, file));
        }
        for (path, _lock) in self.files.drain(..outdated) {
            fs::remove_file(path).ok();
        }
        Ok(())
    }

    /// Fills the files that `set_counts` made for the same tails.
    pub fn write_entries(&self, tails: &[Tail<'_>]) -> Result<()> {
        File::open(&self.folder)?.sync_all()?;
        for (tail, (_, file)) in tails.iter().zip(&self.files) {
            let mut lines = BufWriter::new(file);
            for (entry, seq) in tail.entries.iter().zip(tail.after.seq + 1..) {
                writeln!(lines, "{}", entry.body(&self.run, seq)?)?;
            }
            lines.flush()?;
            file.sync_all()?;
        }
        Ok(())
    }
}

/// Entries of a run that has ended, which are not in the store.
#[derive(Clone)]
pub(crate) struct Unrecorded {
    pub run: RunId,
    pub count: u64,
    after: [u8; 32],
    path: PathBuf,
}

/// Adds to their own chains the entries that gates left behind. Warns of those that it cannot add,
/// and returns them.
pub(crate) fn recover(store: &Store, state: &StateDir) -> Result<Vec<Unrecorded>> {
    let folder = state.join(FOLDER);
    let mut found = list(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    // A kill can leave an older count beside a newer one. Only the first to be added fits the
    // chain.
    found.sort_by_key(|file| Reverse(file.count));
    let mut waiting = Vec::<Unrecorded>::new();
    for file in found {
        // A run that this store lacks belongs to another that is used with the same state folder.
        if waiting.iter().any(|other| other.run == file.run) || !store.has_run(&file.run)? {
            continue;
        }
        if let Err(error) = file.add(store, state)
            && store.head(&file.run)?.hash == file.after
        {
            diagnostics::warn(format_args!(
                "{} entries of run {} are not in the ledger, and wait in {}: {error:#}",
                file.count,
                file.run,
                folder.display()
            ));
            waiting.push(file);
        }
    }
    Ok(waiting)
}

fn list(folder: &Path) -> std::io::Result<Vec<Unrecorded>> {
    let mut found = Vec::new();
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        files => {
            for file in files? {
                found.extend(Unrecorded::from_path(file?.path()));
            }
        }
    }
    Ok(found)
}

impl Unrecorded {
    fn from_path(path: PathBuf) -> Option<Self> {
        let mut parts = path.file_name()?.to_str()?.split('.');
        Some(Self {
            run: parts.next()?.into(),
            after: FromHex::from_hex(parts.next()?).ok()?,
            count: parts.next()?.parse().ok()?,
            path,
        })
    }

    /// None if its gate is still alive, or it has been removed.
    fn open(&self) -> std::io::Result<Option<File>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        match file.try_lock_shared() {
            // A live gate removes a file before it unlocks it.
            Ok(()) => Ok(self.path.try_exists()?.then_some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Adding moves the chain's end, so nothing is added twice even if the file stays.
    fn add(&self, store: &Store, state: &StateDir) -> Result<()> {
        let Some(file) = self.open()? else {
            return Ok(());
        };
        let signer = Signer::open(state)?;
        store.transaction(|store| {
            let head = store.locked_head(&self.run)?;
            if head.hash != self.after {
                return Ok(());
            }
            ensure!(
                store.is_signed_with(&self.run, signer.public_key())?,
                "the run was signed with another key than this state folder's"
            );
            store.announce_entries()?;
            let mut batch = Batch::after(head, store, &self.run, &signer);
            let mut lost = self.count;
            for line in BufReader::new(file).split(b'\n') {
                let line = line?;
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
                // A line that was cut short counts as lost.
                if let Ok(entry) = serde_json::from_slice::<Entry>(line) {
                    let Entry { ts, record, .. } = entry;
                    batch.add(&UnchainedEntry { ts, record })?;
                    lost = lost.saturating_sub(1);
                }
            }
            if lost > 0 {
                batch.append(Record::Lost { count: lost })?;
            }
            batch.write()
        })?;
        fs::remove_file(&self.path).ok();
        Ok(())
    }
}
