//! Opens a verified connection to an origin, and never to the gate's own addresses.

use std::future::{Ready, ready};
use std::io::{self, ErrorKind, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::TokioIo;
use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
use rustls::CertificateError;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower_service::Service;

use super::{ParentProxy, RunNetwork, SiteTls, cause};
use crate::model::Origin;
use crate::system::console_addresses::Registry;
use crate::system::limits::descriptors::Purpose;
use crate::system::limits::{Limits, Timeout};

#[derive(Debug, thiserror::Error)]
pub(super) enum DialError {
    #[error("the address is the gate's own")]
    OwnAddress,
    #[error("cannot look up {0} ({1})")]
    Lookup(String, io::Error),
    #[error("cannot connect to {0} ({1})")]
    Connect(String, String),
    #[error("the upstream proxy gave no tunnel to {0} ({1})")]
    ParentProxy(String, String),
    #[error("the certificate of {0} is not trusted ({1}); for a private CA, pass --upstream-ca")]
    Untrusted(String, CertificateError),
    /// No CA would mend its name or its dates.
    #[error("the certificate of {0} is not trusted ({1})")]
    WrongCertificate(String, CertificateError),
    #[error("TLS with {0} failed ({1})")]
    Tls(String, io::Error),
    #[error(
        "TLS with {0} failed ({1}): no cipher suite is shared, as when a site has only CBC or RSA key exchange, or else it wants a client certificate (--upstream-cert)"
    )]
    Handshake(String, io::Error),
    #[error("TLS with {0} failed ({1}): no version is shared, and the gate needs TLS 1.2 or 1.3")]
    TlsVersion(String, io::Error),
    #[error(
        "{0} closed the connection during the TLS handshake, as some sites do when no cipher suite is shared"
    )]
    ClosedInHandshake(String),
    #[error("no connection to {0} within {1} (--connect-timeout)")]
    TimedOut(String, Timeout),
    #[error("no file descriptor came free for {0} within {1}; raise `ulimit -n`")]
    NoDescriptor(String, Timeout),
}

impl DialError {
    fn of_handshake(site: String, error: io::Error) -> Self {
        use rustls::Error::{AlertReceived, InvalidCertificate, PeerIncompatible};
        use rustls::PeerIncompatible::ServerDoesNotSupportTls12Or13;
        let was_closed = matches!(
            error.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset
        );
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(InvalidCertificate(
                why @ (CertificateError::NotValidForName
                | CertificateError::NotValidForNameContext { .. }
                | CertificateError::Expired
                | CertificateError::ExpiredContext { .. }
                | CertificateError::NotValidYet
                | CertificateError::NotValidYetContext { .. }),
            )) => Self::WrongCertificate(site, why.clone()),
            Some(InvalidCertificate(why)) => Self::Untrusted(site, why.clone()),
            Some(AlertReceived(HandshakeFailure | InsufficientSecurity)) => {
                Self::Handshake(site, error)
            }
            Some(
                AlertReceived(ProtocolVersion) | PeerIncompatible(ServerDoesNotSupportTls12Or13),
            ) => Self::TlsVersion(site, error),
            None if was_closed => Self::ClosedInHandshake(site),
            _ => Self::Tls(site, error),
        }
    }
}

/// Where this gate listens, and every console that is running.
#[derive(Default)]
pub(crate) struct OwnAddresses {
    pub listening: Vec<SocketAddr>,
    pub consoles: Option<Registry>,
}

impl OwnAddresses {
    /// The addresses that a connection to `site` must avoid.
    fn on_port_of(&self, site: &Origin) -> Result<Vec<SocketAddr>, DialError> {
        let consoles = (self.consoles.as_ref())
            .map_or(Ok(Vec::new()), |registry| registry.on_port(site.port))
            .map_err(|error| DialError::Connect(site.authority(), error.to_string()))?;
        if consoles.contains(&format!("{}:{}", site.host, site.port)) {
            return Err(DialError::OwnAddress);
        }
        let listed = consoles.iter().filter_map(|console| console.parse().ok());
        let own = self.listening.iter().copied().chain(listed);
        Ok(own.filter(|own| own.port() == site.port).collect())
    }
}

