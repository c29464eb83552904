//! Questions about a held request's masked parts, and their sealed answers.

use anyhow::{Context, Result};
use rusqlite::params;

use super::{NotDecided, Store};
use crate::id::{HoldId, RunId};
use crate::reveal::Wanted;
use crate::task::NoteKind;

pub(crate) struct Question {
    pub id: i64,
    pub hold: HoldId,
    pub wanted: Wanted,
    pub public_key: Vec<u8>,
}

impl Store {
    /// Notes who asked, in the same transaction.
    pub fn ask_to_reveal(
        &self,
        id: &HoldId,
        by: &str,
        wanted: &Wanted,
        public_key: &[u8],
    ) -> Result<Result<i64, NotDecided>> {
        self.transaction(|store| {
            let hold = match store.note_on_pending(
                id,
                NoteKind::Revealed,
                by,
                Some(&wanted.to_string()),
            )? {
                Ok(hold) => hold,
                Err(refused) => return Ok(Err(refused)),
            };
            let row = params![hold.run, id, serde_json::to_string(wanted)?, public_key];
            store
                .rows(sql!("add_reveal"), row, |row| Ok(row.get(0)?))?
                .pop()
                .context("the question was not stored")
                .map(Ok)
        })
    }

    pub fn open_questions(&self, run: &RunId) -> Result<Vec<Question>> {
        self.rows(sql!("open_reveals"), [run], |row| {
            let wanted = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
            Ok(Question {
                id: row.get(0)?,
                hold: row.get(1)?,
                wanted,
                public_key: row.get(3)?,
            })
        })
    }

    pub fn answer_question(&self, id: i64, sealed: &[u8]) -> Result<()> {
        self.execute(sql!("answer_reveal"), params![id, sealed])
    }

    pub fn sealed_answer(&self, id: i64) -> Result<Option<Vec<u8>>> {
        Ok(self
            .rows(sql!("reveal_answer"), [id], |row| Ok(row.get(0)?))?
            .pop())
    }

    pub fn remove_question(&self, id: i64) -> Result<()> {
        self.execute(sql!("remove_reveal"), [id])
    }
}
