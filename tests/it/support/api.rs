//! A client of the console's API.

use axum::body::Body;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use super::{Answer, Gate, within};

#[derive(Clone)]
pub(crate) struct Api {
    pub address: String,
    pub token: String,
}

impl Gate {
    /// Signed in as the owner.
    pub fn api(&self) -> Api {
        let token = std::fs::read_to_string(self.state().join("approver.token")).unwrap();
        Api {
            address: self.admin.clone(),
            token: token.trim().into(),
        }
    }
}

impl Api {
    pub fn with_token(mut self, token: &str) -> Self {
        self.token = token.trim().into();
        self
    }

    /// The JSON of an answer that must be a 200.
    pub async fn get(&self, path: &str) -> Value {
        let answer = self.send("GET", path, &[], "").await;
        assert_eq!(answer.status, 200, "{answer:?}");
        answer.json()
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, &[], &body.to_string()).await
    }

    /// `headers` replace those that a well-behaved client sends.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, &str)],
        body: &str,
    ) -> Answer {
        let (head, body) = self.open(method, path, headers, body).await.into_parts();
        let body = within("the API's answer", body.collect()).await.unwrap();
        Answer {
            status: head.status.as_u16(),
            version: head.version,
            headers: head.headers,
            body: body.to_bytes(),
        }
    }

    pub async fn events(&self) -> Events {
        let response = self.open("GET", "/api/events", &[], "").await;
        assert_eq!(response.status(), 200);
        Events {
            body: response.into_body(),
            unread: Vec::new(),
        }
    }

    async fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, &str)],
        body: &str,
    ) -> Response<Incoming> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", &self.address)
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json")
            .body(Body::from(body.to_owned()))
            .unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let stream = TokioIo::new(TcpStream::connect(&self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        within("the API", sender.send_request(request))
            .await
            .unwrap()
    }
}

pub(crate) struct Events {
    body: Incoming,
    unread: Vec<u8>,
}

impl Events {
    /// The next event's name and data, or none once the stream has ended.
    pub async fn next(&mut self) -> Option<(String, Value)> {
        loop {
            let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") else {
                let frame = self.body.frame().await?.ok()?;
                self.unread.extend(frame.into_data().ok()?);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
            if let (Some(name), Some(data)) = (field("event: "), field("data: ")) {
                return Some((name.into(), serde_json::from_str(data).unwrap()));
            }
        }
    }

    pub async fn until(&mut self, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        within(&format!("a fitting `{name}` event"), async {
            loop {
                let (got, data) = self.next().await.expect("the stream ended");
                if got == name && wanted(&data) {
                    return data;
                }
            }
        })
        .await
    }
}
