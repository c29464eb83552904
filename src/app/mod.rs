//! Puts the parts together: a running gate, the demo, and the checks of `doctor`.

pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod server;

use crate::runner::shell_word;
use crate::system::StateDir;

/// What to type in another terminal to run writegate on the same state folder and store.
fn invocation(state: &StateDir, store: Option<&str>) -> String {
    let running = std::env::current_exe().unwrap_or_else(|_| "writegate".into());
    let on_path = which::which("writegate")
        .ok()
        .and_then(|path| path.canonicalize().ok());
    let mut words = Vec::new();
    if store.is_some() {
        // A placeholder, because the real URL may hold a password.
        words.push("WRITEGATE_STORE=URL".into());
    }
    words.push(match on_path {
        Some(path) if path == running => "writegate".into(),
        _ => shell_word(&running),
    });
    if !StateDir::locate(None).is_ok_and(|default| default.path() == state.path()) {
        words.push(format!("--state {}", shell_word(state.path())));
    }
    words.join(" ")
}
