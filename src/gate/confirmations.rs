//! Checks an approver's answer that a stopped request only shows a confirmation page. The rule that
//! it saves passes nothing until the site has shown such a page, and is withdrawn otherwise.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Refusal;
use super::teaching::Teacher;
use crate::evidence::{self, Page};
use crate::model::{Card, Decision, HoldId, RequestFacts, headers};
use crate::rules::propose;
use crate::store::{Pool, Store};
use crate::system::StateDir;
use crate::upstream::Outbound;

/// How long a request waits to learn whether the rule that would pass it stays.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub(super) struct Confirmations {
    store: Pool,
    state: StateDir,
    unproven: watch::Sender<Vec<Unproven>>,
}

/// A rule that approving the hold may save.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Unproven {
    hold: HoldId,
    rule: String,
    toml: String,
}

impl Confirmations {
    pub fn new(store: Pool, state: StateDir) -> Arc<Self> {
        Arc::new(Self {
            store,
            state,
            unproven: watch::Sender::default(),
        })
    }

    /// Called before approvers can see the hold. None unless it may be for a confirmation page.
    pub fn watch(&self, hold: &HoldId, card: &Card) -> Option<Unproven> {
        let proposal = card.proposal.as_ref()?;
        let unproven = Unproven {
            hold: hold.clone(),
            rule: propose::confirmation_rule(proposal)?,
            toml: proposal.rule.clone()?,
        };
        self.unproven.send_modify(|all| all.push(unproven.clone()));
        Some(unproven)
    }

    /// The rule that decided on a request, if it is yet to be proven.
    pub fn unproven_rule(&self, facts: &RequestFacts) -> Option<String> {
        let rule = facts.rule.as_deref()?;
        let unproven = self.unproven.borrow();
        let found = unproven.iter().find(|each| each.rule == rule)?;
        Some(found.rule.clone())
    }

    /// Returns once the rule is proven or withdrawn. Refuses if that takes long.
    pub async fn wait_until_settled(&self, rule: &str) -> Result<(), Refusal> {
        let mut changes = self.unproven.subscribe();
        let settled = changes.wait_for(|unproven| unproven.iter().all(|each| each.rule != rule));
        if timeout(LONGEST_WAIT, settled).await.is_ok() {
            return Ok(());
        }
        let reason = format!(
            "Nothing was sent. Rule `{rule}` passes nothing until the site has shown a confirmation page for it."
        );
        Err(Refusal::not_now(Decision::Blocked, reason))
    }

    /// Called when the hold has ended, with the site's answer if that was a whole page.
    pub async fn settle(
        &self,
        unproven: Unproven,
        request: &Outbound,
        page: Option<&Response<Bytes>>,
    ) {
        // Another hold of the same shape has proven it.
        if !self.unproven.borrow().contains(&unproven) {
            return;
        }
        let page = page.map(|page| Page {
            url: request.url(),
            is_get: false,
            headers: page.headers().clone(),
            body: page.body().clone(),
            written: None,
        });
        let origin = request.origin.clone();
        let target = request.view().target.to_owned();
        let toml = unproven.toml.clone();
        let rule = unproven.rule.clone();
        let state = self.state.clone();
        let keep_or_withdraw = move |store: &Store| {
            let forms = page.map(|page| evidence::submissions(page, &origin));
            let is_proven = propose::only_asks(&toml, &target, &forms.unwrap_or_default());
            if !is_proven {
                let gate = Teacher {
                    store,
                    state: &state,
                    by: None,
                };
                gate.withdraw(&rule)?;
            }
            Ok(is_proven)
        };
        let rule = &unproven.rule;
        match self.store.call(keep_or_withdraw).await {
            Ok(true) => self
                .unproven
                .send_modify(|all| all.retain(|each| each.rule != *rule)),
            Ok(false) => self
                .unproven
                .send_modify(|all| all.retain(|each| *each != unproven)),
            // It stays unproven, so it passes nothing on this gate.
            Err(error) => tracing::warn!("cannot withdraw rule {rule}: {error:#}"),
        }
    }
}

/// Whether the head of a response is that of a page.
pub(super) fn is_page<B>(response: &Response<B>) -> bool {
    let content_type = headers::text(response.headers(), CONTENT_TYPE).unwrap_or_default();
    response.status() == StatusCode::OK && content_type.to_ascii_lowercase().contains("html")
}
