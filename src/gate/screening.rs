//! Judges a request, and then refuses it if its rule is unproven or the site keeps failing it.

use std::sync::Arc;

use super::confirmations::Confirmations;
use super::judge::{Action, Judge, Judgement};
use super::responses::ResponseChecks;
use crate::upstream::Sendable;

pub(super) struct Screening {
    pub judge: Arc<Judge>,
    pub responses: Arc<ResponseChecks>,
    pub confirmations: Arc<Confirmations>,
}

impl Screening {
    pub async fn screen<T: Sendable>(&self, request: T) -> Judgement<T> {
        let http = request.subject().request;
        let mut judgement = self.judge.judge(request.clone()).await;
        if let Action::Pass(_) = judgement.action
            && let Some(rule) = self.confirmations.unproven_rule(&judgement.facts)
        {
            match self.confirmations.wait_until_settled(&rule).await {
                // The rule may have been withdrawn.
                Ok(()) => judgement = self.judge.judge(request).await,
                Err(refusal) => judgement.action = Action::Refuse(refusal),
            }
        }
        if !matches!(judgement.action, Action::Refuse(_))
            && let Err(refusal) = self.responses.before_send(&http, &judgement.facts).await
        {
            judgement.action = Action::Refuse(refusal);
        }
        judgement
    }
}
