//! Opens a port in two steps, so that one that is taken fails a start before anything is made.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

/// Bound, and refusing connections until it listens.
pub(crate) struct Port {
    socket: TcpSocket,
    failure: String,
}

impl Port {
    /// `flag` is the one that chooses the address.
    pub fn reserve(address: SocketAddr, flag: &str) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()?
            } else {
                TcpSocket::new_v6()?
            };
            socket.set_reuseaddr(true)?;
            // Accepted connections inherit it.
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            std::io::Result::Ok(socket)
        };
        let failure = format!("cannot listen on {address}; choose another address with {flag}");
        let socket = bind().context(failure.clone())?;
        Ok(Self { socket, failure })
    }

    /// Fails if another socket that had reserved the same port listened first.
    pub fn listen(self) -> Result<TcpListener> {
        self.socket.listen(4096).context(self.failure)
    }
}
