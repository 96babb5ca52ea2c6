//! Says in a few plain words what a schema accepts, such as `a whole number from 1 to 100`.

use serde_json::Value;

use super::form::{Form, Values};
use super::keyword::Kind;
use super::reader::{Node, Reader};
use super::shape::{Bound, End};
use crate::review::diff::bounds::Bounded;
use crate::review::diff::phrase::{LISTED, code, json, list, quote};

impl<'a> Reader<'a> {
    /// What a new member accepts, with its default and its description.
    pub(super) fn introduce(&self, view: &[&'a Value]) -> Bounded<String> {
        let node = self.node(view)?;
        let note = |keyword| {
            let of_branches = node.shapes.iter().filter_map(|shape| shape.notes.get(keyword));
            node.notes.get(keyword).into_iter().chain(of_branches).flatten().next()
        };
        let mut words = self.describe(&node, true)?;
        if let [shape] = node.shapes.as_slice()
            && shape.values.as_ref().is_some_and(|values| values.len() == 1)
        {
            words.insert_str(0, "always ");
        }
        if let Some(default) = note("default").filter(|default| !default.value.is_null()) {
            words += &format!(", by default {}", json(&default.canonical));
        }
        if let Some(description) =
            note("description").and_then(|note| note.value.as_str()).filter(|text| !text.is_empty())
        {
            words += &format!(", described as {}", quote(description));
        }
        Ok(words)
    }

    /// With `in_depth`, a list's items are described too, but never the items of those.
    pub(super) fn describe(&self, node: &Node<'a>, in_depth: bool) -> Bounded<String> {
        self.budget.spend(node.weight)?;
        if node.notes.contains_key("$ref") {
            return Ok("whatever its `$ref` allows".to_owned());
        }
        if node.admits_anything() {
            return Ok("any value".to_owned());
        }
        let kinds = Kind::ALL.iter().map(|kind| self.forms(node, *kind)).collect::<Bounded<Vec<_>>>()?;
        self.describe_all(&kinds.iter().flat_map(|forms| forms.iter()).collect::<Vec<_>>(), in_depth)
    }

    pub(super) fn describe_all(&self, forms: &[&Form<'a>], in_depth: bool) -> Bounded<String> {
        let mut phrases = Vec::new();
        for form in forms {
            // Past the first few, `list` only counts its items, so they need no words.
            let is_shown = phrases.len() < LISTED;
            let phrase = if is_shown { self.describe_form(form, in_depth)? } else { String::new() };
            if !is_shown || !phrases.contains(&phrase) {
                phrases.push(phrase);
            }
        }
        Ok(if phrases.is_empty() { "no value at all".to_owned() } else { list(phrases, "or") })
    }

    pub(super) fn describe_form(&self, form: &Form<'a>, in_depth: bool) -> Bounded<String> {
        self.budget.spend(form.weight())?;
        let shape = &form.shape;
        match &form.values {
            Some(values) if form.kind == Kind::Boolean && values.len() == 2 => return Ok("a boolean".to_owned()),
            Some(values) => return Ok(listed(values)),
            None => {}
        }
        let bound = |end| shape.bounds.get(&(form.kind, end)).copied();
        let mut limits = match (bound(End::Lower), bound(End::Upper)) {
            (Some(low), Some(high)) if form.kind == Kind::Number && !low.is_exclusive && !high.is_exclusive => {
                format!(" from {} to {}", low.at, high.at)
            }
            (None, None) => String::new(),
            (low, high) => {
                let ends = [(End::Lower, low), (End::Upper, high)].into_iter();
                let ends: Vec<String> = ends.filter_map(|(end, bound)| Some(limit(form.kind, end, bound?))).collect();
                format!(" of {}", ends.join(" and "))
            }
        };
        for (keyword, labels) in shape.labels_of(form.kind) {
            limits += &format!(" with the {keyword} {}", list(labels.iter().map(|label| code(label)), "and"));
        }
        Ok(match form.kind {
            Kind::Text if limits.is_empty() && form.is_bare() => "any text".to_owned(),
            Kind::Text => format!("text{limits}"),
            Kind::Number => {
                let article = if form.is_bare() { "any" } else { "a" };
                format!("{article} {}number{limits}", if form.is_whole { "whole " } else { "" })
            }
            Kind::List if form.is_bare() => "a list of anything".to_owned(),
            Kind::List if in_depth && shape.prefix.is_empty() => {
                format!("a list{limits} (each item {})", self.describe(&*self.node(&shape.rest)?, false)?)
            }
            Kind::List => format!("a list{limits}"),
            _ if form.is_bare() => "a free-form object".to_owned(),
            _ if shape.properties.is_empty() && shape.required.is_empty() => "an object".to_owned(),
            _ if shape.properties.is_empty() => {
                format!("an object with {}", list(shape.required.iter().map(|name| code(name)), "and"))
            }
            _ => {
                let tag = self.tag(form)?.map(|tag| format!(" ({tag})")).unwrap_or_default();
                format!("an object with {}{tag}", list(shape.properties.keys().map(|name| code(name)), "and"))
            }
        })
    }

    fn tag(&self, form: &Form<'a>) -> Bounded<Option<String>> {
        let single = self.tags(form)?.into_iter().find(|(_, values)| values.len() == 1);
        Ok(single.and_then(|(name, values)| Some(format!("where {} is {}", code(name), json(values.first()?)))))
    }

    /// The words that pick a form out from others of its kind.
    pub(super) fn label(&self, form: &Form<'a>) -> Bounded<String> {
        let title = form.shape.notes.get("title").and_then(|notes| notes.first()?.value.as_str());
        match (self.tag(form)?, title) {
            (Some(tag), _) => Ok(tag),
            (None, Some(title)) => Ok(format!("as {}", code(title))),
            (None, None) => Ok(format!("as {}", self.describe_form(form, false)?)),
        }
    }
}

pub(super) fn listed(values: &Values<'_>) -> String {
    list(values.keys().map(|text| json(text)), "or")
}

/// Such as `at most 10 characters`, or `more than 0`.
pub(super) fn limit(kind: Kind, end: End, bound: Bound) -> String {
    let relation = match (end, bound.is_exclusive) {
        (End::Lower, false) => "at least",
        (End::Lower, true) => "more than",
        (End::Upper, false) => "at most",
        (End::Upper, true) => "less than",
    };
    let unit = match kind {
        Kind::Text => " character",
        Kind::List => " item",
        Kind::Object => " member",
        _ => "",
    };
    let amount = bound.at.to_string();
    format!("{relation} {amount}{unit}{}", if unit.is_empty() || amount == "1" { "" } else { "s" })
}
