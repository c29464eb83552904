//! Holds under a real Chromium.

use serde_json::{Value, json};

use crate::repeated_requests::{RULES, acts, presence_becomes};
use crate::support::{Gate, Origin, Script, Signal};

const WAITING: &str = "Waiting for a person to approve";

struct Scene {
    site: Origin,
    gate: Gate,
    browser: Script,
}

impl Scene {
    async fn at(site: Origin) -> Self {
        let mut scene = Self::unopened(site, &[]).await;
        scene.open(json!({})).await;
        scene
    }

    async fn unopened(site: Origin, flags: &[&str]) -> Self {
        let page = include_bytes!("../fixtures/holds/page.html");
        site.answers("/", 200, &[("content-type", "text/html")], page);
        let gate = Gate::with().rules(RULES).args(flags).start().await;
        let ca = gate.cli(&["ca", "--json"]).await.json();
        let browser = Script::node(
            "holds.mjs",
            &[&gate.proxy_url(), ca["spki"].as_str().unwrap()],
        );
        Self {
            site,
            gate,
            browser,
        }
    }

    async fn ask(&mut self, step: Value) -> Value {
        self.browser.say(step);
        self.browser.json().await
    }

    async fn step(&mut self, step: &str, argument: &str) -> Value {
        self.ask(json!([step, argument])).await
    }

    async fn open(&mut self, options: Value) {
        self.ask(json!(["open", self.site.url("/"), options])).await;
    }

    async fn tab(&mut self) {
        self.step("tab", &self.site.url("/")).await;
    }

    async fn submit(&mut self, button: &str) {
        self.step("click", button).await;
        self.step("sees", WAITING).await;
    }

    /// Approves the one hold, once it is plain that the site has had just `before`.
    async fn approve(&self, before: &[&str]) {
        let hold = self.gate.hold().await;
        assert_eq!(acts(&self.site), before);
        self.gate.approve(&hold).await;
    }

    async fn deny(&self) {
        let hold = self.gate.hold().await;
        self.gate
            .cli(&["deny", &hold, "--reason", "<b>Not today</b>"])
            .await
            .ok();
    }

    /// The page has these words, and still has them after Reload, Back and Forward.
    async fn shows_again(&mut self, words: &str) {
        self.step("sees", words).await;
        self.step("reload", "").await;
        self.step("sees", words).await;
        self.step("back", "").await;
        self.step("forward", "").await;
        self.step("sees", words).await;
        assert!(self.gate.pending().await.is_empty());
    }

    async fn answers(&mut self) -> Value {
        self.step("run", "Promise.all(answers.splice(0))").await
    }

