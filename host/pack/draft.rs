//! A pack that lacks only its signature, and signing it. The same draft and key give the same bytes.

use std::path::PathBuf;

use serde_json::json;

use super::manifest::{Parts, SkillPart};
use super::{Manifest, SigningKey, ToolManifest, TrustRoot, VerifiedPack, archive, builtin, envelope, recipe, section};
use crate::contract::limits::{MAX_PACK_BYTES, Unit};
use crate::contract::python::Python;
use crate::contract::{Builtin, Class, Code, Digest, Error, Grants, Label, PackName, Result, Skill, SkillFile, json};

#[derive(Clone)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Draft {
    pub(crate) name: PackName,
    /// None if it has no author to number it. Its version is then made from its content.
    pub(super) version: Option<String>,
    pub(super) tools: Vec<ToolManifest>,
    pub(super) code: Vec<u8>,
    pub(crate) skills: Vec<Skill>,
    /// The tool that is to run Python. It is signed only along with `python`.
    pub(crate) scripts: Option<Scripts>,
    /// What runs it, and the parts that this names.
    pub(crate) python: Option<(Python, Parts)>,
    /// The files that it was made from.
    pub(crate) inputs: Vec<PathBuf>,
    /// What its maker should hear, such as each thing in the skills' folders that is not packed.
    pub(crate) notes: Vec<String>,
}

/// What is asked of the tool that runs a pack's Python.
#[derive(Clone)]
pub(crate) struct Scripts {
    pub(crate) tool: Builtin,
    pub(crate) class: Class,
    pub(crate) grants: Grants,
    /// The requirements of the whole pack.
    pub(crate) require: Vec<String>,
}

impl Draft {
    /// A draft with no tool, skill or code yet.
    pub(crate) fn empty(name: PackName) -> Self {
        Self {
            name,
            version: None,
            tools: Vec::new(),
            code: section::COMPONENT_HEADER.to_vec(),
            skills: Vec::new(),
            scripts: None,
            python: None,
            inputs: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Signs the pack, and verifies the result as a host that trusts this key would.
    pub(crate) fn sign(&self, key: &SigningKey, root: Label) -> Result<(VerifiedPack, TrustRoot)> {
        let root = TrustRoot { name: root, key: key.public(), packs: self.name.parse().into_iter().collect() };
        let (python, mut parts) = self.python.clone().map_or_else(Default::default, |(it, parts)| (Some(it), parts));
        let mut pack_skill = |skill: &Skill| {
            let part = archive::write(skill.files.iter().map(|(path, SkillFile(bytes))| (path, bytes)));
            let files = Digest::of(&part);
            parts.insert(files, part);
            SkillPart { name: skill.name.clone(), files }
        };
        let skill_parts: Vec<SkillPart> = self.skills.iter().map(&mut pack_skill).collect();
        let tools = self.all_tools()?;
        let from_content = || format!("0.0.0+{}", Digest::of(json!([tools, skill_parts, python]).to_string()).short());
        let mut manifest = Manifest {
            format: 1,
            name: self.name.clone(),
            version: self.version.clone().unwrap_or_else(from_content),
            publisher: key.public(),
            code: Digest::of(&self.code),
            tools,
            skills: self.skills.clone(),
            skill_parts,
            python,
        };
        manifest.format = manifest.oldest_format();
        manifest.check().map_err(|problem| match self.version {
            Some(_) => Error::refused(Code::BadTool, problem).about(recipe::FILE_NAME),
            None => Error::refused(Code::BadTool, problem),
        })?;

        let named = manifest.parts();
        parts.retain(|digest, _| named.contains(digest));
        let envelope = envelope::seal(&json::canonical(&json!(manifest))?, key)?;
        let bytes = section::assemble(&self.code, parts.values().map(|part| &**part), &envelope);
        if bytes.len() as u64 > MAX_PACK_BYTES {
            return Err(self.too_large(bytes.len(), &parts));
        }
        Ok((VerifiedPack::verify(bytes, None, std::slice::from_ref(&root))?, root))
    }

    /// Its own tools, and then the built-in ones. An author's pack goes without `read_skill` if a tool of its own has
    /// that name, or if the pack's name is too long for it.
    fn all_tools(&self) -> Result<Vec<ToolManifest>> {
        let mut tools = self.tools.clone();
        if !self.skills.is_empty() {
            match builtin::tool(&self.name, Builtin::ReadSkill, Class::ReadOnly, Grants::default()) {
                Ok(reader) if tools.iter().any(|tool| tool.contract.name == reader.contract.name) => {}
                Err(_) if self.version.is_some() => {}
                reader => tools.push(reader?),
            }
        }
        if let (Some(scripts), Some(_)) = (&self.scripts, &self.python) {
            tools.push(builtin::tool(&self.name, scripts.tool, scripts.class, scripts.grants.clone())?);
        }
        Ok(tools)
    }

    fn too_large(&self, size: usize, parts: &Parts) -> Error {
        let skills = self.skills.iter().map(|skill| (skill.size(), format!("the skill `{}`", skill.name)));
        let packages = self.python.iter().flat_map(|(python, _)| &python.packages).filter_map(|package| {
            Some((parts.get(&package.files)?.len() as u64, format!("the Python package `{}`", package.name)))
        });
        let component = (self.code.len() as u64, "its component".to_owned());
        let (most, culprit) = skills.chain(packages).fold(component, Ord::max);
        let [size, limit, most] = [size as u64, MAX_PACK_BYTES, most].map(|bytes| Unit::Bytes.show(bytes));
        let message = format!("the pack is too large: it has {size}, and the limit is {limit}");
        Error::refused(Code::TooLarge, message)
            .and(format!("The largest thing in it is {culprit}, with {most}: shrink or drop that"))
    }
}
