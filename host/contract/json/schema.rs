//! The part of JSON Schema that contracts use, and validation against it.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value};

use crate::contract::limits::{MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES};

/// Keywords whose value is data, not a schema.
const LEAF_KEYWORDS: &[&str] = &[
    "type",
    "description",
    "default",
    "enum",
    "const",
    "required",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "contentEncoding",
    "minItems",
    "maxItems",
    "uniqueItems",
];

// Keywords that hold schemas. A pack uses only a few of them, and a server any.
pub(crate) const ONE_SCHEMA: &[&str] = &[
    "items",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedItems",
    "unevaluatedProperties",
];
pub(crate) const SCHEMA_LISTS: &[&str] = &["prefixItems", "allOf", "anyOf", "oneOf"];
pub(crate) const SCHEMA_MAPS: &[&str] = &["properties", "patternProperties", "dependentSchemas"];

/// Compiles a schema. It can reach no file or network, and its patterns run in linear time.
pub(crate) fn validator(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::draft202012::options().with_pattern_options(PatternOptions::regex());
    options.build(schema).map_err(|error| format!("the schema is not valid: {error}"))
}

/// Checks that a schema is a small tree of known keywords. With no `$ref`, validating cannot loop or explode.
pub(crate) fn check_plain(schema: &Value) -> Result<(), String> {
    let mut pending = vec![(schema, 0)];
    let mut nodes = 0;
    while let Some((schema, depth)) = pending.pop() {
        nodes += 1;
        if nodes > MAX_SCHEMA_NODES || depth > MAX_SCHEMA_DEPTH {
            return Err(too_large());
        }
        for (keyword, value) in schema.as_object().ok_or("a schema must be an object")? {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(members)) => {
                    pending.extend(members.values().map(|member| (member, depth + 1)))
                }
                ("anyOf" | "prefixItems", Value::Array(all)) => pending.extend(all.iter().map(|one| (one, depth + 1))),
                ("items", _) => pending.push((value, depth + 1)),
                ("additionalProperties", Value::Bool(_)) => {}
                (keyword, _) if LEAF_KEYWORDS.contains(&keyword) => {}
                _ => return Err(format!("its schema uses `{keyword}`, which this toolpen does not know")),
            }
        }
    }
    Ok(())
}

pub(crate) fn too_large() -> String {
    format!("its types have over {MAX_SCHEMA_NODES} parts or {MAX_SCHEMA_DEPTH} levels: simplify them")
}

/// Visits a schema that has no `$ref`, and every schema within it.
pub(crate) fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords);
    keywords.iter_mut().flat_map(|(keyword, value)| held(keyword, value)).for_each(|inner| walk(inner, visit));
}

/// The schemas that a keyword's value holds.
pub(crate) fn held<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match value {
        _ if ONE_SCHEMA.contains(&keyword) => vec![value],
        Value::Array(all) if SCHEMA_LISTS.contains(&keyword) => all.iter_mut().collect(),
        Value::Object(members) if SCHEMA_MAPS.contains(&keyword) => members.values_mut().collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(crate) fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

pub(crate) fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    }
}
