//! What a mount keeps from a tool: the paths that it hides, masks, keeps from change, or changes only on approval.
//!
//! [`Protection`] rules on a name, by the operator's lists and the [`defaults`]. [`links`] finds the files that have a
//! protected name by a symlink, and a [`Judge`] joins the two for one mount, with the exception for [`git`].
//! [`secrets`] finds what to mask in a file's bytes. The scratch layer applies them, so every tool meets them on every
//! route to a file.

mod defaults;
pub(super) mod git;
mod judge;
mod links;
mod moving;
mod patterns;
pub(super) mod secrets;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

pub(crate) use self::judge::Judge;
use self::links::KnownLinks;
pub(crate) use self::moving::Cargo;
use self::patterns::{Folded, Patterns, fold};
use crate::contract::OPERATOR_FILES;
use crate::os::files::{TEMPORARY_PREFIX, resolve_existing_part};
use crate::os::names::as_text;

/// The `[protect]` table. A list that is set replaces the default one, and `also_` adds to it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProtectSettings {
    hidden: Option<Vec<String>>,
    also_hidden: Vec<String>,
    masked: Option<Vec<String>>,
    also_masked: Vec<String>,
    read_only: Option<Vec<String>>,
    also_read_only: Vec<String>,
    ask: Option<Vec<String>>,
    also_ask: Vec<String>,
    /// Exceptions to all the rest.
    allow: Vec<String>,
    private_keys: Option<bool>,
    tokens: Option<bool>,
}

/// What a tool may do with a path, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guard {
    #[default]
    Open,
    /// A change lands only on a person's approval.
    Ask,
    ReadOnly,
    Hidden,
}

/// Why a path is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rule {
    /// It is toolpen's own, or an operator's file.
    #[default]
    Own,
    /// A pattern of one of [`Protection::lists`].
    Pattern {
        list: usize,
        index: usize,
    },
    PrivateKey,
    Token,
    /// The path is a symlink that protected paths lead through, or a name on such a link's way.
    Link,
    /// The filesystem resolves the name, but lists no entry that is surely the same file.
    Unlisted,
    /// Other runs have their folders in it.
    OtherRuns,
}

/// All the protection that follows from a path.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ruling {
    pub(crate) guard: Guard,
    /// The rule behind a guard other than `Open`.
    pub(crate) rule: Rule,
    /// The rule that makes it a settings file, in which every value named or shaped like a secret is masked.
    pub(super) masked_by: Option<Rule>,
    /// The rule that takes it for a key file, which is hidden unless its content is public.
    pub(super) key_by: Option<Rule>,
    /// The operator has made it an exception, so its content is not looked at either.
    pub(super) is_allowed: bool,
}

impl Ruling {
    pub(super) fn allowed_if(is_allowed: bool) -> Self {
        Self { is_allowed, ..Self::default() }
    }

