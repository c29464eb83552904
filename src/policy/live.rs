//! The rules in force, which follow their files.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::{LoadError, Policy, load};
use crate::state::StateDir;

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
    /// The named files at the last look, and when they were last loaded.
    named: Sighting,
    loaded: Sighting,
    /// The error that was last reported, while the files stay broken.
    complaint: Option<String>,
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
        let (sources, taught) = (load::or_default(sources), taught_file(state));
        let seen_taught = read(&taught);
        let policy = load::policy(&with_taught(&sources, &taught), &HashMap::new())?;
        let named = policy
            .files
            .iter()
            .filter(|(path, _)| path.is_file() && **path != taught);
        let named: Sighting = named
            .map(|(path, text)| (path.clone(), Ok(text.clone())))
            .collect();
        let seen = Seen {
            taught: Some(seen_taught),
            loaded: named.clone(),
            named,
            complaint: None,
        };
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
    pub fn refresh_taught(&self) -> Option<Result<Arc<Policy>, LoadError>> {
        let mut seen = self.seen.lock();
        let now = read(&self.taught);
        if seen.taught.as_ref() == Some(&now) {
            return None;
        }
        seen.taught = Some(now.clone());
        Some(self.reload(&Sighting::from([(self.taught.clone(), now)])))
    }

    /// Takes up a change to the named files once two looks in a row agree on it, so that a file
    /// caught half saved is never in force. A broken file is reported once.
    pub fn refresh_named(&self) -> Option<Result<Arc<Policy>, LoadError>> {
        if !self.watch_named {
            return None;
        }
        let mut seen = self.seen.lock();
        let now: Sighting = seen
            .named
            .keys()
            .map(|path| (path.clone(), read(path)))
            .collect();
        let steady = now == seen.named;
        seen.named = now;
        // While broken it keeps trying, since the mend may be in a file that it has not met yet.
        if !steady || (seen.named == seen.loaded && seen.complaint.is_none()) {
            return None;
        }
        match self.reload(&seen.named) {
            Ok(policy) => {
                let named = policy
                    .files
                    .iter()
                    .filter(|(path, _)| path.is_file() && **path != self.taught);
                seen.named = named
                    .map(|(path, text)| (path.clone(), Ok(text.clone())))
                    .collect();
                seen.loaded = seen.named.clone();
                seen.complaint = None;
                Some(Ok(policy))
            }
            Err(error) if seen.complaint.replace(error.to_string()) == Some(error.to_string()) => {
                None
            }
            Err(error) => Some(Err(error)),
        }
    }

    /// Loads the very text that was seen, since the file may be half saved again by now.
    fn reload(&self, changed: &Sighting) -> Result<Arc<Policy>, LoadError> {
        let mut kept = self.policy().files.clone();
        for (path, text) in changed {
            match text {
                Ok(text) => kept.insert(path.clone(), text.clone()),
                // The loader tries it, and words the error.
                Err(_) => kept.remove(path),
            };
        }
        let policy = Arc::new(load::policy(
            &with_taught(&self.sources, &self.taught),
            &kept,
        )?);
        *self.policy.write() = Arc::clone(&policy);
        Ok(policy)
    }
}

fn with_taught(sources: &[String], taught: &Path) -> Vec<String> {
    sources
        .iter()
        .cloned()
        .chain(taught.exists().then(|| taught.display().to_string()))
        .collect()
}

fn read(path: &Path) -> Result<String, ErrorKind> {
    let bytes = load::read_limited(path).map_err(|error| error.kind())?;
    String::from_utf8(bytes).map_err(|_| ErrorKind::InvalidData)
}
