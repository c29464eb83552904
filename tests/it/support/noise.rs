//! Filler for big bodies.

use bytes::Bytes;

/// Bytes with a long prime period, so that a lost, repeated or misplaced chunk shows.
pub(crate) fn noise(length: usize) -> Bytes {
    const PERIOD: usize = 100_003;
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let states = std::iter::successors(Some(1), step).take(PERIOD);
    let block: Vec<u8> = states.map(|state| (state >> 24) as u8).collect();
    Bytes::from(block.repeat(length.div_ceil(PERIOD))).slice(..length)
}
