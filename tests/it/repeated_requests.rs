//! What happens around a hold: copies, the kept answer, other writes, and the bound on memory.

use base64::prelude::*;
use serde_json::json;

use crate::support::{Answer, Call, Gate, Origin, Signal, eventually, noise};

pub(crate) const RULES: &str = include_str!("../fixtures/holds/rules.toml");

/// What the site has received of the requests that `RULES` holds.
pub(crate) fn acts(site: &Origin) -> Vec<String> {
    let mut requests = site.requests();
    requests.retain(|request| request.contains(" /act/") && !request.starts_with("OPTIONS"));
    requests
}

pub(crate) async fn presence_becomes(gate: &Gate, hold: &str, present: bool) {
    eventually(&format!("client_present to be {present}"), async || {
        (gate.show(hold).await["client_present"] == present).then_some(())
    })
    .await;
}

/// Sends it as a navigation, which is answered at once, and gives the hold that it waits in.
pub(crate) async fn hold_of(call: Call) -> String {
    let page = call.navigation().send().await;
    page.assert_stopped(202, "pending");
    page.header("writegate-hold").unwrap().into()
}

fn ticket(page: &Answer) -> &str {
    let (_, rest) = page.text().split_once("data-ticket=\"").unwrap();
    rest.split('"').next().unwrap()
}

async fn start() -> (Origin, Gate) {
    (Origin::tls().await, Gate::with().rules(RULES).start().await)
}

#[tokio::test]
async fn uploads_that_differ_only_in_their_boundary_join() {
    let (site, gate) = start().await;
    let upload = |boundary: &str, text: &str| {
        let body = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n{text}\r\n--{boundary}--\r\n"
        );
        let call = gate.client().post(site.url("/act/upload")).body(body);
        hold_of(call.header(
            "content-type",
            &format!("multipart/form-data; boundary={boundary}"),
        ))
    };
    let hold = upload("one", "same").await;
    assert_eq!(upload("another", "same").await, hold);
    assert_ne!(upload("one", "other").await, hold);
    gate.approve(&hold).await;
    gate.hold_becomes(&hold, "sent").await;
    assert!(site.only_request().text().starts_with("--one\r\n"));
}

