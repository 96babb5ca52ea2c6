//! Making different, valid arguments from a schema. It reads nothing, and the same input gives the same cases.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::hints::{self, Hints};
use crate::contract::limits::{MAX_CASE_DRAWS, MAX_CASE_PARTS};
use crate::contract::{SKILL_FILE, Skill, schema};

const WORDS: &[&str] =
    &["test", "the", "name", "data", "error", "list", "value", "note", "type", "text", "file", "use"];
/// Tried on a string that must fit a pattern.
const SHAPES: &[&str] =
    &["a", "A", "ABC", "1", "42", "2024", "1.2.3", "2024-01-15", "12:30", "a-b", "a_b", "a@b.example"];

/// What cases are made of, beside the schema. No file's content is among it.
#[derive(Default)]
pub(super) struct Material {
    /// The values for each parameter that is a path.
    pub(super) paths: BTreeMap<String, Vec<String>>,
    /// Files whose names give words and globs.
    pub(super) names: Vec<String>,
    pub(super) urls: Vec<String>,
}

/// Cases that fit a schema and differ from each other. Another `seed` gives others.
pub(super) fn from_schema(
    input: Value,
    material: Material,
    seed: u64,
) -> Result<impl Iterator<Item = Value> + Send + use<>, String> {
    let (validator, mut seen, mut state) = (schema::validator(&input)?, HashSet::new(), seed);
    let mut duplicates = 0;
    Ok((0..MAX_CASE_DRAWS).filter_map(move |_| {
        let mut draw =
            Draw { material: &material, state: &mut state, reach: 3 + duplicates / 4, parts: MAX_CASE_PARTS };
        let case = draw.object(&input, true).filter(|case| validator.is_valid(case))?;
        let is_new = seen.insert(case.to_string());
        duplicates += usize::from(!is_new);
        is_new.then_some(case)
    }))
}

/// Cases for `read_skill`: in turn a guide, another text file of a skill, and a search.
pub(super) fn from_skills(skills: &[Skill]) -> Vec<Value> {
    let guides = skills.iter().map(|skill| json!({"skill": skill.name}));
    let files = skills.iter().flat_map(|skill| {
        let others = skill.files.iter().filter(|(path, _)| *path != SKILL_FILE);
        let texts = others.filter(|(_, file)| file.text().is_some_and(|text| !text.contains('\0')));
        texts.map(|(path, _)| json!({"skill": skill.name, "file": path}))
    });
    let words = skills.iter().map(|skill| &*skill.name).chain(WORDS.iter().copied());
    let searches = words.map(|word| json!({"query": word}));
    let kinds: [&mut dyn Iterator<Item = Value>; 3] = [&mut { guides }, &mut { files }, &mut { searches }];
    let mut cases: Vec<_> = kinds.into_iter().flat_map(|kind| kind.take(MAX_CASE_DRAWS).enumerate()).collect();
    cases.sort_by_key(|(place, _)| *place);
    cases.into_iter().map(|(_, case)| case).collect()
}

/// The making of one case. A method gives None if it cannot make its value.
struct Draw<'a> {
    material: &'a Material,
    /// Of the random numbers.
    state: &'a mut u64,
    /// How many steps a number may lie from the nearest to zero. It grows as the cases with small numbers run out.
    reach: usize,
    /// How many more values and characters of padding the case may have.
    parts: usize,
}

/// The parameter or member that a value is for.
struct Slot<'a> {
    hints: Hints<'a>,
    paths: Option<&'a [String]>,
}

impl<'a> Draw<'a> {
    /// Has each required member, and about half of the others. A default is left for the host to fill in, so that two
    /// cases never differ only by spelling one out.
    fn object(&mut self, object: &Value, is_top: bool) -> Option<Value> {
        let (mut members, material) = (Map::new(), self.material);
        for (name, member) in schema::properties(object) {
            let is_required = schema::is_required(object, name);
            if is_required || self.below(2) == 0 {
                let paths = material.paths.get(name).filter(|_| is_top).map(Vec::as_slice);
                match self.value(member, &Slot { hints: Hints::of(name, member), paths }) {
                    value if is_required => members.insert(name.clone(), value?),
                    Some(value) if !value.is_null() && value != member["default"] => {
                        members.insert(name.clone(), value)
                    }
                    _ => None,
                };
            }
        }
        Some(members.into())
    }

