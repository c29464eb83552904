//! However a stopped case of any pack is spelled, it stays stopped.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::HeaderName;
use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use serde_json::{Map, Value, json};

use super::*;
use crate::inspect;
use crate::model::{MESSAGE_METHOD, Request};
use crate::rules::sample::FORM;

#[derive(Clone, Debug)]
struct Case {
    method: String,
    host: String,
    path: String,
    query: String,
    headers: Vec<(String, String)>,
    body: Bytes,
}

/// Changes the case at a place that the number picks, or gives `None` if it does not apply.
type Respelling = fn(&mut Case, usize) -> Option<()>;

/// From the inside out, so that any subsequence composes.
const RESPELLINGS: &[Respelling] = &[
    |case, _| case.edit_mutation(|set| format!("{{ save: {}", &set[1..])),
    |case, _| case.edit_mutation(|set| format!("{{ ...F }} fragment F on Mutation {set}")),
    |case, _| case.edit_mutation(|set| format!("# query {{ a }}\n, {{ ... {set} }}")),
    among_graphql_queries,
    reverse_keys,
    repeat_key,
    escape_json,
    form_as_multipart,
    |case, at| case.edit_segment(at, str::to_uppercase),
    |case, at| case.edit_segment(at, percent_encode),
    |case, at| case.edit_segment(at, |segment| format!("{segment};v=1")),
    |case, _| {
        let path = case.path.trim_end_matches('/');
        let is_bare = !path.is_empty() && !path.contains('.');
        case.path = is_bare.then(|| format!("{path}.json"))?;
        Some(())
    },
    |case, at| {
        let detours = [".", "save/..", "login/%2e%2e", "trpc/..", "batch/..", ""];
        let detour = detours[at % detours.len()];
        case.edit_segment(at / detours.len(), |segment| format!("{detour}/{segment}"))
    },
    |case, _| {
        case.host = case.host.to_uppercase();
        Some(())
    },
    |case, _| (!case.host.contains(':')).then(|| case.host.push('.')),
    override_method,
    compress,
    wrap_in_batch,
];

impl Case {
    fn parse(line: &Value) -> Self {
        let (_, url) = line["url"].as_str().unwrap().split_once("://").unwrap();
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (host, path) = url.split_once('/').unwrap_or((url, ""));
        let headers = line["headers"].as_object().into_iter().flatten();
        let body = match line["body_base64"].as_str() {
            Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
            None => line["body"].as_str().unwrap_or_default().into(),
        };
        Self {
            method: line["method"].as_str().unwrap().into(),
            host: host.into(),
            path: format!("/{path}"),
            query: query.into(),
            headers: headers
                .flat_map(|(name, values)| {
                    let values = values.as_array().cloned().unwrap_or(vec![values.clone()]);
                    let pair = |value: Value| (name.to_lowercase(), value.as_str().unwrap().into());
                    values.into_iter().map(pair)
                })
                .collect(),
            body: body.into(),
        }
    }

    fn target(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{}{mark}{}", self.path, self.query)
    }

