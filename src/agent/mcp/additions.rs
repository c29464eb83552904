//! What the relay adds to a browser's MCP server: instructions, a few tools, and the gate's news.

use std::time::Duration;

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{GateLocator, Tools, result, status};

const TOOLS: [&str; 2] = ["wait_for_decision", "call_person"];
const PLAN_TOOLS: [&str; 3] = ["status", "announce_step", "report_step"];
const PLAN_INSTRUCTIONS: &str = "This task has a plan, which `status` shows. Call `announce_step` before each step and `report_step` after it. Steps only go forward.";
/// The prefix for a tool of the server's that has the name of one of the gate's.
const RENAMED: &str = "wrapped_";

/// A click's handler may start its request a moment after the click has returned.
const LATE_REQUESTS: Duration = Duration::from_millis(250);

pub(super) struct Additions {
    pub tools: Tools,
    offered: Vec<Tool>,
    has_plan: bool,
}

impl Additions {
    pub async fn new(locator: impl GateLocator) -> Result<Self> {
        let tools = Tools {
            attaches_screenshots: true,
            ..Tools::new(locator)
        };
        let has_plan = !tools.get("/").await?["plan"].is_null();
        let mut offered = Tools::tool_router().list_all();
        offered.retain(|tool| {
            let name: &str = &tool.name;
            TOOLS.contains(&name) || (has_plan && PLAN_TOOLS.contains(&name))
        });
        Ok(Self {
            tools,
            offered,
            has_plan,
        })
    }

    pub fn has_tool(&self, name: &Value) -> bool {
        let name = name.as_str();
        self.offered.iter().any(|tool| Some(&*tool.name) == name)
    }

    /// The server's own name for a tool that `add_tools` renamed.
    pub fn original_name(&self, name: &Value) -> Option<String> {
        let original = name.as_str()?.strip_prefix(RENAMED)?;
        self.has_tool(&original.into()).then(|| original.into())
    }

    /// `greeting` is a JSON object.
    pub fn add_instructions(&self, greeting: &mut Value) {
        let parts = [
            greeting["instructions"].as_str(),
            Some(include_str!("relay_instructions.txt").trim_end()),
            self.has_plan.then_some(PLAN_INSTRUCTIONS),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        greeting["instructions"] = parts.join("\n\n").into();
    }

    /// Returns whether it changed the list. The gate's tools go on its last page.
    pub fn add_tools(&self, page: &mut Value) -> bool {
        let is_last_page = page["nextCursor"].is_null();
        let Some(Value::Array(tools)) = page.get_mut("tools") else {
            return false;
        };
        for name in tools.iter_mut().filter_map(|tool| tool.get_mut("name")) {
            if self.has_tool(name) {
                *name = format!("{RENAMED}{}", name.as_str().unwrap_or_default()).into();
            }
        }
        if is_last_page {
            tools.extend(self.offered.iter().map(|tool| json!(tool)));
        }
        true
    }

    /// Adds to the result or the error of a tool's call. Returns whether it added anything.
    pub async fn add_news(&self, answer: &mut Value, after: i64) -> bool {
        if let Some(Value::Array(content)) = answer.pointer_mut("/result/content")
            && let Some(text) = self.news(after).await
        {
            content.push(json!({ "type": "text", "text": text }));
            return true;
        }
        if let Some(Value::String(error)) = answer.pointer_mut("/error/message")
            && let Some(text) = self.news(after).await
        {
            *error = format!("{error}\n\n{text}");
            return true;
        }
        false
    }

    async fn news(&self, after: i64) -> Option<String> {
        tokio::time::sleep(LATE_REQUESTS).await;
        let lines = match self.tools.take_news(after).await {
            Ok(task) => status::lines(&task),
            Err(error) => vec![format!(
                "It is not known what was sent during this call ({error:#}). Stop, and tell your user."
            )],
        };
        (!lines.is_empty()).then(|| format!("### writegate\n- {}", lines.join("\n- ")))
    }

    /// `call` has the `name` of one of the gate's tools, and its `arguments`.
    pub async fn call_tool(&self, call: &Value) -> CallToolResult {
        let tools = &self.tools;
        let calling = async {
            anyhow::Ok(match call["name"].as_str() {
                Some("wait_for_decision") => result(tools.wait(arguments(call)?.0).await),
                Some("call_person") => tools.call_person(arguments(call)?).await,
                Some("announce_step") => tools.announce_step(arguments(call)?).await,
                Some("report_step") => tools.report_step(arguments(call)?).await,
                _ => tools.status().await,
            })
        };
        calling.await.unwrap_or_else(|error| result(Err(error)))
    }
}

fn arguments<T: DeserializeOwned>(call: &Value) -> Result<Parameters<T>> {
    let given = match &call["arguments"] {
        Value::Null => json!({}),
        given => given.clone(),
    };
    Ok(Parameters(serde_json::from_value(given)?))
}
