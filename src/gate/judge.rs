//! From a request to what the gate is to do with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::header::{CONTENT_ENCODING, REFERER};
use tokio::sync::{Semaphore, broadcast};

use super::describe::{self, clip};
use super::digest::{DigestKey, Fingerprint};
use super::plans::Plans;
use super::responses::Planned;
use super::{Notice, Refusal, reply_format};
use crate::model::{Card, FALLBACK, Inspection, Request, RequestFacts, TaskId, Tier, headers};
use crate::policy::{Policy, Verdict};
use crate::redact;
use crate::rules::LiveRules;
use crate::upstream::{Outbound, Subject};

/// A larger body is read off the async threads, a few at a time to bound memory.
const QUICK_BYTES: u64 = 32 << 10;
const SLOW_AT_ONCE: usize = 2;

pub(super) struct Judge {
    pub rules: LiveRules,
    pub plans: Plans,
    notices: broadcast::Sender<Notice>,
    read_only: bool,
    key: DigestKey,
    requests: AtomicU64,
    slow_turns: Arc<Semaphore>,
}

pub(super) struct Judged {
    pub facts: Arc<RequestFacts>,
    pub action: Action,
    pub snapshot: Option<Planned>,
}

pub(super) enum Action {
    Pass,
    Hold(Box<Card>),
    Refuse(Refusal),
}

impl Judge {
    pub fn new(
        rules: LiveRules,
        plans: Plans,
        read_only: bool,
        notices: broadcast::Sender<Notice>,
    ) -> Self {
        Self {
            rules,
            plans,
            read_only,
            notices,
            key: DigestKey::random(),
            requests: AtomicU64::new(1),
            slow_turns: Arc::new(Semaphore::new(SLOW_AT_ONCE)),
        }
    }

    pub async fn judge(self: &Arc<Self>, subject: &Subject) -> Judged {
        if is_quick(&subject.view()) {
            return self.judge_now(subject, true);
        }
        let subject = subject.clone();
        self.slowly(move |judge| judge.judge_now(&subject, true))
            .await
    }

    pub async fn fingerprint(
        self: &Arc<Self>,
        request: &Arc<Outbound>,
    ) -> Result<Fingerprint, Refusal> {
        let (quick, request) = (is_quick(&request.view()), Arc::clone(request));
        let take = move |judge: &Self| judge.key.fingerprint(&request).map_err(unreadable_spool);
        if quick {
            take(self)
        } else {
            self.slowly(take).await
        }
    }

    pub async fn slowly<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let (judge, turn) = (
            Arc::clone(self),
            Arc::clone(&self.slow_turns).acquire_owned().await,
        );
        match tokio::task::spawn_blocking(move || (work(&judge), turn).0).await {
            Ok(result) => result,
            Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }

    /// The facts of something that is refused before any rule is asked.
    pub fn unjudged(
        &self,
        task: &TaskId,
        method: &str,
        url: String,
        host: Arc<str>,
    ) -> RequestFacts {
        RequestFacts {
            request: self.requests.fetch_add(1, Ordering::Relaxed),
            task: task.clone(),
            step: None,
            method: clip(method.into()),
            url: clip(url.into()),
            host,
            tier: Tier::Block,
            rule: None,
            source: None,
            rules: Arc::clone(self.rules.policy().digest()),
            summary: None,
            page: None,
            navigation: false,
            digest: None,
            body_digest: None,
            body_bytes: None,
            preview: Vec::new(),
            operations: Vec::new(),
            snapshot_of: None,
        }
    }

    /// A rule that was taught a moment ago counts for the very next request. Reads that other rules
    /// pass are spared the look at the file, since only what was blocked is ever taught.
    fn verdict(&self, inspection: &Inspection) -> (Verdict, Arc<Policy>) {
        let policy = self.rules.policy();
        let verdict = policy.judge(inspection);
        let taught = || {
            verdict
                .rule
                .as_ref()
                .is_none_or(|rule| self.rules.is_taught(&rule.source))
        };
        if verdict.tier == Tier::Read && !taught() {
            return (verdict, policy);
        }
        if let Some(change) = self.rules.refresh_taught() {
            self.notices.send(super::rules::notice(change)).ok();
        }
        let latest = self.rules.policy();
        if Arc::ptr_eq(&latest, &policy) {
            (verdict, policy)
        } else {
            (latest.judge(inspection), latest)
        }
    }

