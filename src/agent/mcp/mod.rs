//! An agent's tools, over MCP. Each is a call to `writegate.internal`, or a read of its own task's
//! report, so nothing here approves, resumes or changes a rule.

mod arguments;
pub(crate) mod client_config;
mod status;

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Method;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde_json::{Value, json};

use super::internal::{GateClient, LARGEST_IMAGE, segment};
use crate::audit::report::Report;

const POLL: Duration = Duration::from_millis(200);
/// MCP clients commonly give up on a call after 60 seconds.
const DEFAULT_WAIT: u64 = 25;
const LONGEST_WAIT: u64 = 50;
const MOST_STOPPED: usize = 20;

/// Finds the gate at each call, since the gate may start after this server does, and stop before it.
pub(crate) trait GateLocator: Send + Sync + 'static {
    fn gate(&self) -> Result<GateClient>;
    /// The task's report without its gate, if the store is within reach.
    fn recorded(&self) -> Result<Option<Report>>;
}

#[derive(Clone)]
struct Tools(Arc<dyn GateLocator>);

/// Serves on standard input and output until the client leaves.
pub(crate) async fn serve(locator: impl GateLocator) -> Result<()> {
    let tools = Tools(Arc::new(locator));
    let server = tools.serve(rmcp::transport::stdio()).await?;
    server.waiting().await?;
    Ok(())
}

#[tool_router]
impl Tools {
    #[tool(
        description = "The task's state, its holds and its plan, with advice on what to do next. Call it after each click that may write.",
        annotations(read_only_hint = true)
    )]
    async fn status(&self) -> CallToolResult {
        result(self.get("/").await.map(status::with_tool_advice))
    }

    #[tool(
        description = "Say which step of the plan you are about to perform. Steps only go forward."
    )]
    async fn announce_step(&self, Parameters(step): Parameters<arguments::Step>) -> CallToolResult {
        let path = format!("/steps/{}", segment(&step.step));
        result(self.post(&path, "").await)
    }

    #[tool(
        description = "Report whether a step gave what it expects. A failure pauses the task's writes until a person resumes it."
    )]
    async fn report_step(
        &self,
        Parameters(step): Parameters<arguments::StepResult>,
    ) -> CallToolResult {
        let body = json!({ "passed": step.passed, "text": step.text, "url": step.url });
        let path = format!("/steps/{}/result", segment(&step.step));
        result(self.post(&path, body.to_string()).await)
    }

    #[tool(
        description = "Bind yourself to a plan, if the task has none. It can only tighten: writes are refused in a read_only step and held in an irreversible one."
    )]
    async fn submit_plan(&self, Parameters(plan): Parameters<arguments::Plan>) -> CallToolResult {
        let body = json!({ "steps": plan.steps });
        result(self.post("/plan", body.to_string()).await)
    }

    #[tool(
        description = "Wait for a person to decide a hold or resume the task. If `timed_out` is true, call it again.",
        annotations(read_only_hint = true)
    )]
    async fn wait_for_decision(
        &self,
        Parameters(wait): Parameters<arguments::Wait>,
    ) -> CallToolResult {
        result(self.wait(wait).await)
    }

    #[tool(
        description = "The task's latest requests that were not sent, each with its rule and reason.",
        annotations(read_only_hint = true)
    )]
    async fn why_stopped(
        &self,
        Parameters(asked): Parameters<arguments::Stopped>,
    ) -> CallToolResult {
        let part = asked.url.unwrap_or_default();
        let matches = |request: &&Value| {
            request["url"]
                .as_str()
                .is_some_and(|url| url.contains(&part))
        };
        result(self.get("/stopped").await.map(|all| {
            let all = all["stopped"].as_array().into_iter().flatten();
            json!({ "stopped": all.filter(matches).take(MOST_STOPPED).collect::<Vec<_>>() })
        }))
    }

    #[tool(
        description = "What tier a request would get now: read, support, write, drop, irreversible (held) or block. Nothing is sent.",
        annotations(read_only_hint = true)
    )]
    async fn classify(
        &self,
        Parameters(request): Parameters<arguments::Request>,
    ) -> CallToolResult {
        result(self.post("/classify", json!(request).to_string()).await)
    }

    #[tool(
        description = "Show the approver a screenshot, on the pending hold's card and in the report."
    )]
    async fn attach_screenshot(
        &self,
        Parameters(screenshot): Parameters<arguments::Screenshot>,
    ) -> CallToolResult {
        result(self.attach(screenshot).await)
    }

    #[tool(description = "Leave a note for the approver and the report.")]
    async fn add_note(&self, Parameters(note): Parameters<arguments::Note>) -> CallToolResult {
        result(self.post("/notes", json!(note).to_string()).await)
    }

    #[tool(
        description = "Ask a person to take over, as at a sign-in page or a CAPTCHA. The task's writes pause until they resume it."
    )]
    async fn call_person(&self, Parameters(help): Parameters<arguments::Help>) -> CallToolResult {
        result(self.post("/help", json!(help).to_string()).await)
    }

    #[tool(
        description = "What became of the task: steps completed, writes, what is left to follow up, and the verdict.",
        annotations(read_only_hint = true)
    )]
    async fn report(&self) -> CallToolResult {
        result(self.live_or_recorded_report().await)
    }
}

