//! The public keys that have signed something in this store.

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use crate::model::PublicKey;

impl Store {
    pub fn register_key(&self, key: PublicKey) -> Result<()> {
        self.execute(sql!("add_key"), params![key.to_string(), Timestamp::now()])
    }

    /// The listed keys that are trusted by default. None for SQLite: its gates all sign with the
    /// state folder's key, so any other key in the file could only be forged.
    pub fn fleet_keys(&self) -> Result<Vec<PublicKey>> {
        if self.location.file().is_some() {
            return Ok(Vec::new());
        }
        Ok(self.keys()?.into_iter().map(|(key, _)| key).collect())
    }

    /// Oldest first, each with when it was first used.
    pub fn keys(&self) -> Result<Vec<(PublicKey, Timestamp)>> {
        self.rows(sql!("keys"), &[], |row| {
            Ok((row.get::<&str>("key")?.parse()?, row.get("added")?))
        })
    }
}
