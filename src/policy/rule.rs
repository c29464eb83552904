//! One rule, and whether it matches.

use std::cmp::Reverse;
use std::sync::Arc;

use super::matcher::{
    Case, Condition, FieldKey, Given, Glob, Name, OperationNames, PathPattern, Test,
};
use super::reach::HostScope;
use super::summary::Summary;
use super::{HostPattern, RuleInfo};
use crate::model::{Body, Field, Operation, Patch, Tier};

/// An empty list matches everything.
#[derive(Debug)]
pub(crate) struct Rule {
    pub info: Arc<RuleInfo>,
    pub tier: Tier,
    pub built_in: bool,
    pub reach: Arc<HostScope>,
    pub hosts: Vec<HostPattern>,
    pub methods: Vec<String>,
    pub paths: Vec<PathPattern>,
    pub operations: Option<OperationNames>,
    pub query: Vec<Condition>,
    pub headers: Vec<Condition>,
    pub fields: Vec<Condition>,
    pub only_fields: Vec<FieldKey>,
    pub skip_files: bool,
    /// It counts only where the operation would otherwise be a `write`.
    pub escalates: bool,
    /// Each as it was written, and compiled.
    pub overrides: Vec<(String, Glob)>,
    pub summary: Option<Summary>,
}

/// How a rule's conditions stand against an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    Yes,
    No,
    /// It depends on a body that cannot be read.
    Unknown,
}

/// Which servers must find a condition true.
#[derive(Clone, Copy)]
enum Servers {
    Any,
    Every,
}

impl Servers {
    fn accept<'a>(
        self,
        conditions: &[Condition],
        given: impl Iterator<Item = Given<'a>> + Clone,
        copied: &[String],
    ) -> bool {
        // A key that a patch copies to may get any value.
        let is_copied = |condition: &Condition| {
            !matches!(condition.test, Test::Absent)
                && copied.iter().any(|key| condition.key.loosely_is(key))
        };
        conditions.iter().all(|condition| match self {
            Self::Any => condition.may_hold(given.clone()) || is_copied(condition),
            Self::Every => condition.must_hold(given.clone()) && !is_copied(condition),
        })
    }
}

impl Rule {
    /// Strictest first, then users' rules, then the most specific. Ids are unique, so the order
    /// in which rules were written never matters.
    pub fn precedence(&self) -> impl Ord + use<> {
        let literal_segments = (self.paths.iter().flat_map(PathPattern::spellings))
            .map(|path| path.literals().count())
            .min();
        let specificity = (
            self.query.len() + self.headers.len() + self.fields.len(),
            self.operations.is_some(),
            literal_segments,
            !self.hosts.is_empty() || self.reach.bounds().is_some(),
            !self.methods.is_empty(),
        );
        let id = self.info.id.clone();
        (Reverse(self.tier), self.built_in, Reverse(specificity), id)
    }

    pub fn overrides(&self, other: &Self) -> bool {
        let names = |(_, glob): &(_, Glob)| glob.matches(&other.info.id, Case::Exact);
        !std::ptr::eq(self, other) && self.overrides.iter().any(names)
    }

    pub fn asks_for_fields(&self) -> bool {
        (self.query.iter().chain(&self.fields))
            .any(|condition| !matches!(condition.test, Test::Absent))
    }

    pub fn takes_method(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.iter().any(|own| own == method)
    }

    pub fn takes_path(&self, path: &str, case: Case, plain: bool) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|own| own.matches(path, case, plain))
    }

    /// Tries every key but `methods` and `paths`, which differ from one reading to the next.
    pub fn fit(&self, operation: &Operation) -> Fit {
        match self.tier.stops() {
            true => self.fit_for(Servers::Any, operation),
            false => self.narrow_fit(operation),
        }
    }

    /// As `fit` would be if this were a passing rule.
    pub fn narrow_fit(&self, operation: &Operation) -> Fit {
        self.fit_for(Servers::Every, operation)
    }

    /// Whether its `overrides` count, given its `fit`. Setting a rule aside loosens, so a stopping
    /// rule must match for that as narrowly as a passing one.
    pub fn may_override(&self, fit: Fit, operation: &Operation) -> bool {
        fit == Fit::Yes
            && !self.overrides.is_empty()
            && (!self.tier.stops() || self.narrow_fit(operation) == Fit::Yes)
    }

    fn fit_for(&self, servers: Servers, operation: &Operation) -> Fit {
        let (origin, name) = (&operation.origin, operation.name.as_deref());
        let addressed = (self.hosts.is_empty() || self.hosts.iter().any(|h| h.matches(origin)))
            && self.reach.covers(origin)
            && (self.operations.as_ref()).is_none_or(|own| name.is_some_and(|n| own.matches(n)));
        if !addressed {
            return Fit::No;
        }

        let body: &[Field] = match &operation.body {
            Body::Fields(fields) => fields,
            _ => &[],
        };
        let query = &operation.query[..];
        let headers = operation.headers.iter().map(|(name, value)| Given {
            name: Name::of_header(name.as_str()),
            value: String::from_utf8_lossy(value.as_bytes()),
            in_place: true,
        });
        let no_patch = Patch::default();
        let patch = operation.patch.as_deref().unwrap_or(&no_patch);
        let of_body = |in_place| {
            (given(body, in_place).chain(given(&patch.fields, in_place)))
                .chain(given(&patch.guesses, false))
        };
        let in_query = given(query, true).chain(of_body(false));
        if !servers.accept(&self.query, in_query, &patch.copied)
            || !self.headers_hold(servers, headers)
        {
            return Fit::No;
        }
        if self.fields.is_empty() && self.only_fields.is_empty() {
            return Fit::Yes;
        }

        match operation.body {
            Body::Unreadable(_) => return Fit::Unknown,
            Body::File if !self.skip_files => return Fit::Unknown,
            _ => {}
        }
        let bodiless = matches!(operation.body, Body::Empty);
        let in_body = of_body(true).chain(given(query, bodiless));
        let is_listed = || {
            self.lists_every_key(body, query)
                || patch.is_whole_body && self.lists_every_key(&patch.fields, query)
        };
        match servers.accept(&self.fields, in_body, &patch.copied) && is_listed() {
            true => Fit::Yes,
            false => Fit::No,
        }
    }

    fn headers_hold<'a>(&self, servers: Servers, headers: impl Iterator<Item = Given<'a>>) -> bool {
        self.headers.is_empty()
            || servers.accept(
                &self.headers,
                headers.collect::<Vec<_>>().iter().cloned(),
                &[],
            )
    }

    /// The query counts too, since many frameworks merge it with the body.
    fn lists_every_key(&self, body: &[Field], query: &[Field]) -> bool {
        let listed = |field: &Field| {
            self.only_fields
                .iter()
                .any(|key| key.lists(Name::of(field)))
        };
        let tested = |field: &Field| self.query.iter().any(|c| c.key.lists(Name::of(field)));
        self.only_fields.is_empty()
            || body.iter().all(listed) && query.iter().all(|field| listed(field) || tested(field))
    }
}

fn given(fields: &[Field], in_place: bool) -> impl Iterator<Item = Given<'_>> + Clone {
    fields.iter().map(move |field| Given {
        name: Name::of(field),
        value: field.value.as_str().into(),
        in_place: in_place && !field.shadow,
    })
}
