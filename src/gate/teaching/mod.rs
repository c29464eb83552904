//! Saves and removes taught rules, and records each change in the ledger.
//!
//! They go to `taught.toml` if the store is the state folder's own. Any other store may serve
//! gates with other state folders, so then they go to the store. Every gate obeys both.

mod store_sync;

use std::sync::Arc;

use anyhow::Result;

pub(crate) use store_sync::{StoreSync, follow_store};

use crate::ledger::{Signer, with_actions};
use crate::model::{Action, ActionEvent, Hold, HoldId, HoldState, TaughtRule, Tier};
use crate::policy::Policy;
use crate::redact;
use crate::rules::propose;
use crate::rules::teach::{Edit, Taught, TaughtFile, TaughtRules, TeachError};
use crate::store::{HoldDecision, NotDecided, Store};
use crate::system::StateDir;

/// Its methods block.
pub(crate) struct Teacher<'a> {
    pub store: &'a Store,
    pub state: &'a StateDir,
    /// None for the gate itself.
    pub by: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TeachingError {
    #[error(transparent)]
    NotDecided(#[from] NotDecided),
    #[error(transparent)]
    Rule(#[from] TeachError),
    #[error(transparent)]
    Store(anyhow::Error),
}

/// A refusal ends a transaction as an `anyhow::Error`, so this takes it out again.
impl From<anyhow::Error> for TeachingError {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast::<NotDecided>() {
            Ok(refused) => Self::NotDecided(refused),
            Err(error) => error.downcast().map_or_else(Self::Store, Self::Rule),
        }
    }
}

pub(crate) struct Saved {
    /// The rules that were saved or removed.
    pub rules: Vec<Taught>,
    pub in_store: bool,
    approved: Option<Hold>,
}

/// The rules of `taught.toml`, and then those in the store.
pub(crate) fn taught_rules(store: &Store, state: &StateDir) -> Result<Vec<Taught>, TeachingError> {
    let mut rules = TaughtFile::read(state)?.rules()?.list();
    rules.extend(TaughtRules::in_store(&store.taught()?)?.list());
    Ok(rules)
}

/// The same rules, ready to judge by.
pub(crate) fn taught_policies(
    store: &Store,
    state: &StateDir,
) -> Result<Vec<Arc<Policy>>, TeachingError> {
    let in_file = TaughtFile::read(state)?.rules()?.into_policy()?;
    let in_store = TaughtRules::in_store(&store.taught()?)?.into_policy()?;
    Ok(vec![Arc::new(in_file), Arc::new(in_store)])
}

impl Teacher<'_> {
    /// Saves the proposal as `tier` and approves the hold, or does neither. The rules are in force
    /// before a gate can see the approval, so they also settle what waits behind the hold.
    pub fn approve_always(&self, hold: &Hold, tier: Tier) -> Result<Hold, TeachingError> {
        if hold.state != HoldState::Pending {
            return Err(NotDecided::TooLate(Box::new(hold.clone())).into());
        }
        let rules = match &hold.card.proposal {
            Some(proposal) => propose::rule_for(proposal, tier),
            None => Err(format!(
                "hold {} has no proposal, so it can only be approved once",
                hold.id
            )),
        };
        let edit = Edit::save(&rules.map_err(TeachError::BadRule)?)?;
        let saved = self.save(&edit, Some(&hold.id))?;
        let unknown = || NotDecided::Unknown(hold.id.clone()).into();
        saved.approved.ok_or_else(unknown)
    }

    /// Removes the rule `id` if it was saved to read a confirmation page.
    pub fn withdraw(&self, id: &str) -> Result<(), TeachingError> {
        match self.apply(&Edit::Withdraw(id.into())) {
            Err(TeachingError::Rule(TeachError::Unknown(_))) => Ok(()),
            withdrawn => withdrawn.map(drop),
        }
    }

    pub fn apply(&self, edit: &Edit) -> Result<Saved, TeachingError> {
        self.save(edit, None)
    }

    /// A rule that exists is changed where it is.
    fn save(&self, edit: &Edit, hold: Option<&HoldId>) -> Result<Saved, TeachingError> {
        let signer = Signer::open(self.state)?;
        let file = TaughtFile::lock(self.state)?;
        let in_file = file.rules()?;
        let is_for_store = !in_file.has_rule_for(edit)
            && (self.store.is_shared(self.state)
                || TaughtRules::in_store(&self.store.taught()?)?.has_rule_for(edit));
        if is_for_store {
            return Ok(self.save_in_store(edit, hold, &signer)?);
        }
        Ok(self.save_in_file(&file, in_file, edit, hold, &signer)?)
    }

    fn save_in_store(&self, edit: &Edit, hold: Option<&HoldId>, signer: &Signer) -> Result<Saved> {
        with_actions(self.store, signer, |actions| {
            let stored = TaughtRules::in_store(&self.store.locked_taught()?)?;
            let (text, rules) = stored.edited(edit)?;
            let approved = hold.map(|hold| self.approve(hold)).transpose()?;
            self.store.set_taught(&text)?;
            actions.extend(self.actions(&rules, event_of(edit)));
            Ok(Saved {
                rules,
                in_store: true,
                approved,
            })
        })
    }

    /// A file cannot join a transaction, so the entry comes first: no rule is in force unrecorded.
    fn save_in_file(
        &self,
        file: &TaughtFile,
        in_file: TaughtRules,
        edit: &Edit,
        hold: Option<&HoldId>,
        signer: &Signer,
    ) -> Result<Saved> {
        let (text, rules) = in_file.edited(edit)?;
        let record = |event| {
            with_actions(self.store, signer, |actions| {
                actions.extend(self.actions(&rules, event));
                Ok(())
            })
        };
        if let Some(id) = hold {
            self.check_pending(id)?;
        }
        record(event_of(edit))?;
        let mut is_replaced = false;
        let approved = self.store.transaction(|_| {
            let approved = hold.map(|hold| self.approve(hold)).transpose()?;
            file.replace(&text)?;
            is_replaced = true;
            Ok(approved)
        });
        if approved.is_err() {
            if is_replaced {
                file.restore()?;
            }
            record(|taught| ActionEvent::NotSaved { taught })?;
        }
        Ok(Saved {
            rules,
            in_store: false,
            approved: approved?,
        })
    }

    /// Spares the ledger a teaching that cannot be saved. `approve` still decides any race.
    fn check_pending(&self, id: &HoldId) -> Result<()> {
        match self.store.hold(id)? {
            Some(hold) if hold.state == HoldState::Pending => Ok(()),
            Some(hold) => Err(NotDecided::TooLate(Box::new(hold)).into()),
            None => Err(NotDecided::Unknown(id.clone()).into()),
        }
    }

    /// Within a transaction.
    fn approve(&self, hold: &HoldId) -> Result<Hold> {
        let decision = HoldDecision {
            state: HoldState::Approved,
            by: self.by.clone().unwrap_or_default(),
            reason: None,
        };
        Ok(self.store.apply_decision(hold, &decision)??)
    }

    fn actions(&self, rules: &[Taught], event: fn(TaughtRule) -> ActionEvent) -> Vec<Action> {
        let action = |rule: &Taught| Action {
            by: self.by.clone(),
            task: None,
            event: event(redacted(rule)),
        };
        rules.iter().map(action).collect()
    }
}

fn event_of(edit: &Edit) -> fn(TaughtRule) -> ActionEvent {
    if edit.removes() {
        return |taught| ActionEvent::Unteach { taught };
    }
    |taught| ActionEvent::Teach { taught }
}

fn redacted(rule: &Taught) -> TaughtRule {
    let endpoint = &rule.endpoint;
    let operation = endpoint.operation.as_deref();
    TaughtRule {
        id: rule.id.clone(),
        host: endpoint.host.clone(),
        method: endpoint.method.clone(),
        path: redact::target(&endpoint.path).into(),
        operation: operation.map(|name| redact::text(name).into()),
        tier: rule.tier,
        rule: rule.pinned.then(|| redact::text(&rule.rule).into()),
    }
}
