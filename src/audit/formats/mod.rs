//! The ledger in the forms that people and programs read.

mod har;
mod line;
mod logfmt;

use std::io::Write;

use anyhow::Result;

pub(crate) use line::Line;
pub(crate) use logfmt::pages;

use crate::model::{Record, printable};
use crate::system::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Logfmt,
    /// JSON Lines
    Json,
    Csv,
    /// HTTP Archive 1.2
    Har,
}

const CSV_COLUMNS: [&str; 22] = [
    "ts",
    "run",
    "seq",
    "kind",
    "task",
    "step",
    "method",
    "url",
    "tier",
    "rule",
    "source",
    "decision",
    "decided_by",
    "decided_at",
    "hold",
    "body_digest",
    "preview",
    "page",
    "attempt",
    "outcome",
    "status",
    "reason",
];

pub(crate) struct Printer<W> {
    out: W,
    format: Format,
    printed: bool,
}

impl<W: Write> Printer<W> {
    pub fn begin(mut out: W, format: Format) -> Result<Self> {
        match format {
            Format::Csv => out.write_all(&csv_row(CSV_COLUMNS.map(String::from))?)?,
            Format::Har => write!(out, "{}", har::opening())?,
            _ => {}
        }
        Ok(Self {
            out,
            format,
            printed: false,
        })
    }

    pub fn print(&mut self, line: &Line) -> Result<()> {
        match self.format {
            Format::Text => writeln!(self.out, "{}", printable(&line.sentence()))?,
            Format::Logfmt => writeln!(self.out, "{}", logfmt::render(line))?,
            Format::Json => writeln!(self.out, "{}", terminal::json(&line.json()?)?)?,
            Format::Csv => self.out.write_all(&csv_line(line)?)?,
            Format::Har => {
                let Some(entry) = har::entry(line) else {
                    return Ok(());
                };
                let separator = if self.printed { "," } else { "" };
                write!(self.out, "{separator}\n{}", terminal::json(&entry)?)?;
            }
        }
        self.printed = true;
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }

    pub fn end(mut self) -> Result<()> {
        if self.format == Format::Har {
            writeln!(self.out, "{}", har::CLOSING)?;
        }
        self.flush()
    }
}

fn csv_line(line: &Line) -> Result<Vec<u8>> {
    let mut json = line.json()?;
    json["preview"] = line.preview().into();
    if let Record::Action(action) = &line.entry.record {
        json["decided_by"] = action.by.clone().into();
        json["reason"] = action.sentence().into();
    }
    csv_row(CSV_COLUMNS.map(|column| cell(&json[column])))
}

fn csv_row(cells: impl IntoIterator<Item = String>) -> Result<Vec<u8>> {
    let mut row = csv::Writer::from_writer(Vec::new());
    row.write_record(cells)?;
    Ok(row.into_inner()?)
}

/// The apostrophe keeps a spreadsheet from running the cell as a formula.
fn cell(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", printable(text))
        }
        serde_json::Value::String(text) => printable(text).into_owned(),
        other => other.to_string(),
    }
}
