//! The gate's own read of what a write changes. It is judged and recorded like any request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue};
use http_body_util::{BodyExt, Limited};

use crate::gate::judge::Action;
use crate::gate::{Gate, Refusal, record};
use crate::model::{RedactedField, RequestFacts, SnapshotValues, Tier};
use crate::policy::{Snapshot, SnapshotRequest};
use crate::system::limits::memory::Share;
use crate::system::payload::Payload;
use crate::upstream::{ClientHandle, Outbound, Subject};

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_MIB: usize = 8;

/// A rule's snapshot, worked out for one write.
pub(in crate::gate) struct Planned {
    pub snapshot: Arc<Snapshot>,
    pub request: Result<SnapshotRequest, String>,
    pub write: u64,
}

impl Gate {
    /// A snapshot that fails says why, and never stops its write.
    pub(in crate::gate) async fn take_snapshot(
        &self,
        planned: Option<&Planned>,
        write: &Outbound,
    ) -> Option<SnapshotValues> {
        let reading = Box::pin(self.read_snapshot(planned?, write));
        let taken =
            match tokio::time::timeout(TIMEOUT, self.upstream.unless_given_up(reading)).await {
                Ok(Some(taken)) => taken,
                Ok(None) => Err("the gate stopped".into()),
                Err(_) => Err(format!("the site took over {} seconds", TIMEOUT.as_secs())),
            };
        Some(match taken {
            Ok(values) => SnapshotValues {
                values,
                error: None,
            },
            Err(why) => SnapshotValues {
                values: Vec::new(),
                error: Some(why),
            },
        })
    }

    async fn read_snapshot(
        &self,
        planned: &Planned,
        write: &Outbound,
    ) -> Result<Vec<RedactedField>, String> {
        let request = Arc::new(outbound(planned.request.clone()?, write)?);
        let judged = self.judge.judge_by_rules_alone(&Subject::request(&request));
        let facts = Arc::new(RequestFacts {
            snapshot_of: Some(planned.write),
            ..(*judged.facts).clone()
        });
        if facts.tier != Tier::Read || !matches!(judged.action, Action::Pass) {
            let why = "the rules do not call the snapshot's request a read";
            self.record_refusal(&facts, &Refusal::blocked(why)).await;
            return Err(why.into());
        }
        let (permit, receipt) =
            record::pass(&self.ledger, &facts, self.settings().while_pending, request)
                .await
                .map_err(|refusal| refusal.reason)?;
        let reply = self.upstream.send(permit).await;
        receipt.settle(&reply);
        let response = reply.response.map_err(|error| error.to_string())?;
        if !response.status().is_success() {
            return Err(format!("the site answered {}", response.status()));
        }
        let body = Limited::new(response.into_body(), LARGEST_MIB << 20)
            .collect()
            .await;
        let (body, snapshot) = (
            body.map_err(|_| format!("its answer was cut short or is over {LARGEST_MIB} MiB"))?
                .to_bytes(),
            Arc::clone(&planned.snapshot),
        );
        tokio::task::spawn_blocking(move || snapshot.values(&body))
            .await
            .map_err(|error| error.to_string())?
    }
}

/// With the write's credentials, which may be in any header but those that describe the write.
fn outbound(read: SnapshotRequest, write: &Outbound) -> Result<Outbound, String> {
    let mut headers: http::HeaderMap = write
        .headers
        .iter()
        .filter(|(name, _)| !describes_the_write(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    headers.insert(
        ACCEPT,
        HeaderValue::from_static("application/json, text/html;q=0.9, */*;q=0.8"),
    );
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if let Some((kind, body)) = &read.body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        headers.insert(CONTENT_LENGTH, body.len().into());
    }
    Ok(Outbound {
        task: write.task.clone(),
        method: read.method,
        origin: write.origin.clone(),
        target: read.target.parse().map_err(|_| "its URL is not valid")?,
        headers,
        extensions: http::Extensions::new(),
        body: Payload::Memory(
            read.body
                .map(|(_, body)| Bytes::from(body))
                .unwrap_or_default(),
        ),
        memory: Share::default(),
        opens_websocket: false,
        // A request between the steps of a connection's login would undo it.
        client: match write.logs_connection_in() {
            true => ClientHandle::default(),
            false => write.client.clone(),
        },
    })
}

fn describes_the_write(name: &HeaderName) -> bool {
    const PREFIXES: [&str; 6] = [
        "content-",
        "accept",
        "if-",
        "sec-",
        "x-http-method",
        "x-method",
    ];
    const NAMES: [&str; 7] = [
        "range",
        "upgrade-insecure-requests",
        "idempotency-key",
        "x-amz-target",
        "next-action",
        "x-original-url",
        "x-rewrite-url",
    ];
    NAMES.contains(&name.as_str())
        || PREFIXES
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
}
