//! Cases for `rules test`, made from the text of rules alone so that they hold no traffic.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, Table};

use crate::model::MESSAGE_METHOD;
use crate::policy::matcher::ANY_ID;
use crate::policy::{Policy, Verdict};
use crate::rules::sample::{FORM, Sample};

type Pairs = BTreeMap<String, String>;

/// For each rule, a request that it decides and some near misses that it must not let through.
/// A rule gets none if no such request can be made up, as for a binary protocol.
pub(crate) fn cases(rules: &str, policy: &Policy) -> Vec<String> {
    let Ok(document) = rules.parse::<DocumentMut>() else {
        return Vec::new();
    };
    let tables = document.get("rule").and_then(Item::as_array_of_tables);
    let tables = tables.into_iter().flatten();
    let cases = tables.filter_map(|rule| cases_of(rule, policy));
    cases.flatten().map(|case| case.to_string()).collect()
}

fn cases_of(rule: &Table, policy: &Policy) -> Option<Vec<Value>> {
    let id = rule.get("id")?.as_str()?;
    let is_decided = |verdict: &Verdict| verdict.rule.as_ref().is_some_and(|rule| *rule.id == *id);
    let (example, case) = Example::of(rule)?
        .bodies(rule)
        .into_iter()
        .find_map(|example| {
            let (case, verdict) = example.judged(policy, id)?;
            is_decided(&verdict).then_some((example, case))
        })?;
    let mut cases = vec![case];
    for (change, miss) in example.near_misses() {
        let judged = miss.judged(policy, &format!("{id}, but with {change}"));
        let stopped = judged.filter(|(_, verdict)| verdict.tier.stops() && !is_decided(verdict));
        cases.extend(stopped.map(|(case, _)| case));
    }
    Some(cases)
}

#[derive(Clone)]
struct Example {
    method: String,
    host: String,
    /// Still has its wildcards, which become `record`.
    path: String,
    record: &'static str,
    query: Pairs,
    fields: Pairs,
    is_json: bool,
    /// A content type and a body, in place of the fields.
    raw: Option<(String, String)>,
}

impl Example {
    fn of(rule: &Table) -> Option<Self> {
        let method = first(rule.get("methods")?)?;
        Some(Self {
            is_json: method == MESSAGE_METHOD,
            method,
            host: first(rule.get("hosts")?)?,
            path: first(rule.get("paths")?)?,
            record: "1",
            query: pinned(rule.get("query")),
            fields: pinned(rule.get("fields")),
            raw: None,
        })
    }

    /// The example with each body that might give it the rule's operation.
    fn bodies(mut self, rule: &Table) -> Vec<Self> {
        let name = rule.get("operations").and_then(first).unwrap_or_default();
        let last = name.rsplit(':').next().unwrap_or_default();
        let listed = rule.get("only_fields").and_then(Item::as_array);
        let listed = listed.into_iter().flatten().filter_map(|key| key.as_str());
        let listed: Vec<_> = listed.map(example_key).collect();
        if let Some(kind) = pinned(rule.get("headers")).remove("content-type") {
            let element = |(key, value): (&String, &String)| {
                let wrap = |inner: String, tag: &str| format!("<{tag}>{inner}</{tag}>");
                key.rsplit('.').fold(value.clone(), wrap)
            };
            let elements: String = self.fields.iter().map(element).collect();
            let call = format!("<{last}>{elements}</{last}>");
            let body = match name.split_once(':') {
                Some(("soap", _)) => format!("<Envelope><Body>{call}</Body></Envelope>"),
                Some(("xmlrpc", _)) => {
                    format!("<methodCall><methodName>{last}</methodName></methodCall>")
                }
                Some(_) => call,
                None => "example".into(),
            };
            self.raw = Some((kind, body));
        }
        let with = |key: &str, value: &str| {
            let mut example = self.clone();
            example.fields.entry(key.into()).or_insert(value.into());
            example
        };
        let mut bodies = Vec::new();
        if let Some((kind, _)) = name
            .strip_prefix("graphql:")
            .and_then(|it| it.split_once(':'))
        {
            bodies.push(with("query", &format!("{kind} {{ {last} }}")));
        }
        let mut call = with("method", last);
        call.fields.insert("jsonrpc".into(), "2.0".into());
        bodies.extend((!name.is_empty()).then_some(call));
        for key in &listed {
            bodies.push(with(
                key,
                match last {
                    "" => "example",
                    "select" => "SELECT title FROM example",
                    "insert" => "INSERT INTO example VALUES (1)",
                    name => name,
                },
            ));
        }
        bodies.push(self);
        let as_json = bodies.clone().into_iter().map(|example| Self {
            is_json: true,
            ..example
        });
        bodies.extend(as_json);
        bodies
    }

