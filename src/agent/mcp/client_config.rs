//! An MCP client's JSON configuration, edited in place so that its other settings, comments and
//! layout stay as they are. No I/O.

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

const DEFAULT_KEY: &str = "mcpServers";
const VS_CODE_KEY: &str = "servers";

pub(crate) struct Server {
    pub name: &'static str,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
}

pub(crate) struct Merged {
    pub text: String,
    /// Other servers that start Playwright MCP, and so give the agent a browser with no gate.
    pub ungated: Vec<String>,
}

pub(crate) fn merge(text: &str, for_vs_code: bool, servers: &[Server]) -> Result<Merged> {
    let json = text.trim_start_matches('\u{feff}');
    let byte_order_mark = &text[..text.len() - json.len()];
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let file = CstRootNode::parse(json, &options).context("it is not JSON")?;
    let root = (file.object_value_or_create()).context("it is not a JSON object")?;
    let is_vs_code = for_vs_code || root.object_value(VS_CODE_KEY).is_some();
    let key = match root.get(DEFAULT_KEY) {
        None if is_vs_code => VS_CODE_KEY,
        _ => DEFAULT_KEY,
    };
    let list = object(&root, key)?;
    for server in servers {
        let entry = object(&list, server.name)?;
        set(&entry, "command", server.command.as_str().into())?;
        let args = server.args.iter().map(|arg| arg.as_str().into()).collect();
        set(&entry, "args", CstInputValue::Array(args))?;
        for (name, value) in &server.env {
            set(&object(&entry, "env")?, name, value.as_str().into())?;
        }
    }
    let ungated = (list.properties().into_iter())
        .filter(|entry| {
            let text = entry.to_string();
            let is_gated = text.contains("\"--task\"") || text.contains("\"--wrap\"");
            text.contains("@playwright/mcp") && !is_gated
        })
        .filter_map(|entry| entry.decoded_name())
        .collect();
    Ok(Merged {
        text: format!("{byte_order_mark}{file}"),
        ungated,
    })
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    at_most_once(parent, key)?;
    (parent.object_value_or_create(key)).with_context(|| format!("its `{key}` is not an object"))
}

fn set(parent: &CstObject, key: &str, value: CstInputValue) -> Result<()> {
    at_most_once(parent, key)?;
    match parent.get(key) {
        Some(property) => property.set_value(value),
        None => drop(parent.append(key, value)),
    }
    Ok(())
}

/// Clients differ in which of two equal keys they read.
fn at_most_once(parent: &CstObject, key: &str) -> Result<()> {
    let names = parent.properties().into_iter();
    let count = names
        .filter(|each| each.decoded_name().as_deref() == Some(key))
        .count();
    ensure!(count < 2, "it has `{key}` twice");
    Ok(())
}
