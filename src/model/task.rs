//! A task: one client's piece of work, which a person can pause or cancel. Pure.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{HoldId, TaskId};

const LONGEST_NAME: usize = 64;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TaskState {
    Active,
    Paused,
    /// Paused until a person has helped.
    NeedsHuman,
    Cancelled,
}

/// What can be done to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TaskChange {
    Pause,
    Resume,
    Cancel,
    /// The one way back from `cancelled`, so that no `resume` revives a task by accident.
    Reopen,
    CallPerson,
}

impl TaskState {
    /// None if the change does not apply in this state.
    pub fn after(self, change: TaskChange) -> Option<Self> {
        match (self, change) {
            (Self::Cancelled, TaskChange::Reopen) => Some(Self::Active),
            (_, TaskChange::Cancel) => Some(Self::Cancelled),
            (Self::Cancelled, _) | (_, TaskChange::Reopen) => None,
            (_, TaskChange::Resume) => Some(Self::Active),
            (Self::Active, TaskChange::Pause) => Some(Self::Paused),
            (Self::Active, TaskChange::CallPerson) => Some(Self::NeedsHuman),
            (stopped, TaskChange::Pause | TaskChange::CallPerson) => Some(stopped),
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
    /// It is paused only because every task was.
    pub paused_with_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum NoteKind {
    Paused,
    Resumed,
    Cancelled,
    NeedsHuman,
    ScreenshotAsked,
    Revealed,
    Screenshot,
    Note,
}

/// An item on a task's timeline other than a request: a pause, a screenshot or a comment.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Note {
    pub id: i64,
    pub ts: Timestamp,
    pub task: TaskId,
    pub kind: NoteKind,
    pub hold: Option<HoldId>,
    /// None if the client added it.
    pub by: Option<String>,
    pub text: Option<String>,
}

impl Task {
    /// Whether it is stopped for a reason of its own, and not only because every task is.
    pub fn has_own_stop(&self) -> bool {
        self.state != TaskState::Active && !self.paused_with_all
    }
}

impl TaskId {
    /// Used for a client that has not authenticated as a task. It is not a valid task name.
    pub fn unknown() -> Self {
        Self::from("?")
    }
}

impl std::str::FromStr for TaskId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |character: char| character.is_alphanumeric() || "._-".contains(character);
        if name.chars().count() <= LONGEST_NAME
            && name.starts_with(char::is_alphanumeric)
            && name.chars().all(is_allowed)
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
        [b'R', b'I', b'F', b'F', _, _, _, _, rest @ ..] if rest.starts_with(b"WEBP") => {
            Some("image/webp")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::model::TaskChange::*;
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