#[tokio::test]
async fn other_credentials_or_another_body_make_a_new_hold_marked_as_a_repeat() {
    let (site, gate) = start().await;
    let pay = |form| gate.client().post(site.url("/act/pay")).form(form);
    let mut last = hold_of(pay("n=1")).await;
    assert_eq!(
        hold_of(pay("n=1").header("traceparent", "00-1-2-01")).await,
        last
    );
    assert_eq!(gate.show(&last).await["repeats"], json!(null));
    for other in [
        pay("n=2"),
        pay("n=1").header("cookie", "sid=2"),
        pay("n=1").header("authorization", "Bearer 2"),
        pay("n=1").header("x-account", "2"),
    ] {
        let hold = hold_of(other).await;
        assert_eq!(gate.show(&hold).await["repeats"], last);
        last = hold;
    }
    gate.holds(5).await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_answer_that_reached_nobody_is_given_to_one_copy() {
    let (site, gate) = start().await;
    let pay = || gate.client().post(site.url("/act/pay")).form("n=1");
    let gone = pay().start();
    let hold = gate.hold().await;
    drop(gone);
    presence_becomes(&gate, &hold, false).await;
    gate.approve(&hold).await;
    gate.hold_becomes(&hold, "sent").await;

    assert_eq!(pay().send().await.text(), "POST /act/pay");
    let again = hold_of(pay()).await;
    assert_eq!(gate.show(&again).await["repeats"], hold);
    assert_eq!(site.requests(), ["POST /act/pay"]);
}

#[tokio::test]
async fn an_answer_too_large_to_share_is_kept_whole_for_one_copy() {
    let (site, gate) = start().await;
    let export = noise(9 << 20);
    site.answers("/act/export", 200, &[], &export);
    let call = || gate.client().post(site.url("/act/export"));
    gate.approve(&hold_of(call()).await).await;
    site.receives("/act/export").await;
    assert!(call().send().await.body == export);
    assert_eq!(site.requests(), ["POST /act/export"]);
}

#[tokio::test]
async fn a_copy_is_not_told_that_nothing_was_sent_once_it_has_been() {
    let (site, gate) = start().await;
    let _release = site.stalls("/act/pay");
    let pay = || gate.client().post(site.url("/act/pay"));
    gate.approve(&hold_of(pay()).await).await;
    site.receives("/act/pay").await;
    let page = pay().navigation().send().await;
    assert!(page.text().contains("being sent once"), "{page:?}");
    assert!(!page.text().contains("Nothing was sent"), "{page:?}");
}

#[tokio::test]
async fn pages_waiting_at_one_url_each_get_their_own_answer() {
    let (site, gate) = start().await;
    site.on("/act/pay", async |request| request.body);
    let client = gate.client();
    let url = site.url("/act/pay");
    let mut tickets = Vec::new();
    for form in ["n=1", "n=2"] {
        // As over plain HTTP, where browsers send no `Sec-Fetch-Mode`.
        let call = client.post(&url).form(form).header("accept", "text/html");
        let page = call.header("upgrade-insecure-requests", "1").send().await;
        let hold = page.header("writegate-hold").unwrap();
        gate.approve(hold).await;
        gate.hold_becomes(hold, "sent").await;
        tickets.push(site.url(ticket(&page)));
    }
    let is_called = async |ticket: &str| client.get(ticket).send().await.json()["url"] == url;
    let wrong = client.get(format!("{}0", tickets[0])).send().await;
    assert_eq!(wrong.status, 410);
    for (turn, form) in ["n=1", "n=2"].into_iter().enumerate() {
        eventually("the page's turn", async || {
            is_called(&tickets[turn]).await.then_some(())
        })
        .await;
        assert!(!is_called(&tickets[1 - turn]).await);
        assert_eq!(client.get(&url).navigation().send().await.text(), form);
    }
    assert_eq!(site.requests(), ["POST /act/pay"; 2]);
}

#[tokio::test]
async fn writes_are_refused_while_a_hold_is_pending() {
    let (site, gate) = start().await;
    let post = |path| gate.client().post(site.url(path));
    let hold = hold_of(post("/act/pay")).await;
    let refused = post("/save").send().await;
    refused.assert_stopped(423, "pending");
    assert_eq!(refused.json()["hold"], hold);
    post("/refresh").send().await.assert_passed();
    gate.client()
        .get(site.url("/"))
        .send()
        .await
        .assert_passed();
    gate.deny(&hold).await;
    post("/save").send().await.assert_passed();
    assert_eq!(site.requests(), ["POST /refresh", "GET /", "POST /save"]);
}

#[tokio::test]
async fn allow_writes_lets_writes_pass_a_pending_hold() {
    let rules = format!("[gate]\nwhile_pending = 'allow_writes'\n{RULES}");
    let site = Origin::tls().await;
    let gate = Gate::with().rules(&rules).start().await;
    hold_of(gate.client().post(site.url("/act/pay"))).await;
    gate.client()
        .post(site.url("/save"))
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn past_the_bound_on_memory_a_request_is_refused_until_a_hold_ends() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    // With its head and what any hold takes, each is just short of 1 MiB.
    let body = bytes::Bytes::from(vec![0; (1 << 20) - (33 << 10)]);
    let upload = |n: usize| {
        let call = gate.client().post(site.url(&format!("/act/{n}")));
        call.header("content-type", "image/png").body(body.clone())
    };
    let first = hold_of(upload(0)).await;
    for n in 1..128 {
        hold_of(upload(n)).await;
    }
    let refused = upload(128).send().await;
    refused.assert_stopped(423, "blocked");
    assert!(refused.text().contains("128 MiB"), "{refused:?}");
    assert_eq!(hold_of(upload(0)).await, first);

    gate.deny(&first).await;
    eventually("room for a hold", async || {
        (upload(128).navigation().send().await.status == 202).then_some(())
    })
    .await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_card_says_when_its_token_has_run_out() {
    let (site, gate) = start().await;
    for (exp, expired) in [(1_000_000_000_u64, true), (9_000_000_000, false)] {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({ "exp": exp }).to_string());
        let token = format!("Bearer eyJhbGciOiJIUzI1NiJ9.{claims}.c2ln");
        let hold = hold_of(
            gate.client()
                .post(site.url("/act/pay"))
                .header("authorization", &token),
        )
        .await;
        assert_eq!(gate.show(&hold).await["expired"], expired);
        let card = gate.cli(&["show", &hold]).await.ok();
        assert_eq!(
            card.contains("token ran out at 2001-09-09"),
            expired,
            "{card}"
        );
    }
}

#[tokio::test]
async fn a_slow_read_is_in_the_ledger_before_it_is_answered() {
    let (site, gate) = start().await;
    let release = site.stalls("/slow");
    let read = gate.client().get(site.url("/slow")).start();
    gate.logged(json!({ "url": site.url("/slow") })).await;
    assert!(read.is_waiting());
    release();
    read.answer().await.assert_passed();
    gate.stop(Signal::TERM).await;
    gate.logged(json!({ "url": site.url("/slow"), "status": 200 }))
        .await;
}
