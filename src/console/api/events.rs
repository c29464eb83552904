//! Server-sent events: the store is polled, and what has changed is sent whole.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::{Approver, Shared, entries, tasks};
use crate::model::{Hold, RunId};
use crate::store::{ChangeCursor, Search, Store};

const POLL: Duration = Duration::from_millis(250);
const MOST_ENTRIES: u32 = 200;

/// What one stream has been told.
#[derive(Default)]
struct Told {
    marks: Option<ChangeCursor>,
    runs: Vec<RunId>,
    /// When time alone next changes a hold.
    holds_good_until: Option<Timestamp>,
    latest: HashMap<&'static str, String>,
}

pub(super) async fn stream(
    State(shared): State<Shared>,
    Extension(approver): Extension<Approver>,
) -> impl IntoResponse {
    let batches = stream::unfold(Told::default(), move |told| {
        let (shared, approver) = (shared.clone(), approver.clone());
        async move {
            let next = next(&shared, &approver, told).await;
            next.inspect_err(|error| tracing::warn!("an event stream ended: {error:#}"))
                .ok()?
        }
    });
    let events = batches.flat_map(stream::iter).map(Ok::<_, Infallible>);
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn next(
    shared: &Shared,
    approver: &Approver,
    mut told: Told,
) -> Result<Option<(Vec<Event>, Told)>> {
    if told.marks.is_some() {
        tokio::time::sleep(POLL).await;
    }
    let news = move |store: &Store| Ok((told.catch_up(store)?, told));
    let news = shared.store.call(news).await?;
    // Asked last, so that nothing that happened after a revocation is sent.
    Ok((!approver.is_revoked(shared).await?).then_some(news))
}

impl Told {
    fn catch_up(&mut self, store: &Store) -> Result<Vec<Event>> {
        let (now, mut marks, gates) = (Timestamp::now(), store.marks()?, store.live_runs()?);
        let runs: Vec<_> = gates.iter().map(|run| run.id.clone()).collect();
        let before = self.marks.take();
        marks.entry = marks.entry.max(before.as_ref().map_or(0, |was| was.entry));
        let mut events = Vec::new();

        if before.as_ref().is_none_or(|was| was.holds != marks.holds)
            || runs != self.runs
            || self.holds_good_until.is_some_and(|until| until <= now)
        {
            let holds = store.pending_holds()?;
            let deadlines = holds.iter().flat_map(deadlines);
            self.holds_good_until = deadlines.filter(|at| *at > now).min();
            events.extend(self.if_changed("holds", &holds)?);
        }
        // A task's first request is what makes it known.
        if (before.as_ref()).is_none_or(|was| was.tasks != marks.tasks || was.entry != marks.entry)
        {
            events.extend(self.if_changed("tasks", &tasks::overview(store)?)?);
        }
        events.extend(self.if_changed("gates", &gates)?);
        if let Some(was) = before.filter(|was| was.entry != marks.entry) {
            let since = Search {
                after: Some(was.entry),
                before: Some(marks.entry + 1),
                ..Search::default()
            };
            let new = entries::newest(store, since, MOST_ENTRIES)?;
            if !new.is_empty() {
                events.push(Event::default().event("entries").json_data(new)?);
            }
        }
        (self.marks, self.runs) = (Some(marks), runs);
        Ok(events)
    }

    fn if_changed(&mut self, name: &'static str, value: &impl Serialize) -> Result<Option<Event>> {
        let json = serde_json::to_string(value)?;
        if self.latest.get(name) == Some(&json) {
            return Ok(None);
        }
        let event = Event::default().event(name).data(&json);
        self.latest.insert(name, json);
        Ok(Some(event))
    }
}

fn deadlines(hold: &Hold) -> impl Iterator<Item = Timestamp> {
    let expires = hold.card.expires.as_ref().map(|expiry| expiry.at);
    expires.into_iter().chain([hold.due])
}
