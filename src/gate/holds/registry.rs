//! Finds the hold that a request belongs to, as a duplicate or as its waiting page's reload. No I/O.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::gate::judge::Fingerprint;
use crate::model::{HoldId, TaskId};

/// How long a result is kept for a duplicate or a waiting page to collect.
pub(super) const KEEP_RESULT_FOR: Duration = Duration::from_secs(5 * 60);
/// How long a waiting page has to load the held URL once it is told to.
const RESERVATION_TIME: Duration = Duration::from_secs(15);

pub(super) struct HoldRegistry<H> {
    holds: HashMap<HoldId, Slot<H>>,
    /// The holds that an identical request would join.
    open: HashMap<Fingerprint, HoldId>,
    /// By task and URL: the hold whose page is about to load that URL, and its deadline.
    reserved: HashMap<(TaskId, String), (HoldId, Instant)>,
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
            open: HashMap::new(),
            reserved: HashMap::new(),
        }
    }
}

impl<H: Clone> HoldRegistry<H> {
    /// Returns the open hold with this fingerprint, or else adds and returns `hold`.
    pub fn join_or_add(
        &mut self,
        fingerprint: Fingerprint,
        navigation: bool,
        id: HoldId,
        hold: H,
    ) -> H {
        let id = self.open.entry(fingerprint.clone()).or_insert(id).clone();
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

    /// From now on an identical request is a new hold.
    pub fn close(&mut self, id: &HoldId) {
        let Some(slot) = self.holds.get(id) else {
            return;
        };
        if self.open.get(&slot.fingerprint) == Some(id) {
            self.open.remove(&slot.fingerprint);
        }
        if !slot.has_page {
            self.holds.remove(id);
        }
    }

    /// For when `KEEP_RESULT_FOR` has passed since the hold ended.
    pub fn forget(&mut self, id: &HoldId) {
        self.close(id);
        self.holds.remove(id);
        self.reserved.retain(|_, (reserved, _)| reserved != id);
    }

    /// Makes the task's next navigation to `url` get this hold's result. Fails while another page
    /// has reserved the URL: their navigations look alike, so each could get the other's result.
    pub fn reserve_url(&mut self, task: TaskId, url: String, id: HoldId, now: Instant) -> bool {
        let key = (task, url);
        let taken = matches!(self.reserved.get(&key), Some((_, until)) if now < *until);
        if !taken {
            self.reserved.insert(key, (id, now + RESERVATION_TIME));
        }
        !taken
    }

    pub fn take_reserved(&mut self, task: TaskId, url: String, now: Instant) -> Option<H> {
        let (id, until) = self.reserved.remove(&(task, url))?;
        self.get(&id).filter(|_| now < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join_or_add(
        registry: &mut HoldRegistry<&'static str>,
        request: &str,
        navigation: bool,
        id: &'static str,
    ) -> &'static str {
        registry.join_or_add(Fingerprint(request.into()), navigation, id.into(), id)
    }

    #[test]
    fn duplicates_join_until_the_answer_reaches_someone() {
        let mut registry = HoldRegistry::default();
        assert_eq!(join_or_add(&mut registry, "publish", false, "a"), "a");
        assert_eq!(join_or_add(&mut registry, "publish", false, "b"), "a");
        assert_eq!(join_or_add(&mut registry, "delete", false, "c"), "c");
        registry.close(&"a".into());
        assert_eq!(registry.get(&"a".into()), None);
        assert_eq!(join_or_add(&mut registry, "publish", false, "d"), "d");
    }

    #[test]
    fn forgetting_an_old_hold_leaves_its_successor_alone() {
        let mut registry = HoldRegistry::default();
        join_or_add(&mut registry, "publish", true, "a");
        registry.close(&"a".into());
        assert_eq!(join_or_add(&mut registry, "publish", true, "b"), "b");
        registry.forget(&"a".into());
        assert_eq!(join_or_add(&mut registry, "publish", true, "c"), "b");
        registry.forget(&"b".into());
        assert!(registry.holds.is_empty() && registry.open.is_empty());
    }

    #[test]
    fn pages_at_one_url_take_turns_and_a_closed_one_loses_its_turn() {
        let mut registry = HoldRegistry::<()>::default();
        let now = Instant::now();
        let mut reserve_url =
            |id: &str, now| registry.reserve_url("t".into(), "/pay".into(), id.into(), now);
        assert!(reserve_url("a", now));
        assert!(!reserve_url("b", now));
        assert!(reserve_url("b", now + RESERVATION_TIME));
    }

    #[test]
    fn a_waiting_page_collects_once_in_time_and_for_its_own_task() {
        let mut registry = HoldRegistry::default();
        let now = Instant::now();
        join_or_add(&mut registry, "publish", true, "a");
        registry.close(&"a".into());
        registry.reserve_url("t".into(), "/publish".into(), "a".into(), now);
        for (task, expected) in [("other", None), ("t", Some("a")), ("t", None)] {
            let taken = registry.take_reserved(task.into(), "/publish".into(), now);
            assert_eq!(taken, expected);
        }
        registry.reserve_url("t".into(), "/publish".into(), "a".into(), now);
        let late = registry.take_reserved("t".into(), "/publish".into(), now + RESERVATION_TIME);
        assert_eq!(late, None);
    }
}