    fn value(&mut self, schema: &Value, slot: &Slot) -> Option<Value> {
        self.parts = self.parts.checked_sub(1)?;
        if let Some(only) = schema.get("const") {
            return Some(only.clone());
        }
        if let Some(choices) = schema["enum"].as_array() {
            return self.pick(choices).cloned();
        }
        if let Some(forms) = schema["anyOf"].as_array() {
            return self.pick(forms).and_then(|form| self.value(form, slot));
        }
        let types = schema::types(schema);
        match types.iter().find(|kind| **kind != "null").or(types.first()).copied() {
            Some("null") => Some(Value::Null),
            Some("boolean") => Some((self.below(2) == 0).into()),
            Some("integer") => Some((self.number(schema, true) as i64).into()),
            Some("number") => Some(self.number(schema, false).into()),
            Some("array") => self.array(schema, slot),
            Some("object") => self.object(schema, false),
            _ => self.string(schema, slot).map(Value::from),
        }
    }

    /// A number within its bounds, and most often close to zero, since a large one tends to lie past a file's end.
    fn number(&mut self, schema: &Value, is_whole: bool) -> f64 {
        let (min, max) =
            (schema["minimum"].as_f64().unwrap_or(f64::MIN), schema["maximum"].as_f64().unwrap_or(f64::MAX));
        let step = if is_whole { 1.0 } else { ((max - min) / 16.0).min(0.5) };
        let reach = self.below(self.reach) + 2;
        let distance = self.below(reach) as f64 * step;
        if max <= 0.0 { (max - distance).max(min) } else { (min.max(0.0) + distance).min(max) }
    }

    fn array(&mut self, schema: &Value, slot: &Slot) -> Option<Value> {
        if let Some(members) = schema["prefixItems"].as_array() {
            return members.iter().map(|member| self.value(member, slot)).collect();
        }
        let least = size(&schema["minItems"]).unwrap_or(0);
        let length = least.saturating_add(self.below(4)).min(size(&schema["maxItems"]).unwrap_or(usize::MAX));
        (0..length).map(|_| self.value(&schema["items"], slot)).collect()
    }

    fn string(&mut self, schema: &Value, Slot { hints, paths }: &Slot) -> Option<String> {
        if let Some(paths) = paths {
            return self.pick(paths).cloned();
        }
        let (examples, urls) = (hints.examples(), &self.material.urls);
        let mut text = match self.below(3) {
            0 if !examples.is_empty() => self.pick(&examples)?.to_string(),
            _ if hints.is_url() && !urls.is_empty() => self.pick(urls)?.clone(),
            1 if schema.get("pattern").is_some() => self.pick(SHAPES)?.to_string(),
            _ if hints.is_glob() => self.glob()?,
            _ if schema["contentEncoding"] == "base64" => BASE64_STANDARD.encode(self.word()?),
            _ => self.word()?,
        };
        let padding = size(&schema["minLength"]).unwrap_or(0).saturating_sub(text.chars().count());
        self.parts = self.parts.checked_sub(padding)?;
        text += &"a".repeat(padding);
        Some(text.chars().take(size(&schema["maxLength"]).unwrap_or(usize::MAX)).collect())
    }

    /// A common word, or one from a file's name.
    fn word(&mut self) -> Option<String> {
        let name = self.name().filter(|_| self.below(2) == 0).unwrap_or_default();
        let own = name.split(|c: char| !c.is_alphabetic()).find(|word| word.len() > 1);
        own.or_else(|| self.pick(WORDS).copied()).map(str::to_owned)
    }

    fn glob(&mut self) -> Option<String> {
        Some(match (self.name().and_then(hints::extension), self.below(5)) {
            (Some(extension), 0) => format!("*.{extension}"),
            (Some(extension), 1) => format!("**/*.{extension}"),
            (Some(extension), 2) => format!("{}*.{extension}", self.word()?),
            (_, 3) => format!("{}*", self.word()?),
            _ => format!("*{}*", self.word()?),
        })
    }

