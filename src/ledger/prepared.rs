//! An entry that lacks only its place in the chain. It is serialised on the request's own thread,
//! which takes that work off the single thread that commits.

use std::fmt::Write;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::{Record, RunId};
use crate::store::Labels;

/// Most entries fit.
const USUAL_BYTES: usize = 512;

pub(crate) struct PreparedEntry {
    pub ts: Timestamp,
    pub labels: Labels,
    record: String,
}

impl PreparedEntry {
    pub fn of(record: &Record, ts: Timestamp) -> Result<Self> {
        let mut json = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut json, record)?;
        Ok(Self {
            ts,
            labels: Labels::of(record),
            record: String::from_utf8(json)?,
        })
    }

    /// The JSON of an `Entry`. A run's id is hex digits, so it needs no escaping.
    pub fn body(&self, run: &RunId, seq: u64) -> Result<String> {
        let ts = self.ts;
        let fields = self.record.trim_start_matches('{');
        let mut body = String::with_capacity(fields.len() + 100);
        write!(body, r#"{{"ts":"{ts}","run":"{run}","seq":{seq},{fields}"#)?;
        Ok(body)
    }
}
