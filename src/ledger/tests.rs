use rusqlite::Connection;

use super::Ledger;
use crate::model::{Entry, Record, Start};
use crate::store::Store;
use crate::system::StateDir;

/// As docs/limits.md states it.
const MOST_QUEUED: usize = 50_000;

#[tokio::test]
async fn entries_that_overflow_while_the_store_is_locked_are_counted_as_lost() {
    let folder = tempfile::tempdir().unwrap();
    let state = StateDir::locate(Some(folder.path())).unwrap();
    let signer = super::Signer::ephemeral();
    let start = Start {
        actions_only: false,
        ..Start::of_actions(signer.public_key(), None)
    };
    let ledger = Ledger::start(Store::open(&state, None).unwrap(), &state, signer, start).unwrap();
    let other = Connection::open(state.join("ledger.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    // Any record will do, and this is the smallest.
    for _ in 0..MOST_QUEUED + 7 {
        ledger.append_lossy(Record::Close);
    }
    other.execute_batch("COMMIT").unwrap();
    ledger.commit(|_| Ok(())).await.unwrap();

    let mut kept = 0;
    let mut lost = 0;
    let mut bodies = other.prepare("SELECT body FROM entries").unwrap();
    for body in bodies.query_map([], |row| row.get::<_, String>(0)).unwrap() {
        let entry: Entry = serde_json::from_str(&body.unwrap()).unwrap();
        match entry.record {
            Record::Close => kept += 1,
            Record::Lost { count } => lost += count,
            _ => {}
        }
    }
    assert_eq!((kept, lost), (MOST_QUEUED, 7));
}
