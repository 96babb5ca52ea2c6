//! Guesses which alternative of the old version each of the new one continues. No proof rests on the guess.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::form::{Form, Values};
use super::keyword::Kind;
use super::reader::Reader;
use super::shape::Notes;
use crate::review::diff::bounds::Bounded;

/// How many levels a fingerprint covers, which also bounds its recursion.
const FINGERPRINT_LEVELS: usize = 4;

/// Indexes into two lists: those that go together, and those left over on each side.
#[derive(Default)]
pub(super) struct Pairing {
    pub(super) pairs: Vec<(usize, usize)>,
    pub(super) dropped: Vec<usize>,
    pub(super) added: Vec<usize>,
}

impl Pairing {
    fn of_equals(old: &[u64], new: &[u64]) -> Self {
        let mut waiting: HashMap<u64, VecDeque<usize>> = HashMap::new();
        old.iter()
            .enumerate()
            .for_each(|(index, fingerprint)| waiting.entry(*fingerprint).or_default().push_back(index));
        let mut pairing = Self::default();
        for (index, fingerprint) in new.iter().enumerate() {
            match waiting.get_mut(fingerprint).and_then(VecDeque::pop_front) {
                Some(partner) => pairing.pairs.push((partner, index)),
                None => pairing.added.push(index),
            }
        }
        pairing.dropped = waiting.into_values().flatten().collect();
        pairing.dropped.sort_unstable();
        pairing
    }

    /// Pairs equal fingerprints, and then the rest in their order.
    pub(super) fn in_order(old: &[u64], new: &[u64]) -> Self {
        let mut pairing = Self::of_equals(old, new);
        let count = pairing.dropped.len().min(pairing.added.len());
        pairing.pairs.extend(pairing.dropped.drain(..count).zip(pairing.added.drain(..count)));
        pairing
    }

    /// Pairs equal forms, and then the most alike of the rest.
    pub(super) fn of_forms<'a>(old: (&Reader<'a>, &[Form<'a>]), new: (&Reader<'a>, &[Form<'a>])) -> Bounded<Self> {
        if old.1.len() <= 1 && new.1.len() <= 1 {
            return Ok(Self::in_order(&vec![0; old.1.len()], &vec![0; new.1.len()]));
        }
        let profiles = |(reader, forms): (&Reader<'a>, &[Form<'a>])| -> Bounded<Vec<Profile>> {
            forms.iter().map(|form| reader.profile(form)).collect()
        };
        let (before, after) = (profiles(old)?, profiles(new)?);
        let fingerprints = |profiles: &[Profile]| profiles.iter().map(|one| hash(&one.traits)).collect::<Vec<_>>();
        let mut pairing = Self::of_equals(&fingerprints(&before), &fingerprints(&after));
        let mut candidates = Vec::new();
        for &a in &pairing.dropped {
            for &b in &pairing.added {
                old.0.budget.spend(1 + before[a].traits.len() + after[b].traits.len())?;
                candidates.extend(before[a].likeness(&after[b]).map(|likeness| (Reverse(likeness), a, b)));
            }
        }
        candidates.sort_unstable();
        let mut dropped = BTreeSet::from_iter(pairing.dropped);
        let mut added = BTreeSet::from_iter(pairing.added);
        for (_, a, b) in candidates {
            if dropped.contains(&a) && added.remove(&b) {
                dropped.remove(&a);
                pairing.pairs.push((a, b));
            }
        }
        pairing.pairs.sort_unstable_by_key(|(_, b)| *b);
        Ok(Self { pairs: pairing.pairs, dropped: Vec::from_iter(dropped), added: Vec::from_iter(added) })
    }
}

struct Profile {
    kind: Kind,
    traits: BTreeSet<u64>,
    /// Hashes of each member that has a single value, and of that value.
    tags: BTreeMap<u64, u64>,
}

impl Profile {
    /// How alike two forms are, in thousandths. None for objects with different tags, or with nothing in common.
    fn likeness(&self, other: &Self) -> Option<usize> {
        let shared = self.traits.intersection(&other.traits).count();
        let clash = self.tags.iter().any(|(name, value)| other.tags.get(name).is_some_and(|other| other != value));
        let all = self.traits.len() + other.traits.len() - shared;
        (!clash && (shared > 0 || self.kind != Kind::Object)).then(|| 1000 * shared / all.max(1))
    }
}

