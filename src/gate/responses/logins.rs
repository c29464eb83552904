//! Tells a login that has expired from one that has not happened yet. No I/O.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use http::header::{AUTHORIZATION, COOKIE};
use lru::LruCache;

use super::Exchange;
use crate::model::{TaskId, Tier, headers};
use crate::policy::Meaning;
use crate::upstream::Outbound;

const MAX_SITES: NonZeroUsize = NonZeroUsize::new(4096).expect("not zero");
/// Many pages react to a 401 by renewing their token. They get this long before a person is called.
const RENEWAL_TIME: Duration = Duration::from_secs(2);
const SESSION_WORDS: [&str; 7] = ["sess", "sid", "auth", "token", "login", "logged", "jwt"];
const SIGN_IN_WORDS: [&str; 8] = [
    "login", "signin", "logout", "signout", "logon", "sso", "mfa", "2fa",
];

#[derive(Clone, Copy, PartialEq)]
enum Login {
    /// The site was first visited without a session.
    Anonymous,
    /// The site has asked for a sign-in, or its sign-in page was opened.
    Asked,
    /// A sign-in was sent, and nothing has shown yet that it is complete.
    Sent,
    Working,
    /// It worked until a page about signing in was opened, which may be a page of settings.
    Uncertain,
}

pub(super) struct Logins {
    sites: LruCache<(TaskId, Arc<str>), Login>,
    alarms: HashMap<TaskId, Alarm>,
}

/// A task is about to need a person.
struct Alarm {
    reason: String,
    /// The host whose login the page may yet renew by itself.
    renewable: Option<Arc<str>>,
}

/// A response, and what the rules say that it means.
pub(super) struct Observed<'a> {
    pub exchange: &'a Exchange,
    pub meaning: Meaning,
}

impl Observed<'_> {
    /// What is known of the login after this response, and whether it calls for a person.
    fn next_login(&self, known: Option<Login>) -> (Login, bool) {
        let Exchange {
            request,
            facts,
            is_page,
            status,
            ..
        } = self.exchange;
        let headers = &request.headers;
        let login = known.unwrap_or(Login::Anonymous);
        let works = login == Login::Working;
        let is_write = facts.tier >= Tier::Write;
        let at_sign_in = is_sign_in_path(request.target.path());
        // An operator's rules may well call the sign-in form a write.
        let signs_in = facts.tier == Tier::Support || (is_write && at_sign_in && !works);
        match self.meaning {
            // A renewal that fails is the end of a login. A wrong password is not.
            Meaning::SignedOut if signs_in => (login, works && !at_sign_in),
            Meaning::Failed if signs_in => (login, false),
            _ if signs_in && works && !at_sign_in => (login, false),
            _ if signs_in => (Login::Sent, false),
            Meaning::Fine | Meaning::SignedOut
                if at_sign_in && !is_write && (*is_page || self.meaning == Meaning::SignedOut) =>
            {
                let worked = works || login == Login::Uncertain;
                (
                    if worked {
                        Login::Uncertain
                    } else {
                        Login::Asked
                    },
                    false,
                )
            }
            Meaning::SignedOut if is_write || works => (login, true),
            // A browser that arrives with a session had its login before the gate started.
            Meaning::SignedOut if known.is_none() && *is_page && has_session(headers) => {
                (Login::Uncertain, true)
            }
            Meaning::SignedOut if login == Login::Anonymous => (Login::Asked, false),
            Meaning::NeedsHuman => (login, is_write || !(at_sign_in || login == Login::Asked)),
            Meaning::Fine if status.is_success() && !at_sign_in && has_credentials(headers) => {
                let shows_login = match login {
                    Login::Anonymous => has_session(headers),
                    Login::Asked => false,
                    Login::Uncertain => *is_page,
                    Login::Sent | Login::Working => true,
                };
                let works = is_write || shows_login;
                (if works { Login::Working } else { login }, false)
            }
            Meaning::Fine | Meaning::Failed | Meaning::SignedOut => (login, false),
        }
    }
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            sites: LruCache::new(MAX_SITES),
            alarms: HashMap::new(),
        }
    }
}

impl Logins {
    /// If the response sets an alarm, returns how long to wait before calling a person.
    pub fn observe(
        &mut self,
        observed: &Observed<'_>,
        reason: impl FnOnce() -> String,
    ) -> Option<Duration> {
        let Exchange {
            request,
            facts,
            is_page,
            ..
        } = observed.exchange;
        let host = &request.origin.host;
        let site = (request.task.clone(), Arc::clone(host));
        let (login, needs_person) = observed.next_login(self.sites.get(&site).copied());
        self.sites.put(site, login);
        if !needs_person || self.alarms.contains_key(&request.task) {
            return None;
        }
        let renewable =
            observed.meaning == Meaning::SignedOut && !is_page && facts.tier != Tier::Support;
        let alarm = Alarm {
            reason: reason(),
            renewable: renewable.then(|| Arc::clone(host)),
        };
        self.alarms.insert(request.task.clone(), alarm);
        Some(if renewable {
            RENEWAL_TIME
        } else {
            Duration::ZERO
        })
    }

    /// After this, a wrong password is not taken for the end of a login from before the gate.
    pub fn record_challenge(&mut self, request: &Outbound) {
        let site = (request.task.clone(), Arc::clone(&request.origin.host));
        self.sites.get_or_insert(site, || Login::Anonymous);
    }

    /// A support request to the same host counts as a renewal. One to another host counts only if
    /// its path says so, since it may be something else, such as a call to a model.
    pub fn cancel_alarm_if_renewing(&mut self, request: &Outbound) {
        let alarm = self.alarms.get(&request.task);
        let Some(host) = alarm.and_then(|alarm| alarm.renewable.as_ref()) else {
            return;
        };
        let path = request.target.path().to_ascii_lowercase();
        let words = ["token", "refresh", "auth"];
        if *host == request.origin.host || words.iter().any(|word| path.contains(word)) {
            self.alarms.remove(&request.task);
        }
    }

    pub fn alarm(&self, task: &TaskId) -> Option<String> {
        self.alarms.get(task).map(|alarm| alarm.reason.clone())
    }

    pub fn clear_alarm(&mut self, task: &TaskId) {
        self.alarms.remove(task);
    }
}

pub(super) fn has_credentials(request: &HeaderMap) -> bool {
    request.contains_key(COOKIE) || request.contains_key(AUTHORIZATION)
}

/// A profile that was signed in before the gate started shows it only by its cookies' names.
pub(super) fn has_session(request: &HeaderMap) -> bool {
    let cookies = headers::text(request, COOKIE)
        .unwrap_or_default()
        .to_ascii_lowercase();
    let mut names = cookies
        .split(';')
        .filter_map(|cookie| cookie.split('=').next())
        .filter(|name| !name.contains("srf"));
    request.contains_key(AUTHORIZATION)
        || names.any(|name| SESSION_WORDS.iter().any(|word| name.contains(word)))
}

fn is_sign_in_path(path: &str) -> bool {
    let path = path
        .to_ascii_lowercase()
        .replace("sign-", "sign")
        .replace("sign_", "sign")
        .replace("log-", "log");
    path.split(|character: char| !character.is_ascii_alphanumeric())
        .any(|word| SIGN_IN_WORDS.contains(&word))
}
