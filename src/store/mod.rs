//! The store: the ledger and the approval queue, shared by any number of gates and approvers.

/// The text of `sql/NAME.sql`, which every database understands.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!("sql/", $name, ".sql"))
    };
}

macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::value::ToValue::to_value(&$value)),*]
    };
}

mod approvers;
mod changes;
mod database;
mod entries;
mod holds;
mod import;
mod keys;
mod labels;
mod location;
mod news;
mod notes;
mod packing;
mod pool;
mod postgres;
mod prune;
mod reveals;
mod rule_use;
mod runs;
pub(crate) mod scan;
mod search;
mod sqlite;
mod tasks;
mod taught;
mod value;

use std::cell::Cell;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use changes::ChangeCursor;
pub(crate) use database::{Lease, NewEntry, SHORT_LOCK_WAIT};
pub(crate) use holds::{HoldDecision, NotDecided};
pub(crate) use labels::Labels;
pub(crate) use location::Location;
pub(crate) use notes::NewNote;
pub(crate) use pool::Pool;
pub(crate) use prune::Cut;
pub(crate) use reveals::RevealRequest;
pub(crate) use rule_use::{Firings, RuleUse};
pub(crate) use runs::Run;
pub(crate) use scan::OneRun;
pub(crate) use search::Search;
pub(crate) use tasks::{NotChanged, TaskCommand};

use crate::system::StateDir;
use database::{Access, Database};
use value::{FromValue, Row, Value};

pub(crate) struct Store {
    db: Box<dyn Database>,
    location: Location,
    change_count: Cell<u64>,
}

impl Store {
    /// Opens `ledger.db` in the state folder, or what `url` names.
    pub fn open(state: &StateDir, url: Option<&str>) -> Result<Self> {
        Self::connect(Location::of(state, url)?)
    }

    /// Like `open`, but refuses a missing file, so that a mistyped path does not create a store.
    pub fn open_existing(state: &StateDir, url: Option<&str>) -> Result<Self> {
        let location = Location::of(state, url)?;
        ensure!(
            location.file().is_none_or(|file| file.exists()),
            "there is no ledger at {location}; check --state and --store"
        );
        Self::connect(location)
    }

    fn connect(location: Location) -> Result<Self> {
        let connect = || -> Result<Box<dyn Database>> {
            Ok(match &location {
                Location::File(path) => Box::new(sqlite::Sqlite::open(path)?),
                Location::Server(address) => Box::new(postgres::Postgres::open(address)?),
            })
        };
        Ok(Self {
            db: connect().with_context(|| format!("cannot open the store {location}"))?,
            location,
            change_count: Cell::default(),
        })
    }

    /// A second connection to the same store.
    pub fn connect_again(&self) -> Result<Self> {
        Self::connect(self.location.clone())
    }

    /// Whether it is some other store than the state folder's own, as in a fleet.
    pub fn is_shared(&self, state: &StateDir) -> bool {
        let folder = |file: &Path| file.parent()?.canonicalize().ok();
        self.location.file().and_then(folder) != state.path().canonicalize().ok()
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What `work` reads may change before it writes, unless it takes the matching lock first.
    pub fn transaction<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.within(Access::Write, work)
    }

    fn within<T>(&self, access: Access, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.db.begin(access)?;
        let committed = work(self).and_then(|result| self.db.commit().map(|()| result));
        committed.inspect_err(|_| self.db.roll_back())
    }

    /// Within a transaction. If `work` fails, only its own changes are undone, and its error is the
    /// inner one. After the outer error the transaction cannot go on.
    pub fn savepoint(&self, work: impl FnOnce() -> Result<()>) -> Result<Result<()>> {
        self.db.execute("SAVEPOINT part", &[])?;
        let done = work();
        if done.is_err() && self.db.roll_back_to_savepoint().is_err() {
            return done.map(Ok);
        }
        self.db.execute("RELEASE part", &[])?;
        Ok(done)
    }

    /// Limits each wait for a lock to `SHORT_LOCK_WAIT` for the rest of the transaction.
    pub fn shorten_lock_waits(&self) -> Result<()> {
        self.db.shorten_lock_waits()
    }

    pub fn is_connected(&self) -> bool {
        self.db.is_connected()
    }

    /// Commits an update that matches no row.
    pub fn check_writable(&self) -> Result<()> {
        self.transaction(|store| store.execute("UPDATE runs SET seq = seq WHERE 0 = 1", &[]))
    }

    /// Counts the statements with which this connection has changed anything other than entries.
    pub fn change_count(&self) -> u64 {
        self.change_count.get()
    }

    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<()> {
        self.execute_counted(sql, values).map(drop)
    }

    /// Returns how many rows it changed.
    fn execute_counted(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.change_count.update(|count| count + 1);
        self.db.execute(sql, values)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: &[Value<'_>],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.db
            .query(sql, values, &mut |row| read(row).map(|it| rows.push(it)))?;
        Ok(rows)
    }

    /// For a query that returns at most one row.
    fn row<T>(
        &self,
        sql: &str,
        values: &[Value<'_>],
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, values, read)?.pop())
    }

    /// The first column of each row.
    fn column<T: for<'a> FromValue<'a>>(&self, sql: &str, values: &[Value<'_>]) -> Result<Vec<T>> {
        self.rows(sql, values, |row| {
            row.get(row.names.first().copied().unwrap_or_default())
        })
    }
}

/// The steps that take a schema from `version` to the newest.
fn migrations_after<'a>(version: i64, steps: &'a [&'a str]) -> Result<&'a [&'a str]> {
    let rest = usize::try_from(version).ok().and_then(|at| steps.get(at..));
    rest.with_context(|| {
        format!(
            "its schema version is {version}, newer than this writegate knows ({}); upgrade writegate",
            steps.len()
        )
    })
}
