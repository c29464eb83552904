//! An HTTP/1.1 site that keeps each request as it was spelled, and answers with given bytes.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{raw, site_acceptor};

/// The request's head decides the answer.
pub(super) type Answers = fn(&str) -> String;

pub(super) struct Site {
    pub origin: String,
    received: Arc<Mutex<Vec<String>>>,
    _server: AbortOnDropHandle<()>,
}

impl Site {
    pub async fn start(is_secure: bool, answers: Answers) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if is_secure { "https" } else { "http" };
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let tls = is_secure.then(|| site_acceptor(&["http/1.1"]));
        let received = Arc::<Mutex<Vec<String>>>::default();
        let record = Arc::clone(&received);
        let server = tokio::spawn(async move {
            while let Ok((tcp, _)) = listener.accept().await {
                tokio::spawn(serve(tcp, tls.clone(), answers, Arc::clone(&record)));
            }
        });
        Self {
            origin,
            received,
            _server: AbortOnDropHandle::new(server),
        }
    }

    /// The head and body of each request since the last call.
    pub fn take_received(&self) -> Vec<String> {
        std::mem::take(&mut self.received.lock())
    }
}

async fn serve(
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    answers: Answers,
    received: Arc<Mutex<Vec<String>>>,
) -> Option<()> {
    let mut stream: raw::Stream = match tls {
        Some(tls) => Box::new(tls.accept(tcp).await.ok()?),
        None => Box::new(tcp),
    };
    loop {
        let head = raw::head(&mut stream).await;
        if head.is_empty() {
            return None;
        }
        let lower = head.to_lowercase();
        let length = lower
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.ok()?;
        let answer = answers(&head);
        received.lock().push(head + &String::from_utf8_lossy(&body));
        raw::write(&mut stream, &answer).await;
        if answer.starts_with("HTTP/1.0") || answer.contains("Connection: close") {
            tokio::io::AsyncWriteExt::shutdown(&mut stream).await.ok();
            return None;
        }
    }
}
