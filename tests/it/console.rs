//! The console's page in Chromium, judged by what the site and the waiting client received.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{Gate, InFlight, Origin, Script, Signal, eventually};

/// One pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

struct ConsoleTest {
    site: Origin,
    gate: Gate,
    browser: Script,
}

impl ConsoleTest {
    async fn signed_out(gate: Gate) -> Self {
        Self {
            site: Origin::tls().await,
            gate,
            browser: Script::node("console.mjs", &[]),
        }
    }

    async fn at(gate: Gate) -> Self {
        let mut console = Self::signed_out(gate).await;
        console.open(&format!("token={}", console.token())).await;
        console.sees("h1:text('Nothing is waiting')").await;
        console
    }

    async fn start() -> Self {
        Self::at(Gate::start().await).await
    }

    fn token(&self) -> String {
        let file = self.gate.state().join("approver.token");
        std::fs::read_to_string(file).unwrap().trim().to_owned()
    }

    async fn step(&mut self, words: &[&str]) -> Value {
        self.browser.say(json!(words));
        self.browser.json().await
    }

    async fn open(&mut self, place: &str) {
        let url = format!("http://{}/#{place}", self.gate.admin);
        self.step(&["open", &url]).await;
    }

    /// Waits for the element, and gives its text.
    async fn sees(&mut self, selector: &str) -> String {
        let text = self.step(&["text", selector]).await;
        text.as_str().unwrap().to_owned()
    }

    async fn click(&mut self, selector: &str) {
        self.step(&["click", selector]).await;
    }

    /// Types into the dialog that is open, and confirms.
    async fn answer(&mut self, text: &str) {
        self.step(&["type", text]).await;
        self.step(&["press", "Enter"]).await;
        self.step(&["gone", "dialog"]).await;
    }

    /// Sends a form that is held, and gives it with its hold and its card's selector.
    async fn hold(&mut self, path: &str, form: &str) -> (InFlight, String, String) {
        let before = self.gate.pending().await.len();
        let call = self.gate.client().post(self.site.url(path)).form(form);
        let call = call.start();
        let hold = self.gate.holds(before + 1).await.pop().unwrap();
        let card = format!("[data-hold='{hold}']");
        self.sees(&format!("{card} .approve[aria-disabled=false]"))
            .await;
        (call, hold, card)
    }

    async fn attach_screenshot(&self, hold: &str) {
        let url = format!("http://writegate.internal/holds/{hold}/screenshot");
        let image = BASE64_STANDARD.decode(PNG).unwrap();
        let answer = self.gate.client().post(url).body(image).send().await;
        assert!(answer.status < 300, "{}", answer.text());
    }

