//! Server-sent events: the store is polled, and what has changed is sent whole.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use axum::Extension;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::{Approver, entries, tasks};
use crate::model::{Hold, RunId};
use crate::store::{ChangeCursor, Search, Store};

const POLL: Duration = Duration::from_millis(250);
const MOST_ENTRIES: u32 = 200;

/// What has been sent on one stream.
#[derive(Default)]
struct Subscription {
    cursor: Option<ChangeCursor>,
    runs: Vec<RunId>,
    /// When a hold next expires or becomes overdue, which changes nothing in the store.
    next_deadline: Option<Timestamp>,
    last_sent: HashMap<&'static str, String>,
}

pub(super) async fn stream(Extension(approver): Extension<Approver>) -> impl IntoResponse {
    let batches = stream::unfold(Subscription::default(), move |subscription| {
        let approver = approver.clone();
        async move {
            let next = next(&approver, subscription).await;
            next.inspect_err(|error| tracing::warn!("an event stream ended: {error:#}"))
                .ok()?
        }
    });
    let events = batches.flat_map(stream::iter).map(Ok::<_, Infallible>);
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn next(
    approver: &Approver,
    mut subscription: Subscription,
) -> Result<Option<(Vec<Event>, Subscription)>> {
    if subscription.cursor.is_some() {
        tokio::time::sleep(POLL).await;
    }
    let poll = move |store: &Store| Ok((subscription.poll(store)?, subscription));
    let polled = approver.shared.store.call(poll).await?;
    // Checked last, so that nothing that happened after a revocation is sent.
    Ok((!approver.is_revoked().await?).then_some(polled))
}

impl Subscription {
    fn poll(&mut self, store: &Store) -> Result<Vec<Event>> {
        let now = Timestamp::now();
        let mut cursor = store.change_cursor()?;
        let gates = store.live_runs()?;
        let runs: Vec<_> = gates.iter().map(|run| run.id.clone()).collect();
        let previous = self.cursor.take();
        cursor.entry = cursor
            .entry
            .max(previous.as_ref().map_or(0, |old| old.entry));
        let mut events = Vec::new();

        if previous
            .as_ref()
            .is_none_or(|old| old.holds != cursor.holds)
            || runs != self.runs
            || self.next_deadline.is_some_and(|until| until <= now)
        {
            let holds = store.pending_holds()?;
            let deadlines = holds.iter().flat_map(deadlines);
            self.next_deadline = deadlines.filter(|at| *at > now).min();
            events.extend(self.if_changed("holds", &holds)?);
        }
        // A new entry may be the first of a task that is not listed yet.
        if (previous.as_ref())
            .is_none_or(|old| old.tasks != cursor.tasks || old.entry != cursor.entry)
        {
            events.extend(self.if_changed("tasks", &tasks::overview(store)?)?);
        }
        events.extend(self.if_changed("gates", &gates)?);
        if let Some(previous) = previous.filter(|old| old.entry != cursor.entry) {
            let since = Search {
                after: Some(previous.entry),
                before: Some(cursor.entry + 1),
                ..Search::default()
            };
            let new = entries::newest(store, since, MOST_ENTRIES)?;
            if !new.is_empty() {
                events.push(Event::default().event("entries").json_data(new)?);
            }
            let failures = store.failures_between(previous.entry, cursor.entry)?;
            if !failures.is_empty() {
                events.push(Event::default().event("failures").json_data(failures)?);
            }
            events.extend(self.if_changed("settled", &cursor.entry)?);
        }
        self.cursor = Some(cursor);
        self.runs = runs;
        Ok(events)
    }

    fn if_changed(&mut self, name: &'static str, value: &impl Serialize) -> Result<Option<Event>> {
        let json = serde_json::to_string(value)?;
        if self.last_sent.get(name) == Some(&json) {
            return Ok(None);
        }
        let event = Event::default().event(name).data(&json);
        self.last_sent.insert(name, json);
        Ok(Some(event))
    }
}

fn deadlines(hold: &Hold) -> impl Iterator<Item = Timestamp> {
    let expires = hold.card.expires.as_ref().map(|expiry| expiry.at);
    expires.into_iter().chain([hold.due])
}
