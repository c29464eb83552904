//! What a request holds besides fields: code for the site to run, or a body in another format.

use std::sync::Arc;

use strum::{IntoStaticStr, VariantArray};

use super::{Body, Field, Operation};

/// Code that a site would run.
#[derive(Debug)]
pub(crate) struct Code {
    pub kind: CodeKind,
    /// The name of the field that holds it, or words such as "the body".
    pub place: String,
    /// The request's SQL statements on one line, for a person. For a script, its text if no
    /// field shows it and the gate can find it.
    pub text: String,
}

/// The values of a rule's `code`. Those of SQL are also the names of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
pub(crate) enum CodeKind {
    #[strum(serialize = "none")]
    None,
    #[strum(serialize = "sql:select")]
    Select,
    /// Also `USE`, and the start and end of a transaction.
    #[strum(serialize = "sql:show")]
    Show,
    #[strum(serialize = "sql:insert")]
    Insert,
    /// A new table, view, index or database.
    #[strum(serialize = "sql:create")]
    Create,
    /// An `ALTER TABLE` that only adds.
    #[strum(serialize = "sql:add")]
    Add,
    /// It does not parse, or it calls a function that is not known to be harmless.
    #[strum(serialize = "sql:unknown")]
    Unknown,
    /// A shell line, a notebook cell or a terminal's input.
    #[strum(serialize = "script")]
    Script,
    #[strum(serialize = "sql:update")]
    Update,
    #[strum(serialize = "sql:delete")]
    Delete,
    #[strum(serialize = "sql:truncate")]
    Truncate,
    #[strum(serialize = "sql:drop")]
    Drop,
    #[strum(serialize = "sql:alter")]
    Alter,
    #[strum(serialize = "sql:grant")]
    Grant,
    #[strum(serialize = "sql:call")]
    Call,
    #[strum(serialize = "sql:export")]
    Export,
    #[strum(serialize = "sql:admin")]
    Admin,
    /// More than the gate reads, so it may be any of the others.
    #[strum(serialize = "sql:oversize")]
    Oversize,
}

impl CodeKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_read(self) -> bool {
        matches!(self, Self::Select | Self::Show)
    }

    /// Whether one example of this kind says enough about the others to let them pass.
    pub fn is_teachable(self) -> bool {
        self < Self::Unknown
    }
}

/// The values of a rule's `body`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum BodyFormat {
    /// JSON, a form, or no body.
    Fields,
    Xml,
    Text,
    Binary,
    File,
}

impl BodyFormat {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A body that has no fields for rules because of its format, and not because it is malformed.
#[derive(Debug)]
pub(crate) struct Opaque {
    pub format: BodyFormat,
    /// The elements and attributes of XML. A passing rule sees them only if its `body` has `xml`.
    pub fields: Arc<[Field]>,
}

impl Operation {
    pub fn code_kind(&self) -> CodeKind {
        self.code.as_ref().map_or(CodeKind::None, |code| code.kind)
    }

    /// The same operation with the elements and attributes of its XML as its fields.
    pub fn with_xml_as_fields(&self) -> Option<Self> {
        let opaque = self.opaque.as_ref()?;
        (opaque.format == BodyFormat::Xml).then(|| Self {
            body: Body::Fields(Arc::clone(&opaque.fields)),
            opaque: None,
            ..self.clone()
        })
    }

    /// None if the body is malformed.
    pub fn body_format(&self) -> Option<BodyFormat> {
        match self.body {
            Body::Empty | Body::Fields(_) => Some(BodyFormat::Fields),
            Body::File => Some(BodyFormat::File),
            Body::Unreadable(_) => self.opaque.as_ref().map(|opaque| opaque.format),
        }
    }
}
