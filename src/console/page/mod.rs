//! The console's page, as files compiled into the binary.

/// Name, content type and text. The first is served at `/`, and each at `/assets/{name}`.
pub(super) const ASSETS: &[(&str, &str, &str)] = &[(
    "index.html",
    "text/html; charset=utf-8",
    include_str!("index.html"),
)];
