//! A shape: the constraints of several schemas that all apply to one value, merged into one.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::keyword::{self, Kind, Types};
use crate::review::diff::bounds::{Bounded, Budget};
use crate::review::diff::value::{Number, canonical};

/// Schemas that all apply to one value; with none, any value passes. An array among them is a union of its members.
pub(super) type View<'a> = Vec<&'a Value>;

/// The well-formed constraints of one schema, by keyword.
pub(super) type Constraints<'a> = BTreeMap<&'a str, &'a Value>;

/// The keywords that constrain nothing, or nothing known. A keyword has a value from each schema that gives one.
pub(super) type Notes<'a> = BTreeMap<&'a str, Vec<Note<'a>>>;

#[derive(Clone, Debug)]
pub(super) struct Note<'a> {
    pub(super) value: &'a Value,
    pub(super) canonical: String,
    pub(super) is_understood: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum End {
    Lower,
    Upper,
}

/// A limit on a number, or on the size of any other kind of value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bound {
    pub(super) at: Number,
    pub(super) is_exclusive: bool,
}

impl Bound {
    /// `Greater` if this bound lets fewer values through than the other.
    pub(super) fn strictness(self, other: Self, end: End) -> Ordering {
        let order = if end == End::Lower { self.at.order(other.at) } else { other.at.order(self.at) };
        order.then(self.is_exclusive.cmp(&other.is_exclusive))
    }

    /// The inclusive bound that lets the same integers through.
    pub(super) fn on_integers(self, end: End) -> Self {
        let Number::Whole(floor) = self.at.floor() else { return self };
        let at = match (end, self.at.is_whole(), self.is_exclusive) {
            (End::Lower, false, _) | (End::Lower, _, true) => floor + 1,
            (End::Upper, true, true) => floor - 1,
            _ => floor,
        };
        Self { at: Number::Whole(at), is_exclusive: false }
    }
}

/// A condition that cannot be merged with the others, and so is compared with its like in the other version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Condition<'a> {
    /// A union beside declared properties, or beside another union.
    AnyOf,
    Not,
    If,
    /// How many items must match, at least and at most.
    Contains(i128, Option<i128>),
    Pattern(&'a str),
    /// The first member, if present, needs the second.
    Needs(&'a str, &'a str),
    /// The member, if present, brings a schema into force.
    Brings(&'a str),
}

impl Condition<'_> {
    pub(super) fn keyword(&self) -> &'static str {
        match self {
            Self::AnyOf => "anyOf",
            Self::Not => "not",
            Self::If => "if",
            Self::Contains(..) => "contains",
            Self::Pattern(_) => "patternProperties",
            Self::Needs(..) => "dependentRequired",
            Self::Brings(_) => "dependentSchemas",
        }
    }
}

/// A condition's schemas, each under its keyword. Two rules of one condition have the same keywords.
pub(super) type Rule<'a> = Vec<(&'static str, View<'a>)>;

#[derive(Default)]
pub(super) struct Shape<'a> {
    pub(super) types: Types,
    /// The only values that pass, by their canonical text.
    pub(super) values: Option<BTreeMap<String, &'a Value>>,
    pub(super) bounds: BTreeMap<(Kind, End), Bound>,
    pub(super) multiples: Vec<Number>,
    /// `pattern`, `format` and their like, which are equal or else incomparable.
    pub(super) labels: BTreeMap<&'a str, BTreeSet<&'a str>>,
    pub(super) is_unique: bool,
    pub(super) prefix: Vec<View<'a>>,
    /// The items after the prefix.
    pub(super) rest: View<'a>,
    pub(super) required: BTreeSet<&'a str>,
    pub(super) properties: BTreeMap<&'a str, View<'a>>,
    /// The members that neither `properties` nor a pattern names.
    pub(super) others: View<'a>,
    pub(super) keys: View<'a>,
    pub(super) rules: BTreeMap<Condition<'a>, Vec<Rule<'a>>>,
    /// The branches of each `oneOf`, of which at most one may match. "At least one" is handled as for `anyOf`.
    pub(super) exclusive: Vec<&'a Value>,
    /// The notes of the union's branch that this shape came from.
    pub(super) notes: Notes<'a>,
    /// The work of reading through the shape once, in steps.
    pub(super) weight: usize,
}

