//! The write-ahead log, with which readers never block a commit.
//!
//! It is a setting of the file, and a copy made by `VACUUM INTO` or `.dump` comes without it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, bail, ensure};
use rusqlite::ErrorCode;

use super::Sqlite;

impl Sqlite {
    /// Called before a connection's first write, so that reading a copy leaves it as it is.
    pub(super) fn ensure_wal(&self) -> Result<()> {
        if self.is_wal.get() {
            return Ok(());
        }
        if self.journal_mode("PRAGMA journal_mode")? != "wal" {
            // Two connections that change the mode at once would refuse each other.
            let _lock = self.locks.take("migration")?;
            // Such a copy is also open to other users, and the log would take its mode from it.
            // Only its owner can change that.
            std::fs::set_permissions(&self.path, Permissions::from_mode(0o600)).ok();
            let mode = self.journal_mode("PRAGMA journal_mode = WAL")?;
            ensure!(mode == "wal", "its disk cannot keep a write-ahead log");
        }
        self.is_wal.set(true);
        Ok(())
    }

    fn journal_mode(&self, pragma: &str) -> Result<String> {
        match self.db.query_one(pragma, [], |row| row.get(0)) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => bail!(
                "the store is locked by another program, so its write-ahead log cannot be turned on; close that program"
            ),
            mode => mode.map_err(|error| self.explain(error)),
        }
    }
}
