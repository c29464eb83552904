//! Starts and stops one gate, with its proxy and console.

mod announce;
mod config;
mod port;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::agent::internal::Internal;
use crate::audit::retention::Pruner;
use crate::console::{Console, token};
use crate::gate::{Gate, Setup, teaching};
use crate::ledger::{Ledger, Signer};
use crate::model::{PublicKey, RunId, Start};
use crate::proxy::ca::Ca;
use crate::proxy::{Passwords, Proxy, TaskAuth, Workers};
use crate::store::{Location, Pool, Store};
use crate::system::StateDir;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::limits::descriptors;
use crate::system::payload::Intake;
use crate::system::terminal::say;
pub(crate) use config::Config;
pub(super) use port::{Port, loopback};

/// How long a stopped gate waits for its last responses to be sent.
const DRAIN: Duration = Duration::from_secs(1);

/// Runs a gate until SIGINT or SIGTERM.
pub(crate) async fn serve(config: Config, pruner: Option<Pruner>) -> Result<()> {
    descriptors::raise_limit();
    let server = Server::start(config).await?;
    server.print_banner();
    pruner.map(Pruner::start).transpose()?;
    server.run_until_signal().await
}

pub(super) struct Server {
    pub listen: SocketAddr,
    pub ca: Ca,
    pub sign_in_url: String,
    pub store: Location,
    console_url: String,
    state: StateDir,
    rules_summary: String,
    pub gate: Arc<Gate>,
    closing: CancellationToken,
    listeners: JoinSet<Result<()>>,
    connections: TaskTracker,
    stop_signal: BoxFuture<'static, ()>,
    _store_sync: teaching::StoreSync,
    _workers: Arc<Workers>,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        config.check_exposure()?;
        let stop_signal = Box::pin(super::stop_signal()?);
        let (ca, [proxy_listener, admin_listener]) = open_ports(&config)?;
        let listen = proxy_listener.local_addr()?;
        let admin = admin_listener.local_addr()?;
        let upstream = config.upstream(vec![listen, admin])?;
        let receivers = config.receivers()?;
        let store = Store::open(&config.state, config.store.as_deref())?;
        let store_sync = teaching::follow_store(&config.rules, &store, &config.state)?;
        let location = store.location().clone();
        let pool = Pool::for_store(&store);
        let exposure = config.exposure.clone();
        let console = Console::new(admin_listener, exposure, &config.state, pool.clone())?;
        let (ledger, key) = start_ledger(&config, store, listen, admin)?;
        let rules_summary = config.rules_summary();
        let setup = Setup {
            rules: config.rules,
            while_pending: config.while_pending,
            read_only: config.read_only,
            only_hosts: config.only_hosts,
            ask: config.ask,
            ledger,
            store: pool.clone(),
            state: config.state.clone(),
            upstream,
            console_url: console.url.clone(),
        };
        let gate = Gate::start(setup).await?;
        if let Some(plan) = config.plan {
            let task = config.task.clone().or(plan.task.clone());
            let task = task.context("with --require-task, the plan must name its `task`")?;
            gate.plans.adopt(&task, plan).await?;
        }
        receivers.start(&gate.notices(), &console.url, &pool);
        announce::start(gate.notices(), &config.state, config.store.as_deref())?;

