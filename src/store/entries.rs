//! Adding and finding ledger entries.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::packing::unpack;
use super::{NewEntry, Row, Search, Store, Value};
use crate::model::{
    Decision, Entry, FALLBACK, HoldId, Outcome, Record, RunId, TaskEvent, TaskId, Tier,
};

/// How many entries a scan reads with one query, and between two looks at the clock.
const SCAN_STEP: u32 = 4000;

/// A part of a search's results, newest first.
pub(crate) struct Page {
    pub entries: Vec<(i64, Entry)>,
    /// None if the search reached its end.
    pub rest: Option<Unsearched>,
}

/// The older entries that a search has yet to look at.
pub(crate) struct Unsearched {
    pub before: i64,
    /// The time of the newest of them.
    pub time: Timestamp,
}

/// Why the site's answer to a request counts as a failure.
#[derive(Serialize)]
pub(crate) struct Failure {
    run: RunId,
    request: u64,
    reason: String,
}

impl Failure {
    fn of(Entry { run, record, .. }: Entry) -> Option<Self> {
        match record {
            Record::Progress {
                progress: TaskEvent::Failure { request, reason },
                ..
            } => Some(Self {
                run,
                request,
                reason,
            }),
            _ => None,
        }
    }
}

impl Store {
    /// Returns the position of the last entry.
    pub fn add_entries(&self, entries: &[NewEntry]) -> Result<i64> {
        self.db.add_entries(entries)
    }

    /// The position at or before which no entry can still appear. A reader that follows the ledger
    /// must stop there, since gates commit out of order.
    pub fn settled(&self) -> Result<i64> {
        self.db.settled()
    }

    /// Up to `limit` entries, each with its position in the store, however long it takes.
    pub fn entries(&self, search: &Search, limit: u32) -> Result<Vec<(i64, Entry)>> {
        self.entries_between(search, search.after, search.before, limit)
    }

    /// The newest `limit` entries, or those that a scan finds within `time_limit`. Text has no
    /// index, which would slow every commit and multiply the size of the ledger.
    pub fn page(&self, search: &Search, limit: u32, time_limit: Duration) -> Result<Page> {
        let started = Instant::now();
        let search = Search {
            newest_first: true,
            ..search.clone()
        };
        let after = search.after.unwrap_or(0);
        let step = match search.scans() {
            true => SCAN_STEP.into(),
            false => i64::MAX,
        };
        let mut entries = Vec::new();
        let mut before = search.before.unwrap_or(i64::MAX);
        let mut is_out_of_time = false;
        while let Some((newest, time)) = self.newest_between(after, before)? {
            let room = limit - entries.len() as u32;
            if room == 0 || is_out_of_time {
                let rest = Some(Unsearched { before, time });
                return Ok(Page { entries, rest });
            }
            let step_after = after.max(newest.saturating_sub(step));
            let found = self.entries_between(&search, Some(step_after), Some(newest + 1), room)?;
            before = match found.get(room as usize - 1) {
                Some((last, _)) => *last,
                None => step_after + 1,
            };
            entries.extend(found);
            is_out_of_time = started.elapsed() >= time_limit;
        }
        Ok(Page {
            entries,
            rest: None,
        })
    }

    /// Copies onto a request the reason why the site's answer counts as a failure, which the ledger
    /// has in an entry of its own.
    pub fn add_failure(&self, entry: &mut Entry) -> Result<()> {
        let Record::Request { facts, event } = &mut entry.record else {
            return Ok(());
        };
        let is_checked = facts.tier >= Tier::Write || facts.step.is_some();
        if is_checked && event.outcome == Outcome::Sent {
            event.failure = self.failure_of(&entry.run, facts.request)?;
        }
        Ok(())
    }

    pub(super) fn failure_of(&self, run: &RunId, request: u64) -> Result<Option<String>> {
        let later = self.rows(sql!("request_progress"), params![run, request], parse)?;
        Ok(later.into_iter().find_map(Failure::of).map(|it| it.reason))
    }

    /// The failures that were recorded after one position, up to another.
    pub fn failures_between(&self, after: i64, until: i64) -> Result<Vec<Failure>> {
        let entries = self.rows(sql!("progress_between"), params![after, until], parse)?;
        Ok(entries.into_iter().filter_map(Failure::of).collect())
    }

    /// The recent requests that no rule named, newest first.
    pub fn blocked_by_fallback(&self) -> Result<Vec<Entry>> {
        self.rows(sql!("blocked_by_fallback"), params![FALLBACK], parse)
    }

    fn newest_between(&self, after: i64, before: i64) -> Result<Option<(i64, Timestamp)>> {
        let query = format!("{}ORDER BY id DESC LIMIT 1", sql!("entries"));
        self.row(&query, params![after, before], |row| {
            Ok((row.get("id")?, parse(row)?.ts))
        })
    }

