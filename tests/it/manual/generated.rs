//! The parts of the reference that are made from the code. Each stands between two comments in its
//! page. `UPDATE_DOCS=1 cargo test --test it manual::generated` writes them again.

use std::fs;

use serde_json::Value;

use super::help;
use super::page::in_checkout;
use crate::support::Gate;

#[tokio::test]
async fn the_command_reference_is_what_the_commands_say() {
    assert_current("docs/commands.md", &[("commands", help::reference().await)]);
}

#[tokio::test]
async fn the_table_of_routes_is_what_the_console_describes() {
    let gate = Gate::start().await;
    let api = gate.api().get("/api/openapi.json").await;
    let mut rows = Vec::new();
    for (path, methods) in members(&api["paths"]) {
        for (method, route) in members(methods) {
            rows.push([
                format!("`{} {path}`", method.to_uppercase()),
                cell(route["summary"].as_str().unwrap()),
                inputs(route),
                shape(&route["responses"]["200"]["content"]),
            ]);
        }
    }
    let routes = table(["route", "purpose", "takes", "answers"], rows);
    assert_current("docs/console.md", &[("routes", routes)]);
}

#[test]
fn the_tables_of_rule_keys_are_what_the_schema_describes() {
    let schema = fs::read_to_string(in_checkout("rules/schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let tables = [
        ("file keys", ""),
        ("gate keys", "/properties/gate"),
        ("rule keys", "/definitions/rule"),
        ("snapshot keys", "/definitions/rule/properties/snapshot"),
        ("response keys", "/definitions/response"),
    ];
    let tables = tables.map(|(name, pointer)| (name, keys(&schema, pointer)));
    assert_current("docs/rules.md", &tables);
}

fn assert_current(page: &str, parts: &[(&str, String)]) {
    let on_disk = fs::read_to_string(in_checkout(page)).unwrap();
    let on_disk = on_disk.replace("\r\n", "\n");
    let mut current = on_disk.clone();
    for (name, text) in parts {
        let opening = format!("<!-- generated: {name} -->\n");
        let (before, rest) = current.split_once(&opening).expect(&opening);
        let (_, after) = rest.split_once("<!-- end -->").unwrap();
        current = format!("{before}{opening}\n{text}\n<!-- end -->{after}");
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(in_checkout(page), current).unwrap();
    }
    assert!(
        current == on_disk,
        "{page} is stale. Run: UPDATE_DOCS=1 cargo test --test it manual::generated"
    );
}

/// The keys of the object at `pointer` in a JSON Schema.
fn keys(schema: &Value, pointer: &str) -> String {
    let object = schema.pointer(pointer).unwrap();
    let row = |(name, key): (&String, &Value)| {
        let referred = key["$ref"].as_str().and_then(|to| schema.pointer(&to[1..]));
        let lookup = |word| key.get(word).or_else(|| referred?.get(word));
        let mut sentences = Vec::new();
        if is_required(object, name) {
            sentences.push("Required.".to_owned());
        }
        sentences.extend(lookup("description").and_then(Value::as_str).map(cell));
        if let Some(choices) = lookup("enum").and_then(Value::as_array) {
            let choices = choices.iter().map(|choice| choice.as_str().unwrap());
            sentences.push(format!("Takes {}.", codes(choices)));
        }
        [format!("`{name}`"), sentences.join(" ")]
    };
    table(["key", "meaning"], members(&object["properties"]).map(row))
}

/// A route's query parameters, or else its body.
fn inputs(route: &Value) -> String {
    let parameters = route["parameters"].as_array().into_iter().flatten();
    let in_query = parameters.filter(|parameter| parameter["in"] == "query");
    match codes(in_query.map(|parameter| parameter["name"].as_str().unwrap())) {
        names if names.is_empty() => shape(&route["requestBody"]["content"]),
        names => format!("in the query: {names}"),
    }
}

/// An OpenAPI `content` in brief: the outline of its JSON, or its media types.
fn shape(content: &Value) -> String {
    let schema = &content["application/json"]["schema"];
    let choices = schema["oneOf"].as_array();
    let outlines: Vec<_> = match choices {
        Some(choices) => choices.iter().map(outline).collect(),
        None if schema.is_object() => vec![outline(schema)],
        None => members(content).map(|(kind, _)| kind.clone()).collect(),
    };
    codes(outlines.iter().map(String::as_str))
}

fn outline(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.rsplit('/').next().unwrap().to_owned();
    }
    if schema["type"] == "array" {
        return format!("[{}]", outline(&schema["items"]));
    }
    let name = |(name, _): (&String, _)| {
        let mark = if is_required(schema, name) { "" } else { "?" };
        format!("{name}{mark}")
    };
    let names: Vec<_> = members(&schema["properties"]).map(name).collect();
    if names.is_empty() {
        return "object".to_owned();
    }
    format!("{{{}}}", names.join(", "))
}

fn is_required(object: &Value, name: &str) -> bool {
    let mut required = object["required"].as_array().into_iter().flatten();
    required.any(|each| each == name)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn codes<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.map(|word| format!("`{word}`")).collect();
    words.join(", ")
}

/// Text as a table's cell. Spans in backticks stay code, and the rest is shown as it is written.
pub(super) fn cell(text: &str) -> String {
    let escape = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.replace('*', "\\*").replace('<', "\\<"),
        _ => piece.to_owned(),
    };
    let pieces: Vec<_> = text.split('`').enumerate().map(escape).collect();
    pieces.join("`").replace('|', "\\|")
}

pub(super) fn table<const COLUMNS: usize>(
    heading: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut lines = vec![
        format!("| {} |\n", heading.join(" | ")),
        format!("|{}\n", "---|".repeat(COLUMNS)),
    ];
    let rows = rows.into_iter();
    lines.extend(rows.map(|row| format!("| {} |\n", row.join(" | "))));
    lines.concat()
}
