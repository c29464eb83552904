//! The one way to a remote host that needs no `Permit`. It can only POST to the URL that it was
//! made for, which the operator gives.

use std::sync::Arc;

use anyhow::{Context, Result};
use http::header::HOST;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use rustls::pki_types::CertificateDer;

use super::dial::Dialer;
use super::{ParentProxy, SendError, SiteTls, cause};
use crate::model::Origin;
use crate::system::body;
use crate::system::limits::Limits;

pub(crate) struct WebhookClient {
    url: Uri,
    dialer: Dialer,
}

impl WebhookClient {
    pub fn new(
        url: &str,
        extra_roots: &[CertificateDer<'static>],
        parent_proxy: Option<Arc<ParentProxy>>,
    ) -> Result<Self> {
        let tls = SiteTls::new(extra_roots, &[])?;
        let dialer = Dialer::new(tls, Arc::default(), parent_proxy, Limits::default());
        // The URL is often the receiver's only secret, so no message repeats it.
        let url = (url.trim().parse().ok())
            .filter(is_usable)
            .context("--webhook takes an http or https URL with no user name")?;
        Ok(Self { url, dialer })
    }

    pub fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    pub async fn post(&self, headers: &[(&str, &str)], body: String) -> Result<Response<Incoming>> {
        let authority = self.url.authority().map_or("", |it| it.as_str());
        let origin = Origin::parse(self.url.scheme_str() == Some("https"), authority)?;
        let target = self.url.path_and_query().map(ToString::to_string);
        let mut request = Request::post(target.as_deref().unwrap_or("/"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request
            .header(HOST, origin.authority())
            .body(body::full(body))?;
        let io = self
            .dialer
            .dial(&origin, false)
            .await
            .map_err(SendError::from)?;
        let unanswered = |error: hyper::Error| SendError::Unanswered(cause(&error));
        let (mut sender, connection) = http1::handshake(io).await.map_err(unanswered)?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await.map_err(unanswered)?)
    }
}

fn is_usable(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https"))
        && url
            .authority()
            .is_some_and(|host| !host.as_str().contains('@'))
}
