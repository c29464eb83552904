//! The entries that a client is told about.

use anyhow::Result;

use super::Store;
use super::entries::parse;
use crate::model::{Entry, RunId, TaskId};

impl Store {
    /// The position just before the run's first entry.
    pub fn position_before(&self, run: &RunId) -> Result<i64> {
        let first = self.row(sql!("all_runs"), params![run], |row| {
            row.get::<i64>("first_entry")
        })?;
        Ok(first.map_or(0, |first| first - 1))
    }

    /// The task's latest entries between two positions, newest first. Routine requests that passed
    /// or were dropped are left out.
    pub fn notable_entries(
        &self,
        task: &TaskId,
        after: i64,
        until: i64,
        limit: u32,
    ) -> Result<Vec<(i64, Entry)>> {
        let values = params![task, after, until, limit];
        self.rows(sql!("notable_entries"), values, |row| {
            Ok((row.get("id")?, parse(row)?))
        })
    }
}
