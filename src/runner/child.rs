//! Runs a command as if it had been typed: same terminal, same process group, its own signals.

use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tokio::process::Child;
use tokio::sync::mpsc;

/// The signals that would end this process, caught so that the command can have them.
pub(crate) struct Signals(mpsc::UnboundedReceiver<Caught>);

struct Caught {
    signal: i32,
    /// A terminal signals the whole group, so the command has it already.
    from_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let mut signals =
            SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2])?;
        let (sender, caught) = mpsc::unbounded_channel();
        let listen = move || {
            for origin in &mut signals {
                let from_terminal =
                    origin.process.is_none() && matches!(origin.signal, SIGINT | SIGQUIT);
                sender
                    .send(Caught {
                        signal: origin.signal,
                        from_terminal,
                    })
                    .ok();
            }
        };
        std::thread::Builder::new()
            .name("signals".into())
            .spawn(listen)?;
        Ok(Self(caught))
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }

    /// The command's exit code as a shell gives it, and whether it was asked to stop.
    pub async fn wait_for(&mut self, mut child: Child) -> io::Result<(u8, bool)> {
        let mut asked_to_stop = false;
        loop {
            tokio::select! {
                biased;
                Some(caught) = self.0.recv() => {
                    asked_to_stop |= !matches!(caught.signal, SIGUSR1 | SIGUSR2);
                    let target = child.id().and_then(|id| Pid::from_raw(id as i32)).filter(|_| !caught.from_terminal);
                    if let Some((pid, signal)) = target.zip(Signal::from_named_raw(caught.signal)) {
                        kill_process(pid, signal).ok();
                    }
                }
                status = child.wait() => {
                    let status = status?;
                    return Ok((status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8, asked_to_stop));
                }
            }
        }
    }
}
