//! Checks of what a gate needs. Each says how to mend what it finds.

mod folder;
mod keys;
mod programs;
mod store;

use serde::Serialize;

pub(crate) use folder::{disk, permissions};
pub(crate) use keys::{ca, signing_key};
pub(crate) use programs::{REHEARSE, browser, confinement};
pub(crate) use store::store;

#[derive(Serialize)]
pub(crate) struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub status: Status,
    pub found: String,
    pub mend: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// A gate can run all the same.
    Warn,
    Fail,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "FAIL",
        }
    }

    fn because(self, found: impl Into<String>, mend: impl Into<String>) -> Finding {
        Finding {
            status: self,
            found: found.into(),
            mend: Some(mend.into()),
        }
    }
}

impl Finding {
    fn ok(found: impl Into<String>) -> Self {
        Self {
            status: Status::Ok,
            found: found.into(),
            mend: None,
        }
    }

    pub fn named(self, name: &'static str) -> Check {
        Check {
            name,
            finding: self,
        }
    }
}
