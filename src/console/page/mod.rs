//! The console's page, as files compiled into the binary.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

macro_rules! assets {
    ($($kind:ident $name:literal,)*) => {
        &[$(($name, $kind, include_str!($name))),*]
    };
}

/// Name, content type and text. The first is served at `/`, and each at `/assets/{name}`.
pub(super) const ASSETS: &[(&str, &str, &str)] = assets![
    HTML "index.html",
    SVG "icon.svg",
    CSS "base.css",
    CSS "card.css",
    CSS "queue.css",
    CSS "traffic.css",
    CSS "views.css",
    SCRIPT "alerts.js",
    SCRIPT "api.js",
    SCRIPT "blocked.js",
    SCRIPT "card.js",
    SCRIPT "card_frame.js",
    SCRIPT "choices.js",
    SCRIPT "confirm.js",
    SCRIPT "dialog.js",
    SCRIPT "dom.js",
    SCRIPT "entry.js",
    SCRIPT "evidence.js",
    SCRIPT "explain.js",
    SCRIPT "failures.js",
    SCRIPT "fields.js",
    SCRIPT "format.js",
    SCRIPT "gates.js",
    SCRIPT "help_card.js",
    SCRIPT "keys.js",
    SCRIPT "lists.js",
    SCRIPT "live.js",
    SCRIPT "main.js",
    SCRIPT "notes.js",
    SCRIPT "proposal.js",
    SCRIPT "queue.js",
    SCRIPT "request.js",
    SCRIPT "rules.js",
    SCRIPT "search_form.js",
    SCRIPT "session.js",
    SCRIPT "status.js",
    SCRIPT "tasks.js",
    SCRIPT "timeline.js",
    SCRIPT "traffic.js",
    SCRIPT "view.js",
    SCRIPT "waiting.js",
];
