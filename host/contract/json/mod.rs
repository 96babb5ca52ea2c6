//! JSON with one reading: strict parsing, and the canonical form of RFC 8785.

pub(crate) mod nulls;
pub(crate) mod schema;

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::limits::MAX_JSON_VALUES;
use super::{Code, Digest, Error, Result, text};

/// The largest integer that every JSON reader holds exactly.
pub(crate) const MAX_EXACT_INTEGER: i64 = 1 << 53;

/// Parses JSON, refusing a repeated key: readers disagree on which one counts.
pub(crate) fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    check_count(bytes)?;
    serde_json::from_slice::<UniqueKeys>(bytes)?;
    serde_json::from_slice(bytes)
}

/// Parses a stored format. None if it is damaged. `version` is checked first, so a newer file is not called damaged.
pub(crate) fn parse_versioned<T: de::DeserializeOwned>(bytes: &[u8], newest: u32) -> Result<Option<T>> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(bytes) {
        Ok(Versioned { version }) if version > newest => Err(text::newer_format(version.into(), newest)),
        _ => Ok(serde_json::from_slice(bytes).ok()),
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Refuses a document with too many values before any is built, since a cap on bytes alone admits gigabytes of them.
pub(crate) fn check_count(bytes: &[u8]) -> serde_json::Result<()> {
    if bytes.len() <= 2 * MAX_JSON_VALUES {
        return Ok(());
    }
    let (mut values, mut is_in_string, mut is_escaped) = (1, false, false);
    for byte in bytes {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => values += 1,
            _ => {}
        }
        if values > MAX_JSON_VALUES {
            return Err(de::Error::custom(format!("it holds too many values: the limit is {MAX_JSON_VALUES}")));
        }
    }
    Ok(())
}

/// The RFC 8785 form. An integer past 2^53 is refused, since that form would round it.
pub(crate) fn canonical(value: &Value) -> Result<Vec<u8>> {
    if let Some(number) = inexact_integer(value) {
        let message = format!("the integer {number} is past 2^53, where JSON loses digits: write it as a string");
        return Err(Error::usage(Code::InexactInteger, message));
    }
    serde_json_canonicalizer::to_vec(value)
        .map_err(|error| Error::usage(Code::BadJson, error.to_string()).caused_by(error))
}

/// A digest that does not depend on key order or spacing.
pub(crate) fn digest(value: &Value) -> Result<Digest> {
    canonical(value).map(Digest::of)
}

/// Rounds each integer past 2^53 to a float, as most JSON readers do, so that the value has a canonical form.
pub(crate) fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) if inexact_integer(value).is_some() => number.as_f64().into(),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), rounded(member))).collect(),
        other => other.clone(),
    }
}

fn inexact_integer(value: &Value) -> Option<i128> {
    match value {
        Value::Number(number) => number.as_i128().filter(|n| n.abs() > i128::from(MAX_EXACT_INTEGER)),
        Value::Array(items) => items.iter().find_map(inexact_integer),
        Value::Object(members) => members.values().find_map(inexact_integer),
        _ => None,
    }
}

/// The length of a value's compact JSON, without building it.
pub(crate) fn size(value: &Value) -> u64 {
    struct Counter(u64);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(u64::MAX, |()| counter.0)
}

/// Deserialises from any document in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept_scalars {
    ($($method:ident($ty:ty)),*) => {
        $(fn $method<E>(self, _: $ty) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = std::collections::HashSet::new();
        while let Some((key, Self)) = members.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` appears twice")));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_newer_format_is_named_as_newer_whatever_else_it_holds() {
        let read = |stored: &str| parse_versioned::<std::collections::BTreeMap<String, u32>>(stored.as_bytes(), 1);
        assert_eq!(read(r#"{"version": 2, "new": []}"#).unwrap_err().code, Code::NewerFormat);
        assert_eq!(read(r#"{"version": 1, "new": []}"#).unwrap(), None);
        assert_eq!(read(r#"{"version": 1}"#).unwrap().unwrap()["version"], 1);
    }

    #[test]
    fn a_repeated_key_is_refused_at_any_depth() {
        assert!(parse(br#"[{"a":{"b":1,"\u0062":2}}]"#).unwrap_err().to_string().contains("`b` appears twice"));
        assert_eq!(parse(br#"{"a":{"a":[null,1.5]}}"#).unwrap(), json!({"a": {"a": [null, 1.5]}}));
    }

    #[test]
    fn commas_within_a_string_are_not_counted_as_values() {
        let commas = ",".repeat(2 * MAX_JSON_VALUES);
        assert!(check_count(format!(r#"["\"{commas}"]"#).as_bytes()).is_ok());
        assert!(check_count(format!(r#"["\\"{commas}]"#).as_bytes()).is_err());
    }

    #[test]
    fn an_integer_that_the_canonical_form_would_round_is_refused() {
        assert_eq!(canonical(&json!({"b": 1.0, "a": 1u64 << 53})).unwrap(), br#"{"a":9007199254740992,"b":1}"#);
        assert_eq!(canonical(&json!([{"a": (1u64 << 53) + 1}])).unwrap_err().code, Code::InexactInteger);
        assert!(canonical(&json!(i64::MIN)).is_err());
    }

    #[test]
    #[ignore = "needs the RFC 8785 test vectors in $TOOLPEN_TEST_DATA/jcs"]
    fn the_canonical_form_matches_the_rfc_8785_vectors() {
        let vectors = std::path::Path::new(&std::env::var("TOOLPEN_TEST_DATA").unwrap()).join("jcs");
        let inputs: Vec<_> = std::fs::read_dir(vectors.join("input")).unwrap().map(Result::unwrap).collect();
        assert!(inputs.len() >= 6);
        for input in inputs {
            let value = parse(&std::fs::read(input.path()).unwrap()).unwrap();
            let expected = std::fs::read(vectors.join("output").join(input.file_name())).unwrap();
            assert_eq!(canonical(&value).unwrap(), expected, "{:?}", input.file_name());
        }
    }
}
