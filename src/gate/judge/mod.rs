//! Decides what the gate does with a request, and describes it for the ledger and the approver.

mod describe;
mod digest;
mod expiry;
mod from_pages;
mod offers;
mod reload;
mod tighten;
mod title;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::header::{CONTENT_ENCODING, REFERER};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, broadcast};

pub(super) use describe::{redacted_url, truncate};
pub(super) use digest::Fingerprint;

use super::asking::Asking;
use super::pages::{Pages, written_fields};
use super::plans::Plans;
use super::snapshots::PlannedSnapshot;
use super::{Notice, Refusal, reply_format};
use crate::evidence::Page;
use crate::ledger::{Judged, MayPass, MustHold};
use crate::model::{
    Card, FALLBACK, Field, Inspection, Operation, Request, RequestFacts, SummarySource, TaskId,
    Tier, headers,
};
use crate::policy::{Policy, Snapshot, Verdict};
use crate::redact;
use crate::rules::LiveRules;
use crate::rules::offer::Offer;
use crate::upstream::{Outbound, Sendable, Subject};
use digest::DigestKey;

/// A larger body is read on a blocking thread.
const SMALL_BODY_BYTES: u64 = 32 << 10;
/// For large bodies, and again for pages. It bounds their memory.
const MAX_BLOCKING_JOBS: usize = 2;

pub(crate) struct Judge {
    rules: LiveRules,
    read_only: bool,
    pub(super) asking: Asking,
    pub(super) pages: Arc<Pages>,
    plans: Arc<Plans>,
    notices: broadcast::Sender<Notice>,
    key: DigestKey,
    next_request: AtomicU64,
    offers: Mutex<Vec<Offer>>,
    body_jobs: Arc<Semaphore>,
    page_jobs: Arc<Semaphore>,
}

/// The verdict of the rules alone.
struct RulesVerdict {
    inspection: Inspection,
    verdict: Verdict,
    policy: Arc<Policy>,
    /// None unless they could change the verdict or its card.
    pages: Option<Vec<Arc<Page>>>,
}

pub(super) struct Judgement<T> {
    pub facts: Arc<RequestFacts>,
    pub action: Action<T>,
    pub on_send: OnSend,
}

/// What the sender does besides sending the request.
pub(super) struct OnSend {
    pub snapshot: Option<PlannedSnapshot>,
    /// The fields of a write, which make the task's earlier pages out of date.
    pub written: Option<Arc<[Field]>>,
}

pub(super) enum Action<T> {
    Pass(MayPass<T>),
    Hold(MustHold<T>, Box<Card>),
    Refuse(Refusal),
}

impl Judge {
    pub(super) fn new(
        rules: LiveRules,
        read_only: bool,
        asking: Asking,
        plans: &Arc<Plans>,
        notices: &broadcast::Sender<Notice>,
    ) -> Arc<Self> {
        Arc::new(Self {
            rules,
            read_only,
            asking,
            pages: Pages::new(),
            plans: Arc::clone(plans),
            notices: notices.clone(),
            key: DigestKey::random(),
            next_request: AtomicU64::new(1),
            offers: Mutex::default(),
            body_jobs: Arc::new(Semaphore::new(MAX_BLOCKING_JOBS)),
            page_jobs: Arc::new(Semaphore::new(MAX_BLOCKING_JOBS)),
        })
    }

    pub(super) fn policy(&self) -> Arc<Policy> {
        self.rules.policy()
    }

    pub(super) async fn judge<T: Sendable>(self: &Arc<Self>, request: T) -> Judgement<T> {
        let subject = request.subject();
        if !is_small(&subject.view()) {
            let work = |judge: &Self| judge.judge_now(request, None);
            return self.run_blocking(&self.body_jobs, work).await;
        }
        let by_rules = self.judge_by_rules(&subject);
        if by_rules.pages.as_ref().is_none_or(Vec::is_empty) {
            return self.conclude(request, by_rules, None);
        }
        let work = |judge: &Self| judge.conclude(request, by_rules, None);
        self.run_blocking(&self.page_jobs, work).await
    }

    /// `snapshot_of` marks the gate's own read for that write. No plan applies to such a read.
    pub(super) fn judge_now<T: Sendable>(
        &self,
        request: T,
        snapshot_of: Option<u64>,
    ) -> Judgement<T> {
        let by_rules = self.judge_by_rules(&request.subject());
        self.conclude(request, by_rules, snapshot_of)
    }

    fn judge_by_rules(&self, subject: &Subject) -> RulesVerdict {
        let asks = || self.asking.applies_to(&subject.request);
        self.judge_inspected(&subject.request.task, subject.inspect(), asks)
    }

