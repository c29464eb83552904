//! The URLs that a site has served, from which a rule learns which segments vary.

use std::collections::BTreeSet;
use std::sync::Arc;

use url::Position::{AfterQuery, BeforePath};

use super::control::{endpoints, is_url};
use super::form::Input;
use super::page::{Budget, Page, Source, strings};
use super::text::words;
use crate::model::{FieldKind, Origin};

const MAX_LINKS: usize = 5000;
const MAX_LINK_BYTES: usize = 2000;
const SAMPLED_LINKS: usize = 200;

/// The distinct paths, with their queries, of the pages and of their links, forms and scripted
/// controls on `origin`. They are not redacted.
pub(crate) fn links(pages: &[Arc<Page>], origin: &Origin) -> Vec<String> {
    let budget = Budget::new();
    let mut links = BTreeSet::new();
    for source in Source::all(pages, origin, &budget) {
        let elements = source.document().into_iter();
        let elements = elements.flat_map(|document| document.root().descendants());
        let in_html = elements
            .filter(|it| !it.is(&["link", "use", "base"]))
            .flat_map(|element| {
                let actions = ["action", "formaction"].map(|name| element.attribute(name));
                let requested = endpoints(element).into_iter().map(|it| it.reference);
                requested.chain(actions.into_iter().flatten().map(str::to_owned))
            });
        let in_json = source.json().into_iter().flat_map(strings);
        let in_json =
            in_json.filter(|it| is_url(it) && (it.starts_with('/') || it.starts_with("http")));
        let references = in_html.chain(in_json.map(str::to_owned));
        let urls = references.take_while(|_| !budget.is_overdue());
        let urls = urls.filter_map(|reference| source.resolve(&reference));
        for url in [source.url.clone()].into_iter().chain(urls) {
            let link = &url[BeforePath..AfterQuery];
            if links.len() == MAX_LINKS {
                return links.into_iter().collect();
            } else if link.len() <= MAX_LINK_BYTES {
                links.insert(link.to_owned());
            }
        }
    }
    links.into_iter().collect()
}

/// Some sites put the name of whoever is signed in into every URL. It is neither a target nor a
/// change.
pub(super) fn is_signed_in_name(source: &Source, input: &Input) -> bool {
    let [value] = &input.values[..] else {
        return false;
    };
    let pair = (input.name.clone(), value.clone());
    let is_name = matches!(&*words(&input.name).concat(), "username" | "login");
    if input.kind != FieldKind::Hidden || !is_name || !source.address.query.contains(&pair) {
        return false;
    }
    let anchors = source.document().into_iter();
    let anchors = anchors.flat_map(|document| document.root().all(&["a"]));
    let urls: Vec<_> = anchors
        .filter_map(|anchor| anchor.attribute("href").filter(|it| !it.starts_with('#')))
        .take(SAMPLED_LINKS)
        .filter_map(|href| source.resolve(href))
        .collect();
    let with_name = urls
        .iter()
        .filter(|url| url.query_pairs().into_owned().any(|it| it == pair));
    2 * with_name.count() > urls.len()
}
