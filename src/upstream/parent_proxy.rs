//! The operator's HTTP proxy, which is asked for a tunnel to each site.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use url::Url;

use crate::model::Origin;
use crate::policy::HostPattern;

pub(crate) struct ParentProxy {
    pub(super) proxy: Origin,
    credentials: Option<HeaderValue>,
    bypass: Vec<HostPattern>,
}

impl ParentProxy {
    pub fn parse(url: &str, bypass: Vec<HostPattern>) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        if url.scheme() != "http" || !is_bare {
            return None;
        }
        let (credentials, authority) = match url.authority().rsplit_once('@') {
            Some((_, authority)) => (Some(basic(&url)?), authority),
            None => (None, url.authority()),
        };
        Some(Self {
            proxy: Origin::parse(false, authority).ok()?,
            credentials,
            bypass,
        })
    }

    pub(super) fn carries(&self, site: &Origin) -> bool {
        !self.bypass.iter().any(|pattern| pattern.matches(site))
    }

    /// hyper-util's `Tunnel` would not say which status the proxy refused with.
    pub(super) async fn tunnel(&self, proxy: TcpStream, to: &str) -> Result<TokioIo<Upgraded>> {
        let mut request = Request::connect(to).header(HOST, to);
        if let Some(credentials) = &self.credentials {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let (mut sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(proxy))
            .await?;
        tokio::spawn(connection.with_upgrades());
        let request = request.body(Empty::<Bytes>::new())?;
        let answer = sender.send_request(request).await?;
        let status = answer.status();
        ensure!(
            status != StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            "it answered {status}; check the user and password in --upstream-proxy"
        );
        ensure!(status.is_success(), "it answered {status}");
        Ok(TokioIo::new(hyper::upgrade::on(answer).await?))
    }
}

fn basic(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
