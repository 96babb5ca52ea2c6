//! Mutated listings, which need not hold valid schemas as those of `soundness` do.

use serde_json::{Value, json};

use super::super::Signal;
use super::{Report, Risk, Version, compare, summaries};
use crate::contract::{Digest, json, text};
use crate::fuzz::run;
use crate::review::filter::{self, Source};

const WORDS: &str = "type|properties|required|items|prefixItems|additionalProperties|patternProperties|anyOf|oneOf|\
    allOf|not|if|then|enum|const|default|description|title|minimum|exclusiveMaximum|multipleOf|minLength|pattern|format|\
    nullable|dependencies|$defs|$id|$anchor|$schema|$dynamicRef|$ref|#|#/$defs/tree|#/required/0|#/%ff|#a|b.json|~1|\
    object|array|integer|string|name|annotations|readOnlyHint|{\"$ref\":\"#\"}|{\"$ref\":\"#/$defs/shape\"}";

fn seed() -> Value {
    let case = |name| json!({"properties": {"case": {"const": name}, "size": {"minimum": 0.5}}, "required": ["case"]});
    let input = json!({
        "type": "object", "required": ["path"], "additionalProperties": false,
        "properties": {
            "path": {"type": "string", "description": "Where, such as a/b.txt.", "maxLength": 9},
            "mode": {"enum": ["fast", "slow", null], "default": "fast"},
            "tree": {"allOf": [{"$ref": "#/$defs/tree"}, {"type": ["array", "null"]}]},
        },
        "$defs": {"tree": {"items": {"$ref": "#/$defs/tree"}}, "shape": {"oneOf": [case("a"), case("b")]}},
    });
    let output = json!({"properties": {"hits": {"type": "integer"}}});
    let hints = json!({"readOnlyHint": false});
    json!({"tools": [{"name": "find", "description": "Finds notes.", "inputSchema": input, "outputSchema": output, "annotations": hints}]})
}

fn with_keys_reversed(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().rev().map(|(key, one)| (key, with_keys_reversed(one))).collect(),
        Value::Array(items) => items.iter().map(with_keys_reversed).collect(),
        other => other.clone(),
    }
}

/// A `$ref` that leaves the document is reported even if it was there before.
fn risk(report: &Report) -> Risk {
    let changes = report.changes.iter().filter(|change| !change.signals.contains(&Signal::ExternalRef));
    changes.map(|change| change.risk).max().unwrap_or(Risk::None)
}

#[test]
fn a_listing_equals_itself_in_any_key_order_and_a_change_is_told_in_one_line() {
    run(250, WORDS, &[json!([seed(), seed()]).to_string()], |input| {
        let Ok(pair) = json::parse(input) else { return false };
        let (Ok(old), Ok(new)) = (Version::from_listing(&pair[0]), Version::from_listing(&pair[1])) else {
            return false;
        };
        let same = compare(&new, &Version::from_listing(&with_keys_reversed(&pair[1])).unwrap());
        assert_eq!(risk(&same), Risk::None, "{:?}", summaries(&same));
        let (forth, back) = (compare(&old, &new), compare(&new, &old));
        for summary in summaries(&forth).into_iter().chain(summaries(&back)) {
            assert!(
                !summary.is_empty() && summary.len() < 4000 && !summary.contains(text::is_unprintable),
                "{summary:?}"
            );
        }
        let tools = new.tools.iter().map(|tool| (tool.listing.clone(), None)).collect();
        let findings =
            filter::check(&[Source { name: "", digest: Digest::of(""), tools, skills: &[], lists_skills: false }]);
        assert!(findings.iter().all(|finding| !finding.names().is_empty()));
        true
    });
}
