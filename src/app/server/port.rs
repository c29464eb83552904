//! Opens a port in two steps, so that a start fails on a taken port before it creates any file.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

/// Port 0 stands for a free one.
pub(crate) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Bound, and refusing connections until it listens.
pub(crate) struct Port {
    socket: TcpSocket,
    failure: String,
}

impl Port {
    /// `flag` is named in the error.
    pub fn reserve(address: SocketAddr, flag: &str) -> Result<Self> {
        let bind = || {
            let socket = match address {
                SocketAddr::V4(_) => TcpSocket::new_v4()?,
                SocketAddr::V6(_) => TcpSocket::new_v6()?,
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
