//! The client's side: listening, CONNECT, TLS, and turning what arrives into an `Outbound`.

mod activity;
pub(crate) mod ca;
mod head;
mod label_preflight;
mod listener;
mod metered;
mod small_reads;
#[cfg(target_os = "linux")]
mod stalls;
mod task_auth;
mod tunnel;
mod unreadable;
mod websocket;
mod workers;

use std::sync::{Arc, Weak};

use bytes::Bytes;
use http::header::{CONNECTION, EXPECT};
use http::request::Parts;
use http::{HeaderValue, Request, Response, Version};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use task_auth::{Passwords, TaskAuth};
pub(crate) use workers::Workers;

use crate::agent::internal::{self, Internal};
use crate::gate::{Gate, Refusal, ReplyFormat};
use crate::model::{self, Content, Origin, TaskId, Tier};
use crate::proxy::ca::Ca;
use crate::redact;
use crate::system::body::{Body, flush_before_error};
use crate::system::limits::Limits;
use crate::system::limits::memory::Budget;
use crate::system::payload::{Intake, Upload};
use crate::upstream::{Outbound, SiteConnections};
use label_preflight::LabelPreflight;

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
    pub closing: CancellationToken,
    pub connections: TaskTracker,
    /// Not owned, since their tasks hold this proxy.
    pub workers: Weak<Workers>,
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
        let preflight = LabelPreflight::take(&mut head);
        if let Some(answer) = preflight.as_ref().and_then(LabelPreflight::own_answer) {
            return answer;
        }
        let mut response = self.serve_parts(task, tunnel, sites, head, body).await;
        if preflight.is_some() {
            label_preflight::allow_label(&mut response);
        }
        response.map(flush_before_error)
    }

    async fn serve_parts(
        &self,
        task: &TaskId,
        tunnel: Option<&Origin>,
        sites: &SiteConnections,
        mut head: Parts,
        body: Body,
    ) -> Response<Body> {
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
        let test = redact::test_name(&head.headers);
        head::prepare(&mut head, body.size());
        let upgrade = head.extensions.remove::<OnUpgrade>();
        let outbound = Arc::new(Outbound {
            task: task.clone(),
            test,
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
        if self.gate.serves(origin) || &*origin.host == internal::HOST {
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
        let method = head.method.as_str();
        let judge = &self.gate.judge;
        let host = origin.as_ref().map(|origin| Arc::clone(&origin.host));
        let mut facts =
            judge.unjudged_facts(task, method, url, host.unwrap_or_default(), &head.headers);
        facts.test = redact::test_name(&head.headers);
        // Telemetry for a host outside `--only-host` is no attempt to write.
        if let Some(origin) = &origin
            && self.check_host(origin).is_err()
            && judge.would_drop(model::Request {
                method,
                origin,
                target,
                headers: &head.headers,
                body: &Bytes::new(),
            })
        {
            facts.tier = Tier::Drop;
        }
        let facts = self.gate.refuse_unjudged(facts, &refusal).await;
        refusal.answer(Some(&facts), &ReplyFormat::of(&head.headers))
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

fn http_server(proxy: &Proxy) -> auto::Builder<TokioExecutor> {
    let client_timeout = proxy.limits.client_timeout.0;
    let mut server = auto::Builder::new(TokioExecutor::new());
    server
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(client_timeout)
        // Otherwise hyper drops a request whose client hangs up at once, and a read-only gate would
        // miss the attempt. Any other gate must notice when a held request's client leaves.
        .half_close(proxy.gate.judge.is_read_only())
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
