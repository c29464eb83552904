//! Notices the TCP connections on which an unconfined command sends data around its gate.
//!
//! The kernel reports every socket that closes, however short its life, but not whose it was. So
//! open sockets are also sampled, to find their owners. One that closes first is reported as
//! unidentified, since it may have been the command's.
//!
//! A seccomp notification on `connect` would always name the owner. But without privilege it
//! disables `sudo`, and it leaves a process that outlives the run unable to connect at all.

mod diag;
mod processes;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

use crate::audit::verify::{DirectConnection, Watched};
use crate::model::RunId;
use crate::system::diagnostics;
use diag::{Closings, Socket};
use processes::RunProcesses;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
/// How long the kernel may take to report a closed socket.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
const UNIDENTIFIED: &str = "an unidentified process (perhaps outside the run)";

pub(crate) struct Watch {
    /// Dropping this ends the thread.
    running: Sender<()>,
    thread: JoinHandle<Watched>,
}

impl Watch {
    /// To be called before the command starts. None, after a warning, if this system cannot watch.
    pub fn start(run: &RunId, gate: SocketAddr) -> Option<Self> {
        Self::try_start(run, gate).inspect_err(warn).ok()
    }

    fn try_start(run: &RunId, gate: SocketAddr) -> Result<Self> {
        let mut watcher = Watcher {
            processes: RunProcesses::before_start(run),
            gate,
            closings: Closings::subscribe(SAMPLE_INTERVAL)?,
            owners: HashMap::new(),
            missed: HashSet::new(),
            listening: HashSet::new(),
            found: BTreeSet::new(),
        };
        let earlier = diag::list()?.into_iter();
        watcher.owners = earlier.map(|each| (each.cookie, Owner::Other)).collect();
        watcher.catch_up()?;
        // What closed so far was not the command's.
        watcher.found.clear();
        let (running, is_running) = mpsc::channel();
        let thread = std::thread::Builder::new().name("watch".into());
        let thread = thread.spawn(move || watcher.into_found(&is_running))?;
        Ok(Self { running, thread })
    }

    pub fn finish(self) -> Option<Watched> {
        drop(self.running);
        self.thread.join().ok()
    }
}

fn warn(error: &anyhow::Error) {
    diagnostics::warn(format_args!(
        "cannot watch for connections that go around the gate: {error:#}"
    ));
}

enum Owner {
    /// A process of the run, with its program's name.
    Command(String),
    Other,
}

struct Watcher {
    processes: RunProcesses,
    gate: SocketAddr,
    closings: Closings,
    /// By the socket's cookie.
    owners: HashMap<u64, Owner>,
    /// Sockets that the last sample did not find among the run's. Each may have been closing just
    /// then, so it counts as another process's only if it is still open at the next.
    missed: HashSet<u64>,
    /// The ports that had a listener at the last sample.
    listening: HashSet<u16>,
    found: BTreeSet<(SocketAddr, String)>,
}

impl Watcher {
    /// What was found before an error still counts.
    fn into_found(mut self, is_running: &Receiver<()>) -> Watched {
        let is_complete = self.watch(is_running).inspect_err(warn).is_ok();
        let connection = |(to, program)| DirectConnection { to, program };
        Watched {
            connections: self.found.into_iter().map(connection).collect(),
            is_complete,
        }
    }

    fn watch(&mut self, is_running: &Receiver<()>) -> Result<()> {
        let mut has_ended = false;
        // It takes two samples to know another process's socket, so two follow the command's end.
        while !has_ended {
            has_ended = is_running.try_recv() != Err(TryRecvError::Empty);
            let started = Instant::now();
            self.sample()?;
            // On a machine with many sockets or processes, sampling takes a fifth of a core at most.
            self.receive_for(SAMPLE_INTERVAL.max(started.elapsed() * 4))?;
        }
        for socket in self.sample()? {
            self.record(&socket);
        }
        self.catch_up()?;
        ensure!(
            !self.closings.has_lost_some,
            "some closed faster than they could be read"
        );
        Ok(())
    }

    /// Finds the owners of new sockets, and returns the sockets that are open.
    fn sample(&mut self) -> Result<Vec<Socket>> {
        let open = diag::list()?;
        let listeners = open.iter().filter(|socket| socket.is_listening);
        self.listening = listeners.map(|socket| socket.local_port).collect();
        let missed = std::mem::take(&mut self.missed);
        let mut programs = None;
        for socket in &open {
            let is_known = self.owners.contains_key(&socket.cookie);
            if is_known || socket.inode == 0 || !self.is_outgoing(socket) {
                continue;
            }
            if missed.contains(&socket.cookie) {
                self.owners.insert(socket.cookie, Owner::Other);
                continue;
            }
            let programs = programs.get_or_insert_with(|| self.processes.sockets());
            if let Some(program) = programs.remove(&socket.inode) {
                self.owners.insert(socket.cookie, Owner::Command(program));
            } else {
                self.missed.insert(socket.cookie);
            }
        }
        Ok(open)
    }

    /// Whether the socket was opened towards something other than the gate, and not accepted.
    fn is_outgoing(&self, socket: &Socket) -> bool {
        socket.remote != self.gate && !self.listening.contains(&socket.local_port)
    }

    /// A connection that sent nothing, such as a check that a port is open, is left out.
    fn record(&mut self, socket: &Socket) {
        let program = match self.owners.get(&socket.cookie) {
            Some(Owner::Command(program)) => program,
            None if self.is_outgoing(socket) && !socket.is_a_gates => UNIDENTIFIED,
            _ => return,
        };
        if socket.has_sent_data {
            self.found.insert((socket.remote, program.to_owned()));
        }
    }

    /// Returns the cookie of the socket that closed, if one did.
    fn receive_closed(&mut self) -> Result<Option<u64>> {
        let Some(socket) = self.closings.receive()? else {
            return Ok(None);
        };
        self.record(&socket);
        self.owners.remove(&socket.cookie);
        Ok(Some(socket.cookie))
    }

    /// Reports come late, so this closes a socket of its own and reads up to the report of that.
    fn catch_up(&mut self) -> Result<()> {
        let flags = SocketFlags::CLOEXEC;
        let own = rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?;
        let cookie = sockopt::socket_cookie(&own)?;
        drop(own);
        let deadline = Instant::now() + REPORT_TIMEOUT;
        while self.receive_closed()? != Some(cookie) {
            ensure!(
                Instant::now() < deadline,
                "the kernel does not report closed sockets"
            );
        }
        // Each processor has its own queue of reports, so an earlier one may be just behind.
        self.receive_for(SAMPLE_INTERVAL * 2)
    }

    fn receive_for(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while Instant::now() < end {
            self.receive_closed()?;
        }
        Ok(())
    }
}