    /// Whether the two protect alike, by whichever rules.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let effect = |of: &Self| (of.guard, of.masked_by.is_some(), of.key_by.is_some(), of.is_allowed);
        effect(self) == effect(other)
    }

    /// The ruling that a folder or a symlink passes on to the paths through it. `Rule::Link` guards only the name
    /// itself, so it is not passed on.
    pub(super) fn passed_on(self) -> Self {
        if self.rule == Rule::Link { Self { guard: Guard::Open, rule: Rule::default(), ..self } } else { self }
    }

    /// This ruling, tightened by the `other` of a folder or a symlink through which the path was reached.
    pub(super) fn under(self, other: &Self) -> Self {
        let (guard, rule) = if other.guard > self.guard { (other.guard, other.rule) } else { (self.guard, self.rule) };
        Self { guard, rule, masked_by: self.masked_by.or(other.masked_by), ..self }
    }

    /// This ruling, which also hides and masks all that the `other` does.
    pub(super) fn with_secrets_of(self, other: &Self) -> Self {
        let hiding = if other.guard == Guard::Hidden { *other } else { Self { guard: Guard::Open, ..*other } };
        Self {
            key_by: self.key_by.or(other.key_by),
            is_allowed: self.is_allowed && other.is_allowed,
            ..self.under(&hiding)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Guard(Guard),
    Mask,
    HideUnlessPublic,
}

#[derive(Clone, Debug)]
struct List {
    /// Its key under `[protect]`.
    setting: &'static str,
    effect: Effect,
    is_default: bool,
    patterns: Arc<Patterns>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Protection {
    lists: Vec<List>,
    allowed: Patterns,
    /// Whether private keys, and tokens of well-known issuers, are looked for in every file.
    pub(super) guards_private_keys: bool,
    pub(super) guards_tokens: bool,
    /// The operator's files and the state, free of symlinks.
    sealed_paths: Vec<PathBuf>,
    /// Those files and folders by inode and device, which a hard link or a bind mount keeps.
    sealed_inodes: HashSet<(u64, u64)>,
    known_links: KnownLinks,
}

/// A list that this crate holds, which is compiled once.
macro_rules! built_in {
    ($patterns:expr) => {{
        static PATTERNS: LazyLock<Arc<Patterns>> = LazyLock::new(|| Patterns::built_in($patterns).into());
        &*PATTERNS
    }};
}

impl Protection {
    pub(crate) fn new(settings: &ProtectSettings) -> Result<Self, String> {
        let ProtectSettings { hidden, masked, read_only, ask, .. } = settings;
        let [hide, keep, hold] = [Guard::Hidden, Guard::ReadOnly, Guard::Ask].map(Effect::Guard);
        let mut lists = Vec::new();
        for (setting, effect, set, default) in [
            ("hidden", hide, hidden, built_in!(defaults::HIDDEN)),
            ("masked", Effect::Mask, masked, built_in!(defaults::MASKED)),
            ("read_only", keep, read_only, built_in!(defaults::READ_ONLY)),
            ("ask", hold, ask, built_in!(defaults::ASK)),
        ] {
            let patterns = set.as_ref().map_or(Ok(default.clone()), |set| Patterns::new(set).map(Arc::new))?;
            lists.push(List { setting, effect, is_default: set.is_none(), patterns });
        }
        if hidden.is_none() {
            let patterns = built_in!(defaults::KEY_FILES).clone();
            lists.push(List { setting: "hidden", effect: Effect::HideUnlessPublic, is_default: true, patterns });
        }
        for (setting, effect, more) in [
            ("also_hidden", hide, &settings.also_hidden),
            ("also_masked", Effect::Mask, &settings.also_masked),
            ("also_read_only", keep, &settings.also_read_only),
            ("also_ask", hold, &settings.also_ask),
        ] {
            lists.push(List { setting, effect, is_default: false, patterns: Patterns::new(more)?.into() });
        }
        Ok(Self {
            lists,
            allowed: Patterns::new(&settings.allow)?,
            guards_private_keys: settings.private_keys.unwrap_or(true),
            guards_tokens: settings.tokens.unwrap_or(true),
            ..Self::default()
        })
    }

    /// Hides a file or folder of the host's own from every mount. No setting shows it again.
    pub(crate) fn seal(&mut self, path: &Path) {
        if let Ok(metadata) = path.metadata() {
            self.sealed_inodes.insert((metadata.ino(), metadata.dev()));
        }
        self.sealed_paths.push(resolve_existing_part(path));
    }

    /// Whether a folder is sealed, or lies in one that is.
    pub(crate) fn seals(&self, folder: &Path) -> bool {
        self.sealed_paths.iter().any(|sealed| folder.starts_with(sealed))
            || folder.file_name().is_some_and(|name| is_reserved(&fold(&name.to_string_lossy())))
    }

    pub(crate) fn sealed_paths(&self) -> &[PathBuf] {
        &self.sealed_paths
    }

    /// The sealed paths within a mount, folded.
    pub(crate) fn sealed_within(&self, root: &Path) -> Vec<String> {
        self.sealed_paths.iter().filter_map(|path| folded_within(root, path)).collect()
    }

    pub(super) fn seals_inode(&self, inode: u64, device: u64) -> bool {
        self.sealed_inodes.contains(&(inode, device))
    }

    pub(super) fn may_seal_inode(&self, inode: u64) -> bool {
        self.sealed_inodes.iter().any(|(sealed, _)| *sealed == inode)
    }

    /// Rules on a path by its own name, given the ruling on the folder that holds it.
    fn by_name(&self, path: &str, folder: &Ruling, sealed: &[String]) -> Ruling {
        let path = fold(path);
        if is_reserved(path.rsplit('/').next().unwrap_or_default()) || sealed.contains(&path) {
            return Ruling { guard: Guard::Hidden, rule: Rule::Own, ..Ruling::default() };
        }
        let (original, path) = (original_of(&path), Folded::new(&path));
        if folder.guard != Guard::Hidden && (folder.is_allowed || self.allowed.find(&path).is_some()) {
            return Ruling::allowed_if(true);
        }
        let (original, mut ruling) = (original.as_deref().map(Folded::new), Ruling::default());
        // Few names are on any default list, and one match against them all shows that.
        let may_be_listed = original.is_some() || built_in!(defaults::LISTS.concat()).find(&path).is_some();
        let lists = self.lists.iter().enumerate().filter(|(_, list)| may_be_listed || !list.is_default);
        for (list, List { effect, is_default, patterns, .. }) in lists {
            // A backup has its original's secrets, but nothing runs or obeys it, so only rules on secrets apply.
            let is_about_secrets = !matches!(effect, Effect::Guard(Guard::Ask | Guard::ReadOnly));
            let is_ordinary =
                |path| is_about_secrets && *is_default && built_in!(defaults::ORDINARY).find(path).is_some();
            let mut names = [Some(&path), original.as_ref().filter(|_| is_about_secrets)].into_iter().flatten();
            let Some(index) = names.find_map(|path| patterns.find(path).filter(|_| !is_ordinary(path))) else {
                continue;
            };
            let rule = Rule::Pattern { list, index };
            match *effect {
                Effect::Guard(guard) => ruling = ruling.under(&Ruling { guard, rule, ..Ruling::default() }),
                Effect::Mask => ruling.masked_by = Some(rule),
                Effect::HideUnlessPublic => ruling.key_by = Some(rule),
            }
        }
        ruling.under(&folder.passed_on())
    }

    /// Rules on a path by its own name and those of the folders on the way to it.
    pub(super) fn by_names(&self, path: &str, sealed: &[String]) -> Ruling {
        judge::steps_to(path).fold(Ruling::default(), |folder, step| self.by_name(step, &folder, sealed))
    }

    /// The rule by which a mount would hide a file of this path and content, or mask a setting in it.
    pub(crate) fn withholds(&self, path: &str, content: &[u8]) -> Option<Rule> {
        match self.by_names(path, &[]) {
            Ruling { guard: Guard::Hidden, rule, .. } => Some(rule),
            Ruling { key_by: Some(rule), .. } if !secrets::is_public(content, true) => Some(rule),
            ruling => ruling.masked_by.filter(|_| !self.secrets(content, &ruling).is_empty()),
        }
    }

    /// Names a rule and the setting that changes it, in words that follow "it is hidden" or the like.
    pub(crate) fn explain(&self, rule: Rule) -> String {
        let change = |setting: &str| {
            format!("An operator can change that with `allow` or `{setting}` under [protect] in toolpen.toml")
        };
        match rule {
            Rule::Own => "as one of toolpen's own files. No setting changes that".to_owned(),
            Rule::Pattern { list, index } => {
                let List { setting, patterns, .. } = &self.lists[list];
                format!("by the rule `{}`. {}", patterns.written(index), change(setting))
            }
            Rule::PrivateKey => format!("since it holds a private key. {}", change("private_keys")),
            Rule::Token => format!("since it holds an access token or a password. {}", change("tokens")),
            Rule::Link => format!("since protected paths lead through it. {}", change("ask")),
            Rule::OtherRuns => "since other runs have their folders there. No setting changes that".to_owned(),
            Rule::Unlisted => "since its folder lists it under another name. Use that name".to_owned(),
        }
    }
}

/// A real path as the rules see it: within its mount, and folded. None for one outside.
pub(super) fn folded_within(root: &Path, path: &Path) -> Option<String> {
    Some(fold(&as_text(path.strip_prefix(root).ok()?.as_os_str())))
}

/// The path of the file that this one is a backup of, or Vim's swap file for.
fn original_of(path: &str) -> Option<String> {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let name = match name.strip_suffix(".swp") {
        Some(swapped) => swapped.strip_prefix('.').filter(|plain| plain.contains('.')).unwrap_or(swapped),
        None => defaults::BACKUP_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?,
    };
    Some(format!("{folder}{name}"))
}

fn is_reserved(folded_name: &str) -> bool {
    folded_name.starts_with(TEMPORARY_PREFIX) || built_in!(OPERATOR_FILES).find(&Folded::new(folded_name)).is_some()
}
