//! Questions about a held request's masked parts, and their sealed answers.

use anyhow::{Context, Result};

use super::{NotDecided, Store};
use crate::gate::reveal::RevealTarget;
use crate::ledger::{Signer, with_actions};
use crate::model::{Action, ActionEvent, HoldId, NoteKind, RunId};
use crate::redact;

pub(crate) struct Question {
    pub id: i64,
    pub hold: HoldId,
    pub wanted: RevealTarget,
    pub public_key: Vec<u8>,
}

impl Store {
    /// Records who asked, in the same transaction.
    pub fn ask_to_reveal(
        &self,
        id: &HoldId,
        by: &str,
        wanted: &RevealTarget,
        public_key: &[u8],
        signer: &Signer,
    ) -> Result<Result<i64, NotDecided>> {
        with_actions(self, signer, |actions| {
            let hold = match self.note_on_pending(
                id,
                NoteKind::Revealed,
                by,
                Some(&wanted.to_string()),
            )? {
                Ok(hold) => hold,
                Err(refused) => return Ok(Err(refused)),
            };
            actions.push(Action {
                by: Some(by.into()),
                task: Some(hold.card.facts.task.clone()),
                event: ActionEvent::Reveal {
                    hold: id.clone(),
                    part: redact::text(&wanted.to_string()).into(),
                },
            });
            let wanted = serde_json::to_string(wanted)?;
            self.column(
                sql!("add_reveal"),
                params![hold.run, id, wanted, public_key],
            )?
            .pop()
            .context("the question was not stored")
            .map(Ok)
        })
    }

    pub fn open_questions(&self, run: &RunId) -> Result<Vec<Question>> {
        self.rows(sql!("open_reveals"), params![run], |row| {
            let wanted = serde_json::from_str(row.get("wanted")?)?;
            Ok(Question {
                id: row.get("id")?,
                hold: row.get("hold")?,
                wanted,
                public_key: row.get("public_key")?,
            })
        })
    }

    pub fn answer_question(&self, id: i64, sealed: &[u8]) -> Result<()> {
        self.execute(sql!("answer_reveal"), params![id, sealed])
    }

    pub fn sealed_answer(&self, id: i64) -> Result<Option<Vec<u8>>> {
        Ok(self.column(sql!("reveal_answer"), params![id])?.pop())
    }

    pub fn remove_question(&self, id: i64) -> Result<()> {
        self.execute(sql!("remove_reveal"), params![id])
    }
}