    fn entries_between(
        &self,
        search: &Search,
        mut after: Option<i64>,
        mut before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<(i64, Entry)>> {
        let step = if search.scans() { SCAN_STEP } else { limit };
        let mut found = Vec::new();
        while found.len() < limit as usize {
            let (query, values) = to_sql(search, after, before, step);
            let read: Vec<i64> = self.rows(&query, &values, |row| {
                let id = row.get("id")?;
                if found.len() < limit as usize
                    && let Some(entry) = self.if_matching(search, row)?
                {
                    found.push((id, entry));
                }
                Ok(id)
            })?;
            match read.get(step as usize - 1) {
                Some(last) if search.newest_first => before = Some(*last),
                Some(last) => after = Some(*last),
                None => break,
            }
        }
        Ok(found)
    }

    fn if_matching(&self, search: &Search, row: &Row<'_>) -> Result<Option<Entry>> {
        let json = json(row)?;
        if !search.may_match(&json) {
            return Ok(None);
        }
        let mut entry = parse_json(row.get("id")?, &json)?;
        // A run that died will never record how its requests ended.
        if let Record::Request { event, .. } = &mut entry.record {
            let is_sending = event.outcome == Outcome::Sending && !search.everything;
            let is_held = search.latest
                && event.outcome == Outcome::NotSent
                && matches!(event.decision, Decision::Pending | Decision::Approved);
            if (is_sending || is_held) && !self.is_alive(&entry.run)? {
                if search.latest && self.is_ended_by_another_run(event.hold.as_ref())? {
                    return Ok(None);
                }
                match is_sending {
                    true => event.outcome = Outcome::Unknown,
                    false => event.decision = Decision::Interrupted,
                }
            }
        }
        Ok(search.matches(&entry).then_some(entry))
    }

    fn is_ended_by_another_run(&self, hold: Option<&HoldId>) -> Result<bool> {
        let Some(hold) = hold else {
            return Ok(false);
        };
        let ids: Vec<i64> = self.column(sql!("adopted_hold"), params![hold])?;
        Ok(!ids.is_empty())
    }
}

fn json(row: &Row<'_>) -> Result<String> {
    let names = ["run", "task", "host"].map(|column| row.get::<Option<_>>(column).ok().flatten());
    Ok(unpack(
        row.get("body")?,
        names.map(Option::unwrap_or_default),
    ))
}

/// The row needs the columns `id`, `body`, `run`, `task` and `host`.
pub(super) fn parse(row: &Row<'_>) -> Result<Entry> {
    parse_json(row.get("id")?, &json(row)?)
}

fn parse_json(id: i64, json: &str) -> Result<Entry> {
    serde_json::from_str(json).with_context(|| format!("entry {id} of the ledger is damaged"))
}

fn to_sql(
    search: &Search,
    after: Option<i64>,
    before: Option<i64>,
    limit: u32,
) -> (String, Vec<Value<'_>>) {
    let mut query = sql!("entries").to_owned();
    let mut values = vec![
        Value::Int(after.unwrap_or(0)),
        Value::Int(before.unwrap_or(i64::MAX)),
        Value::Int(limit.into()),
    ];
    // A hold whose run died is interrupted, whatever its last entry says.
    let stored_decision =
        (search.decision).filter(|it| !(search.latest && *it == Decision::Interrupted));
    let filters = [
        ("task", search.task.as_ref().map(TaskId::as_str)),
        ("host", search.host.as_deref()),
        ("tier", search.tier.map(Tier::as_str)),
        ("decision", stored_decision.map(Decision::as_str)),
    ];
    for (column, wanted) in filters {
        if let Some(wanted) = wanted {
            values.push(Value::Text(wanted));
            query += &format!("AND {column} = ?{}\n", values.len());
        }
    }
    if search.changes {
        query += "AND tier IN ('write', 'irreversible', 'block')\n";
    }
    // A partial index is used only if the query repeats its condition.
    if search.changes || search.tier.is_some_and(|tier| tier != Tier::Read) {
        query += "AND tier <> 'read'\n";
    }
    if search.decision.is_some_and(|it| it != Decision::Passed) {
        query += "AND decision <> 'passed'\n";
    }
    if !search.everything {
        let always_listed = match search.latest {
            true => "outcome = 'sent'",
            false => "outcome <> 'sending'",
        };
        query += &sql!("entries_folded").replace("{}", always_listed);
    }
    let order = if search.newest_first { "id DESC" } else { "id" };
    (format!("{query}ORDER BY {order} LIMIT ?3"), values)
}
