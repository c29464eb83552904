//! `writegate demo`, judged by the demo site's own record.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Client, Output, Process, Script, Signal, eventually, run, writegate};

struct Demo {
    process: Process,
    state: TempDir,
    proxy: String,
    site: String,
}

impl Demo {
    async fn start() -> Self {
        // The printed commands must survive a path that needs quoting.
        let state = TempDir::with_prefix("the demo's state").unwrap();
        // As on a first start, the folder is not there yet.
        std::fs::remove_dir(state.path()).unwrap();
        let mut command = writegate(state.path());
        command.args(["demo", "--no-browser"]);
        for flag in ["--listen", "--admin", "--site"] {
            command.args([flag, "127.0.0.1:0"]);
        }
        let process = Process::spawn(&mut command);
        let line = process.prints("A sample site runs").await;
        let list = line.split(' ').next_back().unwrap();
        process.prints("Ctrl-C").await;
        Self {
            site: list.strip_suffix("/admin/articles").unwrap().to_owned(),
            proxy: process.banner_address("proxy").await,
            process,
            state,
        }
    }

    /// The printed command that holds `text`, as if pasted into a shell.
    async fn pasted(&self, text: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &self.process.prints(text).await]);
        shell
    }

    async fn cli(&self, args: &[&str]) -> Output {
        run(writegate(self.state.path()).args(args)).await
    }

    async fn hold_on(&self, path: &str) -> String {
        eventually(&format!("a hold on {path}"), async || {
            let pending = self.cli(&["pending", "--json"]).await.json();
            let url = format!("{}{path}", self.site);
            let hold = pending.as_array()?.iter().find(|hold| hold["url"] == url)?;
            Some(hold["id"].as_str()?.to_owned())
        })
        .await
    }

    fn client(&self) -> Client {
        Client::new(&self.proxy, &self.state.path().join("ca.pem"))
    }

    async fn fetch(&self, path: &str) -> Vec<Value> {
        let answer = self
            .client()
            .get(format!("{}{path}", self.site))
            .send()
            .await;
        serde_json::from_value(answer.json()).unwrap()
    }

    async fn received(&self, path: &str) -> Vec<Value> {
        let mut received = self.fetch("/received").await;
        received.retain(|request| request["path"] == path);
        received
    }

    async fn article(&self, id: u32) -> Option<Value> {
        let articles = self.fetch("/admin/articles.json").await;
        articles.into_iter().find(|article| article["id"] == id)
    }

    async fn assert_one_signed_in_post(&self, path: &str) {
        let post = json!({ "method": "POST", "path": path, "signed_in": true });
        assert_eq!(self.received(path).await, [post]);
    }
}

#[tokio::test]
async fn with_no_browser_the_printed_approve_command_delivers_one_publish() {
    let demo = Demo::start().await;
    let publish = "/admin/articles/124/publish";
    demo.assert_one_signed_in_post("/admin/articles/124/draft")
        .await;
    assert!(demo.received(publish).await.is_empty());
    for step in [" pending", " show ", " log"] {
        let shown = run(&mut demo.pasted(step).await).await.ok();
        assert!(shown.contains(publish), "{step}: {shown}");
    }

    run(&mut demo.pasted(" approve ").await).await.ok();
    demo.process.prints("The site received 1 POST").await;
    demo.assert_one_signed_in_post(publish).await;
    assert_eq!(demo.article(124).await.unwrap()["status"], "published");
    demo.process.signal(Signal::INT);
    assert!(demo.process.exit().await.success());
}

#[tokio::test]
async fn the_printed_deny_command_keeps_the_publish_from_the_site() {
    let demo = Demo::start().await;
    run(&mut demo.pasted(" deny ").await).await.ok();
    demo.process.prints("The publish was denied").await;
    demo.process.prints("The site received 0 POST").await;
    assert!(
        demo.received("/admin/articles/124/publish")
            .await
            .is_empty()
    );
    assert_eq!(demo.article(124).await.unwrap()["status"], "draft");
}

#[tokio::test]
async fn the_publish_card_names_its_target_and_what_changes() {
    let demo = Demo::start().await;
    let hold = demo.hold_on("/admin/articles/124/publish").await;
    let card = demo.cli(&["show", &hold, "--json"]).await.json();
    let title = card["summary"].as_str().unwrap();
    for part in ["Publish", "Release notes for version 2.0"] {
        assert!(title.contains(part), "{card:#}");
    }
    let change = json!({
        "field": "email_subscribers",
        "label": "Email the subscribers",
        "from": "off",
        "to": "on",
        "sensitive": true,
    });
    assert_eq!(card["evidence"]["changes"], json!([change]));
}

