//! Tells a login that has run out from one that has not happened yet. Pure.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use http::HeaderMap;
use http::header::{AUTHORIZATION, COOKIE};
use lru::LruCache;

use crate::model::{TaskId, Tier, headers};
use crate::policy::Meaning;
use crate::upstream::Outbound;

const SITES: NonZeroUsize = NonZeroUsize::new(4096).expect("not zero");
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
    InDoubt,
}

pub(super) struct Logins {
    sites: LruCache<(TaskId, Arc<str>), Login>,
    /// For each task that is about to need a person: the host whose login a renewal would save, and why.
    alarms: HashMap<TaskId, (Option<Arc<str>>, String)>,
}

pub(super) struct Sign<'a> {
    pub means: Meaning,
    pub tier: Tier,
    pub is_page: bool,
    pub succeeded: bool,
    pub request: &'a Outbound,
}

pub(super) enum Reaction {
    Nothing,
    CallNow,
    /// Many pages answer a 401 by renewing their token.
    CallUnlessRenewed,
}

impl Sign<'_> {
    /// What is known of the login after this answer, and whether it calls for a person.
    fn read(&self, known: Option<Login>) -> (Login, bool) {
        let headers = &self.request.headers;
        let login = known.unwrap_or(Login::Anonymous);
        let works = login == Login::Working;
        let is_write = self.tier >= Tier::Write;
        let at_sign_in = is_sign_in_path(self.request.target.path());
        // An operator's rules may well call the sign-in form a write.
        let signs_in = self.tier == Tier::Support || (is_write && at_sign_in && !works);
        match self.means {
            // A renewal that fails is the end of a login. A wrong password is not.
            Meaning::SignedOut if signs_in => (login, works && !at_sign_in),
            Meaning::Failed if signs_in => (login, false),
            _ if signs_in && works && !at_sign_in => (login, false),
            _ if signs_in => (Login::Sent, false),
            Meaning::Fine | Meaning::SignedOut
                if at_sign_in
                    && !is_write
                    && (self.is_page || self.means == Meaning::SignedOut) =>
            {
                let worked = works || login == Login::InDoubt;
                (if worked { Login::InDoubt } else { Login::Asked }, false)
            }
            Meaning::SignedOut if is_write || works => (login, true),
            // A browser that arrives with a session had its login before the gate started.
            Meaning::SignedOut if known.is_none() && self.is_page && has_session(headers) => {
                (Login::InDoubt, true)
            }
            Meaning::SignedOut if login == Login::Anonymous => (Login::Asked, false),
            Meaning::NeedsHuman => (login, is_write || !(at_sign_in || login == Login::Asked)),
            Meaning::Fine if self.succeeded && !at_sign_in && has_credentials(headers) => {
                let shows_login = match login {
                    Login::Anonymous => has_session(headers),
                    Login::Asked => false,
                    Login::InDoubt => self.is_page,
                    Login::Sent | Login::Working => true,
                };
                (
                    if is_write || shows_login {
                        Login::Working
                    } else {
                        login
                    },
                    false,
                )
            }
            Meaning::Fine | Meaning::Failed | Meaning::SignedOut => (login, false),
        }
    }
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            sites: LruCache::new(SITES),
            alarms: HashMap::new(),
        }
    }
}

impl Logins {
    pub fn see(&mut self, sign: &Sign<'_>, reason: impl FnOnce() -> String) -> Reaction {
        let (task, host) = (&sign.request.task, &sign.request.origin.host);
        let site = (task.clone(), Arc::clone(host));
        let login = self.sites.get(&site).copied();
        let (next, alarm) = sign.read(login);
        self.sites.put(site, next);
        if !alarm || self.alarms.contains_key(task) {
            return Reaction::Nothing;
        }
        let renewable =
            sign.means == Meaning::SignedOut && !sign.is_page && sign.tier != Tier::Support;
        self.alarms.insert(
            task.clone(),
            (renewable.then(|| Arc::clone(host)), reason()),
        );
        if renewable {
            Reaction::CallUnlessRenewed
        } else {
            Reaction::CallNow
        }
    }

    /// A token may come from another host than its site's, but a call to a model renews nothing.
    pub fn signing_in(&mut self, request: &Outbound) {
        let (task, path) = (&request.task, request.target.path().to_ascii_lowercase());
        let renews = |host: &Arc<str>| {
            *host == request.origin.host
                || ["token", "refresh", "auth"]
                    .iter()
                    .any(|word| path.contains(word))
        };
        if self
            .alarms
            .get(task)
            .is_some_and(|(host, _)| host.as_ref().is_some_and(renews))
        {
            self.alarms.remove(task);
        }
    }

    pub fn alarm(&self, task: &TaskId) -> Option<String> {
        self.alarms.get(task).map(|(_, reason)| reason.clone())
    }

    pub fn clear_alarm(&mut self, task: &TaskId) {
        self.alarms.remove(task);
    }
}

pub(super) fn has_credentials(request: &HeaderMap) -> bool {
    request.contains_key(COOKIE) || request.contains_key(AUTHORIZATION)
}

/// A profile that was signed in before the gate started shows it only by its cookies' names.
fn has_session(request: &HeaderMap) -> bool {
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
