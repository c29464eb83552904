//! Links between the pages, and from them into the source.

use std::fs;

use super::page::{Page, all_pages, in_checkout};

#[test]
fn every_link_and_anchor_resolves() {
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in all_pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            checked += 1;
            if !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(checked > 0, "no page was read");
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.path.clone(),
        _ => page.path.parent().unwrap().join(file),
    };
    target.exists() && (anchor.is_empty() || Page::read(target).anchors.contains(&anchor.into()))
}

#[test]
fn both_readmes_list_every_page() {
    for name in ["README.md", "README.zh-CN.md"] {
        let readme = Page::read(in_checkout(name));
        for entry in fs::read_dir(in_checkout("docs")).unwrap() {
            let link = format!("docs/{}", entry.unwrap().file_name().display());
            assert!(
                !link.ends_with(".md") || readme.links.contains(&link),
                "{name} does not list {link}"
            );
        }
    }
}
