//! What someone else did between two calls, as far as the later call shows it. None of that is the layer's change.

use std::path::Path;
use std::sync::Arc;

use super::{Calls, Layer, Located, Node, names};
use crate::contract::change::Entry;

impl Layer {
    /// If a call has met something at `path` that no call put in a folder which they made, someone else did. The folders
    /// on the way to it then count as having been there before, since no undo could remove them.
    pub(super) fn give_up_folders(&mut self, path: &Path) {
        if !matches!(self.overlay.at(path), Located::Unmade) {
            return;
        }
        let mut folder = Arc::make_mut(&mut self.overlay.top);
        for name in names(path) {
            let real = folder.origin.as_ref().map(|origin| origin.join(name));
            let Some(Some(child)) = folder.children.get_mut(name) else { return };
            folder = Arc::make_mut(child);
            if let (None, Some(real)) = (&folder.origin, real.filter(|_| folder.is_folder())) {
                self.removed.remove(&real);
                (folder.origin, folder.now) = (Some(real), None);
            }
        }
    }

    /// If a call has `found` at `path` what an earlier one had removed, someone else has put it back, and the folders on
    /// the way to it too. Those removals then no longer count. Gives the calls that made them.
    pub(super) fn forget_removals(&mut self, path: &Path, found: Option<&Entry>) -> Option<Calls> {
        let (mut folder, mut removers) = (Arc::make_mut(&mut self.overlay.top), None);
        for name in names(path) {
            let real = folder.origin.as_ref().map(|origin| origin.join(name));
            let is_back = |(removed, _): &(Entry, Calls)| {
                removed.is_folder() || found.is_some_and(|found| found.has_content_of(removed))
            };
            let is_vacant = folder.children.get(name).is_none_or(Option::is_none);
            if let Some(real) = real.filter(|real| is_vacant && self.removed.get(real).is_some_and(is_back)) {
                removers = self.removed.remove(&real).map(|(_, calls)| calls);
                folder.children.insert(name.into(), Some(Node { origin: Some(real), ..Node::default() }.into()));
            }
            let Some(Some(child)) = folder.children.get_mut(name) else { break };
            folder = Arc::make_mut(child);
        }
        removers
    }
}

/// If someone else has changed a file's mode or owner between two calls, that is no change of the calls'.
pub(super) fn keep_others_permissions(before: &mut Entry, left: &Entry, found: &Entry) {
    if let (Entry::File { permissions: Some(first), .. }, Some(left), Some(found)) =
        (before, left.permissions(), found.permissions())
        && first.without_privilege() == left.without_privilege()
        && !left.agrees_with(found)
    {
        *first = found.clone();
    }
}
