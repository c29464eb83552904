//! Calls people to a hold, or to a task that needs them. Each receiver has a queue of its own, and
//! nothing waits for any of them.

mod command;
mod message;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::gate::Notice;
use crate::state::StateDir;
use crate::upstream::{Courier, Via};
use message::Message;
use webhook::Webhook;

/// The wait before each attempt, in seconds.
const WAITS: [u64; 4] = [0, 1, 4, 16];
const ATTEMPT: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 8;

#[derive(Clone, Default, clap::Args)]
pub(crate) struct Options {
    /// POST a signed, Slack-compatible notice here when a person is needed; may be repeated
    #[arg(
        long = "webhook",
        value_name = "URL",
        env = "WRITEGATE_WEBHOOK",
        hide_env_values = true
    )]
    webhooks: Vec<String>,
    /// Run this shell command with the same notice as JSON on standard input; may be repeated
    #[arg(long = "notify-command", value_name = "CMD")]
    commands: Vec<String>,
}

pub(crate) struct Receivers(Vec<Receiver>);

enum Receiver {
    Webhook(Box<Webhook>),
    Command(String),
}

impl Receivers {
    pub fn new(
        options: &Options,
        state: &StateDir,
        roots: &[CertificateDer<'static>],
        via: Option<Arc<Via>>,
    ) -> Result<Self> {
        let webhooks = options.webhooks.iter().map(|url| {
            Ok(Receiver::Webhook(Box::new(Webhook::new(
                url,
                state,
                Courier::new(roots, via.clone())?,
            )?)))
        });
        let commands = options
            .commands
            .iter()
            .map(|command| Ok(Receiver::Command(command.clone())));
        Ok(Self(webhooks.chain(commands).collect::<Result<_>>()?))
    }

    /// `console` is the console's address, with no token.
    pub fn start(self, notices: &broadcast::Receiver<Notice>, console: &str) {
        for receiver in self.0 {
            tokio::spawn(receiver.serve(notices.resubscribe(), console.into()));
        }
    }
}

impl Receiver {
    async fn serve(self, notices: broadcast::Receiver<Notice>, console: Arc<str>) {
        let messages = stream::unfold(notices, async |mut notices| {
            loop {
                match notices.recv().await {
                    Ok(notice)
                        if let Some(message) = Message::of(&notice, &console, Timestamp::now()) =>
                    {
                        return Some((message, notices));
                    }
                    Ok(_) => {}
                    Err(RecvError::Lagged(missed)) => {
                        tracing::warn!("{} is too slow, and missed {missed} notices", self.name())
                    }
                    Err(RecvError::Closed) => return None,
                }
            }
        });
        messages
            .for_each_concurrent(AT_ONCE, |message| self.insist(message))
            .await;
    }

    async fn insist(&self, message: Message) {
        let mut told = Ok(());
        for wait in WAITS {
            tokio::time::sleep(Duration::from_secs(wait)).await;
            told = tokio::time::timeout(ATTEMPT, self.tell(&message))
                .await
                .unwrap_or_else(|_| Err(anyhow!("it took over {} seconds", ATTEMPT.as_secs())));
            if told.is_ok() {
                break;
            }
        }
        if let Err(error) = told {
            tracing::warn!(
                "gave up telling {} of {} after {} attempts: {error:#}",
                self.name(),
                message.event,
                WAITS.len()
            );
        }
    }

    async fn tell(&self, message: &Message) -> Result<()> {
        match self {
            Self::Webhook(webhook) => webhook.tell(message).await,
            Self::Command(line) => command::tell(line, message).await,
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Webhook(webhook) => webhook.name(),
            Self::Command(_) => "--notify-command".into(),
        }
    }
}
