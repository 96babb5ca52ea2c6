//! From a guest's path to a node. `..` and symlinks are resolved here, over nodes, and never by the kernel.

use super::protect::{Guard, Ruling};
use super::tree::{Body, Found, Kind, NodeId, Spot, child_path};
use super::{Errno, Handle, Result, Scratch};
use crate::contract::limits::{MAX_FILE_NAME_BYTES, MAX_PATH_BYTES, MAX_SYMLINKS_IN_PATH};
use crate::os::names::on_disk;

/// Whether a symlink in a path's last name is followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Follow {
    #[default]
    Always,
    /// Only before a trailing slash, as `lstat` does.
    OnSlash,
    /// Only without a trailing slash, as creating a file does.
    UnlessSlash,
    /// As `unlink` and `rename` do.
    Never,
}

/// Where a path leads.
pub(super) struct Target<'a> {
    pub(super) base: Handle,
    pub(super) asked: &'a str,
    pub(super) found: Found,
    /// The last name, unless that is `.` or `..`.
    pub(super) spot: Option<Spot>,
    pub(super) trailing_slash: bool,
    /// The protection of the symlinks on the way.
    pub(super) via: Ruling,
}

impl Target<'_> {
    /// What a handle stands for.
    pub(super) fn of(base: Handle) -> Self {
        Self { base, asked: "", found: Found::Node(base.node), spot: None, trailing_slash: false, via: base.via }
    }
}

impl Scratch {
    pub(super) fn resolve<'a>(&mut self, base: Handle, asked: &'a str, follow: Follow) -> Result<Target<'a>> {
        if asked.len() > MAX_PATH_BYTES {
            return Err(Errno::NameTooLong.into());
        }
        if asked.is_empty() || asked.contains('\0') {
            return Err(if asked.is_empty() { Errno::NoEntry } else { Errno::Invalid }.into());
        }
        let escape = |scratch: &Self| scratch.deny(base, asked, "it leads out of the mount", Errno::NotPermitted);
        if asked.starts_with('/') {
            return Err(escape(self));
        }
        if let Some(mount) = self.tree.mount(base.node) {
            self.trace.lock().note_lookup(&mount.name);
        }
        let mut target = Target {
            base,
            asked,
            found: Found::Node(base.node),
            spot: None,
            trailing_slash: asked.ends_with('/'),
            via: base.via,
        };
        let (mut rest, mut start) = (std::borrow::Cow::from(asked), 0);
        let mut links = 0;
        loop {
            let remaining = rest[start..].trim_start_matches('/');
            let (name, after) = remaining.split_at(remaining.find('/').unwrap_or(remaining.len()));
            let folder = match target.found {
                _ if name.is_empty() => return Ok(target),
                Found::Hidden { .. } => return Ok(target),
                Found::Absent => return Err(Errno::NoEntry.into()),
                Found::Node(node) if self.tree.kind(node) != Kind::Folder => return Err(Errno::NotDirectory.into()),
                Found::Node(node) => node,
            };
            (target.found, target.spot) = match name {
                "." => (Found::Node(folder), None),
                // WASI confines a path to the folder that it starts from, and a tool may rely on that.
                ".." if folder == base.node && self.tree[folder].spot.is_some() => {
                    return Err(self.deny(
                        base,
                        asked,
                        "it leads out of the folder that it starts from",
                        Errno::NotPermitted,
                    ));
                }
                ".." => (Found::Node(self.tree.ancestors(folder).nth(1).ok_or_else(|| escape(self))?), None),
                _ if on_disk(name).len() > MAX_FILE_NAME_BYTES => return Err(Errno::NameTooLong.into()),
                _ if self.tree[folder].removed => return Err(Errno::NoEntry.into()),
                _ => (self.tree.lookup(folder, name)?, Some(Spot { folder, name: name.into() })),
            };
            start = rest.len() - after.len();

            let is_last = after.trim_start_matches('/').is_empty();
            let follows = match follow {
                Follow::Always => true,
                Follow::OnSlash => !is_last || target.trailing_slash,
                Follow::UnlessSlash => !is_last || !target.trailing_slash,
                Follow::Never => !is_last,
            };
            if let (Found::Node(node), true) = (target.found, follows)
                && let Body::Link(link) = &self.tree[node].body
            {
                links += 1;
                if links > MAX_SYMLINKS_IN_PATH {
                    return Err(Errno::Loop.into());
                }
                let link = Some(link).filter(|link| !link.starts_with('/')).ok_or_else(|| escape(self))?;
                target.trailing_slash |= is_last && link.ends_with('/');
                target.via = target.via.under(&self.ruling_through_link(node, after));
                if target.via.guard == Guard::Hidden {
                    return Ok(Target { found: Found::Hidden { exists: true, rule: target.via.rule }, ..target });
                }
                (target.found, target.spot) = (Found::Node(folder), None);
                (rest, start) = (format!("{link}{after}").into(), 0);
            }
        }
    }

    /// Resolves a path from the root that its first name stands for, as a guest's C library does.
    pub(super) fn resolve_absolute<'a>(&mut self, path: &'a str) -> Result<Target<'a>> {
        let (root, rest) = self.root_of(path)?;
        self.resolve(root, rest, Follow::Always)
    }

    /// The root that an absolute path's first name stands for, and the path from there.
    pub(super) fn root_of<'a>(&self, path: &'a str) -> Result<(Handle, &'a str)> {
        let from_top = path.strip_prefix('/').ok_or(Errno::NoEntry)?;
        let (name, rest) = from_top.split_once('/').unwrap_or((from_top, ""));
        let root = self.tree.roots().find(|root| self.tree.root_name(*root) == name).ok_or(Errno::NoEntry)?;
        Ok((Handle::of_root(root), Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(".")))
    }

    /// The ruling on a path that goes on after a symlink, by the name that the link gives it.
    fn ruling_through_link(&self, link: NodeId, after: &str) -> Ruling {
        let names = after.split('/').filter(|name| !matches!(*name, "" | ".")).take_while(|name| *name != "..");
        let step = |(path, folder): (String, Ruling), name| {
            let path = child_path(&path, name);
            let ruling = self.tree.judge(link, &path, &folder);
            (path, ruling)
        };
        names.fold((self.tree.path(link), self.tree[link].ruling.passed_on()), step).1
    }
}
