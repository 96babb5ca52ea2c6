//! A landing does what the system calls would have done, to owners, attributes, inodes and times too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::{Call, Direction, Item, Site, Staged, file, hook, snapshot, tree};
use crate::contract::Code;
use crate::contract::change::Attributes;
use crate::os::names::on_disk;
use crate::os::real;
use crate::scratch::twin::{Pair, check_cases, walk};

const ACCESS_ACL: &str = "system.posix_acl_access";

/// What an edit keeps.
#[derive(Clone, Debug, PartialEq)]
struct Kept {
    owner: (u32, u32),
    attributes: Attributes,
}

/// What a move keeps too: the inode, the count of its names, and a file's time of modification.
type Identity = (u64, Option<(u64, i64)>);

fn inspect(root: &Path) -> BTreeMap<String, (Kept, Identity)> {
    let inspect = |(path, found): (String, fs::Metadata)| {
        let open = (!found.is_symlink()).then(|| File::open(root.join(on_disk(&path))).unwrap());
        let attributes = open.map(|open| real::attributes(&open).unwrap()).unwrap_or_default();
        let identity = (found.ino(), found.is_file().then(|| (found.nlink(), found.mtime())));
        (path, (Kept { owner: (found.uid(), found.gid()), attributes }, identity))
    };
    walk(root).into_iter().map(inspect).collect()
}

/// An ACL as Linux stores it, which gives one user `rw` within a mode's bits for the group.
fn acl(user: u32, mode: u32) -> Vec<u8> {
    let entries =
        [(1, mode >> 6, u32::MAX), (2, 6, user), (4, 0, u32::MAX), (0x10, mode >> 3, u32::MAX), (0x20, mode, u32::MAX)];
    let entry = |(tag, bits, id): (u32, u32, u32)| [tag | (bits & 7) << 16, id];
    [2].into_iter().chain(entries.into_iter().flat_map(entry)).flat_map(u32::to_le_bytes).collect()
}

/// Gives each file and folder metadata of its own, as far as this user and this filesystem can, and some files a second
/// name in `outside`.
fn decorate(site: &Site, outside: &Path) {
    let all = walk(&site.mount).into_iter().filter(|(_, found)| !found.is_symlink());
    for (number, (path, found)) in (1000..).zip(all) {
        let at = site.at(&path);
        let _ = chown(&at, Some(number), Some(number + 100));
        let _ = xattr::set(&at, "user.first", path.as_bytes());
        let _ = xattr::set(&at, ACCESS_ACL, &acl(number + 200, found.mode()));
        File::open(&at).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
        if found.is_file() && number % 3 == 0 {
            fs::hard_link(&at, outside.join(number.to_string())).unwrap();
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it compares with the errors of Linux")]
fn a_landing_makes_the_folder_equal_its_twin_and_an_undo_restores_it() {
    check_cases(300, |case| {
        hook::LACKS_RENAME_FLAGS.set(case.tree.len() % 2 == 1);
        let site = Site::new(&case.tree);
        let outside = site.build("outside", &tree([]));
        decorate(&site, &outside);
        let (first, linked) = (inspect(&site.mount), snapshot(&outside));
        let mut pair = Pair::run(&site, Call::new(&site), case);
        let (staged, survivors) = (Staged::keep(site, &mut pair.call), pair.survivors());

        assert_eq!(staged.run(Direction::Land).unwrap(), []);
        assert_eq!(staged.settled(), pair.expected());
        let landed = inspect(&staged.site.mount);
        for (path, (was_at, is_written)) in &survivors {
            assert!(landed[path].0 == first[was_at].0 || pair.was_given_a_mode(path), "{was_at} at {path}");
            assert!(*is_written || landed[path].1 == first[was_at].1, "{was_at} at {path} is a copy");
        }

        assert_eq!(staged.run(Direction::Undo).unwrap(), []);
        assert_eq!(staged.settled(), case.tree);
        for (path, (kept, identity)) in inspect(&staged.site.mount) {
            assert_eq!(kept, first[&path].0, "{path}");
            let is_only_moved = survivors.values().any(|(was_at, is_written)| *was_at == path && !is_written);
            assert!(!is_only_moved || identity == first[&path].1, "{path} is a copy");
        }
        assert_eq!(snapshot(&outside), linked);
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it sets the ACLs of Linux")]
fn an_edit_gains_no_acl_from_its_folder_and_a_new_file_gains_that_of_a_folder_that_moves() {
    let site = Site::new(&tree([("shared/private", Item::File { bytes: "old".into(), mode: 0o640 })]));
    xattr::set(site.at("shared"), "system.posix_acl_default", &acl(777, 0o770)).unwrap();
    let staged = Staged::of(site, |call| {
        call.write("shared/private", "new")
            .and(call.rename("shared", "moved"))
            .and(call.write("moved/new", ""))
            .unwrap();
    });
    staged.run(Direction::Land).unwrap();
    let has_acl = |path| xattr::get(staged.site.at(path), ACCESS_ACL).unwrap().is_some();
    assert_eq!(["moved/private", "moved/new"].map(has_acl), [false, true]);

    let staged = Staged::of(staged.site, |call| call.write("moved/private", "newer").unwrap());
    staged.run(Direction::Land).unwrap();
    assert_eq!(xattr::get(staged.site.at("moved/private"), ACCESS_ACL).unwrap(), None);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it sets the ACLs of Linux")]
fn an_acl_that_a_person_changes_stops_a_landing_and_outlasts_an_undo() {
    let stage = || Staged::new(&tree([("file", file("old"))]), |call| call.write("file", "new").unwrap());
    let (refused, undone) = (stage(), stage());
    undone.run(Direction::Land).unwrap();
    [&refused, &undone]
        .iter()
        .for_each(|staged| xattr::set(staged.site.at("file"), ACCESS_ACL, &acl(777, 0o640)).unwrap());
    assert_eq!(refused.run(Direction::Land).unwrap_err().code, Code::Conflict);
    undone.run(Direction::Undo).unwrap();
    assert_eq!(xattr::get(undone.site.at("file"), ACCESS_ACL).unwrap(), Some(acl(777, 0o640)));
}

#[test]
fn a_move_keeps_no_bytes_and_takes_along_what_a_person_has_done_since() {
    let site = Site::new(&tree([("d/tool", file("old"))]));
    File::create(site.at("d/sparse")).unwrap().set_len(1 << 40).unwrap();
    let staged = Staged::of(site, |call| call.rename("d/sparse", "sparse").and(call.rename("d", "e")).unwrap());
    assert!(staged.site.beside("changes").join(staged.id.to_string()).metadata().unwrap().len() < 1000);
    fs::write(staged.site.at("d/tool"), "own").unwrap();
    fs::set_permissions(staged.site.at("d"), PermissionsExt::from_mode(0o700)).unwrap();

    staged.run(Direction::Land).unwrap();
    assert_eq!(staged.site.at("sparse").metadata().unwrap().blocks(), 0);
    assert_eq!(fs::read(staged.site.at("e/tool")).unwrap(), b"own");
    assert_eq!(staged.site.at("e").metadata().unwrap().mode() & 0o777, 0o700);
}
