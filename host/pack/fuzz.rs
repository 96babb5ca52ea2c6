//! Mutated packs, envelopes, manifests and recipes.

use serde_json::{Value, json};

use super::{Manifest, Signed, SigningKey, build, envelope, section};
use crate::contract::{Access, Class, Descriptions, Digest, Error, json, schema, text};
use crate::fuzz::run;
use crate::review::render::{self, Shape};
use crate::review::{diff, filter};

fn key() -> SigningKey {
    SigningKey::from_seed([5; 32])
}

fn manifest(code: &[u8]) -> Value {
    let input = json!({
        "type": "object", "additionalProperties": false, "required": ["path"],
        "properties": {
            "path": {"type": "string", "description": "A note.", "pattern": "^a"},
            "tags": {"type": ["array", "null"], "items": {"anyOf": [{"enum": ["a", 1]}, {"maximum": 3}]}, "default": []},
        },
    });
    let secret = json!({"name": "token", "header": "Authorization", "prefix": "Bearer "});
    let tool = |name: &str, class: &str, access: &str, method: &str| {
        json!({
            "contract": {"name": name, "description": "Finds.", "annotations": {"class": class}, "input_schema": input},
            "grants": {
                "mounts": {"workspace": access}, "env": ["LANG"],
                "http": [{"url": "https://example.com/v1/", "methods": [method], "secret": secret}],
            },
            "export": "run", "paths": {"path": "workspace"},
        })
    };
    let mut tools = [tool("notes_find", "read_only", "read", "GET"), tool("notes_put", "mutating", "write", "POST")];
    tools[0]["contract"]["output_schema"] = json!({"type": "array", "prefixItems": [{"type": "integer"}]});
    tools[1]["command"] = json!({"args": ["-v", {"param": "tags", "option": "-t"}, "--", {"param": "path"}]});
    json!({
        "format": 1, "name": "notes", "version": "1.0.0", "publisher": key().public(), "code": Digest::of(code),
        "tools": tools, "skills": [{"name": "sort", "files": {"SKILL.md": "U29ydC4=", "a/b.md": ""}}],
    })
}

