//! Records what a person did, whether or not a gate is running.

use anyhow::Result;

use super::{Batch, Signer};
use crate::model::{
    Action, ActionEvent, ChainHead, HoldId, NoteKind, Record, RevealTarget, RunId, Start, Task,
    TaskId,
};
use crate::redact;
use crate::store::{NotChanged, NotDecided, Store, TaskCommand};

/// Runs `work` and records the actions that it lists, in one transaction. Only a gate may add to
/// its own chain, and none may be running, so the actions get a run of their own that closes at
/// once.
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

pub(crate) fn change_task(
    store: &Store,
    id: &TaskId,
    command: &TaskCommand,
    signer: &Signer,
) -> Result<Result<Task, NotChanged>> {
    with_actions(store, signer, |actions| {
        store.apply_command(id, command, actions)
    })
}

pub(crate) fn change_all_tasks(
    store: &Store,
    command: &TaskCommand,
    includes: impl Fn(&Task) -> bool,
    signer: &Signer,
) -> Result<Vec<Task>> {
    with_actions(store, signer, |actions| {
        store.apply_command_to_all(command, includes, actions)
    })
}

/// Stores the request and records who made it, in one transaction. Returns the request's id.
pub(crate) fn ask_to_reveal(
    store: &Store,
    id: &HoldId,
    by: &str,
    wanted: &RevealTarget,
    public_key: &[u8],
    signer: &Signer,
) -> Result<Result<i64, NotDecided>> {
    let part = wanted.to_string();
    with_actions(store, signer, |actions| {
        let hold = match store.note_on_pending(id, NoteKind::Revealed, by, Some(&part))? {
            Ok(hold) => hold,
            Err(refused) => return Ok(Err(refused)),
        };
        actions.push(Action {
            by: Some(by.into()),
            task: Some(hold.card.facts.task.clone()),
            event: ActionEvent::Reveal {
                hold: id.clone(),
                part: redact::text(&part).into(),
            },
        });
        store.add_reveal(&hold, wanted, public_key).map(Ok)
    })
}

fn add_run(store: &Store, signer: &Signer, actions: Vec<Action>) -> Result<()> {
    let run = RunId::random();
    let start = Start::of_actions(signer.public_key(), store.last_run()?);
    store.announce_entries()?;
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
