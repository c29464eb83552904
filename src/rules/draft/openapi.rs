//! Drafts rules for the calls that an OpenAPI 3 or Swagger 2 document describes.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::yaml::AnyValue;
use super::{Call, Draft};
use crate::model::{Body, Operation, Origin, canonical_host, printable};
use crate::rules::endpoint::{Endpoint, fill_template, is_one_host};
use crate::rules::propose::{Description, Shape};

const METHODS: [&str; 9] = [
    "get", "head", "options", "post", "put", "patch", "delete", "trace", "query",
];
const MAX_SERVERS: usize = 64;
const MAX_CALLS: usize = 100_000;

#[derive(Clone, PartialEq)]
struct Server {
    host: String,
    base: String,
}

/// `hosts`, if there are any, replace the document's own.
pub(crate) fn add_all(text: &str, hosts: &[String], draft: &mut Draft) -> Result<()> {
    let document = &parse(text)?;
    ensure!(
        document
            .get("openapi")
            .or(document.get("swagger"))
            .is_some(),
        "it has no `openapi` or `swagger` key, so it is not an OpenAPI document"
    );
    let paths = document["paths"].as_object().context("it has no `paths`")?;
    let mut count = 0;
    for (path, item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        let place = || format!("path `{}`", printable(path));
        ensure!(path.starts_with('/'), "{} must start with `/`", place());
        let item = resolve(document, item).with_context(place)?;
        for (method, described) in item.as_object().into_iter().flatten() {
            if !METHODS.contains(&&*method.to_lowercase()) {
                continue;
            }
            for server in servers([described, item, document], hosts).with_context(place)? {
                count += 1;
                ensure!(count <= MAX_CALLS, "it has over {MAX_CALLS} operations");
                match call(&server, method, path, described) {
                    Some(call) => draft.add_described(call),
                    None => draft.left_out += 1,
                }
            }
        }
    }
    ensure!(count > 0, "its `paths` hold no operation");
    Ok(())
}

fn parse(text: &str) -> Result<Value> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).context("not valid JSON");
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000 },
    };
    let parsed = serde_saphyr::from_str_with_options(text, options);
    parsed.map(|AnyValue(value)| value).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        anyhow::anyhow!("not valid YAML: {}", printable(&message))
    })
}

fn resolve<'a>(document: &'a Value, item: &'a Value) -> Result<&'a Value> {
    let Some(reference) = item["$ref"].as_str() else {
        return Ok(item);
    };
    let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
    let found = pointer
        .strip_prefix('#')
        .and_then(|to| document.pointer(to));
    found
        .filter(|item| item.get("$ref").is_none())
        .with_context(|| {
            let reference = printable(reference);
            format!(
                "`{reference}` is not a path item in this file; bundle the document into one file"
            )
        })
}

fn call(server: &Server, method: &str, path: &str, described: &Value) -> Option<Call> {
    // Some documents tell calls apart by a query or fragment in the path.
    let path = path.split(['?', '#']).next()?;
    let template = format!("{}{path}", server.base);
    let method = method.to_uppercase();
    let text = |key| described[key].as_str().unwrap_or_default().to_owned();
    Some(Call {
        shape: Shape::at(Endpoint::of_template(&server.host, &method, &template)?),
        example: Operation {
            method,
            other_methods: Vec::new(),
            origin: Origin::parse(true, &server.host).ok()?,
            path: fill_template(&template, "1", str::to_owned),
            other_paths: Vec::new(),
            patch: None,
            query: Default::default(),
            headers: Default::default(),
            body: Body::Empty,
            name: None,
            code: None,
            opaque: None,
        },
        description: Description {
            id: text("operationId"),
            summary: text(match described.get("summary") {
                Some(_) => "summary",
                None => "description",
            }),
        },
    })
}

/// The operation's own servers, or else its path's, or else the document's.
fn servers(levels: [&Value; 3], hosts: &[String]) -> Result<Vec<Server>> {
    let listed = |level: &Value| Some(level["servers"].as_array()?.iter().map(url).collect());
    let text = |key| levels[2][key].as_str().unwrap_or_default().trim();
    let urls = (levels.into_iter().filter_map(listed))
        .find(|urls: &Vec<_>| !urls.is_empty())
        .unwrap_or_else(|| {
            let base = text("basePath").trim_start_matches('/');
            vec![format!("//{}/{base}", text("host"))]
        });
    ensure!(urls.len() <= MAX_SERVERS, "over {MAX_SERVERS} servers");
    let mut servers = Vec::new();
    for url in &urls {
        let own = split(url);
        for host in hosts.iter().chain(hosts.is_empty().then_some(&own.host)) {
            let host = match host.is_ascii() {
                true => host.to_lowercase(),
                false => canonical_host(host).unwrap_or_default(),
            };
            let base = own.base.clone();
            let server = Server { host, base };
            if is_one_host(&server.host) && !servers.contains(&server) {
                servers.push(server);
            }
        }
    }
    if servers.is_empty() {
        bail!("no one host is named for it; give one, as in `--host api.example.com`");
    }
    Ok(servers)
}

/// With each variable at its default.
fn url(server: &Value) -> String {
    let url = server["url"].as_str().unwrap_or_default().trim();
    let mut pieces = url.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
        filled += &match &server["variables"][name]["default"] {
            Value::String(text) if text.len() <= 256 => format!("{text}{rest}"),
            Value::Number(number) => format!("{number}{rest}"),
            _ => format!("{{{piece}"),
        };
    }
    filled
}

fn split(url: &str) -> Server {
    let (host, base) = match url.split_once("//") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", url),
    };
    let segments = base.split('/').filter(|part| !matches!(*part, "" | "."));
    Server {
        host: host.into(),
        base: segments.flat_map(|segment| ["/", segment]).collect(),
    }
}
