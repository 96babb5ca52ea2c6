//! Read-only folders whose files come with the pack, and lie in memory. A folder gets its nodes when it is first used.

use std::ops::Bound;

use super::{Body, Folder, NodeId, Spot, Tree};
use crate::scratch::content::Content;
use crate::scratch::protect::Ruling;
use crate::scratch::{Packed, Result};

/// The time of every packed file: 1 January 2020. A pack holds no times, and a ZIP file can hold none before 1980.
pub(super) const MODIFIED: i64 = 1_577_836_800 * 1_000_000_000;

impl Tree {
    /// The packed folder that holds a node.
    pub(in crate::scratch) fn packed(&self, node: NodeId) -> Option<&Packed> {
        self.packed.get(self[node].root.0.checked_sub(self.judges.len() + 1)?)
    }

    /// Gives a node to each entry of a folder within a packed one. It does nothing to any other folder.
    pub(super) fn unpack(&mut self, folder: NodeId) -> Result<()> {
        let Some(files) = self.packed(folder).map(|packed| packed.files.clone()) else { return Ok(()) };
        let Body::Folder(Folder { unlisted: unlisted @ true, .. }) = &mut self[folder].body else { return Ok(()) };
        *unlisted = false;
        let prefix = self.path_of(folder, "");
        let mut from = Bound::Included(prefix.clone());
        while let Some((path, bytes)) = files.range((from, Bound::Unbounded)).next()
            && let Some(rest) = path.strip_prefix(&prefix)
        {
            let (name, body);
            (name, body, from) = match rest.split_once('/') {
                None => (rest, Body::File(Content::packed(bytes.clone())), Bound::Excluded(path.clone())),
                // `0` follows `/`, so the search goes on after all that the inner folder holds.
                Some((name, _)) => {
                    (name, Body::Folder(Folder::unlisted()), Bound::Included(format!("{prefix}{name}0")))
                }
            };
            self.add(Spot { folder, name: name.into() }, None, body, Ruling::default())?;
        }
        Ok(())
    }
}
