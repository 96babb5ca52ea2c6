//! Running a fuzz target. A target is a test that calls [`run`], in a `fuzz.rs` beside its parser.
//!
//! - `cargo test` gives each target its seeds, and a fixed series of edits of them.
//! - `.ci/fuzz` builds with `--cfg fuzzing`, and `libfuzzer` then chooses the inputs by their coverage.
//! - [`mutate`] edits JSON and TOML as trees for both, since few edits of their bytes get past the syntax.

#[cfg(fuzzing)]
mod libfuzzer;
mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use self::mutate::Dice;
use self::mutate::Mutator;

/// Gives `check` the seeds and inputs made from them: `rounds` of those, unless libFuzzer runs it.
///
/// `words` is what the parser gives a meaning to, with `|` between the entries. `check` asserts the target's properties
/// for any bytes, and says whether they were accepted. Either answer being rare would leave the target with little to
/// catch, and fails it.
pub(crate) fn run(
    rounds: usize,
    words: &'static str,
    seeds: &[impl AsRef<[u8]>],
    mut check: impl FnMut(&[u8]) -> bool,
) {
    let mut check = |input: &[u8]| {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(input)));
        outcome.unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
    };
    #[cfg(fuzzing)]
    libfuzzer::run_and_exit(words, seeds, &mut check);
    let mut mutator = Mutator::new(0, words);
    let edits = (0..rounds).map(|round| {
        let seed = seeds[round % seeds.len()].as_ref();
        mutator.tree(seed).unwrap_or_else(|| mutator.splice(seed))
    });
    let inputs = seeds.iter().map(|seed| seed.as_ref().to_vec()).chain(edits);
    let (all, accepted) = (seeds.len() + rounds, inputs.filter(|input| check(input)).count());
    assert!(accepted.min(all - accepted) > all / 100, "{accepted} of {all} inputs were accepted");
}
