//! Reads the schemas that apply at one place into a union of shapes, following `$ref` and `allOf` without recursion.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::document::{Document, address};
use super::form::{Form, Overlap};
use super::keyword::{self, Kind, Role, Types};
use super::shape::{self, Condition, Constraints, Note, Notes, Shape, items, members};
use crate::contract::json;
use crate::contract::limits::MAX_NAME_CHARS;
use crate::review::diff::bounds::{Bounded, Budget};
use crate::review::diff::value::canonical;

/// The work of making or comparing a shape that holds nothing.
const SHAPE_STEPS: usize = 16;

/// All that a schema says at one place: a value passes if it fits any of the shapes.
pub(super) struct Node<'a> {
    /// Equal for two places of one document where the same schemas apply.
    pub(super) id: usize,
    pub(super) notes: Notes<'a>,
    pub(super) shapes: Vec<Rc<Shape<'a>>>,
    pub(super) weight: usize,
}

impl Node<'_> {
    pub(super) fn admits_nothing(&self) -> bool {
        self.shapes.is_empty()
    }

    pub(super) fn admits_anything(&self) -> bool {
        self.shapes.iter().any(|shape| {
            let is_unlisted = shape.types == Types::default() && shape.values.is_none() && shape.exclusive.is_empty();
            is_unlisted && Kind::ALL.iter().all(|kind| shape.is_bare(*kind))
        })
    }
}

/// One schema's own keywords, sorted by role once, however many places it applies to.
struct Part<'a> {
    address: usize,
    is_false: bool,
    constraints: Constraints<'a>,
    notes: Vec<(&'a str, Note<'a>)>,
    /// What its `$ref`, `allOf`, `anyOf` and `oneOf` bring in.
    brings: Vec<&'a Value>,
    weight: usize,
}

/// The schemas that apply to a value, with the unions among them not yet resolved.
#[derive(Clone, Default)]
struct Conjunction<'a> {
    parts: Vec<Rc<Part<'a>>>,
    unions: Vec<&'a Value>,
}

type Cache<K, V> = RefCell<HashMap<K, V>>;

