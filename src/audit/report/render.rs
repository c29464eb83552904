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
    for Section {
        title,
        columns,
        rows,
    } in report.sections()
    {
        lines.extend([String::new(), title.into()]);
        let heading = (!columns.is_empty())
            .then(|| columns.iter().map(|column| column.to_uppercase()).collect());
        let rows: Vec<Vec<String>> = heading.into_iter().chain(rows).collect();
        let widest = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
                .min(WIDEST_COLUMN)
        };
        let widths: Vec<_> = (0..columns.len().max(1)).map(widest).collect();
        lines.extend(rows.iter().map(|row| {
            row.iter()
                .zip(&widths)
                .map(|(cell, width)| format!("  {cell:width$}"))
                .collect::<String>()
                .trim_end()
                .to_owned()
        }));
    }
    lines.join("\n") + "\n"
}

pub(crate) fn markdown(report: &Report) -> String {
    let mut lines = vec![format!("# {}", escaped(&report.headline()))];
    for Section {
        title,
        columns,
        rows,
    } in report.sections()
    {
        lines.extend([String::new(), format!("## {title}"), String::new()]);
        if columns.is_empty() {
            lines.extend(
                rows.iter()
                    .flatten()
                    .map(|line| format!("- {}", escaped(line))),
            );
        } else {
            lines.extend([
                format!("| {} |", columns.join(" | ")),
                format!("|{}", "---|".repeat(columns.len())),
            ]);
            lines.extend(rows.iter().map(|row| {
                format!(
                    "| {} |",
                    row.iter()
                        .map(|cell| escaped(cell))
                        .collect::<Vec<_>>()
                        .join(" | ")
                )
            }));
        }
    }
    lines.join("\n") + "\n"
}

/// No markup, mention or link: a reader's click must not make the request that was stopped.
fn escaped(text: &str) -> String {
    let text = text
        .replace("://", "\u{200b}://")
        .replace('@', "@\u{200b}")
        .replace("www.", "www\u{200b}.");
    text.chars()
        .flat_map(|character| {
            "\\`*_[]<>|~&$!"
                .contains(character)
                .then_some('\\')
                .into_iter()
                .chain([character])
        })
        .collect()
}

#[derive(Template)]
#[template(path = "audit/report/report.html")]
struct Html {
    headline: String,
    ok: bool,
    sections: Vec<Section>,
    /// Each with its caption, as a `data:` URL.
    screenshots: Vec<(String, String)>,
}

pub(crate) fn html(report: &Report, store: &Store) -> Result<String> {
    let mut screenshots = Vec::new();
    for note in &report.screenshots[report.screenshots.len().saturating_sub(MOST_SCREENSHOTS)..] {
        let image = store.note_image(note.id)?.unwrap_or_default();
        screenshots.extend(image_type(&image).map(|kind| {
            (
                format!("{:.0}", note.ts),
                format!("data:{kind};base64,{}", STANDARD.encode(&image)),
            )
        }));
    }
    let ok = report.verdict.ok && report.follow_up.is_empty();
    Ok(Html {
        headline: report.headline(),
        ok,
        sections: report.sections(),
        screenshots,
    }
    .render()?
        + "\n")
}
