//! Disconnects clients that stop reading or vanish. hudsucker does not expose their sockets, so
//! this sets kernel options on the listener, which each connection inherits.

use std::io;
use std::time::Duration;

use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepidle, set_tcp_user_timeout};
use tokio::net::TcpListener;

use crate::system::limits::Timeout;

const PROBE_AFTER: Duration = Duration::from_secs(45);

pub(super) fn end_after(Timeout(stall): Timeout, listener: &TcpListener) -> io::Result<()> {
    set_socket_keepalive(listener, true)?;
    set_tcp_keepidle(listener, PROBE_AFTER)?;
    Ok(set_tcp_user_timeout(listener, stall.as_millis() as u32)?)
}
