//! Ranks a page's forms, buttons and links by how well they fit a request.

use std::collections::HashSet;

use super::endpoints::{Endpoint, add_parameters, endpoints, htmx};
use super::{Control, Fit};
use crate::evidence::Vocabulary;
use crate::evidence::address::{Address, is_id};
use crate::evidence::dom::Element;
use crate::evidence::form::{self, Input, Inputs, is_submit};
use crate::evidence::page::Source;
use crate::evidence::sent::{Sent, embedded_json, is_selection, is_selector, is_token, key};
use crate::evidence::text::last_word;
use crate::model::FieldKind;

/// The last words of hidden fields that say which record a form is for.
const IDENTIFIERS: &[&str] = &[
    "id", "ids", "pk", "uuid", "uid", "slug", "name", "username", "user", "target", "title",
    "table", "db",
];
/// How many equally good controls are checked against each other.
const MAX_TIES: usize = 16;

/// The controls on one page that fit best.
pub(in crate::evidence) fn best<'a>(
    source: &'a Source,
    sent: &Sent,
    words: &Vocabulary,
) -> Vec<Control<'a>> {
    let last = sent.segments.last().map_or("", String::as_str);
    let may_have = source.address.segments == sent.segments || source.may_mention(last);
    let Some(document) = may_have.then(|| source.document()).flatten() else {
        return Vec::new();
    };
    let search = Search {
        source,
        sent,
        words,
    };
    let forms = form::forms(document).into_iter();
    let submitted = forms.flat_map(|(form, members)| search.in_form(form, &members));
    let elements = document.root().descendants();
    let standalone = elements.filter_map(|element| search.standalone(element));
    let mut best: Vec<Control> = Vec::new();
    for control in submitted.chain(standalone) {
        let rank = |control: &Control| (control.fit.min(Fit::Altered), control.score);
        if best.first().is_some_and(|it| rank(it) < rank(&control)) {
            best.clear();
        }
        if best.len() < MAX_TIES && best.iter().all(|it| rank(it) == rank(&control)) {
            best.push(control);
        }
    }
    best
}

struct Search<'a, 'b> {
    source: &'a Source<'a>,
    sent: &'b Sent<'b>,
    words: &'b Vocabulary,
}

