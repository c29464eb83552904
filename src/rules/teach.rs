//! Edits the file of taught rules, which people may also edit themselves.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

use super::endpoint::{Endpoint, is_method, is_one_host};
use super::saving::{SaveState, SaveTracker};
use super::{parse_policy, taught_file};
use crate::model::{Tier, random_hex};
use crate::system::StateDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewRule {
    host: String,
    method: String,
    path: String,
    operation: Option<String>,
    tier: Tier,
}

/// A rule of the file that names one endpoint.
#[derive(Serialize)]
pub(crate) struct Taught {
    pub id: String,
    #[serde(flatten)]
    pub endpoint: Endpoint,
    pub tier: Tier,
}

/// A change that is checked and written beside the file, but not yet in force. No other change
/// begins until it is saved or dropped.
pub(crate) struct Edit {
    pub rule: Taught,
    temporary: NamedTempFile,
    target: PathBuf,
    _lock: File,
}

impl Edit {
    pub fn save(self) -> Result<Taught, TeachError> {
        self.temporary
            .persist(&self.target)
            .map_err(io::Error::from)?;
        Ok(self.rule)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TeachError {
    #[error("That makes no rule: {0}")]
    BadRule(String),
    #[error("There is no taught rule `{0}`.")]
    Unknown(String),
    #[error("Mend the file of taught rules first: {0}")]
    BadFile(String),
    #[error("Cannot read or write the file of taught rules: {0}")]
    Io(#[from] io::Error),
}

pub(crate) fn list(state: &StateDir) -> Result<Vec<Taught>, TeachError> {
    let file = TaughtFile::read(taught_file(state))?;
    Ok(file.rules.iter().filter_map(taught).collect())
}

/// If the endpoint has a rule already, that one gets the new tier.
pub(crate) fn add(state: &StateDir, new_rule: NewRule) -> Result<Edit, TeachError> {
    let (endpoint, tier) = new_rule.checked()?;
    let lock = lock_file(state)?;
    let mut file = TaughtFile::read(taught_file(state))?;
    let mut id = None;
    for rule in file.rules.iter_mut() {
        if let Some(known) = taught(rule).filter(|known| known.endpoint == endpoint) {
            set_tier(rule, &endpoint, tier);
            id = Some(known.id);
        }
    }
    let id = id.unwrap_or_else(|| file.append(&endpoint, tier));
    file.prepare(Taught { id, endpoint, tier }, lock, TeachError::BadRule)
}

pub(crate) fn remove(state: &StateDir, id: &str) -> Result<Edit, TeachError> {
    let lock = lock_file(state)?;
    let mut file = TaughtFile::read(taught_file(state))?;
    let (at, removed) = (file.rules.iter().enumerate())
        .find_map(|(at, rule)| Some((at, taught(rule).filter(|rule| rule.id == id)?)))
        .ok_or_else(|| TeachError::Unknown(id.into()))?;
    file.remove(at);
    file.prepare(removed, lock, TeachError::BadFile)
}

impl NewRule {
    fn checked(self) -> Result<(Endpoint, Tier), TeachError> {
        let endpoint = Endpoint {
            host: self.host.to_lowercase(),
            method: self.method.to_uppercase(),
            path: self.path,
            operation: self.operation,
        };
        let fault = match self.tier {
            _ if !is_one_host(&endpoint.host) => "`host` is one host, such as example.com:8443",
            _ if !is_method(&endpoint.method) => "`method` is one method, such as POST",
            Tier::Read | Tier::Write | Tier::Irreversible => return Ok((endpoint, self.tier)),
            _ => "`tier` is read, write or irreversible",
        };
        Err(TeachError::BadRule(fault.into()))
    }
}

/// The lock has a file of its own, since the taught file is replaced.
fn lock_file(state: &StateDir) -> Result<File, TeachError> {
    let lock = File::create(state.join("taught.lock"))?;
    lock.lock()?;
    // Saving a copy of a half-written file would put that half in force.
    let file = taught_file(state);
    if SaveTracker::default().state_of(&file) == SaveState::Open {
        let cause = format!("{} is open for writing in another program", file.display());
        return Err(TeachError::BadFile(cause));
    }
    Ok(lock)
}

/// The file as it is written, comments and all.
struct TaughtFile {
    path: PathBuf,
    rules: ArrayOfTables,
    rest: DocumentMut,
}

impl TaughtFile {
    fn read(path: PathBuf) -> Result<Self, TeachError> {
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text?,
        };
        check(&path, &text).map_err(TeachError::BadFile)?;
        let mut rest: DocumentMut = (text.trim_start_matches('\u{feff}').parse())
            .map_err(|error| TeachError::BadFile(format!("{}: {error}", path.display())))?;
        let rules = match rest.remove("rule") {
            None => ArrayOfTables::new(),
            Some(Item::Value(Value::Array(list))) if list.is_empty() => ArrayOfTables::new(),
            Some(rules) => rules.into_array_of_tables().map_err(|_| {
                TeachError::BadFile(format!("{}: write each as [[rule]]", path.display()))
            })?,
        };
        Ok(Self { path, rules, rest })
    }

    fn append(&mut self, endpoint: &Endpoint, tier: Tier) -> String {
        let id = format!("taught-{}", random_hex::<4>());
        let mut rule = endpoint.to_rule(&id, tier);
        set_tier(&mut rule, endpoint, tier);
        // Comments that end the file stay above what is added.
        let closing = self.rest.trailing().as_str().unwrap_or_default().trim_end();
        if !closing.is_empty() {
            rule.decor_mut().set_prefix(format!("{closing}\n\n"));
        }
        self.rest.set_trailing("");
        self.rules.push(rule);
        id
    }

    /// Comments above the rule stay, since they may be about other rules too.
    fn remove(&mut self, at: usize) {
        let above = |rule: &Table| Some(rule.decor().prefix()?.as_str()?.to_owned());
        let comments = self.rules.get(at).and_then(above).unwrap_or_default();
        self.rules.remove(at);
        if comments.trim().is_empty() {
            return;
        }
        if let Some(next) = self.rules.get_mut(at) {
            let both = comments + &above(next).unwrap_or_default();
            next.decor_mut().set_prefix(both);
        } else {
            let both = comments + self.rest.trailing().as_str().unwrap_or_default();
            self.rest.set_trailing(both);
        }
    }

    fn prepare(
        mut self,
        rule: Taught,
        lock: File,
        on_invalid: fn(String) -> TeachError,
    ) -> Result<Edit, TeachError> {
        self.rest["rule"] = Item::ArrayOfTables(self.rules);
        let text = self.rest.to_string();
        check(&self.path, &text).map_err(on_invalid)?;
        // A link into someone's repository stays a link.
        let target = self.path.canonicalize().unwrap_or(self.path);
        let mut temporary = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        Ok(Edit {
            rule,
            temporary,
            target,
            _lock: lock,
        })
    }
}

fn check(path: &Path, text: &str) -> Result<(), String> {
    let loaded = parse_policy(path, text);
    loaded.map(drop).map_err(|error| error.to_string())
}

fn taught(rule: &Table) -> Option<Taught> {
    let only = |key: &str| {
        let item = rule.get(key)?;
        let listed = || {
            item.as_array()
                .filter(|list| list.len() == 1)?
                .get(0)?
                .as_str()
        };
        item.as_str().or_else(listed).map(str::to_owned)
    };
    // A rule with conditions was written by a person, so the console must not change it.
    if ["query", "headers", "fields", "only_fields", "escalates"]
        .iter()
        .any(|key| rule.contains_key(key))
    {
        return None;
    }
    Some(Taught {
        id: only("id")?,
        tier: serde_json::from_value(only("tier")?.to_lowercase().into()).ok()?,
        endpoint: Endpoint {
            host: only("hosts")?.to_lowercase(),
            method: only("methods")?.to_uppercase(),
            path: only("paths")?,
            operation: match rule.contains_key("operations") {
                true => Some(only("operations")?),
                false => None,
            },
        },
    })
}

/// A stopping rule also gets text for its card. Text that a person wrote is left alone.
fn set_tier(rule: &mut Table, endpoint: &Endpoint, tier: Tier) {
    if let Some(old) = rule["tier"].as_value_mut() {
        let comment = old.decor().clone();
        *old = tier.as_str().into();
        *old.decor_mut() = comment;
    }
    let summary = match endpoint.operation {
        Some(_) => "{operation} on {host}",
        None => "{method} {path} on {host}",
    };
    let category = match endpoint.method.as_str() {
        "DELETE" => "destroy",
        _ => "submit",
    };
    let impact = "An approver marked this endpoint as one that cannot be taken back";
    for (key, words) in [
        ("category", category),
        ("summary", summary),
        ("impact", impact),
    ] {
        if tier.stops() {
            rule.entry(key).or_insert(value(words));
        } else if rule.get(key).and_then(Item::as_str) == Some(words) {
            rule.remove(key);
        }
    }
}
