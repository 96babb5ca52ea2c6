//! Reading many files in one step, against reading each by itself.

use super::super::mask::SEGMENT;
use super::super::twin::{Call, Site, file, link, tree};
use crate::contract::Limits;
use crate::contract::limits::{MAX_BULK_BYTES, MAX_BULK_FILES};
use crate::scratch::{Protection, Writes};

const TOKEN: &str = "ghp_q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E";

fn listed(site: &Site, folders: &[&str]) -> Call {
    let mut call = Call::with(site, Writes::Allowed, Protection::new(&Default::default()).unwrap(), Limits::default());
    folders.iter().for_each(|folder| drop(call.scratch.list_folder(&format!("/work/{folder}")).unwrap()));
    call
}

fn read_all(call: &mut Call, paths: &[impl AsRef<str>]) -> Vec<Option<Vec<u8>>> {
    let (paths, mut files) = (Vec::from_iter(paths.iter().map(|path| format!("/work/{}", path.as_ref()))), Vec::new());
    while files.len() < paths.len() {
        files.extend(call.scratch.read_files(&paths[files.len()..]).unwrap());
    }
    files
}

#[test]
fn each_file_is_hidden_masked_and_recorded_as_it_is_when_it_is_opened() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC".repeat(4));
    let files = [
        ("plain.txt", file("plain")),
        ("empty.txt", file("")),
        ("token.txt", file(&format!("a {TOKEN} b"))),
        ("late.txt", file(&format!("{} {TOKEN}", ".".repeat(2 * SEGMENT as usize - 20)))),
        ("key.txt", file(&key)),
        (".env", file("A=b")),
        (".mcp.json", file(r#"{"env": {"API_KEY": "hunter2"}}"#)),
        (".git/logs/HEAD.txt", file("clone: from https://ann:hunter2@git.example/a")),
        ("way.txt", link(".env")),
        ("out.txt", link("../../etc/passwd")),
    ];
    let paths = [&files.each_ref().map(|(path, _)| *path)[..], &["absent.txt", ".git"]].concat();
    let site = Site::new(&tree(files));
    let [mut together, mut alone] = [(); 2].map(|()| listed(&site, &["", ".git/logs"]));
    let each = |path: &&str| alone.open(path).and_then(|file| alone.scratch.read(file, 0, usize::MAX)).ok();
    let (expected, found) = (Vec::from_iter(paths.iter().map(each)), read_all(&mut together, &paths));
    assert!(found == expected && together.trace.lock().events == alone.trace.lock().events);

    let all = String::from_utf8(found.into_iter().flatten().flatten().collect()).unwrap();
    assert!(all.starts_with("plain") && ![TOKEN, "hunter2", "BEGIN", "A=b"].iter().any(|secret| all.contains(secret)));
}

#[test]
fn a_step_is_bounded_and_leaves_out_a_file_that_is_too_large() {
    let half = ".".repeat(MAX_BULK_BYTES as usize / 2);
    let site = Site::new(&tree([
        ("a.txt", file(&half.repeat(3))),
        ("b.txt", file(&half)),
        ("c.txt", file(&half)),
        ("d.txt", file("d")),
    ]));
    let paths = ["a", "b", "c", "d"].map(|name| format!("/work/{name}.txt"));
    let read = listed(&site, &[""]).scratch.read_files(&paths).unwrap();
    assert_eq!(Vec::from_iter(read.iter().map(Option::is_some)), [false, true, true]);
}

#[test]
fn files_of_many_folders_come_in_order_and_with_the_calls_own_changes() {
    let paths = Vec::from_iter((0..300).map(|number| format!("{}/{number}.txt", number % 30)));
    let site = Site::new(&tree(paths.iter().map(|path| (path.as_str(), file(path)))));
    let folders = Vec::from_iter((0..30).map(|number| number.to_string()));
    let mut call = listed(&site, &Vec::from_iter(folders.iter().map(String::as_str)));
    call.write(&paths[7], "changed").unwrap();
    let expected = paths.iter().map(|path| Some(if *path == paths[7] { "changed" } else { path }.as_bytes().to_vec()));
    assert_eq!(read_all(&mut call, &paths), Vec::from_iter(expected));
}

#[test]
fn what_was_fetched_ahead_is_dropped_for_other_paths_and_hides_no_change_of_the_calls() {
    let names = Vec::from_iter((0..2 * MAX_BULK_FILES).map(|number| format!("{number}.txt")));
    let site = Site::new(&tree(names.iter().map(|name| (name.as_str(), file(name)))));
    for (skipped, first) in [(0, "changed"), (1, names[MAX_BULK_FILES + 1].as_str())] {
        let mut call = listed(&site, &[""]);
        let paths = Vec::from_iter(names.iter().map(|name| format!("/work/{name}")));
        assert_eq!(call.scratch.read_files(&paths).unwrap().len(), MAX_BULK_FILES);
        call.write(&names[MAX_BULK_FILES], "changed").unwrap();
        let rest = read_all(&mut call, &names[MAX_BULK_FILES + skipped..]);
        assert_eq!(
            [&rest[0], rest.last().unwrap()],
            [first, names.last().unwrap()].map(|it| Some(it.into())).each_ref()
        );
    }
}
