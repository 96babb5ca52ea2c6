//! Which nulls among a model's arguments mean "left out", under any JSON Schema.

use std::collections::HashSet;

use serde_json::Value;

use crate::contract::schema::{is_required, properties, types};

const COMBINATIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// What a `$ref` points to, if that lies in the same document.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.as_str()?.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8().ok()?)
}

/// `schemas`, and every schema that they reach by `$ref`, `anyOf`, `oneOf` or `allOf`, each once.
pub(crate) fn alternatives<'a>(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<&Value> = schemas.into_iter().collect();
    while let Some(schema) = pending.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            found.push(schema);
            pending.extend(resolve(root, &schema["$ref"]));
            pending.extend(COMBINATIONS.iter().filter_map(|keyword| schema[keyword].as_array()).flatten().rev());
        }
    }
    found
}

/// Removes, at any depth, each null that stands for an optional member which cannot itself be null. A model in a
/// provider's strict mode must send every member, and has no other way to leave one out.
pub(crate) fn omit(input: &Value, arguments: &mut Value) {
    if has_null(arguments) {
        omit_under(input, &alternatives(input, [input]), arguments);
    }
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(members) => members.values().any(has_null),
        other => other.is_null(),
    }
}

fn omit_under<'a>(root: &'a Value, schemas: &[&'a Value], value: &mut Value) {
    match value {
        Value::Array(items) => {
            let tuple = |schema: &'a Value| schema["prefixItems"].as_array().or(schema["items"].as_array());
            for (at, item) in items.iter_mut().enumerate().filter(|(_, item)| has_null(item)) {
                let of_item = |schema: &&'a Value| tuple(schema).and_then(|all| all.get(at)).or(schema.get("items"));
                omit_under(root, &alternatives(root, schemas.iter().filter_map(of_item)), item);
            }
        }
        Value::Object(members) => {
            // Of a variant's cases, only those whose `const` and `enum` members match the value count.
            let is_case = |schema: &&Value| {
                let given = properties(schema).filter_map(|(name, property)| Some((members.get(name)?, property)));
                given.filter(|(given, _)| !given.is_null()).all(|(given, property)| is_listed(property, given))
            };
            let cases: Vec<&Value> = schemas.iter().copied().filter(is_case).collect();
            members.retain(|name, member| {
                if !has_null(member) {
                    return true;
                }
                let declared = alternatives(root, cases.iter().filter_map(|case| case["properties"].get(name)));
                omit_under(root, &declared, member);
                let is_optional = |case: &&Value| case["properties"].get(name).is_some() && !is_required(case, name);
                !member.is_null() || !cases.iter().any(is_optional) || declared.into_iter().any(takes_null)
            });
        }
        _ => {}
    }
}

/// Whether a schema's `const` and `enum`, if it has them, allow a value.
fn is_listed(schema: &Value, value: &Value) -> bool {
    schema.get("const").is_none_or(|only| only == value)
        && schema["enum"].as_array().is_none_or(|all| all.contains(value))
}

pub(crate) fn is_allowed(root: &Value, schema: &Value) -> bool {
    alternatives(root, [schema]).into_iter().any(takes_null)
}

/// Whether a schema's own keywords allow null. False for one that only refers to or combines others.
fn takes_null(schema: &Value) -> bool {
    let leads_on = COMBINATIONS.iter().chain(&["$ref"]).any(|keyword| schema.get(keyword).is_some());
    let types = types(schema);
    (types.contains(&"null") || (types.is_empty() && !leads_on)) && is_listed(schema, &Value::Null)
}
