//! Webhooks and command hooks.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::support::{Gate, Origin, Received, eventually};

const RULES: &str = r#"
[gate]
timeout = "1s"

[[rule]]
id = "publish"
tier = "irreversible"
summary = "Publish {fields.title}"
"#;
const FORM: &str = "application/x-www-form-urlencoded";

async fn notices(receiver: &Origin, count: usize) -> Vec<Received> {
    eventually("the notices", async || {
        Some(receiver.received()).filter(|received| received.len() >= count)
    })
    .await
}

fn json(notice: &Received) -> Value {
    serde_json::from_str(notice.text()).unwrap()
}

#[tokio::test]
async fn a_webhook_is_told_of_a_hold_then_that_it_is_overdue_then_of_a_call_for_help() {
    let site = Origin::plain().await;
    let receiver = Origin::tls().await;
    let gate = Gate::with()
        .rules(RULES)
        .args(&["--webhook", &receiver.url("/hook")])
        .start()
        .await;
    let publish = gate
        .client()
        .post(site.url("/publish?token=s3cr3t"))
        .header("cookie", "sid=s3cr3t");
    let _held = publish
        .header("content-type", FORM)
        .body("title=<!channel>+@here+http://a.test&password=s3cr3t")
        .start();
    let hold = gate.hold().await;
    notices(&receiver, 2).await;
    gate.client()
        .post("http://writegate.internal/help")
        .body(r#"{"text": "CAPTCHA"}"#)
        .send()
        .await;

    // Notices are sent concurrently, so a slow one can be overtaken on its way.
    let mut received = notices(&receiver, 3).await;
    received.sort_by_key(|notice| {
        serde_json::from_value::<jiff::Timestamp>(json(notice)["timestamp"].take()).unwrap()
    });
    assert_eq!(
        received
            .iter()
            .map(|notice| json(notice)["type"].clone())
            .collect::<Vec<_>>(),
        ["hold.pending", "hold.overdue", "task.needs_human"]
    );
    let first = json(&received[0]);
    assert_eq!(first["link"], format!("http://{}/#hold={hold}", gate.admin));
    let text = first["text"].as_str().unwrap();
    assert!(
        text.contains("Publish &lt;!channel&gt;")
            && !text.contains("@here")
            && !text.contains("http://a.test"),
        "{text}"
    );

    let secret = std::fs::read_to_string(gate.state().join("webhook.secret")).unwrap();
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &STANDARD.decode(&secret.trim()["whsec_".len()..]).unwrap(),
    );
    for notice in &received {
        let header = |name| notice.header(name).unwrap();
        let signed = format!(
            "{}.{}.{}",
            header("webhook-id"),
            header("webhook-timestamp"),
            notice.text()
        );
        assert_eq!(
            header("webhook-signature"),
            format!(
                "v1,{}",
                STANDARD.encode(hmac::sign(&key, signed.as_bytes()))
            )
        );
        assert!(!notice.text().contains("s3cr3t") && !notice.text().contains("#token"));
    }
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_failing_receiver_is_tried_four_times_and_holds_nothing_up() {
    let site = Origin::plain().await;
    let receiver = Origin::plain().await;
    receiver.answers("/hook", 500, &[], b"");
    let gate = Gate::with()
        .args(&["--webhook", &receiver.url("/hook")])
        .start()
        .await;
    let publish = gate.client().post(site.url("/publish")).start();
    gate.approve(&gate.hold().await).await;
    assert_eq!(publish.answer().await.status, 200);
    assert!(receiver.received().len() < 4);

    notices(&receiver, 3).await;
    eventually("the gate to give up", async || {
        gate.process.stderr().contains("gave up").then_some(())
    })
    .await;
    let attempts = receiver.received();
    assert_eq!(attempts.len(), 4);
    assert!(
        attempts
            .iter()
            .all(|attempt| attempt.header("webhook-id") == attempts[0].header("webhook-id"))
    );
}

#[tokio::test]
async fn a_command_gets_the_notice_as_data() {
    let site = Origin::plain().await;
    let folder = tempfile::tempdir().unwrap();
    let command = r#"cd "$FOLDER" && cat > notice && mv notice "$WRITEGATE_EVENT-$WRITEGATE_HOLD""#;
    let gate = Gate::with()
        .rules(RULES)
        .env("FOLDER", folder.path().to_str().unwrap())
        .args(&["--notify-command", command])
        .start()
        .await;
    let _held = gate
        .client()
        .post(site.url("/publish"))
        .header("content-type", FORM)
        .body("title=$(touch+ran)")
        .start();
    let file = folder
        .path()
        .join(format!("hold.pending-{}", gate.hold().await));

    let notice = eventually("the command to run", async || {
        std::fs::read_to_string(&file).ok()
    })
    .await;
    assert_eq!(
        serde_json::from_str::<Value>(&notice).unwrap()["hold"]["summary"],
        "Publish $(touch ran)"
    );
    assert!(!folder.path().join("ran").exists());
}
