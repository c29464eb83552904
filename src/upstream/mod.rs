//! The one place that dials a site. A client's bytes get here only in a `Permit`. The gate's own
//! notifications need none, and can go only to the URL that a `WebhookClient` was made for.

mod connections;
mod dial;
mod http_connection;
mod lookup;
mod outbound;
mod parent_proxy;
mod response_body;
mod socket;
mod trust;
mod webhook_client;

use std::error::Error;
use std::sync::Arc;

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use rustls::pki_types::CertificateDer;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub(crate) use connections::{ClientHandle, SiteConnections};
pub(crate) use dial::OwnAddresses;
pub(crate) use outbound::{Outbound, OutboundMessage, Sendable, Subject};
pub(crate) use parent_proxy::ParentProxy;
pub(crate) use socket::{SiteSocket, socket_config};
pub(crate) use trust::read_roots;
pub(crate) use webhook_client::WebhookClient;

use crate::ledger::{Permit, Route};
use crate::model::{Outcome, headers};
use crate::system::body::{self, Body};
use crate::system::limits::Limits;
use dial::{DialError, Dialer};
use http_connection::HttpConnection;

pub(crate) struct Upstream {
    dialer: Dialer,
    /// An upgrade needs HTTP/1.1.
    socket_dialer: Dialer,
    limits: Limits,
    given_up: CancellationToken,
}

pub(crate) struct Reply {
    pub response: Result<Response<Body>, SendError>,
    pub attempts: u8,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("The site is the gate's own proxy or console, which no client may reach through it.")]
    OwnAddress,
    #[error("Nothing was sent: {0}.")]
    NotConnected(String),
    #[error("The request left, but no usable answer came: {0}. The site may have acted on it.")]
    Unanswered(String),
}

impl SendError {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::OwnAddress | Self::NotConnected(_) => Outcome::Failed,
            Self::Unanswered(_) => Outcome::Unknown,
        }
    }
}

impl Upstream {
    pub fn new(
        extra_roots: &[CertificateDer<'static>],
        own: OwnAddresses,
        parent_proxy: Option<Arc<ParentProxy>>,
        limits: Limits,
    ) -> anyhow::Result<Self> {
        let tls = trust::client_config(extra_roots)?;
        let own = Arc::new(own);
        let dialer = |alpn: &[&[u8]]| {
            let mut tls = tls.clone();
            tls.alpn_protocols = alpn.iter().map(|protocol| protocol.to_vec()).collect();
            Dialer::new(tls, Arc::clone(&own), parent_proxy.clone(), limits).for_clients()
        };
        Ok(Self {
            dialer: dialer(&[b"h2", b"http/1.1"]),
            socket_dialer: dialer(&[b"http/1.1"]),
            limits,
            given_up: CancellationToken::new(),
        })
    }

    /// Ends every wait for a site, now and later, so that a stopping gate can answer its clients.
    pub fn give_up(&self) {
        self.given_up.cancel();
    }

    pub async fn unless_given_up<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        self.given_up.run_until_cancelled(waiting).await
    }

    /// A plain read has no time limit here. Nearly all are quick, so the caller saves a timer by
    /// adding `with_answer_timeout` only once the read is slow.
    pub async fn send(&self, permit: Permit<Arc<Outbound>>) -> Reply {
        let (request, route) = permit.into_parts();
        if route != Route::Read && self.given_up.is_cancelled() {
            return Reply::once(Err(SendError::NotConnected("the gate stopped".into())));
        }
        let first = async { Reply::once(self.exchange(&request, route).await) };
        if route != Route::Read {
            return self.with_answer_timeout(first).await;
        }
        let reply = first.await;
        if request.opens_websocket || !matches!(reply.response, Err(SendError::Unanswered(_))) {
            return reply;
        }
        // A site may close an idle connection just as it is reused. A browser would try again.
        Reply {
            response: Box::pin(self.exchange(&request, Route::Fresh)).await,
            attempts: 2,
        }
    }

