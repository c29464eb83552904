//! A kept answer, and reading it when it is needed.

use std::cell::{Cell, LazyCell, OnceCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use percent_encoding::percent_decode_str;
use regex::regex;
use serde_json::Value;
use url::Url;

use super::address::Address;
use super::dom::Document;
use super::text::string_literals;
use crate::inspect;
use crate::model::{Field, Origin, Request};

/// These count bytes after decompression.
const MAX_PAGE_BYTES: usize = 2 << 20;
const MAX_SEARCHED_BYTES: usize = 16 << 20;
const MAX_PARSED_BYTES: usize = 4 << 20;
/// For shapes that the limits on size do not make cheap.
const MAX_TIME: Duration = Duration::from_secs(10);

/// An answer as the site sent it.
pub(crate) struct Page {
    /// Absolute, with its query.
    pub url: String,
    pub is_get: bool,
    /// `Content-Type` and `Content-Encoding` are read.
    pub headers: HeaderMap,
    /// It may be compressed, cut short or empty.
    pub body: Bytes,
    /// The request's fields, if it was a write. Forms that were served before it are out of date.
    pub written: Option<Arc<[Field]>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Html,
    Json,
    Script,
}

/// Whether an answer with these headers is HTML or JSON.
pub(crate) fn is_readable(headers: &HeaderMap) -> bool {
    matches!(format(headers), Some(Format::Html | Format::Json))
}

fn content_type(headers: &HeaderMap) -> &str {
    let value = headers.get(CONTENT_TYPE);
    value.and_then(|value| value.to_str().ok()).unwrap_or("")
}

fn format(headers: &HeaderMap) -> Option<Format> {
    let media = content_type(headers).split(';').next()?.trim();
    let media = media.to_ascii_lowercase();
    if media.ends_with("html") || media.ends_with("xhtml+xml") {
        Some(Format::Html)
    } else if media.ends_with("json") && !media.ends_with("ndjson") {
        Some(Format::Json)
    } else {
        media.ends_with("javascript").then_some(Format::Script)
    }
}

/// What reading pages for one request may still cost.
pub(super) struct Budget {
    searched: Cell<usize>,
    parsed: Cell<usize>,
    deadline: Instant,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            searched: Cell::new(MAX_SEARCHED_BYTES),
            parsed: Cell::new(MAX_PARSED_BYTES),
            deadline: Instant::now() + MAX_TIME,
        }
    }

    pub fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn may_parse(&self, text: &str) -> bool {
        let left = self.parsed.get().checked_sub(text.len());
        left.inspect(|&left| self.parsed.set(left)).is_some() && !self.is_overdue()
    }
}

/// A page that is decoded and parsed on first use.
pub(super) struct Source<'a> {
    pub page: &'a Page,
    pub url: Url,
    pub address: Address,
    origin: &'a Origin,
    budget: &'a Budget,
    /// A form in it may be one that the client wrote and the site repeats.
    pub may_repeat_form: bool,
    text: OnceCell<String>,
    json: OnceCell<Option<Value>>,
    document: OnceCell<Option<Document>>,
    base: OnceCell<Option<Url>>,
}

