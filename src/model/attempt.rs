//! Tells a client's attempts to write from the calls that a browser makes for itself.

use http::HeaderMap;
use http::header::ORIGIN;
use url::Url;

use super::{RequestFacts, Tier, headers, is_safe_method};

/// Hosts that serve only Chromium itself. One that starts with a dot stands for its subdomains.
const BROWSER_HOSTS: [&str; 14] = [
    "update.googleapis.com",
    "clientservices.googleapis.com",
    "optimizationguide-pa.googleapis.com",
    "content-autofill.googleapis.com",
    "passwordsleakcheck-pa.googleapis.com",
    "safebrowsing.googleapis.com",
    "safebrowsingohttpgateway.googleapis.com",
    "clients2.google.com",
    "clients2.googleusercontent.com",
    "clients4.google.com",
    "android.clients.google.com",
    "mtalk.google.com",
    ".gvt1.com",
    ".gvt2.com",
];

/// Hosts that people use too, each with the start of a path that Chromium calls there.
const SHARED_HOSTS: [(&str, &str); 8] = [
    ("accounts.google.com", "/ListAccounts"),
    ("www.google.com", "/async/"),
    ("www.google.com", "/complete/search"),
    ("www.googleapis.com", "/chromewebstore/v1.1/items/verify"),
    ("www.gstatic.com", "/generate_204"),
    ("www.gstatic.com", "/chrome/"),
    ("www.gstatic.com", "/ohttp_gateway/"),
    ("dl.google.com", "/release2/"),
];

/// The only web origin that Chromium gives its own calls.
const BROWSER_ORIGIN: &str = "https://www.google.com";

impl RequestFacts {
    /// A page can leave out `Referer`, but its POST always has an `Origin`, if only `null`.
    pub fn has_origin_of_page(request: &HeaderMap) -> bool {
        let is_of_page = |origin: &str| origin == "null" || origin.starts_with("http");
        headers::text(request, ORIGIN).is_some_and(|it| is_of_page(it) && it != BROWSER_ORIGIN)
    }

    /// Whether the browser made this call for itself, such as to look for updates. Only the
    /// destination can make it so, since a client can give any request a browser's headers.
    pub fn is_browsers_own(&self) -> bool {
        let is_usual_method = matches!(&*self.method, "GET" | "HEAD" | "POST" | "CONNECT");
        let is_of_page = self.page.is_some() || self.unnamed_page || self.navigation;
        if !is_usual_method || is_of_page || self.test.is_some() {
            return false;
        }
        let is_browser_host = |name: &&str| match name.starts_with('.') {
            true => self.host.ends_with(name),
            false => *self.host == **name,
        };
        let is_browser_path = |(host, start): &(&str, &str)| {
            let has_path = || Url::parse(&self.url).is_ok_and(|url| url.path().starts_with(start));
            // A tunnel that was refused has no path.
            *self.host == **host && (self.method == "CONNECT" || has_path())
        };
        BROWSER_HOSTS.iter().any(is_browser_host) || SHARED_HOSTS.iter().any(is_browser_path)
    }

    /// Whether it would, or might, change something if it were sent. The browser's own calls can be
    /// such attempts too.
    pub fn is_write_attempt(&self) -> bool {
        match self.tier {
            Tier::Read | Tier::Support | Tier::Drop => false,
            Tier::Write | Tier::Irreversible => true,
            Tier::Block if self.was_judged() => true,
            // No rule was asked, so there is only the method to go by.
            Tier::Block => !is_safe_method(&self.method) && self.method != "CONNECT",
        }
    }
}
