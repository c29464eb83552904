//! A POST, signed as the Standard Webhooks specification says.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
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
const LONGEST_REFUSAL: usize = 16 << 10;
const REFUSAL_ARRIVES_WITHIN: Duration = Duration::from_secs(2);

pub(super) struct Webhook {
    key: hmac::Key,
    client: WebhookClient,
    is_mattermost: AtomicBool,
}

impl Webhook {
    pub fn new(client: WebhookClient, state: &StateDir) -> Result<Self> {
        let secret = state.read_or_create(SECRET_FILE, || {
            Ok(format!(
                "{SECRET_PREFIX}{}\n",
                STANDARD.encode(random_bytes::<32>())
            ))
        })?;
        let key = secret
            .trim_start_matches('\u{feff}')
            .trim()
            .strip_prefix(SECRET_PREFIX)
            .and_then(|key| STANDARD.decode(key).ok())
            .filter(|key| key.len() >= 16);
        let key = key.with_context(|| format!("{} must hold {SECRET_PREFIX} and the Base64 of at least 16 bytes; delete it to get a new one", state.join(SECRET_FILE).display()))?;
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            client,
            is_mattermost: AtomicBool::new(false),
        })
    }

    pub fn name(&self) -> String {
        format!("the webhook at {}", self.client.host())
    }

    /// A receiver gets the usual body until it shows itself to be Mattermost by refusing that.
    pub async fn tell(&self, message: &Message) -> Result<(), Failure> {
        let mut is_mattermost = self.is_mattermost.load(Ordering::Relaxed);
        loop {
            let body = match is_mattermost {
                true => message.body_for_mattermost().to_string(),
                false => message.body.to_string(),
            };
            let (head, answer) = self.post(&message.id, body).await?.into_parts();
            if head.status.is_success() {
                self.is_mattermost
                    .fetch_or(is_mattermost, Ordering::Relaxed);
                return Ok(());
            }
            let retry_after = retry_after(&head.headers, SystemTime::now());
            if is_mattermost || retry_after.is_some() || !is_from_mattermost(answer).await {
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

/// Mattermost refuses a `type` with a plain 500. Only the `id` of its errors tells it apart.
async fn is_from_mattermost(refusal: Incoming) -> bool {
    let body = Limited::new(refusal, LONGEST_REFUSAL).collect();
    let Ok(Ok(body)) = tokio::time::timeout(REFUSAL_ARRIVES_WITHIN, body).await else {
        return false;
    };
    let error: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
    (error["id"].as_str()).is_some_and(|id| id.ends_with(".app_error"))
}
