//! A cheap way to tell what has changed, for those who poll.

use anyhow::{Context, Result};

use super::Store;

pub(crate) struct ChangeCursor {
    /// The position up to which the entries are all there.
    pub entry: i64,
    /// Differs once a pending hold comes, goes, loses its client or gets a note.
    pub holds: String,
    pub tasks: String,
}

impl Store {
    pub fn marks(&self) -> Result<ChangeCursor> {
        let marks = self.rows(sql!("marks"), &[], |row| {
            Ok(ChangeCursor {
                entry: self.settled()?,
                holds: row.get("holds")?,
                tasks: row.get("tasks")?,
            })
        });
        marks?.pop().context("the store gave no marks")
    }
}
