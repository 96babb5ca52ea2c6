//! What each keyword means in each dialect. A keyword that is unknown, malformed or ignored is never interpreted.

use serde_json::{Map, Value};

use crate::review::diff::value::Number;

/// A JSON type. An integer is a number with a further constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Text,
    Number,
    Boolean,
    List,
    Object,
    Null,
}

impl Kind {
    pub(super) const ALL: [Self; 6] = [Self::Text, Self::Number, Self::Boolean, Self::List, Self::Object, Self::Null];

    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::String(_) => Self::Text,
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Object,
            Value::Null => Self::Null,
        }
    }
}

/// A set of kinds, and whether its numbers may have a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Types(u8);

impl Default for Types {
    fn default() -> Self {
        Self(u8::MAX)
    }
}

impl Types {
    pub(super) const NONE: Self = Self(0);
    const FRACTIONS: u8 = 1 << Kind::ALL.len();

    /// Reads the value of `type`.
    pub(super) fn named(value: &Value) -> Option<Self> {
        let bits = |name: &Value| match name.as_str()? {
            "string" => Some(1 << Kind::Text as u8),
            "integer" => Some(1 << Kind::Number as u8),
            "number" => Some(1 << Kind::Number as u8 | Self::FRACTIONS),
            "boolean" => Some(1 << Kind::Boolean as u8),
            "array" => Some(1 << Kind::List as u8),
            "object" => Some(1 << Kind::Object as u8),
            "null" => Some(1 << Kind::Null as u8),
            _ => None,
        };
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        names.iter().try_fold(0, |all, name| Some(all | bits(name)?)).map(Self)
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn has(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u8) != 0
    }

