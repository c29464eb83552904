//! Chooses between a rule's summary and the site's own words as the title of a request. No I/O.

use super::tighten::{Found, dangerous_control, has_sensitive_change};
use super::truncate;
use crate::evidence::chosen_action;
use crate::model::{CodeKind, Operation};
use crate::redact;
use crate::rules::{VOCABULARY, words};

/// Where the deciding rule's summary comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Operator,
    /// A built-in pack that knows the provider or the protocol, so that it states a fact.
    Pack,
    /// A built-in rule that only saw a word.
    WordRule,
    /// A taught rule, whose summary says no more than the request does.
    Teaching,
}

/// None if the rule's summary should stand.
pub(super) fn from_page(found: &Found<'_>, summary: Option<(&str, Author)>) -> Option<String> {
    let title = found.findings.title.as_deref()?;
    let evidence = found.findings.evidence.as_ref()?;
    // Sites send a SELECT along with a save, as the page to return to.
    let name = wire_name(found.operation).filter(|_| !found.operation.code_kind().is_read());
    let text = match summary {
        Some((_, Author::Operator)) => return None,
        // A page can lie, so what the wire showed comes first.
        Some((fact, author))
            if author == Author::Pack || (author == Author::WordRule && name.is_some()) =>
        {
            let mut targets = evidence.targets.iter();
            if evidence.control.is_some() || has_sensitive_change(&found.findings) {
                format!("{fact} · {title}")
            } else if targets.any(|target| !fact.contains(target)) {
                format!("{fact}: {}", evidence.targets.join(", "))
            } else {
                return None;
            }
        }
        // A harmless label must not hide why the request was stopped.
        Some((cause, Author::WordRule)) if !shows_danger(found, title) => {
            format!("{title} · {cause}")
        }
        _ => match name {
            Some(name) if !title.contains(&*name) => format!("{title} ({name})"),
            _ => title.to_owned(),
        },
    };
    Some(truncate(text.into()))
}

fn shows_danger(found: &Found<'_>, title: &str) -> bool {
    let evidence = found.findings.evidence.as_ref();
    let control = evidence.and_then(|evidence| evidence.control.as_deref());
    let says_so = match control {
        Some(_) => dangerous_control(&found.findings).is_some(),
        None => words("dangerous").matches(title),
    };
    says_so || has_sensitive_change(&found.findings)
}

/// Says what the request is, for a card that has nothing better.
pub(super) fn plain(found: &Found<'_>) -> String {
    let operation = found.operation;
    let path = redact::path(&operation.path);
    let host = operation.origin.authority();
    let mut text = format!("{} {path} on {host}", operation.method);
    let name = match operation.code_kind().is_read() {
        true => chosen_action(operation, &VOCABULARY).or_else(|| wire_name(operation)),
        false => wire_name(operation).or_else(|| chosen_action(operation, &VOCABULARY)),
    };
    if let Some(name) = name {
        text += &format!(" ({name})");
    }
    truncate(text.into())
}

/// What the protocol calls the operation. For SQL that changes something, it is the statement.
fn wire_name(operation: &Operation) -> Option<String> {
    let code = operation.code.as_deref();
    if let Some(script) = code.filter(|it| it.kind == CodeKind::Script && !it.text.is_empty()) {
        return Some(format!("runs {}", redact::text(&script.text)));
    }
    let name = match code.filter(|code| code.kind.is_teachable() && !code.kind.is_read()) {
        Some(statement) => &statement.text,
        None => operation.name.as_deref()?,
    };
    Some(redact::text(name).into_owned())
}