/// Reads one document, each place once, and charges the budget for it.
pub(super) struct Reader<'a> {
    pub(super) document: &'a Document<'a>,
    pub(super) budget: &'a Budget,
    /// Like [`Document::doubt`], for an obstacle to proof that shows only once schemas are merged.
    pub(super) doubt: Cell<Option<&'static str>>,
    parts: Cache<usize, Rc<Part<'a>>>,
    nodes: Cache<Vec<usize>, Rc<Node<'a>>>,
    pub(super) forms: Cache<(usize, Kind), Rc<[Form<'a>]>>,
    pub(super) overlaps: Cache<(usize, Kind, Vec<&'a str>), Overlap<'a>>,
    pub(super) fingerprints: Cache<(usize, usize), u64>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(document: &'a Document<'a>, budget: &'a Budget) -> Self {
        Self {
            document,
            budget,
            doubt: Cell::new(document.doubt),
            parts: Cache::default(),
            nodes: Cache::default(),
            forms: Cache::default(),
            overlaps: Cache::default(),
            fingerprints: Cache::default(),
        }
    }

    pub(super) fn node(&self, view: &[&'a Value]) -> Bounded<Rc<Node<'a>>> {
        let common = self.gather(Conjunction::default(), view)?;
        let key = common.parts.iter().map(|part| part.address).chain(common.unions.iter().copied().map(address));
        let key: Vec<usize> = key.collect();
        if let Some(node) = self.nodes.borrow().get(&key) {
            return Ok(Rc::clone(node));
        }
        let own_weight = common.parts.iter().map(|part| part.weight).sum();
        self.budget.spend(own_weight)?;
        let notes = notes(&common.parts);
        let shapes = self.distribute(common)?;
        let weight = own_weight + shapes.iter().map(|shape| shape.weight).sum::<usize>();
        let node = Rc::new(Node { id: self.nodes.borrow().len(), notes, shapes, weight });
        self.nodes.borrow_mut().insert(key, Rc::clone(&node));
        Ok(node)
    }

    /// Adds schemas to a conjunction, with all that they bring in.
    fn gather(&self, mut all: Conjunction<'a>, view: &[&'a Value]) -> Bounded<Conjunction<'a>> {
        self.budget.spend(1 + view.len() + all.parts.len() + all.unions.len())?;
        let mut seen: HashSet<usize> = all.parts.iter().map(|part| part.address).collect();
        let mut pending: Vec<&Value> = view.iter().rev().copied().collect();
        while let Some(schema) = pending.pop() {
            if !seen.insert(address(schema)) {
                continue;
            }
            if schema.is_array() {
                all.unions.push(schema);
                continue;
            }
            let part = self.part(schema)?;
            self.budget.spend(1 + part.brings.len())?;
            pending.extend(part.brings.iter().rev());
            if part.is_false || !part.constraints.is_empty() || !part.notes.is_empty() {
                all.parts.push(part);
            }
        }
        Ok(all)
    }

    fn part(&self, schema: &'a Value) -> Bounded<Rc<Part<'a>>> {
        if let Some(part) = self.parts.borrow().get(&address(schema)) {
            return Ok(Rc::clone(part));
        }
        let (mut constraints, mut notes, mut brings, mut bytes) = (Constraints::new(), vec![], vec![], 0);
        for (keyword, value, role) in self.document.members(schema) {
            match (role, keyword) {
                (Role::Scaffold, _) => continue,
                (Role::Combinator, "$ref") => brings.extend(self.document.target(schema)),
                (Role::Combinator, "allOf") => brings.extend(items(value)),
                (Role::Combinator, _) => brings.push(value),
                (Role::Constraint, _) => {
                    brings.extend((keyword == "oneOf").then_some(value));
                    constraints.insert(keyword, value);
                    bytes += own_bytes(keyword, value);
                }
                (Role::Note | Role::Unknown, _) => {
                    let value = if keyword == "discriminator" { discriminator(self.document, value) } else { value };
                    let note = Note { value, canonical: canonical(value), is_understood: role == Role::Note };
                    bytes += keyword.len() + note.canonical.len();
                    notes.push((keyword, note));
                }
            }
        }
        let weight = Budget::steps_for(bytes) + constraints.len() + notes.len();
        self.budget.spend(weight)?;
        let part =
            Rc::new(Part { address: address(schema), is_false: schema == false, constraints, notes, brings, weight });
        self.parts.borrow_mut().insert(part.address, Rc::clone(&part));
        Ok(part)
    }

    /// Makes a shape of each branch of the first union, and so on within the branch. A further union stays a rule, so
    /// that unions never multiply. A union beside `properties` stays one too, as it adds conditions to one object.
    fn distribute(&self, common: Conjunction<'a>) -> Bounded<Vec<Rc<Shape<'a>>>> {
        let shared = common.parts.len();
        let mut shapes = Vec::new();
        let mut pending = vec![(common, 0)];
        while let Some((mut all, kept)) = pending.pop() {
            if all.parts.iter().any(|part| part.is_false) {
                continue;
            }
            if all.unions.len() == kept || all.parts.iter().any(|part| part.constraints.contains_key("properties")) {
                shapes.push(Rc::new(self.shape(&all, shared)?));
                continue;
            }
            let union = all.unions.remove(kept);
            for branch in items(union).iter().rev() {
                pending.push((self.gather(all.clone(), &[branch])?, all.unions.len()));
            }
        }
        Ok(shapes)
    }

    fn shape(&self, all: &Conjunction<'a>, shared: usize) -> Bounded<Shape<'a>> {
        let weight = SHAPE_STEPS + all.unions.len() + all.parts.iter().map(|part| part.weight).sum::<usize>();
        self.budget.spend(weight)?;
        let mut shape = Shape { weight, notes: notes(&all.parts[shared..]), ..Shape::default() };
        for part in &all.parts {
            shape.constrain(&part.constraints, self.budget)?;
        }
        for union in &all.unions {
            shape.add_rule(Condition::AnyOf, vec![("anyOf", vec![union])]);
        }
        if shape::patterns_are_entangled(all.parts.iter().map(|part| &part.constraints)) {
            self.doubt.set(Some("spreads `patternProperties` and `additionalProperties` over several schemas"));
        }
        Ok(shape)
    }
}

/// The size of a constraint, leaving out the schemas within it.
fn own_bytes(keyword: &str, value: &Value) -> usize {
    const ENTRY_BYTES: usize = 16;
    match keyword::subschemas(keyword, value) {
        // Each branch is weighed as its own shape.
        _ if keyword == "oneOf" => 0,
        Some(children) if keyword != "dependencies" => {
            children.len() * ENTRY_BYTES + members(value).map(|(name, _)| name.len()).sum::<usize>()
        }
        // A name counts once for each name that it needs.
        _ => members(value)
            .fold(json::size(value) as usize + items(value).len() * ENTRY_BYTES, |bytes, (name, needs)| {
                bytes.saturating_add((name.len() + ENTRY_BYTES).saturating_mul(items(needs).len()))
            }),
    }
}

fn notes<'a>(parts: &[Rc<Part<'a>>]) -> Notes<'a> {
    let mut notes = Notes::new();
    for (keyword, note) in parts.iter().flat_map(|part| &part.notes) {
        let all = notes.entry(keyword).or_default();
        if all.last().is_none_or(|last| last.canonical != note.canonical) {
            all.push(note.clone());
        }
    }
    notes
}

/// OpenAPI's `discriminator` names definitions. Where its mapping only repeats the tags that they declare, the name of
/// the tag is all that it says, and renaming a definition does not change it.
pub(super) fn discriminator<'a>(document: &Document<'a>, value: &'a Value) -> &'a Value {
    const MAX_TAGS: usize = 64;
    let Some(name) = value["propertyName"].as_str().filter(|name| name.len() <= MAX_NAME_CHARS) else { return value };
    let repeats_tag = |(tag, reference): (&str, &Value)| {
        let target = reference.as_str().and_then(|reference| document.resolve(reference));
        let declared = target.map_or(&Value::Null, |target| &target["properties"][name]);
        declared["const"] == tag || items(&declared["enum"]).iter().take(MAX_TAGS).any(|allowed| allowed == tag)
    };
    let is_redundant = members(value).all(|(key, member)| {
        key == "propertyName" || (key == "mapping" && member.is_object() && members(member).all(repeats_tag))
    });
    if is_redundant { &value["propertyName"] } else { value }
}
