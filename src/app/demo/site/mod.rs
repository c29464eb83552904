//! A small article admin, served over HTTPS. It knows nothing of the gate, and keeps its own
//! log of what reached it.

mod articles;
mod request_log;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::model::Origin;
use crate::proxy::ca::Ca;
use articles::Articles;
use request_log::RequestLog;

/// The article that people try.
pub(super) const VISITOR_ARTICLE: u32 = 123;
/// The article that the built-in client publishes.
pub(super) const CLIENT_ARTICLE: u32 = 124;
/// The article that the built-in client files in another section.
pub(super) const FILED_ARTICLE: u32 = 122;
pub(super) const LIST: &str = "/admin/articles";

pub(super) struct Site {
    pub origin: Origin,
    /// The root that a client of the site must trust.
    pub root: CertificateDer<'static>,
    data: Data,
}

#[derive(Clone)]
struct Data {
    articles: Arc<Mutex<Articles>>,
    log: Arc<Mutex<RequestLog>>,
}

impl Site {
    pub async fn start(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("the demo site cannot listen on {address}"))?;
        let origin = Origin::parse(true, &listener.local_addr()?.to_string())?;
        let ca = Ca::ephemeral()?;
        let tls = TlsAcceptor::from(ca.server_config(origin.bare_host())?);
        let data = Data {
            articles: Arc::new(Mutex::new(articles::samples()?)),
            log: Arc::default(),
        };
        tokio::spawn(accept(listener, tls, routes::router(data.clone())));
        let root = ca.anchor().certificate().clone();
        Ok(Self { origin, root, data })
    }

    pub fn list_url(&self) -> String {
        format!("{}{LIST}", self.origin)
    }

    /// How many requests for `path` reached the site.
    pub fn received(&self, path: &str) -> usize {
        self.data.log.lock().count(path)
    }

    pub fn status_of(&self, article: u32) -> &'static str {
        let articles = self.data.articles.lock();
        let found = articles.get(&article);
        found.map_or("deleted", |found| found.status.into())
    }
}

async fn accept(mut listener: TcpListener, tls: TlsAcceptor, router: Router) {
    loop {
        // axum's `accept` retries after errors.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        tokio::spawn(serve(socket, tls.clone(), router.clone()));
    }
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, router: Router) {
    let served = async {
        let stream = TokioIo::new(tls.accept(socket).await?);
        auto::Builder::new(TokioExecutor::new())
            .serve_connection(stream, TowerToHyperService::new(router))
            .await
    };
    if let Err(error) = served.await {
        tracing::debug!(%error, "a connection to the demo site failed");
    }
}
