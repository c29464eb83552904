//! Relays a WebSocket: the site's messages as they are, and the client's through the gate, in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, StreamExt};
use http::{Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::sync::CancellationToken;

use super::Proxy;
use super::metered::{Meter, Overrun};
use crate::gate::Gate;
use crate::inspect;
use crate::system::body::Body;
use crate::system::limits::Limits;
use crate::system::limits::memory::Share;
use crate::upstream::{Outbound, SiteSocket, Subject, socket_config};

/// Messages that wait their turn, such as behind a held one. Past this the client is not read.
const BACKLOG_BYTES: usize = 4 << 20;
const BYTES_PER_MESSAGE: usize = 256;
const CLOSING: Duration = Duration::from_secs(5);

/// A message that takes longer than this is held, and heartbeats may then pass it.
const HELD_AFTER: Duration = Duration::from_millis(500);

type Turn = (Message, OwnedSemaphorePermit, Share);
type Backlog = mpsc::UnboundedSender<Turn>;

struct Relay {
    gate: Arc<Gate>,
    socket: Arc<Outbound>,
    site: SiteSocket,
    meter: Meter,
    limits: Limits,
    /// Either end has gone, so there is no more point in holding a message.
    closed: CancellationToken,
    site_closed: CancellationToken,
}

impl Proxy {
    pub(super) fn relay_if_agreed(
        &self,
        socket: Arc<Outbound>,
        client: OnUpgrade,
        response: &mut Response<Body>,
    ) {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(relay(
                Arc::clone(&self.gate),
                Meter::new(&self.messages),
                self.limits,
                socket,
                client,
                hyper::upgrade::on(response),
            ));
        }
    }
}

/// An end's next message, or none if it has gone. A quiet end is pinged, and has as long again to
/// say anything, so one that is healthy may stay quiet for good.
async fn next_or_ping<S: Stream + Unpin>(
    end: &mut S,
    quiet: Duration,
    ping: impl Future,
) -> Option<S::Item> {
    if let Ok(next) = tokio::time::timeout(quiet, end.next()).await {
        return next;
    }
    let reply = async {
        ping.await;
        end.next().await
    };
    tokio::time::timeout(quiet, reply).await.ok()?
}

async fn relay(
    gate: Arc<Gate>,
    meter: Meter,
    limits: Limits,
    socket: Arc<Outbound>,
    client: OnUpgrade,
    site: OnUpgrade,
) -> hyper::Result<()> {
    let (client, site) = tokio::try_join!(client, site)?;
    let client = meter.watch(TokioIo::new(client), limits.client_timeout);
    let client = WebSocketStream::from_raw_socket(client, Role::Server, socket_config()).await;
    let (to_client, from_client) = client.split();
    let to_client = Mutex::new(to_client);
    let ping_client = || async {
        let ping = Message::Ping(Bytes::new());
        to_client.lock().await.send(ping).await.ok();
    };
    let (site, mut from_site) = SiteSocket::open(site).await;
    let site_closed = CancellationToken::new();
    let relay = Relay {
        gate,
        socket,
        site,
        meter,
        limits,
        closed: site_closed.child_token(),
        site_closed,
    };
    let (backlog, turns) = mpsc::unbounded_channel();
    let done = CancellationToken::new();

    let downstream = async {
        let forward = async {
            let mut vanished = true;
            let quiet = limits.stream_timeout.0;
            while let Some(Ok(message)) =
                next_or_ping(&mut from_site, quiet, relay.site.ping()).await
            {
                // The gate has already answered the client's ping. A client that has gone may still
                // have messages on their way, so the site is read to its end.
                if !message.is_pong() {
                    let last = message.is_close();
                    to_client.lock().await.send(message).await.ok();
                    if last {
                        vanished = false;
                        break;
                    }
                }
            }
            relay.site_closed.cancel();
            vanished
        };
        // Pages reconnect after a lost connection, so it must not look like a clean close.
        if done.run_until_cancelled(forward).await != Some(true) {
            let close = async { to_client.lock().await.close().await };
            tokio::time::timeout(CLOSING, close).await.ok();
        }
    };
    let upstream = async {
        let read = async {
            let code = relay
                .site_closed
                .run_until_cancelled(relay.read_client(from_client, ping_client, backlog))
                .await;
            relay.closed.cancel();
            code.flatten()
        };
        let (code, ()) = tokio::join!(read, relay.admit_in_order(turns));
        let goodbye = async {
            relay.site.close(code).await;
            relay.site_closed.cancelled().await;
        };
        tokio::time::timeout(CLOSING, goodbye).await.ok();
        done.cancel();
    };
    tokio::join!(downstream, upstream);
    Ok(())
}

