//! Calls as rows of a list, which must show what each changes however long its arguments are.

use std::collections::HashSet;

use serde_json::Value;

use super::Records;
use crate::contract::limits::MAX_BRIEF_CHARS;
use crate::contract::{EventKind, Outcome, Result, text};
use crate::ledger::Record;

/// A row names this many effects.
pub(crate) const ROW_EFFECTS: usize = 3;
/// A text of one line is kept whole up to this length, since it may be a path or a URL.
const WHOLE_BYTES: usize = 120;
/// Of any other text, this much is kept.
const START_BYTES: usize = 24;

impl Records {
    /// Turns records of any weight into rows. A row's arguments are the start of their abridged JSON. Its trace has only
    /// the last effect on each path, for one path more than a row names.
    pub(crate) fn rows(&self, calls: &[Record]) -> Result<Vec<Record>> {
        let row = |call: &Record| {
            let may_change = call.fate.is_some() || call.outcome == Outcome::Landed;
            Ok(as_row(if may_change { self.core.ledger.call(&call.id)? } else { call.clone() }))
        };
        calls.iter().map(row).collect()
    }
}

fn as_row(mut call: Record) -> Record {
    // A string is the start of arguments that were too long to read whole.
    if !call.arguments.is_string() {
        let (whole, short) = (call.arguments_to_show(), abridged(&call.arguments).to_string());
        call.arguments = text::cut(if whole.len() > WHOLE_BYTES { &short } else { &whole }, MAX_BRIEF_CHARS).into();
    }
    let (events, mut paths) = (&mut call.trace.events, HashSet::new());
    // The last one tells where a temporary file was moved to.
    events.reverse();
    events.retain(|event| event.kind.is_effect() && paths.insert(event.path.clone()));
    events.reverse();
    // The folders on the way to a file say less than the file does.
    events.sort_by_key(|event| event.kind == EventKind::Mkdir);
    events.truncate(ROW_EFFECTS + 1);
    Record { result: None, ..call }
}

/// A value with its long texts cut, and each object's shortest members first.
fn abridged(value: &Value) -> Value {
    match value {
        Value::String(long) if long.len() > WHOLE_BYTES || long.contains('\n') => text::cut(long, START_BYTES).into(),
        Value::Array(items) => items.iter().map(abridged).collect(),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_cached_key(|(_, member)| member.as_str().map_or(WHOLE_BYTES, str::len));
            members.into_iter().map(|(name, member)| (name.clone(), abridged(member))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_comes_whole_and_before_a_long_text() {
        let path = format!("{}file.rs", "folder/".repeat(10));
        let short = abridged(&json!({"content": "x".repeat(5000), "path": path})).to_string();
        assert!(short.starts_with(&format!(r#"{{"path":"{path}","content":"xxx"#)) && short.len() < 150, "{short}");
    }
}
