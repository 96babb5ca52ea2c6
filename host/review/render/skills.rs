//! Skills as SEP-2640 and MCP's resources give them.
//!
//! A client checks each file against its digest, and the front matter against the file, so both go out as their author
//! wrote them. Only a resource's description can be quoted.

use std::collections::BTreeMap;

#[cfg(feature = "cli")]
use base64::prelude::{BASE64_STANDARD, Engine};
#[cfg(feature = "cli")]
use percent_encoding::percent_decode_str;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{QUOTED, object, quote};
use crate::contract::{Descriptions, Digest, SKILL_FILE, SKILL_SCHEME, Skill, SkillFile};
use crate::review::skill::FrontMatter;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Served {
    /// The URI of its folder, not yet escaped.
    root: String,
    /// For `skills/list`. None if its front matter lacks what that requires.
    pub(crate) entry: Option<Value>,
    /// For `resources/list`, by path.
    pub(crate) resources: BTreeMap<String, Value>,
}

/// Whether skills are served in this mode. A skill is all its author's prose, and `summary` gives the model none.
pub(crate) fn serves_skills(mode: Descriptions) -> bool {
    mode != Descriptions::Summary
}

impl Served {
    pub(crate) fn new(pack: &str, skill: &Skill, mode: Descriptions) -> Self {
        let front = FrontMatter::of(skill);
        let name = front.name().unwrap_or(&skill.name);
        // The URI must end in the skill's own name. Its folder's name keeps it apart from another skill so named.
        let root = if name == skill.name { format!("{pack}/{name}") } else { format!("{pack}/{}/{name}", skill.name) };
        let description = front.description().map(|text| match mode {
            Descriptions::Raw => text.into(),
            _ => quote(QUOTED, text),
        });
        let resource = |(path, SkillFile(bytes)): (&String, &SkillFile)| {
            let is_main = path == SKILL_FILE;
            let resource = object([
                ("uri", uri(&root, path).into()),
                ("name", if is_main { name.into() } else { format!("{name}/{path}").into() }),
                ("description", json!(description.as_ref().filter(|_| is_main))),
                ("mimeType", media_type(path, bytes).into()),
                ("size", bytes.len().into()),
            ]);
            (path.clone(), resource)
        };
        let file = |(path, SkillFile(bytes)): (&String, &SkillFile)| json!({"uri": uri(&root, path), "digest": format!("sha256:{}", Digest::of(bytes)), "size": bytes.len()});
        let entry = front.name().and(front.description()).map(|_| {
            let files: Value = skill.files.iter().map(file).collect();
            json!({"uri": uri(&root, SKILL_FILE), "frontmatter": front.fields, "resources": files})
        });
        Self { entry, resources: skill.files.iter().map(resource).collect(), root }
    }

    /// The resource of its `SKILL.md`.
    pub(crate) fn main(&self) -> &Value {
        self.resources.get(SKILL_FILE).unwrap_or(&Value::Null)
    }

    /// What `resources/read` gives for a URI, if that is one of its files.
    #[cfg(feature = "cli")]
    pub(crate) fn read(&self, skill: &Skill, wanted: &str) -> Option<Value> {
        let path = self.path(wanted)?;
        let (resource, SkillFile(bytes)) = (self.resources.get(&path)?, skill.files.get(&path)?);
        let content = match str::from_utf8(bytes) {
            Ok(text) => ("text", text.into()),
            Err(_) => ("blob", BASE64_STANDARD.encode(bytes).into()),
        };
        Some(object([("uri", resource["uri"].clone()), ("mimeType", resource["mimeType"].clone()), content]))
    }

    /// What `resources/directory/read` gives for a URI, if that is one of its folders.
    #[cfg(feature = "cli")]
    pub(crate) fn children(&self, wanted: &str) -> Option<Vec<Value>> {
        let folder = self.path(&format!("{wanted}/"))?;
        let child = |(path, resource): (&String, &Value)| match path.strip_prefix(&folder)?.split_once('/') {
            None => Some(resource.clone()),
            Some((name, _)) => {
                let uri = uri(&self.root, &format!("{folder}{name}"));
                Some(json!({"uri": uri, "name": name, "mimeType": "inode/directory"}))
            }
        };
        let mut children: Vec<Value> = self.resources.iter().filter_map(child).collect();
        children.dedup();
        Some(children).filter(|children| !children.is_empty())
    }

    #[cfg(feature = "cli")]
    fn path(&self, uri: &str) -> Option<String> {
        let rest = percent_decode_str(uri.strip_prefix(SKILL_SCHEME)?.strip_prefix("://")?).decode_utf8().ok()?;
        Some(rest.strip_prefix(&self.root)?.strip_prefix('/')?.to_owned())
    }
}

fn uri(root: &str, path: &str) -> String {
    format!("{SKILL_SCHEME}://{}", utf8_percent_encode(&format!("{root}/{path}"), ESCAPED))
}

fn media_type(path: &str, bytes: &[u8]) -> &'static str {
    let is_text = str::from_utf8(bytes).is_ok();
    // By its extension alone, TypeScript is a video.
    let guess = mime_guess::from_path(path).first_raw().filter(|guess| !(is_text && guess.starts_with("video/")));
    guess.unwrap_or(if is_text { "text/plain" } else { "application/octet-stream" })
}
