//! Edits the text of the taught rules, which people may also edit themselves.

pub(crate) mod blocked;
pub(crate) mod export;
mod file;
mod lesson;
mod table;

use std::path::{Path, PathBuf};

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, Value, value};

pub(crate) use file::TaughtFile;
pub(crate) use lesson::{Conditions, Lesson, NewRule, SeenTier};
pub(crate) use table::Taught;

use super::parse_policy;
use crate::model::{Tier, random_hex};
use crate::policy::Policy;
use table::{comments_above, id_of, set_tier};

/// Stands for a file's name wherever a rule from the store is shown.
pub(crate) const IN_STORE: &str = "store:taught";

/// A change to the taught rules.
pub(crate) enum Edit {
    /// Gives a lesson a tier. If it has a rule already, that one is changed.
    SetTier(Box<Lesson>, Tier, Option<SeenTier>),
    /// Saves proposed rules, each in place of any that has its id.
    Save(Box<TaughtRules>),
    Remove(String, Option<SeenTier>),
    /// Removes this rule if it is a read that sets a stop aside.
    Withdraw(String),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TeachError {
    #[error("That makes no rule: {0}")]
    BadRule(String),
    #[error("There is no taught rule `{0}`.")]
    Unknown(String),
    #[error("Someone has taught this as {0} meanwhile, so nothing was changed.")]
    Changed(Tier),
    #[error("Mend the file of taught rules first: {0}")]
    BadFile(String),
    #[error("Cannot read or write the file of taught rules: {0}")]
    Io(#[from] std::io::Error),
}

impl Edit {
    /// Each rule must be one that can be listed, so that it can be recorded and removed again.
    pub fn save(proposed: &str) -> Result<Self, TeachError> {
        let proposed = TaughtRules::parse(Path::new("proposal"), proposed);
        let proposed = proposed.map_err(TeachError::BadRule)?;
        if proposed.rules.is_empty() || proposed.list().len() != proposed.rules.len() {
            let fault = "a proposed rule names its host, method and path";
            return Err(TeachError::BadRule(fault.into()));
        }
        Ok(Self::Save(Box::new(proposed)))
    }

    pub fn removes(&self) -> bool {
        matches!(self, Self::Remove(..) | Self::Withdraw(_))
    }

    /// Refuses to loosen or remove a rule whose tier the caller has not seen.
    fn check_seen(&self, rule: &Taught) -> Result<(), TeachError> {
        let seen = match self {
            Self::SetTier(_, tier, Some(seen)) if *tier < rule.tier => seen,
            Self::Remove(_, Some(seen)) => seen,
            _ => return Ok(()),
        };
        match *seen == SeenTier::Tier(rule.tier) {
            true => Ok(()),
            false => Err(TeachError::Changed(rule.tier)),
        }
    }

    fn applies_to(&self, table: &Table) -> bool {
        let Some(rule) = Taught::of(table) else {
            return false;
        };
        match self {
            Self::SetTier(lesson, ..) => rule.is_for(lesson),
            Self::Save(proposed) => proposed.position(&rule.id).is_some(),
            Self::Remove(id, _) => rule.id == *id,
            Self::Withdraw(id) => {
                rule.id == *id && rule.tier == Tier::Read && table.contains_key("overrides")
            }
        }
    }
}

/// The rules of `taught.toml` or of the store as they are written, comments and all.
pub(crate) struct TaughtRules {
    name: PathBuf,
    rules: ArrayOfTables,
    rest: DocumentMut,
}

impl TaughtRules {
    pub fn in_store(text: &str) -> Result<Self, TeachError> {
        Self::parse(Path::new(IN_STORE), text).map_err(TeachError::BadFile)
    }

    fn parse(name: &Path, text: &str) -> Result<Self, String> {
        check(name, text)?;
        Self::parse_unchecked(name, text)
    }

    fn parse_unchecked(name: &Path, text: &str) -> Result<Self, String> {
        let mut rest: DocumentMut = (text.trim_start_matches('\u{feff}').parse())
            .map_err(|error| format!("{}: {error}", name.display()))?;
        let rules = match rest.remove("rule") {
            None => ArrayOfTables::new(),
            Some(Item::Value(Value::Array(list))) if list.is_empty() => ArrayOfTables::new(),
            Some(rules) => (rules.into_array_of_tables())
                .map_err(|_| format!("{}: write each as [[rule]]", name.display()))?,
        };
        let name = name.to_owned();
        Ok(Self { name, rules, rest })
    }

    pub fn list(&self) -> Vec<Taught> {
        self.rules.iter().filter_map(Taught::of).collect()
    }

    /// These rules alone.
    pub fn into_policy(self) -> Result<Policy, TeachError> {
        let name = self.name.clone();
        let policy = parse_policy(&name, &self.into_text());
        policy.map_err(|error| TeachError::BadFile(error.to_string()))
    }

    /// Whether `edit` would change or remove a rule that is here.
    pub fn has_rule_for(&self, edit: &Edit) -> bool {
        self.rules.iter().any(|rule| edit.applies_to(rule))
    }

    /// Returns the new text, which loads, and the rules that were saved or removed.
    pub fn edited(mut self, edit: &Edit) -> Result<(String, Vec<Taught>), TeachError> {
        let affected = self.rules.iter().filter(|rule| edit.applies_to(rule));
        for rule in affected.filter_map(Taught::of) {
            edit.check_seen(&rule)?;
        }
        let changed = match edit {
            Edit::SetTier(lesson, tier, _) => self.set_tier(edit, lesson, *tier)?,
            Edit::Save(proposed) => {
                proposed.rules.iter().for_each(|rule| self.put(rule));
                proposed.list()
            }
            Edit::Remove(id, _) | Edit::Withdraw(id) => {
                let at = self.rules.iter().position(|rule| edit.applies_to(rule));
                let at = at.ok_or_else(|| TeachError::Unknown(id.clone()))?;
                Vec::from_iter(self.remove(at))
            }
        };
        let name = self.name.clone();
        let text = self.into_text();
        match check(&name, &text) {
            Ok(()) => Ok((text, changed)),
            Err(cause) if edit.removes() => Err(TeachError::BadFile(cause)),
            Err(cause) => Err(TeachError::BadRule(cause)),
        }
    }

    fn into_text(mut self) -> String {
        self.rest["rule"] = Item::ArrayOfTables(self.rules);
        self.rest.to_string()
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.rules.iter().position(|rule| id_of(rule) == Some(id))
    }

    fn set_tier(
        &mut self,
        edit: &Edit,
        lesson: &Lesson,
        tier: Tier,
    ) -> Result<Vec<Taught>, TeachError> {
        if !self.has_rule_for(edit) {
            self.append(lesson.to_rule(&format!("taught-{}", random_hex::<4>()), tier)?);
        }
        let mut changed = Vec::new();
        for rule in self.rules.iter_mut().filter(|rule| edit.applies_to(rule)) {
            set_tier(rule, &lesson.endpoint, tier);
            changed.extend(Taught::of(rule));
        }
        Ok(changed)
    }

    /// A rule that is replaced keeps its place and the comments above it.
    fn put(&mut self, proposed: &Table) {
        let mut rule = table::detached(proposed);
        let at = id_of(proposed).and_then(|id| self.position(id));
        if let Some(old) = at.and_then(|at| self.rules.get_mut(at)) {
            old.clear();
            old.extend(rule);
            return;
        }
        let comments = comments_above(proposed).trim_start();
        rule.decor_mut().set_prefix(format!("\n{comments}"));
        self.append(rule);
    }

    /// Comments that end the text stay above what is added.
    fn append(&mut self, mut rule: Table) {
        let closing = self.rest.trailing().as_str().unwrap_or_default().trim_end();
        if !closing.is_empty() {
            let both = format!("{closing}\n\n{}", comments_above(&rule).trim_start());
            rule.decor_mut().set_prefix(both);
        }
        self.rest.set_trailing("");
        self.rules.push(rule);
    }

    /// Comments above the rule stay, since they may be about other rules too.
    fn remove(&mut self, at: usize) -> Option<Taught> {
        let removed = self.rules.get(at)?.clone();
        self.rules.remove(at);
        let comments = comments_above(&removed).to_owned();
        if comments.trim().is_empty() {
            return Taught::of(&removed);
        }
        if let Some(next) = self.rules.get_mut(at) {
            let both = comments + comments_above(next);
            next.decor_mut().set_prefix(both);
        } else {
            let both = comments + self.rest.trailing().as_str().unwrap_or_default();
            self.rest.set_trailing(both);
        }
        Taught::of(&removed)
    }
}

/// The rule that teaching this would save, alone, to see what else it covers.
pub(crate) fn trial_policy(lesson: &Lesson, tier: Tier) -> Result<Policy, TeachError> {
    let text = format!("[[rule]]\n{}", lesson.to_rule("taught", tier)?);
    let policy = parse_policy(Path::new("(lesson)"), &text);
    policy.map_err(|error| TeachError::BadRule(error.to_string()))
}

/// The store's text, with a new id for each rule whose id is also in `file`. A request may have
/// been taught before its gate joined the fleet and again afterwards, and then both rules count.
pub(super) fn with_distinct_ids(stored: &str, file: &str) -> String {
    let parse = |text| TaughtRules::parse_unchecked(Path::new(IN_STORE), text);
    let (Ok(mut stored), Ok(file)) = (parse(stored), parse(file)) else {
        return stored.to_owned();
    };
    for rule in stored.rules.iter_mut() {
        if let Some(id) = id_of(rule).filter(|id| file.position(id).is_some()) {
            let distinct = format!("{id}-in-store");
            rule["id"] = value(distinct);
        }
    }
    stored.into_text()
}

fn check(name: &Path, text: &str) -> Result<(), String> {
    let loaded = parse_policy(name, text);
    loaded.map(drop).map_err(|error| error.to_string())
}
