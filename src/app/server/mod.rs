//! One running gate: its parts put together, started and stopped.

mod announce;
mod port;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::agent::internal::Internal;
use crate::console::{Console, Exposure, token};
use crate::gate::{Gate, Setup};
use crate::ledger::{Ledger, Signer};
use crate::model::{RunId, Start, TaskId, WhilePending};
use crate::notify::{self, Receivers};
use crate::policy::HostPattern;
use crate::policy::plan::Plan;
use crate::proxy::ca::{Ca, CaSource};
use crate::proxy::{Passwords, Proxy, TaskAuth};
use crate::rules::LiveRules;
use crate::store::{Location, Pool, Store};
use crate::system::StateDir;
use crate::system::console_addresses::Registry;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::limits::Limits;
use crate::system::payload::Intake;
use crate::system::terminal::say;
use crate::upstream::{OwnAddresses, ParentProxy, Upstream};
pub(crate) use port::Port;

/// How long a stopped gate lets its last answers drain.
const DRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Config {
    pub state: StateDir,
    pub store: Option<String>,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    pub exposure: Exposure,
    pub rules: LiveRules,
    /// In place of what the rules say.
    pub while_pending: Option<WhilePending>,
    /// The one task of every client. With none, each names its own and gives its password.
    pub task: Option<TaskId>,
    /// For the task that it names, or else for the one task.
    pub plan: Option<Plan>,
    pub upstream_roots: Vec<CertificateDer<'static>>,
    pub parent_proxy: Option<Arc<ParentProxy>>,
    pub ca: CaSource,
    pub only_hosts: Vec<HostPattern>,
    pub read_only: bool,
    /// For the ledger: the caller keeps its client from every other way out.
    pub confined: bool,
    pub notify: notify::Options,
    pub limits: Limits,
}

impl Config {
    /// On free loopback ports.
    pub fn new(state: StateDir, rules: LiveRules) -> Self {
        let free = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            state,
            store: None,
            listen: free,
            admin: free,
            exposure: Exposure::default(),
            rules,
            while_pending: None,
            task: Some(TaskId::default()),
            plan: None,
            upstream_roots: Vec::new(),
            parent_proxy: None,
            ca: CaSource::default(),
            only_hosts: Vec::new(),
            read_only: false,
            confined: false,
            notify: notify::Options::default(),
            limits: Limits::default(),
        }
    }
}

pub(crate) struct Server {
    pub listen: SocketAddr,
    pub ca: Ca,
    pub sign_in_url: String,
    pub store: Location,
    console_url: String,
    state: StateDir,
    rules: String,
    gate: Arc<Gate>,
    closing: CancellationToken,
    listeners: JoinSet<Result<()>>,
    connections: TaskTracker,
    signals: [Signal; 2],
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        ensure!(
            config.listen.ip().is_loopback() || config.task.is_none(),
            "{} can be reached from other machines, so the proxy needs a password: add --require-task, and issue one with `writegate task add NAME`",
            config.listen
        );
        config.exposure.check(config.admin)?;
        let signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        let proxy_port = Port::reserve(config.listen, "--listen")?;
        let admin_port = Port::reserve(config.admin, "--admin")?;
        // Whoever waits for a port to accept reads these files next.
        let ca = config.ca.open(&config.state)?;
        token::ensure(&config.state)?;
        let proxy_listener = proxy_port.listen()?;
        let admin_listener = admin_port.listen()?;
        let (listen, admin) = (proxy_listener.local_addr()?, admin_listener.local_addr()?);
        let own = OwnAddresses {
            listening: vec![listen, admin],
            consoles: Some(Registry::of(&config.state)),
        };
        let upstream = Upstream::new(
            &config.upstream_roots,
            own,
            config.parent_proxy.clone(),
            config.limits,
        )?;
        let receivers = Receivers::new(
            &config.notify,
            &config.state,
            &config.upstream_roots,
            config.parent_proxy,
        )?;
        let store = Store::open(&config.state, config.store.as_deref())?;
        let location = store.location().clone();
        let pool = Pool::beside(&store);
        let console = Console::new(admin_listener, config.exposure, &config.state, pool.clone())?;
        let (console_url, sign_in_url) = (console.url.clone(), console.sign_in_url.clone());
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
        let ledger = Ledger::start(store, &config.state, signer, start)
            .context("cannot write the ledger")?;
        let rules = format!(
            "{} rules{}",
            config.rules.policy().rule_count(),
            if config.read_only { ", read-only" } else { "" }
        );
        let setup = Setup {
            rules: config.rules,
            while_pending: config.while_pending,
            read_only: config.read_only,
            ledger,
            store: pool.clone(),
            upstream,
        };
        let gate = Gate::start(setup).await?;
        if let Some(plan) = config.plan {
            let task = config
                .task
                .clone()
                .or(plan.task.clone())
                .context("with --require-task, the plan must name its `task`")?;
            gate.plans.adopt(&task, plan).await?;
        }
        receivers.start(&gate.notices(), &console_url, &pool);
        announce::start(gate.notices(), &config.state, config.store.as_deref())?;

        let (closing, connections) = (CancellationToken::new(), TaskTracker::new());
        let proxy = Proxy {
            gate: Arc::clone(&gate),
            ca: ca.clone(),
            intake: Arc::new(Intake::new(config.state.path().to_owned(), config.limits)),
            messages: Default::default(),
            limits: config.limits,
            only_hosts: config.only_hosts,
            task_auth: config.task.map_or_else(
                || TaskAuth::ByPassword(Passwords::in_store(pool.clone())),
                TaskAuth::Pinned,
            ),
            internal: Internal::new(Arc::clone(&gate), pool.clone(), key),
            closing: closing.clone(),
            connections: connections.clone(),
        };
        let console = console.serve(Some(Arc::clone(&gate)), closing.clone().cancelled_owned());
        let mut listeners = JoinSet::new();
        listeners.spawn(proxy.listen(proxy_listener));
        listeners.spawn(async {
            console.await;
            Ok(())
        });
        Ok(Self {
            listen,
            ca,
            sign_in_url,
            console_url,
            state: config.state,
            store: location,
            rules,
            gate,
            closing,
            listeners,
            connections,
            signals,
        })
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

    /// With a link that signs in as the owner, except in JSON logs, which are kept and shared.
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
                self.rules
            );
        }
        let console = &self.sign_in_url;
        say(format_args!(
            "writegate {} is running with {}\n  proxy    http://{}\n  console  {console}\n  ca       {}\n  state    {}\n  store    {}\n\n\
             Whoever can open the state folder can approve. Start a client that has a shell with `writegate run --confine`, or as another user.\n",
            env!("CARGO_PKG_VERSION"),
            self.rules,
            self.listen,
            self.ca.anchor().path().display(),
            self.state.path().display(),
            self.store,
        ));
    }

    pub async fn run_until_signal(mut self) -> Result<()> {
        let [interrupt, terminate] = &mut self.signals;
        let failed = tokio::select! {
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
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
        tokio::time::timeout(DRAIN, async {
            tokio::join!(self.listeners.join_all(), self.connections.wait())
        })
        .await
        .ok();
        stopped
    }
}
