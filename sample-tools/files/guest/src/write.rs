//! The tools that change whole files: `write`, `move` and `delete`.
//!
//! The host lands a call's changes whole or not at all, so nothing here cleans up after an error.

use std::fs;
use std::io::{self, ErrorKind, Read};

use crate::page::counted;
use crate::{Place, Result, executable, form, lookalike, text};

pub fn write(place: &Place, content: &str, executable: Option<bool>) -> Result<String> {
    let place = &lookalike::find_to_write(place)?;
    let (verb, old) = match fs::metadata(place.path()) {
        Ok(_) => ("Replaced", start_of(place)?),
        Err(error) if error.kind() == ErrorKind::NotFound => ("Created", make_parents(place).map(|()| Vec::new())?),
        Err(error) => return Err(place.explain(error)),
    };
    let bytes = form::like(&old, content)
        .map_err(|problem| format!("{place} {problem}. To replace it with UTF-8 text, delete it first."))?;
    fs::write(place.path(), &bytes).map_err(|error| place.explain(error))?;
    let mode = match executable {
        Some(true) => executable::set(place, true).map(|()| ", executable")?,
        Some(false) if executable::is_set(place) => executable::set(place, false).map(|()| ", no longer executable")?,
        Some(false) | None => "",
    };
    let size = counted(bytes.len() as u64, "byte");
    Ok(format!("{verb} {place} ({size}{mode})."))
}

/// As much of a file as its form is taken from, up to the end of a line.
fn start_of(place: &Place) -> Result<Vec<u8>> {
    const MOST: u64 = 16 << 20;
    let (file, size) = place.open()?;
    let mut start = Vec::with_capacity(size.min(MOST) as usize);
    file.take(MOST).read_to_end(&mut start).map_err(|error| place.explain(error))?;
    if size > MOST {
        start.truncate(memchr::memrchr(b'\n', &start).map_or(text::char_start(&start, start.len() - 1), |end| end + 1));
    }
    Ok(start)
}

pub fn rename(from: &Place, to: &Place) -> Result<String> {
    let from = &lookalike::find(from)?;
    fs::symlink_metadata(from.path()).map_err(|error| from.explain(error))?;
    let to = &lookalike::find_destination(to, from)?;
    match fs::symlink_metadata(to.path()) {
        Ok(_) if is_respelling(from, to) => {}
        Ok(_) => return Err(format!("{to} exists. Give a whole path that is not in use.")),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(to.explain(error)),
    }
    if to.below(from).is_some() {
        return Err(format!("Cannot move {from} into itself."));
    }
    make_parents(to)?;
    fs::rename(from.path(), to.path()).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => format!("Cannot move {from} to {to}: access denied."),
        _ => format!("Cannot move {from} to {to}: {error}."),
    })?;
    Ok(format!("Moved {from} to {to}."))
}

/// Whether `to` only seems to exist, because it is `from` in another case or form on a disk that ignores those.
fn is_respelling(from: &Place, to: &Place) -> bool {
    let (Some(folder), Some(name)) = (to.parent(), to.relative().file_name()) else { return false };
    let is_listed = |mut entries: fs::ReadDir| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() == name));
    let folded = |place: &Place| lookalike::plain(&place.to_string()).to_lowercase();
    folded(from) == folded(to) && fs::read_dir(folder.path()).is_ok_and(|entries| !is_listed(entries))
}

pub fn delete(place: &Place, recursive: bool) -> Result<String> {
    if place.parent().is_none() {
        return Err("The workspace itself cannot be deleted.".to_owned());
    }
    let place = &lookalike::find_exactly(place)?;
    let path = place.path();
    let metadata = fs::symlink_metadata(&path).map_err(|error| place.explain(error))?;
    let removed = match (metadata.is_dir(), recursive) {
        (false, _) => fs::remove_file(path),
        (true, false) => fs::remove_dir(path),
        (true, true) => fs::remove_dir_all(path),
    };
    removed.map_err(|error| match kind(&error) {
        ErrorKind::DirectoryNotEmpty | ErrorKind::PermissionDenied if recursive => {
            format!("{place} is protected, or holds files that are.")
        }
        ErrorKind::DirectoryNotEmpty => {
            format!("{place} is not empty. To delete all that it holds, set recursive to true.")
        }
        _ => place.explain(error),
    })?;
    Ok(format!("Deleted {place}."))
}

