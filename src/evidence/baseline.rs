//! Chooses what a request's fields are compared with.

use serde_json::Value;

use super::address::record_path;
use super::changes::Baseline;
use super::control::{self, Control, Fit};
use super::form::Inputs;
use super::page::Source;
use super::references::Reference;
use super::sent::{Fields, Sent};
use super::{Vocabulary, records};
use crate::model::FieldKind;

/// The form that made the request. If it came in answer to a POST, the client may have filled it,
/// so the same form from an earlier GET is preferred.
pub(super) fn form<'a>(
    used: &Control<'a>,
    sources: &'a [Source<'a>],
    sent: &Sent,
    words: &Vocabulary,
) -> Option<Baseline<'a>> {
    let baseline = |control: &Control<'a>| {
        control.form.map(|_| Baseline {
            is_trusted: control.source.page.is_get
                && !control.source.may_repeat_form
                && control.fit >= Fit::Altered,
            source: control.source,
            inputs: control.inputs.clone(),
            is_form: true,
        })
    };
    let own = baseline(used)?;
    if own.is_trusted || used.visible_inputs().next().is_none() {
        return Some(own);
    }
    let mut fetched = sources.iter().filter(|source| source.page.is_get);
    let earlier = fetched.find_map(|source| {
        baseline(control::best(source, sent, words).first()?).filter(|it| it.is_trusted)
    });
    Some(earlier.unwrap_or(own))
}

/// The record as a GET last served it: at the request's own URL, or in a list. For a record that
/// is being created, the blank one at `new` under its collection.
pub(super) fn record<'a>(
    reference: Option<&Reference>,
    sources: &'a [Source<'a>],
    sent: &Sent,
) -> Option<Baseline<'a>> {
    if !matches!(sent.method(), "POST" | "PUT" | "PATCH") || sent.fields.meaningful == 0 {
        return None;
    }
    let path = record_path(&sent.segments);
    let reference = reference.filter(|it| it.below.is_none());
    let mut best: Option<(usize, Baseline)> = None;
    for source in sources.iter().filter(|source| source.page.is_get) {
        // With no id, a query could choose another record at the same path.
        let mut query = source.address.query.iter();
        let served_at = record_path(&source.address.segments);
        let is_blank = sent.method() == "POST"
            && served_at.split_last() == Some((&"new", &path[..]))
            && source.json().is_some_and(|it| it["id"].is_null());
        let is_same_url = (served_at == path || is_blank)
            && query.all(|(name, value)| name == "_" || sent.fields.has(name, value));
        let found = match reference.filter(|_| !is_blank) {
            Some(reference) => records::find(source, reference),
            None if is_same_url => {
                let kind = path.last().unwrap_or(&"");
                let record = source.json().and_then(|it| records::unwrapped(it, kind));
                record.into_iter().collect()
            }
            None => continue,
        };
        let [record] = found[..] else { continue };
        let (shared, inputs) = as_sent(record, sent);
        // A row in a list may have only some of the record's members.
        if shared > best.as_ref().map_or(0, |(most, _)| *most) {
            best = Some((
                shared,
                Baseline {
                    source,
                    inputs,
                    is_form: false,
                    is_trusted: true,
                },
            ));
        }
        if shared >= sent.fields.meaningful {
            break;
        }
    }
    best.map(|(_, baseline)| baseline)
}

/// The record's members under the envelope that the request uses, such as `user.email`, and how
/// many of them were sent.
fn as_sent<'a>(record: &Value, sent: &Sent) -> (usize, Inputs<'a>) {
    let last = sent.fields.list.iter().rfind(|field| !field.is_token);
    let key = last.map_or("", |field| &field.key);
    let envelopes = key.match_indices('.').take(2).map(|(end, _)| &key[..end]);
    let mut best = (0, Inputs::default());
    for envelope in [""].into_iter().chain(envelopes) {
        let mut inputs = Inputs::default();
        inputs.add_json(envelope, record, FieldKind::Text);
        let shared = inputs
            .list
            .iter()
            .filter(|it| sent.fields.get(&it.key).is_some());
        let shared = shared.count();
        if shared > best.0 {
            best = (shared, inputs);
        }
    }
    best
}

/// The fields of the writes to the same record since the baseline was served, newest first.
pub(super) fn later_writes<'a>(
    baseline: &Baseline,
    sources: &'a [Source<'a>],
    sent: &Sent,
    id_keys: &[&String],
) -> Vec<Fields<'a>> {
    let path = record_path(&sent.segments);
    let newer = sources.iter();
    let newer = newer.take_while(|source| !std::ptr::eq(source.page, baseline.source.page));
    newer
        .filter(|source| record_path(&source.address.segments) == path)
        .filter_map(|source| Some(Fields::of(source.page.written.as_ref()?.iter())))
        .filter(|write| {
            let mut keys = id_keys.iter().copied().chain(&sent.selectors);
            keys.all(|key| write.values(key) == sent.fields.values(key))
        })
        .collect()
}
