//! What the targets in `fuzz/` call. Each takes any bytes, and panics only if it finds a bug.

mod access_logs;
mod paths;
mod rules;
mod traffic;

pub use access_logs::access_logs;
pub use paths::paths;
pub use rules::rules;
pub use traffic::{messages, requests};

use std::sync::LazyLock;

use crate::model::Inspection;
use crate::policy::Policy;
use crate::rules::LoadError;
use crate::rules::sample::Sample;

static DEFAULT: LazyLock<Policy> =
    LazyLock::new(|| crate::rules::load_policy(&[]).expect("the packs load"));

fn policy(toml: &str) -> Result<Policy, LoadError> {
    crate::rules::parse_policy("fuzzed.toml".as_ref(), toml)
}

/// A policy under which everything is a write, except that the conditions in `stop` hold a request.
fn stopping(stop: &str) -> Result<Policy, LoadError> {
    policy(&format!(
        "rule = [{{ id = 'any', tier = 'write' }}, {{ id = 'stop', tier = 'irreversible', {stop} }}]"
    ))
}

fn bodiless(method: &str, target: &str) -> Inspection {
    let mut sample = Sample::new(method, "https://site.test/").expect("a valid request");
    sample.target = target.into();
    sample.inspect()
}

fn split_once<'a>(data: &'a [u8], separator: &[u8]) -> (&'a [u8], &'a [u8]) {
    memchr::memmem::find(data, separator).map_or((data, &[]), |at| {
        (&data[..at], &data[at + separator.len()..])
    })
}

/// One input each, so that the targets keep step with the code between runs of the fuzzer.
#[test]
fn every_target_accepts_an_ordinary_input() {
    paths(b"/admin/*/publish\n/admin/7/publish\n\x01\x02\x03\x04\x05\x06\x07");
    requests(b"POST https://site.test/save\ncontent-type: application/json\n\n{\"status\":\"published\"}");
    messages(b"t{\"status\":\"published\"}");
    rules(b"t[[rule]]\nid = 'a'\ntier = 'write'\n");
    rules(b"Ysteps: [{ id: a, risk: write }]\n");
    access_logs(b"::1 - - [31/Jan/2026:09:00:00 +0000] \"POST /save HTTP/1.1\" 200 2");
}
