//! A POST, signed as the Standard Webhooks specification says.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{Request, Uri};
use jiff::Timestamp;

use super::Message;
use crate::id::random_bytes;
use crate::state::StateDir;
use crate::upstream::Courier;

const SECRET_FILE: &str = "webhook.secret";
const SECRET_PREFIX: &str = "whsec_";

pub(super) struct Webhook {
    url: Uri,
    key: hmac::Key,
    courier: Courier,
}

impl Webhook {
    pub fn new(url: &str, state: &StateDir, courier: Courier) -> Result<Self> {
        // The URL is often the receiver's only secret, so no message repeats it.
        let is_usable = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url
                    .authority()
                    .is_some_and(|host| !host.as_str().contains('@'))
        };
        let url = url
            .trim()
            .parse()
            .ok()
            .filter(is_usable)
            .context("--webhook takes an http or https URL with no user name")?;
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
            url,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            courier,
        })
    }

    pub fn name(&self) -> String {
        format!("the webhook at {}", self.url.host().unwrap_or_default())
    }

    pub async fn tell(&self, message: &Message) -> Result<()> {
        let now = Timestamp::now().as_second();
        let signature = hmac::sign(
            &self.key,
            format!("{}.{now}.{}", message.id, message.body).as_bytes(),
        );
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("writegate/", env!("CARGO_PKG_VERSION")))
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", now)
            .header(
                "webhook-signature",
                format!("v1,{}", STANDARD.encode(signature)),
            )
            .body(message.body.clone().into())?;
        let status = self.courier.deliver(request).await?;
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
