//! Edits that libFuzzer lacks: of an input's tree, if it is JSON or TOML.

use proptest::prelude::Rng as _;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Deserializer, Value, json};

use crate::contract::Digest;

/// What parsers of any kind get wrong.
const AWKWARD: &str = " |\n|\r|\t|\0|\"|'|\\|/|..|`|-1|é|İ|ß|😀|\u{a0}|\u{feff}|\u{202e}|\u{2028}|\u{1b}[2J";

/// Choices that follow from a seed.
pub(crate) struct Dice(TestRng);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, Digest::of(seed.to_le_bytes()).as_bytes()))
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    pub(crate) fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// A target's words, and the awkward ones.
pub(super) fn dictionary(words: &'static str) -> impl Iterator<Item = &'static str> {
    words.split('|').chain(AWKWARD.split('|'))
}

pub(super) struct Mutator {
    dice: Dice,
    words: Vec<&'static str>,
}

impl Mutator {
    pub(super) fn new(seed: u64, words: &'static str) -> Self {
        Self { dice: Dice::new(seed), words: dictionary(words).chain([""]).collect() }
    }

    /// Edits TOML, or one of a series of JSON values. `None` leaves the input to an edit of its bytes: always if it is
    /// neither, and now and then if it is.
    pub(super) fn tree(&mut self, input: &[u8]) -> Option<Vec<u8>> {
        let text = str::from_utf8(input).ok().filter(|text| !text.trim().is_empty() && self.dice.below(4) > 0)?;
        let Ok(mut series) = Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>() else {
            return toml::to_string(&self.json(toml::from_str(text).ok()?)).ok().map(String::into_bytes);
        };
        let chosen = self.dice.below(series.len());
        series[chosen] = self.json(series[chosen].take());
        Some(Vec::from_iter(series.iter().map(Value::to_string)).join("\n").into())
    }

    /// Puts a word in place of a few bytes, or of none.
    pub(super) fn splice(&mut self, input: &[u8]) -> Vec<u8> {
        let (start, word) = (self.dice.below(input.len() + 1), self.word());
        let end = start + self.dice.pick(&[0, word.len(), 8]);
        [&input[..start], word.as_bytes(), input.get(end..).unwrap_or_default()].concat()
    }

    fn word(&mut self) -> &'static str {
        self.dice.pick::<&str>(&self.words)
    }

    fn json(&mut self, mut root: Value) -> Value {
        // Mostly one edit, so that most inputs get past a parser's first check.
        for _ in 0..*self.dice.pick(&[1, 1, 1, 2, 2, 4]) {
            let mut all = Vec::new();
            pointers(&root, String::new(), &mut all);
            let other = root.pointer(self.dice.pick(&all).as_str()).unwrap().clone();
            let fresh = if self.dice.below(3) == 0 { other } else { self.value() };
            let node = root.pointer_mut(self.dice.pick(&all).as_str()).unwrap();
            match (self.dice.below(8), &mut *node) {
                (0..=2, Value::Object(members)) => drop(members.insert(self.word().into(), fresh)),
                (3..=5, Value::Object(members)) if !members.is_empty() => {
                    let key = members.keys().nth(self.dice.below(members.len())).unwrap().clone();
                    let removed = members.shift_remove(&key).filter(|_| self.dice.below(2) == 0);
                    members.extend(removed.map(|value| (self.word().into(), value)));
                }
                (0 | 1, Value::Array(items)) => items.insert(self.dice.below(items.len() + 1), fresh),
                (2 | 3, Value::Array(items)) if !items.is_empty() => {
                    drop(items.swap_remove(self.dice.below(items.len())))
                }
                (4 | 5, Value::Array(items)) if !items.is_empty() => items.push(self.dice.pick(items).clone()),
                (0..=3, Value::String(text)) => *text = String::from_utf8_lossy(&self.splice(text.as_bytes())).into(),
                (0..=2, Value::Number(number)) if number.is_i64() => {
                    *number = number.as_i64().unwrap().saturating_add(*self.dice.pick(&[-1, 1])).into();
                }
                (6, _) => {
                    *node =
                        if self.dice.below(2) == 0 { json!([node.take()]) } else { json!({self.word(): node.take()}) }
                }
                _ => *node = fresh,
            }
        }
        root
    }

    fn value(&mut self) -> Value {
        let edges = [0, 1, -1, 128, 256, 65_536, 1 << 31, 1 << 32, 1 << 53, (1 << 53) + 1, i64::MIN, i64::MAX];
        match self.dice.below(8) {
            0 => self.dice.pick(&[json!(null), json!(true), json!(false), json!([]), json!({})]).clone(),
            1 => json!(self.dice.pick(&edges)),
            2 => json!(self.dice.pick(&[0.5, -0.0, 3.0, 1e-320, 1e19, 1e39, f64::MAX])),
            3 => json!({self.word(): self.value()}),
            4 => json!([self.value()]),
            // A word that is JSON stands for its value.
            _ => {
                let word = self.word();
                serde_json::from_str(word).unwrap_or_else(|_| word.into())
            }
        }
    }
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        pointers(member, format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")), all);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{at}/{index}"), all);
    }
    all.push(at);
}
