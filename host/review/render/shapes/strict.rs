//! Any JSON Schema, in the subset that OpenAI's strict mode takes. `None` means that the subset cannot express it.

use serde_json::{Map, Value, json};

use super::add_note;
use crate::contract::limits::{MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES};
use crate::contract::{json, nulls, schema};

// OpenAI's limits on one schema.
const MAX_LEVELS: usize = 10;
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;
/// The total length of all property names and enum values.
const MAX_CHARACTERS: usize = 120_000;
const LARGE_ENUM_VALUES: usize = 250;
const MAX_LARGE_ENUM_CHARACTERS: usize = 15_000;
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// References are copied in, so a small schema can spell an enormous one.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// Keywords that say which members an object has, in ways that a fixed list of members cannot.
const INEXPRESSIBLE: [&str; 8] =
    ["allOf", "not", "if", "dependencies", "dependentRequired", "dependentSchemas", "patternProperties", "$dynamicRef"];
/// Keywords that tell the model nothing about a value.
const SILENT: [&str; 7] = ["$schema", "$id", "$comment", "$defs", "definitions", "discriminator", "title"];
/// Keywords that describe a value and do not constrain it.
const ANNOTATIONS: [&str; 4] = ["description", "default", "examples", "deprecated"];
const BOUNDS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];

type Keywords = Map<String, Value>;

pub(super) fn of(input: &Value, null_is_absent: bool) -> Option<Value> {
    let mut converter = Converter {
        root: input,
        null_is_absent,
        nodes: 0,
        copied_bytes: 0,
        properties: 0,
        enum_values: 0,
        characters: 0,
    };
    let mut root = converter.inline(input)?;
    // The host refuses an undeclared argument whatever the root says, so closing it loses nothing.
    root.insert("additionalProperties".into(), false.into());
    root.entry("type").or_insert("object".into());
    let strict = converter.convert(root, false, 0)?;
    let fits = converter.properties <= MAX_PROPERTIES
        && converter.enum_values <= MAX_ENUM_VALUES
        && converter.characters <= MAX_CHARACTERS;
    (fits && strict["type"] == "object").then_some(strict)
}

struct Converter<'a> {
    root: &'a Value,
    null_is_absent: bool,
    nodes: usize,
    copied_bytes: u64,
    properties: usize,
    enum_values: usize,
    characters: usize,
}

