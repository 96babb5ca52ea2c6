//! Equality and order of JSON values as JSON Schema has them: `1.0` is `1`, and no integer is rounded.

use std::cmp::Ordering;
use std::fmt::{self, Write as _};

use serde_json::Value;

use super::bounds::MAX_NESTING;

/// A JSON number. One that has no fraction is `Whole` whenever it fits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Whole(i128),
    Other(f64),
}

impl Number {
    pub(super) fn of(value: &Value) -> Option<Self> {
        let number = value.as_number()?;
        number.as_i128().map(Self::Whole).or_else(|| number.as_f64().map(Self::from_float))
    }

    fn from_float(float: f64) -> Self {
        if float.fract() == 0.0 && float.abs() < 1e38 { Self::Whole(float as i128) } else { Self::Other(float) }
    }

    fn float(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Other(float) => float,
        }
    }

    pub(super) fn is_whole(self) -> bool {
        self.float().fract() == 0.0
    }

    pub(super) fn floor(self) -> Self {
        if let Self::Other(float) = self { Self::from_float(float.floor()) } else { self }
    }

    /// Orders two numbers exactly: an `Other` is either small enough to have a fraction, or larger than any `Whole`.
    pub(super) fn order(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => a.cmp(&b),
            _ => self.float().total_cmp(&other.float()),
        }
    }

    /// Whether this is surely a multiple of `other`. False where that is uncertain, as with most fractions.
    pub(super) fn is_multiple_of(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Whole(a), Self::Whole(b)) if a.checked_rem(b) == Some(0))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Other(float) => write!(f, "{float:?}"),
        }
    }
}

/// JSON text that two values share exactly when they are equal. RFC 8785 would round large integers.
pub(super) fn canonical(value: &Value) -> String {
    canonical_with_sets(value, &|_| false)
}

/// Like [`canonical`], but sorts each array for which `is_set` is true.
pub(super) fn canonical_with_sets(value: &Value, is_set: &dyn Fn(&Value) -> bool) -> String {
    let mut text = String::new();
    write_canonical(value, is_set, &mut text);
    text
}

fn write_canonical(value: &Value, is_set: &dyn Fn(&Value) -> bool, text: &mut String) {
    match value {
        Value::Array(items) if is_set(value) => {
            let mut items: Vec<String> = items.iter().map(canonical).collect();
            items.sort_unstable();
            let _ = write!(text, "[{}]", items.join(","));
        }
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { "," });
                write_canonical(item, is_set, text);
            }
            text.push(']');
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            text.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                let _ = write!(text, "{}{}:", if index == 0 { "" } else { "," }, Value::from(key.as_str()));
                write_canonical(member, is_set, text);
            }
            text.push('}');
        }
        _ => {
            let _ = match Number::of(value) {
                Some(number) => write!(text, "{number}"),
                None => write!(text, "{value}"),
            };
        }
    }
}

pub(super) fn same(a: &Value, b: &Value) -> bool {
    a == b || canonical(a) == canonical(b)
}

/// The value and all that lies within it, each with its depth, without recursion.
pub(super) fn descendants(value: &Value) -> impl Iterator<Item = (&Value, usize)> {
    let mut pending = vec![(value, 0)];
    std::iter::from_fn(move || {
        let (value, depth) = pending.pop()?;
        match value {
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Object(members) => pending.extend(members.values().map(|member| (member, depth + 1))),
            _ => {}
        }
        Some((value, depth))
    })
}

pub(super) fn is_too_deep(value: &Value) -> bool {
    descendants(value).any(|(_, depth)| depth > MAX_NESTING)
}
