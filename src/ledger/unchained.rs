//! An entry that lacks only its place in the chain. The thread that commits serialises it, since
//! doing many in a row takes a fraction of the time that each would take within its request.

use anyhow::Result;
use jiff::Timestamp;

use crate::model::{Entry, Record, RunId};

/// Most entries fit.
const USUAL_BYTES: usize = 1024;

pub(super) struct UnchainedEntry {
    pub ts: Timestamp,
    pub record: Record,
}

impl UnchainedEntry {
    pub fn now(record: Record) -> Self {
        let ts = Timestamp::now();
        Self { ts, record }
    }

    /// The JSON that is hashed.
    pub fn body(&self, run: &RunId, seq: u64) -> Result<String> {
        let entry = Entry {
            ts: self.ts,
            run: run.clone(),
            seq,
            record: self.record.clone(),
        };
        let mut json = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut json, &entry)?;
        Ok(String::from_utf8(json)?)
    }
}
