//! The paths that lead to a file: through symbolic links, and through other mounts of its disk.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// A line of `/proc/self/mountinfo`.
pub(super) struct Mount {
    device: PathBuf,
    /// The part of the file system that is visible at `point`.
    root: PathBuf,
    point: PathBuf,
    kind: PathBuf,
}

impl Mount {
    pub fn parse_table(mountinfo: &[u8]) -> Vec<Self> {
        let parse = |line: &[u8]| {
            let mut fields = line.split(|byte| *byte == b' ').map(unescape);
            Some(Self {
                device: fields.nth(2)?,
                root: fields.next()?,
                point: fields.next()?,
                kind: fields.skip_while(|field| field != "-").nth(1)?,
            })
        };
        let lines = mountinfo.split(|byte| *byte == b'\n');
        lines.filter_map(parse).collect()
    }
}

/// The kernel writes a space, tab, newline or backslash as `\ooo`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |sum, digit| (sum << 3) | (digit & 7)));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

/// Every place where the canonical `path`, or a part of it, is visible. Includes `path`.
pub(super) fn aliases(path: &Path, table: &[Mount]) -> Vec<PathBuf> {
    let mut found = vec![path.to_owned()];
    let enclosing = table
        .iter()
        .filter_map(|mount| Some((mount, path.strip_prefix(&mount.point).ok()?)));
    // If several mounts share a point, the last is visible, and `max_by_key` returns the last.
    let Some((own, rest)) = enclosing.max_by_key(|(mount, _)| mount.point.as_os_str().len()) else {
        return found;
    };
    let on_disk = own.root.join(rest);
    for mount in table.iter().filter(|mount| mount.device == own.device) {
        if let Ok(rest) = on_disk.strip_prefix(&mount.root) {
            found.push(mount.point.join(rest).components().collect());
        } else if mount.root.starts_with(&on_disk) {
            found.push(mount.point.clone());
        }
    }
    found
}

/// Mounts of the host's processes and devices outside their usual places, as in a chroot.
pub(super) fn extra_system_mounts(table: &[Mount]) -> impl Iterator<Item = PathBuf> {
    let is_extra = |mount: &&Mount| {
        let usual = ["/proc", "/dev", "/sys"];
        matches!(
            mount.kind.to_str(),
            Some("proc" | "devtmpfs" | "devpts" | "sysfs")
        ) && !usual.iter().any(|place| mount.point.starts_with(place))
    };
    let extra = table.iter().filter(is_extra);
    extra.map(|mount| mount.point.clone())
}

/// Each folder and symbolic link that the kernel passes on its way to the absolute `path`.
pub(super) fn traversed(path: &Path) -> io::Result<Vec<PathBuf>> {
    // Fails on a loop of links, which would otherwise recurse without end.
    path.canonicalize()?;
    let mut steps = Vec::new();
    for ancestor in path.ancestors() {
        if let (Some(parent), Some(name)) = (ancestor.parent(), ancestor.file_name()) {
            let parent = parent.canonicalize()?;
            let step = parent.join(name);
            if let Ok(target) = step.read_link() {
                steps.extend(traversed(&parent.join(target))?);
            }
            steps.push(step);
        }
    }
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_found_under_every_mount_that_shows_it() {
        let table = Mount::parse_table(
            b"1 0 8:1 / / rw - ext4 /dev/a rw\n\
              2 1 8:2 /@home /home rw shared:1 - btrfs /dev/b rw\n\
              3 1 8:2 / /mnt/whole\\040disk rw - btrfs /dev/b rw\n\
              4 1 8:2 /@home/me/state/ca.key /srv/key rw - btrfs /dev/b rw\n\
              5 1 8:2 /@home/you /srv/you rw - btrfs /dev/b rw\n\
              6 1 0:5 / /jail/proc rw - proc proc rw\n",
        );
        let mut found = aliases(Path::new("/home/me/state"), &table);
        found.dedup();
        let expected = [
            "/home/me/state",
            "/mnt/whole disk/@home/me/state",
            "/srv/key",
        ];
        assert_eq!(found, expected.map(PathBuf::from));
        assert!(extra_system_mounts(&table).eq([PathBuf::from("/jail/proc")]));
    }
}
