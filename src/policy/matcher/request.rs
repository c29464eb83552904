//! All the matching keys of a rule, a response rule or a plan's request, taken together.

use std::sync::Arc;

use super::{
    Case, Condition, FieldKey, HostPattern, Name, OperationNames, Param, PathPattern, Segments,
};
use crate::model::{Body, BodyFormat, CodeKind, Field, Operation, Patch};
use crate::policy::reading::Readings;
use crate::policy::scope::HostScope;

/// Each field but `scope` is the key of that name in a rule file. An empty list matches everything.
#[derive(Debug)]
pub(crate) struct RequestMatcher {
    pub scope: Arc<HostScope>,
    pub hosts: Vec<HostPattern>,
    pub methods: Vec<String>,
    pub paths: Vec<PathPattern>,
    pub operations: Option<OperationNames>,
    pub query: Vec<Condition>,
    pub headers: Vec<Condition>,
    pub fields: Vec<Condition>,
    pub only_fields: Vec<FieldKey>,
    pub skip_files: bool,
    pub code: Vec<CodeKind>,
    pub body: Vec<BodyFormat>,
    pub unless: Vec<Self>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MatchResult {
    Yes,
    No,
    /// It depends on a body that cannot be read.
    Unknown,
}

/// How to treat a condition that servers disagree on.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    /// It holds if any server might find it true. This is for whatever stops a request.
    Wide,
    /// It holds only if every server would. This is for whatever lets a request pass.
    Narrow,
}

impl RequestMatcher {
    /// Greater for a matcher that is more specific.
    pub fn specificity(&self) -> impl Ord + use<> {
        let literal_segments = self.path_spellings().map(|path| path.literals().count());
        // What a statement does is a fact, so it outranks whatever else the request suggests.
        let needs_code = !self.code.is_empty() && !self.code.contains(&CodeKind::None);
        (
            needs_code,
            self.condition_count(),
            self.operations.is_some(),
            literal_segments.min(),
            !self.hosts.is_empty() || self.scope.bounds().is_some(),
            !self.methods.is_empty(),
        )
    }

    pub fn condition_count(&self) -> usize {
        self.query.len() + self.headers.len() + self.fields.len()
    }

    pub fn path_spellings(&self) -> impl Iterator<Item = &Segments> {
        self.paths.iter().flat_map(PathPattern::spellings)
    }

    pub fn needs_fields(&self) -> bool {
        self.query
            .iter()
            .chain(&self.fields)
            .any(Condition::needs_key)
    }

    pub fn matches_method(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.iter().any(|own| own == method)
    }

