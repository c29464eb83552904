//! What `inspect` hands to `policy`.

use std::io::Read;
use std::sync::Arc;

use http::HeaderMap;

use super::{Code, Opaque, Origin};

/// The method of an operation that is a client's WebSocket message.
pub(crate) const MESSAGE_METHOD: &str = "WS";

/// A request as it would be sent.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub method: &'a str,
    pub origin: &'a Origin,
    /// The path and query, as the client spelled them.
    pub target: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a dyn Content,
}

/// A body that can be read more than once and need not fit in memory.
pub(crate) trait Content {
    fn size(&self) -> u64;
    fn reader(&self) -> Box<dyn Read + Send + '_>;
}

impl Content for bytes::Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn reader(&self) -> Box<dyn Read + Send + '_> {
        Box::new(&self[..])
    }
}

/// One thing that a request asks a site to do. A batch asks several.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    /// The method that a passing rule must name: the wire's, or what overrides it.
    pub method: String,
    /// Methods that some server might take instead. Only stopping rules fire on these.
    pub other_methods: Vec<String>,
    pub origin: Origin,
    /// The path as the client spelled it, without the query.
    pub path: String,
    /// Paths that some server might route by instead, such as `X-Original-URL`.
    pub other_paths: Vec<String>,
    /// Also holds, as shadow fields, whatever could be read of an unreadable body.
    pub query: Arc<[Field]>,
    pub headers: Arc<HeaderMap>,
    pub body: Body,
    /// The fields that it sets indirectly, as the steps of a JSON Patch do.
    pub patch: Option<Arc<Patch>>,
    /// What the protocol calls it, in parts joined by `:`, if it has a name beyond its URL.
    pub name: Option<String>,
    /// A request with several kinds of code has one operation for each.
    pub code: Option<Arc<Code>>,
    /// What an unreadable body is, unless it is malformed.
    pub opaque: Option<Arc<Opaque>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Empty,
    Fields(Arc<[Field]>),
    /// An image, an archive or the like: content with no fields.
    File,
    /// Content that may have fields which the gate cannot read, and why. Never quotes the content.
    Unreadable(String),
}

impl Body {
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Fields(fields) => fields,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    /// For people: `items[0].status`, `post[title]`.
    pub name: String,
    /// For rules: parts joined by `.`, with no list positions: `items.status`, `post.title`.
    pub key: String,
    pub value: String,
    /// Seen only under a second reading of the bytes, such as JSON sent as a form. It can fire a
    /// stopping rule or keep a passing one from matching, but never satisfies a passing rule and
    /// is never shown.
    pub shadow: bool,
    /// The name is the client's own text, from a query or a form, and each site decides what its
    /// dots and brackets mean. Otherwise they stand for the structure of a document such as JSON.
    pub in_form: bool,
}

/// The fields that a patch sets, as if they were sent directly. Rules match these, while people are
/// shown the body itself.
#[derive(Debug, Default)]
pub(crate) struct Patch {
    /// Set by steps that follow their standard exactly.
    pub fields: Vec<Field>,
    /// The body holds nothing but those steps, so rules may match `fields` in its place.
    pub is_whole_body: bool,
    /// Set by nonstandard steps that only some servers would apply. All are shadow fields.
    pub guesses: Vec<Field>,
    /// The keys that get a value from elsewhere in the record, which may be any value.
    pub copied: Vec<String>,
}

/// Why a request is refused whatever the rules say, such as a limit that it exceeds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Uninspectable(pub String);

pub(crate) type Inspection = Result<Vec<Operation>, Uninspectable>;

impl Operation {
    pub fn give_up_on_body(&mut self, why: &str, salvaged: &[Field]) {
        let shadows = salvaged.iter().map(|field| Field {
            shadow: true,
            ..field.clone()
        });
        self.query = self.query.iter().cloned().chain(shadows).collect();
        self.body = Body::Unreadable(why.to_owned());
    }

    /// Whether its query or body has fields. A body that cannot be read may have some.
    pub fn may_have_fields(&self) -> bool {
        !self.query.is_empty()
            || match &self.body {
                Body::Fields(fields) => !fields.is_empty(),
                body => !matches!(body, Body::Empty),
            }
    }
}
