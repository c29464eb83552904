//! Socket files. A network namespace does not separate them, and no mount can hide one that
//! appears later in a shared folder, so Landlock judges each connection by who made the socket.

use std::env;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use anyhow::Result;
use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};

/// Which Unix sockets the command may be given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnixSockets {
    /// Any, because Landlock stops them from connecting to the host's.
    Any,
    /// Only connected pairs, which can reach nothing else.
    PairsOnly,
}

pub(super) fn landlock_covers_sockets() -> bool {
    strict_ruleset()
        .handle_access(AccessFs::ResolveUnix)
        .is_ok()
}

/// Limits the command to its own sockets and the display's. Also stops it from signalling
/// processes outside, since it shares a process group with the gate.
pub(super) fn apply_landlock() -> Result<UnixSockets> {
    if !landlock_covers_sockets() {
        if let Ok(ruleset) = strict_ruleset().scope(Scope::Signal) {
            ruleset.create()?.restrict_self()?;
        }
        return Ok(UnixSockets::PairsOnly);
    }
    let mut ruleset = strict_ruleset()
        .handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?
        .scope(Scope::Signal)?
        .create()?
        // Landlock forbids moving a file between folders unless a rule allows it.
        .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::Refer))?;
    for display in [x11(), wayland()].into_iter().flatten() {
        // Not through a link, which an earlier command could have aimed at another socket.
        if (display.symlink_metadata()).is_ok_and(|file| file.file_type().is_socket()) {
            let rule = PathBeneath::new(PathFd::new(display)?, AccessFs::ResolveUnix);
            ruleset = ruleset.add_rule(rule)?;
        }
    }
    ruleset.restrict_self()?;
    Ok(UnixSockets::Any)
}

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn x11() -> Option<PathBuf> {
    let display = env::var("DISPLAY").ok()?;
    let local = display.trim_start_matches("unix").strip_prefix(':')?;
    let number: u32 = local.split('.').next()?.parse().ok()?;
    Some(format!("/tmp/.X11-unix/X{number}").into())
}

fn wayland() -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os("XDG_RUNTIME_DIR").unwrap_or_default());
    Some(folder.join(env::var_os("WAYLAND_DISPLAY")?))
}
