//! The tools in force: as the model is shown them, and as an operator sees them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::Host;
use super::session::Seen;
use super::skills::SkillStatus;
use super::toolset::{PinnedTool, Problem, Toolset};
use crate::contract::{Class, Code, Descriptions, Digest, EffectsMode, Error, Limit, Result, Standing};
use crate::ledger::{CallId, Conduct};
use crate::policy::{Pin, standing};
use crate::review::{grants, render};

/// A tool that can be called.
#[derive(Clone, Debug)]
pub struct Tool {
    listing: Value,
    /// So it is for a WIT `option`. Another server may read null as "clear this field".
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

#[derive(Serialize)]
pub(crate) struct Status {
    pub(crate) toolset: Digest,
    /// K.
    pub(crate) observations: u64,
    pub(crate) tools: Vec<ToolStatus>,
    pub(crate) skills: Vec<SkillStatus>,
    pub(crate) problems: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(crate) struct ToolStatus {
    pub(crate) name: String,
    pub(crate) class: Class,
    pub(crate) standing: Standing,
    pub(crate) evidence: u64,
    pub(crate) digest: Digest,
    /// The key's fingerprint.
    pub(crate) publisher: String,
    /// The name of the trust root that vouches for it.
    #[serde(skip)]
    pub(crate) root: Option<String>,
    /// Whether a promotion would be granted now.
    #[serde(skip)]
    pub(crate) is_promotable: bool,
    pub(crate) pack: String,
    pub(crate) version: String,
    pub(crate) grants: Vec<String>,
    pub(crate) effects: EffectsMode,
    pub(crate) disabled: bool,
    pub(crate) sandboxed: bool,
    pub(crate) drifted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) quarantined_by: Option<CallId>,
}

/// What a listing would hold now: its toolset, and each tool with whether it is called read-only.
pub(crate) type Outline = (Digest, BTreeMap<String, bool>);

impl Host {
    /// One page of the tools, and the cursor of the next.
    pub(crate) async fn tools_from(&self, cursor: Option<String>) -> Result<(Vec<Tool>, Option<String>)> {
        self.blocking(move |host| {
            let mut next = None;
            let tools = host.list(|names| {
                let (range, after) = host.page(names, cursor.as_deref())?;
                next = after;
                Ok(range)
            })?;
            Ok((tools, next))
        })
        .await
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

    pub(super) fn is_as_last_listed(&self) -> Result<bool> {
        let (now, _) = self.outline()?;
        Ok(self.session.seen.lock().as_ref().is_some_and(|seen| seen.last == now))
    }

    /// Lists those of the tools for the model that `choose` picks by their names, and notes that this run has seen them.
    pub(super) fn list(&self, choose: impl FnOnce(&[&str]) -> Result<Range<usize>>) -> Result<Vec<Tool>> {
        let toolset = self.core.toolset()?;
        let shown = self.shown(&toolset)?;
        let outline = outline(&toolset, &shown);
        let shown = shown[choose(&shown.iter().map(|(tool, _)| tool.name()).collect::<Vec<_>>())?].to_vec();
        let mut seen = self.session.seen.lock();
        if self.session.spans_hosts || seen.as_ref().is_none_or(|seen| seen.last != outline) {
            self.core.record_toolset(&toolset)?;
            self.core.ledger.note_listing(
                &self.session.run,
                &self.session.client(),
                toolset.digest,
                Some(&outline.1),
            )?;
        }
        let mut contracts = seen.take().map(|seen| seen.contracts).unwrap_or_default();
        contracts.extend(shown.iter().map(|(tool, _)| (tool.name().to_owned(), tool.contract_digest)));
        *seen = Some(Seen { contracts, last: outline });
        Ok(shown.into_iter().map(render).collect())
    }

    /// The same listing, for an operator to read. No model sees it, so it is not noted.
    pub(crate) fn preview(&self) -> Result<(Digest, Vec<Tool>)> {
        let toolset = self.core.toolset()?;
        Ok((toolset.digest, self.shown(&toolset)?.into_iter().map(render).collect()))
    }

    /// What the server tells the model beside its tools.
    pub(crate) fn instructions(&self) -> Result<String> {
        let toolset = self.core.toolset()?;
        let (mode, is_exploring) = (toolset.settings.descriptions, self.core.folder.explored_for.is_some());
        let has_servers = toolset
            .tools
            .iter()
            .any(|tool| tool.is_offered() && tool.pack.pin.is_server() && self.session.has_tool(tool.name()));
        Ok(render::instructions(mode, is_exploring, !self.preview_skills()?.is_empty(), has_servers))
    }

    /// Differs from one moment to the next if a client should list again. Also gives what is wrong in the folder.
    pub(crate) fn outline(&self) -> Result<(Outline, Vec<String>)> {
        let toolset = self.core.toolset()?;
        Ok((outline(&toolset, &self.shown(&toolset)?), problems(&toolset)))
    }

    pub(crate) fn status(&self) -> Result<Status> {
        self.status_of(&*self.core.toolset()?)
    }

    pub(super) fn status_of(&self, toolset: &Toolset) -> Result<Status> {
        self.core.record_toolset(toolset)?;
        let mut problems = problems(toolset);
        let observed = toolset.tools.iter().filter(|tool| tool.declared.class == Class::ReadOnly);
        let identities: Vec<_> = observed.map(|tool| tool.subject.identity).collect();
        let ledger = &self.core.ledger;
        let counts =
            ledger.check_reachable().and_then(|()| ledger.evidence(&identities, toolset.settings.observations()));
        let counts = counts
            .map_err(|error| problems.push(format!("evidence cannot be counted, since {error}")))
            .unwrap_or_default();
        let evidence = |tool: &PinnedTool| counts.get(&tool.subject.identity).copied().unwrap_or(0);
        let status = |(tool, standing, mut conduct): (&Arc<PinnedTool>, Standing, Conduct)| ToolStatus {
            name: tool.name().to_owned(),
            class: tool.declared.class,
            standing,
            evidence: evidence(tool),
            digest: tool.subject.digest,
            publisher: tool.subject.publisher.clone(),
            root: tool.pack.root_file.as_ref().and_then(|file| Some(file.file_stem()?.to_str()?.to_owned())),
            is_promotable: standing == Standing::Probation
                && evidence(tool) >= toolset.settings.observations()
                && toolset.settings.descriptions != Descriptions::Raw
                && !tool.is_disabled,
            pack: tool.pack.pin.name.to_string(),
            version: tool.pack.pin.version.clone(),
            grants: grants::phrases(&tool.manifest().grants),
            effects: tool.effects,
            disabled: tool.is_disabled,
            sandboxed: !tool.pack.pin.is_server(),
            drifted: conduct.is_drifted,
            quarantined_by: conduct.quarantined_by.pop(),
        };
        let tools = self.standings(toolset)?.into_iter().map(status).collect();
        Ok(Status {
            toolset: toolset.digest,
            observations: toolset.settings.observations(),
            tools,
            skills: self.skill_statuses(toolset)?,
            problems,
        })
    }

    fn shown<'a>(&self, toolset: &'a Toolset) -> Result<Vec<(&'a PinnedTool, Standing)>> {
        let runs = |standing: Standing| !matches!(standing, Standing::Quarantined | Standing::Revoked);
        let all = self.standings(toolset)?.into_iter().map(|(tool, standing, _)| (&**tool, standing));
        Ok(all
            .filter(|(tool, standing)| tool.is_offered() && runs(*standing) && self.session.has_tool(tool.name()))
            .collect())
    }

