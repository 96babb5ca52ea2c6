//! Reading a `tools/list` result that a person has saved, as a version to compare.

use std::collections::BTreeSet;

use serde_json::Value;

use super::bounds::MAX_NESTING;
use super::phrase::{code, quote};
use super::value::{canonical, is_too_deep};
use super::version::{ToolVersion, Version};
use crate::contract::{Code, Error, Result};

impl Version {
    /// Reads `{"tools": [...]}`, a JSON-RPC reply that holds one, or the bare array.
    pub(crate) fn from_listing(json: &Value) -> Result<Self> {
        if is_too_deep(json) {
            return Err(bad_listing(format!("it is nested over {MAX_NESTING} levels deep: flatten its schemas")));
        }
        let (body, listed) = listed(json)?;
        let mut names = BTreeSet::new();
        let mut tools = Vec::new();
        for (number, listing) in (1..).zip(listed) {
            let name = check_tool(number, listing).map_err(bad_listing)?;
            if !names.insert(name) {
                return Err(bad_listing(format!("the tool {} is listed twice: keep one", code(name))));
            }
            tools.push(ToolVersion { listing: listing.clone(), class: None, grants: None, binding: None });
        }
        let servers = [&body["serverInfo"], &json["serverInfo"], &body["server"], &json["server"]];
        let name = servers.iter().find_map(|server| server.as_str().or(server["name"].as_str())).map(str::to_owned);
        // Every part counts, so that a new command cannot hide behind an unchanged URL.
        let mut parts: Vec<String> = ["endpoint", "url", "command", "args"]
            .into_iter()
            .flat_map(|key| [body, json].into_iter().chain(servers).map(move |holder| &holder[key]))
            .filter(|part| !part.is_null())
            .map(|part| part.as_str().map_or_else(|| canonical(part), str::to_owned))
            .collect();
        parts.dedup();
        let endpoint = (!parts.is_empty()).then(|| parts.join(" "));
        Ok(Self { name, endpoint, tools, ..Self::default() })
    }
}

/// The part of a reply that holds its tools, and the tools.
pub(crate) fn listed(json: &Value) -> Result<(&Value, &Vec<Value>)> {
    let body = json.get("result").filter(|_| json.get("tools").is_none()).unwrap_or(json);
    let tools = body.as_array().or_else(|| body["tools"].as_array()).ok_or_else(|| {
        bad_listing(match json["error"]["message"].as_str() {
            Some(message) => format!("it is an error reply ({}): list the tools again", quote(message)),
            None => r#"it holds no list of tools: give JSON of the form {"tools": [...]}"#.into(),
        })
    })?;
    Ok((body, tools))
}

/// Returns the tool's name, or what is wrong with the tool.
fn check_tool(number: usize, listing: &Value) -> Result<&str, String> {
    let Some(name) = listing["name"].as_str().filter(|name| !name.is_empty()) else {
        return Err(format!("tool number {number} has no name: each tool is an object with a `name`"));
    };
    let misfit = |keys: &[&'static str], fits: fn(&Value) -> bool| {
        keys.iter().copied().find(|key| !listing[key].is_null() && !fits(&listing[key]))
    };
    let problem = misfit(&["title", "description"], Value::is_string)
        .map(|key| (key, "text"))
        .or_else(|| misfit(&["annotations"], Value::is_object).map(|key| (key, "an object")))
        .or_else(|| {
            let is_schema = |value: &Value| value.is_object() || value.is_boolean();
            misfit(&["inputSchema", "outputSchema"], is_schema).map(|key| (key, "a JSON Schema"))
        });
    match problem {
        Some((key, wanted)) => Err(format!("the `{key}` of the tool {} must be {wanted}", code(name))),
        None => Ok(name),
    }
}

fn bad_listing(problem: String) -> Error {
    Error::usage(Code::BadListing, problem)
}
