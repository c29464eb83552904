//! The requests that a page's forms would post if nobody touched them.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use url::Position;

use super::dom::Element;
use super::form::{Inputs, forms, is_submit};
use super::page::{Budget, Page, Source};
use crate::inspect;
use crate::model::{Operation, Origin, Request};

const MAX_SUBMISSIONS: usize = 500;

/// One for each button of each form that posts to the page's own origin.
pub(crate) fn submissions(page: Page, origin: &Origin) -> Vec<Operation> {
    let pages = [Arc::new(page)];
    let budget = Budget::new();
    let sources = Source::all(&pages, origin, &budget);
    let Some(source) = sources.first() else {
        return Vec::new();
    };
    let form_type = HeaderValue::from_static("application/x-www-form-urlencoded");
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, form_type)]);
    let mut operations = Vec::new();
    for (form, members) in source.document().map(forms).unwrap_or_default() {
        let submitters = members.iter().copied().filter(|it| is_submit(*it));
        let mut buttons: Vec<_> = submitters.map(Some).collect();
        if buttons.is_empty() {
            buttons.push(None);
        }
        for button in buttons {
            let Some(url) = action(form, button).and_then(|action| source.resolve(action)) else {
                continue;
            };
            let request = Request {
                method: "POST",
                origin,
                target: &url[Position::BeforePath..Position::AfterQuery],
                headers: &headers,
                body: &body(&members, button),
            };
            operations.extend(inspect::request(request).unwrap_or_default());
            if operations.len() >= MAX_SUBMISSIONS {
                return operations;
            }
        }
    }
    operations
}

/// None for a form that only reads, such as a search.
fn action<'a>(form: Element<'a>, button: Option<Element<'a>>) -> Option<&'a str> {
    if let Some(scripted) = form.attribute("hx-post").or(form.attribute("hx-delete")) {
        return Some(scripted);
    }
    let method = form.attribute("method")?;
    let own = button.and_then(|button| button.attribute("formaction"));
    let action = own.or(form.attribute("action")).unwrap_or("");
    method.eq_ignore_ascii_case("post").then_some(action)
}

fn body(members: &[Element], button: Option<Element>) -> Bytes {
    let mut inputs = Inputs::default();
    for member in members {
        inputs.add_element(*member);
    }
    let mut body = form_urlencoded::Serializer::new(String::new());
    for input in &inputs.list {
        body.extend_pairs(input.values.iter().map(|value| (&input.name, value)));
    }
    if let Some(button) = button
        && let Some(name) = button.attribute("name")
    {
        body.append_pair(name, button.attribute("value").unwrap_or(""));
    }
    body.finish().into()
}
