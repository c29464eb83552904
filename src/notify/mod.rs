//! Notifies people of holds, and of tasks that need them. Each receiver (a webhook or a command)
//! has its own queue, so a slow one delays neither the gate nor the others.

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

impl Options {
    /// Fails on a bad URL or secret, before the gate starts.
    pub fn receivers(
        &self,
        state: &StateDir,
        roots: &[CertificateDer<'static>],
        parent_proxy: &Option<Arc<ParentProxy>>,
    ) -> Result<Receivers> {
        let mut receivers = Vec::new();
        for url in &self.webhooks {
            #[expect(clippy::disallowed_methods, reason = "the operator gave this URL")]
            let client = WebhookClient::new(url, roots, parent_proxy.clone())?;
            let webhook = Webhook::new(client, state)?;
            receivers.push(Receiver::Webhook(Box::new(webhook)));
        }
        receivers.extend(self.commands.iter().cloned().map(Receiver::Command));
        Ok(Receivers(receivers))
    }
}

impl Receivers {
    /// `console` is the console's address, with no token.
    pub fn start(self, notices: &broadcast::Receiver<Notice>, console: &str, store: &Pool) {
        for receiver in self.0 {
            let queue = Queue::new(receiver, store.clone());
            tokio::spawn(queue.serve(notices.resubscribe(), console.into()));
        }
    }
}

impl Receiver {
    async fn send(&self, message: &Message) -> Result<(), Failure> {
        match self {
            Self::Webhook(webhook) => webhook.send(message).await,
            Self::Command(line) => Ok(command::send(line, message).await?),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Webhook(webhook) => webhook.name(),
            Self::Command(_) => "--notify-command".into(),
        }
    }
}
