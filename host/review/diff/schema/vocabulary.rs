//! Finds changed text that comparing values does not show: in an unused definition, a new output field, or any other
//! corner of a schema. The model reads the whole document, whatever a validator makes of it.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::Owner;
use super::document::{Document, Entry};
use super::keyword::{self, PROSE, Role, Slot, is_definitions};
use super::reader::discriminator;
use super::shape::{items, members};
use crate::contract::limits::MAX_NAME_CHARS;
use crate::review::diff::phrase::{code, list, quote};
use crate::review::diff::value::canonical;
use crate::review::diff::{Change, Risk, words};

/// A piece of text that the publisher chose.
struct Text<'a> {
    /// A key that two texts share if they differ only cosmetically.
    key: String,
    shown: String,
    /// False for a name or value that is part of a constraint.
    is_prose: bool,
    entry: usize,
    keyword: &'a str,
}

/// Reports added or lost text that `found`, the changes to the accepted values, does not account for.
pub(super) fn compare(owner: Owner<'_>, old: &Document<'_>, new: &Document<'_>, found: &[Change]) -> Vec<Change> {
    let has = |risk| found.iter().any(|change| change.risk == risk);
    let (widens, breaks) = (has(Risk::Widening), has(Risk::Destructive));
    let is_explained = breaks || has(Risk::Compatible);
    let (before, after) = (texts(old), texts(new));
    // A reported change accounts for the names that come and go with it, and a removal for its prose too.
    let gained = |text: &Text<'_>| text.is_prose || !is_explained || !is_name(&text.shown);
    let lost = |text: &Text<'_>| !is_explained || (text.is_prose && !breaks);
    let mut changes = Vec::new();
    for (these, those, verb) in [(new, old, "has new"), (old, new, "lost")] {
        let defined: HashSet<&str> = definitions(those).map(|(name, _)| name).collect();
        let unused = definitions(these).filter(|(name, is_used)| !is_used && is_name(name) && !defined.contains(name));
        let names: Vec<String> = unused.map(|(name, _)| code(name)).collect();
        if !names.is_empty() {
            let summary =
                format!("{} {verb} definitions that nothing uses: {}", owner.schema(), list(names.into_iter(), "and"));
            changes.push(Change::new(Risk::Widening, owner.path(), summary));
        }
    }
    for (document, these, those, counts, verb) in [
        (new, &after, &before, &gained as &dyn Fn(&Text<'_>) -> bool, "has new text"),
        (old, &before, &after, &lost, "lost text"),
    ] {
        let known: HashSet<&str> = those.iter().map(|text| text.key.as_str()).collect();
        let mut groups: BTreeMap<bool, Vec<&Text<'_>>> = BTreeMap::new();
        for text in these.iter().filter(|text| !known.contains(text.key.as_str())) {
            let is_used = document.entries[text.entry].is_used;
            if !is_used || (!widens && counts(text)) {
                groups.entry(is_used).or_default().push(text);
            }
        }
        for (is_used, mut texts) in groups {
            texts.sort_by_key(|text| !text.is_prose);
            let path = texts.first().map(|text| document.path(text.entry, text.keyword)).unwrap_or_default();
            let place = if is_used { "" } else { ", in a definition that nothing uses" };
            let show = |text: &&Text<'_>| if text.is_prose { quote(&text.shown) } else { code(&text.shown) };
            let summary = format!(
                "{} {verb} that the model reads{place}: {}",
                owner.schema(),
                list(texts.iter().map(show), "and")
            );
            changes.push(Change::new(Risk::Widening, owner.path() + &path, summary));
        }
    }
    changes
}

/// Each definition's name, and whether a `$ref` leads to it.
fn definitions<'a>(document: &Document<'a>) -> impl Iterator<Item = (&'a str, bool)> {
    document.entries.iter().filter_map(|entry| match entry.origin {
        Some((_, keyword, Slot::Name(name))) if is_definitions(keyword) => Some((name, entry.is_used)),
        _ => None,
    })
}

/// Whether a text is short and unbroken, as names are. A sentence is neither.
fn is_name(text: &str) -> bool {
    const MOST_WORDS: usize = 4;
    // A word begins after anything but a letter, or where a capital follows a small letter.
    let padded = [b" ", text.as_bytes()].concat();
    let begins_word = |[before, first, second]: &[u8; 3]| {
        let is_apart = !before.is_ascii_alphabetic() || (before.is_ascii_lowercase() && first.is_ascii_uppercase());
        is_apart && first.is_ascii_alphabetic() && second.is_ascii_alphabetic()
    };
    text.len() <= MAX_NAME_CHARS
        && text.bytes().all(|byte| byte.is_ascii_graphic())
        && padded.array_windows().filter(|three| begins_word(three)).count() <= MOST_WORDS
}

fn texts<'a>(document: &Document<'a>) -> Vec<Text<'a>> {
    let mut texts = Vec::new();
    for (index, entry) in document.entries.iter().enumerate() {
        for (keyword, value, role) in document.members(entry.schema) {
            let mut add = |shown: &str, is_prose| {
                let key = if is_prose { words::words(shown).join(" ") } else { format!("\n{shown}") };
                if !key.is_empty() {
                    texts.push(Text { key, shown: shown.to_owned(), is_prose, entry: index, keyword });
                }
            };
            let value = if keyword == "discriminator" { discriminator(document, value) } else { value };
            match (role, value) {
                (Role::Combinator, _) => {}
                (Role::Scaffold, _) if keyword == "$schema" => {}
                // Definitions and anchors may be renamed freely, but not to a sentence.
                (Role::Scaffold, _) => {
                    let names = members(value).map(|(name, _)| name).filter(|_| is_definitions(keyword));
                    names.chain(value.as_str()).filter(|name| !is_name(name)).for_each(|name| add(name, true));
                }
                (_, Value::String(text)) if PROSE.contains(&keyword) => {
                    if !(keyword == "title" && repeats_name(entry, text)) {
                        add(text, true);
                    }
                }
                (Role::Constraint, _) if keyword == "type" => {}
                (Role::Constraint, _) if keyword.starts_with("dependen") => {
                    for (name, needs) in members(value) {
                        items(needs).iter().filter_map(Value::as_str).chain([name]).for_each(|name| add(name, false));
                    }
                }
                (Role::Constraint, _) if keyword::subschemas(keyword, value).is_some() => {
                    let is_map = matches!(keyword, "properties" | "patternProperties");
                    members(value).filter(|_| is_map).for_each(|(name, _)| add(name, false));
                }
                _ if role == Role::Constraint || keyword == "default" => {
                    let is_list = matches!(keyword, "enum" | "required");
                    for one in if is_list { items(value) } else { std::slice::from_ref(value) } {
                        match one {
                            Value::String(text) => add(text, false),
                            Value::Array(_) | Value::Object(_) => add(&canonical(one), false),
                            _ => {}
                        }
                    }
                }
                _ => add(&format!("{keyword}: {}", canonical(value)), true),
            }
        }
    }
    texts
}

/// Whether a title only spells out the name of its member, as generated titles do.
fn repeats_name(entry: &Entry<'_>, title: &str) -> bool {
    let letters = |text: &str| text.replace([' ', '_', '-'], "").to_ascii_lowercase();
    matches!(entry.origin, Some((_, "properties", Slot::Name(name))) if letters(name) == letters(title))
}
