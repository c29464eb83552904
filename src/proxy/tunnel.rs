//! CONNECT. A tunnel leads to the gate, never to the site: what is inside is HTTP or is refused.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::activity::Activity;
use super::{Proxy, head, small_reads};
use crate::gate::Refusal;
use crate::model::{Origin, TaskId};
use crate::system::body::{self, Body};
use crate::upstream::SiteConnections;

const TLS_HANDSHAKE: u8 = 0x16;
/// hyper parses its first read, and then nothing until a blank line. If that read were shorter, a
/// client of another protocol would be refused only after a timeout.
const FIRST_READ: usize = 64;

struct Tunnel {
    proxy: Arc<Proxy>,
    task: TaskId,
    origin: Origin,
    sites: SiteConnections,
    carried_http: AtomicBool,
}

impl Proxy {
    pub(super) async fn connect(
        self: &Arc<Self>,
        task: TaskId,
        request: Request<Body>,
    ) -> Response<Body> {
        let (mut head, _) = request.into_parts();
        let upgrade = head.extensions.remove::<OnUpgrade>();
        let Some((origin, upgrade)) = head::named_origin(&head).zip(upgrade) else {
            let refusal = Refusal::blocked("CONNECT names no valid host and port.");
            return self.refuse(&task, None, &head, refusal).await;
        };
        if let Err(refusal) = self.check_host(&origin) {
            return self.refuse(&task, None, &head, refusal).await;
        }
        let tunnel = Arc::clone(self).open_tunnel(task, origin, upgrade);
        self.connections.spawn(tunnel);
        Response::new(Body::default())
    }

    async fn open_tunnel(self: Arc<Self>, task: TaskId, mut origin: Origin, upgrade: OnUpgrade) {
        let Ok(io) = upgrade.await else { return };
        let Some((first, io)) = self.first_byte(TokioIo::new(io)).await else {
            return;
        };
        origin.secure = first == TLS_HANDSHAKE;
        let tunnel = Arc::new(Tunnel {
            proxy: self,
            task,
            origin,
            sites: SiteConnections::default(),
            carried_http: AtomicBool::new(false),
        });
        let served = if tunnel.origin.secure {
            tunnel.serve_tls(io).await
        } else {
            tunnel.serve_http(io).await
        };
        if let Err(refusal) = served {
            let url = tunnel.origin.to_string();
            let host = Arc::clone(&tunnel.origin.host);
            let gate = &tunnel.proxy.gate;
            gate.refuse_unjudged(&tunnel.task, "CONNECT", url, host, &refusal)
                .await;
        }
    }

    /// None if the client sends nothing, as browsers do on connections that they open in advance.
    async fn first_byte<I: AsyncRead + Unpin>(&self, io: I) -> Option<(u8, BufReader<I>)> {
        let mut io = BufReader::with_capacity(FIRST_READ, io);
        let read = timeout(self.limits.client_timeout.0, io.fill_buf());
        let in_time = self.closing.run_until_cancelled(read).await?.ok()?;
        let first = *in_time.ok()?.first()?;
        Some((first, io))
    }
}

impl Tunnel {
    async fn serve_tls(
        self: &Arc<Self>,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), Refusal> {
        let config = self.proxy.ca.server_config(self.origin.bare_host());
        let config = config.map_err(|error| {
            let reason = format!("No certificate can be made for the host: {error:#}.");
            Refusal::blocked(reason)
        })?;
        let limit = self.proxy.limits.client_timeout.0;
        let tls = match timeout(limit, TlsAcceptor::from(config).accept(io)).await {
            Ok(Ok(tls)) => tls,
            Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let reason = format!(
                    "TLS with the client failed ({error}). It may not trust the gate's CA: see `writegate ca`."
                );
                return Err(Refusal::blocked(reason));
            }
            Ok(Err(_)) | Err(_) => return Ok(()),
        };
        match self.proxy.first_byte(tls).await {
            Some((_, io)) => self.serve_http(io).await,
            None => Ok(()),
        }
    }

    async fn serve_http(
        self: &Arc<Self>,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), Refusal> {
        let tunnel = Arc::clone(self);
        let activity = Activity::new();
        let service_activity = activity.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let tunnel = Arc::clone(&tunnel);
            let activity = service_activity.begin_request();
            tunnel.carried_http.store(true, Ordering::Relaxed);
            async move {
                let origin = Some(&tunnel.origin);
                let request = request.map(body::boxed);
                let answer = tunnel
                    .proxy
                    .serve(&tunnel.task, origin, &tunnel.sites, request);
                Ok::<_, Infallible>(answer.await.map(|body| activity.watch_response(body)))
            }
        });
        let limits = &self.proxy.limits;
        let server = super::http_server(limits.client_timeout.0);
        let io = TokioIo::new(small_reads::limit(io));
        let mut connection = pin!(server.serve_connection_with_upgrades(io, service));
        let ended = tokio::select! {
            biased;
            ended = connection.as_mut() => Some(ended),
            () = self.proxy.closing.cancelled() => None,
            // hyper's own timeouts fire sooner, but never for an HTTP/2 client that replies to pings.
            () = activity.idle_for(limits.client_timeout.0 * 2) => None,
        };
        let Some(ended) = ended else {
            connection.as_mut().graceful_shutdown();
            tokio::select! {
                _ = connection => {}
                () = activity.idle_for(limits.answer_timeout.0) => {}
            }
            return Ok(());
        };
        let Err(error) = ended else { return Ok(()) };
        let carried_http = self.carried_http.load(Ordering::Relaxed);
        let is_unreadable = |error: &hyper::Error| {
            let is_cut_short = error.is_incomplete_message() || error.is_timeout();
            error.is_parse() || (is_cut_short && !carried_http)
        };
        if error.downcast_ref().is_some_and(is_unreadable) {
            return Err(Refusal::blocked(format!(
                "What came through the tunnel is not HTTP that the gate can read ({error})."
            )));
        }
        tracing::debug!(origin = %self.origin, "a tunnel ended: {error}");
        Ok(())
    }
}
