//! Linux's socket diagnostics, as `ss` uses them: the TCP sockets of this network namespace, and a
//! report of each one that closes. The layouts are those of `linux/inet_diag.h` and `linux/tcp.h`.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::netlink::{SOCK_DIAG, SocketAddrNetlink};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::upstream::gate_mark;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// The multicast groups that report closed TCP sockets, for IPv4 and IPv6.
const CLOSED_GROUPS: u32 = 0b101;
/// The attribute that holds a `tcp_info`.
const INET_DIAG_INFO: u16 = 2;
const TCP_TIME_WAIT: u8 = 6;
const TCP_LISTEN: u8 = 10;
const HEADER_SIZE: usize = 16;
const INET_DIAG_MSG_SIZE: usize = 72;
/// The kernel fills no datagram beyond this.
const MAX_DATAGRAM: usize = 32 * 1024;

pub(super) struct Socket {
    /// Unique until the machine restarts.
    pub cookie: u64,
    /// 0 once no process has the socket open.
    pub inode: u32,
    pub local_port: u16,
    pub remote: SocketAddr,
    pub is_listening: bool,
    pub has_sent_data: bool,
    pub is_a_gates: bool,
}

fn open() -> io::Result<OwnedFd> {
    let family = AddressFamily::NETLINK;
    let flags = SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(family, SocketType::RAW, flags, Some(SOCK_DIAG))?;
    Ok(socket)
}

/// Every TCP socket that has not closed.
pub(super) fn list() -> io::Result<Vec<Socket>> {
    let netlink = open()?;
    let mut sockets = Vec::new();
    let mut datagram = [0; MAX_DATAGRAM];
    for family in [libc::AF_INET, libc::AF_INET6] {
        rustix::net::send(&netlink, &list_request(family as u8), SendFlags::empty())?;
        loop {
            let (size, _) =
                retry_on_intr(|| rustix::net::recv(&netlink, &mut datagram, RecvFlags::empty()))?;
            if !parse_datagram(&datagram[..size], &mut sockets) {
                break;
            }
        }
    }
    Ok(sockets)
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn list_request(family: u8) -> [u8; 72] {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let states = !(1u32 << TCP_TIME_WAIT);
    let mut request = [0; 72];
    request[..4].copy_from_slice(&72u32.to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&flags.to_ne_bytes());
    request[16] = family;
    request[17] = libc::IPPROTO_TCP as u8;
    request[18] = 1 << (INET_DIAG_INFO - 1);
    request[20..24].copy_from_slice(&states.to_ne_bytes());
    request
}

/// A subscription to the reports of closed sockets.
pub(super) struct Closings {
    netlink: OwnedFd,
    /// Whether reports came faster than they were read.
    pub has_lost_some: bool,
}

impl Closings {
    pub fn subscribe(wait: Duration) -> io::Result<Self> {
        let netlink = open()?;
        sockopt::set_socket_recv_buffer_size(&netlink, 8 << 20)?;
        sockopt::set_socket_timeout(&netlink, Timeout::Recv, Some(wait))?;
        rustix::net::bind(&netlink, &SocketAddrNetlink::new(0, CLOSED_GROUPS))?;
        Ok(Self {
            netlink,
            has_lost_some: false,
        })
    }

    /// The next socket to close, or None if none did within the wait.
    pub fn receive(&mut self) -> io::Result<Option<Socket>> {
        let mut datagram = [0; 2048];
        match rustix::net::recv(&self.netlink, &mut datagram, RecvFlags::empty()) {
            Ok((size, _)) => return Ok(datagram[..size].get(HEADER_SIZE..).and_then(parse_socket)),
            Err(Errno::NOBUFS) => self.has_lost_some = true,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(None)
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Adds the datagram's sockets, and returns whether the list goes on in another.
fn parse_datagram(mut datagram: &[u8], sockets: &mut Vec<Socket>) -> bool {
    while let Some(size) = field(datagram, 0).map(u32::from_ne_bytes) {
        let size = size as usize;
        let kind = field(datagram, 4).map(u16::from_ne_bytes);
        let (Some(SOCK_DIAG_BY_FAMILY), Some(message)) = (kind, datagram.get(HEADER_SIZE..size))
        else {
            return false;
        };
        sockets.extend(parse_socket(message));
        datagram = datagram.get(size.next_multiple_of(4)..).unwrap_or_default();
    }
    true
}

/// Reads an `inet_diag_msg` and the attributes after it.
fn parse_socket(message: &[u8]) -> Option<Socket> {
    let [family, state] = field(message, 0)?;
    let remote_ip = match i32::from(family) {
        libc::AF_INET => IpAddr::from(field::<4>(message, 24)?),
        _ => IpAddr::from(field::<16>(message, 24)?).to_canonical(),
    };
    let remote_port = u16::from_be_bytes(field(message, 6)?);
    let cookie_low = u32::from_ne_bytes(field(message, 44)?);
    let cookie_high = u32::from_ne_bytes(field(message, 48)?);
    let info = tcp_info(message.get(INET_DIAG_MSG_SIZE..)?)?;
    let max_pacing_rate = u64::from_ne_bytes(field(info, 112)?);
    let data_segments_out = u32::from_ne_bytes(field(info, 156)?);
    Some(Socket {
        cookie: (u64::from(cookie_high) << 32) | u64::from(cookie_low),
        inode: u32::from_ne_bytes(field(message, 68)?),
        local_port: u16::from_be_bytes(field(message, 4)?),
        remote: SocketAddr::new(remote_ip, remote_port),
        is_listening: state == TCP_LISTEN,
        has_sent_data: data_segments_out > 0,
        is_a_gates: max_pacing_rate == gate_mark::MAX_PACING_RATE,
    })
}

fn tcp_info(mut attributes: &[u8]) -> Option<&[u8]> {
    loop {
        let size = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
        let value = attributes.get(4..size)?;
        if u16::from_ne_bytes(field(attributes, 2)?) == INET_DIAG_INFO {
            return Some(value);
        }
        attributes = attributes.get(size.next_multiple_of(4)..)?;
    }
}
