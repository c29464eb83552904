//! The rules that are taught to every gate on the store, as the text of one rule file.

use anyhow::{Context, Result};

use super::Store;

impl Store {
    pub fn taught(&self) -> Result<String> {
        let text = self.column(sql!("taught"), &[])?.pop();
        text.context("the store's table of taught rules is damaged")
    }

    /// The version and the text, if they have changed. Version 0 has no rules.
    pub fn taught_unless_at(&self, version: i64) -> Result<Option<(i64, String)>> {
        self.row(sql!("taught_unless_at"), params![version], |row| {
            Ok((row.get("version")?, row.get("rules")?))
        })
    }

    /// Begins a new version, which locks the text until the transaction ends.
    pub fn locked_taught(&self) -> Result<String> {
        self.execute(sql!("lock_taught"), &[])?;
        self.taught()
    }

    /// Within the transaction that called `locked_taught`.
    pub fn set_taught(&self, text: &str) -> Result<()> {
        self.execute(sql!("set_taught"), params![text])
    }
}