    pub async fn with_answer_timeout(&self, sending: impl Future<Output = Reply>) -> Reply {
        let limit = self.limits.answer_timeout;
        let why = match timeout(limit.0, self.unless_given_up(sending)).await {
            Ok(Some(reply)) => return reply,
            Ok(None) => "the gate stopped first, so the outcome is unknown".into(),
            Err(_) => format!("the site was silent for {limit} (--answer-timeout)"),
        };
        Reply::once(Err(SendError::Unanswered(why)))
    }

    async fn exchange(
        &self,
        request: &Outbound,
        route: Route,
    ) -> Result<Response<Body>, SendError> {
        let client = &request.client;
        // A new connection would not have the client's login, and a WebSocket takes its connection.
        let only_with_login = route == Route::Fresh || request.opens_websocket;
        let mut kept = client.take(request, only_with_login);
        let mut first_to_dial = None;
        if kept.is_none() && !only_with_login && request.origin.secure {
            // If another request is dialling, it may bring an HTTP/2 connection for this one too.
            first_to_dial = client.first_to_dial().await;
            kept = client.take(request, false);
            first_to_dial.take_if(|_| kept.is_some());
        }
        if let Some(mut connection) = kept
            && !(request.opens_websocket && connection.is_http2())
            && connection.becomes_ready().await
        {
            match self.send_on(connection, request).await {
                // The site had closed the connection, and nothing was written.
                Err(SendError::NotConnected(_)) => {}
                answered => return answered,
            }
        }
        let connection = Box::pin(self.connect(request)).await?;
        drop(first_to_dial);
        Box::pin(self.send_on(connection, request)).await
    }

    async fn connect(&self, request: &Outbound) -> Result<HttpConnection, SendError> {
        let dialer = match request.opens_websocket {
            true => &self.socket_dialer,
            false => &self.dialer,
        };
        let io = dialer.dial(&request.origin).await?;
        let connection = HttpConnection::open(io, request)
            .await
            .map_err(|error| SendError::NotConnected(root_cause(&error)))?;
        if let Some(shared) = connection.share() {
            request.client.keep(shared);
        }
        Ok(connection)
    }

    async fn send_on(
        &self,
        mut connection: HttpConnection,
        outbound: &Outbound,
    ) -> Result<Response<Body>, SendError> {
        let client = &outbound.client;
        let mut request = Request::new(outbound.body.to_body());
        *request.method_mut() = outbound.method.clone();
        *request.headers_mut() = outbound.headers.clone();
        *request.extensions_mut() = outbound.extensions.clone();
        if outbound.opens_websocket {
            set_upgrade_headers(request.headers_mut());
        }
        connection
            .set_target(&mut request, outbound)
            .map_err(|error| SendError::NotConnected(error.to_string()))?;
        if !connection.has_login && outbound.authenticates_connection() {
            connection.has_login = true;
            client.record_login();
            if let Some(shared) = connection.share() {
                client.keep(shared);
            }
        }
        let response = connection.send(request).await.map_err(|mut error| {
            let is_unsent = error.take_message().is_some();
            let cause = root_cause(&error.into_error());
            match is_unsent {
                true => SendError::NotConnected(cause),
                false => SendError::Unanswered(cause),
            }
        })?;
        let response = for_client(response, outbound.opens_websocket)?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response.map(body::boxed));
        }
        Ok(response
            .map(|body| response_body::wrap(body, connection, client, self.limits.stream_timeout)))
    }
}

impl Reply {
    fn once(response: Result<Response<Body>, SendError>) -> Self {
        Self {
            response,
            attempts: 1,
        }
    }
}

impl From<DialError> for SendError {
    fn from(error: DialError) -> Self {
        match error {
            DialError::OwnAddress => Self::OwnAddress,
            failure => Self::NotConnected(failure.to_string()),
        }
    }
}

/// Removes the headers that apply only to the connection to the site.
fn for_client(
    mut response: Response<Incoming>,
    opens_websocket: bool,
) -> Result<Response<Incoming>, SendError> {
    let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    let headers = response.headers_mut();
    if switches && !(opens_websocket && socket::is_readable(headers)) {
        return Err(SendError::Unanswered(
            "the site switched to a protocol that the gate cannot read".into(),
        ));
    }
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    headers::remove_hop_by_hop(headers);
    if switches {
        set_upgrade_headers(headers);
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response)
}

fn set_upgrade_headers(headers: &mut http::HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}
