//! Checks across all rules: ids are unique, and overrides name something and form no circle.

use std::collections::HashMap;

use super::error::LoadError;
use crate::model::printable;
use crate::policy::matcher::{Case, Glob};
use crate::policy::rule::Rule;

pub(super) fn check(rules: &[Rule], warnings: &mut Vec<String>) -> Result<(), LoadError> {
    let mut by_id = HashMap::new();
    for (at, rule) in rules.iter().enumerate() {
        if let Some(first) = by_id.insert(&*rule.info.id, at) {
            return Err(LoadError::new(
                &rule.info.source,
                format!(
                    "duplicate id `{}`, first used at {}",
                    rule.info.id, rules[first].info.source
                ),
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
            // A pack may name another that is not loaded, which its user can do nothing about.
            if named.iter().all(|other| *other == at) && !rule.built_in {
                let (source, id) = (&rule.info.source, &rule.info.id);
                let warning =
                    format!("{source}: rule `{id}` overrides `{text}`, which names no other rule");
                warnings.push(printable(&warning).into_owned());
            }
        }
    }

    let overridden_by = |at: usize| {
        let named = rules[at]
            .overrides
            .iter()
            .flat_map(|(text, _)| &targets[&**text]);
        named.copied().filter(move |other| *other != at)
    };
    let Some(circle) = find_circle(rules.len(), overridden_by) else {
        return Ok(());
    };
    let ids: Vec<_> = circle.iter().map(|at| &*rules[*at].info.id).collect();
    Err(LoadError::new(
        &rules[circle[0]].info.source,
        format!(
            "rules override each other in a circle: `{}`",
            ids.join("` -> `")
        ),
        "where they all match, none would count; narrow or remove one of these `overrides`",
    ))
}

/// Depth first, on a stack of its own, since a chain may be as long as the file.
fn find_circle<I: Iterator<Item = usize>>(
    count: usize,
    next: impl Fn(usize) -> I,
) -> Option<Vec<usize>> {
    let (mut entered, mut left) = (vec![false; count], vec![false; count]);
    for start in 0..count {
        let mut responses = vec![(start, next(start))];
        entered[start] = true;
        while let Some((at, onward)) = responses.last_mut() {
            match onward.find(|other| !left[*other]) {
                None => {
                    left[*at] = true;
                    responses.pop();
                }
                Some(other) if entered[other] => {
                    let visited = responses.iter().map(|(at, _)| *at);
                    return Some(
                        visited
                            .skip_while(|at| *at != other)
                            .chain([other])
                            .collect(),
                    );
                }
                Some(other) => {
                    entered[other] = true;
                    responses.push((other, next(other)));
                }
            }
        }
    }
    None
}
