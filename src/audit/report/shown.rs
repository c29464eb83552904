//! What a request shows of itself, in the words of the gate's vocabulary. Pure.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{RequestFacts, SummarySource};
use crate::rules::{meanings, words};

/// Sites do much else by saving or creating, so these two contradict no step.
pub(super) const GENERAL: [&str; 2] = ["save", "create"];
pub(super) const REMOVING: [&str; 5] = ["delete", "unpublish", "archive", "cancel", "revoke"];
const OTHER: [&str; 7] = [
    "publish", "restore", "send", "approve", "reject", "pay", "refund",
];

pub(super) type Verbs = HashSet<&'static str>;

#[derive(Debug, Default)]
pub(super) struct Shown {
    pub verbs: Verbs,
    /// Verbs that it may also carry out. They contradict no step.
    pub implied: Verbs,
    /// Words that a field turns off, as `published=false` does.
    pub turned_off: HashSet<String>,
    pub records: Vec<Record>,
    /// The words of its path and then of its operations' names, in order.
    pub endpoint: Vec<String>,
    /// The words that say what it is about: its endpoint's, its action's and its title's.
    pub names: HashSet<String>,
    pub fields: Vec<Field>,
}

/// Such as "note 6".
#[derive(Debug)]
pub(super) struct Record {
    /// What it may be called.
    pub nouns: Vec<String>,
    pub id: String,
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: Vec<String>,
    pub value: Vec<String>,
}

impl Shown {
    pub fn of(facts: &RequestFacts) -> Self {
        let mut endpoint = path_words(&facts.url);
        let records = records_in(&endpoint);
        let mut verbs = verbs_in(&meanings(&facts.method));
        for operation in &facts.operations {
            verbs.extend(verbs_in(&meanings(&operation.method)));
            endpoint.extend(telling_words(operation.name.as_deref().unwrap_or_default()));
        }
        verbs.extend(verbs_in(&endpoint));
        let mut shown = Self {
            verbs,
            records,
            names: endpoint.iter().cloned().collect(),
            endpoint,
            ..Self::default()
        };
        let url = parse_url(&facts.url);
        let query: Vec<_> = url.iter().flat_map(Url::query_pairs).collect();
        let mut fields: Vec<(&str, &str)> = query.iter().map(|it| (&*it.0, &*it.1)).collect();
        fields.extend(facts.preview.iter().map(|it| (&*it.name, &*it.value)));
        // A form may send the old state beside the new one.
        let states = fields.iter().filter(|(name, _)| is_state(&meanings(name)));
        let has_one_state = HashSet::<&str>::from_iter(states.map(|it| it.1)).len() == 1;
        for (name, value) in &fields {
            shown.add_field(name, value, has_one_state);
        }
        // A rule or a title that a step gave would only repeat the step's own words.
        let rule = facts.rule.as_deref().filter(|it| !it.starts_with("plan/"));
        if let (Some(rule), true) = (rule, are_general(&shown.verbs)) {
            let mut verbs = verbs_in(&meanings(rule.rsplit('/').next().unwrap_or_default()));
            verbs.retain(|verb| !GENERAL.contains(verb));
            shown.verbs.extend(verbs);
        }
        if let (Some(title), Some(SummarySource::Page)) = (&facts.summary, facts.summary_from) {
            shown.names.extend(meanings(title));
        }
        let has_action = fields.iter().any(|(name, _)| words("selector").is(name));
        let has_unknown_action = has_action && shown.verbs.is_empty();
        if facts.method == "POST" && are_general(&shown.verbs) && !has_unknown_action {
            shown.add_verbs_of_plain_post();
        }
        shown
    }