    /// Ends the test with all that the site may have received.
    async fn finish(self, requests: &[&str]) {
        self.browser.finish().await;
        assert_eq!(self.site.requests(), requests);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_form_from_one_chromium_is_approved_in_a_second() {
    let mut console = ConsoleTest::start().await;
    let html = [("content-type", "text/html")];
    let form = b"<form method=post action=/publish><button name=title value=Prices>Go</button>";
    console.site.answers("/edit", 200, &html, form);
    console
        .site
        .answers("/publish", 200, &html, b"<p id=done>Live");
    let ca = console.gate.cli(&["ca", "--json"]).await.json();
    let gated = [&console.gate.proxy, ca["spki"].as_str().unwrap()];
    let mut agent = Script::node("console.mjs", &gated);
    let posts = |site: &Origin| -> Vec<_> {
        let posts = site
            .received()
            .into_iter()
            .filter(|one| one.method == "POST");
        posts.map(|post| post.text().to_owned()).collect()
    };

    agent.ask(json!(["open", console.site.url("/edit")])).await;
    agent.ask(json!(["click", "button"])).await;
    let card = console.sees(".card").await;
    assert!(card.contains("Prices") && card.contains("/edit"), "{card}");
    assert!(posts(&console.site).is_empty());

    console.click(".approve").await;
    assert_eq!(agent.ask(json!(["text", "#done"])).await, r#""Live""#);
    agent.finish().await;
    console.browser.finish().await;
    assert_eq!(posts(&console.site), ["title=Prices"]);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_double_click_approves_one_card_once() {
    let mut console = ConsoleTest::start().await;
    console.step(&["recordNotifications"]).await;
    let (first, _, card) = console.hold("/1/publish", "title=One").await;
    let (_second, second, _) = console.hold("/2/publish", "title=Two").await;
    assert_eq!(console.step(&["title"]).await, "(2) writegate");
    let told = console.step(&["notifications"]).await;
    assert!(told[1].as_str().unwrap().contains("/2/publish"), "{told}");
    assert!(console.site.received().is_empty());

    console
        .step(&["doubleClick", &format!("{card} .approve")])
        .await;
    first.answer().await.assert_passed();
    console
        .sees(&format!("{card} .outcome:has-text('answered 200')"))
        .await;
    assert_eq!(console.site.only_request().text(), "title=One");
    assert_eq!(console.gate.hold().await, second);
    assert_eq!(console.step(&["title"]).await, "(1) writegate");
    console.finish(&["POST /1/publish"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_skip_gives_the_client_its_reason_and_the_holds_link_shows_how_it_ended() {
    let mut console = ConsoleTest::start().await;
    let (call, hold, card) = console.hold("/publish", "a=1").await;
    console.click(".skip").await;
    console.answer("Wrong article 文章").await;
    let answer = call.answer().await;
    answer.assert_stopped(403, "denied");
    assert!(answer.text().contains("Wrong article 文章"));

    console.click("#clear").await;
    console.step(&["gone", &card]).await;
    console.open(&format!("hold={hold}")).await;
    let outcome = console.sees(&format!("{card}:focus .outcome")).await;
    assert!(outcome.contains("Skipped") && outcome.contains("Wrong article 文章"));
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_screenshot_that_was_asked_for_arrives_as_the_clients_claim() {
    let mut console = ConsoleTest::start().await;
    let (call, hold, _) = console.hold("/publish", "a=1").await;
    console.click(".ask").await;
    console.answer("Show the preview").await;
    let status = format!("http://writegate.internal/holds/{hold}");
    let status = console.gate.client().get(status).send().await;
    assert!(status.text().contains("Show the preview"));

    console.attach_screenshot(&hold).await;
    assert_eq!(console.step(&["imageWidth", ".screenshot img"]).await, 1);
    let note = console.sees(".note:has(.screenshot)").await;
    assert!(note.contains("Client's own claim"), "{note}");
    assert!(call.is_waiting() && console.site.received().is_empty());
    console.click(".approve").await;
    call.answer().await.assert_passed();
    console.finish(&["POST /publish"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_masked_field_is_revealed_only_on_request_and_while_held() {
    let mut console = ConsoleTest::start().await;
    let (_call, hold, card) = console.hold("/grant", "role=admin&password=hunter2").await;
    assert!(console.sees(".sensitive").await.contains("admin"));
    assert!(!console.sees(&card).await.contains("hunter2"));
    console.click(".reveal").await;
    assert_eq!(console.sees(".revealed").await, "hunter2");
    console.gate.deny(&hold).await;
    assert!(!console.sees(".card.ended").await.contains("hunter2"));
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn cancelling_the_task_ends_its_holds_and_its_writes() {
    let mut console = ConsoleTest::start().await;
    let (first, _, card) = console.hold("/1/publish", "a=1").await;
    let (second, _, other) = console.hold("/2/publish", "a=2").await;
    console.click(&format!("{card} .cancel")).await;
    console.answer("Wrong site").await;
    let save = console
        .gate
        .client()
        .post(console.site.url("/save"))
        .start();
    for call in [first, second, save] {
        call.answer().await.assert_stopped(403, "cancelled");
    }
    console
        .sees(&format!("{other} .outcome:has-text('Task cancelled')"))
        .await;
    console.open("task=default").await;
    console.sees("#timeline .note:has-text('Wrong site')").await;
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_task_that_calls_for_a_person_waits_in_the_queue_until_resumed() {
    let mut console = ConsoleTest::start().await;
    let client = console.gate.client();
    let help = client.post("http://writegate.internal/help");
    help.json(json!({ "text": "A CAPTCHA" })).send().await;
    assert!(console.sees(".call").await.contains("A CAPTCHA"));
    let save = console.site.url("/save");
    client
        .post(&save)
        .send()
        .await
        .assert_stopped(423, "paused");
    console.click(".call button:text('Resume')").await;
    console.sees(".call .outcome:has-text('Resumed')").await;
    eventually("the write to pass", async || {
        (client.post(&save).send().await.status == 200).then_some(())
    })
    .await;
    console.finish(&["POST /save"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_blocked_endpoint_is_taught_with_one_click_and_found_in_the_traffic() {
    let mut console = ConsoleTest::start().await;
    let client = console.gate.client();
    let url = console.site.url("/api/tally");
    console.open("view=blocked").await;
    client
        .post(&url)
        .send()
        .await
        .assert_stopped(403, "blocked");
    console
        .click(".row:has-text('/api/tally') button:text-is('Read')")
        .await;
    console.sees("#taught .row:has-text('/api/tally')").await;
    client.post(&url).send().await.assert_passed();

    console.open("view=traffic").await;
    console.sees(".entry:has-text('passed')").await;
    console
        .step(&["select", "[name=decision]", "blocked"])
        .await;
    console.step(&["gone", ".entry:has-text('passed')"]).await;
    assert!(console.sees(".entry").await.contains("/api/tally"));
    console.finish(&["POST /api/tally"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_keyboard_decides_only_a_selected_card_and_never_by_one_key() {
    let mut console = ConsoleTest::start().await;
    let (first, _, card) = console.hold("/1/publish", "a=1").await;
    let (second, ..) = console.hold("/2/publish", "a=2").await;
    for key in ["Control+Enter", "j", "a", "y", "Enter", "Space"] {
        console.step(&["press", key]).await;
    }
    console
        .sees(&format!("{card}:focus .approve[aria-disabled=false]"))
        .await;
    console.gate.holds(2).await;

    console.step(&["press", "Control+Enter"]).await;
    first.answer().await.assert_passed();
    for key in ["Control+Enter", "j", "s"] {
        console.step(&["press", key]).await;
    }
    console.answer("Not this one").await;
    second.answer().await.assert_stopped(403, "denied");
    console.finish(&["POST /1/publish"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_card_stays_put_under_the_pointer_whatever_arrives() {
    let mut console = ConsoleTest::start().await;
    let (_above, above, above_card) = console.hold("/1/publish", "a=1").await;
    let (_aimed, aimed, card) = console.hold("/2/publish", "a=2").await;
    let approve = format!("{card} .approve");
    console.step(&["hover", &approve]).await;
    let place = async |console: &mut ConsoleTest| {
        let frame = console.step(&["box", &approve]).await;
        ["x", "y"].map(|axis| frame[axis].as_f64().unwrap())
    };
    let [x, y] = place(&mut console).await;

    for (hold, card) in [(&above, &above_card), (&aimed, &card)] {
        console.attach_screenshot(hold).await;
        console.sees(&format!("{card} .screenshot")).await;
    }
    let (_below, ..) = console.hold("/3/publish", "a=3").await;
    let height = console.step(&["box", &above_card]).await["height"].clone();
    console.gate.deny(&above).await;
    console.sees(&format!("{above_card}.ended")).await;
    assert_eq!(console.step(&["box", &above_card]).await["height"], height);
    let [now_x, now_y] = place(&mut console).await;
    // A page scrolls by whole pixels.
    assert!(now_x == x && (now_y - y).abs() <= 1.0, "{y} to {now_y}");

    console.step(&["clearThenClick", &approve]).await;
    console
        .sees(&format!("{approve}[aria-disabled=false]"))
        .await;
    assert_eq!(console.gate.show(&aimed).await["state"], "pending");
    console.gate.deny(&aimed).await;
    console.sees(&format!("{card}.ended")).await;
    console.step(&["leave"]).await;
    console.step(&["gone", &card]).await;
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn markup_and_invisible_characters_stay_visible_text() {
    let rules = "[[rule]]\nid = 'all'\ntier = 'irreversible'\nsummary = 'Post {fields.title}'";
    let mut console = ConsoleTest::at(Gate::with().rules(rules).start().await).await;
    let long = "w".repeat(300);
    let form = format!("title=<img src=x><u>价格&<u>name=a%1B[2Jb%E2%80%AEc&{long}={long}");
    let (_call, _, card) = console.hold(&format!("/{long}"), &form).await;
    assert_eq!(console.sees(".card h2").await, "Post <img src=x><u>价格");
    let shown = console.sees(&card).await;
    assert!(shown.contains("<u>name"), "{shown}");
    assert!(shown.contains(r"a\u{1b}[2Jb\u{202e}c"), "{shown}");
    assert_eq!(console.step(&["phone"]).await, true);

    console.click(".request").await;
    assert!(console.sees("dialog").await.contains("<img src=x>"));
    assert_eq!(console.step(&["count", "u, img[src=x]"]).await, 0);
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn only_a_good_token_signs_in_and_a_lost_gate_is_noticed() {
    let mut console = ConsoleTest::signed_out(Gate::start().await).await;
    console.open("token=wrong").await;
    console
        .sees("#sign-in-error:has-text('not accepted')")
        .await;
    let address = console.step(&["address"]).await;
    assert_eq!(address, format!("http://{}/", console.gate.admin));
    console.answer(&console.token()).await;
    console.sees("#status:has-text('no traffic')").await;

    console.gate.stop(Signal::TERM).await;
    console.sees("#status:has-text('Reconnecting')").await;
    let again = console.gate.again().args(&["--admin", &console.gate.admin]);
    console.gate = again.start().await;
    let _held = console.hold("/publish", "a=1").await;

    console.click("#sign-out").await;
    console.sees("#sign-in").await;
    assert_eq!(console.step(&["count", ".card"]).await, 0);
    console.finish(&[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn the_queue_is_live_on_plain_http_under_a_host_name() {
    let gate = Gate::with().args(&["--console-url", "http://console.test"]);
    let mut console = ConsoleTest::signed_out(gate.start().await).await;
    let store = console.gate.database();
    let address = store.query_row("SELECT admin FROM runs", [], |row| row.get::<_, String>(0));
    console.gate.admin = address.unwrap().replace("127.0.0.1", "console.test");
    console.open(&format!("token={}", console.token())).await;
    let (call, _, card) = console.hold("/1/publish", "title=One").await;
    console.click(&format!("{card} .approve")).await;
    call.answer().await.assert_passed();
    console.finish(&["POST /1/publish"]).await;
}

const USER_FORM: &str = "<title>Users</title><h1>Edit user <u>bob</u> &lt;u&gt;</h1>\
    <form method=post action=/admin/users/3/edit>\
    <label>Town <input name=town value=Leeds></label>\
    <label><input type=checkbox name=prohibit_login> Disable Sign-In</label>\
    <button>Update account</button></form>";

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_card_marks_the_sites_words_shows_the_change_and_folds_what_is_unchanged() {
    let mut console = ConsoleTest::start().await;
    let path = "/admin/users/3/edit";
    let html = [("content-type", "text/html")];
    console.site.answers(path, 200, &html, USER_FORM.as_bytes());
    let page = console.gate.client().get(console.site.url(path));
    page.navigation().send().await.assert_passed();
    let (_call, _, card) = console.hold(path, "town=Leeds&prohibit_login=on").await;

    assert!(console.sees(".card h2").await.contains("bob"));
    assert_eq!(console.sees(".kinds .claim").await, "Title from the site");
    assert!(console.sees(".site-words").await.contains("Update account"));
    let change = console.sees(".change.sensitive").await;
    for part in ["Disable Sign-In", "prohibit_login", "off → on"] {
        assert!(change.contains(part), "{change}");
    }
    assert!(!console.sees(&card).await.contains("Leeds"));
    console.click("summary:text('1 unchanged field')").await;
    assert!(console.sees(&card).await.contains("Leeds"));
    assert_eq!(console.step(&["count", "u"]).await, 0);
    assert_eq!(console.step(&["phone"]).await, true);
    console.finish(&["GET /admin/users/3/edit"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn always_sends_a_question_once_and_its_rule_passes_the_next_record() {
    let mut console = ConsoleTest::at(Gate::with().args(&["--ask"]).start().await).await;
    let (call, _, card) = console.hold("/shelves/1/colour", "shade=red").await;
    let shown = console.sees(&card).await;
    for answer in [
        "Send once",
        "Always as a read",
        "Always as a write",
        "Always ask",
        "Drop as telemetry",
        "Refuse",
    ] {
        assert!(shown.contains(answer), "{shown}");
    }
    console.click(".rule summary").await;
    assert!(
        console
            .sees(".rule code")
            .await
            .contains("/shelves/*/colour")
    );
    assert_eq!(console.step(&["phone"]).await, true);
    assert!(console.site.received().is_empty());

    console
        .step(&["doubleClick", ".always[data-tier=write]"])
        .await;
    call.answer().await.assert_passed();
    console
        .sees(".ended .chosen[data-tier=write]:disabled")
        .await;
    let next = console
        .gate
        .client()
        .post(console.site.url("/shelves/2/colour"));
    next.form("shade=blue").send().await.assert_passed();
    console.open("view=blocked").await;
    console
        .sees("#taught .row:has-text('/shelves/*/colour')")
        .await;
    console
        .finish(&["POST /shelves/1/colour", "POST /shelves/2/colour"])
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn send_once_and_refuse_save_no_rule() {
    let mut console = ConsoleTest::at(Gate::with().args(&["--ask"]).start().await).await;
    let (call, _, card) = console.hold("/shelves/1/colour", "shade=red").await;
    console.click(&format!("{card} .approve")).await;
    call.answer().await.assert_passed();
    let (call, _, card) = console.hold("/shelves/2/colour", "shade=blue").await;
    console
        .click(&format!("{card} button:text-is('Refuse')"))
        .await;
    console.answer("Not blue").await;
    call.answer().await.assert_stopped(403, "denied");
    assert_eq!(console.gate.api().get("/api/taught").await, json!([]));
    console.finish(&["POST /shelves/1/colour"]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_confirmation_page_is_taught_from_its_card_and_the_delete_stays_held() {
    let mut console = ConsoleTest::start().await;
    let html = [("content-type", "text/html")];
    let form = b"<form method=post><button>Yes, delete it</button></form>";
    for path in ["/notes/1/delete", "/notes/2/delete"] {
        console.site.answers(path, 200, &html, form);
    }
    let client = console.gate.client();
    let first = client.get(console.site.url("/notes/1/delete")).start();
    console.click(".confirmation > summary").await;
    console.click(".confirmation .always").await;
    first.answer().await.assert_passed();
    let second = client.get(console.site.url("/notes/2/delete"));
    second.send().await.assert_passed();

    let _held = console.hold("/notes/2/delete", "sure=yes").await;
    console
        .finish(&["GET /notes/1/delete", "GET /notes/2/delete"])
        .await;
}
