//! Where an element's attributes say that it sends a request, and with which values.

use serde_json::Value;

use crate::evidence::dom::Element;
use crate::evidence::form::Inputs;
use crate::evidence::sent::embedded_json;
use crate::evidence::text::{last_word, string_literals};
use crate::model::FieldKind;

/// The last words of `data-` attributes that hold where a script sends its request.
const URL_WORDS: &[&str] = &["url", "href", "action", "path", "endpoint", "link", "uri"];
/// Words in the names of those that hold some other URL.
const OTHER_URLS: &[&str] = &[
    "redirect",
    "return",
    "back",
    "cancel",
    "success",
    "next",
    "clipboard",
    "copy",
    "help",
];

/// Where an element sends a request.
pub(in crate::evidence) struct Endpoint {
    pub reference: String,
    /// None if a script chooses it.
    pub method: Option<String>,
}

pub(super) fn htmx(element: Element) -> Option<Endpoint> {
    element.attributes().find_map(|(name, value)| {
        let method = name.trim_start_matches("data-").strip_prefix("hx-")?;
        matches!(method, "get" | "post" | "put" | "patch" | "delete").then(|| Endpoint {
            reference: value.to_owned(),
            method: Some(method.to_owned()),
        })
    })
}

/// Every URL that an element's attributes say it requests.
pub(in crate::evidence) fn endpoints(element: Element) -> Vec<Endpoint> {
    if let Some(endpoint) = htmx(element) {
        return vec![endpoint];
    }
    let stated = ["data-method", "data-turbo-method", "data-ajax-method"];
    let stated = stated.iter().find_map(|name| element.attribute(name));
    let stated = stated.or(element.has("data-post").then_some("post"));
    let mut endpoints = Vec::new();
    let mut add = |reference: &str, method: Option<&str>| {
        endpoints.push(Endpoint {
            reference: reference.to_owned(),
            method: stated.or(method).map(str::to_owned),
        });
    };
    for (name, value) in element.attributes() {
        match name {
            "href" if !value.is_empty() && !value.starts_with('#') => add(value, Some("GET")),
            "onclick" | "onchange" => (string_literals(value).filter(|text| is_url(text)))
                .take(8)
                .for_each(|url| add(&url, None)),
            "data-post" => {
                let json = embedded_json(value).unwrap_or_default();
                json["action"]
                    .as_str()
                    .into_iter()
                    .for_each(|it| add(it, None));
            }
            _ if name.starts_with("data-") && is_url(value) => {
                let is_other = OTHER_URLS.iter().any(|word| name.contains(word));
                if !is_other && URL_WORDS.contains(&&*last_word(name)) {
                    add(value, None);
                }
            }
            _ => {}
        }
    }
    endpoints
}

pub(in crate::evidence) fn is_url(text: &str) -> bool {
    text.contains(['/', '?']) && !text.contains(char::is_whitespace) && !text.starts_with('#')
}

/// Adds the values that an element's attributes tell a script to send.
pub(super) fn add_parameters(element: Element, inputs: &mut Inputs) {
    let names = ["hx-vals", "data-hx-vals", "data-post", "data-params"];
    for text in names.iter().filter_map(|name| element.attribute(name)) {
        match embedded_json(text) {
            Some(json) => {
                let values = json.get("data").filter(|it| it.is_object());
                let values: &Value = values.unwrap_or(&json);
                inputs.add_json("", values, FieldKind::Hidden);
            }
            None if text.contains('=') => {
                let pairs = form_urlencoded::parse(text.as_bytes()).into_owned();
                inputs.add_fixed(&pairs.collect::<Vec<_>>());
            }
            None => {}
        }
    }
}
