//! What the admin address serves: the page and its API. All but health comes from the store,
//! so one console serves every gate on a store.

mod access;
mod api;
mod guard;
mod health;
mod listen;
mod page;
mod problem;
pub(crate) mod token;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::extract::{DefaultBodyLimit, Path};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) use listen::tls;

use crate::gate::Gate;
use crate::ledger::Signer;
use crate::model::Origin;
use crate::store::Pool;
use crate::system::StateDir;
use crate::system::console_addresses::{Listing, Registry};
use health::Health;

const LARGEST_BODY: usize = 64 << 10;

/// How people reach the console, besides its address.
#[derive(Clone, Default)]
pub(crate) struct Exposure {
    pub tls: Option<TlsAcceptor>,
    pub public: Option<Origin>,
}

impl Exposure {
    pub fn check(&self, address: SocketAddr) -> Result<()> {
        ensure!(
            address.ip().is_loopback() || self.tls.is_some(),
            "{address} can be reached from other machines, so the console needs TLS: add --admin-cert PEM and --admin-key PEM"
        );
        Ok(())
    }

    fn url(&self, mut address: SocketAddr) -> String {
        if let Some(public) = &self.public {
            return format!("{public}/");
        }
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{address}/")
    }
}

pub(crate) struct Console {
    /// Ends in `/`, and holds no token.
    pub url: String,
    /// Signs in as the owner.
    pub sign_in_url: String,
    listener: TcpListener,
    exposure: Exposure,
    state: StateDir,
    store: Pool,
    _registrations: Vec<Listing>,
}

/// What every route may use.
#[derive(Clone)]
struct Shared {
    state: Arc<StateDir>,
    store: Pool,
    health: Arc<Health>,
    /// The gate in this process, if there is one.
    gate: Option<Arc<Gate>>,
}

impl Shared {
    /// Signs the entries for what approvers do. A console that only shows things needs no key.
    async fn signer(&self) -> Result<Signer> {
        let state = Arc::clone(&self.state);
        tokio::task::spawn_blocking(move || Signer::open(&state)).await?
    }
}

impl Console {
    pub fn new(
        listener: TcpListener,
        exposure: Exposure,
        state: &StateDir,
        store: Pool,
    ) -> Result<Self> {
        let address = listener.local_addr()?;
        let url = exposure.url(address);
        let fragment = form_urlencoded::Serializer::new(String::new())
            .append_pair("token", &token::ensure(state)?)
            .finish();
        Ok(Self {
            sign_in_url: format!("{url}#{fragment}"),
            url,
            _registrations: Registry::of(state).list(address, exposure.public.as_ref())?,
            listener,
            exposure,
            state: state.clone(),
            store,
        })
    }

    /// `gate` is the one in this process, if there is one.
    pub async fn serve(self, gate: Option<Arc<Gate>>, until: impl Future<Output = ()>) {
        let shared = Shared {
            state: Arc::new(self.state),
            health: Arc::new(Health::new(self.store.clone(), gate.clone())),
            gate,
            store: self.store,
        };
        let guard = middleware::from_fn_with_state(self.exposure.clone(), guard::check_request);
        let routes = Router::new()
            .route("/", get(async || asset("index.html")))
            .route(
                "/assets/{name}",
                get(async |Path(name): Path<String>| asset(&name)),
            )
            .merge(api::router(shared))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(guard)
            .layer(middleware::map_response(problem::as_json))
            .layer(middleware::map_response(guard::add_security_headers));
        tokio::select! {
            () = listen::serve(self.listener, self.exposure.tls, routes) => {}
            () = until => {}
        }
    }
}

fn asset(wanted: &str) -> Response {
    match page::ASSETS.iter().find(|(name, ..)| *name == wanted) {
        Some(&(_, content_type, text)) => ([(CONTENT_TYPE, content_type)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
