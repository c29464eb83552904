//! One HTTP connection to a site.

use std::time::Duration;

use http::header::HOST;
use http::{HeaderValue, Method, Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::dial::SiteConnection;
use super::{Outbound, spelling};
use crate::model::{Origin, TaskId};
use crate::system::body::Body;
use crate::system::limits::descriptors::Purpose;

/// With a small window for all of a connection's streams, a few answers that the client does not
/// read would stop the rest. Each stream's own window bounds the memory.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_RESPONSE_HEADERS: usize = 1000;
const MAX_HEAD_BYTES: u32 = 256 << 10;
/// A connection is ready just after its answer ends, unless the site answered before it had read
/// the whole request.
const READY_WITHIN: Duration = Duration::from_secs(1);

pub(super) struct HttpConnection {
    /// A plain proxy connection can carry the requests of several tasks.
    task: TaskId,
    origin: Origin,
    sender: Sender,
    /// A login that binds to the connection was begun on it.
    pub has_login: bool,
    /// It was opened when few file descriptors were free, so it is not kept idle.
    descriptors_were_short: bool,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl HttpConnection {
    pub async fn open(io: SiteConnection, request: &Outbound) -> hyper::Result<Self> {
        let sender = if io.is_http2 {
            let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_header_list_size(MAX_HEAD_BYTES)
                .handshake(io)
                .await?;
            tokio::spawn(connection);
            Sender::Http2(sender)
        } else {
            // As in Chromium. On another port, any service's greeting would pass for a page.
            let takes_bare_body = request.method == Method::GET && request.origin.port == 80;
            let (sender, connection) = http1::Builder::new()
                .preserve_header_case(true)
                .title_case_headers(true)
                // Browsers take these from a site. The head is written afresh for the client.
                .allow_obsolete_multiline_headers_in_responses(true)
                .allow_spaces_after_header_name_in_responses(true)
                .ignore_invalid_headers_in_responses(true)
                .http09_responses(takes_bare_body)
                .max_headers(MAX_RESPONSE_HEADERS)
                .handshake(io)
                .await?;
            tokio::spawn(connection.with_upgrades());
            Sender::Http1(sender)
        };
        Ok(Self {
            task: request.task.clone(),
            origin: request.origin.clone(),
            sender,
            has_login: false,
            descriptors_were_short: !Purpose::Idle.has_room(),
        })
    }

    pub fn serves(&self, request: &Outbound) -> bool {
        self.origin == request.origin && self.task == request.task
    }

    pub fn is_http2(&self) -> bool {
        matches!(self.sender, Sender::Http2(_))
    }

    /// Another handle on the connection, if it can carry several requests at once.
    pub fn share(&self) -> Option<Self> {
        let Sender::Http2(sender) = &self.sender else {
            return None;
        };
        Some(Self {
            task: self.task.clone(),
            origin: self.origin.clone(),
            sender: Sender::Http2(sender.clone()),
            ..*self
        })
    }

    /// One HTTP/2 connection to a site is enough, but one with a login is never given up for one without.
    pub fn replaces(&self, other: &Self) -> bool {
        self.is_http2()
            && other.is_http2()
            && self.has_login >= other.has_login
            && self.origin == other.origin
            && self.task == other.task
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.has_login || !self.descriptors_were_short
    }

    pub fn is_closed(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender) => sender.is_closed(),
            Sender::Http2(sender) => sender.is_closed(),
        }
    }

    pub async fn becomes_ready(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender) if sender.is_ready() => true,
            Sender::Http1(sender) => {
                let ready = tokio::time::timeout(READY_WITHIN, sender.ready());
                matches!(ready.await, Ok(Ok(())))
            }
            Sender::Http2(sender) => sender.is_ready(),
        }
    }

    /// Sets the URI, and for HTTP/1.1 the `Host` header, from the origin that was judged.
    pub fn set_target(&self, request: &mut Request<Body>, to: &Outbound) -> http::Result<()> {
        let authority = to.origin.authority();
        *request.uri_mut() = if self.is_http2() {
            Uri::builder()
                .scheme(to.origin.scheme())
                .authority(authority)
                .path_and_query(to.target.clone())
                .build()?
        } else {
            let host = HeaderValue::try_from(authority)?;
            request.headers_mut().insert(HOST, host);
            // A client of HTTP/1.1 gave its own spelling, which is in the extensions.
            if to.extensions.is_empty()
                && let Some(spelling) = spelling::of(&to.headers)
            {
                *request.extensions_mut() = spelling;
            }
            to.target.clone().into()
        };
        Ok(())
    }

    /// The error holds the request if none of it was written.
    pub async fn send(
        &mut self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, Box<TrySendError<Request<Body>>>> {
        let answered = match &mut self.sender {
            Sender::Http1(sender) => sender.try_send_request(request).await,
            Sender::Http2(sender) => sender.try_send_request(request).await,
        };
        answered.map_err(Box::new)
    }
}
