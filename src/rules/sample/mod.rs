//! A request given on the command line or as a line of JSON.

pub(crate) mod curl;
pub(crate) mod pasted;
mod shell;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::Value;

use super::input::{Object, string_at};
use crate::inspect;
use crate::model::{Inspection, MESSAGE_METHOD, Origin, Request, canonical_host, printable};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

pub(crate) struct Sample {
    pub method: String,
    pub origin: Origin,
    /// Exactly as given: tidying it would hide the spellings that rules must handle.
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
        let required = |key| string_at(line, key)?.with_context(|| format!("`{key}` is missing"));
        let mut sample = Self::new(required("method")?, required("url")?)?;
        match line.get("headers") {
            None | Some(Value::Null) => {}
            Some(Value::Object(headers)) => {
                for (name, values) in headers {
                    let alone = std::slice::from_ref(values);
                    for value in values.as_array().map_or(alone, Vec::as_slice) {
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
        match (string_at(line, "body")?, string_at(line, "body_base64")?) {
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

    /// Adds a header given as `NAME: VALUE`.
    pub fn add_header_line(&mut self, line: &str) -> Result<()> {
        let hint = "write a header as `NAME: VALUE`";
        let (name, value) = line.split_once(':').context(hint)?;
        self.add_header(name, value)
    }

    /// As with curl's `--data`, the body is a form unless a header says otherwise.
    pub fn set_data(&mut self, data: &str) -> Result<()> {
        ensure!(self.body.is_empty(), "the curl command has a body already");
        self.body = data.to_owned().into();
        if !self.headers.contains_key("content-type") && self.method != MESSAGE_METHOD {
            self.add_header("content-type", FORM)?;
        }
        Ok(())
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
        let handshake = Request {
            method: "GET",
            body: &Bytes::new(),
            ..request
        };
        inspect::message(handshake, &self.body, self.text)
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