impl<'a> Search<'a, '_> {
    /// The query of `reference`, if it leads to the request's path with values that were sent.
    fn query_of(&self, reference: &str) -> Option<Vec<(String, String)>> {
        let address = Address::of(&self.source.resolve(reference)?);
        let was_sent = |(name, value): &(String, String)| {
            let key = key(name, true);
            is_token(&key) || self.sent.fields.has(&key, value) || embedded_json(value).is_some()
        };
        let fits = address.segments == self.sent.segments && address.query.iter().all(was_sent);
        fits.then_some(address.query)
    }

    fn in_form(&self, form: Element<'a>, members: &[Element<'a>]) -> Option<Control<'a>> {
        let overridden = members.iter().find_map(|member| {
            let is_override = member.attribute("name") == Some("_method") && !is_submit(*member);
            member.attribute("value").filter(|_| is_override)
        });
        let own = htmx(form).unwrap_or_else(|| Endpoint {
            reference: form.attribute("action").unwrap_or("").to_owned(),
            method: Some(form.attribute("method").unwrap_or("get").to_owned()),
        });
        let route = |button: Option<Element>| {
            let attribute = |name| button?.attribute(name);
            let scripted = button.and_then(htmx);
            let endpoint = scripted.as_ref().unwrap_or(&own);
            let by_value = attribute("value").filter(|_| attribute("name") == Some("_method"));
            let method = (by_value.or(overridden).filter(|_| scripted.is_none()))
                .or(attribute("formmethod"))
                .or(endpoint.method.as_deref())?;
            // Scripts send a form's fields with these methods too.
            let is_update = matches!(self.sent.method(), "PUT" | "PATCH");
            let fits = method.eq_ignore_ascii_case(self.sent.method())
                || is_update && method.eq_ignore_ascii_case("post");
            let reference = attribute("formaction").unwrap_or(&endpoint.reference);
            fits.then(|| self.query_of(reference))?
        };
        let is_button = |it: &Element| is_submit(*it) || it.is(&["button"]) && htmx(*it).is_some();
        let submitters = members.iter().copied().filter(is_button).take(200);
        let (named, unnamed): (Vec<_>, Vec<_>) = submitters
            .filter(|button| route(Some(*button)).is_some())
            .partition(|button| button.attribute("name").is_some_and(|it| !it.is_empty()));
        let pressed: Vec<_> = (named.into_iter().filter(|it| self.was_pressed(*it))).collect();
        let is_pressed = !pressed.is_empty();
        let buttons = if is_pressed {
            pressed
        } else {
            likely(unnamed, self.words)
        };

        let mut inputs = Inputs::default();
        let query = route(buttons.first().copied()).or_else(|| self.sent_by_field(members))?;
        inputs.add_fixed(&query);
        for element in buttons.first().into_iter().chain([&form]) {
            add_parameters(*element, &mut inputs);
        }
        for member in members {
            inputs.add_element(*member);
        }
        let says_what_it_does = is_pressed || (self.words.is_dangerous)(&self.sent.operation.path);
        let mut control = self.compare(Some(form), buttons, inputs, says_what_it_does)?;
        control.score += isize::from(is_pressed);
        Some(control)
    }

    /// The query of the URL to which a field sends its form when it changes, often to redraw it.
    fn sent_by_field(&self, members: &[Element]) -> Option<Vec<(String, String)>> {
        let mut fields = members
            .iter()
            .filter(|it| it.is(&["select", "textarea"]) || it.has("onchange"));
        fields.find_map(|field| self.requested_by(*field))
    }

    /// The query of an element's own URL, if that fits the request.
    fn requested_by(&self, element: Element) -> Option<Vec<(String, String)>> {
        endpoints(element).into_iter().find_map(|endpoint| {
            let query = self.query_of(&endpoint.reference)?;
            self.has_method(element, &endpoint).then_some(query)
        })
    }

    fn was_pressed(&self, button: Element) -> bool {
        let name = key(button.attribute("name").unwrap_or(""), true);
        let fields = &self.sent.fields;
        match button.attribute("value") {
            _ if fields.get(&format!("{name}.x")).is_some() => true,
            Some(value) => fields.has(&name, value),
            None => fields.get(&name).is_some(),
        }
    }

    fn standalone(&self, element: Element<'a>) -> Option<Control<'a>> {
        let is_clickable = element.is(&["a", "button", "input"])
            || matches!(element.attribute("role"), Some("button" | "menuitem"))
            || !element.is(&["form"]) && htmx(element).is_some();
        if !is_clickable {
            return None;
        }
        let query = self.requested_by(element)?;
        let mut inputs = Inputs::default();
        inputs.add_fixed(&query);
        add_parameters(element, &mut inputs);
        // Scripts commonly send `data-id` as `id`.
        for (name, value) in element.attributes() {
            let name = name.strip_prefix("data-").unwrap_or("").replace('-', "_");
            if self.sent.fields.get(&name).is_some() && inputs.get(&name).is_none() {
                inputs.add_fixed(&[(name, value.to_owned())]);
            }
        }
        let is_bare_link = self.sent.method() == "GET";
        let unexplained = self.sent.fields.list.iter();
        let mut unexplained =
            unexplained.filter(|it| !it.is_token && inputs.get(&it.key).is_none());
        // A page's link to itself, such as its current tab, does not say what led there.
        let is_to_itself = self.source.address.segments == self.sent.segments
            && self.source.address.query == query;
        if is_bare_link && (is_to_itself || unexplained.next().is_some()) {
            return None;
        }
        let control = self.compare(None, vec![element], inputs, true)?;
        // A person cannot alter what a link sends, so other values make it another link.
        (control.fit != Fit::Altered).then_some(control)
    }

    fn has_method(&self, element: Element, endpoint: &Endpoint) -> bool {
        let method = self.sent.method();
        let is_dangerous = || (element.caption()).is_some_and(|it| (self.words.is_dangerous)(&it));
        match &endpoint.method {
            Some(stated) if stated.eq_ignore_ascii_case(method) => true,
            // A script may post a plain link, but a link to a record is not what changes it.
            Some(stated) => {
                stated == "GET" && (self.words.is_dangerous)(&endpoint.reference) && is_dangerous()
            }
            None if method == "DELETE" => is_dangerous(),
            None => matches!(method, "GET" | "POST") || !is_dangerous(),
        }
    }

    /// None if the fields show that the request came from somewhere else.
    fn compare(
        &self,
        form: Option<Element<'a>>,
        buttons: Vec<Element<'a>>,
        inputs: Inputs<'a>,
        needs_no_fields: bool,
    ) -> Option<Control<'a>> {
        let fields = &self.sent.fields;
        let mut fit = match self
            .sent
            .selectors
            .iter()
            .all(|key| inputs.get(key).is_some())
        {
            true => Fit::Exact,
            false if form.is_some() => Fit::ExtraSelector,
            false => Fit::OtherAction,
        };
        // Where the path has the record's id, other hidden ids are its attributes.
        let has_own_url = self.sent.segments.iter().any(|it| is_id(it));
        let mut score = 0;
        let mut shared = 0;
        let mut missing = 0;
        for input in inputs.list.iter().filter(|input| !is_token(&input.key)) {
            let sent = fields.get(&input.key);
            shared += usize::from(sent.is_some());
            missing += usize::from(sent.is_none() && input.is_always_sent());
            let is_fixed = input.values.iter().any(|value| !value.is_empty());
            if input.kind != FieldKind::Hidden || !is_fixed {
                continue;
            }
            let agrees = sent.is_some_and(|sent| {
                let served: HashSet<&str> = input.values.iter().map(|it| it.trim()).collect();
                let values: HashSet<&str> = sent.values().into_iter().map(str::trim).collect();
                served == values
            });
            if agrees {
                score += 2;
            } else if is_selector(&input.key, self.words) {
                // Of several values, the site may read the form's own.
                let has_own = input.values.iter().all(|it| fields.has(&input.key, it));
                fit = match has_own && form.is_some() {
                    true => fit.min(Fit::ExtraSelector),
                    false => Fit::OtherAction,
                };
            } else if identifies(input) && (!has_own_url || input.key == "id") {
                fit = fit.min(Fit::OtherRecord);
            } else {
                fit = fit.min(Fit::Altered);
                score -= 2;
            }
        }
        // An extra `action` field must not be a way to escape the comparison of a whole form.
        let is_typed = |it: &Input| it.is_visible() && fields.get(&it.key).is_some();
        let has_typed = inputs.list.iter().any(is_typed);
        // Nor to hide the button of a form that has nothing to fill in.
        let is_dangerous = |it: &Element| {
            it.caption()
                .is_some_and(|it| (self.words.is_dangerous)(&it))
        };
        let has_dangerous = || buttons.iter().any(is_dangerous);
        // Leaving a field out must not be one, where the URL already says which record's form it is.
        let may_be_whole = missing == 0 || has_own_url;
        let may_be_used = match fit {
            Fit::OtherAction => may_be_whole && has_typed,
            Fit::ExtraSelector => may_be_whole && (has_typed || has_dangerous()),
            _ => true,
        };
        if !may_be_used {
            return None;
        }
        // Padding must not be one either.
        let is_records_form = has_own_url && has_typed;
        let is_like = shared * 2 >= fields.meaningful || shared > missing || is_records_form;
        let is_plausible = is_like && (shared > 0 || missing == 0)
            || needs_no_fields && missing == 0
            || has_own_url && form.is_some() && has_dangerous();
        is_plausible.then_some(Control {
            source: self.source,
            form,
            buttons,
            inputs,
            fit,
            score: score + 2 * shared as isize - missing as isize,
        })
    }
}

