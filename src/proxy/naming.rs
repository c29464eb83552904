//! Which task a connection belongs to.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use hudsucker::Body;

use super::Proxy;
use crate::gate::{Asker, Refusal};
use crate::headers;
use crate::id::TaskId;
use crate::ledger::Decision;
use crate::store::Pool;

pub(crate) enum Naming {
    /// One task, whatever the client says.
    Pinned(TaskId),
    /// The proxy user name. It needs a password, or a paused client could just take a new name.
    ByPassword(Pool),
}

impl Proxy {
    pub(super) async fn task(&self, head: &Parts) -> Result<TaskId, Box<Response<Body>>> {
        let store = match &self.naming {
            Naming::Pinned(task) => return Ok(task.clone()),
            Naming::ByPassword(store) => store,
        };
        let challenge = Refusal {
            status: StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            ..Refusal::blocked(
                "This gate needs a task's name and password as the proxy credentials; `writegate task add` issues them.",
            )
        };
        // A browser offers credentials only after a challenge, so their absence is not worth an entry.
        let mut answer = match credentials(&head.headers) {
            None => challenge.answer(None, &Asker::of(&head.headers)),
            Some((task, password)) => match store
                .call(move |store| Ok(store.is_task_password(&task, &password)?.then_some(task)))
                .await
            {
                Ok(Some(task)) => return Ok(task),
                Ok(None) => {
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
