//! The words around a control: its headings, and the question that the site asks.

use super::Vocabulary;
use super::control::Control;
use super::dom::{Document, Element};
use super::text::{agreed, has_letter, mentions, string_literals, tidy};

const HEADINGS: &[&str] = &["h1", "h2", "h3", "h4", "h5", "h6"];
const DIALOGS: &[&str] = &["dialog", "alertdialog", "modal"];
/// A heading in one of these says nothing of what follows it.
const SELF_CONTAINED: &[&str] = &[
    "dialog",
    "alertdialog",
    "modal",
    "nav",
    "navigation",
    "aside",
    "sidebar",
    "menu",
    "form",
    "fieldset",
    "li",
    "tr",
    "article",
    "section",
    "template",
    "card",
];
const BLOCKS: &[&str] = &["p", "div", "legend", "li", "td", "h1", "h2", "h3", "h4"];
/// The most nodes that a wrapper around a heading has. A larger one is a section of its own.
const MAX_HEADER_NODES: usize = 60;
/// How far before a button its question may stand.
const MAX_QUESTION_NODES: usize = 150;

/// The headings above a control, nearest first.
pub(super) fn headings(control: &Control) -> Vec<String> {
    let element = control.element();
    let has_sections = element.all(HEADINGS).nth(1).is_some();
    let button = control.buttons.first().copied();
    let anchor = button.filter(|_| !has_sections).unwrap_or(element);
    let dialog = anchor.ancestors().find(|it| it.is_kind(DIALOGS));
    let is_heading = |it: &Element| {
        let in_dialog = dialog.is_some_and(|dialog| dialog.contains(*it));
        it.is(HEADINGS) || it.is(&["legend"]) || in_dialog && it.is_kind(&["header", "title"])
    };
    let mut level = "h7";
    let mut found = Vec::new();
    for heading in anchor.earlier().filter(is_heading).take(200) {
        // A heading ends the section of an earlier one of its own level.
        let is_closed = heading.is(HEADINGS) && heading.tag() >= level;
        if is_closed || !is_above(heading, anchor) || is_banner(heading) {
            continue;
        }
        if heading.is(HEADINGS) && dialog.is_none_or(|dialog| !dialog.contains(heading)) {
            level = heading.tag();
        }
        found.extend(heading_text(heading));
    }
    found.truncate(4);
    found
}

fn heading_text(heading: Element) -> Option<String> {
    heading.text_without(|part| part.is(&["button", "form"]))
}

fn is_above(heading: Element, anchor: Element) -> bool {
    let mut wrappers = heading.ancestors().take_while(|it| !it.contains(anchor));
    wrappers.all(|wrapper| {
        let is_small = heading.is(&["h1"]) || wrapper.size() <= MAX_HEADER_NODES;
        is_small && !wrapper.is_kind(SELF_CONTAINED) && !wrapper.has("hidden")
    })
}

/// The site's own name at the top of every page.
fn is_banner(heading: Element) -> bool {
    let is_top = |it: Element| {
        let is_header = it.is(&["header"]) || it.attribute("id") == Some("header");
        is_header
            && !it
                .ancestors()
                .any(|it| it.is_kind(&["main", "article", "dialog", "modal"]))
    };
    let mut links = heading.all(&["a"]);
    heading.ancestors().any(is_top) || links.any(|link| link.attribute("href") == Some("/"))
}

/// A title is commonly the page's subject, its section and the site's name.
pub(super) fn title_parts(document: &Document) -> Vec<String> {
    let mut title = document.title().unwrap_or_default();
    for separator in [" - ", " – ", " — ", " · ", " :: "] {
        title = title.replace(separator, " | ");
    }
    title.split(" | ").map(str::to_owned).collect()
}

/// What a page is about: the part of its title that a heading repeats, or else its one `<h1>`.
pub(super) fn subject(document: &Document) -> Option<String> {
    let is_content = |heading: &Element| {
        let is_aside =
            |it: Element| it.is_kind(DIALOGS) || it.is_kind(&["nav", "aside", "sidebar"]);
        !is_banner(*heading) && !heading.ancestors().any(is_aside)
    };
    let headings = document.root().all(&["h1", "h2", "h3"]).take(50);
    let headings: Vec<Element> = headings.filter(is_content).collect();
    let texts: Vec<String> = headings.iter().filter_map(|it| heading_text(*it)).collect();
    let repeated = title_parts(document).into_iter().find(|part| {
        let in_heading = texts.iter().any(|text| mentions(text, part));
        let has_heading = texts.iter().any(|text| mentions(part, text));
        has_letter(part) && (in_heading || has_heading)
    });
    let main = headings.iter().filter(|heading| heading.is(&["h1"]));
    repeated.or_else(|| agreed(main.filter_map(|it| heading_text(*it))))
}

pub(super) fn confirmation(control: &Control, words: &Vocabulary) -> Option<String> {
    let button = match control.buttons[..] {
        [only] => Some(only),
        _ => None,
    };
    let mut elements = button.into_iter().chain(control.form);
    (elements.find_map(declared)).or_else(|| question(control, words))
}

/// From `data-confirm` and its like, `confirm("…")`, or the dialog that the element opens.
fn declared(element: Element) -> Option<String> {
    let is_sentence = |text: &str| text.contains([' ', '?']) || !text.is_ascii();
    element.attributes().find_map(|(name, value)| {
        if matches!(name, "onclick" | "onsubmit") {
            let (_, call) = value.split_once("onfirm(")?;
            return tidy(&string_literals(call).next().filter(|it| is_sentence(it))?);
        }
        if name.contains("confirm") && !name.contains("btn") && is_sentence(value) {
            return tidy(value);
        }
        let opens = name.contains("modal") || name.ends_with("-target");
        let dialog = element.document().by_id(value.trim_start_matches('#'));
        let dialog = dialog.filter(|dialog| opens && dialog.is_kind(DIALOGS))?;
        dialog.descendants().find_map(asked)
    })
}

/// The question on a confirmation page or in a dialog, which has few fields or none.
fn question(control: &Control, words: &Vocabulary) -> Option<String> {
    let form = control.form?;
    let button = *control.buttons.first()?;
    let caption = button.caption()?;
    let answers = (words.is_generic)(&caption) || (words.is_dangerous)(&caption);
    let visible: Vec<_> = control.visible_inputs().collect();
    if !answers || visible.len() > 2 || visible.iter().any(|it| it.has_type("textarea")) {
        return None;
    }
    let is_in_row = form.is_in(&["td", "li"]);
    let scope = match visible.is_empty() && !is_in_row {
        true => form.parent()?,
        false => form,
    };
    let nearby = button.earlier().take(MAX_QUESTION_NODES);
    nearby
        .take_while(|node| scope.contains(*node))
        .take_while(|node| !node.is(&["form"]) || node.at == form.at)
        .find_map(asked)
}

/// The block around a piece of text that has a question mark, with a list that follows it.
fn asked(node: Element) -> Option<String> {
    if !node.own_text().contains(['?', '？']) || node.is_in(&["a", "label", "script", "select"]) {
        return None;
    }
    let parent = node.parent()?;
    let block = node.ancestors().take(3).find(|it| it.is(BLOCKS));
    let block = block.unwrap_or(parent);
    let question = block.text_without(|part| part.is(&["button", "label", "form"]))?;
    let list = block.later_siblings().next();
    let list = list.filter(|it| it.is(&["ul", "ol", "pre", "code"]));
    let items = list.and_then(Element::text).unwrap_or_default();
    tidy(&format!("{question} {items}"))
}
