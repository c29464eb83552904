//! A socket pair between the gate and the confined processes. It carries one message: the listener
//! that serves the proxy inside, or an error.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Result, bail, ensure};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, send, sendmsg, socketpair,
};

pub(super) struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let kind = SocketType::SEQPACKET;
        let (ours, theirs) = socketpair(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
    }

    pub fn send_listener(&self, listener: TcpListener) -> io::Result<()> {
        let descriptors = [listener.as_fd()];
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

    pub fn receive(&self) -> Result<TcpListener> {
        let mut text = [0; 16 * 1024];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            let text = &mut [IoSliceMut::new(&mut text)];
            recvmsg(&self.0, text, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next()
            && let Some(listener) = descriptors.next()
        {
            return Ok(listener.into());
        }
        ensure!(
            received.bytes > 0,
            "cannot confine the command: the process that sets it up was ended"
        );
        bail!("{}", String::from_utf8_lossy(&text[..received.bytes]))
    }

    /// Returns when the gate has exited, however it ended.
    pub fn until_closed(&self) {
        retry_on_intr(|| rustix::io::read(&self.0, &mut [0])).ok();
    }
}
