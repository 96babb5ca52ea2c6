//! Indexes a schema: its subschemas, where each `$ref` leads, and whatever stands in the way of a proof.

use std::collections::{BTreeMap, HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keyword::{self, DATA, Dialect, IN_PLACE, REFERENCES, Role, Slot, is_definitions, is_schema};
use crate::review::diff::phrase::step;
use crate::review::diff::value::{canonical_with_sets, descendants};

/// Identifies a value within its document. Nothing is ever ordered by it.
pub(super) fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

/// A subschema, as it is written.
pub(super) struct Entry<'a> {
    pub(super) schema: &'a Value,
    /// The parent's index, and the keyword and slot that hold this one.
    pub(super) origin: Option<(usize, &'a str, Slot<'a>)>,
    /// False within a definition that no `$ref` leads to.
    pub(super) is_used: bool,
}

pub(super) struct Document<'a> {
    pub(super) root: &'a Value,
    pub(super) dialect: Dialect,
    pub(super) entries: Vec<Entry<'a>>,
    /// Each reference that leaves the document, with the entry and keyword where it first appears.
    pub(super) external: BTreeMap<&'a str, (usize, &'a str)>,
    /// Something in the schema that the comparison does not model, so that no change to it can be proved harmless.
    pub(super) doubt: Option<&'static str>,
    /// By the address of the schema that holds the `$ref`.
    targets: HashMap<usize, &'a Value>,
    anchors: HashMap<&'a str, &'a Value>,
}

impl<'a> Document<'a> {
    pub(super) fn index(root: &'a Value) -> Self {
        let mut document = Self {
            root,
            dialect: Dialect::named(&root["$schema"]).unwrap_or(Dialect::Draft2020),
            entries: vec![Entry { schema: root, origin: None, is_used: false }],
            external: BTreeMap::new(),
            doubt: None,
            targets: HashMap::new(),
            anchors: HashMap::new(),
        };
        let mut next = 0;
        while let Some(schema) = document.entries.get(next).map(|entry| entry.schema) {
            document.visit(next, schema);
            next += 1;
        }
        let links = document.link();
        document.mark_used(&links);
        if document.loops_in_place(&links) {
            document.doubt = Some("has a `$ref` that leads back to itself");
        }
        document
    }

    fn visit(&mut self, index: usize, schema: &'a Value) {
        let Value::Object(members) = schema else { return };
        for (key, value) in members {
            let children = keyword::subschemas(key, value);
            let role = keyword::role(self.dialect, members, key, value);
            let is_unread = matches!(role, Role::Unknown | Role::Note) && !DATA.contains(&key.as_str());
            if is_unread && references_within(value).next().is_some() {
                self.doubt = Some("has a `$ref` under a keyword that is not understood there");
                if children.is_none() {
                    self.note_external_within(index, key, value);
                }
            }
            let entry = |(slot, schema)| Entry { schema, origin: Some((index, key.as_str(), slot)), is_used: false };
            self.entries.extend(children.into_iter().flatten().map(entry));
            match (key.as_str(), value.as_str()) {
                ("$schema", _) if Dialect::named(value) != Some(self.dialect) => {
                    self.doubt = Some("is in a dialect other than draft 7 or 2020-12, or in two");
                }
                ("$anchor", Some(name)) => self.anchor(name, schema, Dialect::Draft2020),
                ("$id", Some(id)) => match id.strip_prefix('#') {
                    Some(name) => self.anchor(name, schema, Dialect::Draft7),
                    None if index > 0 => self.doubt = Some("has a second document within it, under `$id`"),
                    None => {}
                },
                ("$dynamicRef" | "$recursiveRef" | "$dynamicAnchor", _) => self.doubt = Some("uses dynamic references"),
                ("unevaluatedProperties" | "unevaluatedItems", _) if role == Role::Unknown => {
                    self.doubt = Some("combines `unevaluatedProperties` or `unevaluatedItems` with other schemas");
                }
                _ => {}
            }
            if let Some(target) = value.as_str().filter(|_| REFERENCES.contains(&key.as_str())) {
                self.note_if_external(index, key, target);
            }
        }
    }

    fn anchor(&mut self, name: &'a str, schema: &'a Value, valid_in: Dialect) {
        let is_ignored = self.dialect == Dialect::Draft7 && schema.get("$ref").is_some();
        if self.anchors.insert(name, schema).is_some() || self.dialect != valid_in || is_ignored {
            self.doubt = Some("has an anchor that is repeated, or that its dialect ignores");
        }
    }

