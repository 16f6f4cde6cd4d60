//! Shrinks a failing program by edits to its recipe, so that every candidate is again well typed, free of
//! races and sure to end.

use crate::compare::{Bench, Failure};
use crate::program::{Edit, Recipe};

const EDITS: [Edit; 5] = [Edit::Drop, Edit::Promote(0), Edit::Promote(1), Edit::Promote(2), Edit::Promote(3)];

/// The shortest program found that fails in the same way, and its failure. The search ends early unless `goes_on`.
pub fn reduce(
    bench: &mut Bench,
    mut recipe: Recipe,
    mut failure: Failure,
    goes_on: impl Fn() -> bool,
) -> (Recipe, Failure) {
    let (kind, comparison) = (failure.kind(), failure.comparison);
    let mut program = recipe.generate();
    loop {
        let before = program.text.len();
        for (edit, site) in EDITS
            .into_iter()
            .flat_map(|edit| program.sites.iter().map(move |&site| (edit, site)))
            .collect::<Vec<_>>()
        {
            if !goes_on() {
                return (recipe, failure);
            }
            if !program.sites.contains(&site) {
                continue;
            }
            let mut candidate = recipe.clone();
            candidate.edits.insert(site, edit);
            let shorter = candidate.generate();
            if shorter.text.len() < program.text.len()
                && let Some(Err(same)) = bench.check(&candidate, comparison.as_slice()).pop()
                && same.kind() == kind
            {
                (recipe, program, failure) = (candidate, shorter, same);
            }
        }
        if program.text.len() == before {
            return (recipe, failure);
        }
    }
}
