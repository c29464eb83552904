//! Takes credentials out of whatever is stored, shown or sent in a notification. Pure.

use std::borrow::Cow;

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::inspect::Field;

pub(crate) const MASK: &str = "[redacted]";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub name: String,
    pub value: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

pub(crate) fn target(target: &str) -> Cow<'_, str> {
    match target.split_once('?') {
        Some((path, _)) => format!("{path}?{MASK}").into(),
        None => target.into(),
    }
}

pub(crate) fn path(path: &str) -> Cow<'_, str> {
    target(path)
}

pub(crate) fn url(url: &str) -> Cow<'_, str> {
    target(url)
}

pub(crate) fn text(_text: &str) -> Cow<'_, str> {
    MASK.into()
}

pub(crate) fn field_value<'a>(field: &'a Field, _among: &[Field]) -> Cow<'a, str> {
    text(&field.value)
}

pub(crate) fn fields(fields: &[Field], _most: usize, _longest: usize) -> (Vec<Shown>, usize) {
    (Vec::new(), fields.len())
}

pub(crate) fn headers(_headers: &HeaderMap) -> Vec<Shown> {
    Vec::new()
}
