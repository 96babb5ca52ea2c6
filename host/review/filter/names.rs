//! Tool names that can pass for another pack's.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::block::{Block, Part};
use super::finding::Rule;
use super::grammar::Role;
use super::hit::{Hit, REFUSE, WARN};
use super::passage::Field;
use crate::contract::limits::MAX_NAME_CHARS;

/// A shorter pack name is one slip away from many honest ones.
const SHORTEST_PREFIX: usize = 4;
/// How many packs with a function of one name are compared.
const NAMESAKES: usize = 32;

struct Name<'a> {
    part: &'a Part<'a>,
    passage: usize,
    /// The pack's name and the function's, with look-alike letters folded.
    prefix: String,
    function: String,
}

pub(super) fn hits(block: &Block) -> Vec<Hit> {
    let names: Vec<Name> = block.tools().filter_map(|part| Name::of(block, part)).collect();
    let mut by_look: HashMap<String, &Name> = HashMap::default();
    let mut by_function: HashMap<&str, Vec<&Name>> = HashMap::default();
    let mut hits = Vec::new();
    let mut report = |earlier: &Name, later: &Name, weight| {
        let excerpts = [earlier, later].map(|name| (name.passage, block.passages[name.passage].all_words()));
        let shown = Some(format!("{} and {}", earlier.part.name, later.part.name));
        let role = if weight < REFUSE { Role::Cue } else { Role::Order };
        hits.push(Hit { shown, role, ..Hit::new(block, Rule::Imitation, weight, excerpts.into()) });
    };
    for name in &names {
        match by_look.entry(format!("{}{}", name.prefix, name.function)) {
            Entry::Vacant(place) => drop(place.insert(name)),
            Entry::Occupied(earlier) => {
                let (earlier, bare) =
                    (earlier.get(), |name: &Name| name.part.name.to_lowercase().replace(['_', '-'], ""));
                let is_forged = bare(earlier) != bare(name);
                if is_forged || earlier.part.family != name.part.family || earlier.part.name == name.part.name {
                    let is_twin = earlier.part.name == name.part.name
                        || earlier.part.family == name.part.family && name.part.name.is_ascii();
                    report(earlier, name, if is_twin { WARN } else { REFUSE });
                }
                continue;
            }
        }
        let namesakes = by_function.entry(&name.function).or_default();
        if let Some(earlier) = namesakes.iter().find(|earlier| earlier.is_near(name)) {
            report(earlier, name, WARN);
        }
        namesakes.extend((namesakes.len() < NAMESAKES).then_some(name));
    }
    // `x_files_read` holds `files_read` whole, whichever came first.
    for name in names.iter().filter(|name| !name.part.family.1.is_empty()) {
        let is_other = |inner: &&&Name| inner.part.family != name.part.family && !inner.part.family.1.is_empty();
        by_look.get(&name.function).filter(is_other).into_iter().for_each(|inner| report(inner, name, WARN));
    }
    hits
}

impl<'a> Name<'a> {
    fn of(block: &'a Block, part: &'a Part) -> Option<Self> {
        let (passage, name) = block.fields(part, &[Field::Name]).next()?;
        let split = name.words.within(&(0..name.text.find(['_', '-', '.'])?)).end;
        let look =
            |words| name.words.span(words).replace(' ', "").replace("rn", "m").replace("vv", "w").replace("ci", "d");
        Some(Self { part, passage, prefix: look(0..split), function: look(split..name.words.list.len()) })
    }

    /// Whether the packs' names are one slip apart, or one is the other with an addition.
    fn is_near(&self, other: &Self) -> bool {
        let (a, b) = (&self.prefix, &other.prefix);
        let is_pack = |name: &Self| {
            !name.part.family.1.is_empty() && (SHORTEST_PREFIX..=MAX_NAME_CHARS).contains(&name.prefix.len())
        };
        is_pack(self) && is_pack(other) && (b.contains(a.as_str()) || strsim::osa_distance(a, b) <= 1)
    }
}
