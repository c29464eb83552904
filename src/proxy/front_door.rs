//! hudsucker accepts connections, and the handler answers every request itself. A request that was
//! handed back could be tunnelled raw, or upgraded before the site is asked.

use std::future::{Ready, ready};
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::uri::Authority;
use http::{Method, Request, Uri};
use hudsucker::certificate_authority::CertificateAuthority;
use hudsucker::{Body, HttpContext, HttpHandler, RequestOrResponse};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};

use super::Proxy;

impl Proxy {
    /// Serves until `closing` is cancelled.
    pub async fn listen(self, listener: TcpListener) -> anyhow::Result<()> {
        #[cfg(target_os = "linux")]
        super::stalls::end_after(self.limits.answer_timeout, &listener)?;
        let closed = self.closing.clone().cancelled_owned();
        let front_door = hudsucker::Proxy::builder()
            .with_listener(listener)
            .with_ca(NoCertificates::new()?)
            .with_http_connector(NoDialling)
            .with_server(super::http_server(self.limits.client_timeout.0))
            .with_http_handler(Handler(Arc::new(self)))
            .with_graceful_shutdown(closed)
            .build()?;
        Ok(super::descriptors::without_spinning(front_door.start()).await?)
    }
}

#[derive(Clone)]
struct Handler(Arc<Proxy>);

impl HttpHandler for Handler {
    async fn handle_request(
        &mut self,
        _: &HttpContext,
        request: Request<Body>,
    ) -> RequestOrResponse {
        let (head, body) = request.into_parts();
        let task = match self.0.task(&head).await {
            Ok(task) => task,
            Err(refusal) => return RequestOrResponse::Response(*refusal),
        };
        let request = Request::from_parts(head, body);
        RequestOrResponse::Response(match *request.method() {
            Method::CONNECT => self.0.connect(task, request).await,
            _ => self.0.serve(&task, None, request).await,
        })
    }
}

/// hudsucker's builder wants a connector and a CA. It gets ones that can do nothing.
#[derive(Clone)]
struct NoDialling;

impl tower_service::Service<Uri> for NoDialling {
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
        let config = ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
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
