//! A store in one SQLite file. One transaction writes at a time, which is all the locking it needs.

mod journal;
mod locks;

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::database::{Access, Database, Lease, Lock, NewEntry};
use super::migrations_after;
use super::value::{Row, Value};
use crate::model::RunId;
use crate::system::{create_private_dir, is_disk_full};
use locks::{Locks, private_file};

/// Each step takes the schema from its position to the next version.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("keys.sql"),
    include_str!("actions.sql"),
];
/// How long to wait for another process's transaction before refusing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Sqlite {
    db: Connection,
    path: PathBuf,
    inode: u64,
    locks: Locks,
    is_wal: Cell<bool>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(path).map_err(|error| explain(error, path))
    }

    fn connect(path: &Path) -> Result<Self> {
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
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(64);
        db.execute_batch(include_str!("connect.sql"))?;
        let sqlite = Self {
            db,
            inode: path.metadata()?.ino(),
            locks: Locks::beside(&path),
            path,
            is_wal: Cell::new(false),
        };
        if !sqlite.migrations_due()?.is_empty() {
            sqlite.migrate()?;
        }
        Ok(sqlite)
    }

    fn migrations_due(&self) -> Result<&[&str]> {
        let version = self
            .db
            .pragma_query_value(None, "user_version", |row| row.get(0))?;
        migrations_after(version, MIGRATIONS)
    }

    fn migrate(&self) -> Result<()> {
        self.begin(Access::Write)?;
        for step in self.migrations_due()? {
            self.db.execute_batch(step)?;
        }
        self.db
            .pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        self.commit()
    }

    fn explain(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        explain(error.into(), &self.path)
    }
}

/// SQLite reports a full disk in several ways, most of which do not say so.
fn explain(error: anyhow::Error, file: &Path) -> anyhow::Error {
    use ErrorCode::{CannotOpen, DiskFull, SystemIoFailure};
    let code = (error.downcast_ref()).and_then(rusqlite::Error::sqlite_error_code);
    let is_full = match code {
        Some(DiskFull) => true,
        Some(SystemIoFailure | CannotOpen) => file.parent().is_some_and(is_disk_full),
        _ => (error.downcast_ref::<std::io::Error>())
            .is_some_and(|error| error.kind() == std::io::ErrorKind::StorageFull),
    };
    if is_full {
        return anyhow!("the disk is full");
    }
    error
}

impl Database for Sqlite {
    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let changed = (self.db.prepare_cached(sql))
            .and_then(|mut statement| statement.execute(params_from_iter(values)));
        Ok(changed.map_err(|error| self.explain(error))? as u64)
    }

    fn query(
        &self,
        sql: &str,
        values: &[Value<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let names: Vec<String> = statement.column_names().map(Into::into).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next().map_err(|error| self.explain(error))? {
            let value = |column| match row.get_ref(column) {
                Ok(ValueRef::Integer(number)) => Value::Int(number),
                Ok(ValueRef::Text(text)) => str::from_utf8(text).map_or(Value::Null, Value::Text),
                Ok(ValueRef::Blob(bytes)) => Value::Bytes(bytes),
                _ => Value::Null,
            };
            let values: Vec<_> = (0..names.len()).map(value).collect();
            each(&Row {
                names: &names,
                values: &values,
            })?;
        }
        Ok(())
    }

    fn begin(&self, access: Access) -> Result<()> {
        if access == Access::Snapshot {
            return self.execute("BEGIN", &[]).map(drop);
        }
        // SQLite would go on committing to a deleted file, where nobody can read it.
        let file = self.path.metadata();
        ensure!(
            file.is_ok_and(|file| file.ino() == self.inode),
            "its file was deleted or replaced; restart the gate"
        );
        self.ensure_wal()?;
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn roll_back(&self) {
        self.execute("ROLLBACK", &[]).ok();
    }

    fn lock(&self, _: Lock<'_>) -> Result<()> {
        Ok(())
    }

    fn add_entries(&self, entries: &[NewEntry]) -> Result<i64> {
        let mut statement = self.db.prepare_cached(include_str!("add_entry.sql"))?;
        for entry in entries {
            let packed = entry.packed_body();
            let columns = entry.columns(packed.as_ref().unwrap_or(&entry.body));
            let added = statement.execute(params_from_iter(columns));
            added.map_err(|error| self.explain(error))?;
        }
        Ok(self.db.last_insert_rowid())
    }

    fn settled(&self) -> Result<i64> {
        let mut statement = self.db.prepare_cached(include_str!("settled.sql"))?;
        Ok(statement.query_one([], |row| row.get(0))?)
    }

    fn lease(&self, run: &RunId) -> Result<Lease> {
        Ok(Lease {
            lasts: None,
            _guard: Box::new(self.locks.lease(run.as_str())?),
        })
    }

    fn renew(&self, _: &RunId) -> Result<()> {
        Ok(())
    }

    fn is_alive(&self, run: &RunId) -> Result<bool> {
        self.locks.is_taken(run.as_str())
    }

    fn claim_dead(&self, run: &RunId) -> Result<bool> {
        self.locks.remove(run.as_str());
        Ok(true)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(to),
            Self::Int(number) => number.to_sql(to),
            Self::Text(text) => text.to_sql(to),
            Self::Bytes(bytes) => bytes.to_sql(to),
        }
    }
}
