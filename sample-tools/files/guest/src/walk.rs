//! A walk of a tree: depth first, in name order, through no link, without what Git ignores.
//!
//! The `ignore` crate's own walker looks for rules above the root, and probes each folder for
//! files that are not there. This one learns what it can from listings.

use std::{io, iter, vec};

use crate::gitignore::Rules;
use crate::host::{self, Kind};
use crate::page::{Page, counted};
use crate::{Place, Result};

pub struct Entry {
    pub place: Place,
    pub kind: Kind,
    pub name: String,
}

pub struct Walk<F> {
    /// From the workspace's root down. Folders above the start are here for their rules alone.
    open: Vec<Folder>,
    enter: F,
    ignored: u64,
    unreadable: u64,
}

struct Folder {
    rules: Option<Rules>,
    /// The rules of the folders above a repository do not reach into it.
    is_repository: bool,
    entries: vec::IntoIter<Entry>,
}

impl Folder {
    fn read(place: &Place) -> io::Result<Self> {
        let mut names = host::list_folder(&place.path())?;
        names.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let entries: Vec<_> =
            names.into_iter().map(|(name, kind)| Entry { place: place.child(&name), kind, name }).collect();
        let is_repository = entries.iter().any(|entry| entry.name == ".git");
        Ok(Self { rules: Rules::load(place, &entries), is_repository, entries: entries.into_iter() })
    }
}

impl<F: Fn(&Place) -> bool> Walk<F> {
    /// Walks `start`, even if it is ignored itself, and the folders in it that `enter` accepts.
    pub fn new(start: &Place, enter: F) -> Result<Self> {
        if !start.metadata()?.is_dir() {
            return Err(format!("{start} is not a folder."));
        }
        let mut open = vec![Folder::read(start).map_err(|error| start.explain(error))?];
        let above = iter::successors(start.parent(), Place::parent);
        open.extend(
            above.filter_map(|place| Some(Folder { entries: vec::IntoIter::default(), ..Folder::read(&place).ok()? })),
        );
        open.reverse();
        Ok(Self { open, enter, ignored: 0, unreadable: 0 })
    }

    /// Finishes a page with what the walk left out, so that a lack of results does not mislead.
    pub fn conclude(&self, mut page: Page, if_empty: &str) -> String {
        if page.is_empty() {
            page.note(format!("{if_empty}."));
            if self.ignored > 0 {
                let paths = counted(self.ignored, "path");
                page.note(format!("Git's ignore rules left out {paths}. To look inside one, pass it as path."));
            }
        }
        if self.unreadable > 0 {
            let folders = counted(self.unreadable, "folder");
            page.note(format!("Skipped {folders} that could not be read."));
        }
        page.finish()
    }

    fn is_ignored(&self, entry: &Entry) -> bool {
        let top = self.open.iter().rposition(|folder| folder.is_repository).unwrap_or(0);
        let mut nearest_first = self.open[top..].iter().rev();
        nearest_first.find_map(|folder| folder.rules.as_ref()?.excludes(entry)) == Some(true)
    }
}

