//! A report as headings and tables of plain text, which each format then escapes in its own way.

use super::{Report, StepRow, Write};
use crate::audit::optional;
use crate::model::{SnapshotValues, SummarySource, printable};

pub(super) struct Section {
    pub title: &'static str,
    /// Empty for a plain list.
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Report {
    pub(super) fn headline(&self) -> String {
        let progress = match self.plan {
            Some(_) => format!(
                "{} of {} steps completed",
                self.completed_steps, self.total_steps
            ),
            None => "no plan".into(),
        };
        format!("Task {}: {progress}", self.task)
    }

    /// Leaves out the sections that have no rows.
    pub(super) fn sections(&self) -> Vec<Section> {
        let all_writes = self.earlier_writes.iter().chain(&self.writes);
        let mut sections = vec![
            Section::list("Summary", &self.summary()),
            Section::table(
                "Steps",
                &["#", "step", "type", "result", "on the wire"],
                self.steps.iter().map(step_row).collect(),
            ),
            Section::writes("Writes, as the wire showed them", &self.writes),
            Section::writes("Writes before this plan began", &self.earlier_writes),
            Section::table(
                "What they do",
                &["request", "title", "according to"],
                all_writes.clone().filter_map(title_row).collect(),
            ),
            Section::table(
                "Changes, as the gate read them from the site",
                &["request", "field", "before", "after"],
                all_writes.flat_map(changes).collect(),
            ),
            Section::writes("Requests outside the plan", &self.outside_plan),
            Section::table(
                "What the client claimed",
                &["about", "claim"],
                self.claims(),
            ),
            Section::list("To follow up", &self.follow_up),
        ];
        sections.retain(|section| !section.rows.is_empty());
        sections
    }

    fn summary(&self) -> Vec<String> {
        let verdict = if self.verdict.ok { "PASS" } else { "FAIL" };
        let coverage = match self.verdict.confined {
            true => "confined, so it covers all that the command sent",
            false => "not confined, so it covers what went through the gate",
        };
        let mut lines = vec![
            format!("Verdict: {verdict}; {coverage}"),
            format!("State: {}", self.state),
        ];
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
    fn table(
        title: &'static str,
        columns: &'static [&'static str],
        mut rows: Vec<Vec<String>>,
    ) -> Self {
        for cell in rows.iter_mut().flatten() {
            *cell = printable(cell).into_owned();
        }
        Self {
            title,
            columns,
            rows,
        }
    }

    fn list(title: &'static str, lines: &[String]) -> Self {
        let rows = lines.iter().map(|line| vec![line.clone()]);
        Self::table(title, &[], rows.collect())
    }

    fn writes(title: &'static str, writes: &[Write]) -> Self {
        let rows = writes.iter().map(|write| {
            let step = write.step.as_deref().unwrap_or("none");
            vec![step.into(), write.request_line(), write.result()]
        });
        Self::table(title, &["step", "request", "what happened"], rows.collect())
    }
}

fn step_row(step: &StepRow) -> Vec<String> {
    vec![
        step.number.to_string(),
        step.id.to_string(),
        step.kind.into(),
        step.result.to_string().replace('_', " "),
        step.wire.clone(),
    ]
}

fn title_row(write: &Write) -> Option<Vec<String>> {
    let source = match write.summary_from {
        Some(SummarySource::Page) => "the site's page",
        None => "the gate",
    };
    let title = write.summary.clone()?;
    Some(vec![write.request_line(), title, source.into()])
}

/// One row for each field of the snapshots around a write.
fn changes(write: &Write) -> Vec<Vec<String>> {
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
        vec![write.request_line(), name.into(), old, new]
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
