//! The names that lists and tables give to records.

use super::Vocabulary;
use super::address::{Address, record_path};
use super::dom::Element;
use super::page::Source;
use super::references::Reference;
use super::sent::{Sent, is_selector, is_token, key};
use super::text::{agreed, has_letter, is_same_noun, mentions};

const ROWS: &[&str] = &["tr", "li", "article", "item", "card", "listitem"];
const MENUS: &[&str] = &[
    "nav",
    "navigation",
    "menu",
    "tabs",
    "tablist",
    "pagination",
    "pager",
    "dropdown",
];
const MAX_ROW_NODES: usize = 600;
const MAX_ROW_LINKS: usize = 8;

/// The rows that an element is in, innermost first. An entry in a menu is not a row.
fn rows(element: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    let is_row = |it: &Element| {
        let is_in_menu = it.ancestors().take(3).any(|it| it.is_kind(MENUS));
        it.is(&["tr"]) || it.attribute("role") == Some("row") || it.is_kind(ROWS) && !is_in_menu
    };
    let around = element.ancestors();
    (around.take_while(|it| it.size() <= MAX_ROW_NODES)).filter(is_row)
}

/// The rows just before and after it.
fn neighbours(row: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    let parent = row.parent().map(|parent| parent.at);
    let earlier = row.earlier().take(MAX_ROW_NODES);
    let earlier = earlier.filter(move |it| it.parent().map(|parent| parent.at) == parent);
    let is_alike = move |it: &Element| it.tag() == row.tag() && it.size() <= MAX_ROW_NODES;
    let later = row.later_siblings().take(2).filter(is_alike);
    earlier.filter(is_alike).take(2).chain(later)
}

/// Whether a nearby row has a link or button with the same text, as every row has "Edit".
fn is_repeated(row: Element, caption: &str) -> bool {
    let mut others = neighbours(row).flat_map(|row| row.all(&["a", "button", "input"]));
    others.any(|other| other.caption().as_deref() == Some(caption))
}

/// Whether a button is one of a column of like buttons, each for the record in its row.
pub(super) fn is_row_action(button: Element) -> bool {
    let caption = button.caption();
    caption.is_some_and(|caption| rows(button).any(|row| is_repeated(row, &caption)))
}

/// A link's text, unless it says what the link does.
fn link_name(link: Element, words: &Vocabulary) -> Option<String> {
    let mut attributes = link.attributes().map(|(name, _)| name);
    let acts = attributes.any(|name| {
        name.ends_with("method") || name.contains("confirm") || name.ends_with("-post")
    });
    let is_button = link.is_kind(&["btn", "button"]) || link.is_kind(&["next", "prev"]);
    let text = link.text().filter(|text| has_letter(text))?;
    let is_brief = text.split(' ').count() == 1 && text.chars().count() <= 12;
    let is_verb = is_brief && ((words.is_generic)(&text) || (words.is_dangerous)(&text))
        || matches!(
            &*text.to_lowercase(),
            "edit" | "view" | "show" | "open" | "details"
        );
    let mut enclosing = link.ancestors().take_while(|it| !it.is(&["tr"])).take(4);
    let is_in_menu = enclosing.any(|it| it.is_kind(MENUS));
    let is_name = !(acts || is_button || is_verb || is_in_menu || text.contains(['«', '»']));
    (is_name && !rows(link).any(|row| is_repeated(row, &text))).then_some(text)
}

/// What the row around a button or a checkbox shows first.
pub(super) fn row_name(element: Element, id: Option<&str>, words: &Vocabulary) -> Option<String> {
    rows(element).take(3).find_map(|row| {
        let leads_to_id = |link: &Element| {
            let parts = link.attribute("href").unwrap_or("");
            let last = parts.split(['/', '=', '&', '?']).rev();
            // `?labels=3` leads to a list of other records.
            let is_filter = id.is_some_and(|id| parts.contains(&format!("s={id}")));
            link.at != element.at && !is_filter && last.take(3).any(|part| Some(part) == id)
        };
        let mut links = row.all(&["a"]).filter(leads_to_id);
        (links.find_map(|link| link_name(link, words))).or_else(|| leading_text(row, words))
    })
}

