//! Changes to the command's view of the files. It has no privilege to undo them, and the kernel
//! locks them together in any namespace that it makes for itself.

use std::ffi::CStr;
use std::fs;
use std::io::{stderr, stdin, stdout};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::CWD;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};

use super::sys::restrict_mount;

/// The devices that the command keeps. Disks and the user's other terminals are left out.
const DEVICES: [&str; 7] = ["null", "zero", "full", "random", "urandom", "tty", "dri"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Root may write these with no capability, and some make the kernel run a program outside.
const KERNEL_SETTINGS: [&str; 5] = [
    "/sys",
    "/proc/sys",
    "/proc/sysrq-trigger",
    "/proc/irq",
    "/proc/bus",
];
const NO_PROGRAMS: MountFlags = MountFlags::NOSUID.union(MountFlags::NOEXEC);

pub(super) fn make_private() -> Result<()> {
    let flags = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    Ok(mount_change("/", flags)?)
}

/// Mounts a folder or a symbolic link on itself.
pub(super) fn pin(path: &Path) -> Result<()> {
    attach(&copy_of(path)?, path)
}

/// Puts something that cannot be opened over a folder or file.
pub(super) fn mask(path: &Path) -> Result<()> {
    if path.is_dir() {
        return mount_new("tmpfs", path, MountFlags::RDONLY, c"mode=000");
    }
    let null = copy_of(Path::new("/dev/null"))?;
    restrict_mount(&null, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)?;
    attach(&null, path)
}

pub(super) fn replace_system_folders() -> Result<()> {
    replace_devices().context("cannot make a /dev of its own")?;
    mount_new("proc", Path::new("/proc"), MountFlags::NODEV, c"").context(
        "cannot mount a /proc of its own (a container must leave /proc unmasked; \
         in Docker, --security-opt systempaths=unconfined)",
    )?;
    for path in KERNEL_SETTINGS.map(Path::new) {
        if path.exists() {
            read_only_copy_of(path)
                .and_then(|copy| attach(&copy, path))
                .with_context(|| format!("cannot make {} read-only", path.display()))?;
        }
    }
    Ok(())
}

fn replace_devices() -> Result<()> {
    let dev = Path::new("/dev");
    let mut kept = Vec::new();
    for path in DEVICES.map(|name| dev.join(name)) {
        if path.exists() {
            kept.push((read_only_copy_of(&path)?, path.is_dir(), path));
        }
    }
    if let Ok(shared) = dev.join("shm").canonicalize() {
        kept.push((copy_of(&shared)?, true, dev.join("shm")));
    }
    // `ttyname` finds the caller's terminal under this name.
    if let Some(terminal) = terminal_path() {
        kept.push((read_only_copy_of(&terminal)?, false, dev.join("console")));
    }
    mount_new("tmpfs", dev, MountFlags::empty(), c"mode=755")?;
    for (copy, is_folder, path) in kept {
        if is_folder {
            fs::create_dir(&path)?;
        } else {
            fs::write(&path, "")?;
        }
        attach(&copy, &path)?;
    }
    for (link, target) in DEVICE_LINKS {
        symlink(target, link)?;
    }
    fs::create_dir(dev.join("pts"))?;
    let options = c"newinstance,ptmxmode=666,mode=620";
    mount_new("devpts", &dev.join("pts"), MountFlags::empty(), options)
}

fn terminal_path() -> Option<PathBuf> {
    let name = [stdin().as_fd(), stdout().as_fd(), stderr().as_fd()]
        .into_iter()
        .find_map(|stream| rustix::termios::ttyname(stream, Vec::new()).ok())?;
    Some(name.into_string().ok()?.into())
}

fn mount_new(kind: &str, path: &Path, flags: MountFlags, options: &CStr) -> Result<()> {
    Ok(mount(kind, path, kind, flags | NO_PROGRAMS, options)?)
}

fn copy_of(path: &Path) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(open_tree(CWD, path, flags)?)
}

fn read_only_copy_of(path: &Path) -> Result<OwnedFd> {
    let copy = copy_of(path)?;
    restrict_mount(&copy, MOUNT_ATTR_RDONLY)?;
    Ok(copy)
}

fn attach(copy: &OwnedFd, path: &Path) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
    Ok(move_mount(copy, "", CWD, path, flags)?)
}