    /// `asks` says whether a request that no rule names is held instead of blocked.
    fn judge_inspected(
        &self,
        task: &TaskId,
        inspection: Inspection,
        asks: impl FnOnce() -> bool,
    ) -> RulesVerdict {
        let operations = inspection.as_deref().unwrap_or_default();
        let (mut verdict, policy) = self.apply_rules(&inspection);
        if verdict.is_unnamed(operations) && asks() {
            verdict = policy.judge_asking(&inspection);
        }
        let pages = (operations.first())
            .filter(|_| tighten::needs_pages(operations, &verdict))
            .map(|first| self.pages.of(task, &first.origin));
        RulesVerdict {
            inspection,
            verdict,
            policy,
            pages,
        }
    }

    /// Whatever comes after the rules may only tighten their verdict.
    fn conclude<T: Sendable>(
        &self,
        request: T,
        by_rules: RulesVerdict,
        snapshot_of: Option<u64>,
    ) -> Judgement<T> {
        let RulesVerdict {
            inspection,
            mut verdict,
            policy,
            pages,
        } = by_rules;
        let subject = request.subject();
        let task = &subject.request.task;
        let view = subject.view();
        let operations = inspection.as_deref().unwrap_or_default();

        let from_pages = self.read_pages(&policy, pages.as_deref(), operations, &mut verdict);
        let mut snapshot = snapshot_by_rules(&policy, operations, &verdict);
        let mut step = None;
        if snapshot_of.is_none()
            && let Some(found) = self.plans.apply(task, operations, &mut verdict)
        {
            snapshot = found.info.snapshot.clone().or(snapshot);
            step = Some(found);
            verdict.summary = verdict.summary.or_else(|| from_pages.title.clone());
        }

        // The verdict is final from here on.
        let has_page_title = from_pages.title.is_some() && from_pages.title == verdict.summary;
        let mut facts = RequestFacts {
            step_match: step.as_ref().and_then(|step| step.matched),
            agent_step: step.as_ref().is_some_and(|step| step.is_agents),
            step: step.map(|step| step.id),
            test: subject.request.test.clone(),
            snapshot_of,
            summary_from: has_page_title.then_some(SummarySource::Page),
            ..self.facts(task, &view, &inspection, &verdict, &policy)
        };
        let digested = self.add_digests(&mut facts, &view);
        let facts = Arc::new(facts);
        tracing::debug!(method = ?facts.method, url = ?facts.url, tier = %facts.tier, rule = ?facts.rule, "judged");

        #[expect(clippy::disallowed_methods, reason = "this is the judge")]
        let judged = Judged::new(request, Arc::clone(&facts));
        let mut action = match judged {
            _ if let Err(error) = &digested => Action::Refuse(unreadable_spool(error)),
            Judged::Dropped => Action::Refuse(Refusal::dropped()),
            Judged::Blocked => {
                Action::Refuse(Refusal::blocked(verdict.reason.clone().unwrap_or_default()))
            }
            _ if self.read_only && facts.tier >= Tier::Write => {
                Action::Refuse(Refusal::read_only(facts.tier))
            }
            Judged::MayPass(request) => Action::Pass(request),
            Judged::MustHold(request) => {
                let mut card = describe::card(&facts, view.headers, operations, &verdict);
                let pages = pages.unwrap_or_default();
                from_pages.complete(&mut card, &policy, &pages, operations, &verdict);
                Action::Hold(request, Box::new(card))
            }
        };
        self.offer_pack(&inspection, &facts, &mut action);
        let snapshot = snapshot
            .and_then(|snapshot| PlannedSnapshot::new(snapshot, operations, &verdict, &facts));
        // A held request's task may be served its first page while it waits.
        let outdates_pages = match action {
            Action::Pass(_) => facts.tier >= Tier::Write && self.pages.has_any(task),
            Action::Hold(..) => true,
            Action::Refuse(_) => false,
        };
        let written = outdates_pages.then(|| written_fields(operations));
        Judgement {
            facts,
            action,
            on_send: OnSend { snapshot, written },
        }
    }

    /// The verdict that a request would get now. Nothing changes.
    pub async fn dry_run(
        self: &Arc<Self>,
        task: TaskId,
        inspect: impl FnOnce() -> Inspection + Send + 'static,
    ) -> Verdict {
        self.run_blocking(&self.body_jobs, move |judge| {
            let RulesVerdict {
                inspection,
                mut verdict,
                policy,
                pages,
            } = judge.judge_inspected(&task, inspect(), || judge.asking.is_on);
            let operations = inspection.as_deref().unwrap_or_default();
            judge.read_pages(&policy, pages.as_deref(), operations, &mut verdict);
            if let Some(progress) = judge.plans.progress(&task) {
                progress.apply(operations, &mut verdict);
            }
            verdict
        })
        .await
    }

