//! `writegate serve` on free ports and a state folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Client, Output, Process, Signal, eventually, postgres, run, site_ca_pem, writegate};

#[derive(Clone)]
pub(crate) struct GateBuilder {
    folder: Arc<TempDir>,
    args: Vec<String>,
    env: Vec<(String, String)>,
}

impl GateBuilder {
    /// The text of a TOML rule file, used in place of `builtin:default`.
    pub fn rules(self, toml: &str) -> Self {
        let path = self.folder.path().join("rules.toml");
        fs::write(&path, toml).unwrap();
        self.args(&["--rules", path.to_str().unwrap()])
    }

    /// The default rules, but a POST to `/save` is a write whatever its body holds.
    pub fn saving_anything(self) -> Self {
        self.rules(
            "include = ['builtin:default']\n[[rule]]\nid = 'save'\ntier = 'write'\n\
             methods = 'POST'\npaths = '/save'\noverrides = 'web/*'",
        )
    }

    /// More flags for `serve`. Without an `--only-host` among them, the gate is kept to loopback.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// For the gate, and for every command on its state folder.
    pub fn store(self, url: &str) -> Self {
        self.env("WRITEGATE_STORE", url)
    }

    pub fn command(&self) -> Command {
        let site_ca = self.folder.path().join("site-ca.pem");
        fs::write(&site_ca, site_ca_pem()).unwrap();
        let mut command = writegate(&self.state());
        command.arg("serve");
        let mut unless_given = |flag: &str, value: &str| {
            if !self.args.iter().any(|arg| arg == flag) {
                command.args([flag, value]);
            }
        };
        unless_given("--upstream-ca", site_ca.to_str().unwrap());
        unless_given("--listen", "127.0.0.1:0");
        unless_given("--admin", "127.0.0.1:0");
        unless_given("--only-host", "127.0.0.1");
        unless_given("--only-host", "localhost");
        command.args(&self.args).envs(self.env.clone());
        command
    }

    pub async fn start(self) -> Gate {
        let mut command = self.command();
        self.start_with(&mut command).await
    }

    /// `command` is one that runs `self.command()`.
    pub async fn start_with(self, command: &mut Command) -> Gate {
        let process = Process::spawn(command);
        Gate {
            proxy: process.banner_address("proxy").await,
            admin: process.banner_address("console").await,
            process,
            setup: self,
        }
    }

    fn store_variable(&self) -> Option<(String, String)> {
        self.env
            .iter()
            .find(|(name, _)| name == "WRITEGATE_STORE")
            .cloned()
    }

    fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }
}

pub(crate) struct Gate {
    /// The proxy's `host:port`.
    pub proxy: String,
    /// The console's `host:port`.
    pub admin: String,
    pub process: Process,
    setup: GateBuilder,
}

impl Gate {
    pub async fn start() -> Self {
        Self::with().start().await
    }

    pub fn with() -> GateBuilder {
        GateBuilder {
            folder: Arc::new(TempDir::new().unwrap()),
            args: Vec::new(),
            env: Vec::new(),
        }
    }

    /// The same flags and state folder, for a restart or for a second gate beside this one.
    pub fn again(&self) -> GateBuilder {
        self.setup.clone()
    }

    pub async fn stop(&self, signal: Signal) -> ExitStatus {
        self.process.signal(signal);
        let status = self.process.exit().await;
        // SQLite's lock ends with its process. On PostgreSQL, end the lease so that no test waits for it.
        if let Some(url) = postgres::store_for(&self.state()) {
            let listen = &self.proxy;
            let end_lease =
                format!("UPDATE runs SET lease_until = now() WHERE listen = '{listen}'");
            postgres::sql(&url, &end_lease);
        }
        status
    }

    pub fn state(&self) -> PathBuf {
        self.setup.state()
    }

    pub fn ca_file(&self) -> PathBuf {
        self.state().join("ca.pem")
    }

    pub fn proxy_url(&self) -> String {
        format!("http://{}", self.proxy)
    }

    pub fn client(&self) -> Client {
        Client::new(&self.proxy, &self.ca_file())
    }

    /// Runs `writegate ARGS` on this gate's state folder, as from another terminal.
    pub async fn cli(&self, args: &[&str]) -> Output {
        run(writegate(&self.state())
            .args(args)
            .envs(self.setup.store_variable()))
        .await
    }

    pub async fn pending(&self) -> Vec<Value> {
        serde_json::from_value(self.cli(&["pending", "--json"]).await.json()).unwrap()
    }

    /// Waits until exactly `count` holds are pending, and gives their ids.
    pub async fn holds(&self, count: usize) -> Vec<String> {
        eventually(&format!("{count} pending holds"), async || {
            let pending = self.pending().await;
            let id = |hold: &Value| hold["id"].as_str().unwrap().to_owned();
            (pending.len() == count).then(|| pending.iter().map(id).collect())
        })
        .await
    }

    /// Waits for the one pending hold, and gives its id.
    pub async fn hold(&self) -> String {
        self.holds(1).await.remove(0)
    }

    pub async fn show(&self, hold: &str) -> Value {
        self.cli(&["show", hold, "--json"]).await.json()
    }

    pub async fn hold_becomes(&self, hold: &str, state: &str) {
        eventually(&format!("hold {hold} to be {state}"), async || {
            (self.show(hold).await["state"] == state).then_some(())
        })
        .await;
    }

    pub async fn approve(&self, hold: &str) {
        self.cli(&["approve", hold]).await.ok();
    }

    pub async fn deny(&self, hold: &str) {
        self.cli(&["deny", hold]).await.ok();
    }

    pub async fn log(&self) -> Vec<Value> {
        self.cli(&["log", "--format", "json"]).await.json_lines()
    }

    /// Waits for a line of the log that has every field of `wanted`.
    pub async fn logged(&self, wanted: Value) -> Value {
        let fields = wanted.as_object().unwrap();
        let matches = |line: &Value| fields.iter().all(|(name, value)| line[name] == *value);
        eventually(&format!("{wanted} in the log"), async || {
            self.log().await.into_iter().find(matches)
        })
        .await
    }

    /// The first column of each row, as text, from whichever store the suite is running on.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        if let Some(url) = postgres::store_for(&self.state()) {
            return postgres::sql(&url, sql);
        }
        let database = self.database();
        let mut statement = database.prepare(sql).unwrap();
        let rows = statement.query_map([], |row| row.get(0)).unwrap();
        rows.map(Result::unwrap).collect()
    }

    pub fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.state().join("ledger.db")).unwrap();
        database.busy_timeout(super::DEADLINE).unwrap();
        database
    }
}
