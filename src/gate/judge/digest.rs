//! Keyed digests. The key dies with the process, so no guess at a password can be checked against
//! the ledger, even by someone who has the whole state folder.

use std::io::{self, Write};

use aho_corasick::AhoCorasick;
use aws_lc_rs::hmac;
use http::HeaderName;
use http::header::CONTENT_TYPE;

use crate::model::{Content, Request, headers, random_bytes};
use crate::upstream::Outbound;

/// Equal for a request and its retries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::gate) struct Fingerprint(pub String);

pub(super) struct DigestKey(hmac::Key);

impl DigestKey {
    pub fn random() -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &random_bytes::<32>()))
    }

    pub fn body(&self, body: &dyn Content) -> io::Result<String> {
        let mut digest = self.begin();
        io::copy(&mut body.reader(), &mut digest)?;
        Ok(digest.finish())
    }

    /// Covers every byte that would be sent.
    pub fn request(&self, request: &Request<'_>, body_digest: Option<&str>) -> String {
        let mut digest = self.begin();
        digest.request_line(request);
        for (name, value) in request.headers {
            digest.parts([name.as_ref(), value.as_bytes()]);
        }
        digest.parts([body_digest.unwrap_or_default().as_bytes()]);
        digest.finish()
    }

    /// Any header may carry a credential or name an operation, so all count but those known not to.
    pub fn fingerprint(&self, request: &Outbound) -> io::Result<Fingerprint> {
        let mut digest = self.begin();
        let login = request.client.login().to_be_bytes();
        digest.parts([request.task.as_str().as_bytes(), &login]);
        digest.request_line(&request.view());
        let boundary = headers::text(&request.headers, CONTENT_TYPE)
            .and_then(|value| multer::parse_boundary(value).ok());
        let boundary = boundary.filter(|boundary| !boundary.is_empty());
        let mut counted: Vec<_> = request
            .headers
            .iter()
            .filter(|(name, _)| !differs_between_retries(name))
            .collect();
        counted.retain(|(name, _)| boundary.is_none() || *name != CONTENT_TYPE);
        counted.sort_by_key(|(name, _)| name.as_str());
        for (name, value) in counted {
            digest.parts([name.as_ref(), value.as_bytes()]);
        }
        match boundary {
            None => digest.parts([self.body(&request.body)?.as_bytes()]),
            Some(boundary) => {
                // Each retry has a new boundary. No client can guess the placeholder that
                // replaces it, so different bodies stay different.
                let placeholder = hmac::sign(&self.0, b"boundary");
                let finder =
                    AhoCorasick::new([format!("--{boundary}")]).map_err(io::Error::other)?;
                finder.try_stream_replace_all(
                    request.body.reader(),
                    &mut digest,
                    &[placeholder],
                )?;
            }
        }
        Ok(Fingerprint(digest.finish()))
    }

    fn begin(&self) -> Digest {
        Digest(hmac::Context::with_key(&self.0))
    }
}

fn differs_between_retries(name: &HeaderName) -> bool {
    const NAMES: &[&str] = &[
        "baggage",
        "cache-control",
        "content-length",
        "date",
        "newrelic",
        "origin",
        "pragma",
        "priority",
        "referer",
        "request-id",
        "sentry-trace",
        "traceparent",
        "tracestate",
        "upgrade-insecure-requests",
        "user-agent",
        "x-amzn-trace-id",
        "x-correlation-id",
        "x-request-id",
    ];
    const PREFIXES: &[&str] = &[
        "accept",
        "amz-sdk-",
        "sec-ch-",
        "sec-fetch-",
        "x-b3-",
        "x-datadog-",
    ];
    NAMES.contains(&name.as_str())
        || PREFIXES
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
}

struct Digest(hmac::Context);

impl Digest {
    fn request_line(&mut self, request: &Request<'_>) {
        self.parts(
            [request.method, &request.origin.to_string(), request.target].map(str::as_bytes),
        );
    }

    /// Prefixes each part with its length, so that no two lists of parts look alike.
    fn parts<const N: usize>(&mut self, parts: [&[u8]; N]) {
        for part in parts {
            self.0.update(&(part.len() as u64).to_be_bytes());
            self.0.update(part);
        }
    }

    fn finish(self) -> String {
        hex::encode(&self.0.sign().as_ref()[..16])
    }
}

impl Write for Digest {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.update(data);
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