    pub(super) fn has_fractions(self) -> bool {
        self.0 & Self::FRACTIONS != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Draft7,
    /// Also the dialect of a schema that names none, as MCP has it.
    Draft2020,
}

impl Dialect {
    /// Reads the value of `$schema`.
    pub(super) fn named(uri: &Value) -> Option<Self> {
        let uri = uri.as_str()?;
        let uri = uri.strip_suffix('#').unwrap_or(uri);
        match uri.strip_prefix("https://").or(uri.strip_prefix("http://"))? {
            "json-schema.org/draft-07/schema" => Some(Self::Draft7),
            "json-schema.org/draft/2020-12/schema" => Some(Self::Draft2020),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It names or stores schemas, and says nothing of a value.
    Scaffold,
    /// `allOf` or `anyOf`: it only combines other schemas.
    Combinator,
    Constraint,
    /// The model reads it, and a validator does not.
    Note,
    /// It may mean anything to some reader, so it is only ever compared whole.
    Unknown,
}

pub(super) const PROSE: [&str; 3] = ["description", "title", "$comment"];
pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// Keywords whose value is an instance, in which `$ref` is a key like any other.
pub(super) const DATA: [&str; 5] = ["const", "enum", "default", "examples", "example"];
/// Keywords whose schemas apply to the very value that their parent does.
pub(super) const IN_PLACE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];

pub(super) fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

pub(super) fn is_definitions(keyword: &str) -> bool {
    matches!(keyword, "$defs" | "definitions")
}

/// The role of a member of `schema`. `$ref` is `Unknown` here: only the document knows whether it resolves.
pub(super) fn role(dialect: Dialect, schema: &Map<String, Value>, keyword: &str, value: &Value) -> Role {
    match keyword {
        "$defs" | "definitions" if is_map_of(value, is_schema) => return Role::Scaffold,
        "$schema" if Dialect::named(value).is_some() => return Role::Scaffold,
        "$anchor" if value.is_string() => return Role::Scaffold,
        "$id" if value.as_str().is_some_and(|id| id.starts_with('#')) => return Role::Scaffold,
        "description" | "title" | "$comment" | "$id" | "default" | "examples" | "example" | "deprecated"
        | "readOnly" | "writeOnly" | "nullable" | "discriminator" => return Role::Note,
        _ => {}
    }
    // Draft 7 ignores what stands beside a `$ref`, though many validators do not.
    let is_ignored = dialect == Dialect::Draft7 && schema.contains_key("$ref");
    if is_ignored || !is_well_formed(dialect, schema, keyword, value) {
        return Role::Unknown;
    }
    let types = schema.get("type").and_then(Types::named).unwrap_or_default();
    match keyword {
        "allOf" | "anyOf" => Role::Combinator,
        _ if kinds(keyword).iter().any(|kind| types.has(*kind)) => Role::Constraint,
        _ => Role::Note,
    }
}

/// The kinds of value that a constraint says something about.
pub(super) fn kinds(keyword: &str) -> &'static [Kind] {
    match keyword {
        "minLength" | "maxLength" | "pattern" | "contentEncoding" | "contentMediaType" => &[Kind::Text],
        "format" => &[Kind::Text, Kind::Number],
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => &[Kind::Number],
        "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "minItems" | "maxItems" | "uniqueItems"
        | "contains" | "minContains" | "maxContains" => &[Kind::List],
        "properties"
        | "patternProperties"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "required"
        | "minProperties"
        | "maxProperties"
        | "dependencies"
        | "dependentRequired"
        | "dependentSchemas" => &[Kind::Object],
        _ => &Kind::ALL,
    }
}

fn is_well_formed(dialect: Dialect, schema: &Map<String, Value>, keyword: &str, value: &Value) -> bool {
    let is_2020 = dialect == Dialect::Draft2020;
    let has_schema = |key: &str| schema.get(key).is_some_and(is_schema);
    let is_count = || matches!(Number::of(value), Some(Number::Whole(0..)));
    let is_names = |value: &Value| value.as_array().is_some_and(|names| names.iter().all(Value::is_string));
    let is_schemas = |value: &Value| value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_schema));
    // Draft 7's tuples have no other reading, so they are understood in a schema that names no dialect too.
    let is_old_tuple =
        || schema.get("items").is_some_and(is_schemas) && !(is_2020 && schema.contains_key("prefixItems"));
    match keyword {
        "type" => Types::named(value).is_some_and(|types| types != Types::NONE),
        "const" => true,
        "enum" => value.is_array(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => is_count(),
        "minContains" | "maxContains" => is_2020 && has_schema("contains") && is_count(),
        "pattern" | "format" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        "required" => is_names(value),
        "allOf" | "anyOf" | "oneOf" => is_schemas(value),
        "prefixItems" => is_2020 && is_schemas(value),
        "items" => is_schema(value) || is_old_tuple(),
        "additionalItems" => is_schema(value) && is_old_tuple(),
        "additionalProperties" | "propertyNames" | "contains" | "not" | "if" => is_schema(value),
        "then" | "else" => is_schema(value) && has_schema("if"),
        "properties" | "patternProperties" => is_map_of(value, is_schema),
        "dependentSchemas" => is_2020 && is_map_of(value, is_schema),
        "dependentRequired" => is_2020 && is_map_of(value, is_names),
        "dependencies" => !is_2020 && is_map_of(value, |one| is_schema(one) || is_names(one)),
        // With nothing applied in place, these are the `additional` keywords under other names.
        "unevaluatedProperties" | "unevaluatedItems" => {
            let others = ["$ref", "$dynamicRef", "contains", "additionalProperties", "items"];
            is_2020 && is_schema(value) && !IN_PLACE.iter().chain(&others).any(|key| schema.contains_key(*key))
        }
        _ => false,
    }
}

fn is_map_of(value: &Value, is_member: impl Fn(&Value) -> bool) -> bool {
    value.as_object().is_some_and(|members| members.values().all(is_member))
}

/// Where a subschema lies in its keyword's value.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    Only,
    Index(usize),
    Name(&'a str),
}

/// What a keyword holds where either dialect expects a schema. It is `None` for other keywords.
pub(super) fn subschemas<'a>(keyword: &str, value: &'a Value) -> Option<Vec<(Slot<'a>, &'a Value)>> {
    match (keyword, value) {
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(all)) => {
            Some(all.iter().enumerate().map(|(index, one)| (Slot::Index(index), one)).collect())
        }
        (
            "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions",
            Value::Object(members),
        ) => Some(members.iter().map(|(name, member)| (Slot::Name(name), member)).collect()),
        (
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else",
            Value::Object(_) | Value::Bool(_),
        ) => Some(vec![(Slot::Only, value)]),
        _ => None,
    }
}
