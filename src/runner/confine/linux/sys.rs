//! The calls that have no safe wrapper.

#![expect(unsafe_code, reason = "each block says why it is sound")]

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;
use rustix::thread::{UnshareFlags, unshare_unsafe};

fn checked(result: impl Into<i64>) -> io::Result<()> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Leaves `descriptor` open in this command, and in no other that the gate starts.
pub(super) fn pass_descriptor(command: &mut Command, descriptor: OwnedFd) {
    // SAFETY: between fork and exec the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&descriptor, FdFlags::empty())?)) };
}

/// Takes the passed descriptor, and closes every other but the standard three. To be called
/// before this process opens anything.
pub(super) fn inherit_only(kept: RawFd) -> io::Result<OwnedFd> {
    const FIRST: RawFd = 3;
    // SAFETY: nothing in this process owns a descriptor from `FIRST` up, and once `dup2` has
    // succeeded `FIRST` is open.
    let descriptor = unsafe {
        checked(libc::dup2(kept, FIRST))?;
        checked(libc::syscall(libc::SYS_close_range, FIRST + 1, u32::MAX, 0))?;
        OwnedFd::from_raw_fd(FIRST)
    };
    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
    Ok(descriptor)
}

pub(super) fn unshare() -> io::Result<()> {
    let namespaces = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWIPC;
    // SAFETY: only unsharing the table of descriptors is unsound, and that is not asked for.
    Ok(unsafe { unshare_unsafe(namespaces) }?)
}

/// The child's id in the parent, and `None` in the child. To be called straight after [`unshare`].
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the kernel gives a user namespace only to a process with one thread.
    let child = unsafe { libc::fork() };
    checked(child)?;
    Ok(Pid::from_raw(child))
}

/// Sets `MOUNT_ATTR_*` flags on a mount and all below it.
pub(super) fn restrict_mount(mount: &OwnedFd, attributes: u64) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers outlive the call, and the size is that of `change`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    })
}

pub(super) fn bring_up_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeros is a valid `ifreq`, which is what this request reads.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })
}
