//! A store on a PostgreSQL server. Gates write side by side, each locking only its own rows.

mod address;
mod connect;
mod listen;
mod passfile;
mod session;
mod settings;
mod tls;
mod values;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub(crate) use address::Address;
pub(super) use listen::listen;

use super::database::{Access, Database, ENTRY_COLUMNS, Lease, Lock, NewEntry};
use super::migrations_after;
use super::value::{Row, Value};
use crate::model::RunId;
use session::Session;

/// Each step takes the schema from its position to the next version.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("actions.sql")];
const ENTRIES_PER_STATEMENT: usize = 2000;

pub(super) struct Postgres {
    address: Arc<Address>,
    session: RefCell<Arc<Session>>,
    in_transaction: Cell<bool>,
}

impl Postgres {
    pub fn open(address: &Arc<Address>) -> Result<Self> {
        let postgres = Self {
            address: Arc::clone(address),
            session: RefCell::new(Arc::new(Session::open(address)?)),
            in_transaction: Cell::new(false),
        };
        if !postgres.migrations_due()?.is_empty() {
            postgres.migrate().context("cannot make its tables")?;
        }
        Ok(postgres)
    }

    fn migrations_due(&self) -> Result<&[&str]> {
        let is_made = self.number(include_str!("is_made.sql"), &[])? != 0;
        let version = is_made.then(|| self.number("SELECT version FROM format", &[]));
        migrations_after(version.transpose()?.unwrap_or(0), MIGRATIONS)
    }

    fn migrate(&self) -> Result<()> {
        let session = self.session()?;
        let is_utf8 = self.number("SELECT current_setting('server_encoding') = 'UTF8'", &[])?;
        ensure!(is_utf8 != 0, "the database's encoding must be UTF8");
        self.begin(Access::Write)?;
        session.script(include_str!("begin_migration.sql"))?;
        for step in self.migrations_due()? {
            session.script(step)?;
        }
        self.execute(
            "UPDATE format SET version = ?1",
            params![MIGRATIONS.len() as i64],
        )?;
        self.commit()
    }

    /// Connects again if need be, but never within a transaction, whose remaining statements
    /// would otherwise commit one by one.
    fn session(&self) -> Result<Arc<Session>> {
        if !self.in_transaction.get() && self.session.borrow().is_closed() {
            self.session
                .replace(Arc::new(Session::open(&self.address)?));
        }
        Ok(Arc::clone(&self.session.borrow()))
    }

    /// The one value of a query's one row; 0 if it has none.
    fn number(&self, sql: &str, values: &[Value<'_>]) -> Result<i64> {
        let mut number = None;
        self.query(sql, values, &mut |row| {
            number = row.values.first().and_then(|value| value.int());
            Ok(())
        })?;
        Ok(number.unwrap_or(0))
    }
}

impl Database for Postgres {
    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.session()?.execute(sql, &values::bind(values))
    }

    fn query(
        &self,
        sql: &str,
        values: &[Value<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        for row in self.session()?.query(sql, &values::bind(values))? {
            let names: Vec<_> = row.columns().iter().map(|column| column.name()).collect();
            let values = (0..names.len()).map(|column| row.try_get(column));
            each(&Row {
                names: &names,
                values: &values.collect::<Result<Vec<_>, _>>()?,
            })?;
        }
        Ok(())
    }

    fn begin(&self, access: Access) -> Result<()> {
        self.session()?.begin(match access {
            Access::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Access::Snapshot => include_str!("begin_snapshot.sql"),
        })?;
        self.in_transaction.set(true);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.session()?.commit()?;
        self.in_transaction.set(false);
        Ok(())
    }

    fn roll_back(&self) {
        self.session.borrow().roll_back();
        self.in_transaction.set(false);
    }

    fn roll_back_to_savepoint(&self) -> Result<()> {
        self.session()?.roll_back_to_savepoint()
    }

    fn shorten_lock_waits(&self) -> Result<()> {
        let millis = super::SHORT_LOCK_WAIT.as_millis();
        self.session()?
            .script(&format!("SET LOCAL lock_timeout = {millis}"))
    }

    fn is_connected(&self) -> bool {
        !self.session.borrow().is_closed()
    }

    fn lock(&self, lock: Lock<'_>) -> Result<()> {
        match lock {
            Lock::Runs => self.execute("SELECT take_turn(1)", &[]),
            Lock::Tasks => self.execute("SELECT take_turn(2)", &[]),
            Lock::Hold(id) => {
                self.execute("SELECT FROM holds WHERE id = ?1 FOR UPDATE", params![id])
            }
        }
        .map(drop)
    }

    fn add_entries(&self, entries: &[NewEntry]) -> Result<i64> {
        let mut last = 0;
        for entries in entries.chunks(ENTRIES_PER_STATEMENT) {
            // The statement takes one array for each column.
            let mut columns = [const { Vec::new() }; ENTRY_COLUMNS];
            for entry in entries {
                for (column, value) in columns.iter_mut().zip(entry.columns(&entry.body)) {
                    column.push(value);
                }
            }
            let sql = include_str!("add_entries.sql");
            let added = self.session()?.query(sql, &values::bind(&columns))?;
            last = added.first().context("no entry was added")?.try_get(0)?;
        }
        if entries.iter().any(|entry| entry.id.is_some()) {
            self.execute("SELECT setval('positions', ?1)", params![last])?;
        }
        Ok(last)
    }

    fn settled(&self) -> Result<i64> {
        self.number("SELECT settled()", &[])
    }

    fn lease(&self, _: &RunId) -> Result<Lease> {
        Ok(Lease {
            lasts: Some(self.address.lease),
            _guard: Box::new(()),
        })
    }

    fn renew(&self, run: &RunId) -> Result<()> {
        let lease = self.address.lease.as_millis() as i64;
        let margin = self.address.margin().as_millis() as i64;
        self.execute("SELECT renew(?1, ?2, ?3)", params![run, lease, margin])
            .map(drop)
    }

    fn is_alive(&self, run: &RunId) -> Result<bool> {
        Ok(self.number(include_str!("is_alive.sql"), params![run])? != 0)
    }

    fn live_among(&self, _: &mut dyn Iterator<Item = &RunId>) -> Result<HashSet<RunId>> {
        let mut live = HashSet::new();
        self.query(include_str!("living.sql"), &[], &mut |row| {
            live.insert(row.get("id")?);
            Ok(())
        })?;
        Ok(live)
    }

    fn claim_dead(&self, run: &RunId) -> Result<bool> {
        Ok(self.number(include_str!("claim_dead.sql"), params![run])? != 0)
    }
}
