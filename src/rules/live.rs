//! The rules in force, reloaded when their files change. Half a file can pass what the whole one
//! stops, so a changed file is loaded only once its writer has finished it.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::LoadError;
use super::load::{self, Loaded, Texts};
use super::saving::{SaveState, SaveTracker};
use super::teach::{IN_STORE, with_distinct_ids};
use crate::policy::Policy;
use crate::system::StateDir;

/// The text of each file, or why it cannot be read.
type Contents = HashMap<PathBuf, Result<String, ErrorKind>>;

/// Gives the text of the rules that are taught in the store. It may block.
type StoredRules = Box<dyn Fn() -> Arc<str> + Send + Sync>;

pub(crate) struct LiveRules {
    sources: Vec<String>,
    taught: PathBuf,
    stored: OnceLock<StoredRules>,
    /// Whether to reload the files in `sources`. A pipe among them is never read again.
    watch_named: bool,
    policy: RwLock<Arc<Policy>>,
    watch: Mutex<WatchState>,
}

#[derive(Default)]
struct WatchState {
    /// The text that the policy in force was loaded from.
    files: Texts,
    taught: Option<Result<String, ErrorKind>>,
    taught_inode: Option<u64>,
    /// It has been reported that the taught file is still open.
    taught_is_open: bool,
    /// The store's rules at the last look, whether or not they loaded.
    stored: Arc<str>,
    /// The named files at the last poll.
    named: Contents,
    /// The named files when they were last loaded.
    loaded: Contents,
    /// What was last reported, while the named files stay broken or open.
    problem: Option<String>,
    saves: SaveTracker,
}

