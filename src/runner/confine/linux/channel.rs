//! A socket pair between the gate and the confined processes. Its first message is the listener
//! that serves the proxy inside, or an error. After that the gate asks for unconnected sockets,
//! with which it reaches the command's own servers.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Result, bail, ensure};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, send, sendmsg, socket_with,
    socketpair,
};

pub(super) struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let kind = SocketType::SEQPACKET;
        let (ours, theirs) = socketpair(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
    }

    pub fn send_socket(&self, socket: impl AsFd) -> io::Result<()> {
        let descriptors = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let text = [IoSlice::new(b"ready")];
        sendmsg(&self.0, &text, &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub fn send_failure(&self, error: &anyhow::Error) -> io::Result<()> {
        let text = format!("{error:#}");
        send(&self.0, text.as_bytes(), SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub fn receive(&self) -> Result<OwnedFd> {
        let mut text = [0; 16 * 1024];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            let text = &mut [IoSliceMut::new(&mut text)];
            recvmsg(&self.0, text, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next()
            && let Some(socket) = descriptors.next()
        {
            return Ok(socket);
        }
        ensure!(
            received.bytes > 0,
            "cannot confine the command: the process that sets it up was ended"
        );
        bail!("{}", String::from_utf8_lossy(&text[..received.bytes]))
    }

    /// A socket inside the confinement that can connect to `address`.
    pub fn ask_for_socket(&mut self, address: SocketAddr) -> Result<OwnedFd> {
        send(&self.0, &[address.is_ipv6().into()], SendFlags::NOSIGNAL)?;
        self.receive()
    }

    /// Answers `ask_for_socket` until the gate has exited, however it ended.
    pub fn serve_sockets(&self) -> io::Result<()> {
        let mut is_ipv6 = [0];
        while retry_on_intr(|| rustix::io::read(&self.0, &mut is_ipv6))? > 0 {
            let family = match is_ipv6 {
                [0] => AddressFamily::INET,
                _ => AddressFamily::INET6,
            };
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            match socket_with(family, SocketType::STREAM, flags, None) {
                Ok(socket) => self.send_socket(socket)?,
                Err(error) => self.send_failure(&error.into())?,
            }
        }
        Ok(())
    }
}
