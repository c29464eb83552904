//! Sends a notification as a POST, signed as the Standard Webhooks specification says.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Response;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use jiff::Timestamp;
use serde_json::Value;

use super::Message;
use super::retry::{Failure, retry_after};
use crate::model::random_bytes;
use crate::system::StateDir;
use crate::upstream::WebhookClient;

const SECRET_FILE: &str = "webhook.secret";
const SECRET_PREFIX: &str = "whsec_";
const MAX_ERROR_BYTES: usize = 16 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Webhook {
    key: hmac::Key,
    client: WebhookClient,
    is_mattermost: AtomicBool,
}

impl Webhook {
    pub fn new(client: WebhookClient, state: &StateDir) -> Result<Self> {
        Ok(Self {
            key: signing_key(state)?,
            client,
            is_mattermost: AtomicBool::new(false),
        })
    }

    pub fn name(&self) -> String {
        format!("the webhook at {}", self.client.host())
    }

    /// Sends the standard body. If Mattermost refuses that, sends the one that it accepts, and
    /// remembers to use that one in future.
    pub async fn send(&self, message: &Message) -> Result<(), Failure> {
        let mut is_mattermost = self.is_mattermost.load(Ordering::Relaxed);
        loop {
            let body = match is_mattermost {
                true => message.body_for_mattermost().to_string(),
                false => message.body.to_string(),
            };
            let (head, body) = self.post(&message.id, body).await?.into_parts();
            if head.status.is_success() {
                self.is_mattermost
                    .fetch_or(is_mattermost, Ordering::Relaxed);
                return Ok(());
            }
            let retry_after = retry_after(&head.headers, SystemTime::now());
            if is_mattermost || retry_after.is_some() || !is_from_mattermost(body).await {
                let error = anyhow!("it answered {}", head.status);
                return Err(Failure { error, retry_after });
            }
            is_mattermost = true;
        }
    }

    async fn post(&self, id: &str, body: String) -> Result<Response<Incoming>> {
        let now = Timestamp::now().as_second();
        let signature = hmac::sign(&self.key, format!("{id}.{now}.{body}").as_bytes());
        let headers = [
            ("content-type", "application/json"),
            (
                "user-agent",
                concat!("writegate/", env!("CARGO_PKG_VERSION")),
            ),
            ("webhook-id", id),
            ("webhook-timestamp", &now.to_string()),
            (
                "webhook-signature",
                &format!("v1,{}", STANDARD.encode(signature)),
            ),
        ];
        self.client.post(&headers, body).await
    }
}

fn signing_key(state: &StateDir) -> Result<hmac::Key> {
    let secret = state.read_or_create(SECRET_FILE, || {
        let key = STANDARD.encode(random_bytes::<32>());
        Ok(format!("{SECRET_PREFIX}{key}\n"))
    })?;
    let secret = secret.trim_start_matches('\u{feff}').trim();
    let encoded = secret.strip_prefix(SECRET_PREFIX).unwrap_or_default();
    let key = STANDARD.decode(encoded).unwrap_or_default();
    ensure!(
        key.len() >= 16,
        "{} must hold {SECRET_PREFIX} and the Base64 of at least 16 bytes; delete it to get a new one",
        state.join(SECRET_FILE).display()
    );
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
}

/// Mattermost refuses a `type` with a plain 500. Only the `id` of its errors tells it apart.
async fn is_from_mattermost(body: Incoming) -> bool {
    let body = Limited::new(body, MAX_ERROR_BYTES).collect();
    let Ok(Ok(body)) = tokio::time::timeout(ERROR_BODY_TIMEOUT, body).await else {
        return false;
    };
    let error: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
    (error["id"].as_str()).is_some_and(|id| id.ends_with(".app_error"))
}
