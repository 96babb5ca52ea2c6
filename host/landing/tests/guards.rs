//! Links, privileges and damage: a landing reaches nothing but the files that the call changed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::super::{Folders, Phase, planner};
use super::hook::crashes_at;
use super::people::die_before_the_commit;
use super::{Direction, Fate, Item, Site, Staged, every_kind_of_step, file, snapshot, tree};
use crate::contract::Code;

fn edit_in_docs() -> Staged {
    Staged::new(&tree([("docs/a", file("old"))]), |call| {
        call.write("docs/a", "new").and(call.write("docs/b", "new")).unwrap()
    })
}

fn program(text: &str, mode: u32) -> Item {
    Item::File { bytes: text.into(), mode }
}

#[test]
fn a_hard_link_to_a_file_outside_is_not_written_through() {
    let site = Site::new(&tree([]));
    let outside = site.build("outside", &tree([("file", file("old"))]));
    fs::hard_link(outside.join("file"), site.at("file")).unwrap();
    let staged = Staged::of(site, |call| call.write("file", "new").unwrap());
    for (direction, text) in [(Direction::Land, "new"), (Direction::Undo, "old")] {
        staged.run(direction).unwrap();
        assert_eq!(staged.settled(), tree([("file", file(text))]));
        assert_eq!(snapshot(&outside), tree([("file", file("old"))]));
    }
}

#[test]
fn a_parent_or_the_mount_swapped_for_a_symlink_is_not_followed() {
    let swaps = [("mount/docs", "outside"), ("mount", "outside"), ("mount/docs", "mount/moved")];
    for (direction, (swapped, to)) in
        swaps.into_iter().flat_map(|swap| [(Direction::Land, swap), (Direction::Undo, swap)])
    {
        let staged = edit_in_docs();
        if direction == Direction::Undo {
            staged.run(Direction::Land).unwrap();
        }
        let (path, moved) = (staged.site.beside(swapped), staged.site.beside(to));
        fs::rename(&path, &moved).unwrap();
        symlink(if to == "outside" { moved.as_path() } else { "moved".as_ref() }, &path).unwrap();
        let before = snapshot(&moved);
        assert_eq!(staged.run(direction).unwrap_err().code, Code::Conflict, "{swapped}");
        assert_eq!(snapshot(&moved), before);
        assert!(!staged.landing.is_unsettled());
    }
}

#[test]
fn a_recovery_waits_for_a_mount_that_is_away() {
    let staged = edit_in_docs();
    die_before_the_commit(&staged, Direction::Land);
    fs::rename(&staged.site.mount, staged.site.beside("away")).unwrap();
    assert_eq!(staged.recover().unwrap_err().code, Code::Unsettled);
    fs::rename(staged.site.beside("away"), &staged.site.mount).unwrap();
    staged.recover().unwrap();
    assert_eq!(staged.settled(), tree([("docs/a", file("old"))]));
}

#[test]
fn a_recovery_names_a_folder_that_was_moved_from_under_it() {
    let staged = edit_in_docs();
    die_before_the_commit(&staged, Direction::Land);
    fs::rename(staged.site.at("docs"), staged.site.at("moved")).unwrap();
    let notes = staged.recover().unwrap();
    assert!(matches!(&notes[..], [_, note] if note.starts_with("/work/docs ")), "{notes:?}");
}

#[test]
fn new_content_never_has_setuid_or_setgid_and_an_undo_gives_them_back() {
    let first = tree(["edited", "recreated", "moving"].map(|name| (name, program("old", 0o6755))));
    let staged = Staged::new(&first, |call| {
        call.write("edited", "new").and(call.remove("recreated")).and(call.write("recreated", "new")).unwrap();
        call.rename("moving", "moved").unwrap();
    });
    staged.run(Direction::Land).unwrap();
    let new = program("new", 0o755);
    assert_eq!(
        staged.settled(),
        tree([("edited", new.clone()), ("recreated", new), ("moved", program("old", 0o6755))])
    );
    staged.run(Direction::Undo).unwrap();
    assert_eq!(staged.settled(), first);
}

