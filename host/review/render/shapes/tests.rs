//! Shapes of schemas that no pack has, and an upstream server may.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value, json};

use super::{NOT_AT_ROOT, NOTE_MARKER, Shape, strict};
use crate::contract::{nulls, schema};

const STRICT_KEYWORDS: &str = "type description enum anyOf properties required additionalProperties items minItems \
    maxItems pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf";

fn taking(value: Value) -> Value {
    json!({"type": "object", "properties": {"value": value}, "required": ["value"]})
}

fn strict_value(value: Value) -> Value {
    strict::of(&taking(value), false).unwrap()["properties"]["value"].take()
}

#[test]
fn references_are_copied_in_and_what_strict_mode_lacks_is_told() {
    let input = json!({
        "$defs": {"a b": {"type": "string", "title": "Name", "description": "Inner.", "maxLength": 3, "format": "uri"}},
        "properties": {"name": {"allOf": [{"$ref": "#/$defs/a%20b"}], "description": "Outer.", "default": "</x>"}},
    });
    let noted = format!(r#"{NOTE_MARKER}{{"maxLength":3,"format":"uri"}}"#);
    let name = json!({
        "anyOf": [{"type": "string", "description": noted}, {"type": "null"}],
        "description": format!("Outer.\n{NOTE_MARKER}{{\"default\":\"\\u003c/x>\"}}"),
    });
    let closed =
        json!({"type": "object", "properties": {"name": name}, "required": ["name"], "additionalProperties": false});
    assert_eq!(strict::of(&input, false), Some(closed));
    assert_eq!(strict_value(json!({"type": "string", "pattern": "^(?:a|b)\\d$"}))["pattern"], "^(?:a|b)\\d$");
    for pattern in ["^(?!a)", "(a)\\1", "\\p{L}"] {
        assert_eq!(strict_value(json!({"type": "string", "pattern": pattern})).get("pattern"), None);
    }
}

#[test]
fn a_schema_that_strict_mode_cannot_express_goes_out_plain() {
    let text = json!({"type": "string"});
    let many = |count: usize, width: usize| (0..count).map(move |n| format!("{n:0width$}"));
    let members = |count, width| Map::from_iter(many(count, width).map(|name| (name, json!({"type": "boolean"}))));
    let nested = |levels: usize| (0..levels).fold(text.clone(), |inner, _| taking(inner));
    assert!(strict::of(&nested(10), false).is_some());
    for value in [
        json!({}),
        json!(true),
        json!({"type": "object"}),
        json!({"type": "object", "properties": {"a": text}, "additionalProperties": text}),
        json!({"type": "object", "properties": {"a": text}, "required": ["b"]}),
        json!({"type": "array"}),
        json!({"type": "array", "prefixItems": [text]}),
        json!({"type": "string", "not": {"const": "a"}}),
        json!({"allOf": [text, {"minLength": 1}]}),
        json!({"allOf": [text], "type": "integer"}),
        json!({"anyOf": [taking(text.clone()), taking(json!({"type": "integer"}))]}),
        json!({"enum": ["say \"a\""]}),
        json!({"enum": [[1]]}),
        json!({"enum": Vec::from_iter(many(1001, 1))}),
        json!({"enum": Vec::from_iter(many(251, 60))}),
        json!({"properties": members(5000, 1)}),
        json!({"properties": members(121, 1000)}),
        nested(10),
        json!({"$ref": "#"}),
        json!({"$ref": "#/properties/value"}),
        json!({"anyOf": [{"$ref": "#/properties/value"}]}),
        json!({"$ref": "#/nowhere"}),
        json!({"$ref": "other.json"}),
    ] {
        let listing = json!({"name": "a_b", "description": "A.", "inputSchema": taking(value)});
        assert_eq!(Shape::OpenAiChatStrict.of(&listing, false), Shape::OpenAiChat.of(&listing, false));
    }
}

#[test]
fn a_model_is_not_made_to_send_a_null_that_a_server_may_act_on() {
    let mut input = json!({"properties": {"label": {"anyOf": [{"type": "string"}, {"type": "null"}]}}});
    assert!(strict::of(&input, false).is_none() && strict::of(&input, true).is_some());
    input["properties"]["label"]["default"] = Value::Null;
    assert!(strict::of(&input, false).is_some());
}

#[test]
fn references_cannot_blow_a_schema_up() {
    let twice = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]});
    let mut input = taking(json!({"$ref": "#/$defs/0"}));
    input["$defs"] = (0..8).map(twice).chain([json!({"type": "string", "description": "a".repeat(10_000)})]).collect();
    assert_eq!(strict::of(&input, false), None);
}

#[test]
fn alternatives_at_the_root_are_told_and_their_parameters_are_listed() {
    let choices = json!([
        {"properties": {"by": {"const": "id"}, "ids": {"type": "array"}}, "required": ["ids"]},
        {"properties": {"by": {"const": "name"}}},
    ]);
    let listing = json!({"name": "a_b", "inputSchema": {"oneOf": choices}});
    let input = json!({
        "type": "object",
        "properties": {"by": {}, "ids": {"type": "array", "items": {}}},
        "description": format!("{NOTE_MARKER}{}", json!({"oneOf": choices})),
    });
    assert_eq!(Shape::Anthropic.of(&listing, false), json!({"name": "a_b", "description": "", "input_schema": input}));
    assert_eq!(Shape::OpenAiResponsesStrict.of(&listing, false)["parameters"], input);
}

