//! A rendered listing, in the shapes that model providers take. It adds no author's text to what the listing holds.

mod strict;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use super::quote_json;
use crate::contract::{nulls, schema};

/// OpenAI and Anthropic fail a whole request for one tool with any of these at the root of its schema.
const NOT_AT_ROOT: [&str; 5] = ["anyOf", "oneOf", "allOf", "enum", "not"];
const NOTE_MARKER: &str = "More of its schema (untrusted): ";

/// The form in which a model provider's API takes a tool. See [`Tool::to_shape`](crate::Tool::to_shape).
///
/// In a strict shape every parameter is required, and the model sends null for one that it would leave out.
/// [`Host::call`](crate::Host::call) takes those arguments as they are. A tool whose schema strict mode cannot express
/// goes out as in the plain shape, with `"strict": false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Chat Completions API, which many other providers also speak.
    OpenAiChat,
    /// OpenAI's Chat Completions API, in strict mode.
    OpenAiChatStrict,
    /// OpenAI's Responses API.
    OpenAiResponses,
    /// OpenAI's Responses API, in strict mode.
    OpenAiResponsesStrict,
}

impl Shape {
    /// Converts a listing. `null_is_absent` says that the tool treats a null member as one that is left out.
    pub(crate) fn of(self, listing: &Value, null_is_absent: bool) -> Value {
        let (name, input) = (&listing["name"], &listing["inputSchema"]);
        let description = listing["description"].as_str().unwrap_or_default();
        let wants_strict = matches!(self, Self::OpenAiChatStrict | Self::OpenAiResponsesStrict);
        let strict = wants_strict.then(|| strict::of(input, null_is_absent)).flatten();
        let (is_strict, schema) = (strict.is_some(), strict.unwrap_or_else(|| plain(input)));
        // `strict` is always stated, since without it the Responses API makes a schema strict in a way of its own.
        match self {
            Self::Anthropic => json!({"name": name, "description": description, "input_schema": schema}),
            Self::OpenAiChat | Self::OpenAiChatStrict => json!({
                "type": "function",
                "function": {"name": name, "description": description, "parameters": schema, "strict": is_strict},
            }),
            Self::OpenAiResponses | Self::OpenAiResponsesStrict => json!({
                "type": "function", "name": name, "description": description, "parameters": schema, "strict": is_strict,
            }),
        }
    }
}

/// The schema as it is listed, but for what a provider would refuse.
fn plain(input: &Value) -> Value {
    let mut root = input.as_object().cloned().unwrap_or_default();
    let moved = NOT_AT_ROOT.iter().filter_map(|keyword| root.shift_remove_entry(*keyword)).collect();
    let mut properties = Map::new();
    for (name, property) in nulls::alternatives(input, [input]).into_iter().flat_map(schema::properties) {
        let known = properties.entry(name).or_insert_with(|| property.clone());
        // Where only the alternatives declare a parameter, and they differ, any of them may be the one that is meant.
        if known != property && input["properties"].get(name).is_none() {
            *known = json!({});
        }
    }
    root.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    let mut root = Value::Object(root);
    add_note(&mut root, moved);
    schema::walk(&mut root, &mut |keywords| {
        if keywords.get("type").is_some_and(|kind| kind == "array") {
            keywords.entry("items").or_insert(json!({}));
        }
    });
    root
}

/// Appends keywords that a provider does not take to the description, since the host still enforces them.
fn add_note(schema: &mut Value, keywords: Map<String, Value>) {
    if keywords.is_empty() {
        return;
    }
    let noted = quote_json(NOTE_MARKER, &keywords.into());
    schema["description"] = match (schema["description"].as_str(), noted.as_str()) {
        (Some(first), Some(noted)) => format!("{first}\n{noted}").into(),
        _ => noted,
    };
}
