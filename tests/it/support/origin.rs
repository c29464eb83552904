//! A site on loopback that records all it receives. Tests judge the gate by this record.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, FutureExt};
use http::{HeaderMap, Method, Request, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::raw::Stream;
use super::routes::HangUp;
use super::{eventually, origin_socket, tls};

const NAMES: &[&str] = &["127.0.0.1", "localhost"];

/// One request, recorded as soon as its head arrives.
#[derive(Clone, Debug)]
pub(crate) struct Received {
    pub method: Method,
    /// The path and query.
    pub target: String,
    /// `:authority`, or else `Host`.
    pub authority: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Which TCP connection carried it, counted from 1.
    pub connection: usize,
}

impl Received {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

type Handler = Arc<dyn Fn(Received) -> BoxFuture<'static, Response> + Send + Sync>;

#[derive(Default)]
pub(super) struct Site {
    handlers: HashMap<String, Handler>,
    connections: usize,
    received: Vec<Received>,
    pub messages: Vec<Message>,
}

/// A path with no handler answers 200 with `METHOD TARGET`, or accepts a WebSocket and echoes.
pub(crate) struct Origin {
    scheme: &'static str,
    pub port: u16,
    site: Arc<Mutex<Site>>,
    _server: AbortOnDropHandle<()>,
}

impl Origin {
    pub async fn plain() -> Self {
        Self::start(None).await
    }

    /// HTTPS with HTTP/2 and HTTP/1.1.
    pub async fn tls() -> Self {
        let acceptor = tls::acceptor(&tls::SITE_CA, NAMES, &["h2", "http/1.1"]);
        Self::start(Some(acceptor)).await
    }

    pub async fn tls_http1() -> Self {
        Self::start(Some(tls::acceptor(&tls::SITE_CA, NAMES, &["http/1.1"]))).await
    }

    pub async fn tls_from_unknown_ca() -> Self {
        let unknown_ca = tls::authority("Unknown CA");
        Self::start(Some(tls::acceptor(&unknown_ca, NAMES, &["http/1.1"]))).await
    }

    pub async fn tls_for_another_name() -> Self {
        let acceptor = tls::acceptor(&tls::SITE_CA, &["other.test"], &["http/1.1"]);
        Self::start(Some(acceptor)).await
    }

    async fn start(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Arc::<Mutex<Site>>::default();
        Self {
            scheme: if tls.is_some() { "https" } else { "http" },
            port: listener.local_addr().unwrap().port(),
            _server: AbortOnDropHandle::new(tokio::spawn(accept(listener, tls, site.clone()))),
            site,
        }
    }

    /// Answers a path with `handler`, which runs once the whole body has arrived.
    pub fn on<F>(&self, path: &str, handler: impl Fn(Received) -> F + Send + Sync + 'static)
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let handler = move |request| handler(request).map(IntoResponse::into_response).boxed();
        let handlers = &mut self.site.lock().handlers;
        handlers.insert(path.into(), Arc::new(handler));
    }

    pub fn authority(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, target: &str) -> String {
        format!("{}://{}{target}", self.scheme, self.authority())
    }

    /// How many TCP connections it has accepted.
    pub fn connections(&self) -> usize {
        self.site.lock().connections
    }

    pub fn received(&self) -> Vec<Received> {
        self.site.lock().received.clone()
    }

    /// `METHOD TARGET` of each request so far.
    pub fn requests(&self) -> Vec<String> {
        let line = |request: &Received| format!("{} {}", request.method, request.target);
        self.site.lock().received.iter().map(line).collect()
    }

    #[track_caller]
    pub fn only_request(&self) -> Received {
        assert_eq!(self.requests().len(), 1, "{:?}", self.requests());
        self.received().remove(0)
    }

    /// Waits for the first request for a path.
    pub async fn receives(&self, path: &str) -> Received {
        eventually(&format!("the site to receive {path}"), async || {
            self.received().into_iter().find(|got| got.path() == path)
        })
        .await
    }

    /// The text and binary messages that its WebSockets have received.
    pub fn messages(&self) -> Vec<Message> {
        self.site.lock().messages.clone()
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, site: Arc<Mutex<Site>>) {
    let mut connections = JoinSet::new();
    while let Ok((tcp, _)) = listener.accept().await {
        site.lock().connections += 1;
        let number = site.lock().connections;
        connections.spawn(serve(tcp, tls.clone(), number, site.clone()));
    }
}

async fn serve(tcp: TcpStream, tls: Option<TlsAcceptor>, number: usize, site: Arc<Mutex<Site>>) {
    tcp.set_nodelay(true).ok();
    let stream: Stream = match tls {
        None => Box::new(tcp),
        Some(tls) => match tls.accept(tcp).await {
            Ok(stream) => Box::new(stream),
            Err(_) => return,
        },
    };
    let service = service_fn(|request| answer(request, number, site.clone()));
    auto::Builder::new(TokioExecutor::new())
        .serve_connection_with_upgrades(TokioIo::new(stream), service)
        .await
        .ok();
}

async fn answer(
    mut request: Request<Incoming>,
    connection: usize,
    site: Arc<Mutex<Site>>,
) -> io::Result<Response> {
    let index = record_head(&request, connection, &mut site.lock());
    while let Some(frame) = request.body_mut().frame().await {
        if let Ok(data) = frame.map_err(io::Error::other)?.into_data() {
            site.lock().received[index].body.extend_from_slice(&data);
        }
    }
    let received = site.lock().received[index].clone();
    let is_head = received.method == Method::HEAD;
    let handler = site.lock().handlers.get(received.path()).cloned();
    let response = match handler {
        Some(handler) => handler(received).await,
        None if received.header("sec-websocket-key").is_some() => {
            origin_socket::accept(request, site)
        }
        None => format!("{} {}", received.method, received.target).into_response(),
    };
    match response.extensions().get::<HangUp>() {
        Some(_) => Err(io::ErrorKind::ConnectionAborted.into()),
        None if is_head => Ok(response.map(|_| Body::empty())),
        None => Ok(response),
    }
}

fn record_head(request: &Request<Incoming>, connection: usize, site: &mut Site) -> usize {
    let uri = request.uri();
    let headers = request.headers();
    let host = headers.get("host").and_then(|host| host.to_str().ok());
    let authority = uri.authority().map(|name| name.as_str()).or(host);
    site.received.push(Received {
        method: request.method().clone(),
        target: uri.path_and_query().map_or("", |it| it.as_str()).into(),
        authority: authority.unwrap_or_default().into(),
        version: request.version(),
        headers: headers.clone(),
        body: Vec::new(),
        connection,
    });
    site.received.len() - 1
}
