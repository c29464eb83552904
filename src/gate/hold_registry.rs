//! Which hold a request belongs to: as a copy, or as its waiting page coming back. Pure.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::digest::Fingerprint;
use crate::model::{HoldId, TaskId};

/// How long an answer waits for a copy or a waiting page to collect it.
pub(super) const KEPT: Duration = Duration::from_secs(5 * 60);
/// How long a waiting page has to load the held URL once it is told to.
const CALLED: Duration = Duration::from_secs(15);

pub(super) struct HoldRegistry<H> {
    holds: HashMap<HoldId, Slot<H>>,
    copies: HashMap<Fingerprint, HoldId>,
    called: HashMap<(TaskId, String), (HoldId, Instant)>,
}

struct Slot<H> {
    hold: H,
    fingerprint: Fingerprint,
    has_page: bool,
}

impl<H> Default for HoldRegistry<H> {
    fn default() -> Self {
        Self {
            holds: HashMap::new(),
            copies: HashMap::new(),
            called: HashMap::new(),
        }
    }
}

impl<H: Clone> HoldRegistry<H> {
    /// The hold that this request is a copy of, if any, and otherwise `hold`, now on the desk.
    pub fn arrive(&mut self, fingerprint: Fingerprint, navigation: bool, id: HoldId, hold: H) -> H {
        let id = self.copies.entry(fingerprint.clone()).or_insert(id).clone();
        let slot = self.holds.entry(id).or_insert(Slot {
            hold,
            fingerprint,
            has_page: false,
        });
        slot.has_page |= navigation;
        slot.hold.clone()
    }

    pub fn get(&self, id: &HoldId) -> Option<H> {
        self.holds.get(id).map(|slot| slot.hold.clone())
    }

    pub fn holds(&self) -> impl Iterator<Item = &H> {
        self.holds.values().map(|slot| &slot.hold)
    }

    /// The hold was refused, or its answer has reached someone. The next copy is a new hold.
    pub fn close(&mut self, id: &HoldId) {
        let Some(slot) = self.holds.get(id) else {
            return;
        };
        if self.copies.get(&slot.fingerprint) == Some(id) {
            self.copies.remove(&slot.fingerprint);
        }
        if !slot.has_page {
            self.holds.remove(id);
        }
    }

    /// For when `KEPT` has passed since the hold ended.
    pub fn forget(&mut self, id: &HoldId) {
        self.close(id);
        self.holds.remove(id);
        self.called.retain(|_, (called, _)| called != id);
    }

    /// The task's next navigation to `url` is to get this hold's answer. False while another page
    /// has its turn there: their navigations look alike, so each could get the other's answer.
    pub fn call(&mut self, task: TaskId, url: String, id: HoldId, now: Instant) -> bool {
        let place = (task, url);
        let taken = matches!(self.called.get(&place), Some((_, until)) if now < *until);
        if !taken {
            self.called.insert(place, (id, now + CALLED));
        }
        !taken
    }

    pub fn answer_call(&mut self, task: TaskId, url: String, now: Instant) -> Option<H> {
        let (id, until) = self.called.remove(&(task, url))?;
        self.get(&id).filter(|_| now < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrive(
        registry: &mut HoldRegistry<&'static str>,
        request: &str,
        navigation: bool,
        id: &'static str,
    ) -> &'static str {
        registry.arrive(Fingerprint(request.into()), navigation, id.into(), id)
    }

    #[test]
    fn copies_join_until_the_answer_reaches_someone() {
        let mut registry = HoldRegistry::default();
        assert_eq!(arrive(&mut registry, "publish", false, "a"), "a");
        assert_eq!(arrive(&mut registry, "publish", false, "b"), "a");
        assert_eq!(arrive(&mut registry, "delete", false, "c"), "c");
        registry.close(&"a".into());
        assert_eq!(registry.get(&"a".into()), None);
        assert_eq!(arrive(&mut registry, "publish", false, "d"), "d");
    }

    #[test]
    fn forgetting_an_old_hold_leaves_its_successor_alone() {
        let mut registry = HoldRegistry::default();
        arrive(&mut registry, "publish", true, "a");
        registry.close(&"a".into());
        assert_eq!(arrive(&mut registry, "publish", true, "b"), "b");
        registry.forget(&"a".into());
        assert_eq!(arrive(&mut registry, "publish", true, "c"), "b");
        registry.forget(&"b".into());
        assert!(registry.holds.is_empty() && registry.copies.is_empty());
    }

    #[test]
    fn pages_at_one_url_take_turns_and_a_closed_one_loses_its_turn() {
        let (mut registry, now) = (HoldRegistry::<()>::default(), Instant::now());
        let mut call = |id: &str, now| registry.call("t".into(), "/pay".into(), id.into(), now);
        assert!(call("a", now));
        assert!(!call("b", now));
        assert!(call("b", now + CALLED));
    }

    #[test]
    fn a_waiting_page_collects_once_in_time_and_for_its_own_task() {
        let (mut registry, now) = (HoldRegistry::default(), Instant::now());
        arrive(&mut registry, "publish", true, "a");
        registry.close(&"a".into());
        registry.call("t".into(), "/publish".into(), "a".into(), now);
        assert_eq!(
            registry.answer_call("other".into(), "/publish".into(), now),
            None
        );
        assert_eq!(
            registry.answer_call("t".into(), "/publish".into(), now),
            Some("a")
        );
        assert_eq!(
            registry.answer_call("t".into(), "/publish".into(), now),
            None
        );
        registry.call("t".into(), "/publish".into(), "a".into(), now);
        assert_eq!(
            registry.answer_call("t".into(), "/publish".into(), now + CALLED),
            None
        );
    }
}
