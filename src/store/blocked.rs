//! Requests that no rule named.

use anyhow::Result;

use super::Store;
use crate::model::{Entry, FALLBACK};

impl Store {
    /// The recent ones, newest first.
    pub fn blocked_by_fallback(&self) -> Result<Vec<Entry>> {
        self.rows(sql!("blocked_by_fallback"), params![FALLBACK], |row| {
            Ok(serde_json::from_str(row.get("body")?)?)
        })
    }
}
