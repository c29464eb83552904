//! An agent's tools, over MCP. Each is a call to `writegate.internal`, or a read of its own task's
//! report, so nothing here approves, resumes or changes a rule.

mod additions;
mod arguments;
pub(crate) mod client_config;
mod relay;
mod screenshots;
mod status;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Method;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub(crate) use relay::Relay;

use super::internal::{GateClient, LARGEST_IMAGE, segment};
use crate::audit::report::Report;

const POLL: Duration = Duration::from_millis(200);
/// MCP clients commonly give up on a call after 60 seconds.
const DEFAULT_WAIT: u64 = 25;
const LONGEST_WAIT: u64 = 50;

/// Finds the gate at each call, since the gate may start after this server does, and stop before it.
pub(crate) trait GateLocator: Send + Sync + 'static {
    fn gate(&self) -> Result<GateClient>;
    /// The task's report without its gate, if the store is within reach.
    fn recorded(&self) -> Result<Option<Report>>;
}

#[derive(Clone)]
struct Tools {
    locator: Arc<dyn GateLocator>,
    /// The agent has been told the news up to here.
    cursor: Arc<AtomicI64>,
    /// The relay does so, and the agent is not asked to.
    attaches_screenshots: bool,
}

/// Serves on standard input and output until the client leaves.
pub(crate) async fn serve(locator: impl GateLocator) -> Result<()> {
    let server = Tools::new(locator).serve(rmcp::transport::stdio()).await?;
    server.waiting().await?;
    Ok(())
}

#[tool_router]
impl Tools {
    #[tool(
        description = "What was written, held or refused since you were last told, with the task's state, its plan and advice on what to do next.",
        annotations(read_only_hint = true)
    )]
    async fn status(&self) -> CallToolResult {
        let task = self.take_news(self.cursor()).await;
        result(task.map(|task| status::with_tool_advice(task, self.attaches_screenshots)))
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
        cancelled: CancellationToken,
    ) -> CallToolResult {
        // The client discards the result of a cancelled call, so that must take no news.
        let waited = cancelled.run_until_cancelled(self.wait(wait)).await;
        result(waited.unwrap_or_else(|| Err(anyhow!("the call was cancelled"))))
    }

    #[tool(
        description = "The task's latest requests that were not sent, each with its rule and reason.",
        annotations(read_only_hint = true)
    )]
    async fn why_stopped(
        &self,
        Parameters(asked): Parameters<arguments::Stopped>,
    ) -> CallToolResult {
        let part = segment(&asked.url.unwrap_or_default());
        result(self.get(&format!("/stopped?url={part}")).await)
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
    fn new(locator: impl GateLocator) -> Self {
        Self {
            locator: Arc::new(locator),
            cursor: Arc::default(),
            attaches_screenshots: false,
        }
    }

    fn cursor(&self) -> i64 {
        self.cursor.load(Ordering::Relaxed)
    }

    /// The task's status, with the news after a cursor. The caller must pass it on to the agent.
    async fn take_news(&self, after: i64) -> Result<Value> {
        let task = self.get(&format!("/?after={after}")).await?;
        self.mark_as_told(&task);
        Ok(task)
    }

    fn mark_as_told(&self, task: &Value) {
        let cursor = task["cursor"].as_i64().unwrap_or_default();
        self.cursor.fetch_max(cursor, Ordering::Relaxed);
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Bytes::new()).await
    }

    async fn post(&self, path: &str, body: impl Into<Bytes>) -> Result<Value> {
        self.call(Method::POST, path, body.into()).await
    }

    async fn call(&self, method: Method, path: &str, body: Bytes) -> Result<Value> {
        let (status, answer) = self.locator.gate()?.call(method, path, body).await?;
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
        let locator = self.locator.clone();
        let recorded = tokio::task::spawn_blocking(move || locator.recorded()).await?;
        let report = recorded.with_context(|| format!("{gate_error:#}"))?;
        Ok(json!(report.ok_or(gate_error)?))
    }

    async fn wait(&self, asked: arguments::Wait) -> Result<Value> {
        let seconds = asked.timeout_seconds.unwrap_or(DEFAULT_WAIT);
        let deadline = Instant::now() + Duration::from_secs(seconds.min(LONGEST_WAIT));
        let path = format!("/?after={}", self.cursor());
        let mut awaited = Vec::from_iter(asked.hold);
        let mut task = self.get(&path).await?;
        loop {
            if awaited.is_empty() {
                awaited = status::default_holds(&task);
            }
            let hold = match status::foremost(&task, &awaited) {
                Some(id) => Some(self.get(&format!("/holds/{}", segment(id))).await?),
                None => None,
            };
            // Read second, so that the news has the end of a hold that has ended.
            task = self.get(&path).await?;
            // A request that a click sent late has just been held.
            if awaited.is_empty() && !status::default_holds(&task).is_empty() {
                continue;
            }
            let (is_over, result) =
                status::wait_result(&task, hold.as_ref(), self.attaches_screenshots);
            if is_over || Instant::now() >= deadline {
                self.mark_as_told(&task);
                return Ok(result);
            }
            tokio::time::sleep(POLL).await;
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
