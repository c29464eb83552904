//! Records what a person did, whether or not a gate is running.

use anyhow::Result;

use super::{Batch, Signer};
use crate::model::{Action, ChainHead, Record, RunId, Start};
use crate::store::Store;

/// Runs `work` and records the actions that it lists, in one transaction. Only a gate may add to its
/// own chain, and none may be running, so the actions get a run of their own that closes at once.
pub(crate) fn with_actions<T>(
    store: &Store,
    signer: &Signer,
    work: impl FnOnce(&mut Vec<Action>) -> Result<T>,
) -> Result<T> {
    store.transaction(|store| {
        let mut actions = Vec::new();
        let result = work(&mut actions)?;
        if !actions.is_empty() {
            add_run(store, signer, actions)?;
        }
        Ok(result)
    })
}

fn add_run(store: &Store, signer: &Signer, actions: Vec<Action>) -> Result<()> {
    let run = RunId::random();
    let start = Start {
        version: env!("CARGO_PKG_VERSION").into(),
        listen: String::new(),
        admin: String::new(),
        read_only: false,
        task: None,
        confined: false,
        actions_only: true,
        key: signer.public_key(),
        previous: store.last_run()?,
    };
    store.expect_entries()?;
    let mut batch = Batch::after(ChainHead::default(), store, &run, signer);
    store.add_run(&run, &start, batch.now)?;
    // The three parts are signed apart, so that pruning can remove the actions and keep the ends.
    batch.append(Record::Start(start))?;
    batch.write()?;
    for action in actions {
        batch.append(Record::Action(action))?;
    }
    batch.write()?;
    batch.append(Record::Close)?;
    batch.write()?;
    store.end_run(&run, batch.now)
}
