//! The gate's side of a confinement.

mod channel;
mod filter;
mod helper;
mod hide;
mod mounts;
mod paths;
mod sockets;
mod sys;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::process::{Child, Command};

use crate::store::Location;
use crate::system::terminal::say;
use crate::system::{StateDir, create_private_dir};
use crate::upstream::RunNetwork;
use channel::Channel;

/// The helper's subcommand.
const HELPER: &str = "confined";

/// A confinement that this system has shown it can set up.
pub(crate) struct Confinement {
    state: StateDir,
    folders: Vec<PathBuf>,
    database: Option<PathBuf>,
}

impl Confinement {
    /// Does a dry run with no command, so that a failure comes before the ledger records the run
    /// as confined.
    pub fn prepare(state: &StateDir, store: Option<&str>) -> Result<Self> {
        create_private_dir(state.path())?;
        let mut folders = vec![state.path().to_owned()];
        // Made if it is missing, or the command could plant a token and rules for a later gate.
        let usual = StateDir::locate(None).map(|usual| usual.path().to_owned());
        folders.extend(usual.ok().filter(|path| create_private_dir(path).is_ok()));
        // A store on a server needs no hiding: there is no route to it.
        let database = match store {
            Some(_) => Location::of(state, store)?.file().map(Into::into),
            None => None,
        };
        let confinement = Self {
            state: state.clone(),
            folders,
            database,
        };
        let (mut helper, channel) = confinement.helper((Ipv4Addr::LOCALHOST, 0).into())?;
        let mut dry_run = helper.spawn().context("cannot start writegate again")?;
        drop(helper);
        let ready = channel.receive();
        dry_run.wait()?;
        ready?;
        if !sockets::landlock_covers_sockets() {
            say(format_args!(
                "writegate: this kernel cannot tell the command's Unix sockets from the host's \
                 (that needs Landlock ABI 9), so the command can open none; \
                 Chromium's headless shell needs none, but its full build does"
            ));
        }
        Ok(confinement)
    }

    /// Starts the program, arguments and variables of `command`, with `proxy` served inside, and
    /// lets `network` reach the servers that it starts.
    pub fn spawn(
        &self,
        command: &Command,
        proxy: SocketAddr,
        network: &RunNetwork,
    ) -> Result<Child> {
        let command = command.as_std();
        let (mut helper, channel) = self.helper(proxy)?;
        helper.arg("--").arg(command.get_program());
        helper.args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => helper.env(name, value),
                None => helper.env_remove(name),
            };
        }
        let child = Command::from(helper)
            .kill_on_drop(true)
            .spawn()
            .context("cannot start writegate again")?;
        let listener = std::net::TcpListener::from(channel.receive()?);
        let channel = Arc::new(Mutex::new(channel));
        let weak_channel = Arc::downgrade(&channel);
        network.confine(Arc::new(move |address: SocketAddr| {
            let channel = weak_channel.upgrade().ok_or(ErrorKind::NotConnected)?;
            let socket = channel.lock().ask_for_socket(address);
            let socket = socket.map_err(io::Error::other)?;
            Ok(TcpSocket::from_std_stream(socket.into()))
        }));
        listener.set_nonblocking(true)?;
        tokio::spawn(bridge(TcpListener::from_std(listener)?, proxy, channel));
        Ok(child)
    }

    /// Checks a file that the gate writes once the command has ended. The command cannot follow a
    /// link into what is hidden, but it can leave one there for the gate to follow.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let absolute = std::path::absolute(path)?;
        let real = absolute
            .ancestors()
            .find_map(|part| part.canonicalize().ok());
        let mut secrets = self.folders.clone();
        if let Some(database) = &self.database {
            secrets.extend(hide::store_files(database)?);
        }
        let is_hidden = (secrets.iter().flat_map(|secret| secret.canonicalize()))
            .any(|secret| real.as_ref().is_some_and(|real| real.starts_with(secret)));
        let dangles = path.is_symlink() && !path.exists();
        ensure!(
            !is_hidden && !dangles,
            "will not write {}: it leads to what was hidden from the command, or is a broken link",
            path.display()
        );
        Ok(())
    }

    fn helper(&self, proxy: SocketAddr) -> Result<(std::process::Command, Channel)> {
        let (ours, theirs) = Channel::pair()?;
        let mut helper = std::process::Command::new(std::env::current_exe()?);
        helper
            .arg("--state")
            .arg(self.state.path())
            .args([HELPER, "--proxy", &proxy.to_string()])
            .args(["--channel", &theirs.as_raw_fd().to_string()]);
        for folder in &self.folders {
            helper.arg("--folder").arg(folder);
        }
        if let Some(database) = &self.database {
            helper.arg("--database").arg(std::path::absolute(database)?);
        }
        sys::pass_descriptor(&mut helper, theirs);
        Ok((helper, ours))
    }
}

/// Relays each connection made inside to the proxy. Everything inside ends when `_channel` closes.
async fn bridge(inside: TcpListener, proxy: SocketAddr, _channel: Arc<Mutex<Channel>>) {
    loop {
        let Ok((mut client, _)) = inside.accept().await else {
            // Out of descriptors, most likely, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        tokio::spawn(async move {
            #[expect(clippy::disallowed_methods, reason = "dials the gate, not a site")]
            let mut gate = TcpStream::connect(proxy).await?;
            client.set_nodelay(true)?;
            gate.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut gate).await
        });
    }
}
