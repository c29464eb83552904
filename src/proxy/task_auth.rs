//! Which task a connection belongs to.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use parking_lot::Mutex;

use super::Proxy;
use crate::gate::{Refusal, ReplyFormat};
use crate::model::{Decision, TaskId, hash_secret, headers};
use crate::store::Pool;
use crate::system::body::Body;

/// How long to wait for the store to confirm a password that was valid last time.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) enum TaskAuth {
    /// One task, whatever the client says.
    Pinned(TaskId),
    /// The proxy user name. It needs a password, or a paused client could just take a new name.
    ByPassword(Passwords),
}

pub(crate) struct Passwords {
    store: Pool,
    /// Each task's last valid password, hashed, so that its reads go on while the store is down.
    last_valid: Mutex<HashMap<TaskId, String>>,
}

impl Passwords {
    pub fn in_store(store: Pool) -> Self {
        Self {
            store,
            last_valid: Mutex::default(),
        }
    }

    async fn is_valid(&self, task: &TaskId, password: String) -> anyhow::Result<bool> {
        let id = task.clone();
        let hash = hash_secret(&password);
        let was_valid = self.last_valid.lock().get(task) == Some(&hash);
        let query = self
            .store
            .call(move |store| store.is_task_password(&id, &password));
        let answer = match was_valid {
            true => tokio::time::timeout(RECHECK_TIMEOUT, query)
                .await
                .unwrap_or_else(|elapsed| Err(elapsed.into())),
            false => query.await,
        };
        match answer {
            Ok(true) => drop(self.last_valid.lock().insert(task.clone(), hash)),
            Ok(false) if was_valid => drop(self.last_valid.lock().remove(task)),
            Err(_) if was_valid => return Ok(true),
            _ => {}
        }
        answer
    }
}

impl Proxy {
    /// The error is the response to send.
    pub(super) async fn authenticate(&self, head: &Parts) -> Result<TaskId, Box<Response<Body>>> {
        let passwords = match &self.task_auth {
            TaskAuth::Pinned(task) => return Ok(task.clone()),
            TaskAuth::ByPassword(passwords) => passwords,
        };
        let challenge = Refusal {
            status: StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            ..Refusal::blocked(
                "This gate needs a task's name and password as the proxy credentials; `writegate task add` issues them.",
            )
        };
        let unknown = TaskId::unknown();
        let mut answer = match credentials(&head.headers) {
            // A browser offers credentials only after a challenge, so their absence is not recorded.
            None => challenge.answer(None, &ReplyFormat::of(&head.headers)),
            Some((task, password)) => match passwords.is_valid(&task, password).await {
                Ok(true) => return Ok(task),
                Ok(false) => self.refuse(&unknown, None, head, challenge).await,
                Err(error) => {
                    let reason = format!("The task's password cannot be checked: {error}.");
                    let refusal = Refusal::not_now(Decision::Blocked, reason);
                    return Err(Box::new(self.refuse(&unknown, None, head, refusal).await));
                }
            },
        };
        answer.headers_mut().insert(
            PROXY_AUTHENTICATE,
            HeaderValue::from_static(r#"Basic realm="writegate", charset="UTF-8""#),
        );
        Err(Box::new(answer))
    }
}

fn credentials(headers: &HeaderMap) -> Option<(TaskId, String)> {
    let (scheme, encoded) = headers::text(headers, PROXY_AUTHORIZATION)?.split_once(' ')?;
    let decoded = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (task, password) = decoded
        .split_once(':')
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some((task.into(), password.into()))
}
