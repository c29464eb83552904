//! How much the gate will read of one request.

use super::Uninspectable;

pub(super) const MIB: usize = 1024 * 1024;

/// Names, keys and values together, so that a long prefix counts once for each field under it.
pub(super) const MAX_FIELD_BYTES: usize = 32 * MIB;
pub(super) const MAX_FIELDS: usize = 100_000;
pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_DECOMPRESSED_BYTES: usize = 128 * MIB;
/// Brotli's largest standard window, and twice what HTTP allows zstd.
pub(super) const MAX_WINDOW_BYTES: usize = 16 * MIB;
/// A multipart body's preamble, or the headers of one part.
pub(super) const MAX_PART_HEAD_BYTES: usize = 64 * 1024;

/// What a request has used of its limits.
#[derive(Default)]
pub(super) struct Budget {
    fields: usize,
    bytes: usize,
}

impl Budget {
    pub fn spend_on_field(&mut self, bytes: usize) -> Result<(), Uninspectable> {
        self.fields += 1;
        self.bytes += bytes;
        if self.fields > MAX_FIELDS {
            return Err(past(format!("has more than {MAX_FIELDS} fields")));
        }
        check_size(self.bytes)
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), Uninspectable> {
    if bytes > MAX_FIELD_BYTES {
        let most = MAX_FIELD_BYTES / MIB;
        return Err(past(format!("has more than {most} MiB of field data")));
    }
    Ok(())
}

pub(super) fn check_depth(depth: usize) -> Result<(), Uninspectable> {
    if depth > MAX_DEPTH {
        return Err(past(format!("nests more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

pub(super) fn past(limit: String) -> Uninspectable {
    Uninspectable(format!("the request {limit}, which is the gate's limit"))
}