fn is_for_screen_readers(element: Element) -> bool {
    let class = element.attribute("class").unwrap_or("");
    class.contains("screen-reader") || class.contains("sr-only")
}

/// A table has no mark on the column that names a row, so this gives its first cells as they are.
fn leading_text(row: Element, words: &Vocabulary) -> Option<String> {
    let is_action = |part: Element| {
        part.is(&["button"])
            || part.is_kind(MENUS)
            || part.has("hidden")
            || part.is_kind(&["hide", "hidden", "none"])
            || is_for_screen_readers(part)
            || part.is(&["a"])
                && part.text().is_some_and(|it| has_letter(&it))
                && link_name(part, words).is_none()
    };
    if !row.is(&["tr"]) {
        let titles = row.descendants().filter(|it| {
            it.is(&["h2", "h3", "h4", "h5", "strong"]) || it.is_kind(&["title", "name"])
        });
        let mut titles = titles.chain([row]);
        return titles.find_map(|it| it.text_without(is_action).filter(|it| has_letter(it)));
    }
    let mut cells = Vec::new();
    for cell in row.all(&["th", "td"]) {
        let Some(text) = cell.text_without(is_action) else {
            continue;
        };
        let is_marked = cell.is(&["th"]) || cell.all(&["a"]).next().is_some();
        let is_name = is_marked && has_letter(&text);
        cells.push(text);
        if is_name || cells.len() == 3 || cells.iter().filter(|it| has_letter(it)).count() == 2 {
            break;
        }
    }
    (!cells.is_empty()).then(|| cells.join(" · "))
}

/// The text of the links on a page that lead to the record, if they agree. If they say only "Edit"
/// or the like, the name of their row.
pub(super) fn linked_name(
    source: &Source,
    reference: &Reference,
    sent: &Sent,
    words: &Vocabulary,
) -> Option<String> {
    // On the record's own pages, links to it say "Overview" or "Back".
    let own = record_path(&source.address.segments);
    let is_own_page = (1..=own.len()).any(|end| reference.is_at(&own[..end]));
    let links = source.document()?.root().all(&["a"]);
    let mut named: Vec<(Element, String)> = Vec::new();
    let mut row_names = Vec::new();
    for link in links {
        let href = link.attribute("href").filter(|href| !href.contains('#'));
        let address = href.and_then(|href| source.resolve(href));
        if !address.is_some_and(|url| leads_to(&Address::of(&url), reference, sent, words)) {
            continue;
        }
        let Some(name) = link_name(link, words) else {
            if !is_own_page && row_names.len() < MAX_ROW_LINKS && is_row_action(link) {
                row_names.push(row_name(link, Some(&reference.id), words));
            }
            continue;
        };
        let row = rows(link).next();
        let spells_slug = has_letter(&reference.id) && mentions(&name, &reference.id);
        // Later links in the same row are counts and dates.
        let is_first =
            (named.last()).is_none_or(|(it, _)| !row.is_some_and(|row| row.contains(*it)));
        if is_first && (spells_slug || row.is_some() && !is_own_page) {
            named.push((link, name));
        }
    }
    match named.is_empty() {
        true => agreed(row_names)?,
        false => agreed(named.into_iter().map(|(_, name)| name)),
    }
}

fn leads_to(address: &Address, reference: &Reference, sent: &Sent, words: &Vocabulary) -> bool {
    let is_return = |name: &str| {
        ["next", "back", "return", "filter"]
            .iter()
            .any(|it| name.contains(it))
    };
    let mut query = address.query.iter().filter(|(name, _)| !is_return(name));
    let mut path = record_path(&address.segments);
    path.pop_if(|last| *last == "settings");
    if reference.is_at(&path) {
        return query.next().is_none();
    }
    // Sites with one script for each kind of record: `user.php?id=3`.
    let Some(field) = &reference.field else {
        return false;
    };
    let has_id =
        |(name, value): &(String, String)| is_same_noun(name, field) && *value == reference.id;
    let agrees = |pair: &(String, String)| {
        let key = key(&pair.0, true);
        let is_view = is_selector(&key, words) && super::address::is_view(&pair.1);
        has_id(pair) || is_view || is_token(&key) || sent.fields.has(&key, &pair.1)
    };
    address.segments == sent.segments && address.query.iter().any(has_id) && query.all(agrees)
}
