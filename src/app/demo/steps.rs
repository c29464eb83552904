//! The next steps, as commands that work when pasted into any other terminal.

use std::path::Path;

use super::site::VISITOR_ARTICLE;
use crate::model::Origin;
use crate::runner::{ProxyAddress, shell_word};

pub(super) struct Steps {
    pub proxy: ProxyAddress,
    /// This program, which after `cargo run` is not on `PATH`, with its state folder.
    writegate: String,
    /// The link that signs in.
    console: String,
    ca_file: String,
    site: Origin,
}

impl Steps {
    pub fn new(
        writegate: String,
        console: String,
        proxy: ProxyAddress,
        ca_file: &Path,
        site: &Origin,
    ) -> Self {
        Self {
            proxy,
            writegate,
            console,
            ca_file: shell_word(ca_file),
            site: site.clone(),
        }
    }

    pub fn list_url(&self) -> String {
        format!("{}/admin/articles", self.site)
    }

    pub fn text(&self, hold: &str) -> String {
        let Self {
            writegate,
            console,
            ca_file,
            ..
        } = self;
        // An IPv6 address has brackets, which a shell would expand.
        let word = |text: String| shell_word(Path::new(&text));
        let (proxy, list) = (word(self.proxy.to_string()), word(self.list_url()));
        let publish = word(format!("{}/{VISITOR_ARTICLE}/publish", self.list_url()));
        format!(
            "\
The publish waits for you. Decide it in the console, in your usual browser:
  {console}

Or in another terminal, look at it:
  {writegate} pending
  {writegate} show {hold}
Then send it, or refuse it:
  {writegate} approve {hold}
  {writegate} deny {hold}
Read what the gate recorded:
  {writegate} log

Try it yourself on article {VISITOR_ARTICLE}, in a browser or with curl:
  {writegate} browser --proxy {proxy} {list}
  curl --proxy {proxy} --noproxy '' --cacert {ca_file} -i -X POST {publish}

Ctrl-C ends the demo."
        )
    }
}