impl Converter<'_> {
    /// A schema's keywords, with those that it takes by `$ref` or from a lone `allOf`.
    fn inline(&mut self, schema: &Value) -> Option<Keywords> {
        let mut keywords = merge(Keywords::new(), schema)?;
        for _ in 0..MAX_SCHEMA_DEPTH {
            keywords = if let Some(reference) = keywords.shift_remove("$ref") {
                let target = nulls::resolve(self.root, &reference)?;
                self.copy(target)?;
                merge(keywords, target)?
            } else if let Some(all) = keywords.shift_remove("allOf") {
                let [only] = all.as_array()?.as_slice() else { return None };
                merge(keywords, only)?
            } else {
                return Some(keywords);
            };
        }
        None
    }

    fn copy(&mut self, value: &Value) -> Option<()> {
        self.copied_bytes += json::size(value);
        (self.copied_bytes <= MAX_COPIED_BYTES).then_some(())
    }

    /// Converts one schema to the strict subset. `level` counts the objects and arrays around its value.
    fn convert(&mut self, mut keywords: Keywords, is_optional: bool, level: usize) -> Option<Value> {
        let mut noted = take(&mut keywords, &ANNOTATIONS);
        let description = noted.shift_remove("description");
        noted.retain(|_, value| !value.is_null());
        let mut branches = self.branches(keywords, level, 0)?;
        branches.extend(is_optional.then(|| json!({"type": "null"})));
        let mut strict = union(branches)?;
        if let Some(Value::String(description)) = description {
            let rest = strict["description"].as_str().map(|rest| format!("\n{rest}")).unwrap_or_default();
            strict["description"] = (description + &rest).into();
        }
        add_note(&mut strict, noted);
        Some(strict)
    }

    /// One schema for each kind of value that is allowed, each of a single type.
    fn branches(&mut self, mut keywords: Keywords, level: usize, unions: usize) -> Option<Vec<Value>> {
        self.nodes += 1;
        if self.nodes > MAX_SCHEMA_NODES
            || unions > MAX_LEVELS
            || INEXPRESSIBLE.iter().any(|keyword| keywords.contains_key(*keyword))
        {
            return None;
        }
        let Some(choices) = keywords.shift_remove("anyOf").or_else(|| keywords.shift_remove("oneOf")) else {
            if let Some(only) = keywords.shift_remove("const") {
                keywords.insert("enum".into(), json!([only]));
            }
            let schema = Value::Object(keywords);
            return types(&schema)?.into_iter().map(|kind| self.typed(kind, &schema, level)).collect();
        };
        let (shared, mut branches) = (Value::Object(keywords), Vec::new());
        for choice in choices.as_array()? {
            self.copy(&shared)?;
            let choice = merge(self.inline(choice)?, &shared)?;
            branches.extend(self.branches(choice, level, unions + 1)?);
        }
        Some(branches)
    }

    fn typed(&mut self, kind: &str, schema: &Value, level: usize) -> Option<Value> {
        let mut strict = match kind {
            "null" => return Some(json!({"type": "null"})),
            "object" | "array" if level >= MAX_LEVELS || schema.get("enum").is_some() => return None,
            "object" => self.object(schema, level + 1)?,
            "array" => self.array(schema, level + 1)?,
            "string" | "integer" | "number" | "boolean" => json!({"type": kind}),
            _ => return None,
        };
        let mut noted = Keywords::new();
        for (keyword, value) in schema.as_object()? {
            let is_kept = match (keyword.as_str(), kind) {
                ("enum", _) => {
                    strict["enum"] = self.choices(kind, value)?;
                    continue;
                }
                ("description", _) => value.is_string(),
                ("pattern", "string") => value.as_str().is_some_and(is_simple_pattern),
                ("format", "string") => FORMATS.iter().any(|format| value == format),
                (bound, "integer" | "number") if BOUNDS.contains(&bound) => value.is_number(),
                ("minItems" | "maxItems", "array") => value.is_u64(),
                ("minLength" | "maxLength", "string") | ("uniqueItems", "array") => false,
                ("items" | "prefixItems", "array") if keyword == "prefixItems" || value.is_array() => false,
                // Each of these is dealt with already, or is about another of the schema's types.
                ("type" | "properties" | "required" | "additionalProperties" | "items" | "prefixItems", _) => continue,
                ("pattern" | "minLength" | "maxLength" | "minItems" | "maxItems" | "uniqueItems", _) => continue,
                (bound, _) if BOUNDS.contains(&bound) => continue,
                _ => false,
            };
            if is_kept {
                strict[keyword] = value.clone();
            } else {
                noted.insert(keyword.clone(), value.clone());
            }
        }
        add_note(&mut strict, noted);
        Some(strict)
    }

    fn object(&mut self, schema: &Value, level: usize) -> Option<Value> {
        let is_map = match schema.get("additionalProperties") {
            Some(others) => others != false,
            None => schema::properties(schema).next().is_none(),
        };
        let mut required = schema["required"].as_array().into_iter().flatten();
        if is_map || !required.all(|name| name.as_str().is_some_and(|name| schema["properties"].get(name).is_some())) {
            return None;
        }
        let mut properties = Vec::new();
        for (name, property) in schema::properties(schema) {
            self.properties += 1;
            self.characters += name.chars().count();
            let (keywords, is_optional) = (self.inline(property)?, !schema::is_required(schema, name));
            // The model could not leave this member out, and its null might clear a field that it meant to keep.
            let is_absent = self.null_is_absent || keywords.get("default").is_some_and(Value::is_null);
            if is_optional && !is_absent && nulls::is_allowed(self.root, property) {
                return None;
            }
            properties.push((literal(name)?.to_owned(), self.convert(keywords, is_optional, level)?));
        }
        // A model writes members in this order, and must choose a variant's case before its value.
        properties.sort_by_key(|(_, property)| property["enum"].as_array().is_none_or(|choices| choices.len() > 1));
        let properties = Keywords::from_iter(properties);
        let required: Vec<&String> = properties.keys().collect();
        Some(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}))
    }

    /// Converts an array. A tuple becomes an array of any of its members' types, with their order in the description.
    fn array(&mut self, schema: &Value, level: usize) -> Option<Value> {
        let items = match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            Some(members) if schema["maxItems"] == members.len() => json!({"anyOf": members}),
            Some(_) => return None,
            None => schema["items"].clone(),
        };
        let items = self.inline(&items)?;
        Some(json!({"type": "array", "items": self.convert(items, false, level)?}))
    }

    fn choices(&mut self, kind: &str, all: &Value) -> Option<Value> {
        let choices: Vec<&Value> = all.as_array()?.iter().filter(|choice| is_of(kind, choice)).collect();
        let strings = choices.iter().filter_map(|choice| choice.as_str());
        let characters = strings.map(|text| Some(literal(text)?.chars().count())).sum::<Option<usize>>()?;
        self.enum_values += choices.len();
        self.characters += characters;
        (choices.len() <= LARGE_ENUM_VALUES || characters <= MAX_LARGE_ENUM_CHARACTERS).then(|| json!(choices))
    }
}

