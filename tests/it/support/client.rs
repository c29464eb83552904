//! A client behind the proxy, in each of the ways that real ones reach it.

use std::path::{Path, PathBuf};

use axum::body::Body;
use base64::prelude::*;
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, tungstenite};

use super::raw::{self, Stream};
use super::{Call, tls, within};

pub(crate) type Socket = WebSocketStream<Stream>;

/// Sends `http` URLs in absolute form and `https` URLs through CONNECT, over HTTP/1.1.
#[derive(Clone)]
pub(crate) struct Client {
    proxy: String,
    ca_file: PathBuf,
    http2: bool,
    tunnelled: bool,
    credentials: Option<HeaderValue>,
}

impl Client {
    pub fn new(proxy: &str, ca_file: &Path) -> Self {
        Self {
            proxy: proxy.into(),
            ca_file: ca_file.into(),
            http2: false,
            tunnelled: false,
            credentials: None,
        }
    }

    /// Speaks HTTP/2 inside its tunnels.
    pub fn http2(mut self) -> Self {
        self.http2 = true;
        self.tunnelled()
    }

    /// Sends `http` URLs through CONNECT too, as undici does.
    pub fn tunnelled(mut self) -> Self {
        self.tunnelled = true;
        self
    }

    pub fn with_credentials(mut self, user: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.credentials = Some(format!("Basic {encoded}").parse().unwrap());
        self
    }

    pub fn request(&self, method: &str, url: impl AsRef<str>) -> Call {
        Call::new(self.clone(), method, url.as_ref())
    }

    pub fn get(&self, url: impl AsRef<str>) -> Call {
        self.request("GET", url)
    }

    pub fn post(&self, url: impl AsRef<str>) -> Call {
        self.request("POST", url)
    }

    pub fn delete(&self, url: impl AsRef<str>) -> Call {
        self.request("DELETE", url)
    }

    /// A bare connection to the proxy.
    pub async fn dial(&self) -> Stream {
        let dialled = within("the proxy", TcpStream::connect(&self.proxy)).await;
        let stream = dialled.unwrap();
        stream.set_nodelay(true).unwrap();
        Box::new(stream)
    }

    /// A connection on which CONNECT has succeeded.
    pub async fn tunnel(&self, authority: &str) -> Stream {
        let mut connect = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n");
        if let Some(credentials) = &self.credentials {
            connect += &format!("Proxy-Authorization: {}\r\n", credentials.to_str().unwrap());
        }
        let mut stream = self.dial().await;
        let status = raw::status_of(&mut stream, connect + "\r\n").await;
        assert_eq!(status, Some(200), "CONNECT {authority}");
        stream
    }

    /// Starts TLS, trusting the gate's CA alone.
    pub async fn secure(&self, stream: Stream, host: &str) -> Stream {
        let protocol = if self.http2 { "h2" } else { "http/1.1" };
        let connector = tls::connector(&self.ca_file, protocol);
        let handshake = connector.connect(host.to_owned().try_into().unwrap(), stream);
        let stream = within("a TLS handshake", handshake).await.unwrap();
        if self.http2 {
            assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
        }
        Box::new(stream)
    }

    /// A tunnel to the URL's site, with TLS inside it if the scheme has it.
    pub async fn tunnel_to(&self, url: &str) -> Stream {
        let url: Uri = url.parse().unwrap();
        let stream = self.tunnel(url.authority().unwrap().as_str()).await;
        match url.scheme_str() {
            Some("https" | "wss") => self.secure(stream, url.host().unwrap()).await,
            _ => stream,
        }
    }

    /// A connection that can carry several requests for the URL's site.
    pub async fn connect(&self, url: &str) -> Connection {
        let tunnelled = self.tunnelled || url.starts_with("https:");
        let stream = TokioIo::new(match tunnelled {
            true => self.tunnel_to(url).await,
            false => self.dial().await,
        });
        if self.http2 {
            let handshake = http2::handshake(TokioExecutor::new(), stream);
            let (sender, driver) = within("HTTP/2", handshake).await.unwrap();
            tokio::spawn(driver);
            return Connection::Http2(sender);
        }
        let (sender, driver) = http1::handshake(stream).await.unwrap();
        tokio::spawn(driver);
        match tunnelled {
            true => Connection::Tunnel(sender),
            false => Connection::Proxy(sender, self.credentials.clone()),
        }
    }

    /// Opens a WebSocket through CONNECT, as browsers do. `url` may be spelled `http` or `ws`.
    pub async fn websocket(
        &self,
        url: &str,
        headers: &[(&'static str, &str)],
    ) -> tungstenite::Result<(Socket, Response<Option<Vec<u8>>>)> {
        let url = url
            .strip_prefix("http")
            .map_or(url.into(), |rest| format!("ws{rest}"));
        let mut request = url.as_str().into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().append(*name, value.parse().unwrap());
        }
        let handshake = tokio_tungstenite::client_async(request, self.tunnel_to(&url).await);
        within("a WebSocket handshake", handshake).await
    }
}

pub(crate) enum Connection {
    Proxy(http1::SendRequest<Body>, Option<HeaderValue>),
    Tunnel(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Connection {
    pub(super) async fn send(
        &mut self,
        mut request: Request<Body>,
    ) -> hyper::Result<Response<Incoming>> {
        let url = request.uri().clone();
        let sender = match self {
            Self::Http2(sender) => return sender.send_request(request).await,
            Self::Tunnel(sender) => {
                *request.uri_mut() = url.path_and_query().unwrap().clone().into();
                sender
            }
            Self::Proxy(sender, credentials) => {
                if let Some(credentials) = credentials.clone() {
                    let headers = request.headers_mut();
                    headers.insert("proxy-authorization", credentials);
                }
                sender
            }
        };
        let host = url.authority().unwrap().as_str().parse().unwrap();
        request.headers_mut().entry("host").or_insert(host);
        sender.ready().await?;
        sender.send_request(request).await
    }
}
