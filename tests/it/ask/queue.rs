//! The requests that wait behind a question.

use futures_util::SinkExt;
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::{always, asking_gate, paint, painted, stop_and_verify};
use crate::support::{Call, Gate, InFlight, Origin, Signal, eventually};

const WITH_SAVE: &str = "include = ['builtin:default']\n\
    [[rule]]\nid = 'keep'\ntier = 'write'\nmethods = 'POST'\npaths = '/keep'";

/// A navigation is answered at once, which shows that it has its place in the queue.
async fn join_queue(call: Call) {
    let page = call.navigation().send().await;
    page.assert_stopped(202, "pending");
    assert!(page.text().contains("waits its turn"), "{page:?}");
}

async fn question(gate: &Gate, site: &Origin) -> (InFlight, String) {
    let request = paint(gate, site, 1).start();
    (request, gate.hold().await)
}

async fn site_has(site: &Origin, count: usize) {
    eventually(&format!("{count} requests at the site"), async || {
        (site.received().len() >= count).then_some(())
    })
    .await;
}

#[tokio::test]
async fn one_answer_settles_in_order_what_its_rule_covers() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let (first, hold) = question(&gate, &site).await;
    for number in 2..=4 {
        join_queue(paint(&gate, &site, number)).await;
    }
    join_queue(
        gate.client()
            .post(site.url("/boats/1/mast"))
            .form("height=9"),
    )
    .await;
    assert_eq!(gate.hold().await, hold);
    assert!(site.received().is_empty());

    always(&gate, &hold, "write").await;
    first.answer().await.assert_passed();
    let next = gate.show(&gate.hold().await).await;
    assert_eq!(next["url"], site.url("/boats/1/mast"));
    assert_eq!(site.requests(), painted(1..=4));
    let url = site.url("/boats/3/colour");
    let entry = gate
        .logged(json!({ "url": url, "decision": "passed" }))
        .await;
    assert!(entry["rule"].as_str().unwrap().starts_with("taught-"));
    assert!(entry["hold"].is_null());
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn with_no_passing_rule_each_request_needs_its_own_approval() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let (first, hold) = question(&gate, &site).await;
    for number in 2..=4 {
        join_queue(paint(&gate, &site, number)).await;
    }
    gate.approve(&hold).await;
    first.answer().await.assert_passed();
    always(&gate, &gate.hold().await, "irreversible").await;
    gate.deny(&gate.hold().await).await;
    let last = gate.show(&gate.hold().await).await;
    assert_eq!(last["url"], site.url("/boats/4/colour"));
    assert_eq!(site.requests(), painted([1, 2]));
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn a_copy_of_the_question_shares_its_answer_and_is_not_sent_by_the_new_rule() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let (first, hold) = question(&gate, &site).await;
    let copy = paint(&gate, &site, 1).navigation().send().await;
    assert_eq!(copy.header("writegate-hold"), Some(&*hold));
    join_queue(paint(&gate, &site, 2)).await;
    always(&gate, &hold, "write").await;
    first.answer().await.assert_passed();
    site.receives("/boats/2/colour").await;
    assert_eq!(site.requests(), painted([1, 2]));
}

#[tokio::test]
async fn a_write_waits_behind_a_question_and_a_read_does_not() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(WITH_SAVE).args(&["--ask"]).start().await;
    let (_first, hold) = question(&gate, &site).await;
    join_queue(gate.client().post(site.url("/keep"))).await;
    gate.client()
        .get(site.url("/"))
        .send()
        .await
        .assert_passed();
    assert_eq!(site.requests(), ["GET /"]);
    gate.deny(&hold).await;
    site_has(&site, 2).await;
    assert_eq!(site.requests(), ["GET /", "POST /keep"]);
}

#[tokio::test]
async fn an_irreversible_request_has_its_own_card_and_stops_only_later_writes() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let (_first, hold) = question(&gate, &site).await;
    join_queue(paint(&gate, &site, 2)).await;
    let delete = gate.client().delete(site.url("/boats/9")).start();
    gate.holds(2).await;
    join_queue(paint(&gate, &site, 3)).await;
    always(&gate, &hold, "write").await;
    let url = site.url("/boats/3/colour");
    gate.logged(json!({ "url": url, "decision": "paused" }))
        .await;
    assert_eq!(site.requests(), painted([1, 2]));
    assert!(delete.is_waiting());
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn cancelling_the_task_or_stopping_the_gate_refuses_the_whole_queue() {
    for cancels in [true, false] {
        let site = Origin::plain().await;
        let gate = Gate::with().rules(WITH_SAVE).args(&["--ask"]).start().await;
        let (first, _) = question(&gate, &site).await;
        join_queue(paint(&gate, &site, 2)).await;
        join_queue(gate.client().post(site.url("/keep"))).await;
        if cancels {
            gate.cli(&["cancel", "default"]).await.ok();
        } else {
            gate.stop(Signal::TERM).await;
        }
        assert_eq!(first.answer().await.status, 403);
        gate.logged(json!({ "url": site.url("/keep") })).await;
        assert!(site.received().is_empty());
    }
}

#[tokio::test]
async fn a_browser_keeps_connections_for_reads_and_a_full_queue_refuses() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let from_browser = |number| paint(&gate, &site, number).header("user-agent", "Mozilla/5.0");
    let _first = from_browser(0).start();
    gate.hold().await;
    let rest: Vec<_> = (1..=260)
        .map(|number| from_browser(number).start())
        .collect();
    eventually("all but three to be answered", async || {
        (rest.iter().filter(|each| each.is_waiting()).count() == 3).then_some(())
    })
    .await;
    let mut refused = 0;
    for request in rest.into_iter().filter(|each| !each.is_waiting()) {
        let answer = request.answer().await;
        assert_eq!(answer.status, 423);
        refused += usize::from(answer.header("writegate-decision") == Some("blocked"));
    }
    assert_eq!(refused, 5);
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn one_answer_settles_the_messages_of_a_socket_and_they_wait_behind_a_request() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let (_first, hold) = question(&gate, &site).await;
    let (mut socket, _) = gate
        .client()
        .websocket(&site.url("/live"), &[])
        .await
        .unwrap();
    let message = |number| Message::text(json!({ "type": "nudge", "x": number }).to_string());
    for number in 1..=3 {
        socket.send(message(number)).await.unwrap();
    }
    join_queue(paint(&gate, &site, 2)).await;
    assert_eq!(gate.hold().await, hold);
    always(&gate, &hold, "write").await;
    let asked = gate.hold().await;
    assert!(site.messages().is_empty());
    always(&gate, &asked, "write").await;
    eventually("three messages", async || {
        (site.messages().len() == 3).then_some(())
    })
    .await;
    assert_eq!(site.messages(), [1, 2, 3].map(message));
    stop_and_verify(&gate).await;
}
