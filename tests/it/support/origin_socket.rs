//! The origin's WebSocket: takes the last subprotocol offered, sets a cookie, says `welcome`, then
//! records and echoes each message.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use http::Request;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::origin::Site;

pub(super) fn accept(request: Request<Incoming>, site: Arc<Mutex<Site>>) -> Response {
    let key = request.headers()["sec-websocket-key"].as_bytes();
    let mut response = Response::builder()
        .status(101)
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-accept", derive_accept_key(key))
        .header("set-cookie", "socket=open");
    if let Some(offered) = request.headers().get("sec-websocket-protocol") {
        let last = offered.to_str().unwrap().rsplit(',').next().unwrap();
        response = response.header("sec-websocket-protocol", last.trim());
    }
    tokio::spawn(echo(hyper::upgrade::on(request), site));
    response.body(Body::empty()).unwrap()
}

async fn echo(upgrade: OnUpgrade, site: Arc<Mutex<Site>>) -> Option<()> {
    let stream = TokioIo::new(upgrade.await.ok()?);
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
    socket.send("welcome".into()).await.ok()?;
    loop {
        let message = socket.next().await?.ok()?;
        if message.is_text() || message.is_binary() {
            site.lock().messages.push(message.clone());
            socket.send(message).await.ok()?;
        }
    }
}
