//! JSON to component values and back, as `pack::schema` describes them.
//!
//! A manifest's schema is the signer's word, so the component's own types are enforced here once more.

#[cfg(test)]
mod fuzz;

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

use super::run::Returned;
use crate::contract::json::{self, MAX_EXACT_INTEGER};
use crate::contract::{Code, Failure, Limit, Limits, json_key, text};

pub(super) struct Signature {
    /// By JSON key.
    parameters: Vec<(String, Type)>,
    pub(super) result: Option<Type>,
}

impl Signature {
    pub(super) fn of(function: &ComponentFunc) -> Self {
        Self {
            parameters: function.params().map(|(name, ty)| (json_key(name), ty)).collect(),
            result: function.results().next(),
        }
    }

    pub(super) fn arguments(&self, json: &Value) -> Result<Vec<Val>, String> {
        members(json, &self.parameters)
    }
}

/// How much Wasmtime may allocate for one value from the guest: enough for the longest `list<u8>` that could fit.
pub(super) fn lifting_allowance(limits: &Limits) -> usize {
    (limits.size(Limit::ResultBytes) / 4 * 3).saturating_mul(size_of::<Val>()).saturating_add(16 << 20)
}

/// What a function returned, as JSON. An `err` at the top is the tool's own error.
pub(super) fn result(returned: Returned, limits: &Limits) -> Result<Value, Failure> {
    let (value, is_error) = match returned {
        None => (Ok(Value::Null), false),
        Some((Val::Result(Ok(value)), Type::Result(ty))) => (payload_to_json(value, ty.ok()), false),
        Some((Val::Result(Err(value)), Type::Result(ty))) => (payload_to_json(value, ty.err()), true),
        Some((value, ty)) => (to_json(value, ty), false),
    };
    let value = value
        .map_err(|what| Failure::new(Code::BadResult, format!("the tool returned {what}, which JSON cannot carry")))?;
    limits.check(Limit::ResultBytes, value.as_str().map_or_else(|| json::size(&value), |text| text.len() as u64))?;
    match value {
        value if !is_error => Ok(value),
        Value::Null => Err(Failure::new(Code::ToolError, "the tool failed, and gave no reason")),
        Value::String(message) => Err(Failure::new(Code::ToolError, message)),
        value => Err(Failure::new(Code::ToolError, value.to_string())),
    }
}

fn members(json: &Value, declared: &[(String, Type)]) -> Result<Vec<Val>, String> {
    let given = json.as_object().ok_or_else(|| expected("an object"))?;
    if declared.iter().filter(|(name, _)| given.contains_key(name)).count() < given.len()
        && let Some(key) = given.keys().find(|key| !declared.iter().any(|(name, _)| name == *key))
    {
        return Err(format!("`{}` is not declared", text::cut(key, 100)));
    }
    let member =
        |(key, ty): &(String, Type)| from_json(&json[key], ty).map_err(|problem| format!("`{key}`: {problem}"));
    declared.iter().map(member).collect()
}

fn from_json(json: &Value, ty: &Type) -> Result<Val, String> {
    let text = || json.as_str().ok_or_else(|| expected("a string"));
    let items = || json.as_array().ok_or_else(|| expected("an array"));
    let number = || json.as_f64().ok_or_else(|| expected("a number"));
    Ok(match ty {
        Type::Bool => Val::Bool(json.as_bool().ok_or_else(|| expected("true or false"))?),
        Type::U8 => Val::U8(integer(json)?),
        Type::U16 => Val::U16(integer(json)?),
        Type::U32 => Val::U32(integer(json)?),
        Type::U64 => Val::U64(integer(json)?),
        Type::S8 => Val::S8(integer(json)?),
        Type::S16 => Val::S16(integer(json)?),
        Type::S32 => Val::S32(integer(json)?),
        Type::S64 => Val::S64(integer(json)?),
        Type::Float32 => {
            Val::Float32(Some(number()? as f32).filter(|n| n.is_finite()).ok_or("it is out of range for 32 bits")?)
        }
        Type::Float64 => Val::Float64(number()?),
        Type::Char => Val::Char(text()?.parse().map_err(|_| expected("one character"))?),
        Type::String => Val::String(text()?.to_owned()),
        Type::List(list) => Val::List(match list.ty() {
            Type::U8 => {
                let bytes = STANDARD_PAD_INDIFFERENT.decode(text()?).map_err(|_| expected("base64"))?;
                bytes.into_iter().map(Val::U8).collect()
            }
            ty => items()?.iter().map(|item| from_json(item, &ty)).collect::<Result<_, _>>()?,
        }),
        Type::Tuple(tuple) if items()?.len() != tuple.types().len() => {
            return Err(expected(&text::count(tuple.types().len(), "item")));
        }
        Type::Tuple(tuple) => Val::Tuple(
            items()?.iter().zip(tuple.types()).map(|(item, ty)| from_json(item, &ty)).collect::<Result<_, _>>()?,
        ),
        Type::Record(record) => {
            let declared: Vec<_> = record.fields().map(|field| (json_key(field.name), field.ty)).collect();
            Val::Record(record.fields().map(|field| field.name.to_owned()).zip(members(json, &declared)?).collect())
        }
        Type::Flags(flags) => {
            Val::Flags(items()?.iter().map(|item| one_of(item, flags.names())).collect::<Result<_, _>>()?)
        }
        Type::Enum(cases) => Val::Enum(one_of(json, cases.names())?),
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(Box::new(from_json(json, &option.ty())?))),
        Type::Variant(variant) => {
            let name = one_of(&json["case"], variant.cases().map(|case| case.name))?;
            let payload =
                payload_from_json(json, variant.cases().find(|case| case.name == name).and_then(|case| case.ty))?;
            Val::Variant(name, payload)
        }
        Type::Result(result) => Val::Result(match one_of(&json["case"], ["ok", "err"].into_iter())?.as_str() {
            "ok" => Ok(payload_from_json(json, result.ok())?),
            _ => Err(payload_from_json(json, result.err())?),
        }),
        _ => return Err("its type has no JSON form".into()),
    })
}

