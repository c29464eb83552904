//! Briefly remembers the request that should follow an approved one, such as after a redirect.
//! A follow-up is judged like any other request, and the approval never passes it.

use std::sync::Arc;
use std::time::Duration;

use http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, LOCATION, ORIGIN,
    REFERER,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use parking_lot::Mutex;
use url::Url;

use super::reply_format::is_navigation;
use crate::model::{Origin, TaskId, headers};
use crate::system::body::Body;
use crate::system::limits::memory::Share;
use crate::upstream::Outbound;

/// How long after the site's answer a request can be its follow-up.
const FOLLOWS_WITHIN: Duration = Duration::from_secs(10);
const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

#[derive(Default)]
pub(super) struct FollowUps(Mutex<Vec<Arc<Expected>>>);

struct Expected {
    task: TaskId,
    follow_up: FollowUp,
}

enum FollowUp {
    /// A 307 or 308 has the client send the same request to this URL.
    Redirect {
        url: Url,
        /// Set if a waiting page fetched the redirect. The browser then follows it with a GET, and
        /// the method and body must be restored from this.
        original: Mutex<Option<Arc<Outbound>>>,
    },
    /// A script leaves this page, often by posting a form to the site's redirect helper.
    LeavePage { origin: Origin, page: HeaderValue },
}

impl Expected {
    fn matches(&self, request: &Outbound) -> bool {
        let is_expected = match &self.follow_up {
            FollowUp::Redirect { url, .. } => Url::parse(&request.url()).as_ref() == Ok(url),
            FollowUp::LeavePage { origin, page } => {
                is_navigation(&request.headers)
                    && request.origin == *origin
                    && request.headers.get(REFERER) == Some(page)
            }
        };
        is_expected && request.task == self.task
    }
}

impl FollowUps {
    pub fn expects(&self, request: &Outbound) -> bool {
        self.0.lock().iter().any(|each| each.matches(request))
    }

    /// For an approved request whose client gets the answer on its own connection.
    pub fn after_approval(self: &Arc<Self>, request: &Outbound, response: &Response<Body>) {
        let follow_up = match (redirect(request, response), request.headers.get(REFERER)) {
            (Some(url), _) => FollowUp::Redirect {
                url,
                original: Mutex::default(),
            },
            (None, Some(page)) if !is_navigation(&request.headers) => FollowUp::LeavePage {
                origin: request.origin.clone(),
                page: page.clone(),
            },
            _ => return,
        };
        self.expect(request, follow_up);
    }

    /// Called when the response to `request` is delivered as the answer to a browser's GET.
    pub fn answered_as_get(self: &Arc<Self>, request: Arc<Outbound>, answer: &Response<Body>) {
        if let Some(url) = redirect(&request, answer) {
            let original = Mutex::new(Some(Arc::clone(&request)));
            self.expect(&request, FollowUp::Redirect { url, original });
        }
    }

    /// The request that the browser would have sent in place of this GET, had it not been shown
    /// the waiting page. It is given once, so a reload stays a GET.
    pub fn restore(&self, get: &Outbound) -> Option<Arc<Outbound>> {
        if get.method != Method::GET || !is_navigation(&get.headers) {
            return None;
        }
        let expected = self.0.lock();
        let original = expected.iter().find_map(|each| match &each.follow_up {
            FollowUp::Redirect { original, .. } if each.matches(get) => original.lock().take(),
            _ => None,
        })?;
        Some(Arc::new(Outbound {
            task: get.task.clone(),
            test: get.test.clone(),
            method: original.method.clone(),
            origin: get.origin.clone(),
            target: get.target.clone(),
            headers: restored_headers(&original, get),
            extensions: get.extensions.clone(),
            body: original.body.clone(),
            memory: Share::default(),
            opens_websocket: false,
            client: get.client.clone(),
        }))
    }

    fn expect(self: &Arc<Self>, request: &Outbound, follow_up: FollowUp) {
        let task = request.task.clone();
        let expected = Arc::new(Expected { task, follow_up });
        self.0.lock().push(Arc::clone(&expected));
        let all = Arc::clone(self);
        tokio::spawn(async move {
            tokio::time::sleep(FOLLOWS_WITHIN).await;
            all.0.lock().retain(|each| !Arc::ptr_eq(each, &expected));
        });
    }
}

/// The response is to a restored request, so the browser must not cache it for its own GET.
pub(super) fn forbid_caching(answer: &mut Response<Body>) {
    let no_store = HeaderValue::from_static("no-store");
    answer.headers_mut().insert(CACHE_CONTROL, no_store);
}

/// The target of a 307 or 308, which keep the method and body.
pub(super) fn redirect(request: &Outbound, response: &Response<Body>) -> Option<Url> {
    let keeps_method = matches!(
        response.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    );
    let location = headers::text(response.headers(), LOCATION).filter(|_| keeps_method)?;
    let mut url = Url::parse(&request.url()).ok()?.join(location).ok()?;
    url.set_fragment(None);
    Some(url)
}

/// Starts from the GET's headers, which have the cookies for the new URL, and copies in those that
/// describe the original's body and origin.
fn restored_headers(original: &Outbound, get: &Outbound) -> HeaderMap {
    let mut restored = get.headers.clone();
    let mut copy = |names: [HeaderName; 3]| {
        for name in names {
            match original.headers.get(&name) {
                Some(value) => restored.insert(name, value.clone()),
                None => restored.remove(name),
            };
        }
    };
    copy([CONTENT_TYPE, CONTENT_LENGTH, CONTENT_ENCODING]);
    if original.origin == get.origin {
        copy([ORIGIN, REFERER, SEC_FETCH_SITE]);
        return restored;
    }
    restored.insert(ORIGIN, HeaderValue::from_static("null"));
    // A browser gives another site its `SameSite=Lax` cookies with a GET, but not with a POST.
    let is_same_site = original.origin.host == get.origin.host
        || headers::text(&get.headers, SEC_FETCH_SITE) == Some("same-site");
    if !is_same_site {
        restored.remove(COOKIE);
    }
    restored
}
