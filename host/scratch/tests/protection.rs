//! Hidden and read-only paths, by every route to them.

use std::fs;

use super::super::twin::{Call, Site, file, folder, link, tree};
use super::super::{Follow, Result};
use super::{Errno, Writes, changes, errno};
use crate::contract::Limits;
use crate::scratch::Protection;

fn project() -> Site {
    let key = format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}", "x".repeat(100));
    let site = Site::new(&tree([
        (".git/config", file("config")),
        (".ssh/known", file("secret")),
        ("app/.env", file("secret")),
        ("ci/build.yml", file("build")),
        ("keys/deploy", file(&key)),
        ("ops/state/ledger", file("secret")),
        ("plain/job.yml", file("job")),
        ("sub/.git", link("../plain")),
        ("to-env", link("app/.env")),
        ("to-git", link(".git")),
        ("to-new-env", link(".env.new")),
        ("to-ssh", link(".ssh")),
        ("vacant", folder()),
    ]));
    fs::hard_link(site.at("ops/state/ledger"), site.at("app/alias.db")).unwrap();
    site
}

fn guarded(site: &Site, writes: Writes) -> Call {
    let settings = "hidden = ['.env*', '.ssh']\nread_only = ['.git', '/ci/*.yml', '/next/*.yml']";
    let mut protection = Protection::new(&toml::from_str(settings).unwrap()).unwrap();
    protection.seal(&site.at("ops/state"));
    protection.seal(&site.at("ops/state/ledger"));
    Call::with(site, writes, protection, Limits::default())
}

/// Every way to change or replace the file at a path.
fn attempts(call: &mut Call, path: &str) -> [Result<()>; 6] {
    [
        call.edit(path).map(drop),
        call.write(path, "changed"),
        call.scratch.touch(call.root, Some((path, Follow::Always)), None),
        call.rename(path, "taken"),
        call.rename("plain/job.yml", path),
        call.remove(path),
    ]
}

#[test]
fn a_hidden_file_can_be_neither_read_nor_changed_and_asking_is_a_denial() {
    let site = project();
    let routes = [".ssh/known", "to-ssh/known", "ci/../app/./.env", "keys/deploy", "ops/state/ledger", "app/alias.db"];
    for path in routes.into_iter().chain(["app/.env"]) {
        let mut call = guarded(&site, Writes::Allowed);
        assert_eq!(errno(call.read(path)), Some(Errno::Access), "{path}");
        assert_eq!(errno(call.scratch.stat_at(call.root, path, Follow::Always)), Some(Errno::Access), "{path}");
        assert_eq!(call.trace.lock().totals.denials, 1, "{path}");
        assert!(attempts(&mut call, path).into_iter().all(|attempt| errno(attempt).is_some()), "{path}");
        assert_eq!(changes(&mut call).unwrap().changes, []);
    }
    assert_eq!(errno(guarded(&site, Writes::Allowed).read("to-env")), Some(Errno::Access));
}

#[test]
fn a_hidden_name_is_in_no_listing_and_keeps_its_folder_in_place() {
    let site = project();
    let mut call = guarded(&site, Writes::Allowed);
    assert!(!call.list(".").unwrap().contains(&".ssh".into()));
    for folder in ["app", "keys", "ops"] {
        assert_eq!(call.list(folder).unwrap(), [""; 0], "{folder}");
        assert_eq!([errno(call.rmdir(folder)), errno(call.rename("vacant", folder))], [Some(Errno::NotEmpty); 2]);
    }
}

#[test]
fn a_protected_name_cannot_be_created_in_any_spelling() {
    let site = project();
    let mut call = guarded(&site, Writes::Allowed);
    let hidden = [".ENV", "app/.Env.local", ".\u{1e9e}h", "plain/Toolpen.toml", "trust-roots.", ".toolpen-1.new"];
    for path in hidden.into_iter().chain([".GIT", "plain/.git", ".git/hook", "to-git/hook", "ci/New.YML"]) {
        let tried = [call.write(path, "x"), call.mkdir(path), call.rename("vacant", path)];
        assert_eq!(tried.map(errno), [Some(Errno::Access); 3], "{path}");
    }
    assert_eq!(errno(call.write("to-new-env", "x")), Some(Errno::Access));
    call.mkdir("OPS").unwrap();
    assert_eq!(errno(call.mkdir("OPS/State")), Some(Errno::Access));
}

#[test]
fn a_read_only_file_can_be_read_and_not_changed() {
    let site = project();
    for path in [".git/config", "to-git/config", "plain/../.git/config", "ci/build.yml", "sub/.git/job.yml"] {
        let mut call = guarded(&site, Writes::Allowed);
        assert!(call.read(path).is_ok(), "{path}");
        assert_eq!(attempts(&mut call, path).map(errno), [Some(Errno::Access); 6], "{path}");
        assert_eq!(call.trace.lock().totals.effects, 0, "{path}");
    }
}

#[test]
fn a_handle_of_a_read_only_folder_is_read_only() {
    let site = project();
    for path in [".git", "sub/.git"] {
        let mut call = guarded(&site, Writes::Allowed);
        call.root = call.open(path).unwrap();
        assert_eq!(errno(call.write("hook", "x")), Some(Errno::Access), "{path}");
    }
}

