//! Everything that can be chosen about a gate.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rustls::pki_types::CertificateDer;

use super::loopback;
use crate::audit::verify::Criteria;
use crate::console::Exposure;
use crate::model::{TaskId, WhilePending};
use crate::notify;
use crate::policy::HostPattern;
use crate::policy::plan::Plan;
use crate::proxy::ca::CaSource;
use crate::rules::LiveRules;
use crate::system::StateDir;
use crate::system::console_addresses::Registry;
use crate::system::limits::Limits;
use crate::upstream::{ClientCertificate, OwnAddresses, ParentProxy, RunNetwork, Upstream};

pub(crate) struct Config {
    pub state: StateDir,
    pub store: Option<String>,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    pub exposure: Exposure,
    pub rules: LiveRules,
    /// Overrides the rules' setting.
    pub while_pending: Option<WhilePending>,
    /// The task of every client. With None, each client names its own and gives its password.
    pub task: Option<TaskId>,
    /// Applies to `task`, or else to the task that it names.
    pub plan: Option<Plan>,
    pub upstream_roots: Vec<CertificateDer<'static>>,
    pub client_certificates: Vec<ClientCertificate>,
    pub parent_proxy: Option<Arc<ParentProxy>>,
    pub ca: CaSource,
    pub only_hosts: Vec<HostPattern>,
    pub read_only: bool,
    /// Holds what no rule names, instead of blocking it.
    pub ask: bool,
    /// Whether the caller has confined its client. The ledger records this.
    pub confined: bool,
    /// What a run expects of its traffic, so that a test can ask whether it broke that.
    pub expected: Criteria,
    /// Set for the gate of `writegate run`.
    pub run_network: Option<Arc<RunNetwork>>,
    pub notify: notify::Options,
    pub limits: Limits,
}

impl Config {
    /// The defaults, with free ports on loopback.
    pub fn new(state: StateDir, rules: LiveRules) -> Self {
        Self {
            state,
            store: None,
            listen: loopback(0),
            admin: loopback(0),
            exposure: Exposure::default(),
            rules,
            while_pending: None,
            task: Some(TaskId::default()),
            plan: None,
            upstream_roots: Vec::new(),
            client_certificates: Vec::new(),
            parent_proxy: None,
            ca: CaSource::default(),
            only_hosts: Vec::new(),
            read_only: false,
            ask: false,
            confined: false,
            expected: Criteria::default(),
            run_network: None,
            notify: notify::Options::default(),
            limits: Limits::default(),
        }
    }

    /// Refuses to serve other machines without a password or TLS.
    pub(super) fn check_exposure(&self) -> Result<()> {
        ensure!(
            self.listen.ip().is_loopback() || self.task.is_none(),
            "{} can be reached from other machines, so the proxy needs a password: add --require-task, and issue one with `writegate task add NAME`",
            self.listen
        );
        self.exposure.check(self.admin)
    }

    /// `listening` are the gate's own addresses, which it must never dial.
    pub(super) fn upstream(&self, listening: Vec<SocketAddr>) -> Result<Upstream> {
        let own = OwnAddresses {
            listening,
            consoles: Some(Registry::of(&self.state)),
        };
        let parent_proxy = self.parent_proxy.clone();
        let run = self.run_network.clone();
        Upstream::new(
            &self.upstream_roots,
            &self.client_certificates,
            own,
            parent_proxy,
            run,
            self.limits,
        )
    }

    pub(super) fn receivers(&self) -> Result<notify::Receivers> {
        (self.notify).receivers(&self.state, &self.upstream_roots, &self.parent_proxy)
    }

    pub(super) fn rules_summary(&self) -> String {
        let mode = match (self.read_only, self.ask) {
            (true, _) => ", read-only",
            (false, true) => ", asking about the rest",
            (false, false) => "",
        };
        format!("{} rules{mode}", self.rules.policy().rule_count())
    }
}
