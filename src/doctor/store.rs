//! The store.

use anyhow::Result;

use super::Status::Fail;
use super::{Finding, folder};
use crate::state::StateDir;
use crate::store::{Location, Store};

pub(crate) fn store(state: &StateDir, url: Option<&str>) -> Finding {
    let location = match Location::of(state, url) {
        Ok(location) => location,
        Err(error) => {
            return Fail.because(format!("{error:#}"), "correct --store or WRITEGATE_STORE");
        }
    };
    let Some(file) = location.file() else {
        let mend =
            "see that the server runs, and check the host, user, password and sslmode in --store";
        return open(state, url).unwrap_or_else(|error| Fail.because(format!("{error:#}"), mend));
    };
    let name = file.display();
    let found = if file.metadata().is_ok_and(|file| file.len() > 0) {
        let mend = "see that this user can write the file and its folder; if it is damaged, \
                    restore it or move it aside";
        open(state, url).unwrap_or_else(|error| Fail.because(format!("{error:#}"), mend))
    } else if file.is_file() || folder::can_be_made(file) {
        Finding::ok(format!("{name} will be made at the first start"))
    } else {
        Fail.because(
            format!("{name} cannot be made"),
            "name another file with --store sqlite:PATH",
        )
    };
    // The disk of the state folder has a check of its own.
    match url {
        Some(_) if found.status != Fail => {
            folder::unfit_disk(folder::nearest(file)).unwrap_or(found)
        }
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