fn payload_from_json(json: &Value, ty: Option<Type>) -> Result<Option<Box<Val>>, String> {
    ty.map(|ty| from_json(&json["value"], &ty).map(Box::new)).transpose()
}

fn expected(what: &str) -> String {
    format!("expected {what}")
}

fn one_of<'a>(json: &Value, mut names: impl Iterator<Item = &'a str>) -> Result<String, String> {
    names.find(|name| json == *name).map(str::to_owned).ok_or_else(|| expected("one of the names in the schema"))
}

/// Reads an integer, which may be `3.0`. Past 2^53 a JSON number may have been rounded, so only a string will do.
fn integer<T: TryFrom<i128>>(json: &Value) -> Result<T, String> {
    let is_exact = |n: &i128| n.unsigned_abs() <= MAX_EXACT_INTEGER as u128;
    let whole = |n: f64| (n.fract() == 0.0).then_some(n as i128);
    let value = match json {
        Value::Number(number) => number.as_i128().or_else(|| whole(number.as_f64()?)).filter(is_exact),
        Value::String(digits) => digits.parse().ok().filter(|n| !is_exact(n)),
        _ => None,
    };
    let value = value.ok_or_else(|| expected("a whole number, written as a string only if it is past 2^53"))?;
    T::try_from(value)
        .map_err(|_| format!("{value} is out of range for {}", std::any::type_name::<T>().replace('i', "s")))
}

fn to_json(value: Val, ty: &Type) -> Result<Value, &'static str> {
    let wide = |n: i128| if n.abs() > MAX_EXACT_INTEGER.into() { n.to_string().into() } else { Value::from(n as i64) };
    let float = |n: f64| if n.is_finite() { Ok(Value::from(n)) } else { Err("a number that is infinite or NaN") };
    Ok(match (value, ty) {
        (Val::Bool(value), _) => value.into(),
        (Val::U8(n), _) => n.into(),
        (Val::U16(n), _) => n.into(),
        (Val::U32(n), _) => n.into(),
        (Val::U64(n), _) => wide(n.into()),
        (Val::S8(n), _) => n.into(),
        (Val::S16(n), _) => n.into(),
        (Val::S32(n), _) => n.into(),
        (Val::S64(n), _) => wide(n.into()),
        // By way of its shortest digits, so that 0.1 does not become 0.10000000149011612.
        (Val::Float32(n), _) => float(n.to_string().parse().unwrap_or(f64::NAN))?,
        (Val::Float64(n), _) => float(n)?,
        (Val::Char(c), _) => c.to_string().into(),
        (Val::String(text) | Val::Enum(text), _) => text.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) => match list.ty() {
            Type::U8 => {
                let bytes =
                    items.into_iter().filter_map(|item| if let Val::U8(byte) = item { Some(byte) } else { None });
                BASE64_STANDARD.encode(bytes.collect::<Vec<_>>()).into()
            }
            ty => items.into_iter().map(|item| to_json(item, &ty)).collect::<Result<_, _>>()?,
        },
        (Val::Tuple(items), Type::Tuple(tuple)) => {
            items.into_iter().zip(tuple.types()).map(|(item, ty)| to_json(item, &ty)).collect::<Result<_, _>>()?
        }
        (Val::Record(fields), Type::Record(record)) => {
            let members = fields.into_iter().zip(record.fields());
            let members = members.map(|((name, value), field)| Ok((json_key(&name), to_json(value, &field.ty)?)));
            members.collect::<Result<Map<_, _>, &str>>()?.into()
        }
        (Val::Option(value), Type::Option(option)) => payload_to_json(value, Some(option.ty()))?,
        (Val::Variant(name, payload), Type::Variant(variant)) => {
            case_to_json(&name, payload, variant.cases().find(|case| case.name == name).and_then(|case| case.ty))?
        }
        (Val::Result(Ok(payload)), Type::Result(result)) => case_to_json("ok", payload, result.ok())?,
        (Val::Result(Err(payload)), Type::Result(result)) => case_to_json("err", payload, result.err())?,
        _ => return Err("a resource or a stream"),
    })
}

fn payload_to_json(payload: Option<Box<Val>>, ty: Option<Type>) -> Result<Value, &'static str> {
    payload.zip(ty).map_or(Ok(Value::Null), |(value, ty)| to_json(*value, &ty))
}

fn case_to_json(name: &str, payload: Option<Box<Val>>, ty: Option<Type>) -> Result<Value, &'static str> {
    Ok(if payload.is_some() {
        json!({"case": name, "value": payload_to_json(payload, ty)?})
    } else {
        json!({"case": name})
    })
}
