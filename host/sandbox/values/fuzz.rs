//! Generated WIT types and mutated values: the schema that `pack` derives must agree with what crosses the boundary.

use std::collections::HashMap;
use std::fs;

use serde_json::{Map, Value, json};
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use super::{Signature, to_json};
use crate::contract::{Contract, json, json_key, schema};
use crate::fuzz::{Dice, run};
use crate::pack::{SigningKey, read_recipe};

const NAMES: [&str; 4] = ["a", "b-c", "HTTP-x2", "value"];
/// Types are drawn by their number. Compiling one costs far more than checking a value, so each is kept.
const TYPES: u64 = 1000;
const SEEDED_TYPES: u64 = 30;

/// Adds a type's definitions to `wat`, and gives its name there with a value of it, as that would come back.
fn draw(dice: &mut Dice, wat: &mut String, depth: usize) -> (String, Value) {
    let plain = json!([
        ["bool", true],
        ["u8", 255],
        ["s8", -128],
        ["u16", 65535],
        ["s16", 32767],
        ["u32", 0],
        ["s32", i32::MIN],
        ["u64", 1u64 << 53],
        ["u64", u64::MAX.to_string()],
        ["s64", "-9007199254740993"],
        ["s64", i64::MAX.to_string()],
        ["f32", 0.1],
        ["f64", 1e300],
        ["char", "😀"],
        ["string", "é"],
        ["(list u8)", "AP8="],
    ]);
    if depth == 0 || dice.below(6) == 0 {
        let pair = dice.pick(plain.as_array().unwrap());
        return (pair[0].as_str().unwrap().into(), pair[1].clone());
    }
    let names = &NAMES[dice.below(NAMES.len())..];
    let parts: Vec<(String, Value)> = names.iter().map(|_| draw(dice, wat, depth - 1)).collect();
    let each = |spell: fn(&str, &str) -> String| -> String {
        names.iter().zip(&parts).map(|(name, (ty, _))| spell(name, ty)).collect()
    };
    let ((first, value), values) = (&parts[0], parts.iter().map(|(_, value)| value.clone()));
    let (kind, body, value) = match dice.below(8) {
        0 if first != "u8" => return (format!("(list {first})"), json!([value, value])),
        0 | 1 => return (format!("(option {first})"), dice.pick(&[value, &Value::Null]).to_owned().clone()),
        2 => return (format!("(tuple {})", each(|_, ty| format!("{ty} "))), values.collect()),
        3 => return (format!("(result (error {first}))"), json!({"case": "err", "value": value})),
        4 => ("enum", each(|name, _| format!("{name:?} ")), json!(names[0])),
        5 => ("flags", each(|name, _| format!("{name:?} ")), json!(names)),
        6 => {
            let cases = each(|name, ty| format!("(case {name:?} {ty})"));
            ("variant", format!("{cases} (case \"none\")"), json!({"case": names[0], "value": value}))
        }
        _ => {
            let members: Map<_, _> = names.iter().map(|name| json_key(name)).zip(values).collect();
            ("record", each(|name, ty| format!("(field {name:?} {ty})")), members.into())
        }
    };
    let n = wat.len();
    *wat += &format!("(type $d{n} ({kind} {body})) (import \"t{n}\" (type $t{n} (eq $d{n})))");
    (format!("$t{n}"), value)
}

/// A component that takes and returns the type of this number, and arguments for it.
fn component(number: u64) -> (String, Value) {
    let mut types = String::new();
    let (ty, value) = draw(&mut Dice::new(number), &mut types, 3);
    let wat = format!(
        r#"(component {types} (core module $m (memory (export "m") 0)
             (func (export "f") (param i32 i32) (result i32) unreachable)
             (func (export "r") (param i32 i32 i32 i32) (result i32) unreachable)) (core instance $i (instantiate $m))
           (func (export "run") (param "v" (list (tuple {ty}))) (result (list (tuple {ty})))
             (canon lift (core func $i "f") (memory (core memory $i "m")) (realloc (core func $i "r")))))"#
    );
    (wat, json!({"v": [[value]]}))
}

fn load(engine: &Engine, wat: &str) -> (Contract, Signature) {
    let (folder, code) = (tempfile::tempdir().unwrap(), wat::parse_str(wat).unwrap());
    let recipe = "name = 'a'\nversion = '1'\ncomponent = 'a.wasm'\ntools.run.class = 'read_only'";
    fs::write(folder.path().join("a.wasm"), &code).unwrap();
    fs::write(folder.path().join("pack.toml"), recipe).unwrap();
    let signed = read_recipe(folder.path()).unwrap().sign(&SigningKey::generate().unwrap(), "a".parse().unwrap());
    let export = Component::new(engine, code).unwrap().get_export(None, "run");
    let Some((ComponentItem::ComponentFunc(function), _)) = export else { panic!("no function") };
    (signed.unwrap().0.manifest().tools[0].contract.clone(), Signature::of(&function))
}

/// Whether nothing was wrapped, dropped or made up on the way. Only a float may be rounded.
fn is_kept(given: &Value, back: &Value) -> bool {
    match (given, back) {
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_kept(&given[key], &back[key])),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_kept(a, b)),
        (Value::Number(a), Value::Number(b)) => {
            let narrow = |number: &serde_json::Number| number.as_f64().map(|number| number as f32);
            a.as_f64() == b.as_f64() || (b.is_f64() && narrow(a) == narrow(b))
        }
        (Value::String(a), Value::String(b)) => a.trim_end_matches('=') == b.trim_end_matches('='),
        _ => given == back,
    }
}

#[test]
fn a_value_that_fits_its_derived_schema_crosses_the_boundary_and_comes_back_unchanged() {
    let (engine, mut loaded) = (Engine::default(), HashMap::new());
    let seeds = Vec::from_iter((0..SEEDED_TYPES).map(|number| json!([number, component(number).1]).to_string()));
    let words = "a|b-c|b_c|http_x2|value|case|ok|err|none|null|=|0|+|\"9007199254740992\"|\"18446744073709551616\"";
    run(4000, words, &seeds, |input| {
        let input = json::parse(input).unwrap_or_default();
        let (Some(number), given) = (input[0].as_u64(), &input[1]) else { return false };
        let (example, [takes, gives], signature) = loaded.entry(number % TYPES).or_insert_with_key(|number| {
            let (wat, example) = component(*number);
            let (contract, signature) = load(&engine, &wat);
            let schemas = [&contract.input_schema, contract.output_schema.as_ref().unwrap()];
            (example, schemas.map(|one| schema::validator(one).unwrap()), signature)
        });
        let is_example = given == example;
        let (fits, mut values) = match (takes.is_valid(given), signature.arguments(given)) {
            (fits, Ok(values)) => (fits, values),
            (fits, Err(problem)) => {
                // No schema can say these.
                let is_beyond = ["out of range", "base64", "past 2^53"].iter().any(|words| problem.contains(words));
                assert!(!is_example && (!fits || is_beyond), "{problem}");
                return false;
            }
        };
        let back = to_json(values.remove(0), signature.result.as_ref().unwrap()).unwrap();
        assert!(!is_example || (fits && back == given["v"]), "{back}");
        assert!(!fits || (gives.is_valid(&back) && is_kept(&given["v"], &back)), "{back}");
        fits
    });
}
