//! Notes: what people did to a task, and the comments and screenshots that its client added.

use anyhow::Result;
use jiff::Timestamp;

use super::{NotDecided, Row, Store};
use crate::model::{Hold, HoldId, HoldState, Note, NoteKind, TaskId};
use crate::redact;

pub(crate) struct NewNote<'a> {
    pub task: &'a TaskId,
    pub kind: NoteKind,
    pub hold: Option<&'a HoldId>,
    pub by: Option<&'a str>,
    pub text: Option<&'a str>,
    pub image: Option<&'a [u8]>,
}

impl<'a> NewNote<'a> {
    pub fn new(task: &'a TaskId, kind: NoteKind) -> Self {
        Self {
            task,
            kind,
            hold: None,
            by: None,
            text: None,
            image: None,
        }
    }
}

impl Store {
    pub fn add_note(&self, note: &NewNote<'_>) -> Result<()> {
        let now = Timestamp::now();
        self.execute(
            sql!("add_note"),
            params![
                now,
                note.task,
                note.kind,
                note.hold,
                note.by,
                note.text.map(redact::text),
                note.image
            ],
        )
    }

    /// The hold stays pending, and its client can read that a screenshot is wanted.
    pub fn ask_for_screenshot(
        &self,
        id: &HoldId,
        by: &str,
        text: Option<&str>,
    ) -> Result<Result<Hold, NotDecided>> {
        self.note_on_pending(id, NoteKind::ScreenshotAsked, by, text)
    }

    pub fn note_on_pending(
        &self,
        id: &HoldId,
        kind: NoteKind,
        by: &str,
        text: Option<&str>,
    ) -> Result<Result<Hold, NotDecided>> {
        match self.hold(id)? {
            None => Ok(Err(NotDecided::Unknown(id.clone()))),
            Some(hold) if hold.state != HoldState::Pending => {
                Ok(Err(NotDecided::TooLate(Box::new(hold))))
            }
            Some(hold) => {
                self.add_note(&NewNote {
                    hold: Some(id),
                    by: Some(by),
                    text,
                    ..NewNote::new(&hold.card.facts.task, kind)
                })?;
                Ok(Ok(self.hold(id)?.unwrap_or(hold)))
            }
        }
    }

    /// Newest first.
    pub fn notes_of_task(&self, task: &TaskId, limit: u32) -> Result<Vec<Note>> {
        self.rows(sql!("notes_of_task"), params![task, limit], read_note)
    }

    pub(super) fn notes_of_hold(&self, hold: &HoldId) -> Result<Vec<Note>> {
        self.rows(sql!("notes_of_hold"), params![hold], read_note)
    }

    pub fn note_image(&self, note: i64) -> Result<Option<Vec<u8>>> {
        Ok(self.column(sql!("note_image"), params![note])?.pop())
    }

    /// How many notes the client has added since then, and the bytes of their images.
    pub fn claims_since(&self, task: &TaskId, since: Timestamp) -> Result<(i64, i64)> {
        let counts = self.row(sql!("claims_since"), params![task, since], |row| {
            Ok((row.get("notes")?, row.get("bytes")?))
        });
        Ok(counts?.unwrap_or_default())
    }
}

fn read_note(row: &Row<'_>) -> Result<Note> {
    Ok(Note {
        id: row.get("id")?,
        ts: row.get("ts")?,
        task: row.get("task")?,
        kind: row.get("kind")?,
        hold: row.get("hold")?,
        by: row.get("author")?,
        text: row.get("text")?,
    })
}