impl<'a> Source<'a> {
    /// The pages of one origin, in their order. Another site's page says nothing of this one.
    pub fn all(pages: &'a [Arc<Page>], origin: &'a Origin, budget: &'a Budget) -> Vec<Self> {
        let site = LazyCell::new(|| Url::parse(&origin.to_string()).ok().map(|url| url.origin()));
        let mut written = pages
            .iter()
            .filter_map(|it| it.written.as_deref())
            .flatten();
        let wrote_form = written.any(|field| has_form_tag(&field.value));
        let source = |page: &'a Arc<Page>| {
            let url = Url::parse(&page.url).ok()?;
            // A site escapes stored text in its HTML, but not in its JSON.
            let may_repeat_form = wrote_form && format(&page.headers) != Some(Format::Html)
                || has_form_tag(&percent_decode_str(&page.url).decode_utf8_lossy());
            (Some(url.origin()) == *site).then(|| Self {
                page,
                address: Address::of(&url),
                url,
                origin,
                budget,
                may_repeat_form,
                text: OnceCell::new(),
                json: OnceCell::new(),
                document: OnceCell::new(),
                base: OnceCell::new(),
            })
        };
        pages.iter().filter_map(source).collect()
    }

    /// A quick test that spares parsing. Only letters and digits are sure to be spelled plainly.
    pub fn may_mention(&self, value: &str) -> bool {
        let runs = value.split(|character: char| !character.is_ascii_alphanumeric());
        let longest = runs.max_by_key(|run| run.len()).unwrap_or("");
        !self.budget.is_overdue()
            && memchr::memmem::find(self.text().as_bytes(), longest.as_bytes()).is_some()
    }

    fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let Page { headers, body, .. } = self.page;
            let searched = &self.budget.searched;
            let limit = searched.get().min(MAX_PAGE_BYTES);
            if limit == 0 || format(headers).is_none() {
                return String::new();
            }
            let response = Request {
                method: "GET",
                origin: self.origin,
                target: "/",
                headers,
                body,
            };
            let data = inspect::response_body(response, limit as u64);
            searched.set(searched.get() - data.len());
            let start = String::from_utf8_lossy(&data[..data.len().min(1024)]);
            let declared = charset(content_type(headers)).or_else(|| match format(headers) {
                Some(Format::Html) => charset(&start),
                _ => None,
            });
            declared.unwrap_or(UTF_8).decode(&data).0.into_owned()
        })
    }

    pub fn json(&self) -> Option<&Value> {
        let parse = || {
            let is_json = format(&self.page.headers) == Some(Format::Json);
            (is_json && self.budget.may_parse(self.text())).then_some(())?;
            inspect::parse_json(self.text().as_bytes()).ok()
        };
        self.json.get_or_init(parse).as_ref()
    }

    /// The page itself, or the HTML in the strings of JSON or of a script.
    pub fn document(&self) -> Option<&Document> {
        let parse = || {
            let html: String = match format(&self.page.headers)? {
                Format::Html => with_context(self.text()),
                Format::Json => strings(self.json()?).filter_map(fragment).collect(),
                Format::Script => (string_literals(self.text()))
                    .filter_map(|text| fragment(&text))
                    .collect(),
            };
            let is_wanted = !html.is_empty() && self.budget.may_parse(&html);
            is_wanted.then(|| Document::parse(&html, self.budget.deadline))
        };
        self.document.get_or_init(parse).as_ref()
    }

    /// Where a reference on this page leads, if that is on the same origin.
    pub fn resolve(&self, reference: &str) -> Option<Url> {
        if self.budget.is_overdue() {
            return None;
        }
        let base = self.base.get_or_init(|| {
            let base = self.document()?.root().all(&["base"]).next()?;
            self.url.join(base.attribute("href")?).ok()
        });
        let url = match reference.trim() {
            "" => self.url.clone(),
            reference => base.as_ref().unwrap_or(&self.url).join(reference).ok()?,
        };
        (url.origin() == self.url.origin()).then_some(url)
    }
}

fn has_form_tag(text: &str) -> bool {
    regex!(r"(?i-u)<(?:form|input|select|textarea|button)\b").is_match(text)
}

fn charset(declaration: &str) -> Option<&'static Encoding> {
    let declaration = declaration.to_ascii_lowercase();
    let (_, rest) = declaration.split_once("charset=")?;
    let mut labels = rest.split(['"', '\'', ';', ' ', '>', '/']);
    Encoding::for_label(labels.find(|label| !label.is_empty())?.as_bytes())
}

/// Every string in a JSON value.
pub(super) fn strings(json: &Value) -> impl Iterator<Item = &str> {
    let mut pending = vec![json];
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::String(text) => return Some(text.as_str()),
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(members) => pending.extend(members.values().rev()),
                _ => {}
            }
        }
    })
}

fn fragment(text: &str) -> Option<String> {
    let is_html = text.trim_start().starts_with('<') && text.contains("</");
    is_html.then(|| format!("<section>{}</section>", with_context(text)))
}

/// A parser drops the tags of a row that is not in a table.
fn with_context(html: &str) -> String {
    match html.trim_start().starts_with("<tr") {
        true => format!("<table>{html}</table>"),
        false => html.to_owned(),
    }
}
