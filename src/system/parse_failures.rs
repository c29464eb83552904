//! Notices requests that a library refuses before the gate sees them. hudsucker and h2 tell of
//! these only in their logs, so this listens to those two events.

use std::error::Error;
use std::fmt::Debug;
use std::sync::LazyLock;

use tokio::sync::broadcast;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

use crate::model::{Origin, TaskId};

#[derive(Clone)]
pub(crate) struct ParseFailure {
    /// It has none of the request's text, which may hold a secret.
    pub cause: String,
    pub tunnel: Option<(TaskId, Origin)>,
}

tokio::task_local! {
    /// The tunnel whose connection is being read.
    pub(crate) static TUNNEL: (TaskId, Origin);
}

static FAILURES: LazyLock<broadcast::Sender<ParseFailure>> =
    LazyLock::new(|| broadcast::Sender::new(1024));

pub(crate) fn subscribe() -> broadcast::Receiver<ParseFailure> {
    FAILURES.subscribe()
}

pub(super) fn may_report_one(event: &Metadata<'_>) -> bool {
    let source = (event.target(), *event.level());
    let is_failed_connection = source.0.starts_with("hudsucker") && source.1 == Level::ERROR;
    event.is_event() && (is_failed_connection || source == ("h2::server", Level::DEBUG))
}

pub(super) struct Listener;

impl<S: Subscriber> Layer<S> for Listener {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut Listener);
    }
}

impl Visit for Listener {
    fn record_error(&mut self, _: &Field, error: &(dyn Error + 'static)) {
        if error.downcast_ref().is_some_and(hyper::Error::is_parse) {
            report(error.to_string());
        }
    }

    fn record_debug(&mut self, _: &Field, message: &dyn Debug) {
        let message = format!("{message:?}");
        if message.starts_with("malformed headers: malformed path") {
            report("invalid URI".into());
        } else if message.starts_with("malformed headers") {
            report("malformed HTTP/2 headers".into());
        }
    }
}

fn report(cause: String) {
    let tunnel = TUNNEL.try_with(Clone::clone).ok();
    FAILURES.send(ParseFailure { cause, tunnel }).ok();
}