impl<'a> Shape<'a> {
    /// Adds one schema's constraints.
    pub(super) fn constrain(&mut self, schema: &Constraints<'a>, budget: &Budget) -> Bounded<()> {
        let name_steps: usize = self.properties.keys().map(|name| Budget::steps_for(name.len())).sum();
        budget.spend(name_steps + self.prefix.len() + self.rest.len())?;
        for (&keyword, &value) in schema {
            match keyword {
                "type" => self.types = self.types.and(Types::named(value).unwrap_or_default()),
                "const" => self.restrict(std::slice::from_ref(value)),
                "enum" => self.restrict(items(value)),
                "minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties" => {
                    self.bound(keyword, End::Lower, value);
                }
                "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties" => {
                    self.bound(keyword, End::Upper, value);
                }
                "multipleOf" => self.multiples.extend(Number::of(value)),
                "pattern" | "format" | "contentEncoding" | "contentMediaType" => {
                    self.labels.entry(keyword).or_default().extend(value.as_str());
                }
                "uniqueItems" => self.is_unique |= value == true,
                "required" => self.required.extend(items(value).iter().filter_map(Value::as_str)),
                "propertyNames" => self.keys.push(value),
                "oneOf" => self.exclusive.push(value),
                _ => self.add_rules(schema, keyword, value),
            }
        }
        self.merge_items(schema, budget)?;
        self.merge_properties(schema, budget)
    }

    fn restrict(&mut self, allowed: &'a [Value]) {
        let mut allowed: BTreeMap<String, &Value> = allowed.iter().map(|value| (canonical(value), value)).collect();
        if let Some(earlier) = &self.values {
            allowed.retain(|text, _| earlier.contains_key(text));
        }
        self.values = Some(allowed);
    }

    fn bound(&mut self, keyword: &str, end: End, value: &Value) {
        let (Some(at), &[kind]) = (Number::of(value), keyword::kinds(keyword)) else { return };
        if kind != Kind::Number && end == End::Lower && at == Number::Whole(0) {
            return;
        }
        let bound = Bound { at, is_exclusive: keyword.starts_with("exclusive") };
        let kept = self.bounds.entry((kind, end)).or_insert(bound);
        if bound.strictness(*kept, end).is_gt() {
            *kept = bound;
        }
    }

    pub(super) fn add_rule(&mut self, condition: Condition<'a>, rule: Rule<'a>) {
        self.rules.entry(condition).or_default().push(rule);
    }

    fn add_rules(&mut self, schema: &Constraints<'a>, keyword: &str, value: &'a Value) {
        let part = |keyword: &'static str| (keyword, Vec::from_iter(schema.get(keyword).copied()));
        let count = |keyword| match schema.get(keyword).copied().and_then(Number::of) {
            Some(Number::Whole(count)) => Some(count),
            _ => None,
        };
        match keyword {
            "not" => self.add_rule(Condition::Not, vec![part("not")]),
            "if" => self.add_rule(Condition::If, vec![part("if"), part("then"), part("else")]),
            "contains" => {
                let condition = Condition::Contains(count("minContains").unwrap_or(1), count("maxContains"));
                self.add_rule(condition, vec![part("contains")]);
            }
            "patternProperties" => {
                for (pattern, member) in members(value) {
                    self.add_rule(Condition::Pattern(pattern), vec![("patternProperties", vec![member])]);
                }
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (name, member) in members(value) {
                    for needed in items(member).iter().filter_map(Value::as_str) {
                        self.rules.insert(Condition::Needs(name, needed), vec![vec![]]);
                    }
                    if !member.is_array() {
                        self.add_rule(Condition::Brings(name), vec![("dependentSchemas", vec![member])]);
                    }
                }
            }
            _ => {}
        }
    }

