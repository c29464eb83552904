//! Requests to see a masked part of a held request, and their encrypted answers.

use anyhow::{Context, Result};

use super::Store;
use crate::model::{Hold, HoldId, RevealTarget, RunId};

pub(crate) struct RevealRequest {
    pub id: i64,
    pub hold: HoldId,
    pub wanted: RevealTarget,
    /// The key to encrypt the answer to.
    pub public_key: Vec<u8>,
}

impl Store {
    /// Returns the request's id.
    pub fn add_reveal(&self, hold: &Hold, wanted: &RevealTarget, public_key: &[u8]) -> Result<i64> {
        let wanted = serde_json::to_string(wanted)?;
        let values = params![hold.run, hold.id, wanted, public_key];
        let id = self.column(sql!("add_reveal"), values)?.pop();
        id.context("the question was not stored")
    }

    pub fn open_reveals(&self, run: &RunId) -> Result<Vec<RevealRequest>> {
        self.rows(sql!("open_reveals"), params![run], |row| {
            Ok(RevealRequest {
                id: row.get("id")?,
                hold: row.get("hold")?,
                wanted: serde_json::from_str(row.get("wanted")?)?,
                public_key: row.get("public_key")?,
            })
        })
    }

    pub fn answer_reveal(&self, id: i64, sealed: &[u8]) -> Result<()> {
        self.execute(sql!("answer_reveal"), params![id, sealed])
    }

    pub fn reveal_answer(&self, id: i64) -> Result<Option<Vec<u8>>> {
        Ok(self.column(sql!("reveal_answer"), params![id])?.pop())
    }

    pub fn remove_reveal(&self, id: i64) -> Result<()> {
        self.execute(sql!("remove_reveal"), params![id])
    }
}
