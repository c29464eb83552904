//! Accepts connections with hudsucker. The handler answers every request itself, because hudsucker
//! could tunnel a returned request unread, or upgrade it before the site has agreed.

use std::future::{Ready, poll_fn, ready};
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures_util::FutureExt;
use http::uri::Authority;
use http::{Method, Request, Response, Uri};
use http_body_util::BodyExt;
use hudsucker::certificate_authority::CertificateAuthority;
use hudsucker::{HttpContext, HttpHandler, RequestOrResponse};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::coop;

use super::Proxy;
use crate::system::body::{self, Body};
use crate::system::limits::descriptors::Purpose;
use crate::system::payload::Upload;
use crate::system::{parse_failures, tls};
use crate::upstream::SiteConnections;

/// Each stalled upload can keep a few buffers of this size. A request's head must fit in one.
const READ_BUFFER: usize = 80 << 10;

impl Proxy {
    /// Serves until `closing` is cancelled.
    pub async fn listen(self, listener: TcpListener) -> anyhow::Result<()> {
        #[cfg(target_os = "linux")]
        super::stalls::end_after(self.limits.answer_timeout, &listener)?;
        let closed = self.closing.clone().cancelled_owned();
        let mut server = super::http_server(&self);
        server.http1().max_buf_size(READ_BUFFER);
        let proxy = Arc::new(self);
        let recording = Arc::clone(&proxy).record_parse_failures(parse_failures::subscribe());
        proxy.connections.spawn(recording);
        let proxy = hudsucker::Proxy::builder()
            .with_listener(listener)
            .with_ca(NoCertificates::new()?)
            .with_http_connector(NoConnector)
            .with_server(server)
            .with_http_handler(Handler {
                proxy,
                client: None,
            })
            .with_graceful_shutdown(closed)
            .build()?;
        Ok(pause_when_out_of_descriptors(proxy.start()).await?)
    }
}

/// Stops polling hudsucker's accept loop while clients use all the descriptors that they may. New
/// clients wait in the listener's backlog.
async fn pause_when_out_of_descriptors<F: Future>(accepting: F) -> F::Output {
    let mut accepting = pin!(accepting);
    let mut warned = false;
    loop {
        let step = poll_fn(|cx| match Purpose::Idle.has_room() {
            true => accepting.as_mut().poll(cx).map(Some),
            false => Poll::Ready(None),
        });
        if let Some(ended) = step.await {
            return ended;
        }
        if !std::mem::replace(&mut warned, true) {
            tracing::warn!("out of file descriptors, so new clients wait; raise `ulimit -n`");
        }
        Purpose::Idle.wait_for_room().await;
    }
}

/// Makes the accept loop yield before its next `accept`, by using up its task's tokio budget.
fn force_yield() {
    while coop::has_budget_remaining() {
        coop::consume_budget().now_or_never();
    }
}

struct Handler {
    proxy: Arc<Proxy>,
    /// None in the handler that the accept loop holds.
    client: Option<Arc<Client>>,
}

#[derive(Default)]
struct Client {
    address: OnceLock<SocketAddr>,
    sites: SiteConnections,
}

/// hudsucker has no hook for a new connection. It clones its own handler once for each that it
/// accepts, and that clone once for each request, so the first clone marks a new client.
impl Clone for Handler {
    fn clone(&self) -> Self {
        if self.client.is_none() && !Purpose::Idle.has_room() {
            force_yield();
        }
        Self {
            proxy: Arc::clone(&self.proxy),
            client: Some(self.client.clone().unwrap_or_default()),
        }
    }
}

impl HttpHandler for Handler {
    async fn handle_request(
        &mut self,
        context: &HttpContext,
        request: Request<hudsucker::Body>,
    ) -> RequestOrResponse {
        let response = self.respond(context, request.map(body::boxed)).await;
        let convert = |body: Body| body.map_err(hudsucker::Error::from).boxed().into();
        RequestOrResponse::Response(response.map(convert))
    }
}

impl Handler {
    async fn respond(&self, context: &HttpContext, request: Request<Body>) -> Response<Body> {
        let proxy = &self.proxy;
        let (head, body) = request.into_parts();
        let task = match proxy.authenticate(&head).await {
            Ok(task) => task,
            Err(refusal) => {
                let upload = Upload::new(body, &proxy.limits);
                return super::early_answer(*refusal, &head, upload);
            }
        };
        let request = Request::from_parts(head, body);
        if request.method() == Method::CONNECT {
            return proxy.connect(task, request).await;
        }
        // Checking the address keeps clients' connections apart even if hudsucker changes its cloning.
        let address = context.client_addr;
        let client = (self.client.clone())
            .filter(|client| *client.address.get_or_init(|| address) == address)
            .unwrap_or_default();
        proxy.serve(&task, None, &client.sites, request).await
    }
}

/// hudsucker's builder requires a connector and a CA. This and `NoCertificates` always fail.
#[derive(Clone)]
struct NoConnector;

impl tower_service::Service<Uri> for NoConnector {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(Err(io::ErrorKind::PermissionDenied.into()))
    }
}

struct NoCertificates(Arc<ServerConfig>);

impl NoCertificates {
    fn new() -> Result<Self, rustls::Error> {
        let config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(rustls::server::ResolvesServerCertUsingSni::new()));
        Ok(Self(Arc::new(config)))
    }
}

impl CertificateAuthority for NoCertificates {
    async fn gen_server_config(&self, _: &Authority) -> Arc<ServerConfig> {
        Arc::clone(&self.0)
    }
}
