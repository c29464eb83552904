//! Forwards signals to a command, which shares this process's terminal and process group.

use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;
use tokio::process::Child;
use tokio::sync::mpsc;

/// The signals that would otherwise end this process.
pub(super) const FORWARDED: [i32; 6] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2];

pub(crate) struct Signals {
    caught: mpsc::UnboundedReceiver<Origin>,
    pub asked_to_stop: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let mut signals = SignalsInfo::<WithOrigin>::new(FORWARDED)?;
        let (sender, caught) = mpsc::unbounded_channel();
        let thread = std::thread::Builder::new().name("signals".into());
        thread.spawn(move || {
            signals
                .forever()
                .for_each(|signal| drop(sender.send(signal)))
        })?;
        Ok(Self {
            caught,
            asked_to_stop: false,
        })
    }

    pub async fn next(&mut self) {
        self.caught.recv().await;
    }

    /// Forwards signals until the command ends, and returns its exit code as a shell would.
    pub async fn forward_to(&mut self, mut child: Child) -> io::Result<u8> {
        let status = loop {
            let caught = tokio::select! {
                biased;
                Some(caught) = self.caught.recv() => caught,
                status = child.wait() => break status?,
            };
            self.asked_to_stop |= !matches!(caught.signal, SIGUSR1 | SIGUSR2);
            // A terminal signals the whole process group, so the command has that signal already.
            let from_terminal =
                caught.process.is_none() && matches!(caught.signal, SIGINT | SIGQUIT);
            if !from_terminal
                && let Some(signal) = Signal::from_named_raw(caught.signal)
                && let Some(pid) = pid_of(&child)
            {
                kill_process(pid, signal).ok();
            }
        };
        let by_signal = 128 + status.signal().unwrap_or(0);
        Ok(status.code().unwrap_or(by_signal) as u8)
    }
}

/// None once the child has been waited for.
pub(crate) fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}
