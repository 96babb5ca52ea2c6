//! The driver of the fuzz tests. Each target lies beside its parser, in a file named `fuzz.rs`.
//!
//! A run is a fixed number of rounds from a fixed seed. `TOOLPEN_FUZZ_SECONDS` makes each target run that long
//! instead, and `TOOLPEN_FUZZ_SEED` gives it other inputs.

mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use proptest::prelude::Rng as _;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::contract::Digest;

/// A run ends at this many failures, since one fault seldom comes alone.
const SHOWN: usize = 5;

pub(crate) struct Fuzzer {
    rng: TestRng,
    /// What the target's parser gives a meaning to.
    words: &'static [&'static str],
}

impl Fuzzer {
    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.rng.next_u32() as usize % count
    }

    pub(crate) fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// Gives `check` each input that `make` draws. `words` is a dictionary, with `|` between its entries.
///
/// `check` asserts its properties, and says whether the input was accepted. Either answer being rare would leave the
/// target with little to catch, and fails it.
pub(crate) fn run(
    rounds: usize,
    words: &'static str,
    mut make: impl FnMut(&mut Fuzzer) -> Vec<u8>,
    mut check: impl FnMut(&[u8]) -> bool,
) {
    let seed = std::env::var("TOOLPEN_FUZZ_SEED").unwrap_or_default();
    let seconds = std::env::var("TOOLPEN_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().expect("whole seconds"));
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, Digest::of(&seed).as_bytes());
    let mut fuzzer = Fuzzer { rng, words: Vec::from_iter(words.split('|')).leak() };
    let (mut done, mut accepted, mut failed) = (0, 0, 0);
    while failed < SHOWN && end.map_or(done < rounds, |end| Instant::now() < end) {
        let input = make(&mut fuzzer);
        match catch_unwind(AssertUnwindSafe(|| check(&input))) {
            Ok(is_accepted) => accepted += usize::from(is_accepted),
            Err(_) => {
                failed += 1;
                let shown = str::from_utf8(&input).map(|text| format!("{text:?}"));
                let shown = shown.unwrap_or_else(|_| format!("b\"{}\"", input.escape_ascii()));
                println!("round {done} of the seed {seed:?} failed on {shown}");
            }
        }
        done += 1;
    }
    println!("{done} inputs, {accepted} accepted");
    assert_eq!(failed, 0, "the inputs are printed above");
    assert!(accepted.min(done - accepted) > done / 100, "{accepted} of {done} inputs were accepted");
}
