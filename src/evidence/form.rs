//! A form's fields, and the values that a browser would send if nobody touched them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::dom::{Document, Element};
use super::sent::{embedded_json, flatten, key};
use super::text::tidy;
use crate::model::FieldKind;

const MAX_FIELDS: usize = 5000;
const CONTROLS: &[&str] = &["input", "select", "textarea", "button"];

/// Everything that was served under one key: a field, a group of boxes, or a box with its hidden
/// twin.
#[derive(Clone)]
pub(super) struct Input<'a> {
    pub key: String,
    pub name: String,
    pub kind: FieldKind,
    pub values: Vec<String>,
    /// The visible ones. A hidden field and a JSON member have none.
    pub elements: Vec<Element<'a>>,
}

#[derive(Clone, Default)]
pub(super) struct Inputs<'a> {
    pub list: Vec<Input<'a>>,
    positions: HashMap<String, usize>,
}

/// Each form, with the fields and buttons that belong to it.
pub(super) fn forms(document: &Document) -> Vec<(Element<'_>, Vec<Element<'_>>)> {
    let mut forms = BTreeMap::new();
    // The parser leaves a form empty if it opens between the rows of a table.
    let mut emptied: Option<Element> = None;
    for element in document.root().descendants() {
        if element.is(&["form"]) {
            forms.entry(element.at).or_insert((element, Vec::new()));
            emptied = Some(element).filter(|form| form.size() == 1);
        } else if element.is(CONTROLS) {
            let around = |form: &Element| form.parent().is_some_and(|it| it.contains(element));
            let owner = match element.attribute("form") {
                Some(id) => document.by_id(id),
                None => {
                    (element.ancestors().find(|it| it.is(&["form"]))).or(emptied.filter(around))
                }
            };
            if let Some(form) = owner {
                let (_, members) = forms.entry(form.at).or_insert((form, Vec::new()));
                members.push(element);
            }
        }
    }
    forms.into_values().collect()
}

pub(super) fn input_type(element: Element) -> String {
    let default = match element.tag() {
        "button" => "submit",
        tag => tag,
    };
    let given = element.attribute("type");
    given.unwrap_or(default).to_ascii_lowercase()
}

pub(super) fn is_submit(element: Element) -> bool {
    matches!(&*input_type(element), "submit" | "image")
}

impl<'a> Inputs<'a> {
    pub fn get(&self, key: &str) -> Option<&Input<'a>> {
        self.positions.get(key).map(|&at| &self.list[at])
    }

    /// Adds values that come with the control, such as the query of a form's action.
    pub fn add_fixed(&mut self, pairs: &[(String, String)]) {
        for (name, value) in pairs {
            self.add_value(name, FieldKind::Hidden, value, None);
        }
    }

    /// Adds the leaves of a JSON value.
    pub fn add_json(&mut self, name: &str, value: &Value, kind: FieldKind) {
        let mut leaves = Vec::new();
        flatten(name, value, &mut leaves);
        let in_form = name.contains(['.', '[']);
        for (name, value) in leaves {
            self.add(key(&name, in_form), &name, kind, vec![value], None);
        }
    }

    pub fn add_element(&mut self, element: Element<'a>) {
        let Some(name) = element.attribute("name").filter(|name| !name.is_empty()) else {
            return;
        };
        let value = element.attribute("value");
        let ticked = || {
            let value = element.has("checked").then(|| value.unwrap_or("on"));
            value.into_iter().map(str::to_owned).collect()
        };
        let (kind, values) = match &*input_type(element) {
            "button" | "reset" => return,
            "hidden" => return self.add_value(name, FieldKind::Hidden, value.unwrap_or(""), None),
            "submit" | "image" => (FieldKind::Submit, Vec::new()),
            "checkbox" => (FieldKind::Optional, ticked()),
            "radio" => (FieldKind::Choice, ticked()),
            "file" => (FieldKind::Optional, Vec::new()),
            "select" if element.has("multiple") => (FieldKind::Optional, selected(element)),
            "select" => (FieldKind::Choice, selected(element)),
            other => {
                let text: String = match other {
                    "textarea" => element.descendants().map(Element::own_text).collect(),
                    _ => value.unwrap_or("").to_owned(),
                };
                return self.add_value(name, FieldKind::Text, &text, Some(element));
            }
        };
        self.add(key(name, true), name, kind, values, Some(element));
    }

    fn add_value(&mut self, name: &str, kind: FieldKind, value: &str, at: Option<Element<'a>>) {
        match embedded_json(value) {
            Some(json) => self.add_json(name, &json, FieldKind::Hidden),
            None => self.add(key(name, true), name, kind, vec![value.to_owned()], at),
        }
    }

    fn add(
        &mut self,
        key: String,
        name: &str,
        kind: FieldKind,
        values: Vec<String>,
        element: Option<Element<'a>>,
    ) {
        if self.list.len() >= MAX_FIELDS {
            return;
        }
        let at = *self.positions.entry(key.clone()).or_insert(self.list.len());
        if at == self.list.len() {
            self.list.push(Input {
                key,
                name: name.to_owned(),
                kind,
                values: Vec::new(),
                elements: Vec::new(),
            });
        }
        let input = &mut self.list[at];
        if input.kind == FieldKind::Hidden {
            input.kind = kind;
        }
        input.values.extend(values);
        input.elements.extend(element);
    }
}

