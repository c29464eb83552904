//! Takes the screenshots that approvers ask for with the browser's own tool, so the agent need not.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::relay::Relay;
use super::status::items;
use crate::agent::internal::segment;

const POLL: Duration = Duration::from_millis(500);
const MAX_ERROR_CHARS: usize = 300;

impl Relay {
    pub async fn attach_screenshots(&self) -> Infallible {
        let tools = &self.additions.tools;
        // Each time that an approver asks gets one try.
        let mut tried = Vec::new();
        loop {
            tokio::time::sleep(POLL).await;
            let Ok(asked) = tools.get("/screenshot-requests").await else {
                continue;
            };
            let requests = items(&asked["requests"]);
            for request in requests.iter().filter(|it| !tried.contains(*it)) {
                let hold = request["hold"].as_str().unwrap_or_default();
                if let Err(error) = self.attach_screenshot(hold).await {
                    let why: String = format!("{error:#}").chars().take(MAX_ERROR_CHARS).collect();
                    let text = format!("No screenshot could be taken: {why}");
                    let note = json!({ "hold": hold, "text": text });
                    tools.post("/notes", note.to_string()).await.ok();
                }
            }
            tried = requests.to_vec();
        }
    }

    async fn attach_screenshot(&self, hold: &str) -> Result<Value> {
        let list = self.ask_server("tools/list", json!({})).await?;
        let mut names = items(&list["tools"])
            .iter()
            .filter_map(|tool| tool["name"].as_str());
        let tool = names
            .find(|name| name.ends_with("screenshot"))
            .context("the browser's server has no tool for it")?;
        let call = json!({ "name": tool, "arguments": {} });
        let taken = self.ask_server("tools/call", call).await?;
        let content = items(&taken["content"]);
        let image = content.iter().find(|block| block["type"] == "image");
        let data = image.and_then(|image| image["data"].as_str());
        let data = data.with_context(|| {
            let text = taken["content"][0]["text"].as_str().unwrap_or_default();
            format!("{tool} gave no image. {text}")
        })?;
        let path = format!("/holds/{}/screenshot", segment(hold));
        let image = BASE64_STANDARD.decode(data)?;
        self.additions.tools.post(&path, image).await
    }
}