    /// The fragment of a reference to this document. Any other URI is taken to leave it, even one that an inner
    /// `$id` claims, since clients differ on whether they would fetch that.
    fn fragment<'r>(&self, reference: &'r str) -> Option<&'r str> {
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let own = self.root["$id"].as_str().map(|id| id.strip_suffix('#').unwrap_or(id));
        (base.is_empty() || (own == Some(base) && base.contains("://"))).then_some(fragment)
    }

    fn note_if_external(&mut self, index: usize, keyword: &'a str, reference: &'a str) {
        if self.fragment(reference).is_none() {
            self.external.entry(reference).or_insert((index, keyword));
        }
    }

    fn note_external_within(&mut self, index: usize, keyword: &'a str, value: &'a Value) {
        references_within(value).for_each(|reference| self.note_if_external(index, keyword, reference));
    }

    pub(super) fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let fragment = percent_decode_str(self.fragment(reference)?).decode_utf8().ok()?;
        let is_pointer = fragment.is_empty() || fragment.starts_with('/');
        if is_pointer { self.root.pointer(&fragment) } else { self.anchors.get(&*fragment).copied() }
    }

    /// Resolves each `$ref`, and returns the entry that each entry refers to.
    fn link(&mut self) -> Vec<Option<usize>> {
        let indexes: HashMap<usize, usize> =
            self.entries.iter().enumerate().map(|(index, entry)| (address(entry.schema), index)).collect();
        let mut links = vec![None; self.entries.len()];
        let mut stray = None;
        for (index, (entry, link)) in self.entries.iter().zip(&mut links).enumerate() {
            let Some(target) = entry.schema["$ref"].as_str().and_then(|reference| self.resolve(reference)) else {
                continue;
            };
            *link = indexes.get(&address(target)).copied().filter(|_| is_schema(target));
            if link.is_some() {
                self.targets.insert(address(entry.schema), target);
            } else {
                stray = Some(index);
            }
        }
        if stray.is_some() {
            self.doubt = Some("has a `$ref` to something that is not one of its schemas");
        }
        // A `$ref` that is not followed here could lead a client into any value, even a default, so search them all.
        if let Some(index) = stray.or(self.doubt.map(|_| 0)) {
            self.note_external_within(index, "$ref", self.root);
        }
        links
    }

    fn mark_used(&mut self, links: &[Option<usize>]) {
        let edges = self.edges(links, |keyword| !is_definitions(keyword));
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut self.entries[index].is_used, true) {
                pending.extend(&edges[index]);
            }
        }
    }

    /// Whether validation could come back to a schema without going into the value. Such a schema has no meaning.
    fn loops_in_place(&self, links: &[Option<usize>]) -> bool {
        let edges = self.edges(links, |keyword| IN_PLACE.contains(&keyword));
        let mut incoming = vec![0_usize; edges.len()];
        edges.iter().flatten().for_each(|to| incoming[*to] += 1);
        let mut free: Vec<usize> = (0..edges.len()).filter(|index| incoming[*index] == 0).collect();
        while let Some(index) = free.pop() {
            for &to in &edges[index] {
                incoming[to] -= 1;
                free.extend((incoming[to] == 0).then_some(to));
            }
        }
        incoming.iter().any(|count| *count > 0)
    }

    /// From each entry to the one that it refers to, and to its children under some keywords.
    fn edges(&self, links: &[Option<usize>], follows: impl Fn(&str) -> bool) -> Vec<Vec<usize>> {
        let mut edges: Vec<Vec<usize>> = links.iter().map(|link| Vec::from_iter(*link)).collect();
        for (index, entry) in self.entries.iter().enumerate() {
            if let Some((parent, ..)) = entry.origin.filter(|(_, keyword, _)| follows(keyword)) {
                edges[parent].push(index);
            }
        }
        edges
    }

    /// The schema that this one's `$ref` leads to.
    pub(super) fn target(&self, schema: &Value) -> Option<&'a Value> {
        self.targets.get(&address(schema)).copied()
    }

    /// Each member of a schema, with its role.
    pub(super) fn members(&self, schema: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value, Role)> {
        schema.as_object().into_iter().flat_map(move |members| {
            members.iter().map(move |(key, value)| {
                let resolves = key == "$ref" && self.target(schema).is_some();
                let role = if resolves { Role::Combinator } else { keyword::role(self.dialect, members, key, value) };
                (key.as_str(), value, role)
            })
        })
    }

    /// The schema as text that does not depend on the order of keys, `required`, `type` or `enum`.
    pub(super) fn canonical(&self) -> String {
        // A `$ref` could point into an `enum` by index, so one that might hold a schema keeps its order.
        let is_flat = |set: &&Value| descendants(set).all(|(member, _)| !is_schema(member));
        let sets = self.entries.iter().flat_map(|entry| ["required", "type", "enum"].map(|key| &entry.schema[key]));
        let sets: HashSet<usize> = sets.filter(is_flat).map(address).collect();
        canonical_with_sets(self.root, &|array| sets.contains(&address(array)))
    }

    /// The JSON pointer to a keyword of an entry.
    pub(super) fn path(&self, mut index: usize, keyword: &str) -> String {
        let mut steps = vec![step(keyword)];
        while let Some((parent, keyword, slot)) = self.entries[index].origin {
            match slot {
                Slot::Only => {}
                Slot::Index(position) => steps.push(format!("/{position}")),
                Slot::Name(name) => steps.push(step(name)),
            }
            steps.push(step(keyword));
            index = parent;
        }
        steps.into_iter().rev().collect()
    }
}

fn references_within(value: &Value) -> impl Iterator<Item = &str> {
    descendants(value).flat_map(|(inner, _)| REFERENCES.iter().filter_map(|key| inner.get(key)?.as_str()))
}
