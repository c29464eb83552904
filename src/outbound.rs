//! A request in the one form that is judged, digested and sent.

use http::uri::PathAndQuery;
use http::{Extensions, HeaderMap, Method};

use crate::id::TaskId;
use crate::inspect;
use crate::origin::Origin;
use crate::payload::Payload;

pub(crate) struct Outbound {
    pub task: TaskId,
    pub method: Method,
    pub origin: Origin,
    pub target: PathAndQuery,
    /// With no `Host`, which is made from `origin`, and nothing that was meant for the proxy.
    pub headers: HeaderMap,
    /// Carries the letter case of HTTP/1.1 header names.
    pub extensions: Extensions,
    pub body: Payload,
    pub opens_websocket: bool,
}

impl Outbound {
    pub fn view(&self) -> inspect::Request<'_> {
        inspect::Request {
            method: self.method.as_str(),
            origin: &self.origin,
            target: self.target.as_str(),
            headers: &self.headers,
            body: &self.body,
        }
    }

    /// Not redacted.
    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.target)
    }
}
