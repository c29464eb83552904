//! One connection, for code that blocks. Every wait on the server has a timeout.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};
use tokio_util::task::AbortOnDropHandle;

use super::Address;
use super::connect::connect;

pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// Drives the sockets, so that a caller may block on any thread, even one of another runtime.
static DRIVER: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
});

pub(super) struct Session {
    client: Client,
    statements: Mutex<HashMap<String, Statement>>,
    /// A statement of this transaction failed, so the server would turn COMMIT into ROLLBACK.
    has_failed: AtomicBool,
    is_abandoned: AtomicBool,
    connection: AbortOnDropHandle<()>,
}

fn driver() -> Result<&'static Runtime> {
    DRIVER
        .as_ref()
        .map_err(|error| anyhow!("cannot start a thread: {error}"))
}

/// The server's detail may quote a row, so only its message is kept.
pub(super) fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    match error.as_db_error() {
        Some(refusal) if *refusal.code() == SqlState::DISK_FULL => {
            anyhow!("the database's disk is full: {}", refusal.message())
        }
        Some(refusal) => anyhow!("PostgreSQL says: {}", refusal.message()),
        None => anyhow!("{:#}", anyhow::Error::from(error)),
    }
}

pub(super) fn timed_out() -> anyhow::Error {
    anyhow!(
        "PostgreSQL did not answer within {} s",
        ANSWER_TIMEOUT.as_secs()
    )
}

impl Session {
    pub fn open(address: &Arc<Address>) -> Result<Self> {
        let connecting = driver()?.spawn(connect(Arc::clone(address), Arc::default()));
        let (client, connection) =
            futures_executor::block_on(tokio::task::coop::unconstrained(connecting))??;
        let session = Self {
            client,
            statements: Mutex::default(),
            has_failed: AtomicBool::new(false),
            is_abandoned: AtomicBool::new(false),
            connection,
        };
        let idle = address.margin().as_millis().to_string();
        session.execute(include_str!("connect.sql"), &[&idle])?;
        Ok(session)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed() || self.is_abandoned.load(Ordering::Relaxed)
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        self.wait(self.client.batch_execute(sql))
    }

    pub fn execute(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        self.wait(self.client.execute(&self.prepared(sql)?, values))
    }

    pub fn query(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.wait(self.client.query(&self.prepared(sql)?, values))
    }

    pub fn begin(&self, sql: &str) -> Result<()> {
        self.has_failed.store(false, Ordering::Relaxed);
        self.script(sql).inspect_err(|_| self.abandon())
    }

    pub fn commit(&self) -> Result<()> {
        ensure!(
            !self.has_failed.load(Ordering::Relaxed),
            "a statement of the transaction failed"
        );
        self.script("COMMIT")
    }

    pub fn roll_back(&self) {
        if self.script("ROLLBACK").is_err() {
            self.abandon();
        }
    }

    pub fn roll_back_to_savepoint(&self) -> Result<()> {
        self.script("ROLLBACK TO part")?;
        self.has_failed.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        self.connection.abort();
    }

    fn prepared(&self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.lock().get(sql) {
            return Ok(statement.clone());
        }
        let numbered = (1..10).fold(sql.to_owned(), |sql, digit| {
            sql.replace(&format!("?{digit}"), &format!("${digit}"))
        });
        let statement = self.wait(self.client.prepare(&numbered))?;
        self.statements.lock().insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let limited = {
            let _timers = driver()?.enter();
            tokio::time::timeout(ANSWER_TIMEOUT, work)
        };
        // Tokio refills a task's budget only when it yields, which a blocked thread never does.
        let answer = futures_executor::block_on(tokio::task::coop::unconstrained(limited));
        answer
            .map_err(|_| {
                self.abandon();
                timed_out()
            })
            .and_then(|answer| answer.map_err(explain))
            .inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }
}
