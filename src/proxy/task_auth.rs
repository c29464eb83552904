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

/// How long a password that was right before waits for the store to say that it still is.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) enum TaskAuth {
    /// One task, whatever the client says.
    Pinned(TaskId),
    /// The proxy user name. It needs a password, or a paused client could just take a new name.
    ByPassword(Passwords),
}

pub(crate) struct Passwords {
    store: Pool,
    /// Each task's last right password, hashed, so that its reads go on while the store is down.
    known: Mutex<HashMap<TaskId, String>>,
}

impl Passwords {
    pub fn in_store(store: Pool) -> Self {
        Self {
            store,
            known: Mutex::default(),
        }
    }

    async fn is_right(&self, task: &TaskId, password: String) -> anyhow::Result<bool> {
        let (asked, hash) = (task.clone(), hash_secret(&password));
        let was_right = self.known.lock().get(task) == Some(&hash);
        let asking = self
            .store
            .call(move |store| store.is_task_password(&asked, &password));
        let answer = match was_right {
            true => tokio::time::timeout(PATIENCE, asking)
                .await
                .unwrap_or_else(|late| Err(late.into())),
            false => asking.await,
        };
        match answer {
            Ok(true) => drop(self.known.lock().insert(task.clone(), hash)),
            Ok(false) if was_right => drop(self.known.lock().remove(task)),
            Err(_) if was_right => return Ok(true),
            _ => {}
        }
        answer
    }
}

impl Proxy {
    pub(super) async fn task(&self, head: &Parts) -> Result<TaskId, Box<Response<Body>>> {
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
        // A browser offers credentials only after a challenge, so their absence is not worth an entry.
        let mut answer = match credentials(&head.headers) {
            None => challenge.answer(None, &ReplyFormat::of(&head.headers)),
            Some((task, password)) => match passwords.is_right(&task, password).await {
                Ok(true) => return Ok(task),
                Ok(false) => {
                    self.turn_away(&TaskId::unknown(), None, head, challenge)
                        .await
                }
                Err(error) => {
                    let refusal = Refusal::not_now(
                        Decision::Blocked,
                        format!("The task's password cannot be checked: {error}."),
                    );
                    return Err(Box::new(
                        self.turn_away(&TaskId::unknown(), None, head, refusal)
                            .await,
                    ));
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
