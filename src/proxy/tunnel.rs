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
use super::small_reads::SmallReads;
use super::{Proxy, head};
use crate::gate::Refusal;
use crate::model::{Origin, TaskId};
use crate::system::body::{self, Body};
use crate::upstream::SiteConnections;

const TLS_HANDSHAKE: u8 = 0x16;
/// hyper parses its first read, and then nothing until a blank line. Given too little at first, it
/// would leave another protocol's client waiting out its timeout for the refusal.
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
        let named = head::named_origin(&head).zip(head.extensions.remove::<OnUpgrade>());
        let checked =
            named.ok_or_else(|| Refusal::blocked("CONNECT names no valid host and port."));
        match checked
            .and_then(|(origin, upgrade)| self.check_host(&origin).map(|()| (origin, upgrade)))
        {
            Ok((origin, upgrade)) => {
                self.connections
                    .spawn(Arc::clone(self).open_tunnel(task, origin, upgrade));
                Response::new(Body::default())
            }
            Err(refusal) => self.turn_away(&task, None, &head, refusal).await,
        }
    }

    async fn open_tunnel(
        self: Arc<Self>,
        task: TaskId,
        origin: Origin,
        upgrade: OnUpgrade,
    ) -> Option<()> {
        let (first, io) = self.first_byte(TokioIo::new(upgrade.await.ok()?)).await?;
        let origin = Origin {
            secure: first == TLS_HANDSHAKE,
            ..origin
        };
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
        let refusal = served.err()?;
        let Tunnel {
            proxy,
            task,
            origin,
            ..
        } = &*tunnel;
        proxy
            .gate
            .turn_away(
                task,
                "CONNECT",
                origin.to_string(),
                Arc::clone(&origin.host),
                &refusal,
            )
            .await;
        Some(())
    }

    /// None if the client says nothing, as browsers do on connections that they open in advance.
    async fn first_byte<I: AsyncRead + Unpin>(&self, io: I) -> Option<(u8, BufReader<I>)> {
        let mut io = BufReader::with_capacity(FIRST_READ, io);
        let read = self
            .closing
            .run_until_cancelled(timeout(self.limits.client_timeout.0, io.fill_buf()))
            .await;
        let first = *read?.ok()?.ok()?.first()?;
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
            Refusal::blocked(format!(
                "No certificate can be made for the host: {error:#}."
            ))
        })?;
        let silence = self.proxy.limits.client_timeout.0;
        let tls = match timeout(silence, TlsAcceptor::from(config).accept(io)).await {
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
        let activity = Activity::default();
        let watched = activity.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let tunnel = Arc::clone(&tunnel);
            let work = watched.begin_work();
            tunnel.carried_http.store(true, Ordering::Relaxed);
            async move {
                let Tunnel {
                    proxy,
                    task,
                    origin,
                    sites,
                    ..
                } = &*tunnel;
                let answer = proxy.serve(task, Some(origin), sites, request.map(body::boxed));
                Ok::<_, Infallible>(answer.await.map(|body| work.go_on_with(body)))
            }
        });
        let limits = &self.proxy.limits;
        let server = super::http_server(limits.client_timeout.0);
        let io = TokioIo::new(SmallReads(io));
        let mut connection = pin!(server.serve_connection_with_upgrades(io, service));
        let ended = tokio::select! {
            biased;
            ended = connection.as_mut() => Some(ended),
            () = self.proxy.closing.cancelled() => None,
            // hyper's own timeouts come first. They spare an HTTP/2 client that replies to pings.
            () = activity.rests_for(limits.client_timeout.0 * 2) => None,
        };
        let Some(ended) = ended else {
            connection.as_mut().graceful_shutdown();
            tokio::select! {
                _ = connection => {}
                () = activity.rests_for(limits.answer_timeout.0) => {}
            }
            return Ok(());
        };
        let Err(error) = ended else { return Ok(()) };
        let unreadable = error.downcast_ref::<hyper::Error>().is_some_and(|error| {
            error.is_parse()
                || (!self.carried_http.load(Ordering::Relaxed)
                    && (error.is_incomplete_message() || error.is_timeout()))
        });
        if unreadable {
            return Err(Refusal::blocked(format!(
                "What came through the tunnel is not HTTP that the gate can read ({error})."
            )));
        }
        tracing::debug!(origin = %self.origin, "a tunnel ended: {error}");
        Ok(())
    }
}
