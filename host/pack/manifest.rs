//! The signed statement of what a pack is, and the rules that it must meet whoever wrote it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PublicKey;
use super::verify::Refusal;
use crate::contract::limits::{MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS, MAX_TOOLS_IN_PACK};
use crate::contract::{
    Class, Command, Contract, Descriptions, Digest, Grants, Label, PackName, Skill, json, schema, tool_name,
};
use crate::review::diff::{ToolVersion, Version};
use crate::review::{filter, render};

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    pub(crate) name: PackName,
    pub(crate) version: String,
    pub(crate) publisher: PublicKey,
    /// The digest of every byte before the section.
    pub(crate) code: Digest,
    pub(crate) tools: Vec<ToolManifest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) skills: Vec<Skill>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolManifest {
    pub(crate) contract: Contract,
    pub(crate) grants: Grants,
    /// `function`, or `interface#function`, exactly as the component exports it.
    pub(crate) export: String,
    /// The parameters that are paths, each with its mount.
    pub(crate) paths: BTreeMap<String, Label>,
    /// Set if the export is a program's `run`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Command>,
}

impl Manifest {
    pub(super) fn parse(payload: &[u8]) -> Result<Self, Refusal> {
        let bad = |error: serde_json::Error| Refusal::BadManifest(error.to_string());
        let value = json::parse(payload).map_err(bad)?;
        match value["format"].as_u64() {
            Some(found) if found > FORMAT.into() => return Err(Refusal::NewerFormat(found)),
            Some(1..) => {}
            _ => return Err(Refusal::BadManifest("it has no format version".into())),
        }
        if json::canonical(&value).ok().as_deref() != Some(payload) {
            return Err(Refusal::BadManifest("it is not in RFC 8785 form".into()));
        }
        let manifest: Self = serde_json::from_value(value).map_err(bad)?;
        manifest.check().map_err(Refusal::BadManifest)?;
        Ok(manifest)
    }

    /// Checks the rules for a manifest. A signer need not have used `toolpen pack`, so this runs at each load too.
    pub(super) fn check(&self) -> Result<(), String> {
        let is_version = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '+');
        if self.version.is_empty() || self.version.len() > MAX_NAME_CHARS || !self.version.chars().all(is_version) {
            return Err(format!(
                "the version must look like 1.0.0: at most {MAX_NAME_CHARS} letters, digits, `.`, `-` and `+`"
            ));
        }
        if self.tools.len() > MAX_TOOLS_IN_PACK || (self.tools.is_empty() && self.skills.is_empty()) {
            return Err(format!(
                "a pack lists from 1 to {MAX_TOOLS_IN_PACK} tools, each as a [tools.NAME] table, or has `skills` alone"
            ));
        }
        let mut names = HashSet::new();
        for tool in &self.tools {
            let name = &tool.contract.name;
            if !names.insert(name) {
                return Err(format!("two tools are both listed as `{name}`: rename one"));
            }
            tool.check(&self.name).map_err(|problem| format!("tool `{name}`: {problem}"))?;
        }
        let mut names = HashSet::new();
        for skill in &self.skills {
            if !names.insert(skill.name.to_lowercase()) {
                return Err(format!("two skills are both named `{}`: rename one folder", skill.name));
            }
            skill.check().map_err(|problem| format!("skill `{}`: {problem}", skill.name))?;
        }
        Ok(())
    }

    /// The pack as one side of a comparison.
    pub(crate) fn as_version(&self) -> Version {
        let tool = |tool: &ToolManifest| ToolVersion {
            listing: render::as_written(&tool.contract),
            class: Some(tool.class()),
            grants: Some(tool.grants.clone()),
            binding: Some(serde_json::json!({
                "export": tool.export,
                "paths": tool.paths,
                "command": tool.command.as_ref().map(|command| serde_json::json!({"line": command.to_string(), "whole": command})),
                "returns_content": tool.contract.returns_content,
            })),
        };
        Version {
            name: Some(self.name.to_string()),
            publisher: Some(self.publisher.fingerprint()),
            endpoint: None,
            code: Some(self.code),
            tools: self.tools.iter().map(tool).collect(),
            skills: self.skills.clone(),
        }
    }

    /// The pack as the filter reads it, with as much of its text as this mode gives the model.
    pub(crate) fn as_source(&self, digest: Digest, mode: Descriptions) -> filter::Source<'_> {
        let tools =
            self.tools.iter().map(|tool| (render::authored(&tool.contract, &tool.grants, mode), Some(&tool.grants)));
        filter::Source { name: &self.name, digest, tools: tools.collect(), skills: &self.skills }
    }

    /// Every mount that some tool is granted.
    pub(crate) fn mounts(&self) -> BTreeSet<&Label> {
        self.tools.iter().flat_map(|tool| tool.grants.mounts.keys()).collect()
    }

    /// Every secret that some tool's rule sends.
    pub(crate) fn secrets(&self) -> BTreeSet<&Label> {
        self.tools.iter().flat_map(|tool| tool.grants.secrets()).collect()
    }
}

impl ToolManifest {
    pub(crate) fn class(&self) -> Class {
        self.contract.annotations.class
    }

    fn check(&self, pack: &PackName) -> Result<(), String> {
        let Contract { name, title, description, input_schema, output_schema, .. } = &self.contract;
        let function = name.strip_prefix(&format!("{pack}_")).and_then(|function| function.parse::<Label>().ok());
        if function.and_then(|function| tool_name(pack, &function).ok()).as_ref() != Some(name) {
            return Err(format!("its name must be `{pack}_` and then a word in snake case"));
        }
        if [Some(description), title.as_ref()]
            .into_iter()
            .flatten()
            .any(|text| text.chars().count() > MAX_DESCRIPTION_CHARS)
        {
            return Err(format!("its description or title is over {MAX_DESCRIPTION_CHARS} characters: shorten it"));
        }
        if input_schema["type"] != "object" || input_schema["additionalProperties"] != Value::Bool(false) {
            return Err("its input schema must describe a closed object".into());
        }
        [Some(input_schema), output_schema.as_ref()].into_iter().flatten().try_for_each(schema::check_plain)?;
        if let Some((parameter, mount)) = self.paths.iter().find(|(_, mount)| !self.grants.mounts.contains_key(*mount))
        {
            return Err(format!(
                "`{parameter}` is a path in `{mount}`, which it is not granted: add that to `read` or `write`"
            ));
        }
        if self.contract.returns_content && (output_schema.is_some() || self.command.is_some()) {
            return Err("it returns blocks, so it can have no output schema and be no program".into());
        }
        self.command.iter().try_for_each(|command| command.check(input_schema))?;
        self.grants.check(self.class())
    }
}
