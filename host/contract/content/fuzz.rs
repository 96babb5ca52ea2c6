//! Mutated blocks, from a guest and from a server. The export behind a manifest may return anything.

use serde_json::{Value, json};

use super::{ACTIVE_SCHEMES, as_text, from_guest, from_server};
use crate::fuzz::run;

const WORDS: &str = "case|value|type|text|image|audio|link|document|resource|resource_link|blob|uri|data|mime_type|\
                     mimeType|content|structuredContent|image/png|text/plain|file:///a|javascript:a|skill://a/b";

fn only_sound_blocks_come_of(seed: &Value, convert: fn(Value) -> Option<Value>) {
    run(2000, WORDS, &[seed.to_string()], |input| {
        let Some(blocks) = serde_json::from_slice(input).ok().and_then(convert) else { return false };
        for block in blocks.as_array().unwrap() {
            assert!(block["type"] == "text" || as_text(block).starts_with('['));
            let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str()).unwrap_or_default();
            assert!(ACTIVE_SCHEMES.iter().chain(&["file"]).all(|scheme| !uri.starts_with(&format!("{scheme}:"))));
        }
        true
    });
}

#[test]
fn whatever_a_guest_returns_is_sound_blocks_or_an_error() {
    for shapeless in [json!(["text"]), json!([[1]]), json!([1]), json!([null]), json!("text")] {
        assert!(from_guest(shapeless).is_err());
    }
    let seed = json!([
        {"case": "text", "value": "a"},
        {"case": "image", "value": {"data": "AA==", "mime_type": "image/png"}},
        {"case": "link", "value": {"uri": "https://example.com/", "name": "a", "description": null}},
        {"case": "document", "value": {"uri": "file:///workspace/a", "text": "a", "mime_type": "text/plain"}},
    ]);
    only_sound_blocks_come_of(&seed, |returned| from_guest(returned).ok());
}

#[test]
fn whatever_a_server_returns_is_sound_blocks_or_an_error() {
    let content = json!([
        {"type": "text", "text": "a"},
        {"type": "audio", "data": "AA==", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "https://example.com/", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///a", "blob": "AA=="}},
    ]);
    let seed = json!({"content": content, "structuredContent": {"a": 1}});
    only_sound_blocks_come_of(&seed, |result| Some(from_server(&result).ok()?["content"].take()));
}
