//! The gate's own read of what a write changes. It is judged and recorded like any request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue};
use http_body_util::{BodyExt, Limited};

use super::Refusal;
use super::judge::{Action, Judge};
use super::recorder::Recorder;
use super::sender::record_reply;
use crate::model::{Operation, RedactedField, RequestFacts, SnapshotValues, Tier};
use crate::policy::{Snapshot, SnapshotRequest, Verdict};
use crate::system::limits::memory::Share;
use crate::system::payload::Payload;
use crate::upstream::{ClientHandle, Outbound, Upstream};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_MIB: usize = 8;

/// A rule's snapshot, filled in for one write.
pub(super) struct PlannedSnapshot {
    snapshot: Arc<Snapshot>,
    request: Result<SnapshotRequest, String>,
    /// The write's request number.
    write: u64,
}

impl PlannedSnapshot {
    /// Fills it in from the operation that decided the verdict. A read has no snapshot.
    pub fn new(
        snapshot: Arc<Snapshot>,
        operations: &[Operation],
        verdict: &Verdict,
        facts: &RequestFacts,
    ) -> Option<Self> {
        if verdict.tier < Tier::Write {
            return None;
        }
        let mut verdicts = verdict.operations.iter();
        let deciding = verdicts.position(|each| each.tier == verdict.tier)?;
        Some(Self {
            request: snapshot.request(operations.get(deciding)?),
            snapshot,
            write: facts.request,
        })
    }
}

/// A snapshot that fails says why, and never stops its write.
pub(super) async fn take(
    planned: &PlannedSnapshot,
    write: &Outbound,
    judge: &Judge,
    recorder: &Recorder,
    upstream: &Upstream,
) -> SnapshotValues {
    let reading = upstream.unless_given_up(read(planned, write, judge, recorder, upstream));
    let result = match tokio::time::timeout(TIMEOUT, reading).await {
        Ok(Some(result)) => result,
        Ok(None) => Err("the gate stopped".into()),
        Err(_) => Err(format!("the site took over {} seconds", TIMEOUT.as_secs())),
    };
    SnapshotValues {
        error: result.as_ref().err().cloned(),
        values: result.unwrap_or_default(),
    }
}

async fn read(
    planned: &PlannedSnapshot,
    write: &Outbound,
    judge: &Judge,
    recorder: &Recorder,
    upstream: &Upstream,
) -> Result<Vec<RedactedField>, String> {
    let request = Arc::new(outbound(planned.request.clone()?, write)?);
    let judgement = judge.judge_now(request, Some(planned.write));
    let facts = judgement.facts;
    let (Tier::Read, Action::Pass(request)) = (facts.tier, judgement.action) else {
        let why = "the rules do not call the snapshot's request a read";
        recorder.refuse(&facts, &Refusal::blocked(why)).await;
        return Err(why.into());
    };
    let permitted = recorder.permit(request).await;
    let (permit, receipt) = permitted.map_err(|refusal| refusal.reason)?;
    let reply = upstream.send(permit).await;
    let response = record_reply(receipt, reply).map_err(|error| error.to_string())?;
    if !response.status().is_success() {
        return Err(format!("the site answered {}", response.status()));
    }
    let body = Limited::new(response.into_body(), MAX_RESPONSE_MIB << 20)
        .collect()
        .await
        .map_err(|_| format!("its answer was cut short or is over {MAX_RESPONSE_MIB} MiB"))?
        .to_bytes();
    let snapshot = Arc::clone(&planned.snapshot);
    tokio::task::spawn_blocking(move || snapshot.values(&body))
        .await
        .map_err(|error| error.to_string())?
}

/// Copies the write's headers, since any may hold a credential, except those that describe the write.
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
        test: None,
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
        // A request in the middle of an NTLM or Negotiate handshake would break the handshake.
        client: match write.authenticates_connection() {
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
