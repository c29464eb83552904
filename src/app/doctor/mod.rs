//! Checks what a gate needs, and says how to fix each problem.

mod folder;
mod keys;
mod programs;
mod store;

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::block_on;
use crate::proxy::ca::CaSource;
use crate::system::StateDir;
pub(crate) use programs::DRY_RUN_FLAG;

pub(crate) fn run(
    state: &StateDir,
    store: Option<&str>,
    ca: &CaSource,
    browser: Option<&Path>,
) -> Result<[Check; 7]> {
    let (browser, confinement) = block_on(async {
        Ok((
            programs::browser(browser).await,
            programs::confinement().await,
        ))
    })?;
    let findings = [
        ("state", folder::permissions(state)),
        ("disk", folder::disk(state.path(), folder::ELSEWHERE)),
        ("ca", keys::ca(ca, state)),
        ("key", keys::signing_key(state)),
        ("browser", browser),
        ("confinement", confinement),
        ("store", store::store(state, store)),
    ];
    Ok(findings.map(|(name, finding)| Check { name, finding }))
}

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
    /// How to fix it.
    pub mend: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// A gate can still run.
    Warn,
    #[strum(to_string = "FAIL")]
    Fail,
}

impl Status {
    fn because(self, found: impl Display, mend: impl Into<String>) -> Finding {
        Finding {
            status: self,
            // The alternate form of an error includes its causes.
            found: format!("{found:#}"),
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
}
