//! The gate's own calls, to addresses that the operator gave. No client's request goes this way.

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;

use super::dial::Dialer;
use super::{OwnAddresses, ParentProxy, SendError, explain, trust};
use crate::system::body::Body;
use crate::system::limits::Limits;

#[derive(Clone)]
pub(crate) struct WebhookClient(Client<Dialer, Body>);

impl WebhookClient {
    pub fn new(
        extra_roots: &[CertificateDer<'static>],
        parent_proxy: Option<Arc<ParentProxy>>,
    ) -> anyhow::Result<Self> {
        let dialer = Dialer::new(
            trust::client_config(extra_roots)?,
            Arc::new(OwnAddresses::default()),
            parent_proxy,
            Limits::default(),
        );
        Ok(Self(
            Client::builder(TokioExecutor::new())
                .pool_max_idle_per_host(0)
                .build(dialer),
        ))
    }

    pub async fn deliver(&self, request: Request<Body>) -> Result<Response<Incoming>, SendError> {
        self.0
            .request(request)
            .await
            .map_err(|error| explain(&error))
    }
}
