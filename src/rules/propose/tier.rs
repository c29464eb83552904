//! The tier that a request's words suggest. When in doubt, the request is held.

use heck::ToSnakeCase;

use super::{Shape, keys};
use crate::inspect;
use crate::model::{FieldKind, MESSAGE_METHOD, Operation, Served, Tier};
use crate::rules::words;

/// Each is a list of verbs, and the category of the stop that they suggest.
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
const DANGEROUS: &str = "Its words suggest a change that cannot be taken back.";

/// What an API's document calls a request, and says of it.
#[derive(Default)]
pub(in crate::rules) struct Description {
    pub id: String,
    pub summary: String,
}

#[derive(Clone, Copy)]
pub(in crate::rules) struct Guess {
    pub tier: Tier,
    /// The category that it gets if it is held.
    pub category: &'static str,
    pub why: &'static str,
}

impl Guess {
    pub fn pass(tier: Tier, why: &'static str) -> Self {
        Self {
            tier,
            category: "submit",
            why,
        }
    }

    fn hold(category: &'static str, why: &'static str) -> Self {
        Self {
            tier: Tier::Irreversible,
            category,
            why,
        }
    }
}

/// The texts of a request that say what it does.
struct Signs<'a> {
    method: &'a str,
    /// The path's pattern.
    path: &'a str,
    last_segment: &'a str,
    protocol: &'a str,
    own_name: &'a str,
    /// It has a name or a selector, so its path is only a place.
    is_selected: bool,
    /// What it says that it does, apart from where.
    action: String,
    /// The action, the place and the description together.
    all: String,
}

pub(in crate::rules) fn guess(
    shape: &Shape,
    example: &Operation,
    description: &Description,
    served: &Served,
) -> Guess {
    let signs = Signs::of(shape, example, description);
    if signs.method == "DELETE" {
        return Guess::hold("destroy", DANGEROUS);
    }
    if inspect::code_in(example).is_some() {
        return Guess::hold("submit", "It carries code, which may do anything.");
    }
    if let Some(guess) = signs.by_statement(example) {
        return guess;
    }
    if signs.is_beacon() {
        return Guess::pass(Tier::Drop, "It looks like telemetry, which no page needs.");
    }
    // With the form at hand the gate checks the button and each change, so a write is safe to offer.
    if signs.is_ordinary_form(example, served) {
        return signs.read().unwrap_or(Guess::pass(
            Tier::Write,
            "It sends a form that the site served, and has no dangerous word.",
        ));
    }
    if let Some(category) = danger(&signs.all) {
        return Guess::hold(category, DANGEROUS);
    }
    (signs.by_protocol().or_else(|| signs.by_words())).unwrap_or_else(|| match signs.thing() {
        Some(category) => Guess::hold(category, "It may change something sensitive."),
        None => Guess::hold("submit", "Nothing shows that it is harmless."),
    })
}

impl<'a> Signs<'a> {
    fn of(shape: &'a Shape, example: &'a Operation, description: &Description) -> Self {
        let method = &*shape.endpoint.method;
        let path = &*shape.endpoint.path;
        let name = example.name.as_deref().unwrap_or_default();
        let (protocol, own_name) = name.rsplit_once(':').unwrap_or(("", name));
        let last_segment = path.rsplit('/').next().unwrap_or_default();
        let selected = shape.action();
        let chosen = selected.clone().unwrap_or_default();
        let pinned_keys = shape.pins.keys().map(|(_, key)| key.as_str());
        let buttons: Vec<_> = pinned_keys.filter(|key| has("rehearsal", key)).collect();
        let action = match &selected {
            _ if !name.is_empty() => format!("{own_name} {chosen}"),
            Some(_) if words("verb").matches(&chosen) => format!("{chosen} {}", buttons.join(" ")),
            _ if method == MESSAGE_METHOD => chosen.clone(),
            _ => {
                let opening = opening(&description.summary);
                format!("{last_segment} {} {opening} {chosen}", description.id)
            }
        };
        // The path as it was sent, since a word may hide in what became a wildcard.
        let after_protocol = name.split_once(':').unwrap_or_default().1;
        let summary = description.summary.split(". ").next().unwrap_or_default();
        Self {
            method,
            path,
            last_segment,
            protocol,
            own_name,
            is_selected: !name.is_empty() || selected.is_some(),
            all: [&example.path, &action, summary, after_protocol].join(" "),
            action,
        }
    }