    fn near_misses(&self) -> Vec<(&'static str, Self)> {
        let changed = |change: &dyn Fn(&mut Self)| {
            let mut miss = self.clone();
            change(&mut miss);
            miss
        };
        let other_action = |miss: &mut Self| {
            let values = miss.query.values_mut().chain(miss.fields.values_mut());
            values.for_each(|value| *value = "other".into());
        };
        let more = |miss: &mut Self| drop(miss.fields.insert("unseen".into(), "1".into()));
        vec![
            (
                "a verb for the record",
                changed(&|miss| miss.record = "close"),
            ),
            ("other values", changed(&other_action)),
            ("one more field", changed(&more)),
        ]
    }

    /// The line of a file of cases, which expects what the policy says now.
    fn judged(&self, policy: &Policy, note: &str) -> Option<(Value, Verdict)> {
        let encode = |pairs: &Pairs| {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(pairs).finish()
        };
        let (kind, body) = match &self.raw {
            Some(raw) => raw.clone(),
            None if self.is_json => ("application/json".into(), nested(&self.fields).to_string()),
            None => (FORM.into(), encode(&self.fields)),
        };
        let path = unescaped(&self.path, self.record);
        let url = format!("https://{}{path}?{}", self.host, encode(&self.query));
        let mut case =
            json!({ "note": note, "method": self.method, "url": url.trim_end_matches('?') });
        if !body.is_empty() {
            case["headers"] = json!({ "content-type": kind });
            case["body"] = body.into();
        }
        let verdict = policy.judge(&Sample::from_json(case.as_object()?).ok()?.inspect());
        case["expect"] = verdict.tier.as_str().into();
        Some((case, verdict))
    }
}

fn first(item: &Item) -> Option<String> {
    let listed = || item.as_array()?.get(0)?.as_str();
    item.as_str().or_else(listed).map(str::to_owned)
}

/// A value for each key that a rule's conditions need.
fn pinned(conditions: Option<&Item>) -> Pairs {
    let mut pairs = Pairs::new();
    let conditions = conditions.and_then(Item::as_table_like);
    for (key, test) in conditions.into_iter().flat_map(|table| table.iter()) {
        let is_needed = test.get("present").and_then(Item::as_bool) == Some(true);
        if let Some(value) = first(test).or(is_needed.then(|| "1".into())) {
            pairs.insert(example_key(key), unescaped(&value, "example"));
        }
    }
    pairs
}

fn example_key(pattern: &str) -> String {
    unescaped(pattern.trim_end_matches(".**"), "example")
}

/// A text that the pattern matches, with `filler` for each `*`.
fn unescaped(pattern: &str, filler: &str) -> String {
    let pattern = pattern.replace(ANY_ID, "1");
    let mut text = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next()),
            '*' => text += filler,
            _ => text.push(character),
        }
    }
    text
}

/// `a.b` becomes an object within an object.
fn nested(fields: &Pairs) -> Value {
    let mut document = Value::Object(Map::new());
    for (key, value) in fields {
        let mut place = &mut document;
        for part in key.split('.') {
            if !place.is_object() {
                *place = Map::new().into();
            }
            place = &mut place[part];
        }
        *place = value.clone().into();
    }
    document
}
