//! The tools and skills in force, as the model is shown them.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;

use super::Session;
use crate::contract::{Class, Code, Digest, Error, Limit, Result, Standing};
use crate::review::render;
use crate::runtime::call::Runner;
use crate::runtime::run::{Outline, Seen};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::runtime::toolset::skills::Skill;

/// How often to look for a change. Polling sees one in the ledger as well as in a file, on any filesystem.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_millis(200);

/// A tool that can be called.
#[derive(Clone, Debug)]
pub struct Tool {
    listing: Value,
    /// Null means "left out", as it does for a WIT `option`. Another server may read null as "clear this field".
    null_is_absent: bool,
    class: Class,
    standing: Standing,
}

impl Tool {
    /// `<pack>_<function>`.
    pub fn name(&self) -> &str {
        self.listing["name"].as_str().unwrap_or_default()
    }

    /// The description that the model is to read.
    pub fn description(&self) -> &str {
        self.listing["description"].as_str().unwrap_or_default()
    }

    /// The JSON Schema that its arguments are held to.
    pub fn input_schema(&self) -> &Value {
        &self.listing["inputSchema"]
    }

    /// What its manifest claims.
    pub fn class(&self) -> Class {
        self.class
    }

    /// How far it is believed. Only a [`Standing::Promoted`] tool should be treated as read-only.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// The whole tool, as MCP's `tools/list` has it.
    pub fn to_mcp(&self) -> Value {
        self.listing.clone()
    }

    /// The tool as a model provider's API takes it, with the same text as [`to_mcp`](Self::to_mcp).
    pub fn to_shape(&self, shape: render::Shape) -> Value {
        shape.of(&self.listing, self.null_is_absent)
    }
}

impl Session {
    /// One page of the tools, and the cursor of the next.
    pub(crate) fn tools_from(&self, cursor: Option<&str>) -> Result<(Vec<Tool>, Option<String>)> {
        let mut next = None;
        let tools = self.list(|names| {
            let (range, after) = self.page(names, cursor)?;
            next = after;
            Ok(range)
        })?;
        Ok((tools, next))
    }

    /// The part of a listing that a cursor means, and the next cursor. One is good only for the listing that it came
    /// from, so that no client misses or repeats an item.
    pub(crate) fn page(&self, names: &[&str], cursor: Option<&str>) -> Result<(Range<usize>, Option<String>)> {
        let mark = Digest::of(names.join("\n")).short();
        let start = cursor
            .map_or(Some(0), |cursor| cursor.strip_prefix(&mark)?.parse().ok().filter(|start| *start < names.len()));
        let stale = || {
            Error::usage(
                Code::BadCursor,
                "the cursor is not one of this listing, which may have changed: list from the start",
            )
            .shown_to_model()
        };
        let start = start.ok_or_else(stale)?;
        let end = names.len().min(start + self.host_limits().size(Limit::PageSize));
        Ok((start..end, (end < names.len()).then(|| format!("{mark}{end}"))))
    }

    pub(crate) fn is_as_last_listed(&self) -> Result<bool> {
        let (now, _) = self.outline()?;
        Ok(self.0.run.seen.lock().as_ref().is_some_and(|seen| seen.last == now))
    }

    /// Lists those of the tools for the model that `choose` picks by their names, and notes that this run has seen
    /// them.
    pub(crate) fn list(&self, choose: impl FnOnce(&[&str]) -> Result<Range<usize>>) -> Result<Vec<Tool>> {
        let toolset = self.0.core.toolset()?;
        let shown = self.shown(&toolset)?;
        let outline = outline(&toolset, &shown);
        let shown = shown[choose(&shown.iter().map(|(tool, _)| tool.name()).collect::<Vec<_>>())?].to_vec();
        let mut seen = self.0.run.seen.lock();
        if self.0.run.spans_hosts || seen.as_ref().is_none_or(|seen| seen.last != outline) {
            self.0.core.record_toolset(&toolset)?;
            self.0.core.ledger.note_listing(&self.0.run.id, &self.0.run.client(), toolset.digest, Some(&outline.1))?;
        }
        let mut contracts = seen.take().map(|seen| seen.contracts).unwrap_or_default();
        contracts.extend(shown.iter().map(|(tool, _)| (tool.name().to_owned(), tool.contract_digest)));
        *seen = Some(Seen { contracts, last: outline });
        Ok(shown.into_iter().map(render).collect())
    }