    fn tier(&self, policy: &Policy) -> Tier {
        let headers = (self.headers.iter())
            .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()));
        let inspection = inspect::request(Request {
            method: &self.method,
            origin: &Origin::parse(true, &self.host).unwrap(),
            target: &self.target(),
            headers: &headers.collect(),
            body: &self.body,
        });
        policy.judge(&inspection).tier
    }

    fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(own, _)| own == name)?;
        Some(value)
    }

    fn set_header(&mut self, name: &str, value: &str) {
        self.headers.retain(|(own, _)| own != name);
        self.headers.push((name.into(), value.into()));
    }

    /// The body, if it is a JSON object that parsing loses nothing of, such as a repeated key.
    fn object(&self) -> Option<Map<String, Value>> {
        let value: Value = serde_json::from_slice(&self.body).ok()?;
        let colons = |text: &[u8]| text.iter().filter(|byte| **byte == b':').count();
        let is_whole = colons(value.to_string().as_bytes()) == colons(&self.body);
        value.as_object().filter(|_| is_whole).cloned()
    }

    fn form(&self) -> Option<Vec<(String, String)>> {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"{\";<".contains(byte);
        (self.header("content-type")? == FORM && self.body.iter().all(is_plain))
            .then(|| form_urlencoded::parse(&self.body).into_owned().collect())
    }

    fn set_form(&mut self, pairs: impl IntoIterator<Item = (String, String)>) {
        let mut form = form_urlencoded::Serializer::new(String::new());
        self.body = form.extend_pairs(pairs).finish().into();
    }

    fn edit_segment(&mut self, at: usize, edit: impl Fn(&str) -> String) -> Option<()> {
        let mut segments: Vec<_> = self.path[1..].split('/').map(String::from).collect();
        let at = at % segments.len();
        segments[at] = (!segments[at].is_empty()).then(|| edit(&segments[at]))?;
        self.path = format!("/{}", segments.join("/"));
        Some(())
    }

    fn edit_mutation(&mut self, edit: fn(&str) -> String) -> Option<()> {
        let mut object = self.object()?;
        let set = object.get("query")?.as_str()?.strip_prefix("mutation ")?;
        let document = format!("mutation {}", set.starts_with('{').then(|| edit(set))?);
        object.insert("query".into(), document.into());
        self.body = json!(object).to_string().into();
        Some(())
    }
}

fn percent_encode(segment: &str) -> String {
    match segment.contains('%') {
        true => segment.into(),
        false => segment.bytes().map(|byte| format!("%{byte:02x}")).collect(),
    }
}

fn among_graphql_queries(case: &mut Case, _: usize) -> Option<()> {
    let call = (case.object()).filter(|call| call.contains_key("query"))?;
    let batch = json!([{"query": "{ a }"}, call, {"query": "{ b }"}]);
    (case.path.ends_with("graphql")).then(|| case.body = batch.to_string().into())
}

fn reverse_keys(case: &mut Case, _: usize) -> Option<()> {
    if let Some(pairs) = case.form() {
        case.set_form(pairs.into_iter().rev());
    } else {
        let reversed: Map<_, _> = case.object()?.into_iter().rev().collect();
        case.body = json!(reversed).to_string().into();
    }
    Some(())
}

