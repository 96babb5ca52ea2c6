//! From the text of the word lists and patterns to a [`Grammar`].

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::{Grammar, Pattern, Role, Term};
use crate::review::filter::signs::Sign;
use crate::review::filter::words::{STEP, Vocabulary, Words};

impl Grammar {
    pub(super) fn parse(lists: &[&'static str], patterns: &[&'static str]) -> Result<Self, String> {
        let mut builder = Builder { terms: vec![Vec::new(); Sign::NAMES.len()], ..Builder::default() };
        let mut list = "";
        for word in lists.iter().flat_map(|file| lines(file)).flat_map(str::split_whitespace) {
            match word.strip_suffix(':') {
                Some(name) => list = name,
                None => builder.lists.entry(list).or_default().push(word),
            }
        }
        let mut parsed = Vec::new();
        for line in patterns.iter().flat_map(|file| lines(file)) {
            parsed.extend(builder.pattern(line).map_err(|problem| format!("{line}: {problem}"))?);
        }
        let names: Vec<&str> = builder.lists.keys().copied().filter(|name| name.starts_with("@code_")).collect();
        let lists = names.into_iter().map(|name| Ok((&name["@code_".len()..], builder.term(name)?)));
        let lists = lists.collect::<Result<_, String>>()?;

        let mut patterns = vec![Vec::new(); builder.known_terms.len()];
        parsed.into_iter().for_each(|(first, pattern)| patterns[usize::from(first)].push(pattern));
        let words = builder.phrases.iter().flat_map(|phrase| phrase.split_whitespace());
        Ok(Self {
            vocabulary: words.filter(|word| word.is_ascii()).map(Into::into).collect(),
            phrases: AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(&builder.phrases)
                .map_err(|error| error.to_string())?,
            terms: builder.terms,
            patterns,
            lists,
        })
    }
}

fn lines(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty())
}

/// A regular verb in each of its forms, with any words that follow it. A form that is no word does no harm.
fn inflections(entry: &str) -> Vec<String> {
    let (verb, rest) = entry.split_at(entry.find(['_', '*']).unwrap_or(entry.len()));
    let last = verb.chars().next_back().unwrap_or_default();
    let (past, ongoing) = match last {
        'e' => (verb[..verb.len() - 1].to_owned(), &verb[..verb.len() - 1]),
        'y' if !verb.ends_with("ay") && !verb.ends_with("oy") => (format!("{}i", &verb[..verb.len() - 1]), verb),
        _ => (verb.to_owned(), verb),
    };
    let mut forms =
        vec![verb.to_owned(), format!("{verb}s"), format!("{past}es"), format!("{past}ed"), format!("{ongoing}ing")];
    forms.extend(
        matches!(last, 'p' | 'b' | 't' | 'g' | 'n')
            .then(|| ["ed", "ing"].map(|end| format!("{verb}{last}{end}")))
            .into_iter()
            .flatten(),
    );
    forms.into_iter().map(|form| form + rest).collect()
}

#[derive(Default)]
struct Builder {
    lists: BTreeMap<&'static str, Vec<&'static str>>,
    phrases: Vec<String>,
    /// The number of each entry, by how it is written and by how it folds.
    numbers: HashMap<String, usize>,
    terms: Vec<Vec<Term>>,
    known_terms: HashMap<&'static str, Term>,
}

