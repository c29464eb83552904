//! `--ask`: questions, their answers, the requests that wait behind them, and a site's follow-ups.

mod answers;
mod browser;
mod confirmations;
mod follow_ups;
mod queue;

use serde_json::Value;

use crate::support::{Call, Gate, Origin, Signal};

const HTML: [(&str, &str); 1] = [("content-type", "text/html")];

async fn asking_gate() -> Gate {
    Gate::with().args(&["--ask"]).start().await
}

/// A change to record `number` that no built-in rule names.
fn paint(gate: &Gate, site: &Origin, number: u32) -> Call {
    let url = site.url(&format!("/boats/{number}/colour"));
    gate.client().post(url).form("colour=red")
}

fn painted(numbers: impl IntoIterator<Item = u32>) -> Vec<String> {
    let request = |number| format!("POST /boats/{number}/colour");
    numbers.into_iter().map(request).collect()
}

async fn always(gate: &Gate, hold: &str, tier: &str) {
    gate.cli(&["approve", hold, "--always", tier]).await.ok();
}

async fn taught(gate: &Gate) -> Vec<Value> {
    serde_json::from_value(gate.api().get("/api/taught").await).unwrap()
}

async fn stop_and_verify(gate: &Gate) {
    gate.stop(Signal::TERM).await;
    gate.cli(&["verify"]).await.ok();
}
