//! Carries an approval over a site's challenge to sign in, as in Digest and NTLM. The site answered
//! the approved request with a 401, so it did not act, and the client sends it again signed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_LENGTH, COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName, Response};
use parking_lot::Mutex;

use crate::gate::responses::challenge;
use crate::model::{Content, HoldId, MAX_SIGN_IN_STEPS, RequestFacts};
use crate::system::body::Body;
use crate::system::limits::memory::Share;
use crate::upstream::Outbound;

/// A client answers a challenge at once.
const ANSWERED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(super) struct SignIns(Arc<Mutex<Vec<Arc<Challenged>>>>);

/// The approval under which a request is sent.
#[derive(Clone)]
pub(super) struct Approval {
    pub hold: HoldId,
    /// How many challenges it has been carried over.
    pub steps: u8,
}

struct Challenged {
    approval: Approval,
    request: Arc<Outbound>,
    facts: Arc<RequestFacts>,
    /// Each `name=value` that the challenge set.
    new_cookies: Vec<String>,
}

impl Challenged {
    /// Any other header may name another operation, so only the credentials may differ.
    fn has_same_head(&self, retry: &Outbound) -> bool {
        let first = &self.request;
        let may_differ = |name: &HeaderName| [AUTHORIZATION, CONTENT_LENGTH, COOKIE].contains(name);
        let is_unchanged =
            |name: &HeaderName| first.headers.get_all(name) == retry.headers.get_all(name);
        let mut names = first.headers.keys().chain(retry.headers.keys());
        retry.headers.contains_key(AUTHORIZATION)
            && first.task == retry.task
            && first.method == retry.method
            && first.origin == retry.origin
            && first.target == retry.target
            && first.opens_websocket == retry.opens_websocket
            && names.all(|name| may_differ(name) || is_unchanged(name))
            && (is_unchanged(&COOKIE) || self.explains_cookies_of(retry))
    }

    /// Whether the retry's cookies differ only as the challenge asked.
    fn explains_cookies_of(&self, retry: &Outbound) -> bool {
        let Some((before, after)) = cookies(&self.request.headers).zip(cookies(&retry.headers))
        else {
            return false;
        };
        let was_set = |cookie: &&str| self.new_cookies.iter().any(|new| new == cookie);
        let was_replaced = |cookie: &&str| {
            let name = cookie.split('=').next();
            (self.new_cookies.iter()).any(|new| new.split('=').next() == name)
        };
        !self.new_cookies.is_empty()
            && after.difference(&before).all(was_set)
            && before.difference(&after).all(was_replaced)
    }
}

/// None if they are not ASCII.
fn cookies(request: &HeaderMap) -> Option<HashSet<&str>> {
    let line = request.get(COOKIE).map_or(Ok(""), |line| line.to_str());
    let cookies = line.ok()?.split(';').map(str::trim);
    Some(cookies.filter(|cookie| !cookie.is_empty()).collect())
}

impl SignIns {
    /// Expects the request again if the response is a challenge.
    pub fn after_answer(
        &self,
        approval: Approval,
        request: &Arc<Outbound>,
        facts: Arc<RequestFacts>,
        response: &Response<Body>,
    ) {
        if approval.steps >= MAX_SIGN_IN_STEPS
            || !challenge::asks_to_sign_in(&request.headers, response)
        {
            return;
        }
        let set_cookies = response.headers().get_all(SET_COOKIE).iter();
        let new_cookies = set_cookies.filter_map(|line| line.to_str().ok()?.split(';').next());
        let challenged = Arc::new(Challenged {
            approval,
            request: Arc::clone(request),
            facts,
            new_cookies: new_cookies.map(|it| it.trim().into()).collect(),
        });
        self.0.lock().push(Arc::clone(&challenged));
        let all = Arc::clone(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(ANSWERED_WITHIN).await;
            all.lock().retain(|each| !Arc::ptr_eq(each, &challenged));
        });
    }

    /// The approval that `retry` continues. Each challenge gives it once.
    pub fn take(&self, retry: &Outbound, facts: &RequestFacts) -> Option<Approval> {
        let mut all = self.0.lock();
        let is_answered =
            |it: &Arc<Challenged>| it.has_same_head(retry) && it.facts.is_same_request(facts);
        let index = all.iter().position(is_answered)?;
        let Approval { hold, steps } = all.remove(index).approval.clone();
        Some(Approval {
            hold,
            steps: steps + 1,
        })
    }

    /// curl leaves the body out of NTLM's first step. An approval covers only the body that was
    /// shown, so that is put back before the step is judged.
    pub fn restore_body(&self, retry: Arc<Outbound>) -> Arc<Outbound> {
        if retry.method.is_safe()
            || retry.body.size() > 0
            || !challenge::begins_ntlm(&retry.headers)
        {
            return retry;
        }
        let all = self.0.lock();
        let Some(challenged) = all.iter().find(|it| it.has_same_head(&retry)) else {
            return retry;
        };
        let body = challenged.request.body.clone();
        let mut headers = retry.headers.clone();
        if body.size() > 0 {
            headers.insert(CONTENT_LENGTH, body.size().into());
        }
        Arc::new(Outbound {
            task: retry.task.clone(),
            test: retry.test.clone(),
            method: retry.method.clone(),
            origin: retry.origin.clone(),
            target: retry.target.clone(),
            headers,
            extensions: retry.extensions.clone(),
            body,
            memory: Share::default(),
            opens_websocket: false,
            client: retry.client.clone(),
        })
    }
}
