//! One approval, one request, sent at most once; and nobody but a person approves.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Gate, Origin, Signal, eventually, noise};

async fn gate_with(settings: &str) -> Gate {
    let rules = format!("include = ['builtin:default']\n[gate]\n{settings}");
    Gate::with().rules(&rules).start().await
}

#[tokio::test]
async fn a_held_request_leaves_once_and_unchanged_after_approval() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let url = site.url("/articles/1/publish?notify=all");
    let call = gate.client().post(&url).header("cookie", "sid=1");
    let publish = call.form("title=Hi&password=pw").start();

    let hold = gate.hold().await;
    let listed = &gate.pending().await[0];
    assert_eq!(listed["task"], "default");
    assert_eq!(listed["method"], "POST");
    assert_eq!(listed["url"], url);
    gate.process.announces(&hold).await;
    for shown in [
        gate.cli(&["pending"]).await,
        gate.cli(&["show", &hold]).await,
    ] {
        let shown = shown.ok();
        assert!(shown.contains(&hold) && shown.contains(&url), "{shown}");
    }
    assert!(publish.is_waiting());
    assert_eq!(site.connections(), 0);

    gate.approve(&hold).await;
    let answer = publish.answer().await;
    assert_eq!(answer.text(), "POST /articles/1/publish?notify=all");
    gate.hold_becomes(&hold, "sent").await;
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    assert!(gate.pending().await.is_empty());
    gate.stop(Signal::TERM).await;
    assert_eq!(site.only_request().text(), "title=Hi&password=pw");
    assert_eq!(site.only_request().header("cookie"), Some("sid=1"));
}

#[tokio::test]
async fn a_denied_delete_never_reaches_the_site() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let delete = gate.client().delete(site.url("/articles/1")).start();
    let hold = gate.hold().await;
    let deny = ["deny", &hold, "--reason", "wrong article"];
    gate.cli(&deny).await.ok();

    let answer = delete.answer().await;
    answer.assert_stopped(403, "denied");
    assert_eq!(answer.json()["hold"], hold);
    assert!(answer.text().contains("wrong article"), "{answer:?}");
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    assert_eq!(gate.show(&hold).await["state"], "denied");
    gate.stop(Signal::TERM).await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_unknown_id_is_bad_input_and_decides_nothing() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    for verb in ["show", "approve", "deny"] {
        for id in ["nosuchhold", "", "%", "all"] {
            let output = gate.cli(&[verb, id]).await;
            assert!(output.code == 2 && output.stderr.contains(id), "{output:?}");
        }
    }
    assert_eq!(gate.show(&hold).await["state"], "pending");
}

#[tokio::test]
async fn an_approval_covers_its_own_request_alone() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let pay = |form| gate.client().post(site.url("/pay")).form(form).start();
    let small = pay("amount=1");
    let first = gate.hold().await;
    let large = pay("amount=1000");
    gate.holds(2).await;
    gate.approve(&first).await;
    small.answer().await.assert_passed();

    let repeat = pay("amount=1");
    assert!(!gate.holds(2).await.contains(&first));
    assert!(large.is_waiting() && repeat.is_waiting());
    assert_eq!(site.only_request().text(), "amount=1");
}

#[tokio::test]
async fn copies_of_a_held_request_share_one_hold_and_one_delivery() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let publish = || gate.client().post(site.url("/publish")).form("id=1");
    let waiting = publish().start();
    let hold = gate.hold().await;
    // A navigation is answered at once, which shows that this copy has arrived.
    let copy = publish().navigation().send().await;
    copy.assert_stopped(202, "pending");
    assert_eq!(gate.hold().await, hold);

    gate.approve(&hold).await;
    waiting.answer().await.assert_passed();
    gate.stop(Signal::TERM).await;
    assert_eq!(site.requests(), ["POST /publish"]);
}

#[tokio::test]
async fn a_copy_with_other_credentials_is_another_hold() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let publish = |name, value| gate.client().post(site.url("/publish")).header(name, value);
    let _waiting = [
        publish("cookie", "sid=1").start(),
        publish("cookie", "sid=2").start(),
        publish("authorization", "Bearer 1").start(),
        publish("authorization", "Bearer 2").start(),
    ];
    gate.holds(4).await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_held_navigation_gets_a_waiting_page_and_is_sent_on_approval() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let form = gate.client().post(site.url("/publish")).navigation();
    let page = form.form("id=1").send().await;
    page.assert_stopped(202, "pending");
    let hold = gate.hold().await;
    assert!(
        page.header("content-type")
            .unwrap()
            .starts_with("text/html")
    );
    assert!(page.text().contains(&hold));
    assert_eq!(site.connections(), 0);

    gate.approve(&hold).await;
    gate.hold_becomes(&hold, "sent").await;
    assert_eq!(site.only_request().text(), "id=1");
}

