//! Records what a client sent that is not valid HTTP, and so never became a request.

use std::sync::Arc;

use http::HeaderMap;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::{Proxy, TaskAuth};
use crate::gate::Refusal;
use crate::model::{Origin, TaskId};
use crate::system::parse_failures::ParseFailure;

/// Each has the reason for refusing it.
pub(super) enum Unreadable {
    /// Nothing shows that the client sent a request.
    Tunnel(String),
    /// It began as a request, which may have been a write.
    Request(String),
}

impl Unreadable {
    pub fn not_http(cause: &str) -> Self {
        Self::Tunnel(reason(cause))
    }

    /// Another protocol fails on what would be the request line's method or version.
    pub fn unparsed(cause: &str) -> Self {
        match cause.contains("method") || cause.contains("version") {
            true => Self::not_http(cause),
            false => Self::Request(reason(cause)),
        }
    }
}

fn reason(cause: &str) -> String {
    let advice = match cause {
        "invalid URI" => {
            " A URL must percent-encode \", <, >, `, control characters, and bytes that are not UTF-8."
        }
        _ => "",
    };
    format!("What the client sent is not HTTP that the gate can read ({cause}).{advice}")
}

impl Proxy {
    /// Neither the method nor the path is known, so the entry names only the tunnel, if any.
    pub(super) async fn record_unreadable(
        &self,
        task: &TaskId,
        tunnel: Option<&Origin>,
        what: Unreadable,
    ) {
        let (method, reason) = match what {
            Unreadable::Tunnel(reason) if tunnel.is_some() => ("CONNECT", reason),
            Unreadable::Tunnel(reason) | Unreadable::Request(reason) => ("-", reason),
        };
        let refusal = &Refusal::blocked(reason);
        let url = tunnel.map_or("-".into(), Origin::to_string);
        let host = tunnel.map(|origin| Arc::clone(&origin.host));
        let judge = &self.gate.judge;
        let no_headers = HeaderMap::new();
        let facts = judge.unjudged_facts(task, method, url, host.unwrap_or_default(), &no_headers);
        self.gate.refuse_unjudged(facts, refusal).await;
    }

    pub(super) async fn record_parse_failures(self: Arc<Self>, mut all: Receiver<ParseFailure>) {
        loop {
            let received = tokio::select! {
                biased;
                received = all.recv() => received,
                () = self.closing.cancelled() => return,
            };
            let failure = match received {
                Ok(failure) => failure,
                Err(RecvError::Lagged(count)) => ParseFailure {
                    cause: format!("{count} times, too quickly to record each"),
                    tunnel: None,
                },
                Err(RecvError::Closed) => return,
            };
            let (task, origin) = failure.tunnel.unzip();
            let task = task.unwrap_or_else(|| match &self.task_auth {
                TaskAuth::Pinned(task) => task.clone(),
                TaskAuth::ByPassword(_) => TaskId::unknown(),
            });
            self.record_unreadable(&task, origin.as_ref(), Unreadable::unparsed(&failure.cause))
                .await;
        }
    }
}
