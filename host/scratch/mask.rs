//! Masking the secrets in a real file as it is read. Each byte of one becomes `*`, so sizes and offsets stay true.
//!
//! A file is searched a segment at a time, when the call first reads there. A large one costs only what is read of it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::protect::secrets::LONGEST_SECRET;
use super::protect::{Rule, Ruling};
use super::tree::{Body, NodeId};
use super::{Errno, Fault, Result, Scratch};
use crate::contract::{Code, Failure};

pub(super) const SEGMENT: u64 = 256 << 10;

/// What is known of a real file's secrets.
#[derive(Default)]
pub(super) struct Masks {
    /// By the index of each segment that has been searched: the secrets that reach into it.
    found: BTreeMap<u64, Vec<(Range<u64>, Rule)>>,
    /// Set if the file was reached through a symlink with a settings file's name: the rule for that name.
    masked_by: Option<Rule>,
    encoding: Encoding,
}

impl Masks {
    pub(super) fn has_found_any(&self) -> bool {
        self.found.values().any(|secrets| !secrets.is_empty())
    }
}

/// Windows PowerShell writes UTF-16, and tools decode it. A secret's characters are then every other byte.
#[derive(Clone, Copy, Default)]
enum Encoding {
    #[default]
    Bytes,
    Utf16 {
        low_byte: usize,
    },
}

impl Scratch {
    /// Reads from a node's real file, with its secrets masked.
    pub(super) fn read_masked(&mut self, node: NodeId, offset: u64, into: &mut [u8]) -> Result<()> {
        self.tree.read_real(node, offset, into)?;
        let read = offset..offset + into.len() as u64;
        // Most files are read whole, and need not be read again to be searched.
        if read == (0..self.real_size(node)) && self.masks(node)?.found.is_empty() {
            self.search(node, 0..read.end.div_ceil(SEGMENT), 0, into)?;
        }
        for segment in read.start / SEGMENT..read.end.div_ceil(SEGMENT) {
            self.search_segment(node, segment)?;
            let Body::File(content) = &self.tree[node].body else { return Err(Errno::IsDirectory.into()) };
            for (secret, rule) in &content.masks.found[&segment] {
                if content.changed {
                    let message = format!("{}: {}", self.tree.guest_path(node), self.masked_reason(*rule));
                    return Err(Fault::Fatal(Failure::new(Code::Protected, message)));
                }
                for at in secret.start.max(read.start)..secret.end.min(read.end) {
                    let is_high =
                        matches!(content.masks.encoding, Encoding::Utf16 { low_byte } if at % 2 != low_byte as u64);
                    into[(at - offset) as usize] = if is_high { 0 } else { b'*' };
                }
            }
        }
        Ok(())
    }

    /// The rule behind a secret in the first `length` bytes of a node's real file, or in any part that has been read.
    pub(super) fn first_secret(&mut self, node: NodeId, length: u64) -> Result<Option<Rule>> {
        (0..self.real_size(node).min(length).div_ceil(SEGMENT)).try_for_each(|at| self.search_segment(node, at))?;
        Ok(self.masks(node)?.found.values().flatten().next().map(|(_, rule)| *rule))
    }

    /// Masks a file as the name of a symlink to it asks.
    pub(super) fn mask_as(&mut self, node: NodeId, via: &Ruling) {
        if let Ok(masks) = self.masks(node)
            && masks.masked_by.is_none()
            && via.masked_by.is_some()
        {
            *masks = Masks { masked_by: via.masked_by, ..Masks::default() };
        }
    }

    fn search_segment(&mut self, node: NodeId, segment: u64) -> Result<()> {
        let searched = &self.masks(node)?.found;
        if searched.contains_key(&segment) {
            return Ok(());
        }
        // The first segment tells the file's encoding.
        if segment > 0 {
            self.search_segment(node, 0)?;
        }
        let margin = 2 * LONGEST_SECRET;
        let start = (segment * SEGMENT).saturating_sub(margin);
        let end = ((segment + 1) * SEGMENT + margin).min(self.real_size(node));
        let mut bytes = vec![0; (end - start) as usize];
        self.tree.read_real(node, start, &mut bytes)?;
        self.search(node, segment..segment + 1, start, &bytes)
    }

    /// Notes the secrets of some segments. `bytes` hold them with their margins, and begin at `start` in the file.
    fn search(&mut self, node: NodeId, segments: Range<u64>, start: u64, bytes: &[u8]) -> Result<()> {
        let (protection, ruling) =
            (self.tree.protection.clone(), self.tree[node].origin.as_ref().map(|real| real.ruling));
        let is_plain = self.tree.fetched(node).is_some_and(|fetched| fetched.is_plain);
        let (ruling, masks) = (ruling.unwrap_or_default(), self.masks(node)?);
        let ruling = Ruling { masked_by: ruling.masked_by.or(masks.masked_by), ..ruling };
        masks.encoding = match bytes {
            [0xff, 0xfe, ..] if segments.start == 0 => Encoding::Utf16 { low_byte: 0 },
            [0xfe, 0xff, ..] if segments.start == 0 => Encoding::Utf16 { low_byte: 1 },
            _ => masks.encoding,
        };
        let (found, width) = match masks.encoding {
            Encoding::Bytes if is_plain && !ruling.searches_more() => (Vec::new(), 1),
            Encoding::Bytes => (protection.secrets(bytes, &ruling), 1),
            Encoding::Utf16 { low_byte } => {
                let narrow = |unit: &[u8; 2]| if unit[1 - low_byte] == 0 { unit[low_byte] } else { b'?' };
                (protection.secrets(&bytes.as_chunks().0.iter().map(narrow).collect::<Vec<_>>(), &ruling), 2)
            }
        };
        let in_file = |at: usize| start + at as u64 * width;
        let found = found.iter().map(|(secret, rule)| (in_file(secret.start)..in_file(secret.end), *rule));
        for segment in segments {
            let reaches = |(secret, _): &(Range<u64>, Rule)| {
                secret.end > segment * SEGMENT && secret.start < (segment + 1) * SEGMENT
            };
            masks.found.insert(segment, found.clone().filter(reaches).collect());
        }
        Ok(())
    }

    fn real_size(&self, node: NodeId) -> u64 {
        self.tree[node].origin.as_ref().map_or(0, |origin| origin.stamp.size)
    }

    fn masks(&mut self, node: NodeId) -> Result<&mut Masks> {
        Ok(&mut self.content(node)?.masks)
    }
}