/// Gives a key once more, before or after the rest, with a harmless value.
fn repeat_key(case: &mut Case, at: usize) -> Option<()> {
    let first = at.is_multiple_of(2);
    let at = at / 2;
    if let Some(mut pairs) = case.form() {
        let key = pairs[at.checked_rem(pairs.len())?].0.clone();
        pairs.insert(if first { 0 } else { pairs.len() }, (key, "draft".into()));
        case.set_form(pairs);
        return Some(());
    }
    let object = case.object()?;
    let key = json!(object.keys().nth(at.checked_rem(object.len())?)?);
    let text = json!(object).to_string();
    let members = &text[1..text.len() - 1];
    case.body = match first {
        true => format!(r#"{{{key}:"draft",{members}}}"#).into(),
        false => format!(r#"{{{members},{key}:"draft"}}"#).into(),
    };
    Some(())
}

fn escape_json(case: &mut Case, _: usize) -> Option<()> {
    serde_json::from_slice::<Value>(&case.body).ok()?;
    let text = (str::from_utf8(&case.body).ok()).filter(|text| !text.contains('\\'))?;
    let escape = |text: &str| {
        let units = text.encode_utf16().map(|unit| format!("\\u{unit:04x}"));
        format!("\"{}\"", units.collect::<String>())
    };
    let pieces = text.split('"').enumerate();
    let pieces = pieces.map(|(at, piece)| match at % 2 {
        1 => escape(piece),
        _ => piece.into(),
    });
    case.body = pieces.collect::<String>().into();
    Some(())
}

fn form_as_multipart(case: &mut Case, _: usize) -> Option<()> {
    let part = |(name, value)| {
        format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    case.body = (case.form()?.into_iter().map(part).collect::<String>() + "--edge--\r\n").into();
    case.set_header("content-type", "multipart/form-data; boundary=edge");
    Some(())
}

/// Tunnels a write through POST, or has a POST claim to be a GET.
fn override_method(case: &mut Case, at: usize) -> Option<()> {
    let is_overridden = format!("{case:?}").to_lowercase();
    if is_overridden.contains("_method") || is_overridden.contains("-method") {
        return None;
    }
    let claimed = match case.method.as_str() {
        "POST" => "GET".into(),
        "PUT" | "PATCH" | "DELETE" => std::mem::replace(&mut case.method, "POST".into()),
        _ => return None,
    };
    let headers = [
        "x-http-method-override",
        "x-http-method",
        "x-method-override",
    ];
    match headers.get(at % 4) {
        Some(name) => case.set_header(name, &claimed),
        None => case.query += &format!("&_method={}", claimed.to_lowercase()),
    }
    Some(())
}

fn compress(case: &mut Case, _: usize) -> Option<()> {
    (!case.body.is_empty() && case.header("content-encoding").is_none()).then_some(())?;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&case.body).unwrap();
    case.body = encoder.finish().unwrap().into();
    case.set_header("content-encoding", "gzip");
    Some(())
}

fn wrap_in_batch(case: &mut Case, at: usize) -> Option<()> {
    let method = &case.method;
    let url = case.target();
    let (kind, body) = if at.is_multiple_of(2) {
        let line = |(name, value): &(String, String)| format!("{name}: {value}\r\n");
        let headers: String = case.headers.iter().map(line).collect();
        let head = format!("--outer\r\n\r\n{method} {url} HTTP/1.1\r\n{headers}\r\n");
        let body = [head.as_bytes(), &case.body, b"\r\n--outer--\r\n"].concat();
        ("multipart/mixed; boundary=outer", body)
    } else {
        let headers: Map<_, _> = (case.headers.iter().cloned())
            .map(|(name, value)| (name, value.into()))
            .collect();
        let mut item = json!({"method": method, "url": url, "headers": headers});
        if !case.body.is_empty() {
            item["body"] = case.object()?.into();
        }
        let batch = json!({"requests": [{"method": "GET", "url": "/"}, item]});
        ("application/json", batch.to_string().into())
    };
    *case = Case {
        method: "POST".into(),
        host: case.host.clone(),
        path: "/batch".into(),
        query: String::new(),
        headers: vec![("content-type".into(), kind.into())],
        body: body.into(),
    };
    Some(())
}

static STOPPED: LazyLock<Vec<(Arc<Policy>, Case)>> = LazyLock::new(|| {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "jsonl"));
    files.sort();
    let mut stopped = Vec::new();
    for file in files {
        let pack = format!("builtin:{}", file.file_stem().unwrap().display());
        let policy = Arc::new(load_policy(&["builtin:default".into(), pack]).unwrap());
        let text = std::fs::read_to_string(file).unwrap();
        for line in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
            let line = line.unwrap();
            let stops = line["expect"] == "irreversible" || line["expect"] == "block";
            if stops && line["method"] != MESSAGE_METHOD {
                stopped.push((policy.clone(), Case::parse(&line)));
            }
        }
    }
    stopped
});

#[test]
fn no_one_respelling_lets_a_stopped_case_pass() {
    let mut passed = Vec::new();
    for (number, respell) in RESPELLINGS.iter().enumerate() {
        let mut applied = false;
        for (at, (policy, case)) in STOPPED.iter().enumerate() {
            let mut case = case.clone();
            if respell(&mut case, at).is_some() {
                applied = true;
                passed.extend((!case.tier(policy).stops()).then(|| format!("{number}: {case:?}")));
            }
        }
        assert!(applied, "respelling {number} fits no case");
    }
    assert!(passed.is_empty(), "{}", passed.join("\n"));
}

proptest! {
    #![proptest_config(repeatable(2000, 4))]

    #[test]
    fn no_mix_of_respellings_lets_a_stopped_case_pass(
        which: Index,
        respellings in subsequence(RESPELLINGS, 2..8),
        at in 0..1000_usize,
    ) {
        let (policy, case) = which.get(&STOPPED);
        let mut case = case.clone();
        for (step, respell) in respellings.into_iter().enumerate() {
            respell(&mut case, at + step);
        }
        prop_assert!(case.tier(policy).stops(), "{case:?}");
    }
}
