//! What is pinned of a server: its endpoint, its name and its tools, as one file, and the contracts made from that.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::{self, Unusable};
use super::{Endpoint, naming};
use crate::contract::limits::{MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS, MAX_SERVER_NAME_CHARS, MAX_TOOLS_IN_PACK};
use crate::contract::{
    self, Annotations, Class, Code, Contract, Descriptions, Digest, Error, Grants, Identity, PackName, Result, json,
    text,
};
use crate::pack::ToolManifest;
use crate::policy::Pin;
use crate::review::diff::{ToolVersion, Version};
use crate::review::{filter, render};

const FORMAT: u32 = 1;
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
    tools: Vec<Value>,
}

pub(crate) struct Snapshot {
    stored: Stored,
    bytes: Vec<u8>,
    /// One for each stored tool. Its `export` is the server's own name for it.
    tools: Vec<ToolManifest>,
    enforced: Vec<Value>,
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
    pub(crate) fn of(name: &PackName, endpoint: Endpoint, live: Live) -> Result<(Self, Vec<String>)> {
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
        let stored = Stored { format: FORMAT, name: name.clone(), endpoint, server, version, tools };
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
        let names: Vec<&str> = stored.tools.iter().map(own_name).collect();
        let (mut tools, mut enforced, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (tool, served) in stored.tools.iter().zip(naming::served(&stored.name, &names)) {
            let (contract, schema) = contract(tool, &served).map_err(|problem| bad(&problem))?;
            if let Some(served) = seen.replace(served) {
                return Err(bad(&format!("two tools would both be served as `{served}`")));
            }
            let (grants, export) = (Grants { is_unconfined: true, ..Grants::default() }, own_name(tool).to_owned());
            tools.push(ToolManifest {
                contract,
                grants,
                export,
                paths: Default::default(),
                command: None,
                builtin: None,
            });
            enforced.push(schema);
        }
        Ok(Self { stored, bytes, tools, enforced })
    }

    pub(crate) fn pin(&self) -> Result<Pin> {
        let Stored { name, endpoint, server, version, tools, .. } = &self.stored;
        let identity = |(served, listed): (&ToolManifest, &Value)| {
            let name = &served.contract.name;
            Ok((name.clone(), Identity(json::digest(&json!([name, listed, endpoint, server]))?)))
        };
        Ok(Pin {
            name: name.clone(),
            version: version.clone(),
            source: endpoint.to_string(),
            digest: Digest::of(&self.bytes),
            publisher: None,
            rolled_back: false,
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
            ..Version::default()
        }
    }

    /// The server as the filter reads it. Its tools have no grants that would bound what they may speak of.
    pub(crate) fn as_source(&self, digest: Digest, mode: Descriptions) -> filter::Source<'_> {
        let tools = self.tools.iter().map(|tool| (render::authored(&tool.contract, &tool.grants, mode), None));
        filter::Source { name: self.name(), digest, tools: tools.collect(), skills: &[], lists_skills: false }
    }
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

/// A tool's contract, and the schema that is enforced. None of the server's hints is believed, so none is passed on.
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