    /// The verdict of the rules alone, on a request that follows no other.
    pub fn verdict_by(&self, policy: &Policy, inspection: &Inspection) -> Verdict {
        let verdict = policy.judge(inspection);
        if self.asking.is_on && verdict.is_unnamed(inspection.as_deref().unwrap_or_default()) {
            return policy.judge_asking(inspection);
        }
        verdict
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// A rule that was taught a moment ago counts for the very next request. Only a stopped request
    /// is ever taught, so a read that another rule passes need not check the taught rules.
    fn apply_rules(&self, inspection: &Inspection) -> (Verdict, Arc<Policy>) {
        let policy = self.policy();
        let verdict = policy.judge(inspection);
        if verdict.tier == Tier::Read
            && let Some(rule) = &verdict.rule
            && !self.rules.is_taught(&rule.source)
        {
            return (verdict, policy);
        }
        self.announce(self.rules.refresh_taught());
        let latest = self.policy();
        if Arc::ptr_eq(&latest, &policy) {
            return (verdict, policy);
        }
        (latest.judge(inspection), latest)
    }

    fn facts(
        &self,
        task: &TaskId,
        request: &Request<'_>,
        inspection: &Inspection,
        verdict: &Verdict,
        policy: &Policy,
    ) -> RequestFacts {
        let operations = inspection.as_deref().unwrap_or_default();
        let url = redacted_url(request);
        let host = Arc::clone(&request.origin.host);
        let (preview, more_fields) = describe::preview(operations, verdict.tier);
        RequestFacts {
            tier: verdict.tier,
            rule: verdict.rule.as_ref().map(|rule| Arc::clone(&rule.id)),
            source: match &verdict.rule {
                Some(rule) => Some(Arc::clone(&rule.source)),
                None => inspection.is_ok().then(|| FALLBACK.into()),
            },
            rules: Arc::clone(policy.digest()),
            operations: describe::operations(request.method, operations, verdict),
            preview,
            more_fields,
            summary: verdict.summary.clone(),
            body_bytes: Some(request.body.size()).filter(|size| *size > 0),
            ..self.unjudged_facts(task, request.method, url, host, request.headers)
        }
    }

    /// Whether the rules drop such a request. Nothing changes.
    pub fn would_drop(&self, request: Request<'_>) -> bool {
        let inspection = crate::inspect::request(request);
        self.policy().judge(&inspection).tier == Tier::Drop
    }

    /// The facts of something that is refused before any rule is asked. `url` is already redacted.
    pub fn unjudged_facts(
        &self,
        task: &TaskId,
        method: &str,
        url: String,
        host: Arc<str>,
        headers: &http::HeaderMap,
    ) -> RequestFacts {
        let referer = headers::text(headers, REFERER);
        RequestFacts {
            request: self.next_request.fetch_add(1, Ordering::Relaxed),
            task: task.clone(),
            step: None,
            step_match: None,
            agent_step: false,
            test: None,
            method: truncate(method.into()),
            url: truncate(url.into()),
            host,
            tier: Tier::Block,
            rule: None,
            source: None,
            rules: Arc::clone(self.policy().digest()),
            summary: None,
            summary_from: None,
            page: referer.map(redact::url).map(truncate),
            navigation: reply_format::is_navigation(headers),
            unnamed_page: referer.is_none() && RequestFacts::has_origin_of_page(headers),
            digest: None,
            body_digest: None,
            body_bytes: None,
            preview: Vec::new(),
            more_fields: 0,
            operations: Vec::new(),
            snapshot_of: None,
        }
    }

    fn add_digests(&self, facts: &mut RequestFacts, request: &Request<'_>) -> io::Result<()> {
        if facts.body_bytes.is_some() {
            facts.body_digest = Some(self.key.body(request.body)?);
        }
        if !facts.is_plain_read() {
            facts.digest = Some(self.key.request(request, facts.body_digest.as_deref()));
        }
        Ok(())
    }

    pub(super) async fn fingerprint(
        self: &Arc<Self>,
        request: &Arc<Outbound>,
    ) -> Result<Fingerprint, Refusal> {
        let fingerprint = if is_small(&request.view()) {
            self.key.fingerprint(request)
        } else {
            let request = Arc::clone(request);
            self.run_blocking(&self.body_jobs, move |judge| {
                judge.key.fingerprint(&request)
            })
            .await
        };
        fingerprint.map_err(|error| unreadable_spool(&error))
    }

    async fn run_blocking<T: Send + 'static>(
        self: &Arc<Self>,
        slots: &Arc<Semaphore>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let judge = Arc::clone(self);
        let slot = Arc::clone(slots).acquire_owned().await;
        let job = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            work(&judge)
        });
        match job.await {
            Ok(result) => result,
            Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }
}

/// The deciding rule's snapshot. An irreversible operation may borrow another rule's.
fn snapshot_by_rules(
    policy: &Policy,
    operations: &[Operation],
    verdict: &Verdict,
) -> Option<Arc<Snapshot>> {
    let own = verdict.rule.as_ref().and_then(|rule| rule.snapshot.clone());
    match (own, operations) {
        (None, [only]) if verdict.tier == Tier::Irreversible => policy.snapshot_for(only),
        (own, _) => own,
    }
}

fn is_small(request: &Request<'_>) -> bool {
    request.body.size() <= SMALL_BODY_BYTES && !request.headers.contains_key(CONTENT_ENCODING)
}

fn unreadable_spool(error: &io::Error) -> Refusal {
    Refusal::blocked(format!("The spooled body cannot be read back: {error}."))
}