impl Relay {
    /// Only heartbeats overtake a held message, since a site closes a socket that has none.
    async fn admit_in_order(&self, mut turns: mpsc::UnboundedReceiver<Turn>) {
        let (overtake, mut heartbeats) = mpsc::unbounded_channel();
        let in_order = async move {
            let mut behind = VecDeque::new();
            while let Some(turn) = if behind.is_empty() {
                turns.recv().await
            } else {
                behind.pop_front()
            } {
                let sort = async {
                    tokio::time::sleep(HELD_AFTER).await;
                    while let Some(turn) = turns.recv().await {
                        if inspect::is_heartbeat(
                            || Subject::message(&self.socket, &turn.0).inspect(),
                            turn.0.len(),
                        ) {
                            overtake.send(turn).ok();
                        } else {
                            behind.push_back(turn);
                        }
                    }
                    std::future::pending().await
                };
                tokio::select! {
                    () = self.admit(turn) => {}
                    () = sort => {}
                }
            }
        };
        let overtaking = async {
            while let Some(turn) = heartbeats.recv().await {
                self.admit(turn).await;
            }
        };
        tokio::join!(in_order, overtaking);
    }

    async fn admit(&self, (message, _room, _memory): Turn) {
        if self.site_closed.is_cancelled() {
            self.gate
                .refuse_message(&self.socket, message, "The site closed the socket first.")
                .await;
        } else {
            self.gate
                .admit_message(&self.socket, message, &self.site, &self.closed)
                .await;
        }
    }

    /// Reads on during a hold, so that pings are answered. Returns the code to close with.
    async fn read_client<Ping: Future>(
        &self,
        mut client: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
        ping: impl Fn() -> Ping,
        backlog: Backlog,
    ) -> Option<CloseCode> {
        let room = Arc::new(Semaphore::new(BACKLOG_BYTES));
        loop {
            match next_or_ping(&mut client, self.limits.stream_timeout.0, ping()).await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    let memory = self.meter.end_message();
                    let bytes = (message.len() + BYTES_PER_MESSAGE).min(BACKLOG_BYTES) as u32;
                    let room = Arc::clone(&room).acquire_many_owned(bytes).await.ok()?;
                    backlog.send((message, room, memory)).ok()?;
                }
                Some(Ok(Message::Ping(data))) => {
                    self.meter.pass_control_frame(data.len());
                    self.site.ping().await.ok()?;
                }
                Some(Ok(Message::Pong(data))) => self.meter.pass_control_frame(data.len()),
                Some(Ok(Message::Frame(_))) => {}
                Some(Ok(Message::Close(frame))) => {
                    // One more read sends the client the reply to its close.
                    tokio::time::timeout(CLOSING, client.next()).await.ok();
                    return frame.map(|frame| frame.code);
                }
                Some(Err(error)) if let Some(why) = why_refused(&error) => {
                    let reason = format!("The message {why}, so the socket was closed.");
                    self.gate
                        .refuse_message(&self.socket, Message::binary(""), &reason)
                        .await;
                    return Some(CloseCode::Away);
                }
                Some(Err(_)) | None => return Some(CloseCode::Away),
            }
        }
    }
}

/// What was wrong with the client's message, if the error is about one.
fn why_refused(error: &tungstenite::Error) -> Option<String> {
    match error {
        tungstenite::Error::Capacity(_) => Some("is too large".into()),
        tungstenite::Error::Utf8(_) => Some("is not UTF-8".into()),
        tungstenite::Error::Io(error) => {
            Some(error.get_ref()?.downcast_ref::<Overrun>()?.to_string())
        }
        _ => None,
    }
}
