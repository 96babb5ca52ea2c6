//! A folder as one part of a pack: each file's path and bytes, in the order of the paths.

use bytes::Bytes;
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use crate::contract::{Files, is_skill_path};

/// With a zero byte at its start, git takes the part for binary, and never changes its line endings.
const MAGIC: &[u8] = b"\0files";

/// `files` must come in the order of their paths.
pub(crate) fn write<'a>(files: impl IntoIterator<Item = (&'a String, &'a Bytes)>) -> Bytes {
    let mut archive = MAGIC.to_vec();
    for (path, bytes) in files {
        path.as_str().encode(&mut archive);
        bytes[..].encode(&mut archive);
    }
    archive.into()
}

/// None unless it is an archive of at most `most` plain relative paths, in order. The files share the archive's memory.
pub(crate) fn read(archive: &Bytes, most: usize) -> Option<Files> {
    let (mut reader, mut files) = (BinaryReader::new(archive.strip_prefix(MAGIC)?, 0), Files::new());
    while !reader.eof() {
        let path = reader.read_string().ok()?;
        let bytes = reader.read_var_u32().and_then(|length| reader.read_bytes(length as usize)).ok()?;
        if files.len() == most
            || !is_skill_path(path)
            || files.last_key_value().is_some_and(|(last, _)| **last >= *path)
        {
            return None;
        }
        files.insert(path.to_owned(), archive.slice_ref(bytes));
    }
    Some(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(paths: &[&str]) -> Bytes {
        let files: Vec<_> = paths.iter().map(|path| (path.to_string(), Bytes::from(path.repeat(50)))).collect();
        write(files.iter().map(|(path, bytes)| (path, bytes)))
    }

    #[test]
    fn an_archive_is_read_back_whole() {
        let written = archive(&["a", "b/c", "é"]);
        assert_eq!(write(&read(&written, 3).unwrap()), written);
        assert_eq!(read(&written.slice(..written.len() - 1), 3), None);
        assert_eq!(read(&written, 2), None);
    }

    #[test]
    fn a_path_that_climbs_or_repeats_is_refused() {
        for paths in [&["../a"][..], &["/a"], &["a//b"], &["a", "a"], &["b", "a"]] {
            assert_eq!(read(&archive(paths), 3), None, "{paths:?}");
        }
    }
}
