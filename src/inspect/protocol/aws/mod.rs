//! AWS: `Action=`, `X-Amz-Target`, a CBOR path or a REST route names `aws:SERVICE:Operation`.
//!
//! Every name that a request gives counts. Unless one is given in a way that the service really
//! uses, the request is `aws:SERVICE:unknown` as well, so a decoy cannot make it a read.

mod host;
mod route;
mod table;

use std::borrow::Cow;
use std::collections::BTreeSet;

use host::Endpoint;
use route::Call;
use table::Service;

use crate::inspect::limits::Budget;
use crate::model::{Inspection, Operation};

/// Whether S3 stores the body as it is, so that no field in it can change what the call does.
pub(in crate::inspect) fn is_upload(operation: &Operation) -> bool {
    matches!(
        operation.name.as_deref(),
        Some("aws:s3:PutObject" | "aws:s3:UploadPart")
    )
}

pub(super) fn is_called(operation: &Operation) -> bool {
    Endpoint::of(operation).is_some()
}

/// Empty if the host serves none of AWS's APIs.
pub(super) fn operations(
    operation: &Operation,
    wire_method: &str,
    budget: &mut Budget,
) -> Inspection {
    let Some(endpoint) = Endpoint::of(operation) else {
        return Ok(Vec::new());
    };
    let mut collector = NameCollector {
        request: operation,
        endpoint: &endpoint,
        names: BTreeSet::new(),
        is_named: false,
    };
    collector.by_action();
    collector.by_target();
    collector.by_cbor_path();
    collector.by_route(wire_method);
    if !collector.is_named {
        let is_preflight = wire_method == "OPTIONS" && operation.method == "OPTIONS";
        let name = if is_preflight { "preflight" } else { UNKNOWN };
        collector.add(&endpoint.name, name);
    }
    let names = collector.names.into_iter();
    names.map(|name| operation.named(name, budget)).collect()
}

const UNKNOWN: &str = "unknown";

struct NameCollector<'a> {
    request: &'a Operation,
    endpoint: &'a Endpoint,
    names: BTreeSet<String>,
    /// Whether some name was given in a way that the service really uses.
    is_named: bool,
}

impl NameCollector<'_> {
    fn by_action(&mut self) {
        let request = self.request;
        let takes_action = self.endpoint.services.iter().any(|s| s.takes_action());
        let is_form = self.has_type("application/x-www-form-urlencoded");
        let query = request.query.iter().map(|field| (field, true));
        let body = request.body_fields().iter().map(|field| (field, is_form));
        for (field, in_place) in query.chain(body) {
            let is_action = field.key.eq_ignore_ascii_case("action");
            if is_action && takes_action {
                let is_plain = in_place && !field.shadow && field.name == "Action";
                self.add_explicit(&field.value, |service| is_plain && service.takes_action());
            } else if is_action || field.key.eq_ignore_ascii_case("operation") {
                self.add_if_known(field.value.rsplit(['#', '.']).next().unwrap_or_default());
            }
        }
        // A body that was not read may hold another `Action`.
        let is_unread = request.unread_reason().is_some();
        if takes_action
            && is_unread
            && !(self.has_type("application/cbor") && self.names.is_empty())
        {
            self.add(&self.endpoint.name, UNKNOWN);
        }
    }

    fn by_target(&mut self) {
        let request = self.request;
        let is_post = request.method == "POST";
        for target in request.headers.get_all("x-amz-target") {
            let target = String::from_utf8_lossy(target.as_bytes());
            for target in target.split(',') {
                let (prefix, name) = target.rsplit_once('.').unwrap_or(("", target));
                self.add_explicit(name, |service| is_post && service.takes_target(prefix));
            }
        }
        for target in request.values("x-amz-target") {
            self.add_explicit(target.rsplit('.').next().unwrap_or_default(), |_| false);
        }
    }

    fn by_cbor_path(&mut self) {
        let request = self.request;
        let path = percent_encoding::percent_decode_str(&request.path).decode_utf8_lossy();
        let tail: Vec<_> = path.trim_end_matches('/').rsplit('/').take(4).collect();
        let [name, "operation", _, "service"] = tail[..] else {
            return;
        };
        if self.endpoint.services.iter().any(|s| s.takes_cbor()) {
            let is_cbor = request.method == "POST"
                && (request.headers.get("smithy-protocol")).is_some_and(|v| v == "rpc-v2-cbor");
            self.add_explicit(name, |service| is_cbor && service.takes_cbor());
        } else {
            self.add_if_known(name);
        }
    }

    fn by_route(&mut self, wire_method: &str) {
        let request = self.request;
        let endpoint = self.endpoint;
        let services = &endpoint.services;
        if services.iter().all(|service| service.routes().is_empty()) {
            return;
        }
        let path = route::segments(&request.path, endpoint.has_bucket);
        // Servers may or may not resolve dot segments, so both paths count.
        if let Some(resolved) = route::without_dots(&path, endpoint.has_bucket) {
            self.add(&endpoint.name, UNKNOWN);
            self.by_path(&resolved, wire_method);
        }
        self.by_path(&path, wire_method);
    }

    fn by_path(&mut self, path: &[Cow<str>], wire_method: &str) {
        let request = self.request;
        let endpoint = self.endpoint;
        let services = &endpoint.services;
        // On a host that also has REST routes, a name in a header or form counts only at the root.
        self.is_named &= path.is_empty() || request.path.starts_with("/service/");
        let methods = (request.other_methods.iter()).chain([&request.method]);
        for (method, with_shadows) in methods.flat_map(|m| [(m, false), (m, true)]) {
            let call = Call {
                request,
                method,
                path,
                with_shadows,
            };
            for service in services {
                let matching: Vec<_> = service
                    .routes()
                    .iter()
                    .filter(|r| r.matches(&call))
                    .collect();
                for route in matching
                    .iter()
                    .filter(|r| !matching.iter().any(|o| o.outranks(r)))
                {
                    self.add(service.name, route.operation);
                    self.is_named |= method == wire_method && !with_shadows;
                }
            }
        }
        if request.method != wire_method {
            self.add(&endpoint.name, UNKNOWN);
        }
    }

    /// Adds a value that can only be meant as an operation's name, even an unknown one.
    fn add_explicit(&mut self, name: &str, is_used_by: impl Fn(&Service) -> bool) {
        let services = &self.endpoint.services;
        self.is_named |= services.iter().any(|s| s.has(name) && is_used_by(s));
        if !self.add_if_known(name) {
            self.add(&self.endpoint.name, &format!("{UNKNOWN}:{name}"));
            self.is_named = true;
        }
    }

    /// Adds a value that may be mere data, if some operation has that name.
    fn add_if_known(&mut self, name: &str) -> bool {
        let mut is_known = false;
        for service in self.endpoint.services.iter().filter(|s| s.has(name)) {
            self.add(service.name, name);
            is_known = true;
        }
        is_known
    }

    fn add(&mut self, service: &str, operation: &str) {
        self.names.insert(format!("aws:{service}:{operation}"));
    }

    fn has_type(&self, essence: &str) -> bool {
        let declared = self.request.content_type();
        declared.is_some_and(|media| media.essence_str() == essence)
    }
}
