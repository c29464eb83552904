//! A report as headings and tables of plain text, which each format then escapes in its own way.

use super::request::{Effect, Request};
use super::steps::Standing;
use super::{Report, StepRow};
use crate::audit::optional;
use crate::model::{Outcome, SnapshotValues, SummarySource, printable};

const WRITE_COLUMNS: &[&str] = &["time", "sent", "step", "request", "what happened", "title"];

pub(super) struct Section {
    pub title: &'static str,
    /// Empty for a list, whose rows are a line and then any details.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    /// Colours the row, where a format has colours.
    pub standing: Option<Standing>,
    pub cells: Vec<String>,
}

impl Report {
    pub(super) fn headline(&self) -> String {
        let mut parts = Vec::new();
        if self.plan.is_some() {
            let total = self.total_steps;
            parts.push(format!(
                "{} of {total} steps completed",
                self.completed_steps
            ));
        } else {
            let sent = self.writes.iter().filter(|it| it.outcome.may_have_left());
            let total = self.writes.len();
            parts.push(format!("no plan, {} of {total} writes sent", sent.count()));
        }
        if self.not_done_steps > 0 {
            parts.push(format!("{} not done", self.not_done_steps));
        }
        if self.unconfirmed_steps > 0 {
            parts.push(format!("{} unconfirmed", self.unconfirmed_steps));
        }
        if !self.verdict.ok {
            parts.push("and its record fails the proof".into());
        }
        format!("Task {}: {}", self.task, parts.join(", "))
    }

    /// Leaves out the sections that have no rows.
    pub(super) fn sections(&self) -> Vec<Section> {
        let all_writes = self.earlier_writes.iter().chain(&self.writes);
        let mut sections = vec![
            self.overview("Done", Standing::Done, &[]),
            self.overview("Not done", Standing::NotDone, &[]),
            self.overview("Needs a look", Standing::NeedsALook, &self.open_items),
            Section::new(
                "Steps",
                &["#", "step", "type", "result", "on the wire"],
                self.steps.iter().map(step_row),
            ),
            Section::writes("Writes, as the wire showed them", &self.writes),
            Section::writes("Writes before this plan began", &self.earlier_writes),
            Section::new(
                "Changes, as the gate read them from the site",
                &["request", "field", "before", "after"],
                all_writes.flat_map(changes).map(Row::plain),
            ),
            Section::writes("Requests outside the plan", &self.outside_plan),
            Section::new(
                "What the client claimed",
                &["about", "claim"],
                self.claims().into_iter().map(Row::plain),
            ),
            Section::list("The task", self.summary()),
            Section::list("Proof of the record", self.proof()),
        ];
        sections.retain(|section| !section.rows.is_empty());
        sections
    }

    fn overview(&self, title: &'static str, standing: Standing, items: &[String]) -> Section {
        let steps = self.steps.iter().filter(|step| step.standing() == standing);
        let steps = steps.map(|step| {
            let heading = step.heading() + &optional(" · ", step.description.as_ref());
            vec![heading, step.reason.clone()]
        });
        let lines = steps.chain(items.iter().map(|item| vec![item.clone()]));
        Section::new(title, &[], lines.map(|cells| Row::of(standing, cells)))
    }

    fn summary(&self) -> Vec<String> {
        let mut lines = vec![format!("State: {}", self.state)];
        lines.extend(self.plan.map(|owner| format!("Plan: the {owner}'s")));
        for (when, url) in [("before", &self.url_before), ("after", &self.url_after)] {
            lines.push(format!(
                "URL {when}: {}",
                url.as_deref().unwrap_or("unknown")
            ));
        }
        if let more @ 1.. = self.more_requests {
            lines.push(format!("{more} more requests are only in the ledger"));
        }
        lines
    }

    fn proof(&self) -> Vec<String> {
        let verdict = if self.verdict.ok { "PASS" } else { "FAIL" };
        let coverage = match self.verdict.confined {
            true => "confined, so it covers all that the command sent",
            false => "not confined, so it covers what went through the gate",
        };
        vec![
            format!("Verdict: {verdict}; {coverage}"),
            "It checks the ledger and the approvals, not whether the task was done".into(),
        ]
    }