/// On WASI, `std` gives `ENOTEMPTY` no kind.
fn kind(error: &io::Error) -> ErrorKind {
    const WASI_ENOTEMPTY: i32 = 55;

    match error.raw_os_error() {
        Some(WASI_ENOTEMPTY) if cfg!(target_os = "wasi") => ErrorKind::DirectoryNotEmpty,
        _ => error.kind(),
    }
}

/// Looks first, since the host records even an attempt to make a folder.
fn make_parents(place: &Place) -> Result<()> {
    match place.parent() {
        Some(parent) if !parent.path().is_dir() => {
            fs::create_dir_all(parent.path()).map_err(|error| parent.explain(error))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn write_makes_parents_and_says_whether_it_replaced_a_file() {
        let fixture = Fixture::new(&[]);
        let file = fixture.at("a/b/c");
        assert_eq!(write(&file, "long", None).unwrap(), "Created a/b/c (4 bytes).");
        assert_eq!(write(&file, "x", None).unwrap(), "Replaced a/b/c (1 byte).");
        assert_eq!(fixture.get("a/b/c"), b"x");
    }

    #[test]
    fn write_changes_the_executable_bit_only_if_asked_and_says_so() {
        let fixture = Fixture::new(&[]);
        let answers = [Some(true), None, Some(false)].map(|bit| write(&fixture.at("f"), "", bit).unwrap());
        let expected = [
            "Created f (0 bytes, executable).",
            "Replaced f (0 bytes).",
            "Replaced f (0 bytes, no longer executable).",
        ];
        assert_eq!(answers, expected);
    }

    #[test]
    fn write_names_what_is_in_its_way() {
        let fixture = Fixture::new(&["dir/file"]);
        let error = |path| write(&fixture.at(path), "", None).unwrap_err();
        assert_eq!(error("dir"), "dir is a folder, not a file.");
        assert!(error("dir/file/x").contains("a file is where a folder should be"));
    }

    #[test]
    fn move_makes_parents() {
        let fixture = Fixture::new(&["a/f"]);
        let out = rename(&fixture.at("a"), &fixture.at("b/c")).unwrap();
        assert_eq!(out, "Moved a to b/c.");
        assert!(fixture.has("b/c/f") && !fixture.has("a"));
    }

    #[test]
    fn move_overwrites_nothing_not_even_a_broken_link() {
        let fixture = Fixture::new(&["a", "file", "dir/"]);
        fixture.link("gone", "link");
        for to in ["a", "file", "dir", "link"] {
            let error = rename(&fixture.at("a"), &fixture.at(to)).unwrap_err();
            assert!(error.starts_with(&format!("{to} exists.")));
        }
    }

    #[test]
    fn a_folder_cannot_move_into_itself() {
        let fixture = Fixture::new(&["a/"]);
        for from in ["a", "."] {
            let error = rename(&fixture.at(from), &fixture.at("a/b/c")).unwrap_err();
            assert!(error.contains("into itself"));
        }
    }

    #[test]
    fn a_folder_with_content_is_deleted_only_if_recursive() {
        let fixture = Fixture::new(&["a/b/c", "empty/"]);
        let error = delete(&fixture.at("a"), false).unwrap_err();
        assert!(error.contains("recursive") && fixture.has("a/b/c"));
        delete(&fixture.at("a"), true).unwrap();
        delete(&fixture.at("empty"), false).unwrap();
        assert!(!fixture.has("a") && !fixture.has("empty"));
    }

    #[test]
    fn delete_spares_the_target_of_a_link_and_the_workspace() {
        let fixture = Fixture::new(&["dir/f"]);
        fixture.link("dir", "link");
        delete(&fixture.at("link/"), true).unwrap();
        delete(&fixture.at("dir/.."), true).unwrap_err();
        assert!(fixture.has("dir/f") && !fixture.has("link"));
    }
}
