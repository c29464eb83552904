//! A Markdown page, read as a renderer reads it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

pub(super) fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Every Markdown file of the project.
pub(super) fn all_pages() -> Vec<Page> {
    let mut pages = Vec::new();
    let mut folders = vec![in_checkout("")];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || name == "target" || name == "node_modules" {
                continue;
            }
            if entry.file_type().unwrap().is_dir() {
                folders.push(entry.path());
            } else if name.ends_with(".md") {
                pages.push(Page::read(entry.path()));
            }
        }
    }
    pages
}

#[derive(Default)]
pub(super) struct Page {
    pub path: PathBuf,
    /// The targets of links and images.
    pub links: Vec<String>,
    /// What may follow `#` in a link to this page.
    pub anchors: Vec<String>,
    pub blocks: Vec<Block>,
}

/// A fenced code block.
pub(super) struct Block {
    pub language: String,
    /// The word after the language, which renderers do not show.
    pub label: Option<String>,
    pub text: String,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let markdown = fs::read_to_string(&path).unwrap();
        let html_link = Regex::new(r#"(?:src|href)="([^"]*)""#).unwrap();
        let mut page = Self {
            path,
            ..Self::default()
        };
        let mut repeats = HashMap::new();
        let mut text = String::new();
        let mut fence = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    let links = html_link.captures_iter(&html);
                    page.links.extend(links.map(|link| link[1].to_owned()));
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    fence = match kind {
                        CodeBlockKind::Fenced(words) => words.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(piece) | Event::Code(piece) => text.push_str(&piece),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text, &mut repeats)),
                Event::End(TagEnd::CodeBlock) => {
                    let mut words = fence.split_whitespace().map(str::to_owned);
                    page.blocks.push(Block {
                        language: words.next().unwrap_or_default(),
                        label: words.next(),
                        text: text.clone(),
                    });
                }
                _ => {}
            }
        }
        page
    }
}

/// A heading's anchor, as GitHub makes it. A repeated heading gets `-1`, `-2` and so on.
fn anchor(heading: &str, repeats: &mut HashMap<String, usize>) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || letter == '-' || letter == '_');
    let seen = repeats.entry(anchor.clone()).or_default();
    *seen += 1;
    match *seen {
        1 => anchor,
        _ => format!("{anchor}-{}", *seen - 1),
    }
}