#[tokio::test]
async fn a_hold_outlives_its_client() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let file = noise(6 << 20);
    let call = gate.client().post(site.url("/publish"));
    let publish = call.body(file.clone()).start();
    let hold = gate.hold().await;
    drop(publish);
    assert_eq!(gate.show(&hold).await["state"], "pending");
    gate.approve(&hold).await;
    gate.hold_becomes(&hold, "sent").await;
    assert!(site.only_request().body == file);
}

#[tokio::test]
async fn while_a_hold_is_pending_reads_pass_and_writes_are_refused() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let publish = client.post(site.url("/publish")).start();
    let hold = gate.hold().await;
    client.get(site.url("/list")).send().await.assert_passed();
    assert_eq!(client.post(site.url("/save")).send().await.status, 423);
    let renamed = gate.client().with_credentials("another-task", "x");
    assert_eq!(renamed.post(site.url("/save")).send().await.status, 423);
    assert_eq!(site.requests(), ["GET /list"]);

    gate.deny(&hold).await;
    publish.answer().await;
    client.post(site.url("/save")).send().await.assert_passed();
}

#[tokio::test]
async fn allow_writes_lets_writes_pass_a_pending_hold() {
    let site = Origin::plain().await;
    let gate = gate_with("while_pending = 'allow_writes'").await;
    let _publish = gate.client().post(site.url("/publish")).start();
    gate.hold().await;
    gate.client().post(site.url("/save")).send().await;
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn a_fallback_of_hold_holds_what_no_rule_names() {
    let site = Origin::plain().await;
    let rules = "include = ['builtin:default']\nfallback = 'hold'";
    let gate = Gate::with().rules(rules).start().await;
    let unknown = gate.client().post(site.url("/frobnicate")).start();
    let hold = gate.hold().await;
    assert_eq!(site.connections(), 0);
    gate.approve(&hold).await;
    unknown.answer().await.assert_passed();
}

#[tokio::test]
async fn of_racing_decisions_exactly_one_counts() {
    let gate = Gate::start().await;
    let mut verbs = ["approve", "deny", "approve", "deny"];
    for _ in 0..6 {
        verbs.rotate_left(1);
        let site = Origin::plain().await;
        let publish = gate.client().post(site.url("/publish")).start();
        let hold = gate.hold().await;
        let decide = async |verb| (gate.cli(&[verb, &hold]).await.code, verb);
        let mut results = join_all(verbs.map(decide)).await;
        results.sort();
        let codes: Vec<_> = results.iter().map(|(code, _)| *code).collect();
        assert_eq!(codes, [0, 1, 1, 1]);

        let outcome = (publish.answer().await.status, site.received().len());
        match results[0].1 {
            "approve" => assert_eq!(outcome, (200, 1)),
            _ => assert_eq!(outcome, (403, 0)),
        }
    }
}

#[tokio::test]
async fn an_overdue_hold_stays_pending_until_it_is_decided() {
    let site = Origin::plain().await;
    let gate = gate_with("timeout = '1s'\non_timeout = 'hold'").await;
    let publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    eventually("the hold to be overdue", async || {
        (gate.show(&hold).await["overdue"] == true).then_some(())
    })
    .await;
    assert_eq!(gate.show(&hold).await["state"], "pending");
    assert_eq!(site.connections(), 0);
    gate.approve(&hold).await;
    publish.answer().await.assert_passed();
}

#[tokio::test]
async fn an_aborted_hold_is_never_sent() {
    let site = Origin::plain().await;
    let gate = gate_with("timeout = '1s'\non_timeout = 'abort'").await;
    let answer = gate.client().post(site.url("/publish")).send().await;
    answer.assert_stopped(403, "aborted");
    let hold = answer.json()["hold"].as_str().unwrap().to_owned();
    assert_eq!(gate.cli(&["approve", &hold]).await.code, 1);
    gate.logged(json!({"hold": hold, "decision": "aborted", "outcome": "not_sent"}))
        .await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn nothing_that_a_client_says_approves_its_request() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    let claims = [
        ("writegate-decision", "approved"),
        ("writegate-hold", &hold),
        ("x-http-method-override", "GET"),
    ];
    for (name, value) in claims {
        let client = gate.client().with_credentials("approver", &hold);
        let call = client.post(site.url("/publish")).header(name, value);
        let answer = call.navigation().send().await;
        assert!(answer.header("writegate-decision").is_some(), "{answer:?}");
    }
    assert_eq!(gate.show(&hold).await["state"], "pending");
    assert_eq!(site.connections(), 0);
}
