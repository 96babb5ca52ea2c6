//! A file's bytes: written blocks over what is left of the real file. Nothing is copied up front.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::blocks::{BLOCK, Block};
use super::mask::Masks;
use super::tree::{self, Body, NodeId};
use super::{Errno, Handle, Result, Scratch};
use crate::contract::EventKind;

const BLOCK_BYTES: u64 = BLOCK as u64;

#[derive(Default)]
pub(super) struct Content {
    pub(super) size: u64,
    /// How much of the real file's start shows through. Past it, what no block covers is zeros.
    real_size: u64,
    /// By index within the file. A block is all zeros past `size`.
    blocks: BTreeMap<u64, Block>,
    pub(super) changed: bool,
    /// Whether the trace has a write to this file, so that later writes need not be noted.
    pub(super) write_noted: bool,
    pub(super) masks: Masks,
    /// All of a file that came with the pack, which nothing can change.
    packed: Option<Bytes>,
}

impl Content {
    pub(super) fn real(size: u64) -> Self {
        Self { size, real_size: size, ..Self::default() }
    }

    pub(super) fn packed(bytes: Bytes) -> Self {
        Self { size: bytes.len() as u64, packed: Some(bytes), ..Self::default() }
    }
}

impl Scratch {
    /// Reads up to `length` bytes. Fewer mean that the file ends.
    pub(crate) fn read(&mut self, handle: Handle, offset: u64, length: usize) -> Result<Vec<u8>> {
        let available = self.content(handle.node)?.size.saturating_sub(offset);
        if !handle.readable {
            return Err(Errno::BadDescriptor.into());
        }
        self.note_read(EventKind::Read, handle.node);
        let mut bytes = vec![0; available.min(length as u64) as usize];
        self.fill(handle.node, offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Writes at `offset`, or else at the end.
    pub(crate) fn write(&mut self, handle: Handle, offset: Option<u64>, mut bytes: &[u8]) -> Result<()> {
        let node = self.writable(handle)?;
        if bytes.is_empty() {
            return Ok(());
        }
        if !std::mem::replace(&mut self.content(node)?.write_noted, true) {
            self.note_effect(EventKind::Write, node, "")?;
        }
        let size = self.mark_changed(node)?.size;
        let mut position = offset.unwrap_or(size);
        self.blocks.spend(position.saturating_sub(size))?;
        while !bytes.is_empty() {
            let (index, within) = (position / BLOCK_BYTES, (position % BLOCK_BYTES) as usize);
            let (part, rest) = bytes.split_at(bytes.len().min(BLOCK - within));
            if let Some(block) = self.content(node)?.blocks.get(&index).copied() {
                self.blocks.write(block, within, part)?;
            } else {
                let mut whole = [0; BLOCK];
                if part.len() < BLOCK {
                    self.fill(node, index * BLOCK_BYTES, &mut whole)?;
                }
                whole[within..][..part.len()].copy_from_slice(part);
                let block = self.blocks.push(&whole)?;
                self.content(node)?.blocks.insert(index, block);
            }
            (position, bytes) = (position + part.len() as u64, rest);
            let content = self.content(node)?;
            content.size = content.size.max(position);
        }
        Ok(())
    }

    pub(crate) fn set_size(&mut self, handle: Handle, size: u64) -> Result<()> {
        let node = self.writable(handle)?;
        self.resize(node, size)
    }

    pub(super) fn resize(&mut self, node: NodeId, size: u64) -> Result<()> {
        self.note_effect(EventKind::Truncate, node, "")?;
        let growth = size.saturating_sub(self.content(node)?.size);
        self.blocks.spend(growth)?;
        let content = self.mark_changed(node)?;
        (content.size, content.real_size) = (size, content.real_size.min(size));
        content.blocks.split_off(&size.div_ceil(BLOCK_BYTES));
        if let Some(last) = content.blocks.get(&(size / BLOCK_BYTES)).copied() {
            let kept = (size % BLOCK_BYTES) as usize;
            self.blocks.write(last, kept, &[0; BLOCK][kept..])?;
        }
        Ok(())
    }

    /// Puts the file's bytes from `offset` into a buffer of zeros.
    pub(super) fn fill(&mut self, node: NodeId, offset: u64, into: &mut [u8]) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        let end = offset + into.len() as u64;
        let content = self.content(node)?;
        if let Some(bytes) = &content.packed {
            into.copy_from_slice(bytes.get(offset as usize..end as usize).ok_or(Errno::Invalid)?);
            return Ok(());
        }
        let real = content.real_size.min(end).saturating_sub(offset) as usize;
        let written: Vec<_> = content
            .blocks
            .range(offset / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES))
            .map(|(at, block)| (*at, *block))
            .collect();
        if real > 0 {
            self.read_masked(node, offset, &mut into[..real])?;
        }
        for (index, block) in written {
            let (from, to) = (offset.max(index * BLOCK_BYTES), end.min((index + 1) * BLOCK_BYTES));
            self.blocks.read(
                block,
                (from % BLOCK_BYTES) as usize,
                &mut into[(from - offset) as usize..(to - offset) as usize],
            )?;
        }
        Ok(())
    }

    fn writable(&mut self, handle: Handle) -> Result<NodeId> {
        self.content(handle.node)?;
        if handle.writable { Ok(handle.node) } else { Err(Errno::BadDescriptor.into()) }
    }

    fn mark_changed(&mut self, node: NodeId) -> Result<&mut Content> {
        self.tree[node].modified = tree::now();
        let content = self.content(node)?;
        content.changed = true;
        Ok(content)
    }

    pub(super) fn content(&mut self, node: NodeId) -> Result<&mut Content> {
        match &mut self.tree[node].body {
            Body::File(content) => Ok(content),
            _ => Err(Errno::IsDirectory.into()),
        }
    }
}
