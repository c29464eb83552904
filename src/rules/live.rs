//! The rules in force, which follow their files. Half a file can pass what the whole one stops, so
//! a changed file is taken up only once its writer has finished it.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::saving::{Save, Saves};
use super::{LoadError, load};
use crate::policy::Policy;
use crate::system::StateDir;

/// The text of each file, or why it cannot be read.
type Sighting = HashMap<PathBuf, Result<String, ErrorKind>>;

pub(crate) struct LiveRules {
    sources: Vec<String>,
    taught: PathBuf,
    /// Regular files alone are read again: a pipe has nothing more to give.
    watch_named: bool,
    policy: RwLock<Arc<Policy>>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    taught: Option<Result<String, ErrorKind>>,
    taught_inode: Option<u64>,
    /// It has been reported that the taught file is still open.
    taught_is_open: bool,
    /// The named files at the last look, and when they were last loaded.
    named: Sighting,
    loaded: Sighting,
    /// What was last reported, while the named files stay broken or open.
    complaint: Option<String>,
    saves: Saves,
}

/// What came of a change to the files.
pub(crate) enum Change {
    Loaded(Arc<Policy>),
    Broken(LoadError),
    /// A program still has this file open for writing.
    Waiting(PathBuf),
}

/// The file that the console's buttons write to.
pub(crate) fn taught_file(state: &StateDir) -> PathBuf {
    state.join("taught.toml")
}

impl LiveRules {
    /// The named rules and the taught ones. Without `watch_named`, only the taught ones can change.
    pub fn load(
        sources: &[String],
        state: &StateDir,
        watch_named: bool,
    ) -> Result<Self, LoadError> {
        let sources = load::or_default(sources);
        let taught = taught_file(state);
        let mut seen = Seen {
            taught_inode: inode(&taught),
            taught: Some(read(&taught)),
            ..Seen::default()
        };
        let all = with_taught(&sources, taught.exists().then_some(&taught));
        let mut policy = load::policy(&all, &HashMap::new())?;
        // There are no older rules to keep, and a script may well hold its finished file open.
        for file in policy.files.keys().filter(|file| file.is_file()) {
            if seen.saves.state_of(file) == Save::Open {
                policy.warnings.push(format!(
                    "{} is open for writing, so its rules may be incomplete",
                    file.display()
                ));
            }
        }
        seen.named = named_files(&policy, &taught);
        seen.loaded = seen.named.clone();
        Ok(Self {
            sources,
            taught,
            watch_named,
            policy: RwLock::new(Arc::new(policy)),
            seen: Mutex::new(seen),
        })
    }

    /// Whether a rule's `source` is in the taught file.
    pub fn is_taught(&self, source: &str) -> bool {
        self.taught
            .to_str()
            .is_some_and(|path| source.starts_with(path))
    }

    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.read())
    }

    /// Takes up a change to the taught file, and leaves the named files as they were loaded.
    pub fn refresh_taught(&self) -> Option<Change> {
        let mut seen = self.seen.lock();
        let now = read(&self.taught);
        if seen.taught.as_ref() == Some(&now) {
            return None;
        }
        let changed = Sighting::from([(self.taught.clone(), now.clone())]);
        let change = self.reload(&changed, &mut seen)?;
        if let Change::Waiting(_) = change {
            return (!std::mem::replace(&mut seen.taught_is_open, true)).then_some(change);
        }
        seen.taught = Some(now);
        seen.taught_inode = inode(&self.taught);
        seen.taught_is_open = false;
        Some(change)
    }

    /// Takes up a change to the named files once two looks in a row agree on it, so that files
    /// which are saved together take effect together. A broken or open file is reported once.
    pub fn refresh_named(&self) -> Option<Change> {
        let mut seen = self.seen.lock();
        seen.saves.catch_up();
        if !self.watch_named {
            return None;
        }
        let mut now: Sighting = seen
            .named
            .keys()
            .map(|path| (path.clone(), read(path)))
            .collect();
        if now != seen.named {
            seen.named = now;
            return None;
        }
        now.retain(|path, text| seen.loaded.get(path) != Some(text));
        // While broken it keeps trying, since the mend may be in a file that it has not met yet.
        if now.is_empty() && seen.complaint.is_none() {
            return None;
        }
        let change = self.reload(&now, &mut seen)?;
        let complaint = match &change {
            Change::Broken(error) => error.to_string(),
            Change::Waiting(file) => file.display().to_string(),
            Change::Loaded(policy) => {
                seen.named = named_files(policy, &self.taught);
                seen.loaded = seen.named.clone();
                seen.complaint = None;
                // Taught rules that clashed with the old named ones get another try.
                seen.taught
                    .take_if(|text| text.as_ref().ok() != policy.files.get(&self.taught));
                return Some(change);
            }
        };
        (seen.complaint.replace(complaint.clone()) != Some(complaint)).then_some(change)
    }

    /// Loads the very text that was seen, since the file may be half saved again by now. None if a
    /// file needs another look.
    fn reload(&self, changed: &Sighting, seen: &mut Seen) -> Option<Change> {
        if let Err(unfinished) = self.check_finished(changed, seen) {
            return unfinished;
        }
        let mut kept = self.policy().files.clone();
        for (path, text) in changed {
            match text {
                Ok(text) => kept.insert(path.clone(), text.clone()),
                // The loader tries it, and words the error.
                Err(_) => kept.remove(path),
            };
        }
        let has_taught = match changed.get(&self.taught) {
            Some(text) => *text != Err(ErrorKind::NotFound),
            None => kept.contains_key(&self.taught),
        };
        let all = with_taught(&self.sources, has_taught.then_some(&self.taught));
        let policy = match load::policy(&all, &kept) {
            Ok(policy) => Arc::new(policy),
            Err(error) => return Some(Change::Broken(error)),
        };
        // The loader has read a newly included file by itself.
        let included = (policy.files.iter())
            .filter(|(path, _)| !kept.contains_key(*path) && path.is_file())
            .map(|(path, text)| (path.clone(), Ok(text.clone())));
        if let Err(unfinished) = self.check_finished(&included.collect(), seen) {
            return unfinished;
        }
        *self.policy.write() = Arc::clone(&policy);
        Some(Change::Loaded(policy))
    }

    /// Whether each text is that of a finished file. If not, what there is to report.
    fn check_finished(&self, files: &Sighting, seen: &mut Seen) -> Result<(), Option<Change>> {
        for (path, text) in files {
            // The console renames the taught file into place, and a lesson counts at once.
            let is_lesson = *path == self.taught
                && inode(path).is_some_and(|now| Some(now) != seen.taught_inode);
            match seen.saves.state_of(path) {
                Save::Open => return Err(Some(Change::Waiting(path.clone()))),
                Save::Recent if !is_lesson => return Err(None),
                // The writer may have written the rest and closed the file since it was read.
                _ if read(path) != *text => return Err(None),
                _ => {}
            }
        }
        Ok(())
    }
}

fn named_files(policy: &Policy, taught: &Path) -> Sighting {
    (policy.files.iter())
        .filter(|(path, _)| path.is_file() && *path != taught)
        .map(|(path, text)| (path.clone(), Ok(text.clone())))
        .collect()
}

fn with_taught(sources: &[String], taught: Option<&PathBuf>) -> Vec<String> {
    let taught = taught.map(|path| path.display().to_string());
    sources.iter().cloned().chain(taught).collect()
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.ino())
}

fn read(path: &Path) -> Result<String, ErrorKind> {
    let bytes = load::read_limited(path).map_err(|error| error.kind())?;
    String::from_utf8(bytes).map_err(|_| ErrorKind::InvalidData)
}
