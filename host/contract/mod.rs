//! The plain types that every other module shares.
//!
//! Start with what a tool is: `name`, `tool` (its contract), `grant`, `site` and `confinement` (what it may reach),
//! `command`, `skill` and `python`. Then what a call leaves: `outcome`, `trace`, `change`, `content`, `notice` and `mark`. `error`
//! has every failure and its code, `limits` every bound, and `run` what a client says of its run. The rest are helpers, for JSON, text, digests, times and
//! secrets.

pub(crate) mod change;
mod command;
pub(crate) mod confinement;
pub(crate) mod content;
mod digest;
mod error;
mod grant;
pub(crate) mod json;
#[cfg_attr(not(all(target_os = "linux", feature = "cli")), allow(dead_code, reason = "it lists every build's limits"))]
pub(crate) mod limits;
mod mark;
pub(crate) mod moved;
mod name;
mod notice;
mod outcome;
pub(crate) mod python;
pub(crate) mod run;
mod secret;
pub(crate) mod served;
mod site;
mod skill;
pub(crate) mod text;
mod time;
mod tool;
mod trace;
mod word;

pub(crate) use command::{Command, Encoding, Invocation};
pub(crate) use digest::{Digest, Hasher};
pub(crate) use error::{Code, Failure, IoContext, Result};
pub use error::{Error, ErrorKind};
pub(crate) use grant::{Access, Grants, HttpRule, Runs, SecretUse, has_userinfo, is_safe_method, slot_variable};
pub(crate) use json::{nulls, schema};
pub(crate) use limits::{Limit, Limits};
pub(crate) use mark::{Mark, MarkKind, MonitorMode};
pub(crate) use name::{
    BACKGROUND_TOOL, Label, PACKAGES_MOUNT, PackName, SKILLS_MOUNT, STATE_MOUNT, TMP_MOUNT, WORKSPACE_MOUNT, json_key,
    pack_of, snake_case, tool_name,
};
pub(crate) use notice::{Level, Listener, Notice, Reporter};
pub use outcome::{Class, Outcome, Standing};
pub(crate) use outcome::{Descriptions, EffectsMode, Fate, Purpose};
pub(crate) use secret::{Scrubber, Secret};
pub(crate) use site::{Site, SiteBindings};
pub(crate) use skill::{Files, SKILL_FILE, SKILL_SCHEME, Skill, SkillFile, is_skill_name, is_skill_path};
pub(crate) use text::toml_file;
pub(crate) use time::Time;
pub(crate) use tool::{Annotations, Builtin, Contract, Identity, WRAPPED_RESULT};
pub use trace::Effect;
pub(crate) use trace::{Event, EventKind, SERVER_CALL, TUNNEL, Trace};
pub(crate) use word::words;

pub(crate) const SETTINGS_FILE: &str = "toolpen.toml";
pub(crate) const LOCK_FILE: &str = "toolpen.lock";
pub(crate) const TRUST_FOLDER: &str = "trust-roots";
pub(crate) const PACKS_FOLDER: &str = "toolpen-packs";
/// What an operator's folder holds. No tool sees or creates anything of these names, at any depth.
pub(crate) const OPERATOR_FILES: [&str; 4] = [SETTINGS_FILE, LOCK_FILE, TRUST_FOLDER, PACKS_FOLDER];
