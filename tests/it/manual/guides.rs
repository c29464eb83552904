//! Each guide, followed from its first command to its last and judged by the sample site's record.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::page::{Page, all_pages, in_checkout};
use super::transcript::Reader;
use crate::support::{Client, eventually, run, writegate};

const BROWSER: &str = "docs/browser.md";
const LEARN: &str = "docs/learn.md";
const CI: &str = "docs/ci.md";
const AGENT: &str = "docs/agent.md";

async fn follow(guide: &str) -> Reader {
    Reader::follow(&Page::read(in_checkout(guide))).await
}

/// What the sample site received for one article, as `METHOD /path`.
async fn received(reader: &Reader, article: &str) -> Vec<String> {
    received_by_demo_in(".local/state/writegate", reader, article).await
}

async fn received_by_demo_in(state: &str, reader: &Reader, article: &str) -> Vec<String> {
    let ca = reader.file(state).join("ca.pem");
    let client = Client::new(&reader.real("127.0.0.1:8080"), &ca);
    let record = client.get(reader.real("https://127.0.0.1:8443/received"));
    let record = record.send().await.json();
    let line = |request: &Value| {
        let method = request["method"].as_str()?;
        let path = request["path"].as_str()?.strip_prefix("/admin/articles")?;
        path.contains(article).then(|| format!("{method} {path}"))
    };
    record.as_array().unwrap().iter().filter_map(line).collect()
}

#[tokio::test]
#[ignore = "needs Chromium and curl"]
async fn the_browser_guide_publishes_once_and_files_once() {
    let reader = follow(BROWSER).await;
    assert_eq!(
        received(&reader, "124").await,
        ["POST /124/draft", "GET /124", "POST /124/publish"]
    );
    assert_eq!(
        received(&reader, "122").await,
        ["GET /122", "POST /122/section"]
    );
    let visit = async || Some(received(&reader, "123").await).filter(|got| !got.is_empty());
    assert_eq!(eventually("the browser's visit", visit).await, ["GET /123"]);
}

#[tokio::test]
#[ignore = "needs curl and openssl"]
async fn the_learning_guide_files_one_article_after_a_question_and_another_without() {
    let reader = follow(LEARN).await;
    assert_eq!(
        received_by_demo_in("demo", &reader, "123").await,
        ["GET /123", "POST /123/section"]
    );
    assert_eq!(
        received_by_demo_in("demo", &reader, "122").await,
        ["GET /122", "POST /122/section"]
    );
}

#[tokio::test]
#[ignore = "needs curl and openssl"]
async fn the_ci_guide_lets_out_no_write() {
    let reader = follow(CI).await;
    assert_eq!(received(&reader, "123").await, ["GET /123"]);
    let junit = fs::read_to_string(reader.file("writegate.xml")).unwrap();
    assert!(junit.contains("held=publish"), "{junit}");
}

#[tokio::test]
#[ignore = "needs curl, openssl and npx"]
async fn the_agent_guide_saves_and_publishes_once_and_configures_a_wrapped_browser() {
    let reader = follow(AGENT).await;
    let mut writes = received(&reader, "123").await;
    writes.retain(|request| request.starts_with("POST"));
    assert_eq!(writes, ["POST /123/draft", "POST /123/publish"]);
    let config = fs::read_to_string(reader.file(".mcp.json")).unwrap();
    let config: Value = serde_json::from_str(&config).unwrap();
    let servers = config["mcpServers"].as_object().unwrap();
    assert!(servers.keys().eq(["writegate-browser"]));
}

#[tokio::test]
async fn the_commands_on_the_other_pages_print_what_is_shown() {
    let guides = [BROWSER, LEARN, CI, AGENT].map(in_checkout);
    let mut pages = all_pages();
    pages.retain(|page| !guides.contains(&page.path));
    pages.retain(|page| page.blocks.iter().any(|block| block.language == "console"));
    assert!(!pages.is_empty());
    for page in &pages {
        Reader::follow(page).await;
    }
}

#[tokio::test]
async fn every_rule_file_and_plan_in_the_manual_loads() {
    let folder = TempDir::new().unwrap();
    let blocks = all_pages().into_iter().flat_map(|page| page.blocks);
    let mut loaded = 0;
    for block in blocks.filter(|block| ["toml", "yaml"].contains(&block.language.as_str())) {
        let command: &[&str] = match block.text.as_str() {
            text if text.starts_with("task:") => &["plan"],
            text if block.language == "toml" || text.starts_with("risk_rules:") => {
                &["rules", "check"]
            }
            _ => continue,
        };
        let file = folder.path().join("sample").with_extension(&block.language);
        fs::write(&file, &block.text).unwrap();
        let output = run(writegate(folder.path()).args(command).arg(file)).await;
        assert_eq!(output.code, 0, "{}\n{}", block.text, output.stderr);
        loaded += 1;
    }
    assert!(loaded > 0);
}
