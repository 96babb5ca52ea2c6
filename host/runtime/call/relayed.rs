//! What a call needs beside the usual checks if it gets a server's prompt, or reads one of its resources.
//!
//! Both are calls of read-only tools that toolpen adds to the server's own. The reader takes only a URI that the server
//! has listed, has linked to, or has a template for.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Runner;
use super::admit::Stop;
use super::handle::Handle;
use super::reply::Call;
use crate::contract::limits::{MAX_CALLS_SEARCHED_FOR_LINKS, MAX_REMEMBERED_LINKS};
use crate::contract::{Code, Digest, Failure, Fate, MarkKind, Result, Standing, content, served, text};
use crate::ledger::{Asked, Filter, Record};
use crate::review::render;
use crate::runtime::core::Core;
use crate::runtime::run::Run;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::upstream::Resources;

/// Whose words a call would send.
#[derive(PartialEq)]
pub(super) enum Wording {
    Callers,
    /// It only names what its server has offered, so it carries no data and needs no approval.
    Servers,
}

/// The URIs in a run's results, each with its server: the newer ones, and the older.
#[derive(Default)]
pub(crate) struct Links {
    newer: HashSet<Digest>,
    older: HashSet<Digest>,
}

impl Links {
    fn add(&mut self, server: &str, uri: &str) {
        let Self { newer, older } = self;
        if newer.len() >= MAX_REMEMBERED_LINKS {
            *older = std::mem::take(newer);
        }
        newer.extend(content::spellings(uri).iter().map(|uri| Digest::of(format!("{server} {uri}"))));
    }

    fn has(&self, server: &str, uri: &str) -> bool {
        [&self.newer, &self.older].iter().any(|links| links.contains(&Digest::of(format!("{server} {uri}"))))
    }
}

impl PinnedTool {
    /// Set for a server's reader.
    pub(crate) fn resources(&self) -> Option<&Resources> {
        self.pack.backend.resources(self.index)
    }

    /// The name of the prompt that it stands for, if it stands for one.
    pub(crate) fn prompt(&self) -> Option<String> {
        served::prompt_of_tool(self.name())
    }

    pub(crate) fn is_relayed(&self) -> bool {
        self.resources().is_some() || self.prompt().is_some()
    }

    /// Whether it belongs in a listing of tools. Many servers declare resources and have none.
    pub(crate) fn is_listed(&self) -> bool {
        self.prompt().is_none() && self.resources().is_none_or(|resources| !resources.is_empty())
    }

    /// Whether it is a reader whose server lists a URI, has a template for it, or has linked to it in this run.
    pub(crate) fn claims(&self, run: &Run, uri: &str) -> bool {
        self.resources().is_some_and(|resources| {
            resources.find(uri).is_some()
                || resources.has_template_for(uri)
                || run.links.lock().has(&self.pack.pin.name, uri)
        })
    }

