//! Standard error: text for a person, or JSON lines for a log collector.

use std::fmt::Arguments;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{FilterExt, LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;

use super::parse_failures;
use super::terminal::say;

/// The target of messages for the user. JSON logs include them whatever `RUST_LOG` says.
pub(crate) const NOTICE: &str = "writegate::notice";

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub(crate) fn start(as_json: bool) {
    let wanted =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("writegate=warn"));
    // Other crates' events and spans hold unredacted URLs and messages.
    let ours = filter_fn(|event| event.target().starts_with("writegate"));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .log_internal_errors(false);
    let lines = match as_json {
        false => (lines.with_ansi(io::stderr().is_terminal()))
            .with_filter(ours.and(wanted))
            .boxed(),
        true => {
            IS_JSON.store(true, Ordering::Relaxed);
            std::panic::set_hook(Box::new(|panic| fail(format_args!("{panic}"))));
            let notices = filter_fn(|event| event.target() == NOTICE);
            (lines.json().flatten_event(true))
                .with_filter(ours.and(wanted.or(notices)))
                .boxed()
        }
    };
    let reports = filter_fn(parse_failures::may_report_one).with_max_level_hint(LevelFilter::DEBUG);
    let listener = parse_failures::Listener.with_filter(reports);
    tracing_subscriber::registry()
        .with(lines)
        .with(listener)
        .init();
}

pub(crate) fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub(crate) fn warn(text: Arguments<'_>) {
    match is_json() {
        true => tracing::warn!(target: NOTICE, "{text}"),
        false => say(format_args!("warning: {text}")),
    }
}

pub(crate) fn fail(text: Arguments<'_>) {
    match is_json() {
        true => tracing::error!(target: NOTICE, "{text}"),
        false => say(format_args!("writegate: {text}")),
    }
}
