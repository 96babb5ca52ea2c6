//! The monitor's judgment: whether a call follows another pack's lead, or carries another pack's data to the network.
//!
//! [`Memory`] keeps where a run first met each resource (`resources`) and each piece of data (`data`). A lead is a
//! resource that another pack named first. What the model itself said first belongs to no pack.
//!
//! [`flow`] compares no text. It judges a call by what its run has seen, and by its `destination`.

mod data;
mod destination;
pub(crate) mod flow;
mod resources;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use serde_json::Value;

pub(crate) use self::destination::Destination;
use self::resources::Found;
use super::unveil::unveil;
use crate::contract::limits::{MAX_MARKS, MAX_MONITORED_KEYS, MAX_QUOTE_BYTES, MAX_RECORDED_BYTES};
use crate::contract::{Mark, MarkKind, Trace, text};

/// An argument with several lines, or more words than this, is content, such as a file's. It is not searched for
/// resources unless it is a declared path or the tool has a network grant.
const LONGEST_NAMING: usize = 64;

/// A text of up to this many bytes is read again each time, which takes less than remembering it.
const SHORT_TEXT: usize = 256;

/// Stands in a mark for the data of an answer that could not be read.
const UNREAD: &str = "(perhaps part of an answer that the ledger no longer keeps)";

/// The hash of a resource or a piece of data. It is seeded anew in each process, so no text can aim for a collision.
type Key = u64;

static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

fn key(kind: MarkKind, bytes: &[u8]) -> Key {
    HASHER.hash_one((kind as u8, bytes))
}

/// The key that records that a call has come across this path.
fn found_key(path: &str) -> Key {
    !key(MarkKind::Resource, path.as_bytes())
}

/// The key that records that a URL with this start has been met, under any scheme.
fn url_key(start: &str) -> Key {
    !key(MarkKind::Data, start.split_once("://").map_or(start, |(_, rest)| rest).as_bytes())
}

/// The resources that the packs' own text names, each with those packs.
#[derive(Default)]
pub(crate) struct Mentions(HashMap<Key, Vec<Arc<str>>>);

impl Mentions {
    pub(crate) fn add(&mut self, pack: &Arc<str>, text: &str) {
        resources::each(&unveil(text).text, &mut |resource, _| {
            let packs = self.0.entry(key(MarkKind::Resource, resource.as_bytes())).or_default();
            packs.extend((packs.last() != Some(pack)).then(|| pack.clone()));
        });
    }
}

/// A call that is over.
pub(crate) struct Past<'a> {
    pub(crate) call: String,
    pub(crate) pack: &'a str,
    pub(crate) arguments: &'a Value,
    /// The result or the error that the model was given.
    pub(crate) answer: &'a Value,
    pub(crate) trace: &'a Trace,
}

/// A call that is asked for.
pub(crate) struct Intent<'a> {
    pub(crate) pack: &'a str,
    pub(crate) arguments: &'a Value,
    /// The parameters that are declared as paths, and such fields of parameters as `edits.path`.
    pub(crate) paths: Vec<&'a str>,
    /// Each name of each of its mounts' folders: the guest's, the real one and the operator's.
    pub(crate) folders: Vec<String>,
    pub(crate) has_network: bool,
}

struct Sighting {
    /// Of two sightings, the earlier has the lower number.
    number: u64,
    /// The pack and the call. None for the model's own words, and for a file that a call really found.
    origin: Option<(String, String)>,
}

/// Where a run first met things. When it is full it forgets the older half.
#[derive(Default)]
pub(crate) struct Memory {
    older: HashMap<Key, Arc<Sighting>>,
    newer: HashMap<Key, Arc<Sighting>>,
    sightings: u64,
    /// For each pack, its first call whose answer could not be read. That may have held anything.
    unread: BTreeMap<String, String>,
}

/// Who first named a resource that a call names.
enum Naming {
    /// The call's own pack did, or one of the run's calls found it by itself.
    Harmless,
    /// Another pack did, so the call follows that pack's lead.
    Lead(Origin),
}

impl Naming {
    fn by(other_pack: Option<Origin>) -> Self {
        other_pack.map_or(Self::Harmless, Self::Lead)
    }

