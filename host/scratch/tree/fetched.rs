//! A real file that is read whole before it is looked up, which takes fewer system calls.
//!
//! Fetching decides nothing. The file then goes through every check that any other does, and those use what was fetched in
//! place of asking the kernel.

use std::io::Read;

use cap_std::fs::{Metadata, MetadataExt};

use super::{Kind, NodeId, Slot, Spot, Tree};
use crate::contract::change::Stamp;
use crate::os::real;

pub(in crate::scratch) struct Fetched {
    pub(super) spot: Spot,
    pub(super) metadata: Metadata,
    stamp: Stamp,
    pub(super) bytes: Vec<u8>,
}

impl Tree {
    /// Fetches a name that a listing has shown as a file, and that has not been looked up since. So no hidden name is ever
    /// opened. None for any other, and for a file that is larger than `most`, cannot be read, or changes meanwhile.
    pub(in crate::scratch) fn fetch(&mut self, folder: NodeId, name: &str, most: u64) -> Option<Fetched> {
        let (name, Slot::Listed { kind: Kind::File, .. }) = self.folder(folder)?.slots.get_key_value(name)? else {
            return None;
        };
        let spot = Spot { folder, name: name.clone() };
        let folder = self.is_real(folder).then(|| self.real_folder(folder).ok())??;
        let mut file = real::open_file(&folder, &spot.name).ok()?;
        let metadata = Metadata::from_file(&file).ok().filter(|found| found.is_file() && found.size() <= most)?;
        let (stamp, mut bytes) = (real::stamp(&metadata), vec![0; metadata.size() as usize]);
        real::settle(&stamp);
        file.read_exact(&mut bytes).ok().filter(|()| real::stamp_of(&file).is_ok_and(|now| now == stamp))?;
        Some(Fetched { spot, metadata, stamp, bytes })
    }

    /// What has just been fetched, if it is the very version of a node's real file that the call has seen.
    pub(in crate::scratch) fn fetched(&self, node: NodeId) -> Option<&Fetched> {
        let (fetched, origin) = self.fetched.as_ref().zip(self[node].origin.as_ref())?;
        let is_same = (origin.stamp, origin.device) == (fetched.stamp, fetched.metadata.dev());
        (is_same && self.drafted_content(node).is_none()).then_some(fetched)
    }
}
