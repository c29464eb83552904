//! Turns operations into a verdict. Pure, apart from reading rule files.

mod tier;
mod verdict;

pub(crate) use tier::Tier;
pub(crate) use verdict::*;
