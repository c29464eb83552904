//! A request in the one form that is judged, digested and sent.

use std::sync::Arc;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::uri::PathAndQuery;
use http::{Extensions, HeaderMap, Method};
use tokio_tungstenite::tungstenite::Message;

use super::ClientHandle;
use crate::inspect;
use crate::model::{Inspection, MESSAGE_METHOD, Origin, Request, TaskId};
use crate::system::limits::memory::Share;
use crate::system::payload::Payload;

pub(crate) struct Outbound {
    pub task: TaskId,
    /// The test that the client says it belongs to, already redacted.
    pub test: Option<Arc<str>>,
    pub method: Method,
    pub origin: Origin,
    pub target: PathAndQuery,
    /// With no `Host`, which is made from `origin`, and nothing that was meant for the proxy.
    pub headers: HeaderMap,
    /// Carries the letter case of HTTP/1.1 header names.
    pub extensions: Extensions,
    pub body: Payload,
    /// The body's share of the memory for bodies in progress.
    pub memory: Share,
    pub opens_websocket: bool,
    /// Gives access to the site connections of the client that sent it.
    pub client: ClientHandle,
}

impl Outbound {
    pub fn view(&self) -> Request<'_> {
        Request {
            method: self.method.as_str(),
            origin: &self.origin,
            target: self.target.as_str(),
            headers: &self.headers,
            body: &self.body,
        }
    }

    /// Whether it is a step of a login that the site binds to the connection.
    pub fn authenticates_connection(&self) -> bool {
        self.headers.get_all(AUTHORIZATION).iter().any(|value| {
            let scheme = value.as_bytes().split(|byte| *byte == b' ').next();
            ["NTLM", "Negotiate", "Kerberos"]
                .iter()
                .any(|name| scheme.is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes())))
        })
    }

    /// Not redacted.
    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.target)
    }
}

/// A client's message on the WebSocket that `handshake` opened.
#[derive(Clone)]
pub(crate) struct OutboundMessage {
    handshake: Arc<Outbound>,
    pub(super) message: Message,
}

impl OutboundMessage {
    pub fn new(handshake: &Arc<Outbound>, message: Message) -> Self {
        let handshake = Arc::clone(handshake);
        Self { handshake, message }
    }
}

/// Something that a `Permit` can be given for.
pub(crate) trait Sendable: Clone + Send + Sync + 'static {
    fn subject(&self) -> Subject;
}

impl Sendable for Arc<Outbound> {
    fn subject(&self) -> Subject {
        Subject {
            request: Arc::clone(self),
            message: None,
        }
    }
}

impl Sendable for OutboundMessage {
    fn subject(&self) -> Subject {
        Subject::message(&self.handshake, &self.message)
    }
}

/// One view of a request or a message, for judging. For a message, `request` is the handshake.
#[derive(Clone)]
pub(crate) struct Subject {
    pub request: Arc<Outbound>,
    /// Its data, and whether that is text.
    message: Option<(Bytes, bool)>,
}

impl Subject {
    pub fn message(socket: &Arc<Outbound>, message: &Message) -> Self {
        Self {
            request: Arc::clone(socket),
            message: Some((message.clone().into_data(), message.is_text())),
        }
    }

    pub fn view(&self) -> Request<'_> {
        match &self.message {
            None => self.request.view(),
            Some((data, _)) => Request {
                method: MESSAGE_METHOD,
                body: data,
                ..self.request.view()
            },
        }
    }

    pub fn inspect(&self) -> Inspection {
        match &self.message {
            None => inspect::request(self.request.view()),
            Some((data, text)) => inspect::message(self.request.view(), data, *text),
        }
    }

    pub fn bytes_in_memory(&self) -> usize {
        let headers: usize = self
            .request
            .headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len())
            .sum();
        let message = self.message.as_ref().map_or(0, |(data, _)| data.len());
        self.request.target.as_str().len() + headers + self.request.body.bytes_in_memory() + message
    }
}
