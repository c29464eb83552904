//! Drafts rules for the requests and WebSocket messages of a browser's HAR file.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;

use super::Draft;
use crate::evidence::{self, Page};
use crate::inspect::parse_json;
use crate::model::{MESSAGE_METHOD, Served, printable};
use crate::rules::VOCABULARY;
use crate::rules::sample::{FORM, Sample};

/// How many answers before a request are searched for its form.
const RECENT_PAGES: usize = 8;
const TEXT_FRAME: u8 = 1;
const BINARY_FRAME: u8 = 2;

#[derive(Deserialize)]
struct Har {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Value>,
}

#[derive(Deserialize)]
struct Entry {
    request: Request,
    #[serde(default)]
    response: Value,
    #[serde(rename = "_webSocketMessages")]
    frames: Option<Vec<Frame>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    headers: Option<Vec<Pair>>,
    post_data: Option<PostData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PostData {
    mime_type: Option<String>,
    text: Option<String>,
    params: Option<Vec<Pair>>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Frame {
    r#type: String,
    opcode: Option<u8>,
    data: Option<String>,
}

pub(crate) fn add_all(text: &str, draft: &mut Draft) -> Result<()> {
    let har: Har = parse_json(text.as_bytes()).context("not a HAR file")?;
    ensure!(!har.log.entries.is_empty(), "it holds no request");
    let count = har.log.entries.len();
    let mut exchanges = Vec::new();
    for (at, entry) in har.log.entries.into_iter().enumerate() {
        match Exchange::read(entry) {
            Ok(exchange) => exchanges.extend(exchange),
            Err(error) => {
                let skipped = format!("entry {}: {error:#}", at + 1);
                draft.skipped.push(printable(&skipped).into_owned());
            }
        }
    }
    ensure!(draft.skipped.len() < count, "{}", draft.skipped[0]);

    let mut sites = links_by_host(&exchanges);
    let mut recent = Vec::new();
    for exchange in exchanges {
        let served = sites.entry(exchange.sample.origin.authority()).or_default();
        let mut sample = exchange.sample;
        add(&sample, &recent, served, draft);
        sample.method = MESSAGE_METHOD.into();
        for frame in exchange.frames {
            let opcode = frame.opcode.unwrap_or(TEXT_FRAME);
            if frame.r#type.eq_ignore_ascii_case("send")
                && matches!(opcode, TEXT_FRAME | BINARY_FRAME)
            {
                sample.body = frame.data.unwrap_or_default().into();
                sample.text = opcode == TEXT_FRAME;
                add(&sample, &[], served, draft);
            }
        }
        recent.splice(..0, exchange.page);
        recent.truncate(RECENT_PAGES);
    }
    Ok(())
}

/// One entry of the file, checked.
struct Exchange {
    sample: Sample,
    frames: Vec<Frame>,
    page: Option<Arc<Page>>,
}

impl Exchange {
    /// None for `data:`, `blob:` and an extension's own files, which never reach a gate.
    fn read(entry: Value) -> Result<Option<Self>> {
        // serde's own message would quote the value, which may be a secret.
        let entry = Entry::deserialize(entry).ok();
        let entry = entry.context("its request lacks a part, or has one of the wrong type")?;
        let scheme = entry.request.url.split_once(':').unwrap_or_default().0;
        if !["", "http", "https", "ws", "wss"].contains(&&*scheme.trim().to_lowercase()) {
            return Ok(None);
        }
        Ok(Some(Self {
            page: page(&entry.request, &entry.response["content"]).map(Arc::new),
            sample: sample(entry.request)?,
            frames: entry.frames.unwrap_or_default(),
        }))
    }
}

/// The site's answer, if the file has it and it is HTML or JSON.
fn page(request: &Request, content: &Value) -> Option<Page> {
    let kind = content["mimeType"].as_str()?.parse().ok()?;
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind)]);
    let text = content["text"].as_str();
    let text = text.filter(|_| evidence::is_readable(&headers))?;
    let body = match content["encoding"] == "base64" {
        true => BASE64_STANDARD.decode(text).ok()?,
        false => text.into(),
    };
    Some(Page {
        url: request.url.clone(),
        is_get: request.method == "GET",
        headers,
        body: body.into(),
        written: None,
    })
}

/// What was requested, and what the answers link to.
fn links_by_host(exchanges: &[Exchange]) -> HashMap<String, Served> {
    let mut links = HashMap::<_, BTreeSet<_>>::new();
    for Exchange { sample, page, .. } in exchanges {
        let known = links.entry(sample.origin.authority()).or_default();
        known.insert(sample.target.clone());
        known.extend(evidence::links(page.as_slice(), &sample.origin));
    }
    let served = |links| Served {
        links: Vec::from_iter(links),
        ..Served::default()
    };
    (links.into_iter())
        .map(|(host, links)| (host, served(links)))
        .collect()
}

fn add(sample: &Sample, recent: &[Arc<Page>], served: &mut Served, draft: &mut Draft) {
    let Ok(operations) = sample.inspect() else {
        draft.left_out += 1;
        return;
    };
    for operation in operations {
        if draft.named(&operation).is_none() {
            served.form = evidence::find(recent, &operation, &VOCABULARY).form;
            draft.add(operation, served, true);
        }
    }
}

fn sample(request: Request) -> Result<Sample> {
    let mut sample = Sample::new(&request.method, &request.url)?;
    let mut kind = None;
    if let Some(data) = request.post_data {
        kind = data.mime_type.filter(|kind| !kind.is_empty());
        sample.body = match (data.text.filter(|text| !text.is_empty()), data.params) {
            (Some(text), _) => text.into(),
            (None, Some(params)) if !params.is_empty() => {
                kind = Some(FORM.into());
                let pairs = params
                    .into_iter()
                    .map(|p| (p.name, p.value.unwrap_or_default()));
                let mut form = form_urlencoded::Serializer::new(String::new());
                form.extend_pairs(pairs).finish().into()
            }
            _ => Default::default(),
        };
    }
    if let Some(kind) = &kind {
        sample.add_header("content-type", kind)?;
    }
    for Pair { name, value } in request.headers.into_iter().flatten() {
        let is_known = kind.is_some() && name.eq_ignore_ascii_case("content-type");
        if !is_known && !name.starts_with(':') {
            // Browsers join repeated headers with a line break.
            for line in value.unwrap_or_default().lines() {
                // A request line in a name's place may hold a token, so the name is not quoted.
                let added = sample.add_header(&name, line).ok();
                added.context("one of its headers is not valid")?;
            }
        }
    }
    Ok(sample)
}
