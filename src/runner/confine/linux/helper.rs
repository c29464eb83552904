//! The two processes between the gate and the command: one outside the PID namespace, and its
//! child, which is process 1 inside.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::channel::Channel;
use super::{filter, hide, mounts, sockets, sys};
use crate::runner::confine::Helper;
use crate::runner::signals::FORWARDED;

const FAILED: &str = "cannot confine the command";
/// The user id that root gets inside, since Chromium refuses to keep its sandbox as user 0.
const ROOT_INSIDE: u32 = 1000;
/// Settings that forbid user namespaces: the name, the value that forbids, and one that allows.
const SYSCTLS: [(&str, &str, &str); 3] = [
    ("user.max_user_namespaces", "0", "15000"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
];

impl Helper {
    pub fn run(self) -> Result<ExitCode> {
        let channel = Channel(sys::inherit_only(self.channel).context(FAILED)?);
        let (child, signals) = match self.start(&channel) {
            Ok(Some(started)) => started,
            Ok(None) => return Ok(ExitCode::SUCCESS),
            Err(error) => {
                channel.send_failure(&error)?;
                return Ok(ExitCode::from(2));
            }
        };
        if process::getpid().is_init() {
            std::thread::Builder::new().spawn(move || {
                channel.serve_sockets().ok();
                // When process 1 ends, the kernel kills everything else in its namespace.
                std::process::exit(128 + Signal::KILL.as_raw());
            })?;
        } else {
            drop(channel);
        }
        supervise(child, signals).map(ExitCode::from)
    }

    /// Returns in both processes, each with the child that it is to watch.
    fn start(&self, channel: &Channel) -> Result<Option<(Pid, Signals)>> {
        let advice = advice();
        enter_namespaces()
            .with_context(|| format!("{FAILED}: this system forbids user namespaces ({advice})"))?;
        if let Some(init) = sys::fork().context(FAILED)? {
            leave_process_group();
            return Ok(Some((init, catch_signals()?)));
        }
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        let listener = self.isolate().context(FAILED)?;
        let signals = catch_signals()?;
        let command = self.command.split_first().map(|(program, arguments)| {
            Command::new(program)
                .args(arguments)
                .spawn()
                .with_context(|| format!("cannot run {}", program.display()))
        });
        let command = command.transpose()?;
        leave_process_group();
        channel.send_socket(listener)?;
        Ok(command.map(|command| (Pid::from_child(&command), signals)))
    }

    /// Sets up the confinement in process 1, and returns the listener for the proxy inside it.
    fn isolate(&self) -> Result<TcpListener> {
        hide::hide(&self.folders, self.database.as_deref())?;
        mounts::replace_system_folders()?;
        hide::enter_working_folder()?;
        sys::bring_up_loopback().context("cannot bring up the loopback interface")?;
        let listener = TcpListener::bind(self.proxy)
            .with_context(|| format!("cannot listen on {} inside", self.proxy))?;
        rustix::net::listen(&listener, 4096)?;
        drop_privileges().context("cannot drop privileges")?;
        let unix_sockets = sockets::apply_landlock().context("cannot apply Landlock")?;
        filter::apply(unix_sockets).context("cannot filter system calls with seccomp")?;
        Ok(listener)
    }
}

fn catch_signals() -> std::io::Result<Signals> {
    Signals::new(FORWARDED.iter().chain(&[SIGCHLD]))
}

fn enter_namespaces() -> Result<()> {
    let user = process::geteuid().as_raw();
    let group = process::getegid().as_raw();
    let map = |id| format!("{} {id} 1", if id == 0 { ROOT_INSIDE } else { id });
    sys::unshare()?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", map(user))?;
    fs::write("/proc/self/gid_map", map(group))?;
    // AppArmor can grant the namespace and deny its use, which makes this call fail.
    mounts::make_private()
}

/// How to allow user namespaces. Call it before making one, which has settings of its own.
fn advice() -> String {
    let forbids = |(name, value, _): &&(&str, &str, &str)| {
        fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")))
            .is_ok_and(|set| set.trim() == *value)
    };
    match SYSCTLS.iter().find(forbids) {
        Some((name, _, allowing)) => format!("allow them with `sudo sysctl {name}={allowing}`"),
        None => "in a container, its seccomp and AppArmor profiles must allow them".into(),
    }
}

fn drop_privileges() -> Result<()> {
    thread::set_no_new_privs(true)?;
    // Keeps the command from tracing process 1 or borrowing its descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    Ok(thread::set_capabilities(None, sets)?)
}

/// The command stays in the caller's group. What is sent to that group, as by Ctrl-C, reaches it
/// directly, and must not be forwarded as well.
fn leave_process_group() {
    process::setsid().ok();
}

/// Forwards signals and reaps orphans until `child` ends. Gives its exit code as a shell would.
fn supervise(child: Pid, mut signals: Signals) -> Result<u8> {
    loop {
        while let Some((ended, status)) = process::wait(WaitOptions::NOHANG)? {
            if ended == child {
                let by_signal = 128 + status.terminating_signal().unwrap_or(0);
                return Ok(status.exit_status().unwrap_or(by_signal) as u8);
            }
        }
        let forwarded = signals.wait().filter(|signal| *signal != SIGCHLD);
        for signal in forwarded.filter_map(Signal::from_named_raw) {
            process::kill_process(child, signal).ok();
        }
    }
}