    /// Whether its server has lately given a run's client this link on this host: in any run, unless this one has a
    /// workspace.
    pub(crate) fn has_linked(&self, core: &Core, run: &Run, uri: &str) -> Result<bool> {
        let (client, run) = (run.client(), run.is_apart().then(|| run.id.clone()));
        let is_in = |record: &Record| {
            let is_it = |link: &str| content::spellings(&content::unqualified(&self.pack.pin.name, link)).contains(uri);
            let is_given = record.failure.is_none() && !matches!(record.fate, Some(Fate::Pending | Fate::Rejected));
            let blocks = record.result.iter().filter_map(|result| result["content"].as_array()).flatten();
            let mut links = blocks.filter_map(content::link_of);
            let mut in_error = record.failure.iter().flat_map(content::links_of_error);
            let is_its = record.client == client && run.as_ref().is_none_or(|run| *run == record.run);
            is_its && (is_given && links.any(is_it) || in_error.any(is_it))
        };
        let (client, subject) = (Some(client.clone()), Some(self.subject.digest.to_string()));
        let filter =
            Filter { client, run: run.clone(), subject, limit: MAX_CALLS_SEARCHED_FOR_LINKS, ..Filter::default() };
        for found in core.ledger.page(&filter)?.records.iter().filter(|record| is_in(record)) {
            // A fleet's database can allow nothing.
            if core.ledger.call_if_own(&found.id)?.is_some_and(|own| is_in(&own) && own.subject == found.subject) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Refuses a read of a URI that its caller may not make up, and says whose words the call would send.
pub(super) async fn check(
    host: &Handle,
    run: &Run,
    toolset: &Toolset,
    tool: &PinnedTool,
    asked: &mut Asked,
) -> Result<Wording, Stop> {
    // Any other call is an operator's, or has been checked before it was held.
    if !asked.purpose.is_the_models() || !tool.is_relayed() {
        return Ok(Wording::Callers);
    }
    if tool.prompt().is_some() && !render::serves_skills(toolset.settings.descriptions) {
        let message = "under `descriptions = \"summary\"` in toolpen.toml, no prompt is served";
        return Err(Failure::new(Code::Disabled, message).into());
    }
    let (Some(resources), Some(uri)) = (tool.resources(), asked.arguments["uri"].as_str()) else {
        let is_bare = asked.arguments.as_object().is_some_and(|all| all.values().all(Value::is_null));
        return Ok(if is_bare { Wording::Servers } else { Wording::Callers });
    };
    let server = &tool.pack.pin.name;
    let uri = content::unqualified(server, uri);
    let is_linked = |uri: &str| run.links.lock().has(server, uri);
    if resources.find(&uri).is_some()
        || is_linked(&uri)
        || is_linked(&content::qualified(server, &uri))
        || tool.has_linked(host.blocking().await, run, &uri)?
    {
        // The host of a URI that a server has made up for itself is no place. The server stays a destination.
        let is_web = uri.to_ascii_lowercase().starts_with("http");
        asked.marks.retain(|mark| is_web || mark.kind != MarkKind::Flow || !is_origin(&mark.value, &uri));
        return Ok(Wording::Servers);
    }
    let shown = text::cut(&uri, 200);
    if !resources.has_template_for(&uri) {
        let message = format!(
            "the server `{server}` has not listed or linked to `{shown}`, and has no template for it. Call the tool that \
             gave the link again, or list the resources"
        );
        return Err(Failure::new(Code::UnknownResource, message).into());
    }
    let is_vouched = toolset.settings.server(server).assumes_read_only(tool.manifest());
    if !is_vouched && has_tool_turned_off(host.blocking().await, run, toolset, tool)? {
        let message = format!(
            "a tool of `{server}` is turned off for this caller, and `{shown}` could reach what that tool does. Only \
             what the server lists or links to can be read. An operator can add \"{}\" to `assume_read_only` in \
             [servers.{server}]",
            tool.name()
        );
        return Err(Failure::new(Code::Disabled, message).into());
    }
    Ok(Wording::Callers)
}

fn is_origin(origin: &str, uri: &str) -> bool {
    origin.contains("://") && uri.get(..origin.len()).is_some_and(|start| start.eq_ignore_ascii_case(origin))
}

/// Whether one of the server's own tools is disabled, left out by the filter, beyond the run's scope, or quarantined.
fn has_tool_turned_off(core: &Core, run: &Run, toolset: &Toolset, reader: &PinnedTool) -> Result<bool> {
    let standings = core.standings(toolset)?;
    let running =
        standings.iter().filter(|(tool, standing, _)| tool.is_offered() && *standing != Standing::Quarantined);
    let running: HashSet<&str> = running.map(|(tool, ..)| tool.name()).collect();
    let mut names = reader.pack.pin.tools.keys().filter(|name| served::prompt_of_tool(name).is_none());
    Ok(names.any(|name| !run.has_tool(name) || !running.contains(name.as_str())))
}

/// Remembers the links in a result or an error that is about to be given. One that another server claims too gets its
/// own server's name, so that neither can answer for the other.
pub(super) fn note_links(run: &Run, toolset: &Toolset, tool: &PinnedTool, mut call: Call) -> Call {
    if !call.record.is_of_server() {
        return call;
    }
    let (server, mut readers) = (&tool.pack.pin.name, None);
    let mut note = |uri: &mut String| {
        let readers: &Vec<_> = readers.get_or_insert_with(|| readers_of(run, toolset).collect());
        let (own, others): (Vec<&PinnedTool>, Vec<_>) = readers.iter().partition(|it| it.pack.pin.name == *server);
        if own.is_empty() || content::check_readable(uri).is_err() {
            return;
        }
        if content::qualifier(uri).is_some() || others.iter().any(|other| other.claims(run, uri)) {
            *uri = content::qualified(server, uri);
        }
        run.links.lock().add(server, uri);
    };
    if let Some(failure) = &mut call.record.failure {
        for given in BTreeSet::from_iter(content::links_of_error(failure).map(str::to_owned)) {
            let mut served = given.clone();
            note(&mut served);
            if served != given {
                content::relink(failure, &given, &served);
            }
        }
        return call;
    }
    let blocks = call.record.result.as_mut().and_then(|it| it.get_mut("content")?.as_array_mut());
    for block in blocks.into_iter().flatten() {
        let place = content::URI_PLACES.iter().find(|place| block.pointer(place).is_some());
        if let Some(Value::String(uri)) = place.and_then(|place| block.pointer_mut(place)) {
            note(uri);
        }
    }
    call
}

/// Remembers the links in the result of a staged call, which its caller gets only now that it has landed.
pub(crate) fn note_landed(Runner { core, run, .. }: &Runner, call: Call) -> Call {
    let toolset = core.toolset.read().clone();
    match toolset.tool(&call.record.tool) {
        Some(tool) => note_links(run, &toolset, tool, call),
        None => call,
    }
}

/// The readers that a run knows of. One that is disabled still has its URIs, which pass to no other server.
pub(crate) fn readers_of<'a>(run: &Run, toolset: &'a Toolset) -> impl Iterator<Item = &'a PinnedTool> {
    let readers = toolset.tools.iter().filter(|tool| tool.resources().is_some() && run.has_tool(tool.name()));
    readers.map(|tool| &**tool)
}