fn option_value(option: Element) -> String {
    match option.attribute("value") {
        Some(value) => value.to_owned(),
        None => option.text().unwrap_or_default(),
    }
}

fn selected(select: Element) -> Vec<String> {
    let marked = select.all(&["option"]).filter(|it| it.has("selected"));
    if select.has("multiple") {
        return marked.map(option_value).collect();
    }
    let first = || select.all(&["option"]).find(|it| !it.has("disabled"));
    let chosen = marked.last().or_else(first);
    chosen.into_iter().map(option_value).collect()
}

impl<'a> Input<'a> {
    pub fn is_visible(&self) -> bool {
        !matches!(self.kind, FieldKind::Hidden | FieldKind::Submit)
    }

    pub fn has_type(&self, wanted: &str) -> bool {
        self.elements.iter().any(|it| input_type(*it) == wanted)
    }

    pub fn is_disabled(&self) -> bool {
        let is_off = |element: &Element| {
            let mut groups = element.ancestors().filter(|it| it.is(&["fieldset"]));
            element.has("disabled") || groups.any(|group| group.has("disabled"))
        };
        !self.elements.is_empty() && self.elements.iter().all(is_off)
    }

    /// Whether a browser sends it whatever the person does.
    pub fn is_always_sent(&self) -> bool {
        let is_optional = matches!(self.kind, FieldKind::Optional | FieldKind::Submit);
        !is_optional && !self.values.is_empty() && !self.is_disabled()
    }

    /// The checkbox, if it is a single one that stands for yes or no.
    pub fn switch(&self) -> Option<Element<'a>> {
        match self.elements[..] {
            [only] if input_type(only) == "checkbox" => Some(only),
            _ => None,
        }
    }

    /// The box, radio button or option that sends `value`.
    pub fn choice(&self, value: &str) -> Option<Element<'a>> {
        self.elements.iter().find_map(|&it| match &*input_type(it) {
            "select" => it.all(&["option"]).find(|it| option_value(*it) == value),
            "checkbox" | "radio" => (it.attribute("value").unwrap_or("on") == value).then_some(it),
            _ => None,
        })
    }

    pub fn choice_text(&self, value: &str) -> Option<String> {
        let choice = self.choice(value)?;
        match choice.tag() {
            "option" => choice.text(),
            _ => own_label(choice),
        }
    }

    pub fn label(&self) -> Option<String> {
        let first = *self.elements.first()?;
        let is_group =
            self.switch().is_none() && (self.has_type("radio") || self.elements.len() > 1);
        let label = match is_group {
            true => self.group_label(first),
            false => own_label(first)
                .or_else(|| label_beside(first))
                .or_else(|| self.group_label(first)),
        };
        tidy(label?.trim_end_matches([':', '：', '*', ' ']))
    }

    /// The legend of a fieldset that holds this group and nothing else.
    fn group_label(&self, first: Element) -> Option<String> {
        let group = first.ancestors().find(|it| it.is(&["fieldset"]))?;
        let mut names = group.all(CONTROLS).filter_map(|it| it.attribute("name"));
        names.all(|name| name == self.name).then_some(())?;
        group.all(&["legend"]).next()?.text()
    }
}

fn own_label(element: Element) -> Option<String> {
    let around = || element.ancestors().take(4).find(|it| it.is(&["label"]));
    let named = || (element.document()).by_id(element.attribute("aria-labelledby")?);
    let label = element.label().or_else(around).or_else(named);
    // A link in a label is often help, such as "Forgot your password?".
    let text = label.and_then(|it| {
        it.text_without(|part| part.is(&["a"]))
            .or_else(|| it.text())
    });
    text.or_else(|| tidy(element.attribute("aria-label")?))
}

/// A label or a row's first cell, in a small wrapper that has no other field.
fn label_beside(element: Element) -> Option<String> {
    let is_alone = |wrapper: &Element| {
        let mut fields = wrapper.all(CONTROLS);
        !fields.any(|it| it.at != element.at && input_type(it) != "hidden")
    };
    let mut wrappers = element.ancestors().take(3).take_while(is_alone);
    let label = wrappers.find_map(|wrapper| {
        let mut labels = match wrapper.tag() {
            "tr" => wrapper.all(&["th", "td"]),
            _ => wrapper.all(&["label"]),
        };
        labels.find(|label| !label.contains(element))?.text()
    });
    label.or_else(|| tidy(element.attribute("placeholder")?))
}
