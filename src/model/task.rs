//! A task: one client's piece of work, which a person can pause or cancel. Pure.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::Serialize;

use super::{HoldId, TaskId, words};

const LONGEST_NAME: usize = 64;

words! {
    TaskState {
        Active = "active",
        Paused = "paused",
        /// Paused until a person has helped.
        NeedsHuman = "needs_human",
        Cancelled = "cancelled",
    }
}

words! {
    /// What can be done to a task.
    Change {
        Pause = "pause",
        Resume = "resume",
        Cancel = "cancel",
        /// The one way back from `cancelled`, so that no `resume` revives a task by accident.
        Reopen = "reopen",
        CallPerson = "call_person",
    }
}

impl TaskState {
    /// None if the change does not apply in this state.
    pub fn after(self, change: Change) -> Option<Self> {
        match (self, change) {
            (Self::Cancelled, Change::Reopen) => Some(Self::Active),
            (_, Change::Cancel) => Some(Self::Cancelled),
            (Self::Cancelled, _) | (_, Change::Reopen) => None,
            (_, Change::Resume) => Some(Self::Active),
            (Self::Active, Change::Pause) => Some(Self::Paused),
            (Self::Active, Change::CallPerson) => Some(Self::NeedsHuman),
            (stopped, Change::Pause | Change::CallPerson) => Some(stopped),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Task {
    pub id: TaskId,
    pub state: TaskState,
    pub reason: Option<String>,
    pub changed_by: Option<String>,
    pub changed_at: Option<Timestamp>,
}

words! {
    NoteKind {
        Paused = "paused",
        Resumed = "resumed",
        Cancelled = "cancelled",
        NeedsHuman = "needs_human",
        ScreenshotAsked = "screenshot_asked",
        Revealed = "revealed",
        Screenshot = "screenshot",
        Note = "note",
    }
}

/// Something in a task's story that is not traffic.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Note {
    pub id: i64,
    pub ts: Timestamp,
    pub task: TaskId,
    pub kind: NoteKind,
    pub hold: Option<HoldId>,
    /// None for the client's own claims.
    pub by: Option<String>,
    pub text: Option<String>,
}

impl TaskId {
    /// Stands for a client that has not proved a name. No task can be called this.
    pub fn unknown() -> Self {
        Self::from("?")
    }
}

impl std::str::FromStr for TaskId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let fits = name.chars().count() <= LONGEST_NAME && name.starts_with(char::is_alphanumeric);
        if fits
            && name
                .chars()
                .all(|character| character.is_alphanumeric() || "._-".contains(character))
        {
            return Ok(name.into());
        }
        Err(format!(
            "a task's name is up to {LONGEST_NAME} letters, digits, `.`, `_` and `-`, and starts with a letter or digit"
        ))
    }
}

/// For random passwords and tokens, which are too long to guess and so need no slow hash.
pub(crate) fn hash_secret(secret: &str) -> String {
    hex::encode(digest(&SHA256, secret.as_bytes()))
}

/// The type of a screenshot, by its first bytes. Never SVG, which can carry script.
pub(crate) fn image_type(image: &[u8]) -> Option<&'static str> {
    match image {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("image/webp"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Change::*;
    use crate::model::TaskState::*;

    #[test]
    fn only_reopening_revives_a_cancelled_task() {
        for change in [Pause, Resume, CallPerson] {
            assert_eq!(Cancelled.after(change), None);
        }
        assert_eq!(Cancelled.after(Reopen), Some(Active));
    }

    #[test]
    fn calling_a_person_never_frees_a_task() {
        assert_eq!(Active.after(CallPerson), Some(NeedsHuman));
        assert_eq!(Paused.after(CallPerson), Some(Paused));
    }
}
