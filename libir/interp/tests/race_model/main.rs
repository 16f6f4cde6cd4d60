//! Compares the race checker with a plain model of happens-before, on generated programs.
//!
//! `RACE_SEEDS=20000 cargo test --test race_model` tries more of them.

mod generate;
mod interpret;
mod model;
mod program;

use fastrand::Rng;
use interpret::Kernel;
use program::Program;

#[test]
fn agrees_when_a_barrier_or_fence_is_removed_or_moved() {
    compare(generate::displace_barrier);
}

#[test]
fn agrees_when_a_barrier_fence_or_atomic_is_weakened() {
    compare(generate::weaken);
}

#[test]
fn agrees_when_a_write_is_moved_or_a_release_sequence_is_broken() {
    compare(generate::disturb);
}

fn compare(mutate: fn(&mut Rng, &Program) -> Option<Program>) {
    let seeds = std::env::var("RACE_SEEDS").map_or(120, |seeds| seeds.parse().expect("a number of seeds"));
    let (mut racy, mut clean) = (0, 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let original = generate::program(&mut rng);
        assert!(!agreed_verdict(&original, seed), "seed {seed} races before it is spoilt:\n{original}");
        for mutant in (0..3).filter_map(|_| mutate(&mut rng, &original)) {
            *if agreed_verdict(&mutant, seed) { &mut racy } else { &mut clean } += 1;
        }
    }
    println!("{racy} mutants race, and {clean} do not");
    assert!(racy + clean >= 2 * seeds, "too few mutants: {racy} race, and {clean} do not");
    assert!(racy * 8 > clean && clean * 8 > racy, "lopsided mutants: {racy} race, and {clean} do not");
}

/// Whether `program` races. Panics unless the model and the checker agree, on the place too.
fn agreed_verdict(program: &Program, seed: u64) -> bool {
    let kernel = Kernel::new(program);
    // The interpreter takes the same turns with and without the checker.
    let (fault, found) = kernel.run(true);
    assert_eq!(fault, None, "seed {seed}:\n{program}");
    let races = model::races(program, &found);
    let messages: Vec<String> =
        races.iter().map(|place| format!("data race on `{:?}[{}]`", place.memory, place.index)).collect();

    let (fault, _) = kernel.run(false);
    let agrees = fault.as_ref().map_or(races.is_empty(), |fault| messages.contains(&fault.message));
    assert!(agrees, "seed {seed}: the model finds {races:?}, and the checker {fault:?}, in\n{program}");
    fault.is_some()
}
