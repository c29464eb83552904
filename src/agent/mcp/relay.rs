//! Stands between an MCP client and a browser's MCP server, both of which write one JSON message a
//! line. It adds the gate's news to each tool result, and passes all else on unchanged.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex as AsyncMutex, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::GateLocator;
use super::additions::Additions;
use crate::inspect::parse_json;
use crate::model::{printable, random_hex};
use crate::system::terminal::say;

const MAX_MESSAGE_MIB: u64 = 64;
/// How long the server has to answer a request of the relay's own.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// The code that JSON-RPC defines.
const INTERNAL_ERROR: i32 = -32603;
const SERVER_ENDED: &str = "The browser's server ended before it answered.";

pub(crate) struct Relay {
    pub(super) additions: Additions,
    client: AsyncMutex<Stdout>,
    /// None once the client has left.
    server: AsyncMutex<Option<ChildStdin>>,
    /// By the JSON text of their ids.
    unanswered: Mutex<HashMap<String, Request>>,
}

/// A request whose answer is not simply passed on.
enum Request {
    Greeting,
    ToolList,
    /// It is told the news after this cursor, so that no call takes those of one that overlaps it.
    ToolCall(i64),
    /// A call of one of the gate's tools, which the server never sees.
    GateToolCall(CancellationToken),
    /// One of the relay's own, which the client never sees.
    Own(oneshot::Sender<Value>),
}

impl Relay {
    pub async fn new(locator: impl GateLocator, server: ChildStdin) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            additions: Additions::new(locator).await?,
            client: AsyncMutex::new(tokio::io::stdout()),
            server: AsyncMutex::new(Some(server)),
            unanswered: Mutex::default(),
        }))
    }

    /// Returns when the client has left.
    pub async fn client_to_server(self: &Arc<Self>) -> Result<()> {
        let mut client = BufReader::new(tokio::io::stdin());
        while let Some(mut line) = next_line(&mut client).await? {
            // The server gives the error for what is not JSON.
            let mut message: Value = parse_json(&line).unwrap_or_default();
            let request = match message["method"].as_str() {
                Some("initialize" | "server/discover") => Some(Request::Greeting),
                Some("tools/list") => Some(Request::ToolList),
                Some("tools/call") if self.additions.has_tool(&message["params"]["name"]) => {
                    self.start_gate_tool(message);
                    continue;
                }
                Some("tools/call") => {
                    if let Some(name) = self.additions.original_name(&message["params"]["name"]) {
                        message["params"]["name"] = name.into();
                        line = to_line(&message);
                    }
                    Some(Request::ToolCall(self.additions.tools.cursor()))
                }
                // The client discards the result of a cancelled call, so that must carry no news.
                Some("notifications/cancelled") => {
                    let cancelled = self.take(&message["params"]["requestId"]);
                    if let Some(Request::GateToolCall(call)) = cancelled {
                        call.cancel();
                        continue;
                    }
                    None
                }
                _ => None,
            };
            if let Some(request) = request {
                self.remember(&message["id"], request);
            }
            self.send_to_server(&line).await?;
        }
        Ok(())
    }

    /// Returns when the server has closed its output.
    pub async fn server_to_client(&self, server: ChildStdout) -> Result<()> {
        let mut server = BufReader::new(server);
        while let Some(line) = next_line(&mut server).await? {
            if !is_message(&line) {
                let text = String::from_utf8_lossy(&line);
                say(format_args!("{}", printable(text.trim_end())));
                continue;
            }
            // What is nested too deeply to parse is passed on as it is.
            let mut message: Value = parse_json(&line).unwrap_or_default();
            // The server's own requests have ids too, which may equal the client's.
            let is_answer = message["method"].is_null();
            let request = is_answer.then(|| self.take(&message["id"])).flatten();
            let result = message.get_mut("result").filter(|it| it.is_object());
            let is_changed = match (request, result) {
                (Some(Request::Own(asker)), _) => {
                    asker.send(message).ok();
                    continue;
                }
                (Some(Request::Greeting), Some(result)) => {
                    self.additions.add_instructions(result);
                    true
                }
                (Some(Request::ToolList), Some(result)) => self.additions.add_tools(result),
                (Some(Request::ToolCall(after)), _) => {
                    self.additions.add_news(&mut message, after).await
                }
                _ => false,
            };
            let line = if is_changed { to_line(&message) } else { line };
            self.send_to_client(&line).await?;
        }
        self.fail_unanswered_calls().await
    }

    /// The server may have sent a write before it ended, and the agent must not repeat that.
    async fn fail_unanswered_calls(&self) -> Result<()> {
        let unanswered = std::mem::take(&mut *self.unanswered.lock());
        for (id, request) in unanswered {
            if let Request::ToolCall(after) = request {
                let id: Value = serde_json::from_str(&id)?;
                let error = json!({ "code": INTERNAL_ERROR, "message": SERVER_ENDED });
                let mut answer = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                self.additions.add_news(&mut answer, after).await;
                self.send_to_client(&to_line(&answer)).await?;
            }
        }
        Ok(())
    }

    /// Closes the server's input, which is how MCP asks a server to exit.
    pub async fn hang_up(&self) {
        self.server.lock().await.take();
    }

    /// Makes a request of the relay's own, and returns its result.
    pub(super) async fn ask_server(&self, method: &str, params: Value) -> Result<Value> {
        let id = json!(format!("writegate-{}", random_hex::<8>()));
        let (asker, answer) = oneshot::channel();
        self.remember(&id, Request::Own(asker));
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.send_to_server(&to_line(&request)).await?;
        let answer = timeout(ANSWER_TIMEOUT, answer).await;
        let mut answer = answer.context("the browser's server did not answer")??;
        if let Some(error) = answer["error"]["message"].as_str() {
            bail!("{error}");
        }
        Ok(answer["result"].take())
    }

    fn start_gate_tool(self: &Arc<Self>, call: Value) {
        let cancelled = CancellationToken::new();
        self.remember(&call["id"], Request::GateToolCall(cancelled.clone()));
        let relay = Arc::clone(self);
        tokio::spawn(async move {
            let calling = relay.additions.call_tool(&call["params"]);
            let Some(result) = cancelled.run_until_cancelled(calling).await else {
                return;
            };
            relay.take(&call["id"]);
            let answer = json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
            relay.send_to_client(&to_line(&answer)).await.ok();
        });
    }

    fn remember(&self, id: &Value, request: Request) {
        self.unanswered.lock().insert(id.to_string(), request);
    }

    fn take(&self, id: &Value) -> Option<Request> {
        self.unanswered.lock().remove(&id.to_string())
    }

    async fn send_to_server(&self, line: &[u8]) -> Result<()> {
        let mut server = self.server.lock().await;
        let server = server.as_mut().context("the client has left")?;
        let written = server.write_all(line).await;
        written.context("the browser's server has stopped reading")
    }

    async fn send_to_client(&self, line: &[u8]) -> Result<()> {
        let mut client = self.client.lock().await;
        client.write_all(line).await?;
        Ok(client.flush().await?)
    }
}

/// The next line, with its line feed.
async fn next_line(peer: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    let limit = MAX_MESSAGE_MIB << 20;
    let mut line = Vec::new();
    let length = peer.take(limit).read_until(b'\n', &mut line).await?;
    ensure!(
        (length as u64) < limit,
        "an MCP message is over the limit of {MAX_MESSAGE_MIB} MiB"
    );
    Ok((length > 0).then_some(line))
}

/// Whether it is a JSON object or array. Some servers also print their log to standard output.
fn is_message(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line);
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(&text).is_ok()
}

fn to_line(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}
