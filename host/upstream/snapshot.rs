//! What is pinned of a server: its endpoint, its name, its tools and any grants, as one file, and the contracts made
//! from that.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::{self, Unusable};
use super::{Endpoint, naming, package};
use crate::contract::confinement::{Archives, Confinement};
use crate::contract::limits::{MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS, MAX_SERVER_NAME_CHARS, MAX_TOOLS_IN_PACK};
use crate::contract::{
    self, Access, Annotations, Class, Code, Contract, Descriptions, Digest, Error, Grants, Identity, PackName, Result,
    Runs, json, text,
};
use crate::pack::ToolManifest;
use crate::policy::{Pin, Sandboxing};
use crate::review::diff::{ToolVersion, Version};
use crate::review::{filter, render};

/// Version 2 added `confinement`. A listing without one is still written as version 1, so that its digest stays.
const FORMAT: u32 = 2;
/// The members of a listed tool that are pinned and compared. No other reaches the model.
const PINNED: [&str; 6] = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/// What a server says of itself on one connection.
pub(crate) struct Live {
    pub(super) server: String,
    version: String,
    /// In order of name.
    pub(super) tools: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    name: PackName,
    endpoint: Endpoint,
    server: String,
    version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    confinement: Option<Arc<Confinement>>,
    tools: Vec<Value>,
}

pub(crate) struct Snapshot {
    stored: Stored,
    bytes: Vec<u8>,
    /// One for each stored tool. Its `export` is the server's own name for it.
    tools: Vec<ToolManifest>,
    enforced: Vec<Value>,
    background_tool: ToolManifest,
    archives: Option<Arc<Archives>>,
}

impl Live {
    pub(super) fn new(server: &str, version: &str, listed: &[Value]) -> Self {
        let pinned = |tool: &Value| {
            let members = PINNED.into_iter().filter(|key| !tool[key].is_null());
            Value::Object(members.map(|key| (key.to_owned(), json::rounded(&tool[key]))).collect())
        };
        let mut tools: Vec<Value> = listed.iter().map(pinned).collect();
        tools.sort_by(|a, b| own_name(a).cmp(own_name(b)));
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || ".-+".contains(*c);
        let version: String = version.chars().filter(is_plain).take(MAX_NAME_CHARS).collect();
        Self { server: server.to_owned(), version: if version.is_empty() { "0".into() } else { version }, tools }
    }
}

impl Snapshot {
    /// Makes a snapshot of a live listing, with a warning for each tool that cannot be served and is left out.
    pub(crate) fn of(
        name: &PackName,
        endpoint: Endpoint,
        confinement: Option<Arc<Confinement>>,
        live: Live,
    ) -> Result<(Self, Vec<String>)> {
        let (mut tools, mut warnings) = (Vec::new(), Vec::new());
        for tool in &live.tools {
            let shown = text::cut(own_name(tool), 100);
            let usable = contract(tool, "").and_then(|(_, enforced)| {
                contract::schema::validator(&enforced).map(drop).map_err(|_| Unusable::Malformed)
            });
            match usable {
                Ok(()) => tools.push(tool.clone()),
                Err(Unusable::ExternalRef) => {
                    let message = format!(
                        "a schema of `{shown}` has a `$ref` that leaves the document, which is never accepted. Tell the server's author"
                    );
                    return Err(Error::refused(Code::ExternalRef, message));
                }
                Err(problem) => warnings.push(format!("the tool `{shown}` is left out: {problem}")),
            }
        }
        let Live { server, version, .. } = live;
        let format = if confinement.is_some() { FORMAT } else { 1 };
        let stored = Stored { format, name: name.clone(), endpoint, server, version, confinement, tools };
        Ok((Self::parse(format!("{:#}\n", json!(stored)).into_bytes())?, warnings))
    }

