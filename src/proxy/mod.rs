//! The client's side: listening, CONNECT, TLS, and turning what arrives into an `Outbound`.

mod activity;
pub(crate) mod ca;
mod head;
mod listener;
mod metered;
mod small_reads;
#[cfg(target_os = "linux")]
mod stalls;
mod task_auth;
mod tunnel;
mod websocket;

use std::sync::Arc;
use std::time::Duration;

use http::header::{CONNECTION, EXPECT};
use http::request::Parts;
use http::{HeaderValue, Request, Response, Version};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use task_auth::{Passwords, TaskAuth};

use crate::agent::internal::{self, Internal};
use crate::gate::{Gate, Refusal, ReplyFormat};
use crate::model::{Content, Origin, TaskId};
use crate::policy::HostPattern;
use crate::proxy::ca::Ca;
use crate::redact;
use crate::system::body::Body;
use crate::system::limits::Limits;
use crate::system::limits::memory::Budget;
use crate::system::payload::{Intake, Upload};
use crate::upstream::{Outbound, SiteConnections};

const LARGEST_HEAD: u32 = 256 << 10;
/// What an HTTP/2 client may send ahead of the gate, which has to keep it in memory.
const STREAM_WINDOW: u32 = 128 << 10;
const CONNECTION_WINDOW: u32 = 192 << 10;
const MOST_STREAMS: u32 = 1000;

pub(crate) struct Proxy {
    pub gate: Arc<Gate>,
    pub ca: Ca,
    pub intake: Arc<Intake>,
    /// The memory budget for the WebSocket messages that clients are sending.
    pub messages: Budget,
    pub limits: Limits,
    pub task_auth: TaskAuth,
    pub internal: Internal,
    pub only_hosts: Vec<HostPattern>,
    pub closing: CancellationToken,
    pub connections: TaskTracker,
}

impl Proxy {
    /// `tunnel` is the origin that the connection was opened to, if it came through CONNECT.
    async fn serve(
        &self,
        task: &TaskId,
        tunnel: Option<&Origin>,
        sites: &SiteConnections,
        request: Request<Body>,
    ) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        let mut upload = Upload::new(body, &self.limits);
        let checked = head::origin(&head, tunnel).and_then(|origin| {
            self.check_host(&origin)?;
            Ok((origin, head::target(&head)?, head::opens_websocket(&head)?))
        });
        let (origin, target, opens_websocket) = match checked {
            Ok(checked) => checked,
            Err(refusal) => {
                let answer = self.refuse(task, tunnel, &head, refusal).await;
                return early_answer(answer, &head, upload);
            }
        };
        if &*origin.host == internal::HOST {
            let body = self.intake.when_whole(upload);
            return Box::pin(self.internal.serve(task, Request::from_parts(head, body))).await;
        }
        let (body, memory) = match self.intake.receive(&mut upload).await {
            Ok(received) => received,
            Err(error) => {
                let refusal = Refusal::blocked(error.to_string());
                let answer = self.refuse(task, tunnel, &head, refusal).await;
                return early_answer(answer, &head, upload);
            }
        };
        head::prepare(&mut head, body.size());
        let upgrade = head.extensions.remove::<OnUpgrade>();
        let outbound = Arc::new(Outbound {
            task: task.clone(),
            method: head.method,
            origin,
            target,
            headers: head.headers,
            extensions: head.extensions,
            body,
            memory,
            opens_websocket,
            client: sites.handle(),
        });
        let socket = upgrade
            .filter(|_| opens_websocket)
            .map(|upgrade| (upgrade, Arc::clone(&outbound)));
        let mut response = self.gate.admit(outbound, head.version).await;
        if let Some((client, outbound)) = socket {
            self.relay_if_upgraded(outbound, client, &mut response);
        }
        response
    }

    fn check_host(&self, origin: &Origin) -> Result<(), Refusal> {
        let is_listed = self.only_hosts.iter().any(|host| host.matches(origin));
        if is_listed || self.only_hosts.is_empty() || &*origin.host == internal::HOST {
            return Ok(());
        }
        Err(Refusal::blocked(format!(
            "{} is not among the hosts given with --only-host.",
            origin.authority()
        )))
    }

    /// Records and answers a request that is refused before it can be judged.
    async fn refuse(
        &self,
        task: &TaskId,
        tunnel: Option<&Origin>,
        head: &Parts,
        refusal: Refusal,
    ) -> Response<Body> {
        let origin = tunnel.cloned().or_else(|| head::named_origin(head));
        let target = head.uri.path_and_query().map_or("", |it| it.as_str());
        let site = origin.as_ref().map(Origin::to_string).unwrap_or_default();
        let url = format!("{site}{}", redact::target(target));
        let host = origin.map(|origin| origin.host).unwrap_or_default();
        self.gate
            .refuse_unjudged(task, head.method.as_str(), url, host, &refusal)
            .await;
        refusal.answer(None, &ReplyFormat::of(&head.headers))
    }
}

/// Prepares an answer to a request whose body is unread. Dropping `upload` discards that body.
fn early_answer(mut answer: Response<Body>, head: &Parts, upload: Upload) -> Response<Body> {
    // After `Expect`, a client may never send the body, and its next request would be read as one.
    if !upload.has_ended() && head.version < Version::HTTP_2 && head.headers.contains_key(EXPECT) {
        let close = HeaderValue::from_static("close");
        answer.headers_mut().insert(CONNECTION, close);
    }
    answer
}

fn http_server(client_timeout: Duration) -> auto::Builder<TokioExecutor> {
    let mut server = auto::Builder::new(TokioExecutor::new());
    server
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(client_timeout)
        .preserve_header_case(true)
        .title_case_headers(true)
        .auto_date_header(false);
    server
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(client_timeout)
        .keep_alive_timeout(client_timeout)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_concurrent_streams(MOST_STREAMS)
        .max_header_list_size(LARGEST_HEAD)
        .auto_date_header(false);
    server
}
