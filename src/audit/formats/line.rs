//! One entry as JSON or as a line of text.

use jiff::tz::TimeZone;
use serde_json::Value;

use crate::audit::optional;
use crate::model::{Entry, Event, Outcome, Record, RedactedField, RequestFacts};

/// Left out of a stored entry when empty, but present in every line of a request.
const NULL_IF_ABSENT: [&str; 16] = [
    "step",
    "rule",
    "source",
    "summary",
    "page",
    "digest",
    "body_digest",
    "body_bytes",
    "preview",
    "hold",
    "decided_by",
    "decided_at",
    "reason",
    "status",
    "location",
    "millis",
];

pub(crate) struct Line {
    /// Its position in the store.
    pub id: i64,
    pub entry: Entry,
}

impl Line {
    pub(super) fn request(&self) -> Option<(&RequestFacts, &Event)> {
        match &self.entry.record {
            Record::Request { facts, event } => Some((facts, event)),
            _ => None,
        }
    }

    pub fn json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(&self.entry)?;
        json["id"] = self.id.into();
        if let (Some(fields), Some(_)) = (json.as_object_mut(), self.request()) {
            for name in NULL_IF_ABSENT {
                fields.entry(name).or_insert(Value::Null);
            }
        }
        Ok(json)
    }

    pub(super) fn preview(&self) -> String {
        let fields = self.request().map_or(&[][..], |(facts, _)| &facts.preview);
        let pair = |field: &RedactedField| format!("{}={}", field.name, field.value);
        fields.iter().map(pair).collect::<Vec<_>>().join("&")
    }

    pub(super) fn sentence(&self) -> String {
        let local = self.entry.ts.to_zoned_datetime(TimeZone::system());
        let time = local.strftime("%F %T");
        let id = self.id;
        let Some((facts, event)) = self.request() else {
            return format!("{time}  {}  entry {id}", self.message());
        };
        let rule = facts.rule.as_ref().filter(|_| !facts.is_plain_read());
        let details = [
            optional("  -> ", event.status),
            optional("  hold ", event.hold.as_ref()),
            optional("  by ", event.decided_by.as_ref()),
            optional("  ", rule.map(|rule| format!("[{rule}]"))),
            optional("  ", event.reason.as_ref()),
            optional("  failed: ", event.failure.as_ref()),
        ];
        format!(
            "{time}  {}  {:<12} {:<11} {} {}{}  entry {id}",
            facts.task,
            facts.tier,
            state(event),
            facts.method,
            facts.url,
            details.concat()
        )
    }

    /// What an entry that is not about a request says.
    pub(super) fn message(&self) -> String {
        let run = &self.entry.run;
        match &self.entry.record {
            Record::Start(start) if start.actions_only => {
                format!("run {run} started, to record what a person did")
            }
            Record::Action(action) => action.sentence(),
            Record::Witness { of } => format!("run {run} saw run {}", of.run),
            Record::Start(start) => format!("run {run} started on {}", start.listen),
            Record::Lost { count } => format!(
                "{count} reads or refusals went unrecorded while the store was out of reach"
            ),
            Record::Progress { task, progress } => format!("task {task} {}", progress.sentence()),
            Record::Close => format!("run {run} closed"),
            Record::Request { event, .. } => state(event).into(),
        }
    }
}

/// The outcome of what was permitted, and the decision on anything else.
pub(super) fn state(event: &Event) -> &'static str {
    match event.outcome {
        Outcome::NotSent => event.decision.as_str(),
        outcome => outcome.as_str(),
    }
}
