//! A parsed HTML document, in a flat list so that order and containment are comparisons.

use std::collections::HashMap;
use std::iter::successors;
use std::time::Instant;

use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink, Node};

use super::text::tidy;

/// The parser is checked against the limits after each piece of this size.
const PIECE_BYTES: usize = 256;
const MAX_NODES_AND_ATTRIBUTES: usize = 250_000;
const MAX_DEPTH: usize = 256;
const MAX_ATTRIBUTES: usize = 100;
/// How much of an element is read for its text.
const MAX_TEXT_NODES: usize = 400;
const MAX_TEXT_BYTES: usize = 2000;

const NOT_TEXT: &[&str] = &[
    "script", "style", "svg", "template", "noscript", "select", "textarea",
];
const INLINE: &[&str] = &[
    "a", "b", "bdi", "code", "em", "i", "mark", "q", "span", "strong", "u",
];

pub(super) struct Document {
    nodes: Vec<Entry>,
    ids: HashMap<String, usize>,
    /// Each `<label for>`, by the id that it names.
    labels: HashMap<String, usize>,
    /// Every walk ends here, whatever the page's shape makes it cost.
    deadline: Instant,
}

struct Entry {
    node: Node,
    parent: Option<usize>,
    /// The position after its last descendant.
    end: usize,
}

/// An element, or a piece of text.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    document: &'a Document,
    pub at: usize,
}

impl Document {
    /// Reads as much of `html` as the limits allow.
    pub fn parse(html: &str, deadline: Instant) -> Self {
        let tree = parse_within_limits(html, deadline).tree;
        let mut document = Self {
            nodes: Vec::new(),
            ids: HashMap::new(),
            labels: HashMap::new(),
            deadline,
        };
        let mut open = Vec::new();
        for node in tree.root().descendants() {
            let at = document.nodes.len();
            let parent = node.parent().map(|parent| parent.id());
            while let Some((_, closed)) = open.pop_if(|(id, _)| Some(*id) != parent) {
                let closed: &mut Entry = &mut document.nodes[closed];
                closed.end = at;
            }
            if let Node::Element(element) = node.value() {
                if let Some(id) = element.attr("id") {
                    document.ids.entry(id.to_owned()).or_insert(at);
                }
                if let Some(id) = element.attr("for") {
                    document.labels.entry(id.to_owned()).or_insert(at);
                }
            }
            document.nodes.push(Entry {
                node: node.value().clone(),
                parent: open.last().map(|&(_, parent)| parent),
                end: at + 1,
            });
            open.push((node.id(), at));
        }
        for (_, at) in open {
            document.nodes[at].end = document.nodes.len();
        }
        document
    }

    pub fn root(&self) -> Element<'_> {
        self.get(0)
    }

    pub fn by_id(&self, id: &str) -> Option<Element<'_>> {
        self.ids.get(id).map(|&at| self.get(at))
    }

    pub fn title(&self) -> Option<String> {
        let mut titles = self.root().all(&["title"]);
        titles.find(|title| !title.is_in(&["svg"]))?.text()
    }

    fn get(&self, at: usize) -> Element<'_> {
        Element { document: self, at }
    }
}

/// The standard's algorithm is quadratic in depth and in attributes, and can copy open formatting
/// elements into every paragraph.
fn parse_within_limits(mut rest: &str, deadline: Instant) -> Html {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = html5ever::parse_document(sink, Default::default());
    let mut checked = 0;
    let mut size = 0;
    let mut is_within_limits = true;
    while is_within_limits && !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        rest = after;
        parser.process(piece.into());
        let html = parser.tokenizer.sink.sink.0.borrow();
        let count = html.tree.nodes().len();
        for node in html.tree.nodes().rev().take(count - checked) {
            let attributes = node.value().as_element().map_or(0, |it| it.attrs.len());
            size += 1 + attributes;
            is_within_limits &= attributes <= MAX_ATTRIBUTES;
        }
        checked = count;
        let newest = html.tree.nodes().next_back();
        is_within_limits &= newest.is_none_or(|node| node.ancestors().count() <= MAX_DEPTH)
            && size <= MAX_NODES_AND_ATTRIBUTES
            && Instant::now() < deadline;
    }
    parser.finish()
}

