//! Checks across all rules: ids are unique, and overrides name something and form no cycle.

use std::collections::HashMap;

use super::error::LoadError;
use crate::model::printable;
use crate::policy::matcher::{Case, Glob};
use crate::policy::rule::Rule;
use crate::policy::{PageStop, RuleInfo};

pub(super) fn check(rules: &[Rule], warnings: &mut Vec<String>) -> Result<(), LoadError> {
    let mut by_id = HashMap::new();
    for (at, rule) in rules.iter().enumerate() {
        if let Some(first) = by_id.insert(&*rule.info.id, at) {
            let first = &rules[first].info.source;
            return Err(LoadError::new(
                &rule.info.source,
                format!("duplicate id `{}`, first used at {first}", rule.info.id),
                "give each rule an id of its own; to set a rule aside, name it in `overrides`",
            ));
        }
    }

    let named_by = |glob: &Glob| -> Vec<usize> {
        match glob.literals() {
            Some(ids) => ids
                .iter()
                .filter_map(|id| by_id.get(&**id).copied())
                .collect(),
            None => (0..rules.len())
                .filter(|at| glob.matches(&rules[*at].info.id, Case::Exact))
                .collect(),
        }
    };
    let mut targets = HashMap::new();
    for (at, rule) in rules.iter().enumerate() {
        for (text, glob) in &rule.overrides {
            let named = targets.entry(&**text).or_insert_with(|| named_by(glob));
            let names_stop = |stop: &PageStop| glob.matches(stop.id(), Case::Exact);
            if PageStop::OVERRIDABLE.iter().any(names_stop) {
                continue;
            }
            // A pack may name another that is not loaded, which its user can do nothing about.
            if named.iter().all(|other| *other == at) && !rule.built_in {
                let RuleInfo { source, id, .. } = &*rule.info;
                let warning =
                    format!("{source}: rule `{id}` overrides `{text}`, which names no other rule");
                warnings.push(printable(&warning).into_owned());
            }
        }
    }

    let targets_of = |at: usize| {
        let patterns = rules[at].overrides.iter();
        let named = patterns.flat_map(|(text, _)| &targets[&**text]);
        named.copied().filter(move |other| *other != at)
    };
    let Some(cycle) = find_cycle(rules.len(), targets_of) else {
        return Ok(());
    };
    let ids: Vec<_> = cycle.iter().map(|at| &*rules[*at].info.id).collect();
    let ids = ids.join("` -> `");
    Err(LoadError::new(
        &rules[cycle[0]].info.source,
        format!("rules override each other in a circle: `{ids}`"),
        "where they all match, none would count; narrow or remove one of these `overrides`",
    ))
}

/// A depth-first search with an explicit stack, since a chain may be as long as the file.
fn find_cycle<I: Iterator<Item = usize>>(
    count: usize,
    next: impl Fn(usize) -> I,
) -> Option<Vec<usize>> {
    let mut entered = vec![false; count];
    let mut finished = vec![false; count];
    for start in 0..count {
        let mut stack = vec![(start, next(start))];
        entered[start] = true;
        while let Some((at, successors)) = stack.last_mut() {
            match successors.find(|other| !finished[*other]) {
                None => {
                    finished[*at] = true;
                    stack.pop();
                }
                Some(other) if entered[other] => {
                    let visited = stack.iter().map(|(at, _)| *at);
                    let cycle = visited.skip_while(|at| *at != other);
                    return Some(cycle.chain([other]).collect());
                }
                Some(other) => {
                    entered[other] = true;
                    stack.push((other, next(other)));
                }
            }
        }
    }
    None
}
