//! Content that outgrows memory, and the limits on what a call writes and looks at.

use super::super::blocks::BLOCK;
use super::super::twin::{Call, Site, file, snapshot, tree};
use super::{Errno, Writes, changes, errno, fatal};
use crate::contract::change::Entry;
use crate::contract::limits::Overrides;
use crate::contract::{Code, Digest, Limit, Limits};
use crate::scratch::Protection;

fn limited(site: &Site, limit: Limit, value: usize) -> Call {
    let limits = Limits::default().with(&Overrides([(limit, value as u64)].into()));
    Call::with(site, Writes::Allowed, Protection::default(), limits)
}

#[test]
fn content_that_spills_to_disk_reads_back_whole_and_leaves_no_file() {
    let site = Site::new(&tree([]));
    let mut call = Call::new(&site);
    let handle = call.edit("large").unwrap();
    let mut model: Vec<u8> = (1..=251).collect::<Vec<u8>>().repeat(9000);
    model.chunks(70_001).for_each(|chunk| call.scratch.write(handle, None, chunk).unwrap());
    for offset in [5, (1 << 20) - 3, (2 << 20) - 3] {
        call.scratch.write(handle, Some(offset as u64), b"patched").unwrap();
        model[offset..][..7].copy_from_slice(b"patched");
    }
    for size in [(2 << 20) + 1, 3 << 20] {
        call.scratch.set_size(handle, size as u64).unwrap();
        model.resize(size, 0);
    }
    assert!(call.scratch.read(handle, 0, usize::MAX).unwrap() == model);
    let after = changes(&mut call).unwrap().changes.remove(0).after;
    assert!(matches!(after, Some(Entry::File { content, .. }) if content.digest == Digest::of(&model)));
    assert_eq!((site.snapshot(), snapshot(&site.beside("spill"))), (tree([]), tree([])));
}

#[test]
fn a_call_that_cannot_spill_fails_once_it_outgrows_memory() {
    let site = Site::new(&tree([]));
    let mut call = Call::new(&site);
    std::fs::remove_dir(site.beside("spill")).unwrap();
    call.write("small", "fits").unwrap();
    assert_eq!(fatal(call.write("large", &"x".repeat(2 << 20))), "storage");
}

#[test]
fn scratch_bytes_counts_writes_gaps_growth_and_tmp() {
    let site = Site::new(&tree([]));
    let opened = || {
        let mut call = limited(&site, Limit::ScratchBytes, 2 * BLOCK);
        (call.edit("file").unwrap(), call)
    };
    let (handle, mut call) = opened();
    (0..3).for_each(|_| call.scratch.write(handle, Some(0), &[1; 2 * BLOCK]).unwrap());
    assert_eq!(fatal(call.scratch.write(handle, None, b"x")), "limit_scratch_bytes");
    for far in [3 * BLOCK as u64, u64::MAX] {
        let (handle, mut call) = opened();
        assert_eq!(fatal(call.scratch.write(handle, Some(far), b"x")), "limit_scratch_bytes");
        let (handle, mut call) = opened();
        assert_eq!(call.scratch.read(handle, far, usize::MAX), Ok(Vec::new()));
        assert_eq!(fatal(call.scratch.set_size(handle, far)), "limit_scratch_bytes");
    }
    let (_, mut call) = opened();
    call.root = call.scratch.preopens()[1].0;
    assert_eq!(fatal(call.write("file", &"x".repeat(3 * BLOCK))), "limit_scratch_bytes");
}

#[test]
fn scratch_files_counts_each_changed_file_once_and_a_moved_folder_as_one() {
    let site = Site::new(&tree([("d/a", file("a")), ("d/b", file("b"))]));
    let mut call = limited(&site, Limit::ScratchFiles, 2);
    (0..3).for_each(|_| call.write("new", "text").unwrap());
    call.remove("d/a").unwrap();
    assert_eq!(fatal(call.mkdir("third")), "limit_scratch_files");
    assert_eq!(limited(&site, Limit::ScratchFiles, 1).rename("d", "e"), Ok(()));
    assert_eq!(fatal(limited(&site, Limit::ScratchFiles, 0).rename("d", "e")), "limit_scratch_files");
}

#[test]
fn paths_counts_absent_and_listed_names_once_each() {
    let site = Site::new(&tree(["a.txt", "b.txt", "c.txt"].map(|name| (name, file("")))));
    let mut call = limited(&site, Limit::Paths, 2);
    for name in ["x", "y", "x", "y"] {
        assert_eq!(errno(call.open(name)), Some(Errno::NoEntry));
    }
    assert_eq!(fatal(call.open("z")), "limit_paths");
    assert_eq!(limited(&site, Limit::Paths, 3).list(".").unwrap().len(), 3);
    assert_eq!(fatal(limited(&site, Limit::Paths, 2).list(".")), "limit_paths");
}

#[test]
fn changes_too_large_to_keep_for_undo_fail_the_call() {
    let site = Site::new(&tree([("notes", file("first"))]));
    let mut call = Call::new(&site);
    call.write("notes", "second").unwrap();
    assert!(call.scratch.changes(&mut Vec::new(), 11).is_ok());
    assert_eq!(call.scratch.changes(&mut Vec::new(), 10).unwrap_err().code, Code::LimitRetention);
}