#[test]
fn renaming_a_parent_carries_no_path_into_or_out_of_protection() {
    let site = project();
    let mut call = guarded(&site, Writes::Allowed);
    for (from, to) in [("ops", "x"), ("ci", "x"), (".git", "x"), ("plain", "next")] {
        assert_eq!(errno(call.rename(from, to)), Some(Errno::Access), "{from}");
    }
    assert_eq!(changes(&mut call).unwrap().changes, []);
    let top = call.root;
    call.root = call.open("vacant").unwrap();
    assert_eq!(errno(call.open("job.yml")), Some(Errno::NoEntry));
    call.scratch.rename(top, "vacant", top, "next").unwrap();
    assert_eq!(errno(call.write("job.yml", "x")), Some(Errno::Access));
}

#[test]
fn no_path_or_symlink_leads_out_of_the_mount() {
    let site = Site::new(&tree([("up", link("../outside")), ("here", link("."))]));
    let outside = site.build("outside", &tree([("file", file("outside"))]));
    std::os::unix::fs::symlink(&outside, site.at("absolute")).unwrap();
    let mut call = Call::new(&site);
    for path in ["../outside/file", "up/file", "here/../outside/file", "absolute/file", "/file"] {
        assert_eq!([errno(call.read(path)), errno(call.write(path, "x"))], [Some(Errno::NotPermitted); 2], "{path}");
    }
    assert_eq!(errno(call.scratch.read_link(call.root, "absolute")), Some(Errno::NotPermitted));
    assert_eq!(call.trace.lock().totals.denials, 6);
}

#[test]
fn a_folder_that_holds_a_protected_path_keeps_it_so_and_moves_only_on_approval() {
    let site = project();
    for (folder, inner) in [("app", ".env"), ("keys", "deploy"), ("sub", ".git/job.yml")] {
        let mut call = guarded(&site, Writes::Allowed);
        call.rename(folder, "moved").unwrap();
        assert_eq!(errno(call.write(&format!("moved/{inner}"), "x")), Some(Errno::Access), "{folder}");
        assert!(changes(&mut call).unwrap().sensitive[0].path.starts_with(folder));
    }
}

#[test]
fn a_symlink_moves_unless_protected_paths_would_then_lead_through_it() {
    let site = Site::new(&tree([("open", folder()), ("to-open", link("open")), ("deep/up", link("../open"))]));
    let mut call = Call::with(&site, Writes::Allowed, Protection::new(&Default::default()).unwrap(), Limits::default());
    assert_eq!(errno(call.rename("to-open", ".github")), Some(Errno::Access));
    call.rename("deep/up", "deep/git").unwrap();
    assert_eq!(errno(call.rename("deep", ".config")), Some(Errno::Access));
    call.rename("to-open", "other").and(call.rename("deep", "deeper")).unwrap();
    assert_eq!(changes(&mut call).unwrap().sensitive, []);
}

#[test]
fn every_way_to_change_a_steering_file_is_sensitive() {
    let site = Site::new(&tree([
        ("AGENTS.md", file("rules")),
        ("CLAUDE.md", link("rules")),
        ("rules", file("r")),
        ("notes", file("n")),
        ("d/GEMINI.md", file("g")),
    ]));
    let changes_of = |work: fn(&mut Call) -> Result<()>| {
        let mut call =
            Call::with(&site, Writes::Allowed, Protection::new(&Default::default()).unwrap(), Limits::default());
        work(&mut call).unwrap();
        changes(&mut call).unwrap()
    };
    let works: [fn(&mut Call) -> Result<()>; 8] = [
        |call| call.write("rules", "behind the link"),
        |call| call.write("AGENTS.md", "x"),
        |call| call.write("agents.MD", "x"),
        |call| call.write("CLAUDE.md", "through the link"),
        |call| call.remove("AGENTS.md"),
        |call| call.rename("AGENTS.md", "old"),
        |call| call.rename("d", "e"),
        |call| call.mkdir(".husky").and(call.write(".husky/pre-commit", "x")),
    ];
    for (index, work) in works.into_iter().enumerate() {
        assert_ne!(changes_of(work).sensitive, [], "work {index}");
    }
    // The file must count as read, or the rename would land whatever it holds by the time of the approval.
    let moved_in = changes_of(|call| call.rename("notes", "QWEN.md"));
    assert_eq!((moved_in.sensitive.len(), moved_in.moves.len(), moved_in.reads.len()), (1, 1, 1));
    assert_eq!(changes_of(|call| call.write("AGENTS.md", "rules").and(call.write("notes", "x"))).sensitive, []);
}

#[test]
fn a_read_only_tools_attempt_on_any_path_is_an_effect() {
    let site = project();
    for path in ["plain/job.yml", ".git/config", "app/.env", ".env.new"] {
        let mut call = guarded(&site, Writes::Observed);
        let _ = call.write(path, "x");
        assert_eq!(call.trace.lock().effects().next().map(|effect| effect.path.clone()), Some(format!("/work/{path}")));
    }
}

#[test]
fn a_mount_granted_for_reading_refuses_every_change_while_tmp_is_free() {
    let site = project();
    let mut call = guarded(&site, Writes::Denied);
    assert_eq!(attempts(&mut call, "plain/job.yml").map(errno), [Some(Errno::ReadOnly); 6]);
    let mount = std::mem::replace(&mut call.root, call.scratch.preopens()[1].0);
    call.write("draft", "text").unwrap();
    assert_eq!(errno(call.scratch.rename(call.root, "draft", mount, "draft")), Some(Errno::CrossDevice));
    assert_eq!((changes(&mut call).unwrap().changes.len(), call.trace.lock().totals.effects), (0, 0));
}