    fn add_field(&mut self, raw_name: &str, raw_value: &str, has_one_state: bool) {
        let name = meanings(raw_name);
        let value = meanings(raw_value);
        let Some(key) = name.last() else {
            return;
        };
        if words("selector").ends(raw_name) || raw_name == "commit" {
            self.verbs.extend(verbs_in(&value));
            self.names.extend(value.iter().cloned());
        }
        // A form sends `status=published` or `published=on` with every save.
        let state = match (key.as_str(), &value[..]) {
            (_, [state]) if is_state(&name) => verb(state),
            ("publish", [it]) if it == key || ["1", "true", "on"].contains(&raw_value) => verb(key),
            _ => None,
        };
        match state {
            Some(verb) if REMOVING.contains(&verb) => _ = self.verbs.insert(verb),
            _ if is_state(&name) && !has_one_state => {}
            _ => self.implied.extend(state),
        }
        // Of two fields with one name, as a checkbox may send, the later counts.
        match ["0", "false", "off", "no"].contains(&raw_value) && !GENERAL.contains(&&**key) {
            true => self.turned_off.insert(key.clone()),
            false => self.turned_off.remove(key),
        };
        if let [id] = &value[..] {
            self.add_record(&name, id);
        }
        // `/save` is about whatever its fields name, but `/comments/save` is not about `note_id`.
        let names_nothing = |word: &String| verb(word).is_some() || word == "look" || is_id(word);
        if self.endpoint.iter().all(names_nothing) {
            self.names.extend(name.iter().cloned());
        }
        if key != "id" {
            self.fields.push(Field { name, value });
        }
    }

    fn add_record(&mut self, field: &[String], id: &str) {
        let field: Vec<_> = field.iter().map(String::as_str).collect();
        let mut nouns = match field[..] {
            _ if !is_id(id) => return,
            ["id"] | ["variable" | "input" | "param", "id"] => self.endpoint.clone(),
            [.., noun, "id"] | [noun] => vec![noun.into()],
            _ => return,
        };
        // `/notes/7/save` is about note 7, whatever its fields say.
        let in_path = records_in(&self.endpoint);
        nouns.retain(|noun| !in_path.iter().any(|it| it.nouns.contains(noun)));
        let id = id.into();
        self.records.push(Record { nouns, id });
    }

    /// It saves, and creates too unless it is about a record that exists.
    fn add_verbs_of_plain_post(&mut self) {
        let subject = self.endpoint.iter().rfind(|word| verb(word).is_none());
        let exists = subject.is_some_and(|word| {
            is_id(word) || self.records.iter().any(|it| it.nouns.contains(word))
        });
        self.implied.extend(self.verbs.is_empty().then_some("save"));
        self.implied.extend((!exists).then_some("create"));
    }

    pub fn has(&self, wanted: &Record) -> bool {
        (self.records.iter()).any(|own| own.id == wanted.id && own.is_kind_of(wanted))
    }
}

impl Record {
    fn is_kind_of(&self, other: &Self) -> bool {
        self.nouns.iter().any(|noun| other.nouns.contains(noun))
    }

    /// A noun in another script may be the name of anything in a URL.
    pub fn may_be_kind_of(&self, other: &Self) -> bool {
        self.is_kind_of(other) || self.nouns.iter().any(|noun| !noun.is_ascii())
    }
}

fn is_state(field: &[String]) -> bool {
    field
        .last()
        .is_some_and(|it| it == "state" || it == "status")
}

/// A step's URL may be a path alone.
pub(super) fn parse_url(text: &str) -> Option<Url> {
    Url::parse("http://any.invalid").ok()?.join(text).ok()
}

pub(super) fn path_words(url: &str) -> Vec<String> {
    let url = parse_url(url);
    let path = percent_decode_str(url.as_ref().map_or("", Url::path));
    telling_words(&path.decode_utf8_lossy())
}

fn telling_words(endpoint: &str) -> Vec<String> {
    let mut words = meanings(endpoint);
    words.retain(|word| word != "protocol");
    words
}

pub(super) fn records_in(path: &[String]) -> Vec<Record> {
    let pairs = path.windows(2).filter(|pair| is_id(&pair[1]));
    let record = |pair: &[String]| Record {
        nouns: vec![pair[0].clone()],
        id: pair[1].clone(),
    };
    pairs.map(record).collect()
}

pub(super) fn verbs_in(words: &[String]) -> Verbs {
    words.iter().filter_map(|word| verb(word)).collect()
}

pub(super) fn verb(word: &str) -> Option<&'static str> {
    let mut verbs = GENERAL.into_iter().chain(REMOVING).chain(OTHER);
    verbs.find(|verb| *verb == word)
}

pub(super) fn are_general(verbs: &Verbs) -> bool {
    verbs.iter().all(|verb| GENERAL.contains(verb))
}

pub(super) fn is_id(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}