/// The site's addresses, if none of them is one of `own`.
async fn resolve_avoiding(site: &Origin, own: &[SocketAddr]) -> Result<Vec<SocketAddr>, DialError> {
    let addresses = resolve(site.bare_host(), site.port)
        .await
        .map_err(|error| DialError::Lookup(site.bare_host().into(), error))?;
    let is_own = |address: &SocketAddr| own.iter().any(|own| reaches(*address, *own));
    match addresses.iter().any(is_own) {
        true => Err(DialError::OwnAddress),
        false => Ok(addresses),
    }
}

fn reaches(address: SocketAddr, own: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    // Only an address of this machine can be bound.
    let reaches_any = || own.ip().is_unspecified() && UdpSocket::bind((ip, 0)).is_ok();
    own.ip().to_canonical() == ip || ip.is_unspecified() || reaches_any()
}

pub(super) struct Dialer {
    tls: SiteTls,
    own: Arc<OwnAddresses>,
    parent_proxy: Option<Arc<ParentProxy>>,
    limits: Limits,
    /// Clients' requests may not use the reserve of file descriptors. The gate's own calls may.
    for_clients: bool,
    run: Option<Arc<RunNetwork>>,
}

impl Dialer {
    pub fn new(
        tls: SiteTls,
        own: Arc<OwnAddresses>,
        parent_proxy: Option<Arc<ParentProxy>>,
        limits: Limits,
    ) -> Self {
        Self {
            tls,
            own,
            parent_proxy,
            limits,
            for_clients: false,
            run: None,
        }
    }

    pub fn for_clients(self, run: Option<Arc<RunNetwork>>) -> Self {
        Self {
            for_clients: true,
            run,
            ..self
        }
    }

    async fn wait_for_descriptor(&self) {
        if self.for_clients {
            Purpose::Request.wait_for_room().await;
        }
    }

    pub async fn dial(
        &self,
        site: &Origin,
        offers_http2: bool,
    ) -> Result<SiteConnection, DialError> {
        let limit = self.limits.connect_timeout;
        let dial = async {
            // A look-up takes a descriptor too.
            self.wait_for_descriptor().await;
            match &self.parent_proxy {
                Some(proxy) if proxy.carries(site) => {
                    self.open(self.tunnel(proxy, site).await?, site, offers_http2)
                        .await
                }
                _ => {
                    self.open(self.connect(site).await?, site, offers_http2)
                        .await
                }
            }
        };
        let dialled = tokio::time::timeout(limit.0, dial).await;
        dialled.unwrap_or_else(|_| match self.for_clients && !Purpose::Request.has_room() {
            true => Err(DialError::NoDescriptor(site.authority(), limit)),
            false => Err(DialError::TimedOut(site.authority(), limit)),
        })
    }

    async fn connect(&self, site: &Origin) -> Result<TcpStream, DialError> {
        let addresses = resolve_avoiding(site, &self.own.on_port_of(site)?).await?;
        let on_host = self.connect_on_host(site, &addresses);
        let connected = match &self.run {
            Some(run) => run.connect(&addresses, on_host).await,
            None => on_host.await,
        };
        connected.map_err(|why| DialError::Connect(site.authority(), why))
    }

    /// Never inside a confinement, where the command could pose as the proxy to learn its password.
    async fn connect_to_proxy(&self, proxy: &Origin) -> Result<TcpStream, DialError> {
        let addresses = resolve_avoiding(proxy, &self.own.on_port_of(proxy)?).await?;
        let connected = self.connect_on_host(proxy, &addresses).await;
        connected.map_err(|why| DialError::Connect(proxy.authority(), why))
    }

