//! The name of the test that a client says a request belongs to.

use std::sync::Arc;

use http::HeaderMap;
use percent_encoding::percent_decode;

use crate::model::{hash_secret, headers};

const MAX_BYTES: usize = 300;
const HASH_DIGITS: usize = 4;

/// The percent-encoded name in the request's label, as it is stored.
pub(crate) fn test_name(headers: &HeaderMap) -> Option<Arc<str>> {
    let label = headers.get(headers::TEST_LABEL)?;
    let name = percent_decode(label.as_bytes()).decode_utf8_lossy();
    if name.trim().is_empty() {
        return None;
    }
    // A secret is recognised only if it is whole, so the name is masked before it is cut.
    let masked = super::text(&name);
    let stored = &masked[..masked.floor_char_boundary(MAX_BYTES)];
    if stored == name {
        return Some(stored.into());
    }
    // Tests that differ only in what was masked or cut must not be blamed for each other.
    let hash = hash_secret(&name);
    Some(format!("{stored} #{}", &hash[..HASH_DIGITS]).into())
}
