mod conditions;
mod disguises;
mod lint;
mod loading;
mod matching;
mod properties;
mod respelling;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};

use crate::inspect;
use crate::model::{Operation, Origin, Request, Tier};
use crate::policy::{Policy, Verdict};

/// Writes the files to one folder, and loads the first.
fn load(files: &[(&str, &str)]) -> Result<Policy, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let prefix = format!("{}/", folder.path().display());
    crate::rules::load_policy(&[format!("{prefix}{}", files[0].0)])
        .map_err(|error| error.to_string().replace(&prefix, ""))
}

/// A policy of rules written as the insides of inline tables.
fn rules<S: AsRef<str>>(rules: &[S]) -> Policy {
    let tables: Vec<_> = rules
        .iter()
        .map(|rule| format!("{{ {} }}", rule.as_ref()))
        .collect();
    load(&[("rules.toml", &format!("rule = [{}]", tables.join(",\n")))]).unwrap()
}

/// `METHOD [HOST]/TARGET [BODY]`, where the body is JSON or a form.
fn operation(request: &str) -> Operation {
    let mut words = request.splitn(3, ' ');
    let method = words.next().unwrap();
    let url = words.next().unwrap();
    let body = words.next().unwrap_or_default();
    let (host, target) = url.split_at(url.find('/').unwrap());
    let mut headers = HeaderMap::new();
    let kind = if body.starts_with('{') {
        "json"
    } else {
        "x-www-form-urlencoded"
    };
    if !body.is_empty() {
        headers.insert(
            "content-type",
            format!("application/{kind}").parse().unwrap(),
        );
    }
    let request = Request {
        method,
        origin: &Origin::parse(true, if host.is_empty() { "site.test" } else { host }).unwrap(),
        target,
        headers: &headers,
        body: &Bytes::from(body.to_owned()),
    };
    inspect::request(request).unwrap().remove(0)
}

fn with_headers(request: &str, headers: &[(&'static str, &str)]) -> Operation {
    let pairs = headers
        .iter()
        .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
    Operation {
        headers: Arc::new(pairs.collect()),
        ..operation(request)
    }
}

trait Judge {
    fn on(&self, operation: Operation) -> Verdict;

    #[track_caller]
    fn gives(&self, tier: Tier, requests: &[&str]) {
        for request in requests {
            assert_eq!(self.on(operation(request)).tier, tier, "{request}");
        }
    }
}

impl Judge for Policy {
    fn on(&self, operation: Operation) -> Verdict {
        self.judge(&Ok(vec![operation]))
    }
}
