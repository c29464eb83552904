//! The ledger in the forms that people and programs read.

mod har;
mod line;
mod logfmt;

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

const CSV_HEADER: &str = "ts,run,seq,kind,task,step,method,url,tier,rule,source,decision,\
    decided_by,decided_at,hold,body_digest,preview,page,attempt,outcome,status,reason";

impl Format {
    pub(super) fn opening(self) -> String {
        match self {
            Self::Csv => format!("{CSV_HEADER}\n"),
            Self::Har => har::opening(),
            _ => String::new(),
        }
    }

    /// None if the format leaves this entry out.
    pub(super) fn entry(self, line: &Line, is_first: bool) -> Result<Option<String>> {
        Ok(Some(match self {
            Self::Text => format!("{}\n", printable(&line.sentence())),
            Self::Logfmt => logfmt::render(line) + "\n",
            Self::Json => terminal::json(&line.json()?)? + "\n",
            Self::Csv => csv_row(line)?,
            Self::Har => {
                let Some(entry) = har::entry(line) else {
                    return Ok(None);
                };
                let separator = if is_first { "" } else { "," };
                format!("{separator}\n{}", terminal::json(&entry)?)
            }
        }))
    }

    pub(super) fn closing(self) -> &'static str {
        if self == Self::Har { har::CLOSING } else { "" }
    }
}

fn csv_row(line: &Line) -> Result<String> {
    let mut json = line.json()?;
    json["preview"] = line.preview().into();
    if let Record::Action(action) = &line.entry.record {
        json["decided_by"] = action.by.clone().into();
        json["reason"] = action.sentence().into();
    }
    let mut row = csv::Writer::from_writer(Vec::new());
    row.write_record(CSV_HEADER.split(',').map(|column| cell(&json[column])))?;
    Ok(String::from_utf8(row.into_inner()?)?)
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
