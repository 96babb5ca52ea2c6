//! A real file that is read whole before it is looked up, which takes fewer system calls and needs no lock on the tree.
//!
//! Fetching decides nothing. The file then goes through every check that any other does, and those use what was fetched in
//! place of asking the kernel.

use std::io::Read;
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, MetadataExt};

use super::{Kind, NodeId, Slot, Spot, Tree};
use crate::contract::change::Stamp;
use crate::os::real;
use crate::scratch::Protection;

/// A file that may be fetched, and the real folder that holds it.
pub(in crate::scratch) struct Fetchable(Spot, Arc<Dir>);

pub(in crate::scratch) struct Fetched {
    pub(super) spot: Spot,
    pub(super) metadata: Metadata,
    stamp: Stamp,
    pub(in crate::scratch) bytes: Vec<u8>,
    /// No secret would be found in it, unless its name has a rule of its own.
    pub(in crate::scratch) is_plain: bool,
}

impl Fetchable {
    /// None if it is no regular file, is larger than `most`, cannot be read, or changes meanwhile.
    pub(in crate::scratch) fn fetch(&self, protection: &Protection, most: u64) -> Option<Fetched> {
        let Self(spot, folder) = self;
        let mut file = real::open_file(folder, &spot.name).ok()?;
        let metadata = Metadata::from_file(&file).ok().filter(|found| found.is_file() && found.size() <= most)?;
        let (stamp, mut bytes) = (real::stamp(&metadata), vec![0; metadata.size() as usize]);
        real::settle(&stamp);
        file.read_exact(&mut bytes).ok().filter(|()| real::stamp_of(&file).is_ok_and(|now| now == stamp))?;
        Some(Fetched { spot: spot.clone(), metadata, stamp, is_plain: protection.is_plain(&bytes), bytes })
    }
}

impl Tree {
    /// A name that a listing has shown as a file, and that has not been looked up since. So no hidden name is ever opened.
    pub(in crate::scratch) fn fetchable(&mut self, folder: NodeId, name: &str) -> Option<Fetchable> {
        let (name, Slot::Listed { kind: Kind::File, .. }) = self.folder(folder)?.slots.get_key_value(name)? else {
            return None;
        };
        let spot = Spot { folder, name: name.clone() };
        Some(Fetchable(spot, self.is_real(folder).then(|| self.real_folder(folder).ok())??))
    }

    /// What has just been fetched, if it is the very version of a node's real file that the call has seen.
    pub(in crate::scratch) fn fetched(&self, node: NodeId) -> Option<&Fetched> {
        let (fetched, origin) = self.fetched.as_ref().zip(self[node].origin.as_ref())?;
        let is_same = (origin.stamp, origin.device) == (fetched.stamp, fetched.metadata.dev());
        (is_same && self.drafted_content(node).is_none()).then_some(fetched)
    }
}
