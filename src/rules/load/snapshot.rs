//! Reads the `snapshot` of a rule or step.

use std::sync::Arc;

use http::Method;

use super::error::Problem;
use super::node::Node;
use crate::policy::Snapshot;
use crate::policy::snapshot::{BodyTemplate, Extractor};
use crate::policy::summary::Summary;

pub(super) fn read(node: &Node) -> Result<Arc<Snapshot>, Problem> {
    let table = node.table(&["url", "method", "json", "form", "fields", "count"])?;
    let hint = "give the path of a read, as in `url = \"/api/articles/{path.3}\"`";
    let url = table.require("snapshot", "url", hint)?;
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
        (Some(json), None) => Some(BodyTemplate::Json(json)),
        (None, form) => form.map(BodyTemplate::Form),
    };
    let is_post = table.choice("method", &[("get", false), ("post", true)])?;
    let method = match is_post.unwrap_or(body.is_some()) {
        true => Method::POST,
        false => Method::GET,
    };
    let url = url.pattern(Summary::parse)?;
    let fields = table.nonempty_items("fields")?.iter().map(extractor);
    let fields = fields.collect::<Result<_, _>>()?;
    let count = table.read("count", extractor)?;
    let snapshot = Snapshot::new(method, url, body, fields, count);
    snapshot.map(Arc::new).ok_or_else(|| {
        let cause = "the snapshot takes nothing from its answer";
        node.problem(cause, "give it `fields` or `count`")
    })
}

fn members(node: &Node) -> Result<Vec<(String, Summary)>, Problem> {
    node.entries()?
        .iter()
        .map(|member| Ok((member.key.to_string(), member.pattern(Summary::parse)?)))
        .collect()
}

fn extractor(node: &Node) -> Result<Extractor, Problem> {
    let text = node.text()?.trim();
    let Some(css) = text.strip_prefix("css=") else {
        return Ok(Extractor::Json(text.into()));
    };
    let selector = scraper::Selector::parse(css).map_err(|_| {
        let hint = "write one such as `css=table.list tbody tr`";
        node.problem(format!("`{css}` is not a CSS selector"), hint)
    })?;
    Ok(Extractor::Css(css.into(), selector))
}
