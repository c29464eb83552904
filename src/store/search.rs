//! The filters of `log` and of the API, and whether an entry passes those that look at its body.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};

use crate::model::{
    Decision, Entry, Event, Origin, Record, RequestFacts, TaskId, Tier, canonical_host,
};
use crate::system::time_or_age;

const MAX_TEXT_CHARS: usize = 200;

#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    pub task: Option<TaskId>,
    pub host: Option<String>,
    pub tier: Option<Tier>,
    pub decision: Option<Decision>,
    pub method: Option<Text>,
    pub path: Option<Text>,
    pub operation: Option<Text>,
    /// Looked for in the URL, title, operations, fields and reason.
    pub text: Option<Text>,
    /// Both times are included.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only requests that changed a site or tried to.
    pub changes: bool,
    /// Only the last entry of each request, so that `decision` means how the request stands now.
    pub latest: bool,
    /// Positions in the store, which bound the search and are not included.
    pub after: Option<i64>,
    pub before: Option<i64>,
    pub newest_first: bool,
    /// Every entry as it is stored: also the start and close of runs, and each `sending` entry.
    pub everything: bool,
}

impl Search {
    /// Sets a filter from what a person typed.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let time = || time_or_age(value).map_err(anyhow::Error::msg);
        match name {
            "task" => self.task = Some(value.into()),
            "host" => self.host = Some(host(value)?),
            "tier" => self.tier = Some(serde_json::from_value(value.to_lowercase().into())?),
            "decision" => self.decision = Some(value.to_lowercase().parse()?),
            "method" => self.method = Some(Text::new(value)?),
            "path" => self.path = Some(Text::new(value)?),
            "operation" => self.operation = Some(Text::new(value)?),
            "text" => self.text = Some(Text::new(value)?),
            "since" => self.since = Some(time()?),
            "until" => self.until = Some(time()?),
            "changes" => self.changes = value.parse()?,
            "latest" => self.latest = value.parse()?,
            "before" => self.before = Some(value.parse()?),
            "after" => self.after = Some(value.parse()?),
            _ => bail!(
                "use task, host, tier, decision, method, path, operation, text, since, until, \
                 changes, latest, before, after or limit"
            ),
        }
        Ok(())
    }

    /// Whether it may have to read many entries for each that it finds.
    pub(super) fn scans(&self) -> bool {
        self.has_time() || self.wants_only_requests() || (self.latest && self.decision.is_some())
    }

    fn has_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    fn wants_only_requests(&self) -> bool {
        self.changes || self.texts().next().is_some()
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        [&self.text, &self.operation, &self.path, &self.method]
            .into_iter()
            .flatten()
    }

    /// Rules out most entries by their JSON, which is several times faster than parsing it.
    pub(super) fn may_match(&self, body: &str) -> bool {
        if self.has_time() && time_of(body).is_some_and(|time| !self.includes(time)) {
            return false;
        }
        self.texts().all(|text| text.may_be_in(body))
    }

    /// Task, host and tier are left to the query.
    pub(super) fn matches(&self, entry: &Entry) -> bool {
        self.includes(entry.ts)
            && match &entry.record {
                Record::Request { facts, event } => self.matches_request(facts, event),
                _ => !self.wants_only_requests(),
            }
    }

    fn includes(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    fn matches_request(&self, facts: &RequestFacts, event: &Event) -> bool {
        let operations = || facts.operations.iter();
        let has_method = |text: &Text| {
            text.equals(&facts.method) || operations().any(|it| text.equals(&it.method))
        };
        let has_path = |text: &Text| {
            text.is_in(path_and_query(&facts.url)) || operations().any(|it| text.is_in(&it.path))
        };
        let has_operation = |text: &Text| {
            let mut names = operations().filter_map(|it| it.name.as_deref());
            names.any(|name| text.is_in(name))
        };
        let has_text = |text: &Text| {
            let mut sentences = facts.summary.iter().chain(&event.reason);
            let mut fields = facts.preview.iter();
            text.is_in(&facts.url)
                || has_path(text)
                || has_operation(text)
                || sentences.any(|sentence| text.is_in(sentence))
                || fields.any(|field| text.is_in(&format!("{}={}", field.name, field.value)))
        };
        (!self.changes || (facts.is_write_attempt() && !facts.is_browsers_own()))
            && self.decision.is_none_or(|wanted| wanted == event.decision)
            && self.method.as_ref().is_none_or(has_method)
            && self.path.as_ref().is_none_or(has_path)
            && self.operation.as_ref().is_none_or(has_operation)
            && self.text.as_ref().is_none_or(has_text)
    }
}

/// Text to look for, in any case. No character in it has a special meaning.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    typed: String,
    whole: Regex,
    /// The parts of it that an entry's JSON would have unchanged.
    words: Vec<Regex>,
}

impl Text {
    fn new(typed: &str) -> Result<Self> {
        ensure!(
            typed.chars().count() <= MAX_TEXT_CHARS,
            "at most {MAX_TEXT_CHARS} characters"
        );
        let literal = |text: &str| {
            RegexBuilder::new(&regex::escape(text))
                .case_insensitive(true)
                .build()
        };
        // JSON escapes some characters, a URL may have `+` for a space, and a field's name is
        // stored apart from its value.
        let is_stored_otherwise =
            |it: char| it.is_control() || matches!(it, '"' | '\\' | ' ' | '=');
        let words = typed
            .split(is_stored_otherwise)
            .filter(|word| !word.is_empty());
        Ok(Self {
            typed: typed.into(),
            whole: literal(typed)?,
            words: words.map(literal).collect::<Result<_, _>>()?,
        })
    }

    fn equals(&self, value: &str) -> bool {
        self.typed.eq_ignore_ascii_case(value)
    }

    fn is_in(&self, value: &str) -> bool {
        self.whole.is_match(value)
            || self.whole.is_match(&decoded(value))
            || (value.contains('+') && self.whole.is_match(&decoded(&value.replace('+', " "))))
    }

    fn may_be_in(&self, json: &str) -> bool {
        let has_words = |json: &str| self.words.iter().all(|word| word.is_match(json));
        has_words(json) || (json.contains('%') && has_words(&decoded(json)))
    }
}

fn decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// `ts` is the first key of a stored entry.
fn time_of(body: &str) -> Option<Timestamp> {
    let (time, _) = body.strip_prefix(r#"{"ts":""#)?.split_once('"')?;
    time.parse().ok()
}

fn path_and_query(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.find('/').map_or("", |start| &rest[start..])
}

/// The host as the ledger stores it, without a port.
fn host(typed: &str) -> Result<String> {
    canonical_host(typed)
        .or_else(|_| Origin::parse(true, typed).map(|origin| origin.host.to_string()))
        .context("write a host alone, such as example.com")
}