    pub fn matches_path(&self, path: &str, case: Case, plain: bool) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|own| own.matches(path, case, plain))
    }

    /// Tries every key. It is enough that the method and the path match on some reading.
    pub fn evaluate(&self, operation: &Operation, readings: &Readings, mode: Mode) -> MatchResult {
        let Readings { methods, paths } = readings;
        let is_addressed = self.matches_content(operation, mode)
            && methods.iter().any(|method| self.matches_method(method))
            && (paths.iter()).any(|path| self.matches_path(&path.text, Case::Folded, false))
            && self.matches_host_and_name(operation);
        if !is_addressed || !self.matches_headers(operation, mode) {
            return MatchResult::No;
        }
        let result = self.evaluate_fields(operation, mode);
        let is_excepted = |exception: &Self| exception.excepts(operation, readings, mode);
        if result == MatchResult::No || self.unless.iter().any(is_excepted) {
            return MatchResult::No;
        }
        result
    }

    /// Whether this entry of `unless` sets its rule aside. Any doubt does so for a passing rule,
    /// and only certainty for a stopping one.
    fn excepts(&self, operation: &Operation, readings: &Readings, rule_mode: Mode) -> bool {
        if matches!(rule_mode, Mode::Narrow) {
            return self.evaluate(operation, readings, Mode::Wide) != MatchResult::No;
        }
        let mut paths = readings.paths.iter().filter(|path| path.stem_of.is_none());
        paths.all(|path| self.matches_path(&path.text, Case::Exact, true))
            && self.evaluate(operation, readings, Mode::Narrow) == MatchResult::Yes
    }

    /// Tries `code` and `body`. Some server may take a malformed body for any format.
    fn matches_content(&self, operation: &Operation, mode: Mode) -> bool {
        let is_listed = || match operation.body_format() {
            Some(format) => self.body.contains(&format),
            None => matches!(mode, Mode::Wide),
        };
        (self.code.is_empty() || self.code.contains(&operation.code_kind()))
            && (self.body.is_empty() || is_listed())
    }

    fn matches_host_and_name(&self, operation: &Operation) -> bool {
        let origin = &operation.origin;
        let name = operation.name.as_deref();
        (self.hosts.is_empty() || self.hosts.iter().any(|host| host.matches(origin)))
            && self.scope.covers(origin)
            && (self.operations.as_ref()).is_none_or(|own| name.is_some_and(|n| own.matches(n)))
    }

    fn matches_headers(&self, operation: &Operation, mode: Mode) -> bool {
        if self.headers.is_empty() {
            return true;
        }
        let headers = operation.headers.iter().map(|(name, value)| Param {
            name: Name::of_header(name.as_str()),
            value: String::from_utf8_lossy(value.as_bytes()),
            in_place: true,
        });
        let headers: Vec<_> = headers.collect();
        all_hold(&self.headers, headers.iter().cloned(), &[], mode)
    }

    /// Tries `query`, `fields` and `only_fields`. Many frameworks merge the query with the body,
    /// so conditions on either see the other too.
    fn evaluate_fields(&self, operation: &Operation, mode: Mode) -> MatchResult {
        if self.body.contains(&BodyFormat::Xml)
            && let Some(opened) = operation.with_xml_as_fields()
        {
            return self.evaluate_fields(&opened, mode);
        }
        let body = operation.body.fields();
        let query = &operation.query[..];
        let no_patch = Patch::default();
        let patch = operation.patch.as_deref().unwrap_or(&no_patch);
        let body_params = |in_place| {
            params(body, in_place)
                .chain(params(&patch.fields, in_place))
                .chain(params(&patch.guesses, false))
        };
        let for_query = params(query, true).chain(body_params(false));
        if !all_hold(&self.query, for_query, &patch.copied, mode) {
            return MatchResult::No;
        }
        if self.fields.is_empty() && self.only_fields.is_empty() {
            return MatchResult::Yes;
        }

        // The rule's `body` accepts content with no fields, which leaves the query's keys to check.
        let takes_content = self.fields.is_empty() && !self.body.is_empty();
        match operation.body {
            Body::Unreadable(_) | Body::File if takes_content => {
                let sent: Vec<_> = query.iter().filter(|it| !it.shadow).cloned().collect();
                return match self.allows_every_key(&[], &sent) {
                    true => MatchResult::Yes,
                    false => MatchResult::No,
                };
            }
            Body::Unreadable(_) => return MatchResult::Unknown,
            Body::File if !self.skip_files => return MatchResult::Unknown,
            _ => {}
        }
        let is_bodiless = matches!(operation.body, Body::Empty);
        let for_body = body_params(true).chain(params(query, is_bodiless));
        let matches = all_hold(&self.fields, for_body, &patch.copied, mode)
            && (self.allows_every_key(body, query)
                || patch.is_whole_body && self.allows_every_key(&patch.fields, query));
        match matches {
            true => MatchResult::Yes,
            false => MatchResult::No,
        }
    }

    /// Checks `only_fields`. A key of the query is also allowed if a `query` condition names it.
    fn allows_every_key(&self, body: &[Field], query: &[Field]) -> bool {
        let listed = |field: &Field| {
            // Scripts that serialise a form may send `=` for a control with no name.
            let is_blank = field.in_form && field.name.is_empty() && field.value.is_empty();
            is_blank || self.only_fields.iter().any(|k| k.lists(Name::of(field)))
        };
        let tested = |field: &Field| self.query.iter().any(|c| c.key.lists(Name::of(field)));
        self.only_fields.is_empty()
            || body.iter().all(listed) && query.iter().all(|field| listed(field) || tested(field))
    }
}

/// `copied` are the keys that a patch copies to, which may get any value.
fn all_hold<'a>(
    conditions: &[Condition],
    params: impl Iterator<Item = Param<'a>> + Clone,
    copied: &[String],
    mode: Mode,
) -> bool {
    let is_copied = |condition: &Condition| {
        condition.needs_key() && copied.iter().any(|key| condition.key.loosely_is(key))
    };
    conditions.iter().all(|condition| match mode {
        Mode::Wide => condition.may_hold(params.clone()) || is_copied(condition),
        Mode::Narrow => condition.must_hold(params.clone()) && !is_copied(condition),
    })
}

fn params(fields: &[Field], in_place: bool) -> impl Iterator<Item = Param<'_>> + Clone {
    fields.iter().map(move |field| Param {
        name: Name::of(field),
        value: field.value.as_str().into(),
        in_place: in_place && !field.shadow,
    })
}
