//! From an origin to a verified connection.

use std::future::{Ready, ready};
use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::root_cause;
use crate::console::Registry;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(super) enum DialError {
    #[error("the address is the gate's own")]
    OwnAddress,
    #[error("cannot look up {0} ({1})")]
    Lookup(String, io::Error),
    #[error("cannot connect to {0} ({1})")]
    Connect(String, String),
    #[error("the certificate of {0} is not trusted ({1}); for a private CA, pass --upstream-ca")]
    Untrusted(String, rustls::CertificateError),
    #[error("TLS with {0} failed ({1})")]
    Tls(String, io::Error),
    #[error("no connection to {0} within {seconds} seconds", seconds = TIMEOUT.as_secs())]
    TimedOut(String),
}

/// Where this gate listens, and every console that is running.
#[derive(Default)]
pub(crate) struct OwnAddresses {
    pub listening: Vec<SocketAddr>,
    pub consoles: Option<Registry>,
}

impl OwnAddresses {
    fn contain(&self, host: &str, port: u16, addresses: &[SocketAddr]) -> io::Result<bool> {
        let consoles = match &self.consoles {
            Some(registry) => registry.on_port(port)?,
            None => Vec::new(),
        };
        let listed = consoles.iter().filter_map(|console| console.parse().ok());
        let mut own = self.listening.iter().copied().chain(listed);
        Ok(consoles.contains(&format!("{host}:{port}"))
            || own.any(|own| addresses.iter().any(|address| reaches(*address, own))))
    }
}

fn reaches(address: SocketAddr, own: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    // Only an address of this machine can be bound.
    let reaches_any = || own.ip().is_unspecified() && UdpSocket::bind((ip, 0)).is_ok();
    own.port() == address.port()
        && (own.ip().to_canonical() == ip || ip.is_unspecified() || reaches_any())
}

#[derive(Clone)]
pub(super) struct Dialer {
    tls: TlsConnector,
    own: Arc<OwnAddresses>,
}

impl Dialer {
    pub fn new(tls: ClientConfig, own: Arc<OwnAddresses>) -> Self {
        Self {
            tls: Arc::new(tls).into(),
            own,
        }
    }

    async fn dial(self, uri: &Uri, site: &str) -> Result<SiteConnection, DialError> {
        let secure = uri.scheme_str() == Some("https");
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if secure { 443 } else { 80 });
        let addresses = resolve(host, port)
            .await
            .map_err(|error| DialError::Lookup(host.into(), error))?;
        let is_own = self.own.contain(host, port, &addresses);
        if is_own.map_err(|error| DialError::Connect(site.into(), error.to_string()))? {
            return Err(DialError::OwnAddress);
        }
        // The addresses that were checked are the ones dialled, whatever DNS says next.
        let mut connector = HttpConnector::new_with_resolver(Resolved(addresses));
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(Duration::from_secs(45)));
        let connected = connector.call(uri.clone()).await;
        let tcp = connected
            .map_err(|error| DialError::Connect(site.into(), root_cause(&error)))?
            .into_inner();
        if !secure {
            return Ok(SiteConnection {
                io: TokioIo::new(Box::new(tcp)),
                h2: false,
            });
        }
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| DialError::Tls(site.into(), io::Error::other(error)))?;
        let tls = self.tls.connect(name, tcp).await.map_err(|error| {
            match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(why)) => {
                    DialError::Untrusted(site.into(), why.clone())
                }
                _ => DialError::Tls(site.into(), error),
            }
        })?;
        let h2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(SiteConnection {
            io: TokioIo::new(Box::new(tls)),
            h2,
        })
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the one place")]
async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // Browsers treat these names as loopback (RFC 6761), but not every system's resolver does.
    if host == "localhost" || host.ends_with(".localhost") {
        let loopback = [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ];
        return Ok(loopback.map(|ip| SocketAddr::new(ip, port)).into());
    }
    Ok(tokio::net::lookup_host((host, port)).await?.collect())
}

impl Service<Uri> for Dialer {
    type Response = SiteConnection;
    type Error = DialError;
    type Future = BoxFuture<'static, Result<SiteConnection, DialError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), DialError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move {
            let site = uri.authority().map(ToString::to_string).unwrap_or_default();
            let dialled = tokio::time::timeout(TIMEOUT, dialer.dial(&uri, &site)).await;
            dialled.unwrap_or(Err(DialError::TimedOut(site)))
        })
    }
}

#[derive(Clone)]
struct Resolved(Vec<SocketAddr>);

impl Service<Name> for Resolved {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.clone().into_iter()))
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct SiteConnection {
    io: TokioIo<Box<dyn Stream>>,
    h2: bool,
}

impl Connection for SiteConnection {
    fn connected(&self) -> Connected {
        if self.h2 {
            Connected::new().negotiated_h2()
        } else {
            Connected::new()
        }
    }
}

impl Read for SiteConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // Many sites end a body by closing without TLS's own goodbye. HTTP's framing still tells a
        // cut-off body from a whole one.
        Pin::new(&mut self.io)
            .poll_read(cx, buffer)
            .map(|read| match read {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
                read => read,
            })
    }
}

impl Write for SiteConnection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
