//! A request given on the command line or as a line of JSON.

pub(crate) mod curl;
pub(crate) mod har;
mod shell;

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::{Map, Value};

use crate::inspect;
use crate::model::{Inspection, MESSAGE_METHOD, Origin, Request, canonical_host, printable};

const MAX_LINE_MIB: u64 = 256;

pub(crate) type Object = Map<String, Value>;

pub(crate) struct Sample {
    pub method: String,
    pub origin: Origin,
    /// Exactly as given: tidying it would hide the spellings that rules must withstand.
    pub target: String,
    headers: HeaderMap,
    pub body: Bytes,
    /// Whether a WebSocket message is text rather than binary.
    pub text: bool,
}

impl Sample {
    pub fn new(method: &str, url: &str) -> Result<Self> {
        let method = method.trim();
        let valid = Method::from_bytes(method.as_bytes()).is_ok();
        ensure!(valid, "`{}` is not a method", printable(method));
        let (origin, target) = split_url(url.trim())?;
        Ok(Self {
            method: method.to_ascii_uppercase(),
            origin,
            target,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            text: true,
        })
    }

    pub fn from_json(line: &Object) -> Result<Self> {
        let required = |key| text(line, key)?.with_context(|| format!("`{key}` is missing"));
        let mut sample = Self::new(required("method")?, required("url")?)?;
        match line.get("headers") {
            None | Some(Value::Null) => {}
            Some(Value::Object(headers)) => {
                for (name, values) in headers {
                    for value in values
                        .as_array()
                        .map_or(std::slice::from_ref(values), |v| v)
                    {
                        match value {
                            Value::String(value) => sample.add_header(name, value)?,
                            Value::Number(value) => sample.add_header(name, &value.to_string())?,
                            _ => bail!("header `{}` must be a string", printable(name)),
                        }
                    }
                }
            }
            Some(_) => bail!("`headers` must be an object of names and values"),
        }
        match (text(line, "body")?, text(line, "body_base64")?) {
            (None, None) => {}
            (Some(body), None) => sample.body = body.to_owned().into(),
            (None, Some(encoded)) => {
                let body = BASE64_STANDARD.decode(encoded.trim());
                sample.body = body.context("`body_base64` is not base64")?.into();
                sample.text = false;
            }
            (Some(_), Some(_)) => bail!("give `body` or `body_base64`, not both"),
        }
        Ok(sample)
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = || format!("header `{}` is not valid", printable(name));
        let name = HeaderName::try_from(name.trim()).with_context(invalid)?;
        let value = HeaderValue::try_from(value.trim()).with_context(invalid)?;
        self.headers.try_append(name, value)?;
        Ok(())
    }

    pub fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        self.headers.remove(name);
        self.add_header(name, value)
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.contains_key(name)
    }

    pub fn inspect(&self) -> Inspection {
        let request = Request {
            method: &self.method,
            origin: &self.origin,
            target: &self.target,
            headers: &self.headers,
            body: &self.body,
        };
        if self.method != MESSAGE_METHOD {
            return inspect::request(request);
        }
        let (method, body) = ("GET", &Bytes::new());
        inspect::message(
            Request {
                method,
                body,
                ..request
            },
            &self.body,
            self.text,
        )
    }
}

pub(crate) fn text<'a>(line: &'a Object, key: &str) -> Result<Option<&'a str>> {
    match line.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => bail!("`{key}` must be a string"),
    }
}

fn split_url(url: &str) -> Result<(Origin, String)> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let secure = match &*scheme.to_ascii_lowercase() {
        "https" | "wss" => true,
        "http" | "ws" => false,
        _ => bail!("the URL must start with http://, https://, ws:// or wss://"),
    };
    let rest = rest.split('#').next().unwrap_or(rest);
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let origin = if authority.is_ascii() {
        Origin::parse(secure, authority)
    } else {
        let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
        canonical_host(host).and_then(|host| Origin::parse(secure, &format!("{host}:{port}")))
    };
    let origin = origin.map_err(|_| anyhow!("the URL's host or port is not valid"))?;
    let root = if target.starts_with('/') { "" } else { "/" };
    Ok((origin, format!("{root}{target}")))
}

/// Calls `each` with the number and content of every line that is not blank. An error names its line.
pub(crate) fn for_each_line(
    name: &str,
    mut input: impl BufRead,
    mut each: impl FnMut(usize, &Object) -> Result<()>,
) -> Result<()> {
    let (mut line, limit) = (String::new(), MAX_LINE_MIB << 20);
    for number in 1.. {
        let place = || format!("{}:{number}", printable(name));
        line.clear();
        let read = input.by_ref().take(limit).read_line(&mut line);
        match read.map_err(|error| anyhow!("{}: {error}", place()))? as u64 {
            0 => break,
            read => ensure!(
                read < limit,
                "{}: the line is over {MAX_LINE_MIB} MiB",
                place()
            ),
        }
        let json = line.trim_start_matches('\u{feff}').trim();
        if json.is_empty() {
            continue;
        }
        let outcome = match inspect::parse_json(json.as_bytes()) {
            Ok(Value::Object(object)) => each(number, &object),
            Ok(_) => Err(anyhow!("each line must be one JSON object")),
            Err(error) => Err(anyhow!(
                "each line must be one JSON object: {}",
                error.to_string().replace(" at line 1 ", " at ")
            )),
        };
        outcome.map_err(|error| match error.is::<std::io::Error>() {
            true => error,
            false => anyhow!("{}: {error:#}", place()),
        })?;
    }
    Ok(())
}
