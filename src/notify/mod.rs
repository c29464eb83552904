//! Calls people to a hold, or to a task that needs them. Each receiver has a queue of its own, and
//! nothing waits for any of them.

mod command;
mod message;
mod queue;
mod retry;
mod webhook;

use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use tokio::sync::broadcast;

use crate::gate::Notice;
use crate::store::Pool;
use crate::system::StateDir;
use crate::upstream::{ParentProxy, WebhookClient};
use message::Message;
use queue::Queue;
use retry::Failure;
use webhook::Webhook;

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub webhooks: Vec<String>,
    pub commands: Vec<String>,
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
        parent_proxy: Option<Arc<ParentProxy>>,
    ) -> Result<Self> {
        let webhooks = options.webhooks.iter().map(|url| {
            #[expect(clippy::disallowed_methods, reason = "the operator gave this URL")]
            let client = WebhookClient::new(url, roots, parent_proxy.clone())?;
            Ok(Receiver::Webhook(Box::new(Webhook::new(client, state)?)))
        });
        let commands = options
            .commands
            .iter()
            .map(|command| Ok(Receiver::Command(command.clone())));
        Ok(Self(webhooks.chain(commands).collect::<Result<_>>()?))
    }

    /// `console` is the console's address, with no token.
    pub fn start(self, notices: &broadcast::Receiver<Notice>, console: &str, store: &Pool) {
        for receiver in self.0 {
            let queue = Queue::new(receiver, store.clone());
            tokio::spawn(queue.serve(notices.resubscribe(), console.into()));
        }
    }
}

impl Receiver {
    async fn tell(&self, message: &Message) -> Result<(), Failure> {
        match self {
            Self::Webhook(webhook) => webhook.tell(message).await,
            Self::Command(line) => Ok(command::tell(line, message).await?),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Webhook(webhook) => webhook.name(),
            Self::Command(_) => "--notify-command".into(),
        }
    }
}
