//! Compares the ledger with a site's access log: each write in the log must be a send in the
//! ledger.

mod line;
mod pairing;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, stdin};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use serde::Serialize;

use super::{Check, Criteria, Failure, Findings, RequestEntry, UNPROVEN, verify};
use crate::model::{Tier, is_safe_method};
use crate::redact;
use crate::store::scan::Source;

const LONGEST_LINE: usize = 1 << 20;
/// A line and its send fail the check if they are more than this many seconds apart.
const FAR_APART: u64 = 300;

pub(crate) struct OriginLog {
    pub name: String,
    pub text: Box<dyn BufRead>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct LogFindings {
    /// Within `--since` and `--until`, as are the writes.
    pub requests: u64,
    pub writes: u64,
    /// Lines about input that the server refused as not being HTTP.
    pub malformed: u64,
    pub escaped: Vec<Escaped>,
    /// The lines whose send is far from them in time.
    pub far_apart: Vec<u64>,
    /// Where the matched sends went. A send to one host may be wrongly matched with a write to
    /// another.
    pub hosts: BTreeSet<String>,
    /// Sends, other than reads by GET, HEAD or OPTIONS, that the log does not have.
    pub unlogged: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Escaped {
    pub line: u64,
    pub ts: Option<Timestamp>,
    pub method: String,
    pub target: String,
}

/// A method and a target, as the ledger spells them.
type Key = (String, String);

/// The log's writes of one method and target, and the sends that could account for them.
#[derive(Default)]
struct Group {
    lines: Vec<(u64, Option<Timestamp>)>,
    sends: Vec<(Timestamp, std::sync::Arc<str>)>,
}

/// What must be known of the ledger before the log can be read.
#[derive(Default)]
struct LedgerHints {
    /// Requests by GET, HEAD or OPTIONS that the rules call a write or a stop.
    not_reads: HashSet<Key>,
    /// What the ledger kept of targets that were too long for it.
    clipped: HashSet<String>,
    clipped_lengths: BTreeSet<usize>,
}

impl OriginLog {
    /// `-` is standard input, and a `.gz` file is decompressed.
    pub fn open(path: &Path, since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Self> {
        let mut name = path.display().to_string();
        let open = || File::open(path).with_context(|| format!("cannot read {}", path.display()));
        let text: Box<dyn BufRead> = match path.extension() {
            None if path == "-" => {
                name = "standard input".into();
                Box::new(stdin().lock())
            }
            Some(extension) if extension.eq_ignore_ascii_case("gz") => {
                Box::new(BufReader::new(MultiGzDecoder::new(open()?)))
            }
            _ => Box::new(BufReader::new(open()?)),
        };
        Ok(Self {
            name,
            text,
            since,
            until,
        })
    }

    /// Walks the ledger twice, so that only the log's writes are kept in memory. The second walk
    /// comes after the log is read, and so has every send that a growing log could show.
    pub fn verify(mut self, source: &dyn Source, criteria: &Criteria) -> Result<Findings> {
        let mut hints = LedgerHints::default();
        verify(source, criteria, &mut |request| {
            if criteria.covers_host(&request.facts) {
                hints.learn(request);
            }
        })?;
        let mut found = LogFindings::default();
        let mut writes = self.read(&hints, &mut found)?;
        let mut findings = verify(source, criteria, &mut |request| {
            let facts = &request.facts;
            if !request.event.outcome.may_have_left()
                || facts.method == "WS"
                || !self.covers(request.ts)
                || !criteria.covers_host(facts)
            {
                return;
            }
            let key = key_of(request);
            match writes.get_mut(&key) {
                Some(group) => group.sends.push((request.ts, facts.host.clone())),
                None => found.unlogged += u64::from(hints.is_write(&key)),
            }
        })?;
        for (key, group) in writes {
            found.pair(&key, &group);
        }
        found.escaped.sort_by_key(|escaped| escaped.line);
        found.far_apart.sort_unstable();
        let failure = found.failure(&self.name, findings.chain_is_whole());
        findings.add_check(Check::new("origin-log", failure.map(Failure::because)));
        findings.origin_log = Some(found);
        Ok(findings)
    }

    fn read(
        &mut self,
        hints: &LedgerHints,
        found: &mut LogFindings,
    ) -> Result<HashMap<Key, Group>> {
        let mut writes = HashMap::<Key, Group>::new();
        let mut buffer = Vec::new();
        for number in 1_u64.. {
            let place = || format!("{}:{number}", self.name);
            buffer.clear();
            let mut next = (&mut self.text).take(LONGEST_LINE as u64 + 1);
            if next.read_until(b'\n', &mut buffer).with_context(place)? == 0 {
                break;
            }
            ensure!(
                buffer.len() <= LONGEST_LINE,
                "{}: the line is longer than 1 MiB",
                place()
            );
            let text = String::from_utf8_lossy(&buffer);
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() {
                continue;
            }
            let Some(request) = line::parse(text).with_context(place)? else {
                found.malformed += 1;
                continue;
            };
            if request.ts.is_some_and(|ts| !self.covers(ts)) {
                continue;
            }
            found.requests += 1;
            let key = (request.method, hints.as_recorded(&request.target));
            if hints.is_write(&key) {
                found.writes += 1;
                let lines = &mut writes.entry(key).or_default().lines;
                lines.push((number, request.ts));
            }
        }
        Ok(writes)
    }

    /// In whole seconds, which is all that most logs have.
    fn covers(&self, ts: Timestamp) -> bool {
        let second = |limit: Option<Timestamp>| limit.unwrap_or(ts).as_second();
        (second(self.since)..=second(self.until)).contains(&ts.as_second())
    }
}

fn key_of(request: &RequestEntry) -> Key {
    let target = line::without_origin(&request.facts.url);
    (request.facts.method.clone(), target)
}

impl LedgerHints {
    fn learn(&mut self, request: &RequestEntry) {
        let facts = &request.facts;
        // A refusal with no source, as by `--only-host`, says nothing of what the request does.
        let is_judged_a_write =
            facts.source.is_some() && (facts.tier == Tier::Write || facts.tier.stops());
        if is_judged_a_write && is_safe_method(&facts.method) {
            self.not_reads.insert(key_of(request));
        }
        if let Some(kept) = facts.url.strip_suffix('…') {
            let kept = line::without_origin(kept);
            self.clipped_lengths.insert(kept.len());
            self.clipped.insert(kept);
        }
    }

    fn as_recorded(&self, target: &str) -> String {
        let target = redact::target(target);
        let mut starts = self.clipped_lengths.range(..target.len());
        let kept = starts.find_map(|length| self.clipped.get(target.get(..*length)?));
        kept.map_or_else(|| target.into_owned(), |kept| format!("{kept}…"))
    }

    fn is_write(&self, key: &Key) -> bool {
        !is_safe_method(&key.0) || self.not_reads.contains(key)
    }
}

impl LogFindings {
    fn pair(&mut self, (method, target): &Key, Group { lines, sends }: &Group) {
        let second = |ts: &Option<Timestamp>| ts.unwrap_or(Timestamp::MAX).as_second();
        let logged: Vec<_> = lines.iter().map(|(_, ts)| second(ts)).collect();
        let sent: Vec<_> = sends.iter().map(|(ts, _)| ts.as_second()).collect();
        self.unlogged += sends.len().saturating_sub(lines.len()) as u64;
        for (&(line, ts), send) in lines.iter().zip(pairing::nearest(&logged, &sent)) {
            let Some(send) = send else {
                self.escaped.push(Escaped {
                    line,
                    ts,
                    method: method.clone(),
                    target: target.clone(),
                });
                continue;
            };
            self.hosts.insert(sends[send].1.to_string());
            if ts.is_some_and(|ts| ts.as_second().abs_diff(sent[send]) > FAR_APART) {
                self.far_apart.push(line);
            }
        }
    }

    fn failure(&self, name: &str, chain_is_whole: bool) -> Option<String> {
        match self.escaped.first() {
            _ if !chain_is_whole => Some(UNPROVEN.into()),
            Some(first) => Some(format!(
                "the ledger lacks {} of the writes in {name}, first line {}: {} {}",
                self.escaped.len(),
                first.line,
                first.method,
                first.target
            )),
            // After a log is rotated, an old send could otherwise be matched with a new write.
            None if let Some(line) = self.far_apart.first() => Some(format!(
                "line {line} of {name} has no send within {} minutes of it; if it did pass the gate, check the two clocks",
                FAR_APART / 60
            )),
            None if self.requests == 0 => Some(format!(
                "{name} has no request in the time asked about, which proves nothing"
            )),
            None => None,
        }
    }
}