impl<'a> Element<'a> {
    fn entry(self) -> &'a Entry {
        &self.document.nodes[self.at]
    }

    pub fn document(self) -> &'a Document {
        self.document
    }

    /// Empty for text.
    pub fn tag(self) -> &'a str {
        self.entry().node.as_element().map_or("", |it| it.name())
    }

    pub fn is(self, tags: &[&str]) -> bool {
        tags.contains(&self.tag())
    }

    pub fn is_in(self, tags: &[&str]) -> bool {
        self.ancestors().any(|ancestor| ancestor.is(tags))
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let element = self.entry().node.as_element();
        element.into_iter().flat_map(|element| element.attrs())
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let found = self.attributes().find(|(other, _)| *other == name);
        found.map(|(_, value)| value)
    }

    pub fn has(self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    /// Whether its tag, role, id or one of its classes is, or ends with, one of `kinds`.
    pub fn is_kind(self, kinds: &[&str]) -> bool {
        let names = ["role", "id", "class"].map(|name| self.attribute(name).unwrap_or(""));
        let words = names.into_iter().flat_map(str::split_ascii_whitespace);
        let mut endings = words.take(32).filter_map(|it| it.rsplit(['-', '_']).next());
        self.is(kinds) || !self.is(&["html", "body"]) && endings.any(|it| kinds.contains(&it))
    }

    /// The number of nodes in it.
    pub fn size(self) -> usize {
        self.entry().end - self.at
    }

    pub fn contains(self, other: Self) -> bool {
        (self.at..self.entry().end).contains(&other.at)
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|at| self.document.get(at))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |element| element.parent())
    }

    /// The elements after it that have the same parent.
    pub fn later_siblings(self) -> impl Iterator<Item = Self> {
        let next = |element: &Self| {
            let at = element.entry().end;
            (at < element.parent()?.entry().end).then(|| element.document.get(at))
        };
        successors(next(&self), next).filter(|element| !element.tag().is_empty())
    }

    /// Everything before it in the document, nearest first.
    pub fn earlier(self) -> impl Iterator<Item = Self> {
        self.walk((0..self.at).rev())
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.walk(self.at + 1..self.entry().end)
    }

    pub fn all(self, tags: &'static [&'static str]) -> impl Iterator<Item = Self> {
        self.descendants().filter(move |element| element.is(tags))
    }

    fn walk(self, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = Self> {
        let document = self.document;
        positions
            .take_while(move |_| Instant::now() < document.deadline)
            .map(move |at| document.get(at))
    }

    /// The `<label for>` that names it.
    pub fn label(self) -> Option<Self> {
        let at = self.document.labels.get(self.attribute("id")?)?;
        Some(self.document.get(*at))
    }

    /// Empty unless it is a piece of text.
    pub fn own_text(self) -> &'a str {
        self.entry().node.as_text().map_or("", |text| &**text)
    }

    /// The words in it, on one line.
    pub fn text(self) -> Option<String> {
        self.text_without(|_| false)
    }

    pub fn text_without(self, is_left_out: impl Fn(Self) -> bool) -> Option<String> {
        let mut text = String::new();
        let mut resume = 0;
        for node in self.descendants().take(MAX_TEXT_NODES) {
            if node.at < resume {
                continue;
            }
            let is_element = !node.tag().is_empty();
            if is_element && (node.is(NOT_TEXT) || is_left_out(node)) {
                resume = node.entry().end;
            }
            if is_element && !node.is(INLINE) {
                text.push(' ');
            }
            let words = node.own_text();
            let room = MAX_TEXT_BYTES.saturating_sub(text.len());
            match words.trim_ascii() {
                "" if !words.is_empty() => text.push(' '),
                _ => text.push_str(&words[..words.floor_char_boundary(room)]),
            }
        }
        tidy(&text)
    }

    /// What a button or a link says, or else what its icon stands for.
    pub fn caption(self) -> Option<String> {
        let shown = match self.tag() {
            "input" => self.attribute("value").and_then(tidy),
            _ => self.text(),
        };
        let described = |element: Self| {
            let names = ["aria-label", "title", "alt", "data-tooltip-content"];
            names.iter().find_map(|it| tidy(element.attribute(it)?))
        };
        shown
            .filter(|text| text.contains(char::is_alphanumeric))
            .or_else(|| described(self))
            .or_else(|| self.descendants().take(8).find_map(described))
    }
}
