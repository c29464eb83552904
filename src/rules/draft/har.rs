//! Drafts rules for the requests and WebSocket messages of a browser's HAR file.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Draft;
use crate::inspect::parse_json;
use crate::model::MESSAGE_METHOD;
use crate::rules::sample::{FORM, Sample};

const TEXT_FRAME: u8 = 1;
const BINARY_FRAME: u8 = 2;

#[derive(Deserialize)]
struct Har {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: Request,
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
    for (at, entry) in har.log.entries.into_iter().enumerate() {
        let scheme = entry.request.url.split_once(':').unwrap_or_default().0;
        // `data:`, `blob:` and an extension's own files never reach a gate.
        let is_web = ["", "http", "https", "ws", "wss"].contains(&&*scheme.trim().to_lowercase());
        if !is_web {
            continue;
        }
        let mut sample = sample(entry.request).with_context(|| format!("entry {}", at + 1))?;
        add(&sample, draft);
        sample.method = MESSAGE_METHOD.into();
        for frame in entry.frames.into_iter().flatten() {
            let opcode = frame.opcode.unwrap_or(TEXT_FRAME);
            if frame.r#type.eq_ignore_ascii_case("send")
                && matches!(opcode, TEXT_FRAME | BINARY_FRAME)
            {
                sample.body = frame.data.unwrap_or_default().into();
                sample.text = opcode == TEXT_FRAME;
                add(&sample, draft);
            }
        }
    }
    Ok(())
}

fn add(sample: &Sample, draft: &mut Draft) {
    match sample.inspect() {
        Ok(operations) => operations.into_iter().for_each(|op| draft.add(op)),
        Err(_) => draft.left_out += 1,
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
                sample.add_header(&name, line)?;
            }
        }
    }
    Ok(sample)
}
