//! Receivers that are busy, down or particular.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::faults::RULES;
use crate::support::{Gate, Origin, Received, eventually};

async fn gate_telling(receiver: &Origin) -> Gate {
    let flags = ["--webhook", &receiver.url("/hook")];
    Gate::with().rules(RULES).args(&flags).start().await
}

fn json(notice: &Received) -> Value {
    serde_json::from_str(notice.text()).unwrap()
}

async fn attempts(receiver: &Origin, count: usize) -> Vec<Received> {
    eventually(&format!("{count} attempts"), async || {
        Some(receiver.received()).filter(|received| received.len() >= count)
    })
    .await
}

#[tokio::test]
async fn a_receiver_is_left_alone_for_as_long_as_it_asks() {
    let site = Origin::plain().await;
    for asked in ["3", "Sun, 06 Nov 1994 08:49:03 GMT"] {
        let receiver = Origin::plain().await;
        let times = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&times);
        receiver.on("/hook", move |_| {
            seen.lock().push(Instant::now());
            let now = ("date", "Sun, 06 Nov 1994 08:49:00 GMT");
            std::future::ready((StatusCode::TOO_MANY_REQUESTS, [("retry-after", asked), now]))
        });
        let gate = gate_telling(&receiver).await;
        let _held = gate.client().post(site.url("/publish/1")).start();
        let wait = eventually("a second attempt", async || {
            let times = times.lock();
            Some(*times.get(1)? - times[0])
        })
        .await;
        assert!(wait >= Duration::from_secs(3), "{asked}: {wait:?}");
    }
}

#[tokio::test]
async fn notices_that_wait_for_a_retry_do_not_delay_a_new_one() {
    let site = Origin::plain().await;
    let receiver = Origin::plain().await;
    receiver.answers("/hook", 429, &[("retry-after", "600")], b"");
    let gate = gate_telling(&receiver).await;
    let publish = |number| gate.client().post(site.url(&format!("/publish/{number}")));
    let _held: Vec<_> = (0..20).map(|number| publish(number).start()).collect();
    let received = attempts(&receiver, 20).await;
    let ids = received.iter().map(|it| it.header("webhook-id").unwrap());
    assert_eq!(ids.collect::<std::collections::HashSet<_>>().len(), 20);
}

#[tokio::test]
#[ignore = "waits 81 s for the fifth attempt"]
async fn a_notice_is_tried_for_as_long_as_its_hold_is_pending() {
    let site = Origin::plain().await;
    let receiver = Origin::plain().await;
    receiver.answers("/hook", 503, &[], b"");
    let gate = gate_telling(&receiver).await;
    let _held = ["/publish/1", "/publish/2"].map(|it| gate.client().post(site.url(it)).start());
    let holds = gate.holds(2).await;
    attempts(&receiver, 8).await;
    gate.process.announces("will keep trying").await;
    gate.deny(&holds[0]).await;
    receiver.answers("/hook", 200, &[], b"");

    // The next attempt is a minute away, which would use up the whole deadline of the wait below.
    tokio::time::sleep(Duration::from_secs(45)).await;
    gate.process.announces("gave up").await;
    let received = attempts(&receiver, 9).await;
    assert_eq!(received.len(), 9);
    assert_eq!(json(&received[8])["hold"]["id"], holds[1]);
}

#[tokio::test]
async fn mattermost_gets_a_type_that_it_takes_and_others_get_the_event() {
    let site = Origin::plain().await;
    let mattermost = Origin::plain().await;
    mattermost.on("/hook", async |notice| {
        let kind = json(&notice)["type"].as_str().unwrap_or("").to_owned();
        if kind.is_empty() || kind.starts_with("custom_") {
            return "ok".into_response();
        }
        let error = json!({"id": "web.incoming_webhook.general.app_error", "status_code": 500});
        (StatusCode::INTERNAL_SERVER_ERROR, axum::Json(error)).into_response()
    });
    let other = Origin::plain().await;
    other.answers("/hook", 500, &[], br#"{"id": "busy"}"#);
    let urls = [mattermost.url("/hook"), other.url("/hook")];
    let flags = ["--webhook", &urls[0], "--webhook", &urls[1]];
    let gate = Gate::with().rules(RULES).args(&flags).start().await;

    let _first = gate.client().post(site.url("/publish/1")).start();
    attempts(&mattermost, 2).await;
    let to_other = attempts(&other, 2).await;
    assert!(to_other.iter().all(|it| json(it)["type"] == "hold.pending"));
    let _second = gate.client().post(site.url("/publish/2")).start();
    let received = attempts(&mattermost, 3).await;
    for (notice, path) in received[1..].iter().zip(["/publish/1", "/publish/2"]) {
        let notice = json(notice);
        assert_eq!([&notice["type"], &notice["event"]], ["", "hold.pending"]);
        assert!(notice["text"].as_str().unwrap().contains(path), "{notice}");
    }
}