    fn name(&mut self) -> Option<&'a str> {
        self.pick(&self.material.names)?.rsplit('/').next()
    }

    fn pick<'c, T>(&mut self, choices: &'c [T]) -> Option<&'c T> {
        choices.get(self.below(choices.len().max(1)))
    }

    /// A random number, from a linear congruential generator.
    fn below(&mut self, bound: usize) -> usize {
        *self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (*self.state >> 33) as usize % bound
    }
}

fn size(keyword: &Value) -> Option<usize> {
    keyword.as_u64()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values that one parameter gets, in up to 50 cases.
    fn values(parameter: Value, is_required: bool, material: Material) -> Vec<Value> {
        let input = json!({"properties": {"it": parameter}, "required": Vec::from_iter(is_required.then_some("it"))});
        let mut values: Vec<_> =
            from_schema(input, material, 0).unwrap().take(50).map(|case| case["it"].clone()).collect();
        values.sort_by_key(Value::to_string);
        values
    }

    fn required(parameter: Value) -> Vec<Value> {
        values(parameter, true, Material::default())
    }

    #[test]
    fn a_small_set_of_values_is_used_up_once() {
        assert_eq!(required(json!({"type": "string", "enum": ["a", "b"]})), ["a", "b"]);
        assert_eq!(required(json!({"type": "boolean"})), [false, true]);
        assert_eq!(required(json!({"type": "integer", "minimum": 4, "maximum": 6})), [4, 5, 6]);
        assert_eq!(required(json!({"type": "integer", "minimum": -3, "maximum": -2})), [-2, -3]);
    }

    #[test]
    fn a_default_is_not_spelt_out_as_another_case() {
        let flag = json!({"type": ["boolean", "null"], "default": false});
        assert_eq!(values(flag, false, Material::default()), [Value::Null, true.into()]);
    }

    #[test]
    fn each_kind_of_value_has_ten_cases() {
        let case = json!({"type": "object", "properties": {"case": {"const": "a"}}, "required": ["case"]});
        for parameter in [
            json!({"type": "number", "minimum": 0, "maximum": 1}),
            json!({"type": ["integer", "string"], "minimum": 1990, "pattern": "^[1-9]{16}$"}),
            json!({"type": "string", "minLength": 20, "maxLength": 20}),
            json!({"type": "string", "contentEncoding": "base64"}),
            json!({"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": true, "minItems": 1}),
            json!({"type": "array", "prefixItems": [{"type": "boolean"}, {"type": "integer"}], "items": {}}),
            json!({"anyOf": [case, {"type": "null"}, {"type": "string"}]}),
        ] {
            assert!(required(parameter.clone()).len() >= 10, "{parameter}");
        }
    }

    #[test]
    fn a_pattern_is_met_by_an_example_or_a_common_shape() {
        let ticket = json!({"type": "string", "pattern": "^[A-Z]+-[0-9]+$", "description": "An id, such as `AB-1`."});
        assert_eq!(required(ticket), ["AB-1"]);
        assert_eq!(required(json!({"type": "string", "pattern": "^[0-9]{4}-[0-9-]{5}$"})), ["2024-01-15"]);
    }

    #[test]
    fn a_path_is_one_of_those_given_whatever_its_description_suggests() {
        let paths = |paths: &[&str]| {
            let paths = [("it".to_owned(), paths.iter().map(|path| path.to_string()).collect())].into();
            values(
                json!({"type": "string", "description": "Such as, e.g. `.env`"}),
                true,
                Material { paths, ..Material::default() },
            )
        };
        assert_eq!(paths(&["a", "b/c"]), ["a", "b/c"]);
        assert_eq!(paths(&[]), [""; 0]);
    }

    #[test]
    fn a_schema_that_asks_for_too_much_gives_no_case() {
        assert_eq!(required(json!({"type": "string", "minLength": 1u64 << 40})), [""; 0]);
        assert_eq!(required(json!({"type": "array", "minItems": 1u64 << 40, "items": {"type": "null"}})), [""; 0]);
    }
}