    fn thing(&self) -> Option<&'static str> {
        let found = THINGS.iter().find(|(list, _)| has(list, &self.all));
        found.map(|(_, category)| *category)
    }

    fn asks(&self) -> bool {
        matches!(self.method, "POST" | "QUERY" | MESSAGE_METHOD)
    }

    fn is_socket(&self) -> bool {
        self.method == MESSAGE_METHOD || self.protocol.starts_with("socketio")
    }

    /// Any request can carry a field that looks like GraphQL.
    fn is_graphql(&self) -> bool {
        let last = self.last_segment.to_lowercase();
        self.method == MESSAGE_METHOD || last.contains("graphql") || last.contains("gql")
    }

    fn is_beacon(&self) -> bool {
        let says_more = has("verb", &self.all) && !has("beacon-verb", &self.action);
        self.method == "POST"
            && (has("beacon", &self.action)
                || has("beacon-verb", &self.action) && has("beacon", self.path))
            && !says_more
            && !has("dangerous", &self.all)
            && !self.path.contains('*')
            && self.thing().is_none()
    }

    /// A form with something to fill in, whose words at most create or submit.
    fn is_ordinary_form(&self, example: &Operation, served: &Served) -> bool {
        let mut offered = served.form.iter().flat_map(|form| &form.fields);
        let is_filled_in = offered.any(|it| matches!(it.kind, FieldKind::Text | FieldKind::Choice));
        let has_password = keys::sent(example).any(|field| {
            has("secret-thing", &field.key)
                && !has("form-token", &field.key)
                && !field.value.is_empty()
        });
        // A site with one URL names the form in its query.
        let mut names = example.query.iter().map(|field| &field.value);
        let is_named_dangerous = names.any(|name| has("dangerous", name));
        is_filled_in
            && !is_named_dangerous
            && !has("sensitive", self.last_segment)
            && !has_password
            && !has("dangerous", &self.all)
            && !CATEGORIES[..4].iter().any(|list| has(list, &self.all))
            && self.thing().is_none()
    }

    /// A site may send a SELECT along with a save, to show its result afterwards.
    fn by_statement(&self, example: &Operation) -> Option<Guess> {
        let kind = example.code.as_ref()?.kind;
        if has("dangerous", &self.all) {
            return None;
        }
        let saves = has("write", &self.all) || has("not-read", &self.all);
        Some(match kind.is_read() {
            true if !saves => Guess::pass(Tier::Read, "Its SQL statement only reads."),
            true => Guess::pass(Tier::Write, "It looks like a plain save."),
            false => Guess::pass(Tier::Write, "Its SQL statement only adds something."),
        })
    }

    fn by_protocol(&self) -> Option<Guess> {
        let is_query = self.protocol == "trpc:query"
            || self.is_graphql()
                && matches!(self.protocol, "graphql:query" | "graphql:subscription");
        if is_query {
            return Some(Guess::pass(Tier::Read, "Its protocol calls it a query."));
        }
        let is_batch = self.protocol.is_empty() && self.own_name == "batch";
        (is_batch && self.last_segment.trim_start_matches('$') == "batch")
            .then(|| Guess::pass(Tier::Read, "Each request inside is judged by itself."))
    }

    fn by_words(&self) -> Option<Guess> {
        let is_mutation = self.is_graphql() && self.protocol.ends_with("mutation");
        let is_opaque = self.protocol.starts_with("graphql") && !is_mutation;
        let is_only_wildcards =
            self.path.contains('*') && !self.path.contains(char::is_alphanumeric);
        if is_opaque || is_only_wildcards {
            return None;
        }
        self.sign_in()
            .or_else(|| self.read())
            .or_else(|| self.save())
    }

    fn sign_in(&self) -> Option<Guess> {
        let renews = has("renew", &self.action) && has("login", &self.all);
        let signs_in =
            renews || has("sign-in", &self.action) || self.is_socket() && self.own_name == "auth";
        // `/tokens/7/refresh` replaces somebody's key.
        let beside_token = self
            .all
            .to_snake_case()
            .replace("tokens", "keys")
            .replace("token", "");
        let is_own_login = !self.path.contains('*') && !has("secret-thing", &beside_token);
        (self.asks() && signs_in && is_own_login && !has("write", &self.all))
            .then(|| Guess::pass(Tier::Support, "It looks like what keeps a login alive."))
    }

    fn read(&self) -> Option<Guess> {
        let may_read = self.asks()
            && !self.protocol.ends_with("mutation")
            && !has("not-read", &self.all)
            && (!has("write", &self.all) || words("rehearsal").ends(&self.action));
        let listens = has("listen", &self.action) && self.thing().is_none()
            || words("chatter").is(self.own_name);
        if may_read && (self.is_socket() && listens || has("heartbeat", &self.action)) {
            let why = "It only listens, or keeps a connection going.";
            return Some(Guess::pass(Tier::Read, why));
        }
        let exports_secrets =
            self.all.to_lowercase().contains("export") && has("secret-thing", &self.all);
        let reads = has("read", &self.action) || words("rehearsal").ends(&self.action);
        (may_read && reads && !exports_secrets)
            .then(|| Guess::pass(Tier::Read, "Its words suggest that it only reads."))
    }

    fn save(&self) -> Option<Guess> {
        let replaces = matches!(self.method, "PUT" | "PATCH");
        let says_so = has("write", &self.action);
        let is_save = match self.is_selected {
            true => says_so,
            false => (self.asks() || replaces) && says_so || replaces && self.path.ends_with("/*"),
        };
        (is_save && self.thing().is_none())
            .then(|| Guess::pass(Tier::Write, "It looks like a plain save."))
    }
}

