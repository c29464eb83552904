//! The store: the ledger and the approval queue, shared by any number of gates and approvers.

/// The text of `sql/NAME.sql`.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!("sql/", $name, ".sql"))
    };
}

mod approvers;
mod blocked;
mod entries;
mod holds;
mod marks;
mod notes;
mod pool;
mod proof;
mod reveals;
mod runs;
mod tasks;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

pub(crate) use entries::Search;
pub(crate) use holds::{NotDecided, Ruling};
pub(crate) use marks::Marks;
pub(crate) use notes::NewNote;
pub(crate) use pool::Pool;
pub(crate) use proof::OneRun;
pub(crate) use reveals::Question;
pub(crate) use runs::Lease;
pub(crate) use tasks::Order;

use crate::state::{StateDir, create_private_dir};

/// Each step takes the schema from its position to the next version.
const MIGRATIONS: &[&str] = &[sql!("schema")];
/// How long to wait for another process's transaction before refusing.
const BUSY: Duration = Duration::from_secs(3);

pub(crate) struct Store {
    db: Connection,
    path: PathBuf,
    inode: u64,
}

impl Store {
    /// Opens `ledger.db` in the state folder, or the SQLite file that `url` names.
    pub fn open(state: &StateDir, url: Option<&str>) -> Result<Self> {
        let path = match url {
            None => state.join("ledger.db"),
            Some(url) => sqlite_path(url)?,
        };
        Self::at(&path).with_context(|| format!("cannot open the store {}", path.display()))
    }

    fn at(path: &Path) -> Result<Self> {
        if !path.exists() {
            if let Some(folder) = path.parent() {
                create_private_dir(folder)?;
            }
            // SQLite gives its side files the mode of this one.
            private_file(path)?;
        }
        // One name for the file, so that every process looks for leases in the same place.
        let path = path.canonicalize()?;
        let db = Connection::open(&path)?;
        db.busy_timeout(BUSY)?;
        db.set_prepared_statement_cache_capacity(64);
        db.execute_batch(sql!("connect"))?;
        let store = Self {
            db,
            inode: path.metadata()?.ino(),
            path,
        };
        if store.version()? < MIGRATIONS.len() {
            store.migrate()?;
        }
        Ok(store)
    }

    fn version(&self) -> Result<usize> {
        let version: u32 = self
            .db
            .pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            bail!(
                "its schema version is {version}, newer than this writegate knows ({}); upgrade writegate",
                MIGRATIONS.len()
            );
        }
        Ok(version as usize)
    }

    fn migrate(&self) -> Result<()> {
        // Changing the journal mode does not wait for a busy database, so take turns.
        let turn = self.lock_file("migration")?;
        turn.lock()?;
        self.db.pragma_update(None, "journal_mode", "WAL")?;
        self.transaction(|store| {
            for step in &MIGRATIONS[store.version()?..] {
                store.db.execute_batch(step)?;
            }
            Ok(store
                .db
                .pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
        })
    }

    /// Takes the write lock first, so that what `work` reads still holds when it writes.
    pub fn transaction<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        // SQLite would go on committing to a deleted file, where nobody can read it.
        if !self
            .path
            .metadata()
            .is_ok_and(|file| file.ino() == self.inode)
        {
            bail!("its file was deleted or replaced; restart the gate");
        }
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let result = work(self)?;
        transaction.commit()?;
        Ok(result)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db
            .prepare_cached(sql)?
            .query_and_then(params, read)?
            .collect()
    }

    fn lock_folder(&self) -> PathBuf {
        self.path.with_added_extension("locks")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        create_private_dir(&self.lock_folder())?;
        Ok(private_file(&self.lock_folder().join(name))?)
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}

fn sqlite_path(url: &str) -> Result<PathBuf> {
    let path = url
        .strip_prefix("sqlite://")
        .or_else(|| url.strip_prefix("sqlite:"))
        .unwrap_or(url);
    if let Some((scheme, _)) = path.split_once("://") {
        bail!("a `{scheme}` store is not supported; --store takes sqlite:PATH");
    }
    Ok(std::path::absolute(path)?)
}

fn time(row: &Row<'_>, column: &str) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?)?)
}

fn optional_time(row: &Row<'_>, column: &str) -> Result<Option<Timestamp>> {
    let millis: Option<i64> = row.get(column)?;
    Ok(millis.map(Timestamp::from_millisecond).transpose()?)
}
