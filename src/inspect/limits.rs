//! How much the gate will read of one request.

use crate::model::{Operation, Uninspectable};

pub(super) const MIB: usize = 1024 * 1024;

/// Names, keys and values together, so that a long prefix counts once for each field under it.
pub(super) const MAX_FIELD_BYTES: usize = 32 * MIB;
pub(super) const MAX_FIELDS: usize = 100_000;
const MAX_OPERATIONS: usize = 10_000;
/// Operations share fields, and the rules visit them again for each. This bounds that work.
const MAX_VISITS: usize = 5_000_000;
const MAX_VISITED_BYTES: usize = 8 * MAX_FIELD_BYTES;
pub(super) const MAX_GRAPHQL_BYTES: usize = MIB;
pub(super) const MAX_GRAPHQL_DEPTH: usize = 50;
pub(super) const MAX_XML_BYTES: usize = 8 * MIB;
/// The SQL of one request, and the distinct values that it may be spread over.
pub(super) const MAX_SQL_BYTES: usize = 256 * 1024;
pub(super) const MAX_SQL_TEXTS: usize = 256;
/// One statement, for it to count as parsed.
pub(super) const MAX_SQL_TOKENS: usize = 5_000;
/// The parser recurses with large frames.
pub(super) const MAX_SQL_DEPTH: usize = 20;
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
    operations: usize,
    visits: usize,
    visited_bytes: usize,
}

impl Budget {
    pub fn count_operation(
        &mut self,
        operation: &Operation,
        name_bytes: usize,
    ) -> Result<(), Uninspectable> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(exceeded(format!(
                "takes more than {MAX_OPERATIONS} steps to split into operations"
            )));
        }
        for field in operation.query_and_body() {
            self.count_visit(field.name.len() + field.value.len())?;
        }
        self.count_field(name_bytes + operation.path.len())
    }

    /// Counts one more visit to data that has been read already.
    pub fn count_visit(&mut self, bytes: usize) -> Result<(), Uninspectable> {
        self.visits += 1;
        self.visited_bytes += bytes;
        if self.visits > MAX_VISITS || self.visited_bytes > MAX_VISITED_BYTES {
            return Err(exceeded(format!(
                "repeats more than {MAX_VISITS} fields or {} MiB over its operations",
                MAX_VISITED_BYTES / MIB
            )));
        }
        Ok(())
    }

    pub fn count_field(&mut self, bytes: usize) -> Result<(), Uninspectable> {
        self.fields += 1;
        self.bytes += bytes;
        if self.fields > MAX_FIELDS {
            return Err(exceeded(format!("has more than {MAX_FIELDS} fields")));
        }
        check_size(self.bytes)
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), Uninspectable> {
    if bytes > MAX_FIELD_BYTES {
        let most = MAX_FIELD_BYTES / MIB;
        return Err(exceeded(format!("has more than {most} MiB of field data")));
    }
    Ok(())
}

pub(super) fn check_depth(depth: usize) -> Result<(), Uninspectable> {
    if depth > MAX_DEPTH {
        return Err(exceeded(format!("nests more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

pub(super) fn exceeded(limit: String) -> Uninspectable {
    Uninspectable(format!("the request {limit}, which is the gate's limit"))
}
