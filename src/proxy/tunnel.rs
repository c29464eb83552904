//! CONNECT. A tunnel leads to the gate, never to the site: what is inside is HTTP or is refused.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::upgrade::downcast;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::activity::Activity;
use super::unreadable::Unreadable;
use super::{Proxy, head, small_reads};
use crate::gate::Refusal;
use crate::model::{Origin, TaskId, headers};
use crate::system::body::{self, Body};
use crate::system::parse_failures;
use crate::upstream::SiteConnections;

const TLS_HANDSHAKE: u8 = 0x16;
/// hyper parses its first read, and then nothing until a blank line. If that read were shorter, a
/// client of another protocol would be refused only after a timeout.
const FIRST_READ: usize = 64;

struct Tunnel {
    proxy: Arc<Proxy>,
    task: TaskId,
    origin: Origin,
    is_for_browser: bool,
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
        let is_for_browser = headers::is_from_browser(&head.headers);
        // A browser shows no answer to a CONNECT, so each request in its tunnel is refused instead.
        if let Err(refusal) = self.check_host(&origin)
            && !is_for_browser
        {
            return self.refuse(&task, None, &head, refusal).await;
        }
        let tunnel = Arc::clone(self).open_tunnel(task, origin, is_for_browser, upgrade);
        if let Some(workers) = self.workers.upgrade() {
            self.connections.spawn_on(tunnel, workers.next());
        }
        Response::new(Body::default())
    }

    async fn open_tunnel(
        self: Arc<Self>,
        task: TaskId,
        mut origin: Origin,
        is_for_browser: bool,
        upgrade: OnUpgrade,
    ) {
        let Some(io) = take_socket(upgrade).await else {
            return;
        };
        let Some((first, io)) = self.first_byte(io).await else {
            return;
        };
        origin.secure = first == TLS_HANDSHAKE;
        let tunnel = Arc::new(Tunnel {
            proxy: self,
            task,
            origin,
            is_for_browser,
            sites: SiteConnections::default(),
            carried_http: AtomicBool::new(false),
        });
        let served = if tunnel.origin.secure {
            tunnel.serve_tls(io).await
        } else {
            tunnel.serve_http(io).await
        };
        if let Err(what) = served {
            let origin = Some(&tunnel.origin);
            let proxy = &tunnel.proxy;
            proxy.record_unreadable(&tunnel.task, origin, what).await;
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

/// Moves the client's socket to the runtime that calls this.
async fn take_socket(upgrade: OnUpgrade) -> Option<impl AsyncRead + AsyncWrite + Unpin + Send> {
    let parts = match downcast::<TokioIo<TcpStream>>(upgrade.await.ok()?) {
        Ok(parts) => parts,
        // A CONNECT over HTTP/2 is one stream of a socket.
        Err(stream) => return Some(Either::Left(TokioIo::new(stream))),
    };
    let socket = parts.io.into_inner().into_std().ok()?;
    let (reader, writer) = TcpStream::from_std(socket).ok()?.into_split();
    let reader = io::Cursor::new(parts.read_buf).chain(reader);
    Some(Either::Right(tokio::io::join(reader, writer)))
}

impl Tunnel {
    async fn serve_tls(
        self: &Arc<Self>,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), Unreadable> {
        let config = self.proxy.ca.server_config(self.origin.bare_host());
        let mut config = config.map_err(|error| {
            let reason = format!("No certificate can be made for the host: {error:#}.");
            Unreadable::Tunnel(reason)
        })?;
        // Only HTTP/1.1 carries the spelling of header names and a reason phrase. A browser keeps
        // HTTP/2, since its held requests would use up its few HTTP/1.1 connections.
        if !self.is_for_browser && self.proxy.gate.is_http1_only(&self.origin) {
            Arc::make_mut(&mut config).alpn_protocols = vec![b"http/1.1".into(), b"h2".into()];
        }
        let limit = self.proxy.limits.client_timeout.0;
        let tls = match timeout(limit, TlsAcceptor::from(config).accept(io)).await {
            Ok(Ok(tls)) => tls,
            Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let reason = format!(
                    "TLS with the client failed ({error}). It may not trust the gate's CA: see `writegate ca`."
                );
                return Err(Unreadable::Tunnel(reason));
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
    ) -> Result<(), Unreadable> {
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
        let server = super::http_server(&self.proxy);
        let io = TokioIo::new(small_reads::limit(io));
        let mut connection = pin!(server.serve_connection_with_upgrades(io, service));
        let source = (self.task.clone(), self.origin.clone());
        // Each poll of a token takes its lock, so one that all tunnels shared would be contended.
        let closing = self.proxy.closing.child_token();
        let ended = tokio::select! {
            biased;
            ended = parse_failures::TUNNEL.scope(source, connection.as_mut()) => Some(ended),
            () = closing.cancelled() => None,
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
        if let Some(error) = error.downcast_ref::<hyper::Error>() {
            let is_cut_short = error.is_incomplete_message() || error.is_timeout();
            if error.is_parse() {
                return Err(Unreadable::unparsed(&error.to_string()));
            }
            if is_cut_short && !carried_http {
                return Err(Unreadable::not_http(&error.to_string()));
            }
            let http2 = error.source().and_then(|it| it.downcast_ref::<h2::Error>());
            if http2.is_some_and(|error| error.is_library() && error.is_go_away()) {
                let cause = "an invalid HTTP/2 frame, such as one whose URL is not UTF-8";
                return Err(Unreadable::unparsed(cause));
            }
        }
        tracing::debug!(origin = %self.origin, "a tunnel ended: {error}");
        Ok(())
    }
}