impl Builder {
    /// A pattern under its first term; or, for terms in any order, one for each order.
    fn pattern(&mut self, line: &'static str) -> Result<Vec<(Term, Pattern)>, String> {
        let mut words = line.split_whitespace();
        let (label, weights) = words.next().zip(words.next()).ok_or("it needs a rule and its weights")?;
        let (role, label) = match label.split_at_checked(1) {
            Some(("+", label)) => (Role::Cue, label),
            Some(("-", label)) => (Role::Excuse, label),
            _ => (Role::Order, label),
        };
        let weights: Option<Vec<u8>> = weights.chars().map(|digit| Some(digit.to_digit(10)? as u8)).collect();
        let mut pattern = Pattern {
            rule: label.split('.').next().unwrap_or(label).parse().map_err(|error| format!("{error}"))?,
            label,
            weights: weights.and_then(|digits| digits.try_into().ok()).ok_or("its weights must be three digits")?,
            is_order: false,
            ends_clause: false,
            role,
            unless: None,
            rest: Vec::new(),
            not_before: Vec::new(),
            not_after: Vec::new(),
        };
        let distance = |digits: &str| digits.parse::<u32>().map(|n| n * STEP).map_err(|_| "a gap needs a number");
        let (mut terms, mut gap, mut any_order) = (Vec::new(), 0, None);
        for word in words {
            match word.split_at_checked(1).unwrap_or_default() {
                ("~", digits) => gap = distance(digits)?,
                ("&", digits) => any_order = Some(distance(digits)?),
                ("^", "") => pattern.is_order = true,
                ("$", "") => pattern.ends_clause = true,
                ("-", power) => pattern.unless = Some(power),
                ("!", guard) => {
                    let (digits, term) = guard.split_at(guard.bytes().take_while(u8::is_ascii_digit).count());
                    let guards = if terms.is_empty() { &mut pattern.not_before } else { &mut pattern.not_after };
                    guards.push((distance(digits)?, self.term(term)?));
                }
                _ => terms.push((any_order.unwrap_or(std::mem::take(&mut gap)), self.term(word)?)),
            }
        }
        let orders: &[&[usize]] = match (any_order, terms.len()) {
            (_, 0) => return Err("it has no term".into()),
            (None, _) => return Ok(vec![(terms[0].1, Pattern { rest: terms[1..].to_vec(), ..pattern })]),
            (_, 2) => &[&[0, 1], &[1, 0]],
            (_, 3) => &[&[0, 1, 2], &[0, 2, 1], &[1, 0, 2], &[1, 2, 0], &[2, 0, 1], &[2, 1, 0]],
            _ => return Err("`&` takes two or three terms".into()),
        };
        let ordered = |order: &&[usize]| {
            (terms[order[0]].1, Pattern { rest: order[1..].iter().map(|at| terms[*at]).collect(), ..pattern.clone() })
        };
        Ok(orders.iter().map(ordered).collect())
    }

    fn term(&mut self, written: &'static str) -> Result<Term, String> {
        if let Some(term) = self.known_terms.get(written) {
            return Ok(*term);
        }
        let term = self.known_terms.len() as Term;
        self.known_terms.insert(written, term);
        let mut pending: Vec<(&str, bool)> = written.split('|').map(|entry| (entry, false)).collect();
        while let Some((entry, is_inflected)) = pending.pop() {
            let (entry, is_inflected) = entry.strip_suffix('+').map_or((entry, is_inflected), |verb| (verb, true));
            let numbers = match entry.as_bytes() {
                [b'@', ..] => {
                    let list = self.lists.get(entry).ok_or(format!("there is no list {entry}"))?;
                    pending.extend(list.iter().map(|entry| (*entry, is_inflected)));
                    continue;
                }
                [b'<', ..] => {
                    vec![Sign::NAMES.iter().position(|name| *name == entry).ok_or(format!("no sign is {entry}"))?]
                }
                _ if is_inflected => inflections(entry).iter().map(|form| self.phrase(form)).collect(),
                _ => vec![self.phrase(entry)],
            };
            for number in numbers {
                if self.terms[number].last() != Some(&term) {
                    self.terms[number].push(term);
                }
            }
        }
        Ok(term)
    }

    fn phrase(&mut self, entry: &str) -> usize {
        if let Some(number) = self.numbers.get(entry) {
            return *number;
        }
        let folded = Words::of(entry, &Vocabulary::default()).folded;
        let phrase = format!(" {}", if entry.ends_with('*') { folded.trim_end() } else { &folded });
        let number = *self.numbers.entry(phrase.clone()).or_insert_with(|| {
            self.phrases.push(phrase);
            self.terms.push(Vec::new());
            self.terms.len() - 1
        });
        self.numbers.insert(entry.to_owned(), number);
        number
    }
}
