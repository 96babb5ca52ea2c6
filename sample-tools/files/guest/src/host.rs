//! `toolpen:tool/filesystem`: what the tools need and WASI lacks.

use std::io::{self, ErrorKind};
use std::path::Path;

pub use crate::component::toolpen::tool::filesystem::Kind;
use crate::component::toolpen::tool::filesystem::{self, Error};

pub fn is_executable(path: &Path) -> bool {
    filesystem::is_executable(&path.to_string_lossy())
}

pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    filesystem::set_executable(&path.to_string_lossy(), executable).map_err(|error| match error {
        Error::NotFound => ErrorKind::NotFound.into(),
        Error::Denied => ErrorKind::PermissionDenied.into(),
        Error::NotAFile | Error::Other => io::Error::other("its mode cannot be changed"),
    })
}

/// At least the names in a folder that look like `name`. A listing would count as a read of private files.
pub fn similar_names(folder: &Path, name: &str) -> Vec<String> {
    filesystem::similar_names(&folder.to_string_lossy(), name)
}

pub fn list_folder(path: &Path) -> io::Result<Vec<(String, Kind)>> {
    filesystem::list_folder(&path.to_string_lossy()).map_err(|error| match error {
        Error::NotFound => ErrorKind::NotFound.into(),
        Error::Denied => ErrorKind::PermissionDenied.into(),
        Error::NotAFile | Error::Other => io::Error::other("it cannot be listed"),
    })
}

/// The first few of these files, and at least one. Each that is `None` must be opened as usual.
pub fn read_files(paths: &[String]) -> Vec<Option<Vec<u8>>> {
    filesystem::read_files(paths)
}
