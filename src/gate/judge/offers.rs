//! Offers a built-in pack when the traffic shows its app.

use super::{Action, Judge};
use crate::gate::Notice;
use crate::model::{Inspection, Operation, RequestFacts};
use crate::rules::offer::Offer;

const MAX_OFFERS: usize = 64;

impl Judge {
    /// The offers made so far that the rules have not taken up.
    pub fn open_offers(&self) -> Vec<Offer> {
        let policy = self.policy();
        let mut offers = self.offers.lock().clone();
        offers.retain(|offer| !offer.is_taken(&policy));
        offers
    }

    /// Tells the operator once for each site, and the approver in each proposal for it. Of plain
    /// reads, only pages are looked at.
    pub(super) fn offer_pack<T>(
        &self,
        inspection: &Inspection,
        facts: &RequestFacts,
        action: &mut Action<T>,
    ) {
        if (facts.navigation || !facts.is_plain_read())
            && let Some(offer) = Offer::of(inspection)
        {
            self.announce_once(offer);
        }
        if let Action::Hold(_, card) = action
            && let Some(proposal) = &mut card.proposal
            && let Ok([Operation { origin, .. }, ..]) = inspection.as_deref()
            && let Some(offer) = self.open_offers().iter().find(|it| it.origin == *origin)
        {
            proposal.reason += &format!(" {offer}");
        }
    }

    fn announce_once(&self, offer: Offer) {
        let mut offers = self.offers.lock();
        if offers.len() >= MAX_OFFERS || offers.contains(&offer) {
            return;
        }
        if !offer.is_taken(&self.policy()) {
            self.notices.send(Notice::Rules(offer.to_string())).ok();
        }
        offers.push(offer);
    }
}
