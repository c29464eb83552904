//! Named approvers. Only the hash of a token is kept.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::{Store, time};
use crate::id::random_hex;
use crate::task::hash_secret;

impl Store {
    /// The new token, or none if the name is taken.
    pub fn add_approver(&self, name: &str) -> Result<Option<String>> {
        let (token, now) = (random_hex::<24>(), Timestamp::now().as_millisecond());
        let row = params![name, hash_secret(&token), now];
        let added = self.rows(sql!("add_approver"), row, |_| Ok(()))?;
        Ok((!added.is_empty()).then_some(token))
    }

    /// Whether there was one of that name.
    pub fn remove_approver(&self, name: &str) -> Result<bool> {
        let removed = self.rows(sql!("remove_approver"), [name], |_| Ok(()))?;
        Ok(!removed.is_empty())
    }

    /// Each name, and when it was added.
    pub fn approvers(&self) -> Result<Vec<(String, Timestamp)>> {
        self.rows(sql!("approvers"), [], |row| {
            Ok((row.get("name")?, time(row, "added")?))
        })
    }

    pub fn approver_with(&self, token_hash: &str) -> Result<Option<String>> {
        let mut names = self.rows(sql!("approver_with"), [token_hash], |row| Ok(row.get(0)?))?;
        Ok(names.pop())
    }
}
