//! Moves and edits of files that are in use, or that have more to them than their bytes.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};

use rusqlite::Connection;
use serde_json::json;

use super::{edit, ends, id, quick_start};
use crate::support::{assert_has, text};

#[test]
fn a_database_and_a_log_that_are_open_lose_nothing_when_their_folder_moves_and_moves_back() {
    let operator = quick_start();
    operator.write("data/app.log", "one\n");
    let database = Connection::open(operator.workspace.join("data/app.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE rows (n); INSERT INTO rows VALUES (1)").unwrap();
    let mut log = File::options().append(true).open(operator.workspace.join("data/app.log")).unwrap();

    let call = ends(&operator, "files_move", json!({"from": "data", "to": "var"}), "landed");
    database.execute_batch("INSERT INTO rows VALUES (2)").unwrap();
    log.write_all(b"two\n").unwrap();
    assert_eq!(operator.read("var/app.log"), "one\ntwo\n");

    operator.ok(&["undo", id(&call)]);
    drop(database);
    let database = Connection::open(operator.workspace.join("data/app.db")).unwrap();
    assert_eq!(database.query_row("SELECT sum(n) FROM rows", [], |row| row.get(0)), Ok(3));
    assert_eq!(operator.read("data/app.log"), "one\ntwo\n");
}

#[test]
fn a_folder_of_symlinks_and_more_bytes_than_retention_holds_is_moved_and_so_is_a_symlink() {
    let operator = quick_start();
    operator.add_settings("[retention]\nsize = '1MiB'");
    operator.write("node_modules/tool/cli.js", "run()");
    operator.write("node_modules/tool/.github/workflows/ci.yml", "on: push");
    File::create(operator.workspace.join("node_modules/tool/model.bin")).unwrap().set_len(1 << 36).unwrap();
    fs::create_dir(operator.workspace.join("node_modules/.bin")).unwrap();
    for (target, link) in [("../tool/cli.js", "node_modules/.bin/tool"), ("../packages/own", "node_modules/own")] {
        symlink(target, operator.workspace.join(link)).unwrap();
    }
    let call = ends(&operator, "files_move", json!({"from": "node_modules", "to": "app/node_modules"}), "landed");
    assert_eq!(operator.read("app/node_modules/.bin/tool"), "run()");
    assert_has(text(&operator.ok(&["show", id(&call)])["diff"]), "rename to app/node_modules/tool/model.bin");

    // From the top of the mount, it would lead out.
    ends(&operator, "files_move", json!({"from": "app/node_modules/own", "to": "own"}), "staged");
    ends(&operator, "files_move", json!({"from": "app/node_modules/own", "to": "app/own"}), "landed");
    assert_eq!(fs::read_link(operator.workspace.join("app/own")).unwrap().to_str(), Some("../packages/own"));
}

#[test]
fn a_move_is_undone_only_after_the_later_calls_that_changed_what_it_moved() {
    let operator = quick_start();
    operator.write("src/a.py", "old");
    let moved = ends(&operator, "files_move", json!({"from": "src", "to": "lib"}), "landed");
    let edited = ends(&operator, "files_edit", edit("lib/a.py", "old", "new"), "landed");
    assert_has(&operator.refused(&["undo", id(&moved)], "conflict"), id(&edited));
    [edited, moved].iter().for_each(|call| drop(operator.ok(&["undo", id(call)])));
    assert_eq!(operator.read("src/a.py"), "old");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux tells whether a file is open")]
fn a_program_that_holds_a_file_open_goes_on_writing_to_it_after_an_edit() {
    let operator = quick_start();
    operator.write("notes", "old\n");
    let mut held = File::options().append(true).open(operator.workspace.join("notes")).unwrap();
    ends(&operator, "files_edit", edit("notes", "old", "newer"), "landed");
    held.write_all(b"more\n").unwrap();
    assert_eq!((operator.read("notes"), held.metadata().unwrap().nlink()), ("newer\nmore\n".into(), 1));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux tells whether a file is open")]
fn a_file_that_is_held_open_and_has_a_second_name_is_not_edited() {
    let operator = quick_start();
    operator.write("notes", "old\n");
    fs::hard_link(operator.workspace.join("notes"), operator.path("outside")).unwrap();
    let mut held = File::options().append(true).open(operator.workspace.join("notes")).unwrap();
    let call = ends(&operator, "files_edit", edit("notes", "old", "new"), "failed");
    assert_has(text(&call["error"]), "has a second name");
    held.write_all(b"more\n").unwrap();
    assert_eq!([operator.read("notes"), fs::read_to_string(operator.path("outside")).unwrap()], ["old\nmore\n"; 2]);
}

#[test]
fn a_write_keeps_the_mark_and_line_ends_that_a_read_hid_and_mixes_no_encodings() {
    let operator = quick_start();
    operator.write("greet.ps1", "\u{feff}$n = 1\r\ngr\u{fc}n\r\n");
    ends(&operator, "files_write", json!({"path": "greet.ps1", "content": "$n = 2\ngr\u{fc}n\n"}), "landed");
    assert_eq!(operator.read("greet.ps1"), "\u{feff}$n = 2\r\ngr\u{fc}n\r\n");

    operator.write("menu", b"caf\xe9 old\n");
    let write = ("files_write", json!({"path": "menu", "content": "caf\u{e9} new\n"}));
    for (tool, arguments) in [write, ("files_edit", edit("menu", "old", "cr\u{e8}me"))] {
        assert_has(text(&ends(&operator, tool, arguments, "failed")["error"]), "is not UTF-8");
    }
    assert_eq!(fs::read(operator.workspace.join("menu")).unwrap(), b"caf\xe9 old\n");
}
