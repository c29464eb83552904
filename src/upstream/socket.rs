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

use super::OutboundMessage;
use crate::ledger::Permit;
use crate::model::headers;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub(crate) fn socket_config() -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default().read_buffer_size(16 << 10);
    Some(
        config
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            // Pongs pile up here for a peer that pings and never reads.
            .max_write_buffer_size(MAX_MESSAGE_BYTES + (1 << 20)),
    )
}

/// Whether a site's 101 opens a socket whose messages the gate can read.
pub(super) fn is_readable(response: &HeaderMap) -> bool {
    headers::lists(response, UPGRADE, "websocket")
        && !response.contains_key(SEC_WEBSOCKET_EXTENSIONS)
}

/// Control frames can carry bytes that no rule judges, so they are forwarded without their payload.
pub(crate) struct SiteSocket(Mutex<SplitSink<Socket, Message>>);

impl SiteSocket {
    /// Returns the sending half, and the stream of the site's messages.
    pub async fn open(connection: Upgraded) -> (Self, SplitStream<Socket>) {
        let socket =
            Socket::from_raw_socket(TokioIo::new(connection), Role::Client, socket_config()).await;
        let (sink, messages) = socket.split();
        (Self(Mutex::new(sink)), messages)
    }

    pub async fn send(&self, permit: Permit<OutboundMessage>) -> tungstenite::Result<()> {
        let (outbound, _) = permit.into_parts();
        self.0.lock().await.send(outbound.message).await
    }

    pub async fn ping(&self) -> tungstenite::Result<()> {
        self.0.lock().await.send(Message::Ping(Bytes::new())).await
    }

    pub async fn close(&self, code: Option<CloseCode>) {
        let mut sink = self.0.lock().await;
        let reason = "".into();
        let frame = code.map(|code| CloseFrame { code, reason });
        sink.send(Message::Close(frame)).await.ok();
        sink.close().await.ok();
    }
}
