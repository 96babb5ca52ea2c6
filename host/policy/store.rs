//! Where a pin's file is found, a pack or a server's listing. Every copy is judged by its digest, so none has to be
//! trusted.

use std::path::{Path, PathBuf};

use super::{Folder, Lock, Pin, PinKind};
use crate::contract::{Code, Digest, Error, IoContext, PACKS_FOLDER, Result, text};
use crate::os::files::{self, Readers};
use crate::pack;
use crate::registry::{self, Location};

/// How the source of a pack begins if the operator signed it: a sample's name follows, or a folder of skills.
pub(crate) const SAMPLE: &str = "sample:";
pub(crate) const SKILLS: &str = "skills:";

/// Whether an operator of this folder made the pack and signed it.
pub(crate) fn is_home_made(pin: &Pin) -> bool {
    origin(pin).is_some_and(|source| [SAMPLE, SKILLS].iter().any(|start| source.starts_with(start)))
}

pub(crate) fn stored(folder: &Folder, pin: &Pin) -> PathBuf {
    folder.stored_packs().join(format!("{}.{}", pin.digest, extension(pin)))
}

fn extension(pin: &Pin) -> &'static str {
    match pin.kind() {
        PinKind::Pack => "wasm",
        PinKind::Server => "json",
    }
}

fn vendored(pin: &Pin) -> String {
    Path::new(&vendored_name(&pin.name, pin.digest)).with_extension(extension(pin)).display().to_string()
}

/// The path, from the folder, of the copy that travels with it.
pub(crate) fn vendored_name(name: &str, digest: Digest) -> String {
    format!("{PACKS_FOLDER}/{name}-{}.wasm", digest.short())
}

/// The pin's source, if that is a file other than the folder's own copy.
pub(crate) fn source_file(folder: &Folder, pin: &Pin) -> Option<PathBuf> {
    let is_path = |source: &&str| !is_home_made(pin) && !registry::is_url(source) && *source != vendored(pin);
    origin(pin).filter(is_path).map(|source| folder.root.join(source))
}

/// The pin's source, if that is a registry or a web server.
pub(crate) fn source_location(pin: &Pin) -> Option<Location> {
    origin(pin).filter(|source| registry::is_url(source))?.parse().ok()
}

/// Where the pin's file came from. A server's source is its endpoint, which has no such file.
fn origin(pin: &Pin) -> Option<&str> {
    (pin.kind() == PinKind::Pack).then_some(&pin.source)
}

/// Advice on how to get back a server's listing or a downloaded pack. toolpen never fetches one unasked.
pub(crate) fn how_to_fetch(pin: &Pin) -> Option<String> {
    Some(match pin.kind() {
        PinKind::Server => {
            format!("To list its tools and pin it again, run: toolpen pin --server {} {}", pin.name, pin.source)
        }
        PinKind::Pack => {
            let command = registry::pin_command(&source_location(pin)?.to_string(), pin.digest);
            format!("To fetch and pin it again, run: {command} --yes")
        }
    })
}

/// Each place on this machine that may hold the pack: the state, the folder's own copy, and the source.
pub(crate) fn copies(folder: &Folder, pin: &Pin) -> Vec<PathBuf> {
    let mut copies = vec![stored(folder, pin), folder.root.join(vendored(pin))];
    copies.extend(source_file(folder, pin));
    copies
}

/// Reads one copy. A server's listing has its line endings normalised, since git may have changed them.
pub(crate) fn read(pin: &Pin, path: &Path) -> Result<Vec<u8>> {
    let bytes = pack::read(path)?;
    Ok(if pin.kind() == PinKind::Server {
        text::decode(bytes.clone()).map_or(bytes, String::into_bytes)
    } else {
        bytes
    })
}

/// The first copy that has the pinned digest, as `open` reads it, and whether that was the stored one.
pub(crate) fn find<T>(folder: &Folder, pin: &Pin, open: impl Fn(Vec<u8>) -> Result<T>) -> Result<(T, bool)> {
    let mut error = None;
    // Opening anything but a file could block for ever, and the lock may have come from elsewhere.
    for (index, path) in copies(folder, pin).iter().enumerate().filter(|(_, path)| path.is_file()) {
        match read(pin, path).and_then(&open) {
            Ok(found) => return Ok((found, index == 0)),
            Err(other) if matches!(other.code, Code::OtherDigest | Code::TooLarge | Code::Io | Code::MissingPack) => {
                error = Some(other.about(path.display()))
            }
            Err(refusal) => return Err(refusal),
        }
    }
    let missing = |message| Error::refused(Code::MissingPack, message);
    let copy = vendored(pin);
    Err(match (error, how_to_fetch(pin)) {
        (Some(error), Some(next)) => error.and(next),
        (Some(error), None) => error,
        (None, Some(next)) => missing(format!("its file is not at {copy}. {next}")),
        (None, None) => missing(format!(
            "its file is neither at {copy} nor at its source, {}. Put it back, or unpin it",
            pin.source
        )),
    })
}

/// The pinned bytes, whoever signed them.
pub(crate) fn bytes(folder: &Folder, pin: &Pin) -> Result<Vec<u8>> {
    find(folder, pin, |bytes| pack::check_digest(&bytes, pin.digest).map(|()| bytes)).map(|(bytes, _)| bytes)
}

pub(crate) fn keep(folder: &Folder, pin: &Pin, bytes: &[u8]) -> Result<()> {
    pack::write_shared(&stored(folder, pin), bytes, Readers::Owner)
}

/// Copies a pack into the folder, unless its source lies there and still holds it, so that a clone has it too.
pub(crate) fn vendor(folder: &Folder, pin: &Pin, bytes: &[u8]) -> Result<()> {
    let holds = |path: &Path| path.is_file() && read(pin, path).is_ok_and(|found| found == bytes);
    let (source, copy) = (Path::new(&pin.source), folder.root.join(vendored(pin)));
    let is_inside = source.is_relative() && !source.starts_with("..");
    if (is_inside && source_file(folder, pin).is_some_and(|path| holds(&path))) || holds(&copy) {
        return Ok(());
    }
    std::fs::create_dir_all(folder.vendored_packs()).cannot("create", folder.vendored_packs())?;
    pack::write_shared(&copy, bytes, Readers::Anyone)
}

/// Removes the folder's copies of the packs that `after` no longer names, and the parts that only they had.
pub(crate) fn drop_unused(folder: &Folder, before: &Lock, after: &Lock) -> Result<()> {
    let mut unused = before.all().filter(|old| after.all().all(|pin| pin.digest != old.digest));
    unused.try_for_each(|pin| files::remove(&folder.root.join(vendored(pin))))?;
    pack::remove_unused_parts(&folder.vendored_packs()).map(drop)
}
