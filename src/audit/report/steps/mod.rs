//! A step's result, from the step and its requests. Pure. Only a request that matches the step and
//! that succeeded makes it done. The client's claim can cast doubt on that, but never replace it.

#[cfg(test)]
mod tests;

use serde::Serialize;

use super::fit::{Basis, Fit, Wanted};
use super::request::{Effect, Request};
use crate::model::{Decision, Outcome, PlanOwner, StepOutline, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum StepResult {
    Done,
    DoneAfterApproval,
    Denied,
    Cancelled,
    Failed,
    Skipped,
    /// Its gate is still running, and it has not come to an end.
    Pending,
    /// The client says that it passed, and the wire shows no request of it.
    Claimed,
    /// Its request left, and no answer came.
    OutcomeUnknown,
    CannotTell,
}

/// The three groups that a report counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Standing {
    Done,
    NotDone,
    NeedsALook,
}

/// All that is known of one step.
pub(super) struct Evidence<'a> {
    pub step: &'a StepOutline,
    pub owner: PlanOwner,
    /// Those made during the step, oldest first.
    pub requests: Vec<&'a Request>,
    /// Writes that left at another time, and that no step accounts for.
    pub strays: Vec<&'a Request>,
    /// The step made more requests than a report keeps.
    pub is_partial: bool,
    /// The task never came to it, so its requests may have been made outside it.
    pub is_unannounced: bool,
    /// Why it may have been done by requests that a report does not compare with it.
    pub doubt: Option<&'static str>,
    /// Whether the client says that it passed.
    pub claim: Option<bool>,
    /// Its result if nothing shows that it was tried: skipped, cancelled or pending.
    pub if_untried: StepResult,
}

pub(super) struct Assessment {
    pub result: StepResult,
    pub reason: String,
}

/// A request that may be the step's own.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    request: &'a Request,
    fit: Fit,
    effect: Effect,
}

impl Candidate<'_> {
    fn was_sent_before(&self, duplicate: &Self) -> bool {
        matches!(self.effect, Effect::Succeeded | Effect::Doubtful(_))
            && self.request.repeats(duplicate.request)
    }

    /// It removes the step's own record, as an unpublish does.
    fn may_undo(&self, wanted: &Wanted) -> bool {
        self.fit == Fit::Conflicts
            && self.effect == Effect::Succeeded
            && wanted.has_record_of(self.request)
    }

    fn is_other_read(&self) -> bool {
        self.request.is_read() && self.fit != Fit::Matches
    }
}

impl StepResult {
    pub(super) fn standing(self) -> Standing {
        match self {
            Self::Done | Self::DoneAfterApproval => Standing::Done,
            Self::Claimed | Self::OutcomeUnknown | Self::CannotTell => Standing::NeedsALook,
            Self::Denied | Self::Cancelled | Self::Failed | Self::Skipped | Self::Pending => {
                Standing::NotDone
            }
        }
    }

    fn because(self, reason: impl Into<String>) -> Assessment {
        Assessment {
            result: self,
            reason: reason.into(),
        }
    }
}

pub(super) fn assess(evidence: &Evidence) -> Assessment {
    if evidence.is_partial {
        return StepResult::CannotTell.because("It made more requests than a report reads.");
    }
    let wanted = Wanted::new(evidence.step, evidence.owner);
    let candidates = candidates(evidence, &wanted);
    let proof: Vec<_> = (candidates.iter())
        .filter(|it| it.fit == Fit::Matches && it.effect == Effect::Succeeded)
        .map(|it| it.request)
        .collect();
    let is_proven = wanted.is_all(&proof);
    let mut unsettled = candidates.clone();
    unsettled.retain(|it| it.effect != Effect::Succeeded && !is_settled_by(it.request, &proof));
    if is_proven {
        unsettled.retain(|it| could_be_missing_part(it, &wanted));
        let later = candidates
            .iter()
            .rev()
            .take_while(|it| it.fit != Fit::Matches);
        unsettled.extend(later.filter(|it| it.may_undo(&wanted)));
    }

    let latest = |effect| unsettled.iter().rfind(|it| it.effect == effect);
    if let Some(Candidate { request, .. }) = latest(Effect::Unanswered) {
        let reason = request.sentence() + ". Check the site before trying again.";
        return StepResult::OutcomeUnknown.because(reason);
    }
    if let Some(waiting) = latest(Effect::Waiting)
        && !candidates.iter().any(|it| it.was_sent_before(waiting))
    {
        return StepResult::Pending.because(waiting.request.sentence() + ".");
    }
    match proof.last() {
        Some(last) if is_proven => assess_proven(evidence, &wanted, last, &unsettled),
        _ => assess_unproven(evidence, &wanted, &candidates),
    }
}

fn candidates<'a>(evidence: &Evidence<'a>, wanted: &Wanted) -> Vec<Candidate<'a>> {
    let mut all = Vec::new();
    for &request in &evidence.requests {
        let fit = wanted.fit(request);
        let effect = request.effect();
        if fit != Fit::Unrelated {
            all.push(Candidate {
                request,
                fit,
                effect,
            });
        }
    }
    if evidence.step.risk != Tier::Read {
        return all;
    }
    // An image or a script that loaded does not make up for a page that did not.
    let mut pages = all.clone();
    pages.retain(|it| it.request.facts.navigation);
    let has_matching_page = pages.iter().any(|it| it.fit == Fit::Matches);
    let no_page_loaded = !pages.is_empty() && pages.iter().all(|it| it.effect == Effect::Nothing);
    match has_matching_page || no_page_loaded {
        true => pages,
        false => all,
    }
}

