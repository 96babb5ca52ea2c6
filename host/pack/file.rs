//! A pack on disk. toolpen's own copies keep each large part in a file of its own, named by its digest, so that
//! versions share what has not changed. Reading such a copy gives back the pack's exact bytes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::section::{self, Custom, PART};
use crate::contract::limits::{MAX_PACK_BYTES, Unit};
use crate::contract::{Code, Digest, Error, IoContext, Result};
use crate::os::files::{self, Readers};

/// The section that stands for a part which is kept apart. It holds the part's digest.
const APART: &str = "toolpen-apart";
const PART_PREFIX: &str = "part-";
/// A smaller part stays in the pack's file.
const APART_BYTES: usize = 32 << 10;

/// Reads a pack's bytes. Every later step judges these same bytes, so no part's file has to be trusted.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read(path, MAX_PACK_BYTES)?;
    let (mut whole, mut copied) = (Vec::new(), 0);
    for (digest, section) in kept_apart(&bytes) {
        let file = part_path(files::parent(path), digest);
        // Opening anything but a file could block for ever.
        if !file.is_file() {
            let message = format!("a part of it is missing: put {} back", file.display());
            return Err(Error::refused(Code::MissingPack, message));
        }
        whole.extend_from_slice(&bytes[copied..section.place.start]);
        section::append(&mut whole, PART, &files::read(&file, MAX_PACK_BYTES)?);
        copied = section.place.end;
        if (whole.len() + bytes.len() - copied) as u64 > MAX_PACK_BYTES {
            let message = format!("with its parts it is over {}. Get a fresh copy", Unit::Bytes.show(MAX_PACK_BYTES));
            return Err(Error::refused(Code::TooLarge, message));
        }
    }
    if copied == 0 {
        return Ok(bytes);
    }
    whole.extend_from_slice(&bytes[copied..]);
    Ok(whole)
}

/// Writes a copy of a verified pack, and beside it each large part that is not there yet. Any other file is written
/// as it is.
pub(crate) fn write_shared(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    let (mut rest, mut copied) = (Vec::new(), 0);
    for Custom { content, place, .. } in customs(bytes, PART).filter(|part| part.content.len() >= APART_BYTES) {
        let digest = Digest::of(content);
        let file = part_path(files::parent(path), digest);
        if !file.is_file() || !files::read(&file, MAX_PACK_BYTES).is_ok_and(|found| found == content) {
            // A link that came with a clone must not be written through.
            files::remove(&file).and_then(|()| files::write(&file, content, readers))?;
        }
        rest.extend_from_slice(&bytes[copied..place.start]);
        section::append(&mut rest, APART, digest.as_bytes());
        copied = place.end;
    }
    rest.extend_from_slice(&bytes[copied..]);
    files::write(path, &rest, readers)
}

/// Removes the parts that no pack in a folder refers to, and gives the bytes that this frees.
pub(crate) fn remove_unused_parts(folder: &Path) -> Result<u64> {
    let is_part = |path: &PathBuf| {
        path.file_name().and_then(|name| name.to_str()?.strip_prefix(PART_PREFIX)?.parse::<Digest>().ok()).is_some()
    };
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.map(|entry| entry.path()));
    let paths = paths.collect::<Result<Vec<_>, _>>().cannot("read", folder)?;
    let (mut unused, packs): (HashSet<_>, HashSet<_>) = paths.into_iter().partition(is_part);
    for pack in packs.iter().filter(|path| path.extension().is_some_and(|ending| ending == "wasm") && path.is_file()) {
        // What cannot be read may need any part.
        let Some(Ok(bytes)) = (!unused.is_empty()).then(|| files::read(pack, MAX_PACK_BYTES)) else { return Ok(0) };
        for (digest, _) in kept_apart(&bytes) {
            unused.remove(&part_path(folder, digest));
        }
    }
    let remove = |path: &PathBuf| {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        files::remove(path).map(|()| size)
    };
    unused.iter().map(remove).sum()
}

fn part_path(folder: &Path, digest: Digest) -> PathBuf {
    folder.join(format!("{PART_PREFIX}{digest}"))
}

fn kept_apart(bytes: &[u8]) -> impl Iterator<Item = (Digest, Custom<'_>)> {
    customs(bytes, APART).filter_map(|section| Some((<[u8; 32]>::try_from(section.content).ok()?.into(), section)))
}

/// The sections of one name, as far as the file is a component. Verification says what is wrong with the rest.
fn customs<'a>(bytes: &'a [u8], name: &'a str) -> impl Iterator<Item = Custom<'a>> {
    section::customs(bytes).into_iter().flatten().map_while(Result::ok).filter(move |section| section.name == name)
}
