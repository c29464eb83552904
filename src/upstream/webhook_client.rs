//! The one way to a remote host that needs no `Permit`. It can only POST to the URL that it was
//! made for, which the operator gives.

use std::error::Error;
use std::sync::Arc;

use anyhow::{Context, Result};
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;

use super::dial::{DialError, Dialer};
use super::{ParentProxy, SendError, root_cause, trust};
use crate::system::body::{self, Body};
use crate::system::limits::Limits;

pub(crate) struct WebhookClient {
    url: Uri,
    client: Client<Dialer, Body>,
}

impl WebhookClient {
    pub fn new(
        url: &str,
        extra_roots: &[CertificateDer<'static>],
        parent_proxy: Option<Arc<ParentProxy>>,
    ) -> Result<Self> {
        let tls = trust::client_config(extra_roots)?;
        let dialer = Dialer::new(tls, Arc::default(), parent_proxy, Limits::default());
        #[expect(clippy::disallowed_methods, reason = "it dials with our own dialer")]
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(dialer);
        // The URL is often the receiver's only secret, so no message repeats it.
        let url = (url.trim().parse().ok())
            .filter(is_usable)
            .context("--webhook takes an http or https URL with no user name")?;
        Ok(Self { url, client })
    }

    pub fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    pub async fn post(&self, headers: &[(&str, &str)], body: String) -> Result<Response<Incoming>> {
        let mut request = Request::post(&self.url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = self.client.request(request.body(body::full(body))?).await;
        Ok(response.map_err(|error| {
            match error
                .source()
                .and_then(|cause| cause.downcast_ref::<DialError>())
            {
                Some(failure) => failure.into(),
                None => SendError::Unanswered(root_cause(&error)),
            }
        })?)
    }
}

fn is_usable(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https"))
        && url
            .authority()
            .is_some_and(|host| !host.as_str().contains('@'))
}