    /// For the gate's own requests, which belong to no step.
    pub fn judge_by_rules_alone(&self, subject: &Subject) -> Judged {
        self.judge_now(subject, false)
    }

    fn judge_now(&self, subject: &Subject, by_plan: bool) -> Judged {
        let (task, request, inspection) =
            (&subject.request.task, subject.view(), subject.inspect());
        let (mut verdict, policy) = self.verdict(&inspection);
        let operations = inspection.as_deref().unwrap_or_default();
        let of_rule = match (
            verdict.rule.as_ref().and_then(|rule| rule.snapshot.clone()),
            operations,
        ) {
            (None, [only]) if verdict.tier == Tier::Irreversible => policy.snapshot_for(only),
            (own, _) => own,
        };
        let (step, info) = by_plan
            .then(|| self.plans.apply(task, operations, &mut verdict))
            .flatten()
            .unzip();
        let snapshot = info
            .and_then(|step| step.snapshot.clone())
            .or(of_rule)
            .filter(|_| verdict.tier >= Tier::Write);
        let url = format!("{}{}", request.origin, redact::target(request.target));
        let mut facts = RequestFacts {
            step,
            tier: verdict.tier,
            rule: verdict.rule.as_ref().map(|rule| Arc::clone(&rule.id)),
            source: verdict
                .rule
                .as_ref()
                .map(|rule| Arc::clone(&rule.source))
                .or_else(|| inspection.is_ok().then(|| FALLBACK.into())),
            rules: Arc::clone(policy.digest()),
            operations: describe::operations(request.method, operations, &verdict),
            summary: verdict.summary.clone(),
            page: headers::text(request.headers, REFERER)
                .map(redact::url)
                .map(clip),
            navigation: reply_format::is_navigation(request.headers),
            body_bytes: Some(request.body.size()).filter(|size| *size > 0),
            ..self.unjudged(task, request.method, url, Arc::clone(&request.origin.host))
        };
        if !matches!(facts.tier, Tier::Support | Tier::Drop) {
            facts.preview = describe::preview(operations);
        }
        let digested = self.add_digests(&mut facts, &request);
        tracing::debug!(method = ?facts.method, url = ?facts.url, tier = %facts.tier, rule = ?facts.rule, "judged");
        let facts = Arc::new(facts);
        let write = operations
            .iter()
            .zip(&verdict.operations)
            .find(|(_, each)| each.tier == verdict.tier);
        let snapshot = snapshot.zip(write).map(|(snapshot, (write, _))| Planned {
            request: snapshot.request(write),
            snapshot,
            write: facts.request,
        });
        let action = match (digested, verdict.tier) {
            (Err(error), _) => Action::Refuse(unreadable_spool(error)),
            (_, Tier::Read | Tier::Support) => Action::Pass,
            (_, Tier::Drop) => Action::Refuse(Refusal::dropped()),
            (_, Tier::Block) => {
                Action::Refuse(Refusal::blocked(verdict.reason.unwrap_or_default()))
            }
            (_, tier) if self.read_only => Action::Refuse(Refusal::blocked(format!(
                "This gate is read-only, and the request's tier is {tier}."
            ))),
            (_, Tier::Write) => Action::Pass,
            (_, Tier::Irreversible) => Action::Hold(Box::new(describe::card(
                &facts,
                request.headers,
                operations,
                &verdict,
            ))),
        };
        Judged {
            facts,
            action,
            snapshot,
        }
    }

    fn add_digests(&self, facts: &mut RequestFacts, request: &Request<'_>) -> std::io::Result<()> {
        if !facts.is_plain_read() {
            facts.body_digest = facts
                .body_bytes
                .map(|_| self.key.body(request.body))
                .transpose()?;
            facts.digest = Some(self.key.request(request, facts.body_digest.as_deref()));
        }
        Ok(())
    }
}

fn is_quick(request: &Request<'_>) -> bool {
    request.body.size() <= QUICK_BYTES && !request.headers.contains_key(CONTENT_ENCODING)
}

fn unreadable_spool(error: std::io::Error) -> Refusal {
    Refusal::blocked(format!("The spooled body cannot be read back: {error}."))
}