/// The code, the envelope, and the pack of both.
fn signed() -> (Vec<u8>, Vec<u8>, Vec<u8>) {
    let code = wat::parse_str(r#"(component (core module (func)) (@custom "tool" "pen"))"#).unwrap();
    let envelope = envelope::seal(&json::canonical(&manifest(&code)).unwrap(), &key()).unwrap();
    let pack = section::assemble(&code, [], &envelope);
    (code, envelope, pack)
}

/// Nobody but the signer can make other bytes that pass, and each refusal ends in a next step.
fn assert_only_the_original_passes(input: &[u8], original: &[u8]) {
    match Signed::inspect(input) {
        Ok(_) => assert!(input == original, "other bytes pass"),
        Err(refusal) => assert!(input != original && refusal.to_string().contains(". "), "{refusal}"),
    }
}

#[test]
fn a_pack_splits_into_its_own_bytes_and_no_other_passes() {
    let (code, envelope, pack) = signed();
    run(2000, "\0asm|\0\x08\x07toolpen|\x07toolpen|\0\x01\0|\x01\0", &[&pack, &code], |input| {
        assert_only_the_original_passes(input, &pack);
        assert_only_the_original_passes(&section::assemble(input, [], &envelope), &pack);
        let Ok(parts) = section::split(input) else { return false };
        assert!(input.starts_with(parts.code) && input.ends_with(parts.envelope));
        let again = section::assemble(parts.code, parts.parts.clone(), parts.envelope);
        assert!(section::split(&again).is_ok_and(|same| same.code == parts.code && same.envelope == parts.envelope));
        true
    });
}

#[test]
fn an_envelope_opens_only_to_what_was_signed_and_has_one_spelling_in_a_pack() {
    let (code, sealed, pack) = signed();
    let contents = envelope::open(&sealed).unwrap();
    run(
        1500,
        "payload|payloadType|payloadSha256|signatures|keyid|sig|null|=|-|_| comment|\\u0041",
        &[&sealed],
        |input| {
            assert_only_the_original_passes(&section::assemble(&code, [], input), &pack);
            envelope::open(input).map(|opened| assert_eq!(opened, contents)).is_ok()
        },
    );
}

#[test]
fn a_manifest_that_parses_is_canonical_keeps_its_rules_and_can_be_reviewed() {
    let seed = json::canonical(&manifest(b"")).unwrap();
    let first = Manifest::parse(&seed).unwrap().as_version();
    let words = "type|properties|items|prefixItems|anyOf|enum|const|required|default|description|title|pattern|$ref|\
                 object|array|read_only|mutating|write|DELETE|tmp|stdin|flag|returns_content|output_schema|files_read|\
                 http://a@b/|{\"type\":\"null\"}";
    run(600, words, &[seed], |input| {
        // Few edits leave JSON canonical, so one that is refused gets a second try in that form.
        let canonical = || json::canonical(&json::rounded(&serde_json::from_slice(input).ok()?)).ok();
        let parsed =
            |bytes: Vec<u8>| Some((Manifest::parse(&bytes).ok().filter(|parsed| parsed.check().is_ok())?, bytes));
        let Some((manifest, input)) = parsed(input.into()).or_else(|| parsed(canonical()?)) else { return false };
        assert_eq!(json::canonical(&json::parse(&input).unwrap()).unwrap(), input);
        let again = Manifest::parse(&json::canonical(&json!(manifest)).unwrap()).unwrap();
        assert_eq!(Manifest { skills: manifest.skills.clone(), ..again }, manifest);
        for tool in &manifest.tools {
            assert!(tool.contract.name.starts_with(&format!("{}_", manifest.name)));
            let mut methods = tool.grants.http.iter().flat_map(|rule| &rule.methods);
            let only_reads = tool.grants.mounts.values().all(|access| *access == Access::Read)
                && methods.all(|method| method == "GET" || method == "HEAD");
            assert!(only_reads || tool.class() == Class::Mutating);
            for mode in [Descriptions::Quoted, Descriptions::Summary] {
                let listing = render::listing(&tool.contract, &tool.grants, mode);
                assert_eq!(Shape::OpenAiResponsesStrict.of(&listing, true)["name"], *tool.contract.name);
            }
        }
        let version = manifest.as_version();
        assert_eq!(diff::compare(&version, &version).risk(), diff::Risk::None);
        assert!(diff::compare(&first, &version).changes.iter().all(|change| !change.summary.is_empty()));
        let findings = filter::check(&[manifest.as_source(manifest.code, Descriptions::Raw)]);
        assert!(findings.iter().all(|finding| !finding.names().is_empty()));
        true
    });
}

#[test]
fn a_recipe_only_narrows_the_schema_that_its_types_give() {
    let code = wat::parse_str(
        r#"(component (core module $m (memory (export "m") 1) (func (export "f") (param i64 i32 i32 i32 i32 i32 i32))
             (func (export "r") (param i32 i32 i32 i32) (result i32) unreachable))
           (core instance $i (instantiate $m))
           (func (export "run") (param "n" s64) (param "o" (option u8)) (param "s" string) (param "l" (list bool))
             (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "r")))))"#,
    );
    let (code, head) = (code.unwrap(), "name = 'a'\nversion = '1'\n[tools.run]\nclass = 'read_only'\nread = ['w']\n");
    let seed = format!(
        "{head}[tools.run.params]\nn = {{ minimum = -5, default = 0 }}\no = {{ maximum = 9, enum = [1, 9] }}\n\
         s = {{ minLength = 1, pattern = '^a', path_in = 'w' }}\nl = {{ maxItems = 1, default = [true] }}\n"
    );
    let derive = |recipe: &str| {
        let (pack, _) = build::from_texts(recipe, "package a:b;", &code)?.sign(&key(), "a".parse()?)?;
        Ok::<_, Error>(pack.manifest().tools[0].contract.input_schema.clone())
    };
    let whole = derive(head).unwrap();
    let values = json!([null, 0, -1, 9, 256, 0.5, "9007199254740993", "-9007199254740993", "", "a", [], [true], [1]]);
    let words = "minimum|maximum|minLength|maxLength|minItems|maxItems|pattern|enum|default|description|path_in|type|\
                 optional|nan|inf|2024-01-31|300|(|.*";
    run(400, words, &[seed], |input| {
        let Ok(narrowed) = text::decode(input.into()).and_then(|recipe| derive(&recipe)) else { return false };
        for (name, parameter) in schema::properties(&narrowed) {
            let [wide, narrow] = [&whole["properties"][name], parameter].map(|one| schema::validator(one).unwrap());
            assert!(values.as_array().unwrap().iter().all(|value| wide.is_valid(value) || !narrow.is_valid(value)));
            assert!(parameter.get("default").is_none_or(|value| narrow.is_valid(value) && wide.is_valid(value)));
        }
        true
    });
}