    fn lead(self) -> Option<Origin> {
        if let Self::Lead(origin) = self { Some(origin) } else { None }
    }
}

impl Memory {
    /// Remembers a call's resources, or its data.
    pub(crate) fn note(&mut self, kind: MarkKind, past: &Past) {
        let (nobody, pack) = (self.sighting(None), self.sighting(Some((past.pack.to_owned(), past.call.clone()))));
        let found = LazyCell::new(|| Found::by(past.trace));
        let events = LazyCell::new(|| HASHER.hash_one((&past.trace.events, past.trace.totals.reads)));
        for (value, sighting) in [(past.arguments, &nobody), (past.answer, &pack)] {
            strings(value, &mut |text| {
                if text.len() > SHORT_TEXT && !self.is_new(HASHER.hash_one((kind as u8, text, *events)), &nobody) {
                    return;
                }
                let text = unveil(&text[..text.floor_char_boundary(MAX_RECORDED_BYTES)]).text;
                match kind {
                    MarkKind::Data => {
                        data::pieces(&text, &mut |piece| self.keep(key(kind, piece), sighting));
                        resources::urls(&text, &mut |url| {
                            resources::starts(url).for_each(|start| self.keep(url_key(start), sighting));
                        });
                    }
                    MarkKind::Resource => resources::each(&text, &mut |resource, may_be_path| {
                        let is_found = may_be_path && found.holds(resource);
                        self.keep(key(kind, resource.as_bytes()), if is_found { &nobody } else { sighting });
                        if is_found {
                            self.keep(found_key(resource), &nobody);
                        }
                    }),
                    MarkKind::Flow => {}
                }
            });
        }
    }

    /// Remembers that a call's answer is not to be had.
    pub(crate) fn note_unread(&mut self, pack: &str, call: &str) {
        self.unread.entry(pack.to_owned()).or_insert_with(|| call.to_owned());
    }

    pub(crate) fn check(&self, mentions: &Mentions, intent: &Intent) -> Vec<Mark> {
        let (mut marks, mut carried) = (Vec::<Mark>::new(), Vec::<Mark>::new());
        let unread = self.unread.iter().filter(|(pack, _)| *pack != intent.pack);
        let unread = unread.map(|(pack, call)| (pack.clone(), Some(call.clone())));
        for origin in unread.clone().filter(|_| intent.has_network) {
            add(&mut carried, MarkKind::Data, UNREAD, Some(origin));
        }
        let mut has_destination = false;
        let mut parts = Vec::new();
        for (parameter, value) in intent.arguments.as_object().into_iter().flatten() {
            split_at_paths(parameter, value, &intent.paths, &mut parts);
        }
        for (value, is_path) in parts {
            let may_be_path = is_path || intent.paths.is_empty();
            let mut look_at = |text: &str| {
                let is_content = text.trim().contains('\n') || text.matches(' ').nth(LONGEST_NAMING).is_some();
                if is_content && !is_path && !intent.has_network {
                    return;
                }
                let is_destination = resources::is_url(text) && !std::mem::replace(&mut has_destination, true);
                let text = unveil(text).text;
                resources::named(&text, may_be_path, &intent.folders, &mut |written, spellings| {
                    let lead = spellings.iter().find_map(|aliases| self.first(mentions, intent.pack, aliases));
                    add(
                        &mut marks,
                        MarkKind::Resource,
                        written,
                        lead.map_or_else(|| unread.clone().next(), Naming::lead),
                    );
                });
                if intent.has_network {
                    // Following a known URL sends its server nothing new, so only what was added to it is checked.
                    let starts = resources::starts(&text).filter(|_| is_destination);
                    let known = starts.filter(|start| self.get(url_key(start)).is_some()).map(str::len).max();
                    data::runs(&text[known.unwrap_or(0)..], &mut |written, piece| {
                        let origin =
                            self.get(key(MarkKind::Data, piece)).and_then(|first| first.other_than(intent.pack));
                        let is_said = |mark: &Mark| origin.as_ref().is_some_and(|(_, call)| mark.call == *call);
                        if origin.is_some() && !carried.iter().any(is_said) {
                            add(&mut carried, MarkKind::Data, written(), origin);
                        }
                    });
                }
            };
            strings(value, &mut look_at);
            if intent.has_network {
                keys(value, &mut look_at);
            }
        }
        [marks, carried].concat()
    }