impl<F: Fn(&Place) -> bool> Iterator for Walk<F> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let Some(entry) = self.open.last_mut()?.entries.next() else {
                self.open.pop();
                continue;
            };
            if entry.name == ".git" {
                continue;
            }
            if self.is_ignored(&entry) {
                self.ignored += 1;
                continue;
            }
            if entry.kind == Kind::Folder && (self.enter)(&entry.place) {
                match Folder::read(&entry.place) {
                    Ok(folder) => self.open.push(folder),
                    Err(_) => self.unreadable += 1,
                }
            }
            return Some(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workspace;
    use crate::fixture::Fixture;

    fn walked(start: &Place) -> String {
        let walk = Walk::new(start, |_| true).unwrap();
        let paths: Vec<_> = walk.map(|entry| entry.place.to_string()).collect();
        paths.join(" ")
    }

    #[test]
    fn entries_come_depth_first_in_name_order_with_dotfiles_but_not_git() {
        let fixture = Fixture::new(&["b", "a/z", "a.txt", ".config", ".git/HEAD", "a/.git"]);
        assert_eq!(walked(&fixture.at(".")), ".config a a/z a.txt b");
    }

    #[test]
    fn the_nearest_rule_wins_even_outside_a_repository() {
        let fixture = Fixture::new(&["a.log", "sub/a.log", "sub/keep.log", "z/keep.log"]);
        fixture.put(".gitignore", "\u{FEFF}*.log\r\n.gitignore\r\n[z-a]\r\n");
        fixture.put("sub/.gitignore", "!keep.log");
        assert_eq!(walked(&fixture.at(".")), "sub sub/keep.log z");
    }

    #[test]
    fn a_rule_with_a_slash_is_anchored_or_for_folders_only() {
        let fixture = Fixture::new(&["a/top", "a/b/top", "a/out/x", "a/b/out", "top"]);
        fixture.put("a/.gitignore", "/top\nout/\n.gitignore");
        assert_eq!(walked(&fixture.at(".")), "a a/b a/b/out a/b/top top");
    }

    #[test]
    fn a_subfolder_keeps_the_rules_of_its_parents() {
        let fixture = Fixture::new(&["a/b/1", "a/b/2", "a/b/3", "a/b/4", "other"]);
        fixture.put(".git/info/exclude", "1\n4");
        fixture.put(".gitignore", "/a/b/2\n!4");
        fixture.put("a/.gitignore", "b/3");
        assert_eq!(walked(&fixture.at("a/b")), "a/b/4");
    }

    #[test]
    fn rules_stop_at_an_inner_repository_whether_its_git_is_a_folder_or_a_file() {
        let fixture = Fixture::new(&[
            "a.log",
            "clone/.git/HEAD",
            "clone/src/b.log",
            "clone/c.tmp",
            "module/.git",
            "module/d.log",
        ]);
        fixture.put(".git/info/exclude", "src");
        fixture.put(".gitignore", "*.log\n.gitignore");
        fixture.put("clone/.gitignore", "*.tmp\n.gitignore");
        assert_eq!(walked(&fixture.at(".")), "clone clone/src clone/src/b.log module module/d.log");
        assert_eq!(walked(&fixture.at("clone/src")), "clone/src/b.log");
    }

    #[test]
    fn an_inner_repository_can_itself_be_ignored() {
        let fixture = Fixture::new(&["clone/.git/HEAD", "clone/a"]);
        fixture.put(".gitignore", "*");
        assert_eq!([".", "clone"].map(|start| walked(&fixture.at(start))), ["", "clone/a"]);
    }

    #[test]
    fn a_git_file_leads_to_its_own_exclusions() {
        let fixture = Fixture::new(&["module/a", "module/b", "tree/a", "tree/b", "far/a", "far/b"]);
        fixture.put(".git/info/exclude", "b");
        fixture.put(".git/modules/module/info/exclude", "a");
        fixture.put("module/.git", "gitdir: ../.git/modules/module\n");
        fixture.put(".git/worktrees/tree/commondir", "../..\n");
        fixture.put("tree/.git", "gitdir: ../.git/worktrees/tree\n");
        fixture.put("far/.git", "gitdir: ../../outside\n");
        assert_eq!(walked(&fixture.at(".")), "far far/a far/b module module/b tree tree/a");
    }

    #[test]
    fn rules_above_the_workspace_are_not_read() {
        let fixture = Fixture::new(&["inner/a"]);
        fixture.put(".gitignore", "a");
        let inner = Workspace::new(fixture.at("inner").path());
        assert_eq!(walked(&inner.locate(".").unwrap()), "a");
    }

    #[test]
    fn an_ignored_folder_is_walked_when_asked_for() {
        let fixture = Fixture::new(&["target/a"]);
        fixture.put(".gitignore", "target/");
        assert_eq!(walked(&fixture.at("target")), "target/a");
    }

    #[test]
    fn no_link_is_followed_not_even_to_rules() {
        let fixture = Fixture::new(&["dir/a"]);
        fixture.put("rules", "a");
        fixture.link("rules", ".gitignore");
        fixture.link("dir", "link");
        assert_eq!(walked(&fixture.at(".")), ".gitignore dir dir/a link rules");
    }
}
