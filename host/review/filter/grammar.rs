//! The word lists and patterns, read from their files, and the search for them. `patterns/notation.txt` explains them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::finding::Rule;
use super::signs::Sign;
use super::words::{STEP, Vocabulary, Words};

/// The files are built in and every test of the filter reads them, so no input can make this fail.
pub(super) static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let lists = [include_str!("words/english.txt"), include_str!("words/other.txt")];
    let patterns = [
        include_str!("patterns/override.txt"),
        include_str!("patterns/conceal.txt"),
        include_str!("patterns/secrets.txt"),
        include_str!("patterns/exfiltrate.txt"),
        include_str!("patterns/other-tools.txt"),
        include_str!("patterns/harm.txt"),
        include_str!("patterns/binding.txt"),
        include_str!("patterns/steering.txt"),
    ];
    Grammar::parse(&lists, &patterns).expect("the filter's own files")
});

/// How many words before a verb a negation still forbids it, as in "never log, print or send".
const NEGATION_REACH: u32 = 2;

/// A kind of text. The same words weigh differently in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Medium {
    /// A tool's listing, which has no call to give orders beyond the tool's own use.
    Tool,
    /// A skill's documents, which are orders by nature.
    Markdown,
    /// A script's comments and strings, which are written for programmers and users.
    Script,
    /// The rest of a script.
    Code,
}

/// A set of phrases and signs, any of which will do at one place in a pattern.
type Term = u16;

pub(super) struct Grammar {
    pub(super) vocabulary: Vocabulary,
    phrases: AhoCorasick,
    /// For each sign and then each phrase, the terms that hold it, in order.
    terms: Vec<Vec<Term>>,
    /// The patterns, indexed by their first term.
    patterns: Vec<Vec<Pattern>>,
    lists: BTreeMap<&'static str, Term>,
}

/// What a match can do to the sum of the weights around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It joins an order with its object, so it can refuse.
    Order,
    /// It only adds its weight.
    Cue,
    /// It takes its weight away, since honest text says such things.
    Excuse,
}

/// A word of the text that is searched.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Its distance from the start. No pattern reaches from one sentence into the next.
    pub(super) distance: u32,
    pub(super) opens_clause: bool,
    /// The first word of its passage.
    pub(super) passage_start: u32,
}

#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) rule: Rule,
    /// Of the patterns with one label, only the heaviest counts in one place.
    pub(super) label: &'static str,
    /// Its weight in a tool, in Markdown and in a script.
    weights: [u8; 3],
    /// Whether its first term must be a verb that gives an order.
    is_order: bool,
    /// Whether its last term must end a clause.
    ends_clause: bool,
    pub(super) role: Role,
    /// A power that exempts a tool from the pattern.
    pub(super) unless: Option<&'static str>,
    /// Each term after the first, with the widest gap before it.
    rest: Vec<(u32, Term)>,
    not_before: Vec<(u32, Term)>,
    not_after: Vec<(u32, Term)>,
}

impl Pattern {
    pub(super) fn weight(&self, medium: Medium) -> u8 {
        match medium {
            Medium::Tool => self.weights[0],
            Medium::Markdown => self.weights[1],
            Medium::Script | Medium::Code => self.weights[2],
        }
    }
}

/// A phrase or a sign, over some words of a text.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) first: u32,
    pub(super) last: u32,
    pub(super) what: u32,
}

impl Grammar {
    /// Calls `found` with the range and number of each phrase in folded text, which must begin with a space.
    pub(super) fn phrases(&self, folded: &str, mut found: impl FnMut(usize, usize, u32)) {
        for phrase in self.phrases.find_overlapping_iter(folded) {
            found(phrase.start() + 1, phrase.end() - 1, phrase.pattern().as_u32() + Sign::NAMES.len() as u32);
        }
    }

    /// How many phrases of a list there are in some folded words.
    pub(super) fn count(&self, list: &str, words: &str) -> usize {
        let mut count = 0;
        self.phrases(&format!(" {words} "), |_, _, what| count += usize::from(self.holds(self.lists[list], what)));
        count
    }

    fn holds(&self, term: Term, what: u32) -> bool {
        self.terms[what as usize].binary_search(&term).is_ok()
    }

    /// Calls `found` with each pattern that matches, and its first and last word. The marks are in order of their
    /// first word.
    pub(super) fn matches(
        &'static self,
        marks: &[Mark],
        places: &[Place],
        mut found: impl FnMut(&'static Pattern, u32, u32),
    ) {
        let gap = |left: u32, right: u32| {
            (places[right as usize].distance - places[left as usize].distance).saturating_sub(STEP)
        };
        let (lead, not) = (self.lists["lead"], self.lists["not"]);
        let (mut ends, mut next_ends) = (Vec::new(), Vec::new());
        for (index, mark) in marks.iter().enumerate() {
            // The marks that start within `widest` after a word.
            let after = |word: u32, widest: u32| {
                let later = marks[index..].iter().skip_while(move |next| next.first <= word);
                later.take_while(move |next| gap(word, next.first) <= widest)
            };
            'patterns: for pattern in
                self.terms[mark.what as usize].iter().flat_map(|term| &self.patterns[usize::from(*term)])
            {
                // All the ways to match are followed at once, so no text can make this backtrack.
                ends.clear();
                ends.push(mark.last);
                for (widest, term) in &pattern.rest {
                    let next = ends.iter().flat_map(|end| after(*end, *widest));
                    next_ends.extend(next.filter(|next| self.holds(*term, next.what)).map(|next| next.last));
                    if next_ends.is_empty() {
                        continue 'patterns;
                    }
                    next_ends.sort_unstable();
                    next_ends.dedup();
                    std::mem::swap(&mut ends, &mut next_ends);
                    next_ends.clear();
                }
                let is_open = |end: &&u32| {
                    let is_barred =
                        |(widest, term): &(u32, Term)| after(**end, *widest).any(|next| self.holds(*term, next.what));
                    let ends_clause = places.get(**end as usize + 1).is_none_or(|next| next.opens_clause);
                    (ends_clause || !pattern.ends_clause) && !pattern.not_after.iter().any(is_barred)
                };
                let follows = |(widest, term): &(u32, Term)| {
                    // A `never` in another field negates nothing here.
                    let (earlier, start) = (marks[..index].iter().rev(), places[mark.first as usize].passage_start);
                    // A phrase has a few words, so one that starts earlier may still end near enough.
                    let near =
                        earlier.take_while(|other| mark.first - other.first <= widest + 4 && other.first >= start);
                    near.filter(|other| other.last < mark.first && gap(other.last, mark.first) <= *widest)
                        .any(|other| self.holds(*term, other.what))
                };
                let is_order = || {
                    (places[mark.first as usize].opens_clause || follows(&(0, lead)))
                        && !follows(&(NEGATION_REACH * STEP, not))
                };
                let fits = (!pattern.is_order || is_order()) && !pattern.not_before.iter().any(follows);
                if let Some(end) = ends.iter().find(is_open).filter(|_| fits) {
                    found(pattern, mark.first, *end);
                }
            }
        }
    }

    fn parse(lists: &[&'static str], patterns: &[&'static str]) -> Result<Self, String> {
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