#[test]
fn an_edit_does_not_bring_back_a_mode_that_a_person_has_narrowed() {
    let staged = Staged::new(&tree([("tool", program("old", 0o4755))]), |call| call.write("tool", "new").unwrap());
    fs::set_permissions(staged.site.at("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(staged.run(Direction::Land).unwrap_err().code, Code::Conflict);
}

#[test]
fn a_rename_over_another_name_of_the_same_file_is_reversed_from_any_step() {
    for step in 0.. {
        let site = Site::new(&tree([("b", file("old"))]));
        fs::hard_link(site.at("b"), site.at("a")).unwrap();
        let staged = Staged::of(site, |call| call.rename("b", "a").unwrap());
        let has_crashed = crashes_at(step, || staged.run(Direction::Land));
        staged.recover().unwrap();
        let due = if staged.fate() == Fate::Landed { vec!["a"] } else { vec!["a", "b"] };
        assert_eq!(staged.settled().into_keys().collect::<Vec<_>>(), due, "step {step}");
        if !has_crashed {
            break;
        }
    }
}

#[test]
fn a_bundle_with_any_byte_damaged_never_lands_wrong_content() {
    let staged = Staged::new(&tree([("file", file("old"))]), |call| call.write("file", "new").unwrap());
    let path = staged.site.beside("changes").join(staged.id.to_string());
    let sound = fs::read(&path).unwrap();
    let damage = |at: usize| fs::write(&path, [&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat()).unwrap();
    assert!(sound.starts_with(b"oldnew"));
    for at in 6..sound.len() {
        damage(at);
        assert_eq!(staged.ledger.bundle(&staged.id).err().unwrap().code, Code::Damaged, "byte {at}");
    }
    for (direction, at, text) in [(Direction::Land, 4, "old"), (Direction::Undo, 1, "new")] {
        damage(at);
        assert_eq!(staged.run(direction).unwrap_err().code, Code::Damaged);
        fs::write(&path, &sound[..at]).unwrap();
        assert_eq!(staged.run(direction).unwrap_err().code, Code::Damaged);
        assert_eq!(staged.settled(), tree([("file", file(text))]));
        fs::write(&path, &sound).unwrap();
        staged.run(direction).unwrap();
    }
}

#[test]
fn a_damaged_journal_stops_all_work_and_touches_nothing() {
    let staged = every_kind_of_step();
    let first = staged.site.snapshot();
    die_before_the_commit(&staged, Direction::Land);
    let (path, half_done) = (staged.landing.journal.path(), staged.site.snapshot());
    let sound = fs::read_to_string(path).unwrap();
    for damaged in [&sound[..10], &sound[..sound.len() - 1], &sound.replace("arriving", "staging"), &sound[65..]] {
        fs::write(path, damaged).unwrap();
        assert_eq!(staged.recover().unwrap_err().code, Code::Damaged);
        assert_eq!(staged.site.snapshot(), half_done);
    }
    fs::write(path, sound).unwrap();
    staged.recover().unwrap();
    assert_eq!(staged.settled(), first);
}

#[test]
fn a_journal_that_never_reached_the_disk_is_dropped() {
    let staged = edit_in_docs();
    let (journal, set) = (&staged.landing.journal, &staged.bundle.set);
    let plan = planner::plan(&staged.id, set, Direction::Land, &mut Folders::new(&set.roots)).unwrap();
    journal.write(Phase::Staging, &plan, &[]).unwrap();
    let written = journal.path().metadata().unwrap().permissions();
    fs::remove_file(journal.path()).unwrap();
    fs::write(journal.path(), [0; 100]).unwrap();
    fs::set_permissions(journal.path(), written).unwrap();
    assert_eq!(staged.recover().unwrap(), [""; 0]);
    assert!(!staged.landing.is_unsettled());
}