/// For a documented call that the rules already let through, such as a GET that deletes.
pub(in crate::rules) fn guess_stricter(
    example: &Operation,
    description: &Description,
) -> Option<Guess> {
    let mut verbs = format!(
        "{} {}",
        opening(&description.id),
        opening(&description.summary)
    );
    // An API in the style of `auth.revoke` puts the verb last.
    if !has("read", &verbs) {
        let last_segment = example.path.rsplit('/').next().unwrap_or_default();
        let method_name = last_segment.rsplit_once('.').unwrap_or_default().1;
        verbs = format!("{verbs} {}", opening(method_name));
        let id = description.id.to_snake_case();
        let last_word = id.rsplit('_').next().unwrap_or_default();
        if !has("read", &id) && has("dangerous", last_word) {
            verbs = format!("{verbs} {last_word}");
        }
    }
    if let Some(category) = danger(&verbs) {
        return Some(Guess::hold(category, DANGEROUS));
    }
    let changes = example.method == "GET" && has("changing-verb", &verbs) && !has("read", &verbs);
    changes.then(|| Guess::hold("submit", "It is a GET, but its words say that it acts."))
}

/// The verb that opens a sentence, in each form that it may have: `delete` of "Deletes a user".
fn opening(sentence: &str) -> String {
    let sentence = sentence.to_snake_case();
    let first = sentence.split('_').next().unwrap_or_default();
    let stems = ["", "s", "es"].map(|ending| first.strip_suffix(ending).unwrap_or_default());
    stems.join(" ")
}

fn danger(text: &str) -> Option<&'static str> {
    CATEGORIES.into_iter().find(|list| has(list, text))
}

fn has(list: &str, text: &str) -> bool {
    words(list).matches(text)
}