#[tool_handler]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("writegate", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("instructions.txt"))
    }
}

impl Tools {
    async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Bytes::new()).await
    }

    async fn post(&self, path: &str, body: impl Into<Bytes>) -> Result<Value> {
        self.call(Method::POST, path, body.into()).await
    }

    async fn call(&self, method: Method, path: &str, body: Bytes) -> Result<Value> {
        let (status, answer) = self.0.gate()?.call(method, path, body).await?;
        if !status.is_success() {
            bail!("{}", answer["detail"].as_str().unwrap_or(status.as_str()));
        }
        Ok(answer)
    }

    async fn live_or_recorded_report(&self) -> Result<Value> {
        let gate_error = match self.get("/report").await {
            Ok(report) => return Ok(report),
            Err(error) => error,
        };
        let locator = self.0.clone();
        let recorded = tokio::task::spawn_blocking(move || locator.recorded()).await?;
        let report = recorded.with_context(|| format!("{gate_error:#}"))?;
        Ok(json!(report.ok_or(gate_error)?))
    }

    async fn wait(&self, asked: arguments::Wait) -> Result<Value> {
        let seconds = asked.timeout_seconds.unwrap_or(DEFAULT_WAIT);
        let deadline = Instant::now() + Duration::from_secs(seconds.min(LONGEST_WAIT));
        let mut task = self.get("/").await?;
        let id = asked
            .hold
            .or_else(|| status::default_hold(&task).map(Into::into));
        loop {
            let hold = match &id {
                Some(id) => Some(self.get(&format!("/holds/{}", segment(id))).await?),
                None => None,
            };
            let (is_over, result) = status::wait_result(&task, hold.as_ref());
            if is_over || Instant::now() >= deadline {
                return Ok(result);
            }
            tokio::time::sleep(POLL).await;
            task = self.get("/").await?;
        }
    }

    async fn attach(&self, screenshot: arguments::Screenshot) -> Result<Value> {
        let image = match (screenshot.path, screenshot.base64) {
            (Some(path), None) => {
                read_image(&path).with_context(|| format!("cannot read {path}"))?
            }
            (None, Some(text)) => BASE64_STANDARD
                .decode(text.rsplit(',').next().unwrap_or_default().trim())
                .context("`base64` is not Base64")?,
            _ => bail!("give either `path` or `base64`"),
        };
        let task = self.get("/").await?;
        let hold = screenshot.hold.as_deref();
        let path = match hold.or(status::hold_for_screenshot(&task)) {
            Some(hold) => format!("/holds/{}/screenshot", segment(hold)),
            None => "/screenshot".into(),
        };
        self.post(&path, image).await
    }
}

fn read_image(path: &str) -> Result<Vec<u8>> {
    let file = std::fs::metadata(path)?;
    anyhow::ensure!(
        file.is_file() && file.len() <= LARGEST_IMAGE as u64,
        "it is not a file of at most {} MiB",
        LARGEST_IMAGE >> 20
    );
    let mut image = Vec::new();
    std::fs::File::open(path)?
        .take(LARGEST_IMAGE as u64)
        .read_to_end(&mut image)?;
    Ok(image)
}

fn result(answer: Result<Value>) -> CallToolResult {
    match answer {
        Ok(value) => CallToolResult::structured(value),
        Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
    }
}