/// A duplicate of a request that succeeded changes nothing. Nor does an earlier try with other
/// values that the site refused.
fn is_settled_by(request: &Request, proof: &[&Request]) -> bool {
    let was_refused = request.outcome == Outcome::Sent && request.effect() == Effect::Nothing;
    proof.iter().any(|success| {
        let is_correction = was_refused && success.ts >= request.ts;
        request.repeats(success) || (is_correction && request.has_endpoint_of(success))
    })
}

/// Whether this unsuccessful request may be a part of a step that is otherwise shown to be done.
fn could_be_missing_part(candidate: &Candidate, wanted: &Wanted) -> bool {
    let request = candidate.request;
    let is_other_read = candidate.is_other_read()
        && (!request.facts.navigation || wanted.basis(request) == Basis::Url);
    let is_open_poll = request.is_read() && candidate.effect == Effect::Waiting;
    candidate.fit != Fit::Conflicts
        && candidate.effect != Effect::Redirected
        && !is_other_read
        && !is_open_poll
}

fn assess_proven(
    evidence: &Evidence,
    wanted: &Wanted,
    proof: &Request,
    unsettled: &[Candidate],
) -> Assessment {
    let shown = proof.sentence();
    if let Some(other) = unsettled.last() {
        let other = other.request.sentence();
        let reason = format!("It may be done only in part: {shown}, but also {other}.");
        return StepResult::CannotTell.because(reason);
    }
    if evidence.claim == Some(false) {
        let reason = format!("The client says that it failed, but the wire shows {shown}.");
        return StepResult::CannotTell.because(reason);
    }
    let basis = match wanted.basis(proof) {
        Basis::Requests => "is one of the step's requests",
        Basis::Url => "is the step's URL",
        Basis::Words => "matches the step's words",
        Basis::Risk => "came during the step, which names no request",
    };
    let result = match proof.decision {
        Decision::Approved => StepResult::DoneAfterApproval,
        _ => StepResult::Done,
    };
    result.because(format!("{shown} {basis}."))
}

fn assess_unproven(evidence: &Evidence, wanted: &Wanted, candidates: &[Candidate]) -> Assessment {
    // A client that forgot to announce the step must not be told to do it again.
    if let Some(stray) = evidence.strays.iter().find(|it| wanted.resembles(it)) {
        let reason = match stray.step.as_ref() == Some(&evidence.step.id) {
            true => stray.sentence() + " looks like this step, but is not one of its requests.",
            false => stray.sentence() + " looks like this step, but was sent outside it.",
        };
        return StepResult::CannotTell.because(reason);
    }
    let (ineffective, mut effective): (Vec<&Candidate>, Vec<_>) = candidates
        .iter()
        .partition(|it| it.effect == Effect::Nothing);
    let mut own = ineffective.clone();
    own.retain(|it| it.fit == Fit::Matches && wanted.is_all(&[it.request]));
    // Once the step's own request has failed, one that plainly is not its own leaves no doubt.
    if !own.is_empty() {
        effective.retain(|it| {
            it.fit != Fit::Conflicts && it.effect != Effect::Redirected && !it.is_other_read()
        });
    }
    if own.is_empty() && effective.is_empty() && evidence.doubt.is_some() {
        return assess_untried(evidence, wanted);
    }
    let failures = if own.is_empty() { ineffective } else { own };
    // The refusal of a retry says less than the decision or the answer before it.
    let failure = (failures.iter().map(|it| it.request))
        .max_by_key(|request| request.hold.is_some() || request.outcome != Outcome::NotSent);

    let telling = |it: &&&Candidate| (it.effect != Effect::Waiting, it.fit == Fit::Matches);
    if let Some(closest) = effective.iter().max_by_key(telling) {
        let shown = closest.request.sentence();
        let doubt = match closest.fit {
            Fit::Conflicts => format!("{shown} seems to do something other than the step says."),
            Fit::Matches if closest.effect != Effect::Succeeded => format!("{shown}."),
            _ => format!("Nothing shows that {shown} is what the step asks for."),
        };
        let also = failure.map(|it| format!(" There was also {}.", it.sentence()));
        return StepResult::CannotTell.because(doubt + &also.unwrap_or_default());
    }
    let Some(request) = failure else {
        return assess_untried(evidence, wanted);
    };
    let result = match request.decision {
        Decision::Denied => StepResult::Denied,
        Decision::Cancelled => StepResult::Cancelled,
        _ => StepResult::Failed,
    };
    result.because(request.sentence() + ".")
}

fn assess_untried(evidence: &Evidence, wanted: &Wanted) -> Assessment {
    let missing = match evidence.step.risk {
        Tier::Read => "no read of this step",
        _ => "no write of this step",
    };
    if let Some(doubt) = evidence.doubt {
        return StepResult::CannotTell.because(doubt);
    }
    let mut strays = evidence.strays.iter();
    if let Some(stray) = strays.rfind(|it| evidence.is_unannounced && wanted.may_own(it)) {
        let stray = stray.sentence();
        let reason = format!("It was never announced, and {stray} may have been its write.");
        return StepResult::CannotTell.because(reason);
    }
    match evidence.claim {
        Some(true) => StepResult::Claimed.because(format!(
            "The client says that it passed, but the wire shows {missing}."
        )),
        Some(false) => StepResult::Failed.because(format!(
            "The client says that it failed, and the wire shows {missing}."
        )),
        None => (evidence.if_untried).because(format!("The wire shows {missing}.")),
    }
}
