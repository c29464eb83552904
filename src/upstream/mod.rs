//! The one place that dials a site. A client's bytes get here only in a `Permit`. The gate's own
//! notifications need none, and can go only to the URL that a `WebhookClient` was made for.

mod connections;
mod dial;
mod error;
#[cfg(target_os = "linux")]
pub(crate) mod gate_mark;
mod http_connection;
mod lookup;
mod outbound;
mod parent_proxy;
mod response_body;
mod run_network;
mod socket;
mod spelling;
mod trust;
mod versions;
mod webhook_client;

use std::sync::Arc;

use http::header::{CONNECTION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderValue, Request, Response, StatusCode, Version};
use hyper::body::{Body as _, Incoming};
use rustls::pki_types::CertificateDer;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub(crate) use connections::{ClientHandle, SiteConnections};
pub(crate) use dial::OwnAddresses;
pub(crate) use error::SendError;
pub(crate) use outbound::{Outbound, OutboundMessage, Sendable, Subject};
pub(crate) use parent_proxy::ParentProxy;
pub(crate) use run_network::RunNetwork;
pub(crate) use socket::{SiteSocket, socket_config};
pub(crate) use trust::{ClientCertificate, read_roots};
pub(crate) use webhook_client::WebhookClient;

use crate::ledger::{Permit, Route};
use crate::model::{Origin, headers};
use crate::system::body::{self, Body};
use crate::system::limits::Limits;
use dial::Dialer;
use error::cause;
use http_connection::HttpConnection;
use trust::SiteTls;
use versions::{Http1, Http1Sites};

pub(crate) struct Upstream {
    dialer: Dialer,
    http1_sites: Http1Sites,
    limits: Limits,
    given_up: CancellationToken,
}

pub(crate) struct Reply {
    pub response: Result<Response<Body>, SendError>,
    pub attempts: u8,
}

impl Upstream {
    pub fn new(
        extra_roots: &[CertificateDer<'static>],
        certificates: &[ClientCertificate],
        own: OwnAddresses,
        parent_proxy: Option<Arc<ParentProxy>>,
        run: Option<Arc<RunNetwork>>,
        limits: Limits,
    ) -> anyhow::Result<Self> {
        let tls = SiteTls::new(extra_roots, certificates)?;
        Ok(Self {
            dialer: Dialer::new(tls, Arc::new(own), parent_proxy, limits).for_clients(run),
            http1_sites: Http1Sites::new(),
            limits,
            given_up: CancellationToken::new(),
        })
    }

    /// Whether the site is known to speak only HTTP/1.1 inside TLS.
    pub fn is_http1_only(&self, site: &Origin) -> bool {
        self.http1_sites.get(site).is_some()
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
        let sending = async {
            match self.exchange(&request, route).await {
                Err(error) if may_try_again(&error, &request, route) => Reply {
                    response: Box::pin(self.exchange(&request, Route::Fresh)).await,
                    attempts: 2,
                },
                response => Reply::once(response),
            }
        };
        match route {
            Route::Read => sending.await,
            Route::Reused | Route::Fresh => self.with_answer_timeout(sending).await,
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
        let site = &request.origin;
        // An upgrade needs HTTP/1.1.
        let offers_http2 = site.secure
            && !request.opens_websocket
            && self.http1_sites.get(site) != Some(Http1::Required);
        let io = self.dialer.dial(site, offers_http2).await?;
        if offers_http2 {
            self.http1_sites.record_choice(site, io.is_http2);
        }
        let connection = HttpConnection::open(io, request)
            .await
            .map_err(|error| SendError::NotConnected(cause(&error)))?;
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
            let error = error.into_error();
            if error::asks_for_http1(&error) {
                self.http1_sites.record_required(&outbound.origin);
                client.forget_http2(outbound);
            }
            match is_unsent {
                true => SendError::NotConnected(cause(&error)),
                false => SendError::after_sending(&error),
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

fn may_try_again(error: &SendError, request: &Outbound, route: Route) -> bool {
    match error {
        // The site says that it did not act, and asks for the request again.
        SendError::NeedsHttp1 => true,
        // A site may close an idle connection just as it is reused. A browser would try again.
        SendError::Unanswered(_) | SendError::Refused(_) => {
            route == Route::Read && !request.opens_websocket
        }
        _ => false,
    }
}

/// Removes the headers that apply only to the connection to the site.
fn for_client(
    mut response: Response<Incoming>,
    opens_websocket: bool,
) -> Result<Response<Incoming>, SendError> {
    if !response.body().is_end_stream() {
        check_framing(response.headers())?;
    }
    let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    let headers = response.headers_mut();
    if switches && !(opens_websocket && socket::is_readable(headers)) {
        return Err(SendError::Unanswered(
            "the site switched to a protocol that the gate cannot read".into(),
        ));
    }
    headers::remove_hop_by_hop(headers);
    if switches {
        set_upgrade_headers(headers);
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response)
}

/// hyper undoes only `chunked`. With another coding it ignores `Content-Length` and reads until the
/// connection closes, so the client would wait for as long as the site kept it open.
fn check_framing(headers: &http::HeaderMap) -> Result<(), SendError> {
    let codings: Vec<_> = headers::items(headers, TRANSFER_ENCODING).collect();
    let (others, ends_clearly) = match codings.split_last() {
        None => return Ok(()),
        Some((last, others)) if last.eq_ignore_ascii_case(b"chunked") => (others, true),
        Some(_) => (&*codings, headers::lists(headers, CONNECTION, "close")),
    };
    let is_plain = |coding: &&[u8]| coding.eq_ignore_ascii_case(b"identity");
    if ends_clearly && others.iter().all(is_plain) {
        return Ok(());
    }
    Err(SendError::Unreadable(format!(
        "its Transfer-Encoding is `{:.32}`, not `chunked`",
        codings.join(&b", "[..]).escape_ascii().to_string()
    )))
}

fn set_upgrade_headers(headers: &mut http::HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}