        let workers = Arc::new(Workers::start().context("cannot start the threads")?);
        let proxy = Proxy {
            gate: Arc::clone(&gate),
            ca: ca.clone(),
            intake: Arc::new(Intake::new(config.state.path().to_owned(), config.limits)),
            messages: Default::default(),
            limits: config.limits,
            task_auth: match config.task {
                Some(task) => TaskAuth::Pinned(task),
                None => TaskAuth::ByPassword(Passwords::in_store(pool.clone())),
            },
            internal: Internal::new(Arc::clone(&gate), pool.clone(), key, config.expected),
            closing: CancellationToken::new(),
            connections: TaskTracker::new(),
            workers: Arc::downgrade(&workers),
        };
        let mut server = Self {
            listen,
            ca,
            sign_in_url: console.sign_in_url.clone(),
            console_url: console.url.clone(),
            state: config.state,
            store: location,
            rules_summary,
            gate,
            closing: proxy.closing.clone(),
            listeners: JoinSet::new(),
            connections: proxy.connections.clone(),
            stop_signal,
            _store_sync: store_sync,
            _workers: workers,
        };
        let closed = server.closing.clone().cancelled_owned();
        let console = console.serve(Some(Arc::clone(&server.gate)), closed);
        server.listeners.spawn(proxy.listen(proxy_listener));
        server.listeners.spawn(console.map(Ok));
        Ok(server)
    }

    pub fn run(&self) -> &RunId {
        self.gate.run()
    }

    /// Returns once nothing is held or on its way to a site.
    pub async fn until_idle(&self) {
        while !self.gate.is_idle() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The text banner has a link that signs in as the owner. JSON logs are shared, so they do not.
    pub fn print_banner(&self) {
        if diagnostics::is_json() {
            return tracing::info!(
                target: NOTICE,
                event = "started",
                version = env!("CARGO_PKG_VERSION"),
                run = %self.run(),
                proxy = format!("http://{}", self.listen),
                console = self.console_url,
                ca = %self.ca.anchor().path().display(),
                state = %self.state.path().display(),
                store = %self.store,
                "running with {}; whoever can open the state folder can approve",
                self.rules_summary
            );
        }
        let console = &self.sign_in_url;
        say(format_args!(
            "writegate {} is running with {}\n  proxy    http://{}\n  console  {console}\n  ca       {}\n  state    {}\n  store    {}\n\n\
             Whoever can open the state folder can approve. Start a client that has a shell with `writegate run --confine`, or as another user.\n",
            env!("CARGO_PKG_VERSION"),
            self.rules_summary,
            self.listen,
            self.ca.anchor().path().display(),
            self.state.path().display(),
            self.store,
        ));
    }

    pub async fn run_until_signal(self) -> Result<()> {
        self.run_until(std::future::pending()).await
    }

    /// Runs until a signal comes or `done` completes.
    pub async fn run_until(mut self, done: impl Future<Output = ()>) -> Result<()> {
        let failed = tokio::select! {
            () = done => None,
            () = &mut self.stop_signal => None,
            ended = self.listeners.join_next() => ended,
        };
        self.stop().await?;
        failed.transpose()?.unwrap_or(Ok(()))
    }

    /// The gate stops first, so that every waiting client gets an answer and not a closed
    /// connection, which a browser would take as a reason to send again.
    pub async fn stop(self) -> Result<()> {
        let stopped = self.gate.stop().await;
        self.closing.cancel();
        self.connections.close();
        let drained = async { tokio::join!(self.listeners.join_all(), self.connections.wait()) };
        tokio::time::timeout(DRAIN, drained).await.ok();
        stopped
    }
}

/// Returns the CA, and the listeners of the proxy and the console.
fn open_ports(config: &Config) -> Result<(Ca, [TcpListener; 2])> {
    let proxy = Port::reserve(config.listen, "--listen")?;
    let admin = Port::reserve(config.admin, "--admin")?;
    // A script may read these files as soon as a port accepts connections.
    let ca = config.ca.open(&config.state)?;
    token::ensure(&config.state)?;
    Ok((ca, [proxy.listen()?, admin.listen()?]))
}

/// Records the start of a run. Returns its ledger, and the key that signs it.
fn start_ledger(
    config: &Config,
    store: Store,
    listen: SocketAddr,
    admin: SocketAddr,
) -> Result<(Ledger, PublicKey)> {
    let signer = Signer::open(&config.state)?;
    let key = signer.public_key();
    let start = Start {
        key,
        previous: None,
        task: config.task.clone(),
        confined: config.confined,
        actions_only: false,
        version: env!("CARGO_PKG_VERSION").into(),
        listen: listen.to_string(),
        admin: admin.to_string(),
        read_only: config.read_only,
    };
    let ledger = Ledger::start(store, &config.state, signer, start);
    Ok((ledger.context("cannot write the ledger")?, key))
}
