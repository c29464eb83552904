//! Finds a run's processes, and the sockets that they have open, in `/proc`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::os::unix::fs::DirEntryExt;
use std::path::PathBuf;

use crate::model::RunId;
use crate::runner::environment::RUN;

struct Process {
    id: u32,
    parent: u32,
    name: String,
}

pub(super) struct RunProcesses {
    /// The run's variable, as it stands in a process's environment.
    variable: String,
    /// Never read, since a quicker search finds the owners of briefer connections.
    earlier: HashSet<Identity>,
}

/// A folder of `/proc` and its inode, which a later process with the same id does not share.
type Identity = (OsString, u64);

impl RunProcesses {
    pub fn before_start(run: &RunId) -> Self {
        Self {
            variable: format!("{RUN}={}", run.as_str()),
            earlier: entries("/proc").map(|folder| identity(&folder)).collect(),
        }
    }

    /// The name of the program that has each socket open, by the socket's inode.
    pub fn sockets(&self) -> HashMap<u32, String> {
        let mut sockets = HashMap::new();
        for process in self.find() {
            for descriptor in entries(&format!("/proc/{}/fd", process.id)) {
                if let Some(inode) = socket_inode(descriptor.path()) {
                    sockets.insert(inode, process.name.clone());
                }
            }
        }
        sockets
    }

    /// This process's descendants. An orphan has another parent, so it is known by the run's variable.
    fn find(&self) -> Vec<Process> {
        let later = entries("/proc").filter(|folder| !self.earlier.contains(&identity(folder)));
        let later = later.filter_map(|folder| read_process(folder.path()));
        let (mut found, mut others): (Vec<_>, Vec<_>) = later.partition(|it| self.has_variable(it));
        loop {
            let mut parents: HashSet<_> = found.iter().map(|process| process.id).collect();
            parents.insert(std::process::id());
            let before = found.len();
            found.extend(others.extract_if(.., |process| parents.contains(&process.parent)));
            if found.len() == before {
                return found;
            }
        }
    }

    fn has_variable(&self, process: &Process) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", process.id)).unwrap_or_default();
        let mut variables = environment.split(|byte| *byte == 0);
        variables.any(|each| each == self.variable.as_bytes())
    }
}

fn identity(folder: &DirEntry) -> Identity {
    (folder.file_name(), folder.ino())
}

/// Nothing for a process that has ended, or that is another user's.
fn entries(folder: &str) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn read_process(folder: PathBuf) -> Option<Process> {
    let id = folder.file_name()?.to_str()?.parse().ok()?;
    // The file starts with `id (name) state parent`, and a name can hold any byte.
    let stat = fs::read(folder.join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some(Process {
        id,
        parent: rest.split_whitespace().nth(1)?.parse().ok()?,
        name: name.into(),
    })
}

fn socket_inode(descriptor: PathBuf) -> Option<u32> {
    let target = fs::read_link(descriptor).ok()?;
    let inode = target.to_str()?.strip_prefix("socket:[")?;
    inode.strip_suffix(']')?.parse().ok()
}