#[tokio::test]
async fn the_printed_answer_files_this_article_and_lets_the_next_one_pass() {
    let demo = Demo::start().await;
    let section = "/admin/articles/122/section";
    assert!(demo.received(section).await.is_empty());
    run(&mut demo.pasted(" --always ").await).await.ok();
    demo.process.prints("The filing was approved").await;
    demo.assert_one_signed_in_post(section).await;

    let next = demo
        .client()
        .post(format!("{}/admin/articles/123/section", demo.site));
    assert_eq!(next.form("section=Product").send().await.status, 303);
    assert_eq!(demo.article(122).await.unwrap()["section"], "Company");
    assert_eq!(demo.article(123).await.unwrap()["section"], "Product");
    assert!(
        demo.received("/admin/articles/124/publish")
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_title_with_markup_stays_text() {
    let demo = Demo::start().await;
    let article = format!("{}/admin/articles/123", demo.site);
    let save = demo.client().post(format!("{article}/draft"));
    save.form("title=%22><b>x&body=</textarea><b>")
        .send()
        .await
        .assert_passed();
    for page in [article, format!("{}/admin/articles", demo.site)] {
        let answer = demo.client().get(page).send().await;
        assert!(answer.text().contains("&#60;b&#62;x") && !answer.text().contains("<b>"));
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_printed_curl_command_is_held_until_approved() {
    let demo = Demo::start().await;
    let publish = "/admin/articles/123/publish";
    let curl = Process::spawn_group(demo.pasted("curl --proxy").await.env("NO_PROXY", "*"));
    let hold = demo.hold_on(publish).await;
    assert!(demo.received(publish).await.is_empty());
    demo.cli(&["approve", &hold]).await.ok();
    assert!(curl.exit().await.success());
    assert_eq!(demo.received(publish).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn chromium_saves_a_draft_publishes_once_approved_and_never_deletes_when_denied() {
    let demo = Demo::start().await;
    let [draft, publish, delete] =
        ["draft", "publish", "delete"].map(|action| format!("/admin/articles/123/{action}"));
    let ca = demo.cli(&["ca", "--json"]).await.json();
    let args = [&demo.proxy, ca["spki"].as_str().unwrap(), &demo.site];
    let mut browser = Script::node("demo_editor.mjs", &args);

    assert!(browser.ask("list").await.contains("春节期间服务安排公告"));

    assert_eq!(browser.ask("save").await, "Draft saved as revision 2.");
    demo.assert_one_signed_in_post(&draft).await;
    let saved = demo.article(123).await.unwrap();
    assert_eq!(saved["title"], "Prices 价格");
    let log = demo.cli(&["log", "--format", "json"]).await.json_lines();
    let url = format!("{}{draft}", demo.site);
    assert!(
        log.iter()
            .any(|line| line["url"] == url && line["tier"] == "write"),
        "{log:#?}"
    );

    assert_eq!(browser.ask("publish").await, "202");
    let hold = demo.hold_on(&publish).await;
    assert!(demo.received(&publish).await.is_empty());
    assert_eq!(demo.article(123).await.unwrap(), saved);

    demo.cli(&["approve", &hold]).await.ok();
    assert_eq!(browser.ask("published").await, "/admin/articles/123");
    demo.assert_one_signed_in_post(&publish).await;

    assert!(browser.ask("delete").await.starts_with("Waiting"));
    demo.cli(&["deny", &demo.hold_on(&delete).await]).await.ok();
    assert!(browser.ask("refused").await.starts_with("Not done (403)"));
    assert_eq!(browser.ask("backToList").await.to_lowercase(), "published");
    assert_eq!(browser.ask("deleteAll").await, "Blocked by writegate");
    browser.finish().await;

    let delete_all = demo.received("/admin/articles/delete-all").await;
    assert!(delete_all.is_empty());
    assert!(demo.received(&delete).await.is_empty());
    demo.assert_one_signed_in_post(&publish).await;
    let article = demo.article(123).await.unwrap();
    assert_eq!(
        (&article["status"], &article["revision"]),
        (&json!("published"), &json!(3))
    );
}
