//! Questions and follow-ups under a real Chromium.

use serde_json::{Value, json};

use super::{HTML, always, asking_gate, painted, stop_and_verify};
use crate::support::{Gate, Origin, Script, eventually};

const PAGE: &[u8] = br#"<link rel=icon href="data:,">
<form method=post action=/boats/9/colour><input name=colour value=red><button id=paint>Go</button></form>
<form method=post action=/boats/1/publish><input name=note value=hi><button id=publish>Go</button></form>
<script>
const paint = (number) => fetch(`/boats/${number}/colour`, { method: "POST", body: new URLSearchParams("colour=red") })
  .then((answer) => answer.status);
</script>"#;

async fn open(gate: &Gate, site: &Origin, scripts: bool) -> Script {
    site.answers("/", 200, &HTML, PAGE);
    let ca = gate.cli(&["ca", "--json"]).await.json();
    let spki = ca["spki"].as_str().unwrap();
    let mut browser = Script::node("holds.mjs", &[&gate.proxy_url(), spki]);
    let options = json!({ "javaScriptEnabled": scripts });
    browser.ask(json!(["open", site.url("/"), options])).await;
    browser
}

async fn step(browser: &mut Script, name: &str, argument: &str) -> Value {
    browser.say(json!([name, argument]));
    browser.json().await
}

fn posts(site: &Origin) -> Vec<String> {
    let mut requests = site.requests();
    requests.retain(|request| request.starts_with("POST"));
    requests
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_page_goes_on_after_one_answer_and_reads_meanwhile() {
    for (site, count) in [(Origin::tls().await, 8), (Origin::plain().await, 4)] {
        let gate = asking_gate().await;
        let mut browser = open(&gate, &site, true).await;
        let start =
            format!("window.all = Array.from({{ length: {count} }}, (_, at) => paint(at)), 0");
        step(&mut browser, "run", &start).await;
        let hold = gate.hold().await;
        let read = "fetch('/news').then((answer) => answer.status)";
        assert_eq!(step(&mut browser, "run", read).await, 200);
        assert!(posts(&site).is_empty());
        always(&gate, &hold, "write").await;
        let statuses = step(&mut browser, "run", "Promise.all(all)").await;
        assert_eq!(statuses, json!(vec![200; count as usize]));
        let mut sent = posts(&site);
        sent.sort();
        assert_eq!(sent, painted(0..count));
        browser.finish().await;
        stop_and_verify(&gate).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_form_behind_a_question_waits_on_a_page_that_gives_way_to_its_answer() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let mut browser = open(&gate, &site, true).await;
    step(&mut browser, "run", "paint(1), 0").await;
    let hold = gate.hold().await;
    step(&mut browser, "click", "#paint").await;
    step(&mut browser, "sees", "waits its turn").await;
    always(&gate, &hold, "write").await;
    step(&mut browser, "sees", "POST /boats/9/colour").await;
    assert_eq!(posts(&site), painted([1, 9]));
    browser.finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn redirects_after_the_waiting_page_keep_the_method_and_the_body() {
    let rules = "include = ['builtin:default']\n\
        [[rule]]\nid = 'relay'\ntier = 'write'\nmethods = 'POST'\npaths = '/relay'";
    for (site, scripts) in [(Origin::tls().await, true), (Origin::plain().await, false)] {
        site.redirects("/boats/1/publish", 307, "../../relay");
        site.redirects("/relay", 308, "/harbour?at=1#top");
        let gate = Gate::with().rules(rules).start().await;
        let mut browser = open(&gate, &site, scripts).await;
        step(&mut browser, "click", "#publish").await;
        gate.approve(&gate.hold().await).await;
        let second = gate.hold().await;
        assert_eq!(posts(&site), ["POST /boats/1/publish", "POST /relay"]);
        gate.approve(&second).await;
        step(&mut browser, "sees", "POST /harbour?at=1").await;
        let last = site.receives("/harbour").await;
        assert_eq!(last.text(), "note=hi");
        assert_eq!(last.header("origin"), Some(&*site.url("")));

        step(&mut browser, "goto", &site.url("/relay")).await;
        eventually("a plain GET", async || {
            site.requests().contains(&"GET /relay".into()).then_some(())
        })
        .await;
        assert_eq!(posts(&site).len(), 3);
        browser.finish().await;
        stop_and_verify(&gate).await;
    }
}
