//! The `snapshot` of a rule or step.

use std::sync::Arc;

use http::Method;

use super::error::Problem;
use super::node::Node;
use crate::policy::Snapshot;
use crate::policy::snapshot::{BodyKind, Pick};
use crate::policy::summary::Summary;

pub(super) fn read(node: &Node) -> Result<Arc<Snapshot>, Problem> {
    let table = node.table(&["url", "method", "json", "form", "fields", "count"])?;
    let url = table.get("url").ok_or_else(|| {
        node.problem(
            "the snapshot has no `url`",
            "give the path of a read, as in `url = \"/api/articles/{path.3}\"`",
        )
    })?;
    if url.text()?.contains("://") || url.text()?.starts_with("//") {
        return Err(url.problem(
            "a snapshot goes to the write's own origin",
            "give only the path and query",
        ));
    }
    let body = match (table.read("json", members)?, table.read("form", members)?) {
        (Some(_), Some(_)) => {
            return Err(node.problem(
                "the snapshot has both `json` and `form`",
                "keep the one that the site takes",
            ));
        }
        (json, form) => json
            .map(|json| (BodyKind::Json, json))
            .or(form.map(|form| (BodyKind::Form, form))),
    };
    let method = table.read("method", |node| {
        node.choice(&[("get", false), ("post", true)])
    })?;
    let snapshot = Snapshot {
        method: if method.unwrap_or(body.is_some()) {
            Method::POST
        } else {
            Method::GET
        },
        url: url.pattern(Summary::parse)?,
        body,
        fields: table
            .read("fields", |list| {
                list.some_items()?.iter().map(pick).collect()
            })?
            .unwrap_or_default(),
        count: table.read("count", pick)?,
    };
    if snapshot.fields.is_empty() && snapshot.count.is_none() {
        return Err(node.problem(
            "the snapshot takes nothing from its answer",
            "give it `fields` or `count`",
        ));
    }
    Ok(Arc::new(snapshot))
}

fn members(node: &Node) -> Result<Vec<(String, Summary)>, Problem> {
    node.entries()?
        .iter()
        .map(|member| Ok((member.key.to_string(), member.pattern(Summary::parse)?)))
        .collect()
}

fn pick(node: &Node) -> Result<Pick, Problem> {
    let text = node.text()?.trim();
    let Some(css) = text.strip_prefix("css=") else {
        return Ok(Pick::Json(text.into()));
    };
    let selector = scraper::Selector::parse(css).map_err(|_| {
        node.problem(
            format!("`{css}` is not a CSS selector"),
            "write one such as `css=table.list tbody tr`",
        )
    })?;
    Ok(Pick::Css(css.into(), selector))
}