/// The result of a change to the files.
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
        let mut watch = WatchState {
            taught_inode: inode(&taught),
            taught: Some(read(&taught)),
            ..WatchState::default()
        };
        let all = with_taught(&sources, taught.exists().then_some(&taught));
        let Loaded { mut policy, files } = load::load(&all, &Texts::new())?;
        // There are no older rules to keep, and a script may well hold its finished file open.
        for file in files.keys().filter(|file| file.is_file()) {
            if watch.saves.state_of(file) == SaveState::Open {
                policy.add_warning(format!(
                    "{} is open for writing, so its rules may be incomplete",
                    file.display()
                ));
            }
        }
        watch.named = named_files(&files, &taught);
        watch.files = files;
        watch.loaded = watch.named.clone();
        Ok(Self {
            sources,
            taught,
            stored: OnceLock::new(),
            watch_named,
            policy: RwLock::new(Arc::new(policy)),
            watch: Mutex::new(watch),
        })
    }

    /// Adds the rules that are taught in the store.
    pub fn follow_store(&self, stored: StoredRules) -> Result<(), LoadError> {
        self.stored.get_or_init(|| stored);
        match self.refresh_stored() {
            Some(Change::Broken(error)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether a rule's `source` is in the taught file or the store.
    pub fn is_taught(&self, source: &str) -> bool {
        let path = self.taught.to_str();
        source.starts_with(IN_STORE) || path.is_some_and(|path| source.starts_with(path))
    }

    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.read())
    }

    /// Loads a change to the taught rules, and leaves the named files as they were loaded.
    pub fn refresh_taught(&self) -> Option<Change> {
        let in_store = self.refresh_stored();
        self.refresh_taught_file().or(in_store)
    }

    fn refresh_stored(&self) -> Option<Change> {
        let stored = self.stored.get()?;
        loop {
            let before = Arc::clone(&self.watch.lock().stored);
            let now = stored();
            let mut watch = self.watch.lock();
            if watch.stored == now {
                return None;
            }
            // Another thread may have loaded a newer text meanwhile, which this must not undo.
            if Arc::ptr_eq(&watch.stored, &before) {
                watch.stored = now;
                return self.reload(&Contents::new(), &mut watch);
            }
        }
    }

    fn refresh_taught_file(&self) -> Option<Change> {
        let mut watch = self.watch.lock();
        let now = read(&self.taught);
        if watch.taught.as_ref() == Some(&now) {
            return None;
        }
        let changed = Contents::from([(self.taught.clone(), now.clone())]);
        let change = self.reload(&changed, &mut watch)?;
        if let Change::Waiting(_) = change {
            return (!std::mem::replace(&mut watch.taught_is_open, true)).then_some(change);
        }
        watch.taught = Some(now);
        watch.taught_inode = inode(&self.taught);
        watch.taught_is_open = false;
        Some(change)
    }

    /// Loads a change to the named files once two polls in a row agree on it, so that files
    /// which are saved together take effect together. A broken or open file is reported once.
    pub fn refresh_named(&self) -> Option<Change> {
        let mut watch = self.watch.lock();
        watch.saves.drain_events();
        if !self.watch_named {
            return None;
        }
        let paths = watch.named.keys();
        let mut now: Contents = paths.map(|path| (path.clone(), read(path))).collect();
        if now != watch.named {
            watch.named = now;
            return None;
        }
        now.retain(|path, text| watch.loaded.get(path) != Some(text));
        // Keep trying while the rules are broken, since the fix may be in a newly included file.
        if now.is_empty() && watch.problem.is_none() {
            return None;
        }
        let change = self.reload(&now, &mut watch)?;
        let problem = match &change {
            Change::Broken(error) => error.to_string(),
            Change::Waiting(file) => file.display().to_string(),
            Change::Loaded(_) => {
                watch.named = named_files(&watch.files, &self.taught);
                watch.loaded = watch.named.clone();
                watch.problem = None;
                // Taught rules that clashed with the old named ones get another try.
                let WatchState { taught, files, .. } = &mut *watch;
                taught.take_if(|text| text.as_ref().ok() != files.get(&self.taught));
                return Some(change);
            }
        };
        (watch.problem.replace(problem.clone()) != Some(problem)).then_some(change)
    }

    /// Loads the text that was polled, since the file may be half saved again by now. None if a
    /// file must be polled again.
    fn reload(&self, changed: &Contents, watch: &mut WatchState) -> Option<Change> {
        if let Err(unfinished) = self.check_finished(changed, watch) {
            return unfinished;
        }
        let mut cached = watch.files.clone();
        for (path, text) in changed {
            match text {
                Ok(text) => cached.insert(path.clone(), text.clone()),
                // The loader will try to read it, and report the error.
                Err(_) => cached.remove(path),
            };
        }
        let has_taught = match changed.get(&self.taught) {
            Some(text) => *text != Err(ErrorKind::NotFound),
            None => cached.contains_key(&self.taught),
        };
        let mut all = with_taught(&self.sources, has_taught.then_some(&self.taught));
        if !watch.stored.is_empty() {
            let in_file = cached.get(&self.taught).map_or("", String::as_str);
            let stored = with_distinct_ids(&watch.stored, in_file);
            cached.insert(IN_STORE.into(), stored);
            all.push(IN_STORE.into());
        }
        let Loaded { policy, files } = match load::load(&all, &cached) {
            Ok(loaded) => loaded,
            Err(error) => return Some(Change::Broken(error)),
        };
        // The loader has read a newly included file by itself.
        let included = (files.iter())
            .filter(|(path, _)| !cached.contains_key(*path) && path.is_file())
            .map(|(path, text)| (path.clone(), Ok(text.clone())));
        if let Err(unfinished) = self.check_finished(&included.collect(), watch) {
            return unfinished;
        }
        watch.files = files;
        let policy = Arc::new(policy);
        *self.policy.write() = Arc::clone(&policy);
        Some(Change::Loaded(policy))
    }

    /// Checks that each text is that of a finished file. The error is what to report, if anything.
    fn check_finished(
        &self,
        files: &Contents,
        watch: &mut WatchState,
    ) -> Result<(), Option<Change>> {
        for (path, text) in files {
            // The console renames the taught file into place, so a new inode means a finished file.
            let is_replaced = *path == self.taught
                && inode(path).is_some_and(|now| Some(now) != watch.taught_inode);
            match watch.saves.state_of(path) {
                SaveState::Open => return Err(Some(Change::Waiting(path.clone()))),
                SaveState::Recent if !is_replaced => return Err(None),
                // The writer may have written the rest and closed the file since it was read.
                _ if read(path) != *text => return Err(None),
                _ => {}
            }
        }
        Ok(())
    }
}

fn named_files(files: &Texts, taught: &Path) -> Contents {
    (files.iter())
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
    let bytes = load::read_rule_file(path).map_err(|error| error.kind())?;
    String::from_utf8(bytes).map_err(|_| ErrorKind::InvalidData)
}
