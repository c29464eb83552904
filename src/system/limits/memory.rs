//! Counts the memory that many connections take together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A count of the bytes that are in use, in all its shares together.
#[derive(Clone, Default)]
pub(crate) struct Budget(Arc<AtomicUsize>);

/// Bytes of a budget, which go back to it when this is dropped.
#[derive(Default)]
pub(crate) struct Share {
    budget: Option<Budget>,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn empty_share(&self) -> Share {
        Share {
            budget: Some(self.clone()),
            bytes: AtomicUsize::new(0),
        }
    }
}

impl Share {
    /// Grows to `bytes`, unless that would take the whole budget past `ceiling`.
    pub fn grow_to(&mut self, bytes: usize, ceiling: usize) -> bool {
        let current = self.bytes.get_mut();
        let more = bytes.saturating_sub(*current);
        let add = |used: usize| used.checked_add(more).filter(|used| *used <= ceiling);
        let granted = more == 0
            || (self.budget.as_ref())
                .is_some_and(|Budget(used)| used.try_update(Relaxed, Relaxed, add).is_ok());
        if granted {
            *current += more;
        }
        granted
    }

    pub fn release(&self) {
        if let (Some(Budget(used)), bytes @ 1..) = (&self.budget, self.bytes.swap(0, Relaxed)) {
            used.fetch_sub(bytes, Relaxed);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release();
    }
}
