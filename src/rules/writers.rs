//! Asks Linux whether any program has a file open for writing.
//!
//! A lease answers exactly, but only for a file's owner. A service's rules usually belong to root,
//! so for another's file the answer comes from the events in its folder.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};

/// NFS, CIFS and SMB2, which may refuse a lease though nobody writes.
const REMOTE_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
/// From `<fcntl.h>`. The `libc` crate lacks it.
const F_SETSIG: libc::c_int = 10;

#[derive(Default)]
pub(super) struct Writers {
    events: Option<OwnedFd>,
    /// By a folder's watch and a name in it: whether the file was written and not closed since.
    open: HashMap<(i32, OsString), bool>,
}

impl Writers {
    /// None if that is unknown.
    pub fn has_writer(&mut self, path: &Path) -> Option<bool> {
        by_lease(path).or_else(|| self.by_events(path))
    }

    /// The first call for a folder starts to watch it, and knows nothing yet.
    fn by_events(&mut self, path: &Path) -> Option<bool> {
        if self.events.is_none() {
            self.events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let events = self.events.as_ref()?;
        let file = path.canonicalize().ok()?;
        let wanted = WatchFlags::CREATE
            | WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::MOVE
            | WatchFlags::DELETE;
        let folder = inotify::add_watch(events, file.parent()?, wanted).ok()?;
        self.drain_events();
        let key = (folder, file.file_name()?.to_owned());
        self.open.get(&key).copied()
    }

    /// Reads the events so far. The kernel drops any that are left to pile up.
    pub fn drain_events(&mut self) {
        let Some(events) = &self.events else {
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            let happened = |flags| event.events().intersects(flags);
            let name = event.file_name().map(|name| name.to_bytes().to_vec());
            let key = (event.wd(), OsString::from_vec(name.unwrap_or_default()));
            if happened(ReadFlags::QUEUE_OVERFLOW) {
                self.open.clear();
            } else if happened(ReadFlags::MOVED_FROM | ReadFlags::DELETE) {
                self.open.remove(&key);
            } else {
                self.open
                    .insert(key, happened(ReadFlags::CREATE | ReadFlags::MODIFY));
            }
        }
    }
}

/// The kernel grants a read lease only while nobody has the file open for writing (fcntl(2)).
#[expect(unsafe_code, reason = "no crate in use wraps leases")]
fn by_lease(path: &Path) -> Option<bool> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if REMOTE_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(&file).ok()?.f_type as u32)) {
        return None;
    }
    let control = |command, argument: libc::c_int| {
        // SAFETY: the descriptor is open, and these commands take an integer and touch no memory.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    // A writer that comes during the lease signals its holder. SIGIO would end this process, while
    // SIGURG is ignored.
    control(F_SETSIG, libc::SIGURG).ok()?;
    match control(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(()) => control(libc::F_SETLEASE, libc::F_UNLCK)
            .ok()
            .map(|()| false),
        Err(error) => (error.kind() == io::ErrorKind::WouldBlock).then_some(true),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn events_show_a_writer_until_it_closes_the_file_or_another_is_renamed_over_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rules");
        let new = folder.path().join("new");
        fs::write(&path, "old").unwrap();
        let mut writers = Writers::default();
        assert_eq!(writers.by_events(&path), None);

        let mut writer = File::create(&path).unwrap();
        assert_eq!(writers.by_events(&path), Some(true));
        writer.write_all(b"half").unwrap();
        fs::read(&path).unwrap();
        assert_eq!(writers.by_events(&path), Some(true));
        drop(writer);
        assert_eq!(writers.by_events(&path), Some(false));

        fs::remove_file(&path).unwrap();
        let _stalled = File::create(&path).unwrap();
        assert_eq!(writers.by_events(&path), Some(true));
        fs::write(&new, "new").unwrap();
        fs::rename(&new, &path).unwrap();
        assert_eq!(writers.by_events(&path), Some(false));
    }
}