fn identifies(input: &Input) -> bool {
    let word = last_word(&input.key);
    // Scripts move a revision's id on as they save.
    let is_version = input.key.to_lowercase().contains("rev");
    let is_nested = input.key.contains('.');
    is_selection(&input.key) || IDENTIFIERS.contains(&&*word) && !is_version && !is_nested
}

/// Leaves out the buttons that only close a dialog or run a script, unless there are no others.
fn likely<'a>(buttons: Vec<Element<'a>>, words: &Vocabulary) -> Vec<Element<'a>> {
    let submits = |button: &Element| {
        let caption = button.caption().unwrap_or_default();
        let mut names = button.attributes().map(|(name, _)| name);
        let toggles = names.any(|name| matches!(&*last_word(name), "dismiss" | "toggle" | "modal"));
        let goes_elsewhere = htmx(*button).is_none() && !endpoints(*button).is_empty();
        let cancels = button.is_kind(&["cancel", "close"]) || (words.is_dismissing)(&caption);
        !(toggles || goes_elsewhere || cancels)
    };
    // An editor's toolbar is a row of icons.
    let has_text = |button: &Element| button.is(&["input"]) || button.text().is_some();
    let mut kept = preferring(preferring(buttons, submits), has_text);
    // The page's own button is likelier than one in a dialog.
    kept.sort_by_key(|it| {
        it.ancestors()
            .any(|it| it.is_kind(&["dialog", "modal", "template"]))
    });
    kept
}

fn preferring<T: Copy>(all: Vec<T>, is_better: impl Fn(&T) -> bool) -> Vec<T> {
    let better: Vec<T> = all.iter().copied().filter(is_better).collect();
    if better.is_empty() { all } else { better }
}