    /// Merges a schema's list items: each position gets its entry there, or else the one for remaining items.
    fn merge_items(&mut self, schema: &Constraints<'a>, budget: &Budget) -> Bounded<()> {
        let given = |keyword| schema.get(keyword).copied();
        let (prefix, rest) = match given("items") {
            Some(Value::Array(tuple)) => (tuple.as_slice(), given("additionalItems")),
            rest => (given("prefixItems").map_or(&[][..], items), rest.or(given("unevaluatedItems"))),
        };
        budget.spend(prefix.len().saturating_mul(self.rest.len()))?;
        self.prefix.resize(self.prefix.len().max(prefix.len()), self.rest.clone());
        for (index, view) in self.prefix.iter_mut().enumerate() {
            view.extend(prefix.get(index).or(rest));
        }
        self.rest.extend(rest);
        Ok(())
    }

    /// Merges a schema's properties. Its `additionalProperties` covers each name that only other schemas declare.
    fn merge_properties(&mut self, schema: &Constraints<'a>, budget: &Budget) -> Bounded<()> {
        let declared = schema.get("properties").copied().unwrap_or(&Value::Null);
        let others = others(schema);
        for (name, _) in members(declared) {
            budget.spend(self.others.len())?;
            self.properties.entry(name).or_insert_with(|| self.others.clone());
        }
        for (name, view) in &mut self.properties {
            view.extend(declared.get(name).or(others));
        }
        self.others.extend(others);
        Ok(())
    }

    pub(super) fn item(&self, index: usize) -> &View<'a> {
        self.prefix.get(index).unwrap_or(&self.rest)
    }

    pub(super) fn labels_of(&self, kind: Kind) -> BTreeMap<&'a str, &BTreeSet<&'a str>> {
        let applies = |keyword: &str| keyword::kinds(keyword).contains(&kind);
        self.labels.iter().filter(|(keyword, _)| applies(keyword)).map(|(keyword, all)| (*keyword, all)).collect()
    }

    pub(super) fn rules_of(&self, kind: Kind) -> BTreeMap<&Condition<'a>, &[Rule<'a>]> {
        let applies = |condition: &Condition<'_>| keyword::kinds(condition.keyword()).contains(&kind);
        let rules = self.rules.iter().filter(|(condition, _)| applies(condition));
        rules.map(|(condition, rules)| (condition, rules.as_slice())).collect()
    }

    /// Whether nothing but `type`, `enum`, `const` and `oneOf` constrains values of this kind.
    pub(super) fn is_bare(&self, kind: Kind) -> bool {
        let is_open = |view: &View<'_>| view.iter().all(|schema| is_trivial(schema));
        let has_no_parts = match kind {
            Kind::Number => self.multiples.is_empty(),
            Kind::List => !self.is_unique && self.prefix.is_empty() && is_open(&self.rest),
            Kind::Object => {
                self.required.is_empty() && self.properties.is_empty() && is_open(&self.others) && is_open(&self.keys)
            }
            _ => true,
        };
        has_no_parts
            && self.bounds.keys().all(|(bounded, _)| *bounded != kind)
            && self.labels_of(kind).is_empty()
            && self.rules_of(kind).is_empty()
    }
}

/// Whether merging would blur which members a pattern exempts from which `additionalProperties`.
pub(super) fn patterns_are_entangled<'s>(schemas: impl Iterator<Item = &'s Constraints<'s>>) -> bool {
    let (mut involved, mut any_patterns, mut any_limit) = (0, false, false);
    for schema in schemas {
        let has_patterns = schema.contains_key("patternProperties");
        let limits_others = others(schema).is_some_and(|others| !is_trivial(others));
        involved += usize::from(has_patterns || limits_others || schema.contains_key("properties"));
        any_patterns |= has_patterns;
        any_limit |= limits_others;
    }
    involved > 1 && any_patterns && any_limit
}

fn others<'a>(schema: &Constraints<'a>) -> Option<&'a Value> {
    schema.get("additionalProperties").or(schema.get("unevaluatedProperties")).copied()
}

fn is_trivial(schema: &Value) -> bool {
    schema == true || schema.as_object().is_some_and(serde_json::Map::is_empty)
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}
