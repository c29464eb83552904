//! The one place that dials a site. A client's bytes get here only in a `Permit`.

mod courier;
mod dial;
mod lookup;
mod pools;
mod socket;
mod trust;
mod via;

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use hudsucker::Body;
use hyper::body::Incoming;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::CertificateDer;

pub(crate) use courier::Courier;
pub(crate) use dial::OwnAddresses;
pub(crate) use socket::{SiteSocket, socket_config};
pub(crate) use trust::read_roots;
pub(crate) use via::{Via, ViaArgs};

use crate::gate::{Permit, Route};
use crate::headers;
use crate::ledger::Outcome;
use crate::limits::{Limits, Timeout};
use crate::outbound::Outbound;
use dial::{DialError, Dialer};
use pools::Pools;

const IDLE: Duration = Duration::from_secs(60);
const IDLE_FOR_EACH_SITE: usize = 256;
/// Clients share an HTTP/2 connection to a site. With a small window for all its streams, a few
/// answers that nobody reads would stop the rest. Each stream's own window bounds the memory.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MOST_ANSWER_HEADERS: usize = 1000;

pub(crate) struct Upstream {
    shared: Pools,
    fresh: Client<Dialer, Body>,
    /// An upgrade needs HTTP/1.1.
    sockets: Client<Dialer, Body>,
    answer_timeout: Timeout,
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
        via: Option<Arc<Via>>,
        limits: Limits,
    ) -> anyhow::Result<Self> {
        let (tls, own) = (trust::client_config(extra_roots)?, Arc::new(own));
        let dialer = |alpn: &[&[u8]]| {
            let mut tls = tls.clone();
            tls.alpn_protocols = alpn.iter().map(|protocol| protocol.to_vec()).collect();
            Dialer::new(tls, Arc::clone(&own), via.clone(), limits)
        };
        Ok(Self {
            shared: Pools::new(
                http_client(IDLE_FOR_EACH_SITE),
                dialer(&[b"h2", b"http/1.1"]),
            ),
            fresh: http_client(0).build(dialer(&[b"h2", b"http/1.1"])),
            sockets: http_client(0).build(dialer(&[b"http/1.1"])),
            answer_timeout: limits.answer_timeout,
        })
    }

    /// A plain read has no time limit here. Nearly all are quick, so its caller spares it the timer
    /// and turns to `in_time` once it is slow.
    pub async fn send(&self, permit: Permit<Arc<Outbound>>) -> Reply {
        let (request, route) = permit.spend();
        let client = match route {
            _ if request.opens_websocket => &self.sockets,
            Route::Fresh => &self.fresh,
            Route::Read | Route::Shared => &self.shared.of(&request.origin),
        };
        let once = pin!(exchange(client, &request).map(|response| Reply {
            response,
            attempts: 1,
        }));
        if route != Route::Read {
            return self.in_time(once).await;
        }
        match once.await {
            // A site may close an idle connection just as it is reused. A browser would try again.
            Reply {
                response: Err(SendError::Unanswered(_)),
                ..
            } if !request.opens_websocket => Reply {
                response: Box::pin(exchange(&self.fresh, &request)).await,
                attempts: 2,
            },
            reply => reply,
        }
    }

    pub async fn in_time(&self, sending: impl Future<Output = Reply>) -> Reply {
        let limit = self.answer_timeout;
        let reply = tokio::time::timeout(limit.0, sending).await;
        reply.unwrap_or_else(|_| Reply {
            response: Err(SendError::Unanswered(format!(
                "the site was silent for {limit} (--answer-timeout)"
            ))),
            attempts: 1,
        })
    }
}

fn http_client(idle_connections: usize) -> legacy::Builder {
    let mut client = Client::builder(TokioExecutor::new());
    client
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE)
        .pool_max_idle_per_host(idle_connections)
        .http1_preserve_header_case(true)
        .http1_title_case_headers(true)
        // Browsers take these from a site. The head is written afresh for the client.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MOST_ANSWER_HEADERS)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .http2_max_header_list_size(256 << 10);
    client
}

async fn exchange(
    client: &Client<Dialer, Body>,
    outbound: &Outbound,
) -> Result<Response<Body>, SendError> {
    let uri = Uri::builder()
        .scheme(outbound.origin.scheme())
        .authority(outbound.origin.authority())
        .path_and_query(outbound.target.clone());
    let mut request = Request::new(outbound.body.to_body());
    *request.uri_mut() = uri
        .build()
        .map_err(|error| SendError::NotConnected(error.to_string()))?;
    *request.method_mut() = outbound.method.clone();
    *request.headers_mut() = outbound.headers.clone();
    *request.extensions_mut() = outbound.extensions.clone();
    if outbound.opens_websocket {
        ask_for_websocket(request.headers_mut());
    }
    let response = client
        .request(request)
        .await
        .map_err(|error| explain(&error))?;
    for_client(response, outbound.opens_websocket)
}

fn for_client(
    mut response: Response<Incoming>,
    opens_websocket: bool,
) -> Result<Response<Body>, SendError> {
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
        ask_for_websocket(headers);
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Body::from))
}

fn ask_for_websocket(headers: &mut http::HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

fn explain(error: &legacy::Error) -> SendError {
    match error.source().and_then(|cause| cause.downcast_ref()) {
        Some(DialError::OwnAddress) => SendError::OwnAddress,
        Some(failure) => SendError::NotConnected(failure.to_string()),
        None => SendError::Unanswered(root_cause(error)),
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}
