//! Prints the entries that a search finds, once or as they are made.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::formats::{Format, Line};
use crate::model::{Entry, Outcome, Record};
use crate::store::{Search, Store};

const WAIT_FOR_OUTCOME: Duration = Duration::from_secs(2);
const PAGE: u32 = 1000;
const POLL: Duration = Duration::from_millis(200);

/// With `follow`, it returns only with an error.
pub(crate) fn print(
    store: &Store,
    mut search: Search,
    format: Format,
    follow: bool,
    mut out: impl Write,
) -> Result<()> {
    out.write_all(format.opening().as_bytes())?;
    let mut is_first = true;
    loop {
        if follow {
            search.before = Some(store.settled()? + 1);
        }
        let page = store.entries(&search, PAGE)?;
        let mut caught_up = page.len() < PAGE as usize;
        // What did not match need not be read again.
        let mut searched_to = search.before.filter(|_| caught_up).map(|end| end - 1);
        for (id, mut entry) in page {
            if follow && !search.everything && may_get_outcome_soon(&entry) {
                caught_up = true;
                searched_to = None;
                break;
            }
            if search.latest {
                store.add_failure(&mut entry)?;
            }
            if let Some(text) = format.entry(&Line { id, entry }, is_first)? {
                out.write_all(text.as_bytes())?;
                is_first = false;
            }
            search.after = Some(id);
        }
        search.after = search.after.max(searched_to);
        if caught_up && !follow {
            out.write_all(format.closing().as_bytes())?;
            return Ok(out.flush()?);
        }
        if caught_up {
            out.flush()?;
            std::thread::sleep(POLL);
        }
    }
}

/// Waiting for the outcome of a recent send lets the request print as one line.
fn may_get_outcome_soon(entry: &Entry) -> bool {
    let is_recent = Timestamp::now().duration_since(entry.ts).unsigned_abs() < WAIT_FOR_OUTCOME;
    is_recent
        && matches!(&entry.record, Record::Request { event, .. } if event.outcome == Outcome::Sending)
}
