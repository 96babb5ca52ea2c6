//! Stands in for `host.rs` where the tools are tested without toolpen.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o100 != 0)
}

pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    fs::set_permissions(path, PermissionsExt::from_mode(if executable { 0o755 } else { 0o644 }))
}

pub fn similar_names(folder: &Path, _: &str) -> Vec<String> {
    crate::lookalike::all_names(folder)
}

pub fn list_folder(path: &Path) -> io::Result<Vec<(String, Kind)>> {
    let entry = |entry: fs::DirEntry| {
        let kind = match entry.file_type()? {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::Other,
        };
        Ok((entry.file_name().to_string_lossy().into_owned(), kind))
    };
    fs::read_dir(path)?.map(|listed| listed.and_then(entry)).collect()
}

/// Answers for few, and leaves large files out, so that the tests meet both.
pub fn read_files(paths: &[String]) -> Vec<Option<Vec<u8>>> {
    paths.iter().take(3).map(|path| fs::read(path).ok().filter(|bytes| bytes.len() <= 1 << 20)).collect()
}
