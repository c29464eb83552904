//! A report as headings and tables of plain text, which each format then escapes in its own way.

use super::{Report, Write};
use crate::model::{SnapshotValues, printable};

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

    pub(super) fn sections(&self) -> Vec<Section> {
        let unknown = |url: &Option<String>| url.clone().unwrap_or_else(|| "unknown".into());
        let reach = if self.verdict.confined {
            "confined, so it covers all that the command sent"
        } else {
            "not confined, so it covers what went through the gate"
        };
        let summary = [
            Some(format!(
                "Verdict: {}; {reach}",
                if self.verdict.ok { "PASS" } else { "FAIL" }
            )),
            Some(format!("State: {}", self.state)),
            self.plan.map(|owner| format!("Plan: the {owner}'s")),
            Some(format!("URL before: {}", unknown(&self.url_before))),
            Some(format!("URL after: {}", unknown(&self.url_after))),
            (self.more_requests > 0).then(|| {
                format!(
                    "{} more requests are only in the ledger",
                    self.more_requests
                )
            }),
        ];
        let steps = self.steps.iter().map(|step| {
            vec![
                step.number.to_string(),
                step.id.to_string(),
                step.kind.into(),
                step.result.as_str().replace('_', " "),
                step.wire.clone(),
            ]
        });
        let expects = self.steps.iter().filter_map(|step| {
            let claim = step.claimed.as_ref()?;
            let said = [
                Some(if claim.passed { "passed" } else { "failed" }),
                claim.url.as_deref(),
                claim.text.as_deref(),
            ];
            Some(vec![
                format!("step {}", step.id),
                said.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            ])
        });
        let attached = self.notes.iter().chain(&self.screenshots).map(|note| {
            let hold = note
                .hold
                .as_ref()
                .map(|hold| format!(" on hold {hold}"))
                .unwrap_or_default();
            vec![
                format!("{}{hold}", note.kind),
                note.text
                    .clone()
                    .unwrap_or_else(|| format!("attached at {:.0}", note.ts)),
            ]
        });
        let request = |write: &Write| {
            vec![
                write.step.as_deref().unwrap_or("none").into(),
                format!("{} {}", write.method, write.url),
                write.fate(),
            ]
        };
        let sections = [
            Section {
                title: "Summary",
                columns: &[],
                rows: summary
                    .into_iter()
                    .flatten()
                    .map(|line| vec![line])
                    .collect(),
            },
            Section {
                title: "Steps",
                columns: &["#", "step", "type", "result", "on the wire"],
                rows: steps.collect(),
            },
            Section {
                title: "Writes, as the wire showed them",
                columns: &["step", "request", "what happened"],
                rows: self.writes.iter().map(request).collect(),
            },
            Section {
                title: "Writes before this plan began",
                columns: &["step", "request", "what happened"],
                rows: self.earlier_writes.iter().map(request).collect(),
            },
            Section {
                title: "Changes, as the gate read them from the site",
                columns: &["request", "field", "before", "after"],
                rows: self
                    .earlier_writes
                    .iter()
                    .chain(&self.writes)
                    .flat_map(changes)
                    .collect(),
            },
            Section {
                title: "Requests outside the plan",
                columns: &["step", "request", "what happened"],
                rows: self.outside_plan.iter().map(request).collect(),
            },
            Section {
                title: "What the client claimed",
                columns: &["about", "claim"],
                rows: expects.chain(attached).collect(),
            },
            Section {
                title: "To follow up",
                columns: &[],
                rows: self
                    .follow_up
                    .iter()
                    .map(|line| vec![line.clone()])
                    .collect(),
            },
        ];
        let mut sections: Vec<_> = sections
            .into_iter()
            .filter(|section| !section.rows.is_empty())
            .collect();
        for cell in sections
            .iter_mut()
            .flat_map(|section| &mut section.rows)
            .flatten()
        {
            *cell = printable(cell).into_owned();
        }
        sections
    }
}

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
    let value = |found: &SnapshotValues, name: &str| match (
        &found.error,
        found
            .values
            .iter()
            .filter(|field| field.name == name)
            .map(|field| &*field.value)
            .collect::<Vec<_>>(),
    ) {
        (Some(why), _) => format!("unknown: {why}"),
        (None, values) if values.is_empty() => "(absent)".into(),
        (None, values) => values.join(", "),
    };
    names
        .into_iter()
        .map(|name| {
            vec![
                format!("{} {}", write.method, write.url),
                name.into(),
                value(before, name),
                value(after, name),
            ]
        })
        .collect()
}
