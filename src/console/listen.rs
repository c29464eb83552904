//! The console's connections, with or without TLS.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::system::limits::descriptors::max_console_connections;
use crate::system::tls::{pem, provider};

/// For a handshake, and for the head of each request.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn tls(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = pem::read_certificates(cert)?;
    let private = pem::read_private_key(key)?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .with_context(|| {
            let [cert, key] = [cert, key].map(Path::display);
            format!("{cert} and {key} are not a certificate and its key")
        })?;
    Ok(Arc::new(config).into())
}

/// Dropping the future ends every connection.
pub(super) async fn serve(mut listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) {
    let mut connections = JoinSet::new();
    loop {
        let has_room = connections.len() < max_console_connections();
        // axum's `accept` waits out errors such as a full table of descriptors.
        let (stream, _) = tokio::select! {
            accepted = axum::serve::Listener::accept(&mut listener), if has_room => accepted,
            Some(_) = connections.join_next() => continue,
        };
        let tls = tls.clone();
        let routes = routes.clone();
        connections.spawn(async move {
            let Some(tls) = tls else {
                return serve_connection(stream, routes).await;
            };
            if let Ok(Ok(stream)) = timeout(CLIENT_TIMEOUT, tls.accept(stream)).await {
                serve_connection(stream, routes).await;
            }
        });
    }
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(CLIENT_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    if let Err(error) = connection.await {
        tracing::debug!("a console connection ended: {error}");
    }
}