#[test]
fn only_a_null_that_stands_for_an_optional_member_is_omitted() {
    let case = |name: &str, note: Value| json!({"properties": {"kind": {"const": name}, "note": note}});
    let input = json!({
        "$defs": {"step": {"oneOf": [case("add", json!({"type": "string"})), case("set", json!({"type": "null"}))]}},
        "properties": {
            "steps": {"items": {"$ref": "#/$defs/step"}},
            "limit": {"type": "integer"},
            "anything": {},
            "needed": {"type": "string"},
        },
        "required": ["needed"],
    });
    let mut arguments = json!({
        "steps": [{"kind": "add", "note": null}, {"kind": "set", "note": null}, null],
        "limit": null, "anything": null, "needed": null, "undeclared": null,
    });
    nulls::omit(&input, &mut arguments);
    let steps = json!([{"kind": "add"}, {"kind": "set", "note": null}, null]);
    assert_eq!(arguments, json!({"steps": steps, "anything": null, "needed": null, "undeclared": null}));
}

/// A value that fits a strict schema but for its patterns. It is null wherever it may be, from `depth` levels down.
fn sample(strict: &Value, depth: usize, turn: usize) -> Value {
    if let Some(all) = strict["anyOf"].as_array() {
        let (null, others): (Vec<_>, Vec<_>) = all.iter().partition(|branch| branch["type"] == "null");
        return if depth == 0 && !null.is_empty() {
            Value::Null
        } else {
            sample(others[turn % others.len()], depth, turn)
        };
    }
    let inner = |schema| sample(schema, depth.saturating_sub(1), turn);
    match strict["type"].as_str().unwrap() {
        _ if strict["enum"].is_array() => strict["enum"][0].clone(),
        "object" => schema::properties(strict).map(|(name, member)| (name.clone(), inner(member))).collect(),
        "array" => vec![inner(&strict["items"]); strict["minItems"].as_u64().unwrap_or(1).max(1) as usize].into(),
        "integer" | "number" => strict.get("minimum").cloned().unwrap_or(json!(1)),
        "string" => "some text".into(),
        "boolean" => true.into(),
        _ => Value::Null,
    }
}

#[test]
#[ignore = "needs the real tool listings in $TOOLPEN_TEST_DATA/tools, and openai-agents, which .ci/clients installs"]
fn real_tools_take_what_a_model_sends_under_their_strict_schemas() {
    let files = std::fs::read_dir(Path::new(&std::env::var("TOOLPEN_TEST_DATA").unwrap()).join("tools")).unwrap();
    let read = |file: std::fs::DirEntry| serde_json::from_slice::<Value>(&std::fs::read(file.path()).unwrap()).unwrap();
    let tools: Vec<Value> = files.flat_map(|file| read(file.unwrap())["tools"].as_array().unwrap().clone()).collect();
    let (mut stricts, mut calls, mut refused) = (Vec::new(), 0, Vec::new());
    for tool in &tools {
        let plain = &Shape::Anthropic.of(tool, false)["input_schema"];
        assert!(plain["type"] == "object" && NOT_AT_ROOT.iter().all(|keyword| plain.get(keyword).is_none()));
        let input = &tool["inputSchema"];
        let Some(mut strict) = strict::of(input, false) else { continue };
        schema::walk(&mut strict, &mut |keywords| {
            assert!(keywords.keys().all(|keyword| STRICT_KEYWORDS.split(' ').any(|known| known == keyword)), "{tool}");
        });
        if let (Ok(offered), Ok(pinned)) = (jsonschema::validator_for(&strict), jsonschema::validator_for(input)) {
            for mut sent in (1..5)
                .flat_map(|depth| (0..3).map(move |turn| (depth, turn)))
                .map(|(depth, turn)| sample(&strict, depth, turn))
            {
                if !offered.is_valid(&sent) {
                    continue;
                }
                calls += 1;
                nulls::omit(input, &mut sent);
                let is_told = |kind: &_| {
                    use ValidationErrorKind::{Format, MaxLength, MinLength, Pattern};
                    matches!(kind, &MinLength { .. } | &MaxLength { .. } | &Pattern { .. } | &Format { .. })
                };
                let errors = pinned.iter_errors(&sent).filter(|error| !is_told(error.kind()));
                refused.extend(errors.map(|error| format!("{}: {error}", tool["name"])));
            }
        }
        stricts.push(strict);
    }
    println!("{} of {} tools are strict, and took {calls} calls", stricts.len(), tools.len());
    assert_eq!(refused, [""; 0]);
    assert!(stricts.len() * 10 > tools.len() * 8 && calls > stricts.len() * 10);

    let mut file = tempfile::tempfile().unwrap();
    file.write_all(json!(stricts).to_string().as_bytes()).unwrap();
    file.rewind().unwrap();
    let program = "import json, sys; from agents.strict_schema import ensure_strict_json_schema as ensure; \
        json.dump([ensure(schema) for schema in json.load(sys.stdin.buffer)], sys.stdout)";
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/clients/python/bin/python");
    let output = Command::new(python).args(["-c", program]).stdin(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap() == stricts, "openai-agents changed a schema");
}
