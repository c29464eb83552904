//! The site's end of a WebSocket.

use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use http::HeaderMap;
use http::header::{SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::gate::Permit;
use crate::model::headers;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

const LARGEST_MESSAGE: usize = 64 << 20;

pub(crate) fn socket_config() -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default().read_buffer_size(16 << 10);
    Some(
        config
            .max_message_size(Some(LARGEST_MESSAGE))
            .max_frame_size(Some(LARGEST_MESSAGE))
            // Pongs pile up here for a peer that pings and never reads.
            .max_write_buffer_size(LARGEST_MESSAGE + (1 << 20)),
    )
}

/// Whether a site's 101 opens a socket whose messages the gate can read.
pub(super) fn is_readable(response: &HeaderMap) -> bool {
    headers::lists(response, UPGRADE, "websocket")
        && !response.contains_key(SEC_WEBSOCKET_EXTENSIONS)
}

/// Control frames can carry bytes that no rule judges, so they go on without them.
pub(crate) struct SiteSocket(Mutex<SplitSink<Socket, Message>>);

impl SiteSocket {
    /// The way to the site, and the site's messages.
    pub async fn open(connection: Upgraded) -> (Self, SplitStream<Socket>) {
        let socket =
            Socket::from_raw_socket(TokioIo::new(connection), Role::Client, socket_config()).await;
        let (sink, messages) = socket.split();
        (Self(Mutex::new(sink)), messages)
    }

    pub async fn send(&self, permit: Permit<Message>) -> tungstenite::Result<()> {
        self.0.lock().await.send(permit.spend().0).await
    }

    pub async fn ping(&self) -> tungstenite::Result<()> {
        self.0.lock().await.send(Message::Ping(Bytes::new())).await
    }

    pub async fn close(&self, code: Option<CloseCode>) {
        let mut sink = self.0.lock().await;
        sink.send(Message::Close(code.map(|code| CloseFrame {
            code,
            reason: "".into(),
        })))
        .await
        .ok();
        sink.close().await.ok();
    }
}
