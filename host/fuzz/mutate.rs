//! Mutations of a seed: of its bytes, and of its tree if it is JSON or TOML.

use serde_json::{Value, json};

use super::Fuzzer;

/// What parsers of any kind get wrong.
const AWKWARD: [&str; 22] = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\"",
    "'",
    "\\",
    "/",
    "..",
    "`",
    "-1",
    "é",
    "İ",
    "ß",
    "😀",
    "\u{a0}",
    "\u{feff}",
    "\u{202e}",
    "\u{2028}",
    "\u{1b}[2J",
];

impl Fuzzer {
    fn word(&mut self) -> &'static str {
        let words = if self.below(4) == 0 { &AWKWARD } else { self.words };
        self.pick::<&str>(words)
    }

    /// Mostly one, so that most inputs get past a parser's first check.
    fn edits(&mut self) -> usize {
        *self.pick(&[1, 1, 1, 2, 2, 4])
    }

    pub(crate) fn bytes(&mut self, seed: &[u8]) -> Vec<u8> {
        let mut bytes = seed.to_vec();
        for _ in 0..self.edits() {
            let start = self.below(bytes.len() + 1);
            let longest = *self.pick(&[2, 8, 64]);
            let end = (start + self.below(longest)).min(bytes.len());
            let new = match self.below(12) {
                0 => Vec::new(),
                1 => bytes[start..end].iter().map(|byte| byte ^ (1 << self.below(8))).collect(),
                2 => vec![*self.pick(&[0, 1, 0x7f, 0x80, 0xff]); end - start],
                3 => bytes[start..end].repeat(*self.pick(&[2, 2, 3, 200])),
                4 => bytes.iter().skip(self.below(bytes.len() + 1)).take(longest).copied().collect(),
                5 => {
                    bytes.truncate(start);
                    continue;
                }
                6 | 7 => self.word().into(),
                _ => [self.word().as_bytes(), &bytes[start..end]].concat(),
            };
            bytes.splice(start..end, new);
        }
        bytes
    }

    pub(crate) fn text(&mut self, seed: &str) -> String {
        String::from_utf8_lossy(&self.bytes(seed.as_bytes())).into_owned()
    }

    pub(crate) fn json(&mut self, seed: &Value) -> Value {
        let mut root = seed.clone();
        for _ in 0..self.edits() {
            let mut all = Vec::new();
            pointers(&root, String::new(), &mut all);
            let other = root.pointer(self.pick(&all).as_str()).unwrap().clone();
            let fresh = if self.below(3) == 0 { other } else { self.value() };
            let node = root.pointer_mut(self.pick(&all).as_str()).unwrap();
            match (self.below(8), &mut *node) {
                (0..=2, Value::Object(members)) => drop(members.insert(self.word().into(), fresh)),
                (3..=5, Value::Object(members)) if !members.is_empty() => {
                    let key = members.keys().nth(self.below(members.len())).unwrap().clone();
                    let removed = members.shift_remove(&key).filter(|_| self.below(2) == 0);
                    members.extend(removed.map(|value| (self.word().into(), value)));
                }
                (0 | 1, Value::Array(items)) => items.insert(self.below(items.len() + 1), fresh),
                (2 | 3, Value::Array(items)) if !items.is_empty() => drop(items.swap_remove(self.below(items.len()))),
                (4 | 5, Value::Array(items)) if !items.is_empty() => items.push(self.pick(items).clone()),
                (0..=3, Value::String(text)) => *text = self.text(text),
                (0..=2, Value::Number(number)) if number.is_i64() => {
                    *number = number.as_i64().unwrap().saturating_add(*self.pick(&[-1, 1])).into();
                }
                (6, _) => {
                    *node = if self.below(2) == 0 { json!([node.take()]) } else { json!({self.word(): node.take()}) }
                }
                _ => *node = fresh,
            }
        }
        root
    }

    /// Its tree is edited where TOML can spell the result, and otherwise its text.
    pub(crate) fn toml(&mut self, seed: &str) -> Vec<u8> {
        let edited = toml::to_string(&self.json(&toml::from_str(seed).unwrap())).ok();
        edited.filter(|_| self.below(3) > 0).map_or_else(|| self.bytes(seed.as_bytes()), String::into_bytes)
    }

    fn value(&mut self) -> Value {
        let edges = [0, 1, -1, 128, 256, 65_536, 1 << 31, 1 << 32, 1 << 53, (1 << 53) + 1, i64::MIN, i64::MAX];
        match self.below(8) {
            0 => self.pick(&[json!(null), json!(true), json!(false), json!([]), json!({})]).clone(),
            1 => json!(self.pick(&edges)),
            2 => json!(self.pick(&[0.5, -0.0, 3.0, 1e-320, 1e19, 1e39, f64::MAX])),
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
