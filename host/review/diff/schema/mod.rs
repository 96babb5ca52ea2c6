//! Compares two JSON Schemas by what they accept and by what they say.
//!
//! A schema is indexed ([`document`]) and read, a place at a time, into a union of shapes with every `$ref` and
//! `allOf` merged ([`reader`], [`shape`]). Shapes are split by JSON type ([`form`]) and paired with the other version's
//! ([`pairing`]), and each pair is compared keyword by keyword ([`walk`]). Pairing is a guess, and a bad guess only
//! adds findings: if every form has a partner and no pair differs, the schemas accept the same values.
//! Last, [`vocabulary`] looks for text in places that no value reaches, since the model reads those too.

mod describe;
mod document;
mod form;
mod keyword;
mod members;
mod notes;
mod pairing;
mod place;
mod reader;
mod rules;
mod scalars;
mod shape;
mod vocabulary;
mod walk;

use serde_json::Value;

use super::bounds::{Budget, MAX_EXTERNAL_REFS};
use super::phrase::code;
use super::{Change, Risk, Signal};
use document::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Input,
    Output,
}

impl Side {
    pub(super) fn key(self) -> &'static str {
        self.pick("inputSchema", "outputSchema")
    }

    fn pick<T>(self, input: T, output: T) -> T {
        if self == Self::Input { input } else { output }
    }
}

/// Whose schema is compared.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    /// The tool's name, as it is shown.
    pub(super) tool: &'a str,
    pub(super) side: Side,
    /// The class of the change to the tool's own description.
    pub(super) description_risk: Risk,
}

impl Owner<'_> {
    fn path(&self) -> String {
        format!("/{}", self.side.key())
    }

    fn schema(&self) -> String {
        format!("the {} schema of {}", self.side.pick("input", "output"), self.tool)
    }
}

/// Compares two versions of a tool's input or output schema. An undeclared output schema is null.
pub(super) fn compare(owner: Owner<'_>, old: &Value, new: &Value, budget: &Budget) -> Vec<Change> {
    let (before, after) = (Document::index(old), Document::index(new));
    if before.canonical() == after.canonical() {
        return vec![];
    }
    let tool = owner.tool;
    let is_schema = keyword::is_schema;
    let mut changes = match (old, new) {
        _ if is_schema(old) && is_schema(new) => walk::compare(owner, &before, &after, budget),
        (Value::Null, _) if is_schema(new) => {
            vec![Change::new(Risk::Compatible, owner.path(), format!("{tool} now has a schema for its result"))]
        }
        (_, Value::Null) => {
            let summary = format!("{tool} no longer has a schema for its result, so no field is guaranteed");
            vec![Change::new(Risk::Destructive, owner.path(), summary)]
        }
        _ => vec![Change::unproven(owner.path(), format!("{} changed, and is not a JSON Schema", owner.schema()))],
    };
    changes.extend(vocabulary::compare(owner, &before, &after, &changes));
    changes.extend(new_external_refs(tool, owner.side, Some(&before), &after));
    changes
}

/// A finding for each `$ref` that leaves the schema of a new tool.
pub(super) fn external_refs(tool: &str, side: Side, schema: &Value) -> Vec<Change> {
    new_external_refs(tool, side, None, &Document::index(schema))
}

fn new_external_refs(tool: &str, side: Side, old: Option<&Document<'_>>, new: &Document<'_>) -> Vec<Change> {
    // A relative reference leads somewhere else once the base has moved.
    let old = old.filter(|old| old.root["$id"] == new.root["$id"]);
    let is_new = |target: &str| old.is_none_or(|old| !old.external.contains_key(target));
    let found = new.external.iter().filter(|(target, _)| is_new(target)).map(|(target, (entry, keyword))| {
        let (which, target) = (side.pick("input", "output"), code(target));
        let summary = format!(
            "the {which} schema of {tool} has a `$ref` to {target}, outside the document, so it can change unseen"
        );
        let path = format!("/{}{}", side.key(), new.path(*entry, keyword));
        Change::new(Risk::Identity, path, summary).with(Signal::ExternalRef)
    });
    found.take(MAX_EXTERNAL_REFS).collect()
}
