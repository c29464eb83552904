//! Turns a request into its operations. Pure.

mod operation;

pub(crate) use operation::*;
