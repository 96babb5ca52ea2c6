//! Another process changes the real folder while a call uses it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::super::twin::{Call, Site, file, tree};
use super::{Errno, changes, errno, fatal};
use crate::contract::Code;

/// Ways to change a file that holds `first`.
const MEDDLINGS: [fn(&Path); 6] = [
    |path| fs::write(path, "other").unwrap(),
    |path| fs::write(path, "").unwrap(),
    |path| fs::remove_file(path).unwrap(),
    |path| {
        let modified = path.metadata().unwrap().modified().unwrap();
        fs::write(path, "other").unwrap();
        fs::File::open(path).unwrap().set_modified(modified).unwrap();
    },
    |path| {
        fs::write(path.with_extension("new"), "other").unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    },
    |path| {
        fs::rename(path, path.with_extension("old")).unwrap();
        symlink(path.with_extension("old"), path).unwrap();
    },
];

/// Uses more files and folders than a call keeps open, so that it must open the others again.
fn crowd_out(site: &Site, call: &mut Call) {
    for n in 0..10 {
        fs::create_dir(site.at(&n.to_string())).unwrap();
        fs::write(site.at(&format!("{n}/file")), "").unwrap();
        call.read(&format!("{n}/file")).unwrap();
    }
}

#[test]
fn a_file_that_changes_between_two_reads_is_a_conflict() {
    for (meddle, is_reopened) in MEDDLINGS.iter().flat_map(|meddle| [(meddle, false), (meddle, true)]) {
        let site = Site::new(&tree([("notes", file("first"))]));
        let mut call = Call::new(&site);
        let handle = call.open("notes").unwrap();
        assert_eq!(call.scratch.read(handle, 0, 2).unwrap(), b"fi");
        if is_reopened {
            crowd_out(&site, &mut call);
        }
        meddle(&site.at("notes"));
        assert_eq!(fatal(call.scratch.read(handle, 2, 3)), "conflict");
    }
}

#[test]
fn a_file_that_changes_after_the_call_changed_it_is_a_conflict() {
    let edits: [fn(&mut Call) -> super::Result<()>; 2] =
        [|call| call.write("notes", "ours"), |call| call.remove("notes")];
    for (meddle, edit) in MEDDLINGS.iter().flat_map(|meddle| edits.map(|edit| (meddle, edit))) {
        let site = Site::new(&tree([("notes", file("first"))]));
        let mut call = Call::new(&site);
        call.read("notes").unwrap();
        edit(&mut call).unwrap();
        meddle(&site.at("notes"));
        let failure = changes(&mut call).unwrap_err();
        assert_eq!(failure.code, Code::Conflict);
        assert!(failure.message.starts_with("/work/notes "), "{failure}");
    }
}

#[test]
fn a_name_that_was_absent_stays_absent() {
    let site = Site::new(&tree([]));
    let mut call = Call::new(&site);
    assert_eq!(errno(call.open("late")), Some(Errno::NoEntry));
    fs::write(site.at("late"), "theirs").unwrap();
    assert_eq!(errno(call.open("late")), Some(Errno::NoEntry));
    assert_eq!(call.list(".").unwrap(), [""; 0]);
}

#[test]
fn a_folder_swapped_in_mid_call_shows_nothing_of_what_took_its_place() {
    for (is_reopened, is_link) in [(false, true), (true, true), (false, false), (true, false)] {
        let site = Site::new(&tree([("docs/a", file("inside")), ("docs/b", file("inside"))]));
        let outside = site.build("outside", &tree([("b", file("outside"))]));
        let mut call = Call::new(&site);
        call.read("docs/a").unwrap();
        if is_reopened {
            crowd_out(&site, &mut call);
        }
        fs::rename(site.at("docs"), site.at("moved")).unwrap();
        if is_link { symlink(outside, site.at("docs")) } else { fs::rename(outside, site.at("docs")) }.unwrap();
        if is_reopened {
            assert_eq!(fatal(call.read("docs/b")), "conflict");
            assert_eq!(fatal(call.list("docs")), "conflict");
        } else {
            assert_eq!(call.read("docs/b").unwrap(), "inside");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_listed_and_never_opened_even_when_it_takes_a_files_place() {
    let site = Site::new(&tree([("notes", file("first"))]));
    let fifo = |name| rustix::fs::mkfifoat(rustix::fs::CWD, site.at(name), rustix::fs::Mode::RWXU).unwrap();
    fifo("pipe");
    let mut call = Call::new(&site);
    assert_eq!(call.list(".").unwrap(), ["notes", "pipe"]);
    assert_eq!([errno(call.open("pipe")), errno(call.remove("pipe"))], [Some(Errno::Access); 2]);
    let handle = call.edit("notes").unwrap();
    fs::remove_file(site.at("notes")).unwrap();
    fifo("notes");
    assert_eq!(fatal(call.scratch.read(handle, 0, 5)), "conflict");
}
