//! A report as text, Markdown or one HTML file.

use anyhow::Result;
use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Report;
use super::document::Section;
use crate::model::image_type;
use crate::store::Store;

/// The newest are kept, so that the file stays small enough to mail.
const MOST_SCREENSHOTS: usize = 20;
const WIDEST_COLUMN: usize = 60;

pub(crate) fn text(report: &Report) -> String {
    let mut lines = vec![report.headline()];
    for section in report.sections() {
        lines.extend([String::new(), section.title.into()]);
        let mut rows: Vec<_> = section.rows.into_iter().map(|row| row.cells).collect();
        if section.columns.is_empty() {
            lines.extend(rows.iter().map(|row| format!("  {}", row.join("\n      "))));
            continue;
        }
        let heading = section.columns.iter().map(|name| name.to_uppercase());
        rows.insert(0, heading.collect());
        let mut widths = vec![0; section.columns.len()];
        for row in &rows {
            for (cell, width) in row.iter().zip(&mut widths) {
                *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
            }
        }
        for row in &rows {
            let pad = |(cell, width): (&String, &usize)| format!("  {cell:width$}");
            let line: String = row.iter().zip(&widths).map(pad).collect();
            lines.push(line.trim_end().into());
        }
    }
    lines.join("\n") + "\n"
}

pub(crate) fn markdown(report: &Report) -> String {
    let mut lines = vec![format!("# {}", escaped(&report.headline()))];
    for section in report.sections() {
        let columns = section.columns;
        lines.push(format!("\n## {}\n", section.title));
        if !columns.is_empty() {
            lines.push(format!("| {} |", columns.join(" | ")));
            lines.push(format!("|{}", "---|".repeat(columns.len())));
        }
        for row in &section.rows {
            let cells: Vec<_> = row.cells.iter().map(|cell| escaped(cell)).collect();
            lines.push(match columns {
                [] => format!("- {}", cells.join("\n  - ")),
                _ => format!("| {} |", cells.join(" | ")),
            });
        }
    }
    lines.join("\n") + "\n"
}

/// Disables markup, mentions and links, since a click must not make the request that was stopped.
fn escaped(text: &str) -> String {
    let unlinked = text
        .replace("://", "\u{200b}://")
        .replace('@', "@\u{200b}")
        .replace("www.", "www\u{200b}.");
    let mut escaped = String::new();
    for character in unlinked.chars() {
        if "\\`*_[]<>|~&$!".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[derive(Template)]
#[template(path = "audit/report/report.html")]
struct Html {
    headline: String,
    sections: Vec<Section>,
    /// Each with its caption, as a `data:` URL.
    screenshots: Vec<(String, String)>,
}

/// Splits text at the places where a URL may wrap, so that a line need not break inside a word.
fn pieces(text: &str) -> Vec<&str> {
    text.split_inclusive(['/', '?']).collect()
}

pub(crate) fn html(report: &Report, store: &Store) -> Result<String> {
    let mut screenshots = Vec::new();
    for note in &report.screenshots[report.screenshots.len().saturating_sub(MOST_SCREENSHOTS)..] {
        let image = store.note_image(note.id)?.unwrap_or_default();
        if let Some(kind) = image_type(&image) {
            let url = format!("data:{kind};base64,{}", STANDARD.encode(&image));
            screenshots.push((format!("{:.0}", note.ts), url));
        }
    }
    let html = Html {
        headline: report.headline(),
        sections: report.sections(),
        screenshots,
    };
    Ok(html.render()? + "\n")
}
