//! The tier that a request's words suggest. When in doubt, the request is held.

use super::Call;
use super::words::{self, Words};
use crate::model::{MESSAGE_METHOD, Tier};

const CATEGORIES: [&str; 6] = [
    "destroy",
    "cost",
    "permission",
    "secret",
    "submit",
    "resource",
];
const THINGS: [(&str, &str); 3] = [
    ("secret-thing", "secret"),
    ("permission-thing", "permission"),
    ("cost-thing", "cost"),
];

#[derive(Clone, Copy)]
pub(super) struct Proposal {
    pub tier: Tier,
    /// Only for a request that is held.
    pub category: Option<&'static str>,
    pub why: &'static str,
}

impl Proposal {
    fn pass(tier: Tier, why: &'static str) -> Self {
        let category = None;
        Self {
            tier,
            category,
            why,
        }
    }

    fn hold(category: &'static str, why: &'static str) -> Self {
        Self {
            category: Some(category),
            ..Self::pass(Tier::Irreversible, why)
        }
    }
}

const DANGEROUS: &str = "Its words suggest a change that cannot be taken back.";

pub(super) fn propose(call: &Call) -> Proposal {
    let method = &*call.endpoint.method;
    let path = &call.endpoint.path;
    let name = call.example.name.as_deref().unwrap_or_default();
    let (protocol, own_name) = name.rsplit_once(':').unwrap_or(("", name));
    let last = Words::of(path.rsplit('/').next().unwrap_or_default());
    // What it says that it does, apart from where.
    let action = match &call.selector {
        Some(selector) => Words::of(&selector.value),
        None if !name.is_empty() => Words::of(own_name),
        None if method == MESSAGE_METHOD => Words::default(),
        None => (last.clone().and(&Words::of(&call.id))).and(&Words::opening(&call.summary)),
    };
    // The path as it was sent, since a word may hide in what became a wildcard.
    let place = Words::of(&call.example.path);
    let mut all = (place.clone().and(&action)).and(&Words::of(&call.summary));
    all = all.and(&Words::of(name.split_once(':').unwrap_or_default().1));
    for (_, field) in super::selectors(&call.example) {
        all = all.and(&Words::of(&field.value));
    }

    if method == "DELETE" {
        return Proposal::hold("destroy", DANGEROUS);
    }
    // Any request can carry a field that looks like GraphQL.
    let is_graphql = method == MESSAGE_METHOD || last.has("graphql") || last.has("gql");
    let is_query = protocol == "trpc:query"
        || is_graphql && matches!(protocol, "graphql:query" | "graphql:subscription");
    if let Some(category) = danger(&all) {
        return Proposal::hold(category, DANGEROUS);
    }
    if is_query {
        return Proposal::pass(Tier::Read, "Its protocol calls it a query.");
    }
    if name == "batch" && last.0 == ["batch"] {
        return Proposal::pass(Tier::Read, "Each request inside is judged by itself.");
    }
    let thing = THINGS.iter().find(|(kind, _)| all.any(kind));
    let unknown = || match thing {
        Some((_, category)) => Proposal::hold(category, "It may change something sensitive."),
        None => Proposal::hold("submit", "Nothing shows that it is harmless."),
    };
    let is_opaque =
        protocol.starts_with("graphql") && !(is_graphql && protocol.ends_with("mutation"));
    if is_opaque || path.contains('*') && Words::of(path).0.is_empty() {
        return unknown();
    }

    let asks = matches!(method, "POST" | "QUERY" | MESSAGE_METHOD);
    let is_socket = method == MESSAGE_METHOD || protocol.starts_with("socketio");
    let renews = action.any("renew") && all.any("login") || action.any("sign-in");
    let signs_in = renews || is_socket && own_name == "auth";
    // `/tokens/7/refresh` replaces somebody's key.
    let is_own_login = !path.contains('*')
        && !(all.0.iter()).any(|word| word != "token" && words::is("secret-thing", word));
    if asks && signs_in && is_own_login && !all.any("write") {
        return Proposal::pass(Tier::Support, "It looks like what keeps a login alive.");
    }
    let may_read =
        asks && !protocol.ends_with("mutation") && !all.any("not-read") && !all.any("write");
    let listens = action.any("listen") && thing.is_none() || words::is("chatter", own_name);
    if may_read && is_socket && listens {
        return Proposal::pass(Tier::Read, "It only listens, or keeps the socket going.");
    }
    let exports_secrets = all.has("export") && all.any("secret-thing");
    if may_read && action.any("read") && !exports_secrets {
        return Proposal::pass(Tier::Read, "Its words suggest that it only reads.");
    }
    let replaces = matches!(method, "PUT" | "PATCH");
    let is_plain_save = match name.is_empty() && call.selector.is_none() {
        true => (asks || replaces) && action.any("write") || replaces && path.ends_with("/*"),
        false => action.any("write"),
    };
    match is_plain_save && thing.is_none() {
        true => Proposal::pass(Tier::Write, "It looks like a plain save."),
        false => unknown(),
    }
}

/// For a documented call that the rules already let through, such as a GET that deletes.
pub(super) fn propose_stricter(call: &Call) -> Option<Proposal> {
    let verbs = Words::opening(&call.id).and(&Words::opening(&call.summary));
    danger(&verbs).map(|category| Proposal::hold(category, DANGEROUS))
}

fn danger(words: &Words) -> Option<&'static str> {
    CATEGORIES.into_iter().find(|kind| words.any(kind))
}