/// Both sets of keywords, unless they constrain a value in two different ways. The first set's annotations win.
fn merge(mut keywords: Keywords, more: &Value) -> Option<Keywords> {
    for (keyword, value) in more.as_object()?.iter().filter(|(keyword, _)| !SILENT.contains(&keyword.as_str())) {
        let known = keywords.entry(keyword).or_insert_with(|| value.clone());
        if known != value && !ANNOTATIONS.contains(&keyword.as_str()) {
            return None;
        }
    }
    Some(keywords)
}

fn take(keywords: &mut Keywords, names: &[&str]) -> Keywords {
    names.iter().filter_map(|name| keywords.shift_remove_entry(*name)).collect()
}

/// The types that a value can have. Strict mode has no schema for "anything".
fn types(schema: &Value) -> Option<Vec<&str>> {
    let mut types = schema::types(schema);
    if let Some(choices) = schema["enum"].as_array() {
        if types.is_empty() {
            types = vec!["string", "number", "boolean", "null", "object", "array"];
        }
        types.retain(|kind| choices.iter().any(|choice| is_of(kind, choice)));
    } else if types.is_empty() && schema.get("properties").is_some() {
        types.push("object");
    }
    types.sort_by_key(|kind| (*kind == "null", *kind));
    types.dedup();
    Some(types).filter(|types| !types.is_empty())
}

fn is_of(kind: &str, value: &Value) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

fn union(all: Vec<Value>) -> Option<Value> {
    let mut seen = std::collections::HashSet::new();
    let mut branches: Vec<Value> = all.into_iter().filter(|branch| seen.insert(branch.to_string())).collect();
    // The decoder tells objects apart by their first member: by its name, or else by its value.
    let firsts: Vec<_> = branches.iter().filter_map(|branch| schema::properties(branch).next()).collect();
    for (at, (name, first)) in firsts.iter().enumerate() {
        let differs =
            |other: &Value| first["enum"].is_array() && other["enum"].is_array() && first["enum"] != other["enum"];
        if firsts[..at].iter().any(|(other_name, other)| name == other_name && !differs(other)) {
            return None;
        }
    }
    if branches.len() > 1 { Some(json!({"anyOf": branches})) } else { branches.pop() }
}

/// `text`, unless JSON must escape some of it: strict mode refuses such a name or enum value.
fn literal(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')))
}

/// Whether a pattern does without look-around, flags, back-references, boundaries and Unicode classes.
fn is_simple_pattern(pattern: &str) -> bool {
    let after = |mark: &'static str| pattern.split(mark).skip(1);
    after("(?").all(|rest| rest.starts_with(':'))
        && !after("\\").any(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || "bBkpP".contains(c)))
}
