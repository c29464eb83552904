//! Relays a WebSocket: the site's messages as they are, and the client's through the gate, in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, Stream, StreamExt};
use http::{Response, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{Join, ReadHalf, WriteHalf};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::sync::CancellationToken;

use super::Proxy;
use super::metered::{Meter, Metered, Overrun};
use crate::gate::Gate;
use crate::inspect;
use crate::system::body::Body;
use crate::system::limits::Limits;
use crate::system::limits::memory::Share;
use crate::upstream::{Outbound, SiteSocket, Subject, socket_config};

/// The limit on queued messages, such as those behind a held one. Past it, the client is not read.
const BACKLOG_BYTES: usize = 4 << 20;
/// Added to each length, so that the backlog also limits empty messages.
const BYTES_PER_MESSAGE: usize = 256;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// A message that takes longer than this counts as held, and heartbeats may overtake it.
const HELD_AFTER: Duration = Duration::from_millis(500);

type ClientIo = TokioIo<Upgraded>;
type ClientSocket = WebSocketStream<Join<Metered<ReadHalf<ClientIo>>, WriteHalf<ClientIo>>>;

/// A client's message that waits to be judged. Dropping it frees its room in both limits.
struct Queued {
    message: Message,
    _backlog: OwnedSemaphorePermit,
    _memory: Share,
}

struct Relay {
    gate: Arc<Gate>,
    socket: Arc<Outbound>,
    site: SiteSocket,
    client: Mutex<SplitSink<ClientSocket, Message>>,
    meter: Meter,
    limits: Limits,
    /// Cancelled when either peer has gone, which ends the hold of a message.
    closed: CancellationToken,
    site_closed: CancellationToken,
}

impl Proxy {
    pub(super) fn relay_if_upgraded(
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

/// A peer's next message, or none if it has gone. After `quiet` it is pinged and has that long
/// again to reply, so a healthy peer may stay quiet indefinitely.
async fn next_or_ping<S: Stream + Unpin>(
    peer: &mut S,
    quiet: Duration,
    ping: impl Future,
) -> Option<S::Item> {
    if let Ok(next) = timeout(quiet, peer.next()).await {
        return next;
    }
    let reply = async {
        ping.await;
        peer.next().await
    };
    timeout(quiet, reply).await.ok()?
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
    let (reader, writer) = tokio::io::split(TokioIo::new(client));
    let client = tokio::io::join(meter.watch(reader, limits.client_timeout), writer);
    let client = WebSocketStream::from_raw_socket(client, Role::Server, socket_config()).await;
    let (to_client, from_client) = client.split();
    let (site, from_site) = SiteSocket::open(site).await;
    let site_closed = CancellationToken::new();
    let relay = Relay {
        gate,
        socket,
        site,
        client: Mutex::new(to_client),
        meter,
        limits,
        closed: site_closed.child_token(),
        site_closed,
    };
    let done = CancellationToken::new();
    let downstream = async {
        let site_vanished = done.run_until_cancelled(relay.site_to_client(from_site));
        // Pages reconnect after a lost connection, so it must not look like a clean close.
        if site_vanished.await != Some(true) {
            let close = async { relay.client.lock().await.close().await };
            timeout(CLOSE_TIMEOUT, close).await.ok();
        }
    };
    let upstream = async {
        relay.client_to_site(from_client).await;
        done.cancel();
    };
    tokio::join!(downstream, upstream);
    Ok(())
}

/// What a peer sends.
trait Messages: Stream<Item = tungstenite::Result<Message>> + Unpin {}
impl<S: Stream<Item = tungstenite::Result<Message>> + Unpin> Messages for S {}

impl Relay {
    /// Ignores failure: messages of a client that has gone may still be on their way to the site.
    async fn send_to_client(&self, message: Message) {
        self.client.lock().await.send(message).await.ok();
    }

    /// Returns true if the site vanished without a close frame.
    async fn site_to_client(&self, mut site: impl Messages) -> bool {
        let quiet = self.limits.stream_timeout.0;
        let mut sent_close = false;
        while !sent_close
            && let Some(Ok(message)) = next_or_ping(&mut site, quiet, self.site.ping()).await
        {
            sent_close = message.is_close();
            // The gate has already answered the client's ping.
            if !message.is_pong() {
                self.send_to_client(message).await;
            }
        }
        self.site_closed.cancel();
        !sent_close
    }

    async fn client_to_site(&self, client: impl Messages) {
        let (backlog, queue) = mpsc::unbounded_channel();
        let read = async {
            let reading = self.read_client(client, backlog);
            let code = self.site_closed.run_until_cancelled(reading).await;
            self.closed.cancel();
            code.flatten()
        };
        let (code, ()) = tokio::join!(read, self.admit_in_order(queue));
        let close = async {
            self.site.close(code).await;
            self.site_closed.cancelled().await;
        };
        timeout(CLOSE_TIMEOUT, close).await.ok();
    }

    /// Only heartbeats overtake a held message, since a site closes a socket that has none.
    async fn admit_in_order(&self, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let (overtake, mut heartbeats) = mpsc::unbounded_channel();
        let in_order = async move {
            let mut overtaken = VecDeque::new();
            loop {
                if overtaken.is_empty() {
                    overtaken.extend(queue.recv().await);
                }
                let Some(first) = overtaken.pop_front() else {
                    return;
                };
                let pick_out_heartbeats = async {
                    tokio::time::sleep(HELD_AFTER).await;
                    while let Some(later) = queue.recv().await {
                        let read = || Subject::message(&self.socket, &later.message).inspect();
                        if inspect::is_heartbeat(read, later.message.len()) {
                            overtake.send(later).ok();
                        } else {
                            overtaken.push_back(later);
                        }
                    }
                    std::future::pending().await
                };
                tokio::select! {
                    () = self.admit(first) => {}
                    () = pick_out_heartbeats => {}
                }
            }
        };
        let overtaking = async {
            while let Some(heartbeat) = heartbeats.recv().await {
                self.admit(heartbeat).await;
            }
        };
        tokio::join!(in_order, overtaking);
    }

    async fn admit(&self, queued: Queued) {
        let message = queued.message;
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

    /// Keeps reading during a hold, so that pings are answered. Returns the code to close with.
    async fn read_client(
        &self,
        mut client: impl Messages,
        backlog: mpsc::UnboundedSender<Queued>,
    ) -> Option<CloseCode> {
        let room = Arc::new(Semaphore::new(BACKLOG_BYTES));
        loop {
            let ping = self.send_to_client(Message::Ping(Bytes::new()));
            match next_or_ping(&mut client, self.limits.stream_timeout.0, ping).await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    let memory = self.meter.end_message();
                    let bytes = (message.len() + BYTES_PER_MESSAGE).min(BACKLOG_BYTES) as u32;
                    let queued = Queued {
                        _backlog: Arc::clone(&room).acquire_many_owned(bytes).await.ok()?,
                        _memory: memory,
                        message,
                    };
                    backlog.send(queued).ok()?;
                }
                Some(Ok(Message::Ping(data))) => {
                    self.meter.discount_control_frame(data.len());
                    self.site.ping().await.ok()?;
                }
                Some(Ok(Message::Pong(data))) => self.meter.discount_control_frame(data.len()),
                Some(Ok(Message::Frame(_))) => {}
                Some(Ok(Message::Close(frame))) => {
                    // One more read sends the client the reply to its close.
                    timeout(CLOSE_TIMEOUT, client.next()).await.ok();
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
