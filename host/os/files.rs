//! The host's own files: capped reads and atomic writes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::contract::limits::Unit;
use crate::contract::{Code, Error, IoContext, Result, text};

/// Reads a whole file, once, refusing one over the cap before it is in memory.
pub(crate) fn read(path: &Path, cap: u64) -> Result<Vec<u8>> {
    let file = File::open(path).cannot("read", path)?;
    let size = file.metadata().cannot("read", path)?.len();
    if size > cap { Err(too_large(path, cap)) } else { read_stream(file, size, path, cap) }
}

pub(crate) fn read_stream(source: impl Read, expected: u64, name: &Path, cap: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected as usize);
    source.take(cap + 1).read_to_end(&mut bytes).cannot("read", name)?;
    if bytes.len() as u64 > cap { Err(too_large(name, cap)) } else { Ok(bytes) }
}

fn too_large(path: &Path, cap: u64) -> Error {
    let cap = Unit::Bytes.show(cap);
    Error::refused(
        Code::TooLarge,
        format!("{} is too large: the limit is {cap}. Check that it is the right file", path.display()),
    )
}

pub(crate) fn read_text(path: &Path, cap: u64) -> Result<String> {
    text::decode(read(path, cap)?).map_err(|error| error.about(path.display()))
}

/// Whether a file that begins with these bytes holds a private key.
pub(crate) fn is_private_key(start: &[u8]) -> bool {
    let (start, ..) = encoding_rs::UTF_8.decode(&start[..start.len().min(4096)]);
    let line = start.trim_start().lines().next().unwrap_or_default();
    line.starts_with("PuTTY-User-Key-File") || (line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY"))
}

/// Who may read a file that the host creates.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    Owner,
    /// Whoever the umask allows. A file that exists keeps its mode.
    Anyone,
}

/// Replaces a file whole, so that neither a reader nor a crash meets half of it. A symlink is written through.
pub(crate) fn write(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    let write = || {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = parent(&target);
        let mode = if matches!(readers, Readers::Owner) { 0o600 } else { 0o666 };
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        if let (Readers::Anyone, Ok(existing)) = (readers, fs::metadata(&target)) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        super::sync::all(file.as_file())?;
        file.persist(&target)?;
        sync_folder(folder)
    };
    write().cannot("write", path)
}

/// Begins the name of every temporary file of the host's. No mount shows such a name.
pub(crate) const TEMPORARY_PREFIX: &str = ".toolpen-";

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The relative path from `from` to `to`. Both are absolute and free of symlinks.
pub(crate) fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}

/// An absolute path with `.` and `..` taken out by name. Where `..` follows a symlink, that leads elsewhere.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    super::sync::all(&File::open(path)?)
}

/// Removes a file that may be gone already.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", path),
    }
}

/// Trims a cache folder to its `count` newest files. A failure is ignored, since it only wastes space.
pub(crate) fn keep_newest(folder: &Path, count: usize) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
    files.sort();
    files.iter().rev().skip(count).for_each(|(_, path)| drop(remove(path)));
}

pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).cannot("create", path)
}

/// A temporary folder that only its owner can enter. It is removed on drop.
pub(crate) fn private_temporary_folder(prefix: &str) -> Result<tempfile::TempDir> {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix(prefix).permissions(permissions).tempdir().cannot("create", std::env::temp_dir())
}

/// Resolves the symlinks in as much of `path` as exists, and appends the rest.
pub(crate) fn resolve_existing_part(path: &Path) -> PathBuf {
    let resolve =
        |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?).components().collect());
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