impl<'a> Reader<'a> {
    fn profile(&self, form: &Form<'a>) -> Bounded<Profile> {
        let single = self.tags(form)?.into_iter().filter(|(_, values)| values.len() == 1);
        let tags = single.map(|(name, values)| (hash(name), hash(values))).collect();
        Ok(Profile { kind: form.kind, traits: self.traits(form, FINGERPRINT_LEVELS)?, tags })
    }

    /// A hash of the first levels of a schema, which does not depend on order or on the use of `$ref`.
    pub(super) fn fingerprint(&self, view: &[&'a Value]) -> Bounded<u64> {
        self.fingerprint_to(view, FINGERPRINT_LEVELS)
    }

    fn fingerprint_to(&self, view: &[&'a Value], levels: usize) -> Bounded<u64> {
        let Some(below) = levels.checked_sub(1).filter(|_| !view.is_empty()) else { return Ok(0) };
        let node = self.node(view)?;
        if let Some(fingerprint) = self.fingerprints.borrow().get(&(node.id, levels)) {
            return Ok(*fingerprint);
        }
        self.budget.spend(node.weight)?;
        let mut parts = BTreeSet::from_iter(note_traits(&node.notes));
        for kind in Kind::ALL {
            for form in self.forms(&node, kind)?.iter() {
                parts.insert(hash((kind, self.traits(form, below)?)));
            }
        }
        let fingerprint = if node.notes.is_empty() && node.admits_anything() { 0 } else { hash(parts) };
        self.fingerprints.borrow_mut().insert((node.id, levels), fingerprint);
        Ok(fingerprint)
    }

    /// A hash of each thing that a form says.
    fn traits(&self, form: &Form<'a>, levels: usize) -> Bounded<BTreeSet<u64>> {
        self.budget.spend(form.weight())?;
        let (shape, kind) = (&form.shape, form.kind);
        let mut traits = BTreeSet::from_iter(note_traits(&shape.notes));
        traits.extend(form.values.iter().flat_map(Values::keys).map(hash));
        traits.extend(form.values.is_some().then(|| hash("listed")));
        traits.extend(form.is_whole.then(|| hash("whole")));
        traits.extend(shape.labels_of(kind).iter().map(hash));
        for ((_, end), bound) in shape.bounds.iter().filter(|((bounded, _), _)| *bounded == kind) {
            traits.extend([hash(end), hash((end, bound.at.to_string(), bound.is_exclusive))]);
        }
        let mut children = Vec::new();
        match kind {
            Kind::Number => traits.extend(shape.multiples.iter().map(|step| hash(("multiple", step.to_string())))),
            Kind::List => {
                traits.extend(shape.is_unique.then(|| hash("unique")));
                children
                    .extend(shape.prefix.iter().chain([&shape.rest]).enumerate().map(|(at, view)| (hash(at), view)));
            }
            Kind::Object => {
                traits.extend(shape.required.iter().map(|name| hash(("required", name))));
                traits.extend(shape.properties.keys().map(|name| hash(("declared", name))));
                children.extend(shape.properties.iter().map(|(name, view)| (hash(name), view)));
                children.extend([(0, &shape.others), (1, &shape.keys)]);
            }
            _ => {}
        }
        for (condition, rules) in shape.rules_of(kind) {
            traits.insert(hash(condition));
            children.extend(rules.iter().flatten().map(|(keyword, view)| (hash((condition, keyword)), view)));
        }
        for (slot, view) in children {
            let fingerprint = self.fingerprint_to(view, levels)?;
            traits.extend((fingerprint != 0).then(|| hash((slot, fingerprint))));
        }
        Ok(traits)
    }
}

fn note_traits(notes: &Notes<'_>) -> impl Iterator<Item = u64> {
    notes.iter().flat_map(|(keyword, all)| all.iter().map(move |note| hash((keyword, &note.canonical))))
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
