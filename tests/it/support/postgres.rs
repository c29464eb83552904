//! PostgreSQL: a server of a test's own, or the one on which `tests/run` repeats the suite.

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Process, Signal};

/// Each state folder has a database of its own, as it would have a file of its own.
pub(crate) fn store_for(state: &Path) -> Option<String> {
    static STORES: LazyLock<Mutex<HashMap<PathBuf, String>>> = LazyLock::new(Mutex::default);
    let server = std::env::var("WRITEGATE_TEST_POSTGRES").ok()?;
    let mut stores = STORES.lock();
    let name = format!("test_{}_{}", std::process::id(), stores.len());
    let url = stores.entry(state.into()).or_insert_with(|| {
        sql(
            &format!("{server}/postgres"),
            &format!("CREATE DATABASE {name} STRATEGY FILE_COPY"),
        );
        format!("{server}/{name}")
    });
    Some(url.clone())
}

/// One line for each row.
pub(crate) fn sql(url: &str, sql: &str) -> Vec<String> {
    let mut psql = Command::new("psql");
    psql.env("PGOPTIONS", "-c search_path=writegate");
    let output = psql.args(["-XAtq", url, "-c", sql]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let rows = String::from_utf8(output.stdout).unwrap();
    rows.lines().map(String::from).collect()
}

pub(crate) struct Server {
    process: Process,
    pub folder: TempDir,
    pub port: u16,
}

impl Server {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        drop(listener);
        let process = serve(folder.path(), port).await;
        Self {
            process,
            folder,
            port,
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/fleet", self.port)
    }

    pub fn sql(&self, statement: &str) -> Vec<String> {
        sql(&self.url(), statement)
    }

    /// Stops with no checkpoint and no notice to its clients.
    pub async fn crash(&self) {
        self.process.signal(Signal::QUIT);
        self.process.exit().await;
    }

    pub async fn stop(&self) {
        self.process.signal(Signal::INT);
        self.process.exit().await;
    }

    pub async fn restart(&mut self) {
        self.process = serve(self.folder.path(), self.port).await;
    }
}

async fn serve(folder: &Path, port: u16) -> Process {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres"));
    // Syncing a whole new cluster takes long, and only processes crash here, never the machine.
    let process = Process::spawn_group(script.arg(folder).args([&port.to_string(), "-F"]));
    process.announces("ready to accept").await;
    process
}
