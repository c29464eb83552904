//! Takes credentials out of whatever is stored, shown or sent in a notification. Pure.
//!
//! A secret is known by its name (`names`), a label beside it (`labels`), its shape (`shapes`) or
//! its place (`paths`, `urls`, `connections`, `graphql`).

mod connections;
mod edits;
mod free_text;
mod graphql;
mod headers;
mod labels;
mod names;
mod pairs;
mod paths;
mod preview;
mod shapes;
mod test_name;
#[cfg(test)]
mod tests;
mod urls;
mod values;

pub(crate) use free_text::text;
pub(crate) use headers::headers;
pub(crate) use paths::path;
pub(crate) use preview::{fields, fields_beside};
pub(crate) use test_name::test_name;
pub(crate) use urls::{target, url};
pub(crate) use values::field_value;

pub(crate) const MASK: &str = "[redacted]";
