//! One request and its answer.

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Request, Response, Version, request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Connection, within};

#[must_use]
pub(crate) struct Call {
    client: Client,
    url: String,
    head: request::Builder,
    body: Body,
}

impl Call {
    pub(super) fn new(client: Client, method: &str, url: &str) -> Self {
        Self {
            client,
            url: url.into(),
            head: Request::builder().method(method).uri(url),
            body: Body::empty(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.header(name, value);
        self
    }

    pub fn body(mut self, body: impl Into<Body>) -> Self {
        self.body = body.into();
        self
    }

    pub fn form(self, encoded: &str) -> Self {
        self.header("content-type", "application/x-www-form-urlencoded")
            .body(encoded.to_owned())
    }

    pub fn json(self, value: Value) -> Self {
        self.header("content-type", "application/json")
            .body(value.to_string())
    }

    /// Adds the headers by which a browser marks the loading of a page.
    pub fn navigation(self) -> Self {
        self.header("sec-fetch-mode", "navigate")
            .header("sec-fetch-dest", "document")
            .header("upgrade-insecure-requests", "1")
            .header("accept", "text/html,application/xhtml+xml,*/*;q=0.8")
    }

    /// Sends it on a new connection and reads the whole answer.
    pub async fn send(self) -> Answer {
        Answer::read(self.stream().await).await.unwrap()
    }

    pub async fn send_on(self, connection: &mut Connection) -> Answer {
        let response = self.stream_on(connection).await.unwrap();
        Answer::read(response).await.unwrap()
    }

    /// Sends it in the background, for a request that will be held.
    pub fn start(self) -> InFlight {
        InFlight(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut connection = self.client.connect(&self.url).await;
            Answer::read(self.stream_on(&mut connection).await?).await
        })))
    }

    /// Sends it on a new connection and leaves the answer's body unread.
    pub async fn stream(self) -> Response<Incoming> {
        let mut connection = self.client.connect(&self.url).await;
        self.stream_on(&mut connection).await.unwrap()
    }

    async fn stream_on(self, connection: &mut Connection) -> hyper::Result<Response<Incoming>> {
        let request = self.head.body(self.body).unwrap();
        let what = format!("an answer to {} {}", request.method(), self.url);
        within(&what, connection.send(request)).await
    }
}

/// A request that awaits its answer. Dropping it is the client going away.
pub(crate) struct InFlight(AbortOnDropHandle<hyper::Result<Answer>>);

impl InFlight {
    pub fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    pub async fn answer(self) -> Answer {
        self.outcome().await.unwrap()
    }

    pub async fn outcome(self) -> hyper::Result<Answer> {
        self.0.await.unwrap()
    }
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub status: u16,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    async fn read(response: Response<Incoming>) -> hyper::Result<Self> {
        let (head, body) = response.into_parts();
        let body = within("the answer's body", body.collect()).await?;
        Ok(Self {
            status: head.status.as_u16(),
            version: head.version,
            headers: head.headers,
            body: body.to_bytes(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// Asserts that the gate answered by itself, and how.
    #[track_caller]
    pub fn assert_stopped(&self, status: u16, decision: &str) {
        let got = (self.status, self.header("writegate-decision"));
        assert_eq!(got, (status, Some(decision)), "{self:?}");
    }

    /// Asserts that this is a 200 from the site.
    #[track_caller]
    pub fn assert_passed(&self) {
        let got = (self.status, self.header("writegate-decision"));
        assert_eq!(got, (200, None), "{self:?}");
    }
}
