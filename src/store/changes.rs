//! A cheap query that tells a poller what has changed.

use anyhow::{Context, Result};

use super::Store;

pub(crate) struct ChangeCursor {
    /// No entry can still appear at or before this position.
    pub entry: i64,
    /// Differs once a pending hold comes, goes, loses its client or gets a note.
    pub holds: String,
    pub tasks: String,
}

impl Store {
    pub fn change_cursor(&self) -> Result<ChangeCursor> {
        let cursor = self.row(sql!("change_cursor"), &[], |row| {
            Ok(ChangeCursor {
                entry: self.settled()?,
                holds: row.get("holds")?,
                tasks: row.get("tasks")?,
            })
        });
        cursor?.context("the store gave no marks")
    }
}
