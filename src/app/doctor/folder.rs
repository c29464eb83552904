//! Checks the state folder and its disk.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, access, statvfs};

use super::Finding;
use super::Status::{Fail, Warn};
use crate::runner::shell_word;
use crate::system::{StateDir, is_disk_full};

pub(super) const ELSEWHERE: &str = "name another folder with --state DIR";
const LOW_MIB: u64 = 100;

pub(super) fn permissions(state: &StateDir) -> Finding {
    let path = state.path();
    let quoted = shell_word(path);
    let name = path.display();
    let Ok(folder) = path.metadata() else {
        return match can_be_made(path) {
            true => Finding::ok(format!("{name} will be made at the first start")),
            false => Fail.because(format!("{name} cannot be made"), ELSEWHERE),
        };
    };
    let user = rustix::process::geteuid().as_raw();
    if !folder.is_dir() {
        Fail.because(format!("{name} is not a folder"), ELSEWHERE)
    } else if folder.uid() != user {
        let found = format!("{name} belongs to user {}, who can approve", folder.uid());
        let mend = format!("run as that user, or: sudo chown -R {user} {quoted}");
        Fail.because(found, mend)
    } else if folder.mode() & 0o077 != 0 {
        let mode = folder.mode() & 0o777;
        let found = format!("{name} is open to other users (mode {mode:o})");
        Fail.because(found, format!("chmod 700 {quoted}"))
    } else if !is_writable_folder(path) {
        let mend = format!("chmod 700 {quoted}, and see that its disk is not read-only");
        Fail.because(format!("{name} cannot be written"), mend)
    } else {
        Finding::ok(format!("{name} is private"))
    }
}

/// Reports the most serious problem. `elsewhere` says how to choose another disk.
pub(super) fn disk(path: &Path, elsewhere: &str) -> Finding {
    let path = nearest_existing(path);
    let make_room = format!("make room, or {elsewhere}; a gate refuses writes on a full disk");
    let disk = statvfs(path);
    // A disk with no set size, such as ramfs, reports no blocks at all.
    let has_size = disk.as_ref().is_ok_and(|disk| disk.f_blocks > 0);
    let free = disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20);
    if (has_size && free == Ok(0)) || is_disk_full(path) {
        return Fail.because("the disk is full", make_room);
    }
    unsuitable_disk(path).unwrap_or_else(|| match free {
        Ok(free @ ..LOW_MIB) => Warn.because(format!("only {free} MiB are free"), make_room),
        Ok(free) => Finding::ok(format!("{free} MiB are free")),
        Err(error) => Fail.because(format!("cannot examine the disk: {error}"), elsewhere),
    })
}

pub(super) fn can_be_made(path: &Path) -> bool {
    is_writable_folder(nearest_existing(path))
}

fn nearest_existing(path: &Path) -> &Path {
    let exists = |part: &&Path| part.symlink_metadata().is_ok();
    path.ancestors().find(exists).unwrap_or(Path::new("."))
}

fn is_writable_folder(path: &Path) -> bool {
    path.is_dir() && access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

#[cfg(target_os = "linux")]
fn unsuitable_disk(path: &Path) -> Option<Finding> {
    let (status, kind) = match rustix::fs::statfs(path).ok()?.f_type as u32 {
        // The numbers are those of statfs(2).
        0x6969 => (Fail, "NFS, where locks cannot be relied on"),
        0x517b | 0xff53_4d42 | 0xfe53_4d42 => (Fail, "SMB, where locks cannot be relied on"),
        0x0102_1997 | 0x00c3_6400 | 0x5346_414f | 0x6b41_4653 => (
            Fail,
            "a network file system, where locks cannot be relied on",
        ),
        0x6573_5546 => (Warn, "FUSE, which may not be a local disk"),
        0x0102_1994 | 0x8584_58f6 => (Warn, "a disk in memory, which a restart empties"),
        _ => return None,
    };
    let found = format!("{} is on {kind}", path.display());
    Some(status.because(found, "keep it on a local disk"))
}

#[cfg(not(target_os = "linux"))]
fn unsuitable_disk(_: &Path) -> Option<Finding> {
    None
}
