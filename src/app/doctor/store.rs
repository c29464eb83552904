//! Checks that the store opens and can be written.

use anyhow::Result;

use super::Status::{self, Fail};
use super::{Finding, folder};
use crate::store::{Location, Store};
use crate::system::StateDir;

pub(super) fn store(state: &StateDir, url: Option<&str>) -> Finding {
    let location = match Location::of(state, url) {
        Ok(location) => location,
        Err(error) => {
            return Fail.because(error, "correct --store or WRITEGATE_STORE");
        }
    };
    let Some(file) = location.file() else {
        let mend =
            "see that the server runs, and check the host, user, password and sslmode in --store";
        return open(state, url).unwrap_or_else(|error| Fail.because(error, mend));
    };
    let name = file.display();
    let elsewhere = "name another file with --store sqlite:PATH";
    let disk = folder::disk(file.parent().unwrap_or(file), elsewhere);
    let found = if file.metadata().is_ok_and(|file| file.len() > 0) {
        let mend = "see that this user can write the file and its folder; if it is damaged, \
                    restore it or move it aside";
        open(state, url).unwrap_or_else(|error| Fail.because(error, mend))
    } else if file.is_file() || folder::can_be_made(file) {
        Finding::ok(format!("{name} will be made at the first start"))
    } else {
        Fail.because(format!("{name} cannot be made"), elsewhere)
    };
    match (disk.status, found.status) {
        // A bad disk is the cause, and a store that cannot be opened is only its effect.
        (Fail, Fail) => disk,
        // The disk of the state folder has a check of its own.
        (Fail | Status::Warn, Status::Ok) if url.is_some() => disk,
        _ => found,
    }
}

fn open(state: &StateDir, url: Option<&str>) -> Result<Finding> {
    let store = Store::open(state, url)?;
    store.check_writable()?;
    let gates = store.live_runs()?;
    Ok(Finding::ok(format!(
        "it answers; gates running on it: {}",
        gates.len()
    )))
}