    /// Parses a stored snapshot. The file may have come with a repository, so every rule is checked again.
    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let bad = |problem: &dyn std::fmt::Display| {
            Error::refused(
                Code::BadListing,
                format!("the server's listing cannot be pinned, since {problem}. Tell its author"),
            )
        };
        let value = json::parse(&bytes).map_err(|error| bad(&error))?;
        if let Some(found) = value["format"].as_u64().filter(|found| *found > FORMAT.into()) {
            return Err(text::newer_format(found, FORMAT));
        }
        let stored: Stored = serde_json::from_value(value).map_err(|error| bad(&error))?;
        stored.endpoint.check()?;
        if stored.name.len() > MAX_SERVER_NAME_CHARS {
            return Err(Error::usage(
                Code::BadName,
                format!("give the server a name of at most {MAX_SERVER_NAME_CHARS} characters"),
            ));
        }
        if !(1..=MAX_TOOLS_IN_PACK).contains(&stored.tools.len()) {
            return Err(bad(&format!("it has {} usable tools, and not 1 to {MAX_TOOLS_IN_PACK}", stored.tools.len())));
        }
        let (grants, archives) = match (&stored.confinement, &stored.endpoint) {
            (None, _) => (Grants { runs: Runs::Unconfined, ..Grants::default() }, None),
            (Some(_), Endpoint::Url(_)) => return Err(bad(&"it confines a remote server")),
            (Some(confinement), _) => {
                confinement.check().map_err(|problem| bad(&problem))?;
                (
                    confined_grants(confinement.clone())?,
                    confinement.package.as_ref().map(package::archives).transpose()?,
                )
            }
        };
        let names: Vec<&str> = stored.tools.iter().map(own_name).collect();
        let (mut tools, mut enforced, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (tool, served) in stored.tools.iter().zip(naming::served(&stored.name, &names)) {
            let (mut contract, schema) = contract(tool, &served).map_err(|problem| bad(&problem))?;
            if let Some(served) = seen.replace(served) {
                return Err(bad(&format!("two tools would both be served as `{served}`")));
            }
            // A claim counts only where it is checked on every call.
            let mut grants = grants.clone();
            if stored.confinement.is_some() && claims_read_only(tool) {
                contract.annotations.class = Class::ReadOnly;
                grants.mounts.values_mut().for_each(|access| *access = Access::Read);
            }
            tools.push(manifest(contract, grants, own_name(tool)));
            enforced.push(schema);
        }
        let background_tool = background_tool(&stored.name, stored.confinement.as_deref())?;
        Ok(Self { stored, bytes, tools, enforced, background_tool, archives: archives.map(Arc::new) })
    }