    fn claims(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for step in &self.steps {
            if let Some(claim) = &step.claimed {
                let result = if claim.passed { "passed" } else { "failed" };
                let url = optional(" · ", claim.url.as_ref());
                let text = optional(" · ", claim.text.as_ref());
                rows.push(vec![
                    format!("step {}", step.id),
                    format!("{result}{url}{text}"),
                ]);
            }
        }
        for note in self.notes.iter().chain(&self.screenshots) {
            let hold = optional(" on hold ", note.hold.as_ref());
            let attached = || format!("attached at {:.0}", note.ts);
            let text = note.text.clone().unwrap_or_else(attached);
            rows.push(vec![format!("{}{hold}", note.kind), text]);
        }
        rows
    }
}

impl Section {
    fn new(
        title: &'static str,
        columns: &'static [&'static str],
        rows: impl Iterator<Item = Row>,
    ) -> Self {
        let mut rows: Vec<_> = rows.collect();
        for cell in rows.iter_mut().flat_map(|row| &mut row.cells) {
            *cell = printable(cell).into_owned();
        }
        Self {
            title,
            columns,
            rows,
        }
    }

    fn list(title: &'static str, lines: Vec<String>) -> Self {
        let rows = lines.into_iter().map(|line| Row::plain(vec![line]));
        Self::new(title, &[], rows)
    }

    fn writes(title: &'static str, writes: &[Request]) -> Self {
        Self::new(title, WRITE_COLUMNS, writes.iter().map(write_row))
    }

    pub fn lists_writes(&self) -> bool {
        self.columns == WRITE_COLUMNS
    }
}

impl Row {
    fn plain(cells: Vec<String>) -> Self {
        let standing = None;
        Self { standing, cells }
    }

    fn of(standing: Standing, cells: Vec<String>) -> Self {
        let standing = Some(standing);
        Self { standing, cells }
    }
}

fn step_row(step: &StepRow) -> Row {
    let cells = vec![
        step.number.to_string(),
        step.id.to_string(),
        step.kind.into(),
        step.result_in_words(),
        step.wire.clone(),
    ];
    Row::of(step.standing(), cells)
}

fn write_row(write: &Request) -> Row {
    let sent = match write.outcome {
        Outcome::Sent => "sent",
        Outcome::NotSent | Outcome::Failed => "not sent",
        Outcome::Sending | Outcome::Unknown => "no answer",
    };
    let standing = match write.effect() {
        Effect::Succeeded => Standing::Done,
        _ if write.outcome.may_have_left() => Standing::NeedsALook,
        _ => Standing::NotDone,
    };
    let source = match write.summary_from {
        Some(SummarySource::Page) => " (according to the site's page)",
        None => "",
    };
    let cells = vec![
        write.ts.strftime("%F %T UTC").to_string(),
        sent.into(),
        write.step.as_deref().unwrap_or("none").into(),
        write.line(),
        write.explained_result(),
        optional("", write.summary.as_ref()) + source,
    ];
    Row::of(standing, cells)
}

/// One row for each field of the snapshots around a write.
fn changes(write: &Request) -> Vec<Vec<String>> {
    let (Some(before), Some(after)) = (&write.before, &write.after) else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for field in before.values.iter().chain(&after.values) {
        if !names.contains(&field.name.as_str()) {
            names.push(&field.name);
        }
    }
    if names.is_empty() {
        names.push("");
    }
    let row = |name: &str| {
        let [old, new] = [before, after].map(|snapshot| value_of(name, snapshot));
        vec![write.line(), name.into(), old, new]
    };
    names.into_iter().map(row).collect()
}

fn value_of(name: &str, snapshot: &SnapshotValues) -> String {
    let fields = snapshot.values.iter().filter(|field| field.name == name);
    let values: Vec<_> = fields.map(|field| field.value.as_str()).collect();
    match &snapshot.error {
        Some(why) => format!("unknown: {why}"),
        None if values.is_empty() => "(absent)".into(),
        None => values.join(", "),
    }
}
