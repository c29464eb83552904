//! What a task's pages add to a verdict and to its card.

use std::sync::Arc;

use super::Judge;
use super::tighten::{self, Found};
use super::title::{self, Author};
use crate::evidence::{self, Page};
use crate::model::{Card, Operation, Proposal, Served, Tier};
use crate::policy::{PageStop, Policy, RuleInfo, Verdict};
use crate::rules::propose;

/// The pack that judges any site by the words in a request.
const WORD_RULES: &str = "builtin:web";

#[derive(Default)]
pub(super) struct FromPages<'a> {
    found: Option<Found<'a>>,
    /// A title that has the site's words.
    pub title: Option<String>,
    /// The built-in rule's summary, if the title has replaced it.
    rule_summary: Option<String>,
}

impl Judge {
    /// Tightens the verdict, and gives it the best title that there is.
    pub(super) fn read_pages<'a>(
        &self,
        policy: &Policy,
        pages: Option<&[Arc<Page>]>,
        operations: &'a [Operation],
        verdict: &mut Verdict,
    ) -> FromPages<'a> {
        let found = pages.and_then(|pages| tighten::tighten(policy, pages, operations, verdict));
        let Some(found) = found.filter(|_| verdict.tier >= Tier::Write) else {
            return FromPages::default();
        };
        let author = verdict.rule.as_deref().map(|rule| self.author_of(rule));
        let title = title::from_page(&found, verdict.summary.as_deref().zip(author));
        let mut rule_summary = None;
        if let Some(title) = &title {
            let replaced = verdict.summary.replace(title.clone());
            let is_lost = |summary: &String| !title.contains(summary.as_str());
            rule_summary = replaced.filter(|it| author == Some(Author::WordRule) && is_lost(it));
        } else if verdict.tier == Tier::Irreversible && author != Some(Author::Operator) {
            verdict.summary.get_or_insert_with(|| title::plain(&found));
        }
        FromPages {
            found: Some(found),
            title,
            rule_summary,
        }
    }

    fn author_of(&self, rule: &RuleInfo) -> Author {
        match &*rule.source {
            WORD_RULES => Author::WordRule,
            _ if rule.is_built_in() => Author::Pack,
            source if self.rules.is_taught(source) => Author::Teaching,
            _ => Author::Operator,
        }
    }
}

impl FromPages<'_> {
    pub fn complete(
        self,
        card: &mut Card,
        policy: &Policy,
        pages: &[Arc<Page>],
        operations: &[Operation],
        verdict: &Verdict,
    ) {
        let Some(Found {
            operation,
            findings,
        }) = self.found
        else {
            return;
        };
        let has_dangerous_control = tighten::dangerous_control(&findings).is_some();
        let has_sensitive_change = tighten::has_sensitive_change(&findings);
        // Only these can be taught, and finding the links means parsing every page.
        if (verdict.rule.as_ref()).is_none_or(|rule| &*rule.source == WORD_RULES) {
            // A path of one segment, such as `/index.php`, has no slug for links to reveal.
            let has_room_for_slug = |it: &Operation| it.path.trim_matches('/').contains('/');
            let served = Served {
                links: match operations.iter().any(has_room_for_slug) {
                    true => evidence::links(pages, &operation.origin),
                    false => Vec::new(),
                },
                form: findings.form,
                is_unchanged: findings.compared && !has_sensitive_change,
            };
            card.proposal = propose::proposal(policy, operations, verdict, &served);
        }
        match &mut card.proposal {
            Some(proposal) if has_dangerous_control => propose_holding(proposal, PageStop::Button),
            Some(proposal) if has_sensitive_change && proposal.tier == Tier::Write => {
                propose_holding(proposal, PageStop::Change);
            }
            _ => {}
        }
        card.evidence = findings.evidence;
        card.rule_summary = self.rule_summary;
    }
}

/// The gate never suggests passing what the site's own page shows to be dangerous.
fn propose_holding(proposal: &mut Proposal, stop: PageStop) {
    if proposal.tier == Tier::Irreversible {
        return;
    }
    proposal.tier = Tier::Irreversible;
    proposal.rule = propose::rule_for(proposal, Tier::Irreversible).ok();
    if proposal.rule.is_some() {
        proposal.reason = format!("{}.", stop.cause());
    }
}