    async fn connect_on_host(
        &self,
        to: &Origin,
        addresses: &[SocketAddr],
    ) -> Result<TcpStream, String> {
        // The addresses that were checked are the ones dialled, whatever DNS says next.
        #[expect(
            clippy::disallowed_methods,
            reason = "this is the one place that dials"
        )]
        let mut connector = HttpConnector::new_with_resolver(Resolved(addresses.to_vec()));
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(Duration::from_secs(45)));
        #[cfg(target_os = "linux")]
        connector.set_tcp_user_timeout(Some(self.limits.answer_timeout.0));
        let uri = Uri::try_from(to.to_string()).map_err(|error| cause(&error))?;
        self.wait_for_descriptor().await;
        let connected = connector.call(uri).await;
        let stream = connected.map_err(|error| cause(&error))?.into_inner();
        // Without the mark a watched run could fail needlessly, but could not pass wrongly.
        #[cfg(target_os = "linux")]
        if self.run.is_some() {
            super::gate_mark::set(&stream).ok();
        }
        Ok(stream)
    }

    async fn tunnel(
        &self,
        parent_proxy: &ParentProxy,
        site: &Origin,
    ) -> Result<impl Stream + use<>, DialError> {
        let own = self.own.on_port_of(site)?;
        // A name on a console's port could lead the proxy to that console, so it gets an address
        // that was checked. The proxy looks up other names, since this machine may have
        // no outside DNS.
        let target = if own.is_empty() {
            format!("{}:{}", site.host, site.port)
        } else {
            let addresses = resolve_avoiding(site, &own).await?;
            let best = addresses.iter().min_by_key(|address| address.is_ipv6());
            let none = || DialError::Lookup(site.bare_host().into(), ErrorKind::NotFound.into());
            best.ok_or_else(none)?.to_string()
        };
        let failed = |why| DialError::ParentProxy(site.authority(), why);
        let proxy = self.connect_to_proxy(&parent_proxy.proxy).await;
        let proxy = proxy.map_err(|error| failed(error.to_string()))?;
        let tunnel = parent_proxy.tunnel(proxy, &target).await;
        tunnel.map_err(|error| failed(format!("{error:#}")))
    }

    async fn open(
        &self,
        tcp: impl Stream + 'static,
        origin: &Origin,
        offers_http2: bool,
    ) -> Result<SiteConnection, DialError> {
        if !origin.secure {
            return Ok(SiteConnection {
                io: TokioIo::new(Box::new(tcp)),
                is_http2: false,
            });
        }
        let site = &origin.authority();
        let name = ServerName::try_from(origin.bare_host().to_owned())
            .map_err(|error| DialError::Tls(site.into(), io::Error::other(error)))?;
        let mut protocols = vec![b"http/1.1".to_vec()];
        if offers_http2 {
            protocols.insert(0, b"h2".to_vec());
        }
        let connector = self.tls.connector(origin).with_alpn(protocols);
        let connected = connector.connect(name, tcp).await;
        let tls = connected.map_err(|error| DialError::of_handshake(site.into(), error))?;
        let is_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(SiteConnection {
            io: TokioIo::new(Box::new(tls)),
            is_http2,
        })
    }
}

async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // Browsers treat these names as loopback (RFC 6761), but not every system's resolver does.
    if host == "localhost" || host.ends_with(".localhost") {
        let loopback = [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ];
        return Ok(loopback.map(|ip| SocketAddr::new(ip, port)).into());
    }
    super::lookup::addresses(host, port).await
}

/// A resolver that gives the addresses that were already checked.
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
    pub is_http2: bool,
}

impl Read for SiteConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // Many sites end a body by closing without a TLS close_notify. HTTP's framing still tells a
        // cut-off body from a whole one.
        Pin::new(&mut self.io)
            .poll_read(cx, buffer)
            .map(|read| match read {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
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