    pub(crate) fn pin(&self) -> Result<Pin> {
        let Stored { name, endpoint, server, version, confinement, tools, .. } = &self.stored;
        let sandbox =
            confinement.as_ref().map(|confinement| json::digest(&json!(confinement))).transpose()?.map(|it| json!(it));
        let identity = |(served, listed): (&ToolManifest, &Value)| {
            let name = &served.contract.name;
            // Evidence and a promotion hold for the same code with the same grants.
            let parts =
                [json!(name), listed.clone(), json!(endpoint), json!(server)].into_iter().chain(sandbox.clone());
            Ok((name.clone(), Identity(json::digest(&parts.collect())?)))
        };
        Ok(Pin {
            name: name.clone(),
            version: version.clone(),
            source: endpoint.to_string(),
            digest: Digest::of(&self.bytes),
            publisher: None,
            rolled_back: false,
            sandbox: match (endpoint, confinement) {
                (Endpoint::Url(_), _) => None,
                (_, Some(_)) => Some(Sandboxing::Confined),
                (_, None) => Some(Sandboxing::Unconfined),
            },
            packages: self.archives.clone(),
            tools: self.tools.iter().zip(tools).map(identity).collect::<Result<_>>()?,
            promotions: Vec::new(),
            waivers: Vec::new(),
            without: Vec::new(),
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn name(&self) -> &PackName {
        &self.stored.name
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.stored.endpoint
    }

    pub(crate) fn confinement(&self) -> Option<&Arc<Confinement>> {
        self.stored.confinement.as_ref()
    }

    /// The tool that stands for what a confined server does outside calls.
    pub(crate) fn background_tool(&self) -> &ToolManifest {
        &self.background_tool
    }

    /// The server's own names for the tools that it says are read-only.
    pub(crate) fn read_only_claims(&self) -> impl Iterator<Item = &str> {
        self.listed().iter().filter(|tool| claims_read_only(tool)).map(own_name)
    }

    /// What the server calls itself.
    pub(crate) fn server(&self) -> &str {
        &self.stored.server
    }

    pub(crate) fn tools(&self) -> &[ToolManifest] {
        &self.tools
    }

    /// The tools as the server listed them, in the order of [`Self::tools`].
    pub(crate) fn listed(&self) -> &[Value] {
        &self.stored.tools
    }

    /// The schema that a tool's arguments must fit.
    pub(crate) fn enforced(&self, tool: usize) -> &Value {
        &self.enforced[tool]
    }

    /// The server as one side of a comparison, in its own words and under the names that are served.
    pub(crate) fn as_version(&self) -> Version {
        Version {
            name: Some(self.stored.server.clone()),
            endpoint: Some(self.stored.endpoint.to_string()),
            tools: self.tools.iter().zip(self.listed()).map(|(served, listed)| tool_version(served, listed)).collect(),
            sandbox: self
                .stored
                .confinement
                .clone()
                .map(|confinement| (confinement, self.archives.clone().unwrap_or_default())),
            ..Version::default()
        }
    }

    /// The server as the filter reads it. Its tools have no grants that would bound what they may speak of.
    pub(crate) fn as_source(&self, digest: Digest, mode: Descriptions) -> filter::Source<'_> {
        let tools = self.tools.iter().map(|tool| (render::authored(&tool.contract, &tool.grants, mode), None));
        filter::Source { name: self.name(), digest, tools: tools.collect(), skills: &[], lists_skills: false }
    }
}

fn claims_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

fn manifest(contract: Contract, grants: Grants, export: &str) -> ToolManifest {
    ToolManifest {
        contract,
        grants,
        export: export.to_owned(),
        paths: Default::default(),
        command: None,
        builtin: None,
    }
}

fn confined_grants(confinement: Arc<Confinement>) -> Result<Grants> {
    Ok(Grants { mounts: confinement.mounts()?, runs: Runs::Confined(confinement), ..Grants::default() })
}

/// It has the server's folders and no network.
pub(crate) fn background_tool(server: &PackName, confinement: Option<&Confinement>) -> Result<ToolManifest> {
    let Confinement { paths, git, .. } = confinement.cloned().unwrap_or_default();
    let contract = Contract {
        name: format!("{server}{}", contract::BACKGROUND_TOOL),
        title: None,
        description: String::new(),
        input_schema: json!({"type": "object"}),
        output_schema: None,
        returns_content: false,
        annotations: Annotations { class: Class::Mutating, destructive: None, idempotent: None },
    };
    Ok(manifest(contract, confined_grants(Confinement { paths, git, ..Confinement::default() }.into())?, ""))
}

pub(super) fn own_name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

pub(super) fn tool_version(served: &ToolManifest, listed: &Value) -> ToolVersion {
    let mut listing = listed.clone();
    listing["name"] = served.contract.name.clone().into();
    let binding = json!({"export": own_name(listed), "paths": {}});
    ToolVersion { listing, class: None, grants: None, binding: Some(binding) }
}

/// A tool's contract, and the schema that is enforced. None of the server's hints is passed on.
fn contract(tool: &Value, served: &str) -> Result<(Contract, Value), Unusable> {
    let prose = |key: &str| match &tool[key] {
        Value::Null => Ok(None),
        Value::String(text) if text.chars().count() <= MAX_DESCRIPTION_CHARS => Ok(Some(text.clone())),
        _ => Err(Unusable::Malformed),
    };
    if own_name(tool).is_empty() {
        return Err(Unusable::Malformed);
    }
    let input = schema::input(&tool["inputSchema"])?;
    let contract = Contract {
        name: served.to_owned(),
        title: prose("title")?,
        description: prose("description")?.unwrap_or_default(),
        input_schema: input.listed,
        output_schema: schema::output(&tool["outputSchema"])?,
        returns_content: false,
        annotations: Annotations { class: Class::Mutating, destructive: None, idempotent: None },
    };
    Ok((contract, input.enforced))
}