    async fn ends_with(self, sent: &[&str]) {
        self.browser.finish().await;
        assert!(self.gate.pending().await.is_empty());
        self.gate.stop(Signal::TERM).await;
        assert_eq!(acts(&self.site), sent);
        let requests = format!("{:?}", self.site.received());
        assert!(
            !requests.contains("/.well-known/writegate"),
            "a ticket in {requests}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_form_waits_on_a_page_that_gives_way_to_the_answer_or_the_denial() {
    for site in [Origin::tls().await, Origin::plain().await] {
        let mut scene = Scene::at(site).await;
        scene.submit("#page").await;
        scene.deny().await;
        scene
            .step("sees", "Nothing was sent. Reason: <b>Not today</b>")
            .await;

        scene.tab().await;
        scene.submit("#page").await;
        let page = scene.step("sees", WAITING).await;
        let hold = scene.gate.hold().await;
        for words in ["Nothing was sent", "do not retry", "another way", &hold] {
            assert!(page.as_str().unwrap().contains(words), "{page}");
        }
        scene.approve(&[]).await;
        let sent = "POST /act/page?notify=all";
        assert_eq!(scene.step("sees", sent).await, sent);
        assert_eq!(
            scene.step("url", "").await,
            scene.site.url("/act/page?notify=all")
        );
        assert_eq!(scene.site.receives("/act/page").await.text(), "title=Hi");
        scene.ends_with(&[sent]).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_relative_redirect_and_its_cookies_work_with_scripts_on_or_off() {
    let mut scene = Scene::unopened(Origin::tls().await, &[]).await;
    let sent = ["POST /act/1/redirect"; 2];
    for (round, scripts) in [true, false].into_iter().enumerate() {
        let target = format!("../../done{round}");
        let headers = [
            ("location", &*target),
            ("set-cookie", "a=1; Path=/"),
            ("set-cookie", "b=2; Path=/; Secure; HttpOnly"),
        ];
        scene.site.answers("/act/1/redirect", 303, &headers, b"");
        scene.open(json!({ "javaScriptEnabled": scripts })).await;
        scene.submit("#redirect").await;
        scene.approve(&sent[..round]).await;
        let done = format!("/done{round}");
        scene.step("sees", &format!("GET {done}")).await;
        assert_eq!(scene.step("url", "").await, scene.site.url(&done));
        assert_eq!(
            scene.site.receives(&done).await.header("cookie"),
            Some("a=1; b=2")
        );
    }
    scene.ends_with(&sent).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_download_arrives_and_the_page_left_behind_says_that_it_was_sent() {
    let mut scene = Scene::unopened(Origin::tls().await, &[]).await;
    let headers = [("content-disposition", "attachment; filename=all.csv")];
    scene.site.answers("/act/download", 200, &headers, b"a,b");
    let sent = ["POST /act/download"; 2];
    for (round, scripts) in [true, false].into_iter().enumerate() {
        scene.open(json!({ "javaScriptEnabled": scripts })).await;
        scene.submit("#download").await;
        scene.approve(&sent[..round]).await;
        assert_eq!(
            scene.step("downloaded", "").await,
            json!(["all.csv", "a,b"])
        );
        let page = scene.step("sees", "Approved and sent").await;
        assert!(!page.to_string().contains("Nothing was sent"), "{page}");
    }
    scene.ends_with(&sent).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_cached_page_that_posts_to_itself_shows_the_answer_and_not_the_cache() {
    let mut scene = Scene::at(Origin::tls().await).await;
    scene.site.on("/edit", async |request| {
        let page = if request.method == "GET" {
            "<link rel=icon href=data:,><form method=post><button>Go</button></form>"
        } else {
            "<link rel=icon href=data:,>Published"
        };
        (
            [
                ("content-type", "text/html"),
                ("cache-control", "max-age=600"),
            ],
            page,
        )
    });
    scene.step("tab", &scene.site.url("/edit#form")).await;
    scene.submit("button").await;
    scene.approve(&[]).await;
    scene.step("sees", "Published").await;
    scene.step("reload", "").await;
    scene.step("sees", "Published").await;
    scene.step("goto", &scene.site.url("/")).await;
    scene.step("goto", &scene.site.url("/edit")).await;
    scene.step("sees", "Go").await;
    let mut requests = scene.site.requests();
    requests.retain(|request| request.ends_with("/edit"));
    assert_eq!(requests, ["GET /edit", "POST /edit", "GET /edit"]);
    scene.ends_with(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_waiting_page_tells_of_a_site_that_hung_up_and_of_a_gate_that_died() {
    let mut scene = Scene::at(Origin::tls().await).await;
    scene.site.hangs_up("/act/upload");
    scene.submit("#upload").await;
    scene.approve(&[]).await;
    scene.shows_again("The site did not answer").await;

    scene.tab().await;
    scene.submit("#redirect").await;
    scene.approve(&["POST /act/upload"]).await;
    scene.step("sees", "POST /act/1/redirect").await;

    scene.tab().await;
    scene.submit("#page").await;
    scene.gate.stop(Signal::KILL).await;
    let page = scene.step("sees", "The gate cannot be reached").await;
    assert!(!page.to_string().contains("Waiting"), "{page}");
    scene.gate = scene
        .gate
        .again()
        .args(&["--listen", &scene.gate.proxy])
        .start()
        .await;
    scene.shows_again("The hold was interrupted").await;
    scene.ask(json!(["turnTo", 1])).await;
    scene.step("reload", "").await;
    scene.shows_again("Approved and sent").await;
    scene
        .ends_with(&["POST /act/upload", "POST /act/1/redirect"])
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn reload_back_and_forward_show_the_same_outcome_and_send_nothing() {
    let mut scene = Scene::at(Origin::tls().await).await;
    scene.submit("#page").await;
    scene.deny().await;
    scene.shows_again("Not today").await;

    // Whoever leaves before the denial sees it on sending the form again.
    scene.tab().await;
    scene.submit("#page").await;
    scene.step("back", "").await;
    scene.deny().await;
    scene.step("click", "#page").await;
    scene.shows_again("Not today").await;

    let sent = [
        "POST /act/page?notify=all",
        "GET /act/link",
        "POST /act/download",
    ];
    let file = [("content-disposition", "attachment; filename=all.csv")];
    scene.site.answers("/act/download", 200, &file, b"a,b");
    let shown = [sent[0], sent[1], "Approved and sent"];
    for (round, button) in ["#page", "#link", "#download"].into_iter().enumerate() {
        scene.tab().await;
        scene.submit(button).await;
        scene.approve(&sent[..round]).await;
        scene.shows_again(shown[round]).await;
    }

    scene.tab().await;
    scene.submit("#upload").await;
    scene.gate.cli(&["cancel", "default"]).await.ok();
    scene.shows_again("The task is cancelled").await;
    scene.ends_with(&sent).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_hold_that_timed_out_is_shown_again() {
    let rules = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&rules, "[gate]\ntimeout = '1s'\non_timeout = 'abort'").unwrap();
    let flags = ["--rules", rules.path().to_str().unwrap()];
    let mut scene = Scene::unopened(Origin::tls().await, &flags).await;
    scene.open(json!({})).await;
    scene.step("click", "#page").await;
    scene.shows_again("in time").await;
    scene.ends_with(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium, Node and axe-core"]
async fn the_gates_pages_name_the_request_and_the_next_step_and_fit_a_phone() {
    let mut scene = Scene::at(Origin::tls().await).await;
    let console = scene.gate.admin.clone();
    let says = async |scene: &mut Scene, name: &str, words: &[&str]| {
        let page = scene.step("sees", words[0]).await.to_string();
        for word in words.iter().chain(&["Nothing was sent"]) {
            assert!(page.contains(word), "no {word} in {page}");
        }
        scene.step("inspect", name).await;
    };
    scene.submit("#page").await;
    says(
        &mut scene,
        "gate-waiting",
        &[WAITING, "/act/page", &console],
    )
    .await;
    let reason = "x".repeat(200);
    let hold = scene.gate.hold().await;
    let deny = ["deny", &hold, "--reason", &reason];
    scene.gate.cli(&deny).await.ok();
    says(&mut scene, "gate-denied", &["who denied it", "/act/page"]).await;

    scene.step("click", "#back").await;
    scene.step("click", "#unknown").await;
    let unknown = ["Blocked by writegate", "/frobnicate", "teach", &console];
    says(&mut scene, "gate-blocked", &unknown).await;

    scene.step("goto", "https://other.localhost/report").await;
    let outside = ["--only-host", "other.localhost/report"];
    says(&mut scene, "gate-other-host", &outside).await;
    assert!(!format!("{:?}", scene.site.requests()).contains("frobnicate"));
    scene.ends_with(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_form_can_wait_in_a_frame() {
    let mut scene = Scene::at(Origin::tls().await).await;
    let sent = ["POST /act/framed", "POST /act/sandboxed"];
    for (round, (button, frame)) in [("#framed", "plain"), ("#sandboxed", "sandboxed")]
        .into_iter()
        .enumerate()
    {
        scene.step("click", button).await;
        scene.ask(json!(["frameSees", frame, WAITING])).await;
        scene.approve(&sent[..round]).await;
        assert_eq!(
            scene.ask(json!(["frameSees", frame, sent[round]])).await,
            sent[round]
        );
    }
    scene.ends_with(&sent).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_reload_or_a_second_tab_joins_the_hold_of_a_form_or_a_link() {
    let mut scene = Scene::unopened(Origin::tls().await, &[]).await;
    let sent = ["POST /act/upload", "GET /act/link"];
    for (round, button) in ["#upload", "#link"].into_iter().enumerate() {
        scene.site.answers(
            sent[round].split_once(' ').unwrap().1,
            200,
            &[("content-type", "text/html")],
            b"All done",
        );
        scene.open(json!({})).await;
        scene.submit(button).await;
        scene.step("reload", "").await;
        scene.step("sees", WAITING).await;
        scene.tab().await;
        scene.submit(button).await;
        scene.approve(&sent[..round]).await;
        scene.step("sees", "All done").await;
        scene.ask(json!(["turnTo", round * 2])).await;
        scene.step("sees", "All done").await;
    }
    scene.ends_with(&sent).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_double_click_is_one_hold_and_one_request() {
    let mut scene = Scene::at(Origin::tls().await).await;
    scene.step("dblclick", "#fetch").await;
    scene.approve(&[]).await;
    let answer = json!([200, null, "POST /act/fetch"]);
    assert_eq!(scene.answers().await, json!([answer, answer]));

    scene.step("dblclick", "#upload").await;
    scene.step("sees", WAITING).await;
    scene.approve(&["POST /act/fetch"]).await;
    scene.site.receives("/act/upload").await;
    scene
        .ends_with(&["POST /act/fetch", "POST /act/upload"])
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_fetch_to_another_origin_can_read_its_denial_and_its_answer() {
    let mut scene = Scene::at(Origin::tls().await).await;
    let api = Origin::tls().await;
    let origin = scene.site.url("");
    let cors = [
        ("access-control-allow-origin", &*origin),
        ("access-control-allow-credentials", "true"),
        ("access-control-allow-headers", "x-csrf"),
    ];
    api.answers("/act/pay", 200, &cors, b"paid");
    let send = format!(
        "send('{}', {{ credentials: 'include', headers: {{ 'x-csrf': '1' }} }})",
        api.url("/act/pay")
    );
    scene.step("run", &send).await;
    scene.deny().await;
    let denial = scene.answers().await[0].take();
    assert_eq!((&denial[0], &denial[1]), (&json!(403), &json!("denied")));
    assert!(
        denial[2].as_str().unwrap().contains("Not today"),
        "{denial}"
    );

    scene.step("run", &send).await;
    scene.gate.hold().await;
    assert!(acts(&api).is_empty());
    scene.approve(&[]).await;
    assert_eq!(scene.answers().await, json!([[200, null, "paid"]]));
    scene.ends_with(&[]).await;
    assert_eq!(acts(&api), ["POST /act/pay"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_service_worker_changes_nothing_for_a_fetch_or_a_form() {
    let mut scene = Scene::at(Origin::tls().await).await;
    let worker = b"onfetch = (event) => event.respondWith(fetch(event.request));";
    scene.site.answers(
        "/worker.js",
        200,
        &[("content-type", "text/javascript")],
        worker,
    );
    scene.step("run", "installWorker()").await;
    scene.step("reload", "").await;
    assert_eq!(
        scene
            .step("run", "!!navigator.serviceWorker.controller")
            .await,
        true
    );

    scene.step("click", "#fetch").await;
    scene.deny().await;
    assert_eq!(scene.answers().await[0][1], "denied");
    scene.step("click", "#fetch").await;
    scene.approve(&[]).await;
    assert_eq!(scene.answers().await[0][0], 200);

    scene.submit("#redirect").await;
    scene.deny().await;
    scene.step("sees", "Not today").await;
    scene.tab().await;
    scene.site.redirects("/act/1/redirect", 303, "../../done");
    scene.submit("#redirect").await;
    scene.approve(&["POST /act/fetch"]).await;
    scene.step("sees", "GET /done").await;
    scene
        .ends_with(&["POST /act/fetch", "POST /act/1/redirect"])
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_hold_outlives_its_tab_and_the_approver_is_told() {
    for site in [Origin::tls().await, Origin::plain().await] {
        let mut scene = Scene::at(site).await;
        let sent = ["POST /act/fetch", "POST /act/upload"];
        for (round, button) in ["#fetch", "#upload"].into_iter().enumerate() {
            scene.tab().await;
            scene.step("click", button).await;
            let hold = scene.gate.hold().await;
            presence_becomes(&scene.gate, &hold, true).await;
            scene.step("close", "").await;
            presence_becomes(&scene.gate, &hold, false).await;
            assert!(
                scene
                    .gate
                    .cli(&["pending"])
                    .await
                    .ok()
                    .contains("client gone")
            );
            scene.approve(&sent[..round]).await;
            scene.gate.hold_becomes(&hold, "sent").await;
        }
        scene.ends_with(&sent).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn ten_holds_on_one_http1_host_leave_room_for_its_reads() {
    let mut scene = Scene::at(Origin::plain().await).await;
    scene
        .step("run", "for (let n = 0; n < 10; n++) send(`/act/${n}`)")
        .await;
    let holds = scene.gate.holds(10).await;
    let read = "fetch('/list').then((answer) => answer.text())";
    assert_eq!(scene.step("run", read).await, "GET /list");
    assert!(acts(&scene.site).is_empty());

    let mut sent = Vec::new();
    for hold in &holds {
        scene.gate.approve(hold).await;
        scene.gate.hold_becomes(hold, "sent").await;
        let url = scene.gate.show(hold).await["url"].take();
        sent.push(url.as_str().unwrap().replace(&scene.site.url(""), "POST "));
    }
    let answers = scene.answers().await;
    let count = |status: u16| {
        answers
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it[0] == status)
            .count()
    };
    assert_eq!((count(200), count(423)), (4, 6));
    scene
        .ends_with(&sent.iter().map(String::as_str).collect::<Vec<_>>())
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn two_contexts_are_two_tasks_on_one_gate() {
    for site in [Origin::tls().await, Origin::plain().await] {
        let mut scene = Scene::unopened(site, &["--require-task"]).await;
        for task in ["north", "south"] {
            let issued = scene
                .gate
                .cli(&["task", "add", task, "--json"])
                .await
                .json();
            scene
                .open(json!({ "username": task, "password": issued["password"] }))
                .await;
            scene.submit("#page").await;
        }
        let pending = scene.gate.pending().await;
        assert_eq!(
            pending.iter().map(|hold| &hold["task"]).collect::<Vec<_>>(),
            ["north", "south"]
        );
        scene.gate.cli(&["cancel", "south"]).await.ok();
        scene.step("sees", "The task is cancelled").await;
        scene.approve(&[]).await;
        scene.ask(json!(["turnTo", 0])).await;
        scene.step("sees", "POST /act/page").await;
        scene.ends_with(&["POST /act/page?notify=all"]).await;
    }
}
