//! What is different about dialling for `writegate run`. A confined command has a loopback
//! interface of its own, and an unconfined one is watched for connections that are not the gate's.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};

/// Makes a socket inside the confinement, of the family that the address needs. It may block.
type MakeSocket = dyn Fn(SocketAddr) -> io::Result<TcpSocket> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Inside,
    Host,
}

#[derive(Default)]
pub(crate) struct RunNetwork {
    inside: OnceLock<Arc<MakeSocket>>,
    /// A loopback port stays with the side that first answered on it. Otherwise the command could
    /// serve the gate a false page of a site on the host, and then let its write go to the real one.
    sides: Mutex<HashMap<u16, Side>>,
}

impl RunNetwork {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub fn confine(&self, make_socket: Arc<MakeSocket>) {
        self.inside.get_or_init(|| make_socket);
    }

    /// Connects to the confined command's own server if it has one there, and otherwise by `on_host`.
    pub(super) async fn connect(
        &self,
        addresses: &[SocketAddr],
        on_host: impl Future<Output = Result<TcpStream, String>>,
    ) -> Result<TcpStream, String> {
        let local: Vec<_> = addresses.iter().copied().filter(is_local).collect();
        let (Some(make_socket), Some(first)) = (self.inside.get(), local.first()) else {
            return on_host.await;
        };
        let port = first.port();
        let known = self.sides.lock().get(&port).copied();
        let (side, stream) = match known {
            Some(Side::Host) => (Side::Host, on_host.await?),
            _ => match connect_inside(make_socket, &local).await {
                Ok(stream) => (Side::Inside, stream),
                Err(error) if known.is_some() => return Err(error.to_string()),
                Err(_) => (Side::Host, on_host.await?),
            },
        };
        if *self.sides.lock().entry(port).or_insert(side) != side {
            return Err("the confined command and the host both listen on this port".into());
        }
        Ok(stream)
    }
}

fn is_local(address: &SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

async fn connect_inside(
    make_socket: &Arc<MakeSocket>,
    addresses: &[SocketAddr],
) -> io::Result<TcpStream> {
    let mut failure = io::ErrorKind::NotFound.into();
    for &address in addresses {
        let make_socket = Arc::clone(make_socket);
        let attempt = async {
            let socket = tokio::task::spawn_blocking(move || make_socket(address)).await??;
            socket.set_nodelay(true)?;
            #[expect(clippy::disallowed_methods, reason = "the dialer checked the address")]
            let connecting = socket.connect(address);
            connecting.await
        };
        match attempt.await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