    fn standings<'a>(&self, toolset: &'a Toolset) -> Result<Vec<(&'a Arc<PinnedTool>, Standing, Conduct)>> {
        let (mut conduct, revoked) = (self.core.ledger.all_conduct()?, self.core.ledger.revocations()?);
        let judge = |tool: &'a Arc<PinnedTool>| {
            let conduct = conduct.remove(&tool.subject.identity).unwrap_or_default();
            let is_revoked =
                revoked.contains_key(&tool.subject.digest.to_string()) || revoked.contains_key(&tool.subject.publisher);
            (tool, standing::of(&tool.declared, &conduct, is_revoked), conduct)
        };
        Ok(toolset.tools.iter().map(judge).collect())
    }
}

fn render((tool, standing): (&PinnedTool, Standing)) -> Tool {
    Tool {
        listing: render::with_standing(&tool.listing, standing == Standing::Promoted),
        null_is_absent: !tool.pack.pin.is_server(),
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

pub(super) fn problems(toolset: &Toolset) -> Vec<String> {
    let describe = |Problem { pack, error }: &Problem| match pack {
        Some(name) if toolset.lock.pin(name).is_some_and(Pin::is_server) => {
            format!("the server `{name}` is left out: {error}")
        }
        Some(pack) => format!("the pack `{pack}` is left out: {error}"),
        None => format!("{error}"),
    };
    toolset.problems.iter().map(describe).collect()
}
