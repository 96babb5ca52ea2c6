//! The `list` tool.

use crate::host::Kind;
use crate::page::{FULL, Page};
use crate::walk::{Entry, Walk};
use crate::{Place, Result, executable, lookalike};

pub fn list(folder: &Place, depth: u32, mark_executable: bool) -> Result<String> {
    let folder = &lookalike::find(folder)?;
    let level = |place: &Place| place.relative().components().count();
    let mut walk = Walk::new(folder, |place| level(place) - level(folder) < depth as usize)?;
    let mut page = Page::default();
    if !walk.all(|entry| page.push(&describe(&entry, mark_executable))) {
        page.note(format!("{FULL}. For the rest, lower depth, list a subfolder, or find files by a glob."));
    }
    Ok(walk.conclude(page, &format!("Nothing to list in {folder}")))
}

fn describe(Entry { place, kind, .. }: &Entry, mark_executable: bool) -> String {
    match kind {
        Kind::File if mark_executable && executable::is_set(place) => format!("{place} (executable)"),
        Kind::File => place.to_string(),
        Kind::Folder => format!("{place}/"),
        Kind::Link => format!("{place} (link)"),
        Kind::Other => format!("{place} (special file)"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;
    use crate::page::PAGE_BYTES;

    #[test]
    fn depth_counts_from_the_folder_listed() {
        let fixture = Fixture::new(&["a/b/c/d", "z"]);
        fixture.link("a", "link");
        assert_eq!(list(&fixture.at("."), 1, false).unwrap(), "a/\nlink (link)\nz\n");
        assert_eq!(list(&fixture.at("a"), 2, false).unwrap(), "a/b/\na/b/c/\n");
    }

    #[test]
    fn a_folder_that_only_looks_empty_says_why() {
        let fixture = Fixture::new(&["empty/", "logs/a.log"]);
        fixture.put(".gitignore", "*.log");
        let listed = |path| list(&fixture.at(path), 1, false).unwrap();
        assert_eq!(listed("empty"), "[Nothing to list in empty.]\n");
        assert!(listed("logs").contains("left out 1 path."));
    }

    #[test]
    fn a_file_is_not_listed() {
        let error = list(&Fixture::new(&["f"]).at("f"), 1, false).unwrap_err();
        assert_eq!(error, "f is not a folder.");
    }

    #[test]
    fn a_long_listing_is_cut_and_says_so() {
        let fixture = Fixture::new(&[]);
        for n in 0..300 {
            fixture.put(&format!("{n:0200}"), "");
        }
        let out = list(&fixture.at("."), 1, false).unwrap();
        assert!(out.len() < PAGE_BYTES + 200 && out.contains(FULL));
    }
}
