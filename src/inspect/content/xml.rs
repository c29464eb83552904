//! XML: the call that it names, and its elements and attributes as fields.

use std::collections::BTreeSet;
use std::sync::Arc;

use xmlparser::{ElementEnd, Reference, Stream, Token, Tokenizer};

use crate::inspect::fields::{Fields, is_among};
use crate::inspect::limits::{Budget, MAX_DEPTH, MAX_XML_BYTES};
use crate::model::Field;

const ENCODINGS: [&str; 3] = ["utf-8", "us-ascii", "iso-8859-1"];
/// XML-RPC wraps each value in these, which would hide the value from its member's name.
const RPC_WRAPPERS: [&str; 9] = [
    "value", "struct", "array", "data", "string", "boolean", "int", "i4", "double",
];

pub(super) struct Document {
    /// `xml:ROOT`, or one `soap:OPERATION` or `xmlrpc:METHOD` for each call.
    pub calls: Vec<String>,
    pub fields: Arc<[Field]>,
}

struct Element<'a> {
    /// Without its namespace prefix.
    tag: &'a str,
    /// Its part of a field's name. Empty if it adds none.
    label: String,
    text: String,
    has_children: bool,
}

struct Reader<'a> {
    root: &'a str,
    open: Vec<Element<'a>>,
    calls: BTreeSet<String>,
    fields: Fields<'a>,
}

/// None if it is malformed or past the limits, or has a DTD, whose entities could hide anything.
pub(super) fn read(data: &[u8]) -> Option<Document> {
    if data.len() > MAX_XML_BYTES {
        return None;
    }
    let mut budget = Budget::default();
    let mut reader = Reader {
        root: "",
        open: Vec::new(),
        calls: BTreeSet::new(),
        fields: Fields::new(&mut budget),
    };
    for token in Tokenizer::from(str::from_utf8(data).ok()?.trim_start()) {
        reader.take(token.ok()?)?;
    }
    if reader.root.is_empty() || !reader.open.is_empty() {
        return None;
    }
    if reader.calls.is_empty() {
        reader.calls.insert(format!("xml:{}", reader.root));
    }
    Some(Document {
        calls: reader.calls.into_iter().collect(),
        fields: reader.fields.finish(),
    })
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: Token<'a>) -> Option<()> {
        match token {
            Token::Declaration { encoding, .. } => encoding
                .is_none_or(|name| is_among(name.as_str(), &ENCODINGS))
                .then_some(())?,
            Token::ElementStart { local, .. } => self.start(local.as_str())?,
            Token::Attribute {
                prefix,
                local,
                value,
                ..
            } => {
                if prefix.as_str() != "xmlns" && local.as_str() != "xmlns" {
                    let name = format!("{}.{}", self.name(), local.as_str());
                    self.fields
                        .add(
                            name.trim_start_matches('.'),
                            &unescape(value.as_str())?,
                            false,
                        )
                        .ok()?;
                }
            }
            Token::ElementEnd { end, .. } => match end {
                ElementEnd::Open => {}
                ElementEnd::Close(_, tag) if self.open.last()?.tag != tag.as_str() => return None,
                ElementEnd::Close(..) | ElementEnd::Empty => self.end()?,
            },
            Token::Text { text } => self.open.last_mut()?.text += &unescape(text.as_str())?,
            Token::Cdata { text, .. } => self.open.last_mut()?.text += text.as_str(),
            Token::Comment { .. } | Token::ProcessingInstruction { .. } => {}
            _ => return None,
        }
        Some(())
    }

    fn start(&mut self, tag: &'a str) -> Option<()> {
        // What names the call is no part of a field's name, so `<a><action>` is the key `action`.
        let mut is_wrapper = self.is_rpc() && RPC_WRAPPERS.contains(&tag);
        match &self.open[..] {
            [] => {
                self.root = tag;
                is_wrapper = true;
            }
            [root] if root.tag == "Envelope" => is_wrapper = true,
            [root, parent] if root.tag == "Envelope" && parent.tag == "Body" => {
                self.calls.insert(format!("soap:{tag}"));
                is_wrapper = true;
            }
            open if open.len() >= MAX_DEPTH => return None,
            _ => {}
        }
        let label = match is_wrapper {
            true => String::new(),
            false => tag.to_owned(),
        };
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
        }
        self.open.push(Element {
            tag,
            label,
            text: String::new(),
            has_children: false,
        });
        Some(())
    }

    fn end(&mut self) -> Option<()> {
        let name = self.name();
        let element = self.open.pop()?;
        let text = element.text.trim();
        if self.is_rpc() && element.tag == "name" {
            self.open.last_mut()?.label = text.to_owned();
            return Some(());
        }
        // `system.multicall` names its calls in members.
        if self.is_rpc() && name.ends_with("methodName") && !text.is_empty() {
            self.calls.insert(format!("xmlrpc:{text}"));
        }
        // An empty element such as `<purge/>` is a field. One that only holds others is not, but it
        // costs the work of its name too.
        if text.is_empty() && (element.has_children || element.label.is_empty()) {
            return self.fields.budget.count_field(name.len()).ok();
        }
        let name = if name.is_empty() { element.tag } else { &name };
        self.fields.add(name, text, false).ok()
    }

    fn is_rpc(&self) -> bool {
        self.root == "methodCall"
    }

    /// The name of the innermost open element as a field.
    fn name(&self) -> String {
        let labels = self.open.iter().map(|element| element.label.as_str());
        let labels: Vec<_> = labels.filter(|label| !label.is_empty()).collect();
        labels.join(".")
    }
}

fn unescape(text: &str) -> Option<String> {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('&') {
        plain.push_str(&rest[..at]);
        let mut stream = Stream::from(&rest[at..]);
        let Reference::Char(character) = stream.consume_reference().ok()? else {
            return None;
        };
        plain.push(character);
        rest = &rest[at + stream.pos()..];
    }
    Some(plain + rest)
}
