//! A real admin system, a gate with its pack, and a Chromium behind that.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Gate, Script};

pub(crate) struct Admin {
    pub gate: Gate,
    browser: Script,
    site: Script,
    url: String,
    _folder: TempDir,
}

impl Admin {
    /// Starts `tests/clients/PACK_site.py` and opens `path` on it.
    pub async fn open(pack: &str, path: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let script = format!("{pack}_site.py");
        let mut site = Script::python(&script, &[folder.path().to_str().unwrap()]);
        let rules = format!("include = ['builtin:default', 'builtin:{pack}']");
        let gate = Gate::with().rules(&rules).start().await;
        let ca = gate.cli(&["ca", "--json"]).await.json();
        let spki = ca["spki"].as_str().unwrap();
        let mut admin = Self {
            browser: Script::node("holds.mjs", &[&gate.proxy_url(), spki]),
            url: site.line().await,
            gate,
            site,
            _folder: folder,
        };
        admin
            .step(json!(["open", admin.url.clone() + path, {}]))
            .await;
        admin
    }

    async fn step(&mut self, step: Value) {
        self.browser.ask(step).await;
    }

    pub async fn visit(&mut self, path: &str) {
        self.step(json!(["goto", self.url.clone() + path])).await;
    }

    pub async fn fill(&mut self, selector: &str, text: &str) {
        self.step(json!(["fill", selector, text])).await;
    }

    pub async fn select(&mut self, selector: &str, value: &str) {
        self.step(json!(["select", selector, value])).await;
    }

    /// Clicks, then waits for the page to show `text`.
    pub async fn click(&mut self, selector: &str, text: &str) {
        self.step(json!(["click", selector])).await;
        self.sees(text).await;
    }

    pub async fn sees(&mut self, text: &str) {
        self.step(json!(["sees", text])).await;
    }

    /// What the system's own database holds.
    pub async fn data(&mut self) -> Value {
        self.site.say("");
        self.site.json().await
    }

    /// Approves the one hold, after checking that the data is still `before`.
    pub async fn approve(&mut self, before: &Value) {
        let hold = self.gate.hold().await;
        assert_eq!(self.data().await, *before);
        self.gate.approve(&hold).await;
    }

    /// Expects that nothing waits, and that the gate blocked nothing meant for the site.
    pub async fn finish(self) {
        self.browser.finish().await;
        assert!(self.gate.pending().await.is_empty());
        let mut blocked = self.gate.log().await;
        blocked.retain(|line| line["tier"] == "block" && line.to_string().contains(&self.url));
        assert!(blocked.is_empty(), "{blocked:#?}");
        self.site.finish().await;
    }
}