    /// Who first named a resource, if anyone has.
    fn first(&self, mentions: &Mentions, pack: &str, aliases: &[String]) -> Option<Naming> {
        let keys = || aliases.iter().map(|alias| key(MarkKind::Resource, alias.as_bytes()));
        let texts: Vec<&Arc<str>> = keys().filter_map(|key| mentions.0.get(&key)).flatten().collect();
        match texts.first() {
            // Descriptions give `package.json` or `src/main.rs` as examples, and a search then finds just those.
            Some(_) if aliases.iter().any(|alias| self.get(found_key(alias)).is_some()) => Some(Naming::Harmless),
            Some(other) => {
                Some(Naming::by(texts.iter().all(|text| ***text != *pack).then(|| (other.to_string(), None))))
            }
            None => keys()
                .filter_map(|key| self.get(key))
                .min_by_key(|first| first.number)
                .map(|first| Naming::by(first.other_than(pack))),
        }
    }

    fn sighting(&mut self, origin: Option<(String, String)>) -> Arc<Sighting> {
        self.sightings += 1;
        Arc::new(Sighting { number: self.sightings, origin })
    }

    /// Whether a text is yet to be read, by its key. Agents often read a file again, and only a first sighting counts.
    fn is_new(&mut self, key: Key, sighting: &Arc<Sighting>) -> bool {
        let is_new = !self.newer.contains_key(&key);
        self.keep(key, sighting);
        is_new
    }

    fn get(&self, key: Key) -> Option<&Arc<Sighting>> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    fn keep(&mut self, key: Key, sighting: &Arc<Sighting>) {
        if self.newer.len() >= MAX_MONITORED_KEYS / 2 {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.entry(key).or_insert_with(|| self.older.get(&key).unwrap_or(sighting).clone());
    }
}

/// A pack, and the call that returned the text. The call is None for the pack's own text.
type Origin = (String, Option<String>);

impl Sighting {
    fn other_than(&self, pack: &str) -> Option<Origin> {
        self.origin
            .as_ref()
            .filter(|(origin, _)| origin != pack)
            .map(|(origin, call)| (origin.clone(), Some(call.clone())))
    }
}

fn add(marks: &mut Vec<Mark>, kind: MarkKind, written: &str, origin: Option<Origin>) {
    // The cap is for each pack, so that data which may be sent cannot crowd out data which may not.
    let has_room = |(pack, _): &Origin| marks.iter().filter(|mark| mark.pack == *pack).count() < MAX_MARKS;
    let Some((pack, call)) = origin.filter(has_room) else { return };
    let mark = Mark { kind, value: text::cut(written, MAX_QUOTE_BYTES).into_owned(), pack, call, outside: None };
    marks.extend((!marks.contains(&mark)).then_some(mark));
}

/// Adds a named value to `parts`, with whether it is declared as a path. One that has such fields is taken apart.
fn split_at_paths<'a>(name: &str, value: &'a Value, paths: &[&str], parts: &mut Vec<(&'a Value, bool)>) {
    let has_paths = paths.iter().any(|path| path.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')));
    match value {
        Value::Array(items) if has_paths => items.iter().for_each(|item| split_at_paths(name, item, paths, parts)),
        Value::Object(fields) if has_paths => {
            fields.iter().for_each(|(field, value)| split_at_paths(&format!("{name}.{field}"), value, paths, parts));
        }
        _ => parts.push((value, paths.contains(&name))),
    }
}

/// Each key within a value, such as a header's name.
fn keys(value: &Value, visit: &mut impl FnMut(&str)) {
    value.as_array().into_iter().flatten().for_each(|item| keys(item, visit));
    for (key, member) in value.as_object().into_iter().flatten() {
        visit(key);
        keys(member, visit);
    }
}

/// Each string and number of a value.
pub(crate) fn strings(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| strings(item, visit)),
        Value::Object(members) => members.values().for_each(|member| strings(member, visit)),
        Value::Null | Value::Bool(_) => {}
    }
}