    /// The listing as it would be now. No model sees it, so it does not go on record.
    pub(crate) fn preview(&self) -> Result<(Digest, Vec<Tool>)> {
        let toolset = self.0.core.toolset()?;
        Ok((toolset.digest, self.shown(&toolset)?.into_iter().map(render).collect()))
    }

    /// What the server tells the model beside its tools.
    pub(crate) fn instructions(&self) -> Result<String> {
        let toolset = self.0.core.toolset()?;
        let (mode, is_exploring) = (toolset.settings.descriptions, self.0.core.folder.explored_for.is_some());
        let has_servers = toolset
            .tools
            .iter()
            .any(|tool| tool.is_offered() && !tool.pack.pin.is_sandboxed() && self.0.run.has_tool(tool.name()));
        Ok(render::instructions(mode, is_exploring, !self.preview_skills()?.is_empty(), has_servers))
    }

    /// Differs from one moment to the next if a client should list again. Also gives what is wrong in the folder.
    pub(crate) fn outline(&self) -> Result<(Outline, Vec<String>)> {
        let toolset = self.0.core.toolset()?;
        let mut problems = toolset.complaints();
        problems.extend(toolset.omissions().all().map(|out| out.notice()));
        Ok((outline(&toolset, &self.shown(&toolset)?), problems))
    }

    /// The skills for the model. That this run was shown them goes on record.
    pub(crate) fn skills(&self) -> Result<Vec<Skill>> {
        let toolset = self.0.core.toolset()?;
        let skills = self.served_skills(&toolset)?;
        if !skills.is_empty() {
            self.note_shown(&toolset)?;
        }
        Ok(skills)
    }

    /// Puts on record that this run has been shown a toolset's text, other than that of its tools.
    pub(super) fn note_shown(&self, toolset: &Toolset) -> Result<()> {
        let Runner { core, run, .. } = &self.0;
        let mut noted = run.noted_toolset.lock();
        if *noted != Some(toolset.digest) {
            core.record_toolset(toolset)?;
            core.ledger.note_listing(&run.id, &run.client(), toolset.digest, None)?;
            *noted = Some(toolset.digest);
        }
        Ok(())
    }

    /// The skills as they would be served now. This does not go on record.
    pub(crate) fn preview_skills(&self) -> Result<Vec<Skill>> {
        self.served_skills(&*self.0.core.toolset()?)
    }

    /// Differs from one moment to the next if a client should list the resources again.
    pub(crate) fn skills_outline(&self) -> Result<Vec<(Digest, Value)>> {
        Ok(self.preview_skills()?.iter().map(|skill| (skill.pack.pin.digest, skill.served.main().clone())).collect())
    }

    fn served_skills(&self, toolset: &Toolset) -> Result<Vec<Skill>> {
        let skills =
            render::serves_skills(toolset.settings.descriptions).then(|| self.0.core.skills(toolset)).transpose()?;
        Ok(skills.into_iter().flatten().filter(|skill| self.0.run.has_pack(skill.pack())).collect())
    }

    fn shown<'a>(&self, toolset: &'a Toolset) -> Result<Vec<(&'a PinnedTool, Standing)>> {
        Ok(self.usable(toolset)?.into_iter().filter(|(tool, _)| tool.is_listed()).collect())
    }

    /// All that this run may call, with what stands for prompts and resources.
    pub(super) fn usable<'a>(&self, toolset: &'a Toolset) -> Result<Vec<(&'a PinnedTool, Standing)>> {
        let runs = |standing: Standing| !matches!(standing, Standing::Quarantined | Standing::Revoked);
        let all = self.0.core.standings(toolset)?.into_iter().map(|(tool, standing, _)| (tool, standing));
        Ok(all
            .filter(|(tool, standing)| tool.is_offered() && runs(*standing) && self.0.run.has_tool(tool.name()))
            .collect())
    }
}

fn render((tool, standing): (&PinnedTool, Standing)) -> Tool {
    Tool {
        listing: render::with_standing(&tool.listing, standing == Standing::Promoted),
        null_is_absent: tool.pack.backend.code().is_some(),
        class: tool.declared.class,
        standing,
    }
}

fn outline(toolset: &Toolset, shown: &[(&PinnedTool, Standing)]) -> Outline {
    (
        toolset.digest,
        shown.iter().map(|(tool, standing)| (tool.name().to_owned(), *standing == Standing::Promoted)).collect(),
    )
}
