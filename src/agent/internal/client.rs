//! The client with which `step` and `mcp` call their gate. It needs no state folder inside a run.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::model::TaskId;
use crate::store::Run;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Encodes an id as one segment of a path.
pub(crate) fn segment(id: &str) -> String {
    utf8_percent_encode(id.trim(), NON_ALPHANUMERIC).to_string()
}

pub(crate) struct GateClient {
    address: String,
    credentials: Option<String>,
}

impl GateClient {
    /// `HOST:PORT`, or a URL with the task's name and password if the gate needs them.
    pub fn to(proxy: &str) -> Result<Self> {
        let url = if proxy.contains("://") {
            Url::parse(proxy)
        } else {
            Url::parse(&format!("http://{proxy}"))
        };
        let url = url
            .ok()
            .filter(|url| url.scheme() == "http")
            .context("the proxy is written as http://[TASK:PASSWORD@]HOST:PORT")?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let credentials = url.password().map(|password| {
            let pair = format!("{}:{}", decoded(url.username()), decoded(password));
            format!("Basic {}", STANDARD.encode(pair))
        });
        let host = url.host_str().unwrap_or_default();
        let address = format!("{host}:{}", url.port().unwrap_or(80));
        Ok(Self {
            address,
            credentials,
        })
    }

    /// The running gate of that task, or the only one.
    pub fn find(mut runs: Vec<Run>, task: Option<&TaskId>) -> Result<Self> {
        runs.retain(|run| task.is_none() || run.task.as_ref() == task);
        match (&runs[..], task) {
            ([.., newest], Some(_)) | ([newest], None) => Self::to(&newest.listen),
            ([], Some(task)) => bail!("no gate is running for task {task}"),
            ([], None) => bail!("no gate is running on this state folder"),
            _ => bail!("several gates are running; name one with --task or --proxy"),
        }
    }

    /// Calls a route of `writegate.internal`. The JSON of an error status has a `detail`.
    #[expect(
        clippy::disallowed_methods,
        reason = "it dials the gate, as any client does"
    )]
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<(StatusCode, Value)> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", super::HOST))
            .header(HOST, super::HOST);
        if let Some(credentials) = &self.credentials {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request.body(Full::new(body.into()))?;
        let exchange = async {
            let stream = tokio::net::TcpStream::connect(&self.address).await?;
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            anyhow::Ok((head.status, serde_json::from_slice(&body)?))
        };
        let answered = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        answered.with_context(|| format!("no gate answers at {}", self.address))
    }
}
