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
    /// Any: Landlock keeps them from the host's.
    Any,
    /// Only connected pairs, which can reach nothing else.
    PairsOnly,
}

pub(super) fn can_tell_apart() -> bool {
    strict().handle_access(AccessFs::ResolveUnix).is_ok()
}

/// Also keeps signals inside, since the command shares a process group with the gate.
pub(super) fn keep_to_own() -> Result<UnixSockets> {
    if !can_tell_apart() {
        if let Ok(ruleset) = strict().scope(Scope::Signal) {
            ruleset.create()?.restrict_self()?;
        }
        return Ok(UnixSockets::PairsOnly);
    }
    let mut ruleset = strict()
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

fn strict() -> Ruleset {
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
