//! Named approvers. Only the hash of a token is kept.

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use crate::model::{hash_secret, random_hex};

impl Store {
    /// The new token, or none if the name is taken.
    pub fn add_approver(&self, name: &str) -> Result<Option<String>> {
        let token = random_hex::<24>();
        let added = self.execute_counted(
            sql!("add_approver"),
            params![name, hash_secret(&token), Timestamp::now()],
        )?;
        Ok((added > 0).then_some(token))
    }

    /// Whether there was one of that name.
    pub fn remove_approver(&self, name: &str) -> Result<bool> {
        Ok(self.execute_counted(sql!("remove_approver"), params![name])? > 0)
    }

    /// Each name, and when it was added.
    pub fn approvers(&self) -> Result<Vec<(String, Timestamp)>> {
        self.rows(sql!("approvers"), &[], |row| {
            Ok((row.get("name")?, row.get("added")?))
        })
    }

    pub fn approver_with(&self, token_hash: &str) -> Result<Option<String>> {
        let mut names = self.column(sql!("approver_with"), params![token_hash])?;
        Ok(names.pop())
    }
}
