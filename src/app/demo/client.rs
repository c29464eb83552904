//! An HTTPS client behind the gate, standing in for a browser.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::header::{CONTENT_TYPE, COOKIE, HOST, SET_COOKIE};
use http::request::Builder;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::model::Origin;
use crate::proxy::ca::Ca;
use crate::system::tls::{Check, Roots, Verifier};

pub(super) struct Client {
    sender: http1::SendRequest<String>,
    host: String,
    cookie: Option<String>,
}

impl Client {
    pub async fn connect(gate: SocketAddr, ca: &Ca, site: &Origin) -> Result<Self> {
        #[expect(clippy::disallowed_methods, reason = "dials the gate, not a site")]
        let socket = TcpStream::connect(gate).await?;
        let host = format!("{}:{}", site.host, site.port);
        let connect = Request::connect(&host)
            .header(HOST, &host)
            .body(String::new())?;
        let response = http_over(socket).await?.send_request(connect).await?;
        let status = response.status();
        ensure!(
            status.is_success(),
            "the gate answered CONNECT with {status}"
        );
        let tunnel = TokioIo::new(hyper::upgrade::on(response).await?);
        let name = site.bare_host().to_owned().try_into()?;
        let sender = http_over(connector(ca)?.connect(name, tunnel).await?).await?;
        Ok(Self {
            sender,
            host,
            cookie: None,
        })
    }

    pub async fn get(&mut self, path: &str) -> Result<Response<()>> {
        self.send(Request::get(path), String::new()).await
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Result<Response<()>> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let head = Request::post(path).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        self.send(head, form).await
    }

    async fn send(&mut self, mut head: Builder, body: String) -> Result<Response<()>> {
        if let Some(cookie) = &self.cookie {
            head = head.header(COOKIE, cookie);
        }
        let request = head.header(HOST, &self.host).body(body)?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        body.collect().await?;
        if let Some(set) = head.headers.get(SET_COOKIE) {
            self.cookie = set.to_str()?.split(';').next().map(str::to_owned);
        }
        Ok(Response::from_parts(head, ()))
    }
}

async fn http_over(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<http1::SendRequest<String>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

fn connector(ca: &Ca) -> Result<TlsConnector> {
    let roots = Roots::given(std::slice::from_ref(ca.anchor().certificate()))?;
    let config = Verifier::new(roots, Check::IssuerAndName).client(rustls::DEFAULT_VERSIONS)?;
    Ok(Arc::new(config.with_no_client_auth()).into())
}
