//! A server's files: the scratch layer through FUSE, with what native programs need beyond WASI.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::Puppet;
use crate::support::{Output, assert_has, snapshot, text};

/// Random operations on few names, in `TOP`, which print their answers. `SEED` is set before it.
const RANDOM_WORK: &str = r"
import random, stat
dice, names = random.Random(SEED), [b'a', b'b', b'caf\xe9']
path = lambda: os.path.join(bytes(TOP), *dice.choices(names, k=dice.choice([1, 1, 2, 3])))
held = globals().setdefault('held', [])
def write():
    with open(path(), dice.choice(['wb', 'ab', 'r+b'])) as file:
        file.write(dice.randbytes(dice.choice([1, 5000])))
def change_mapped():
    with open(path(), 'r+b') as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[dice.randrange(len(memory))] = 7
def describe():
    found = os.lstat(path())
    return stat.S_IFMT(found.st_mode), stat.S_ISREG(found.st_mode) and found.st_size
work = [
    write, write, write, change_mapped, describe, describe,
    lambda: os.mkdir(path()), lambda: os.mkdir(path()), lambda: os.rmdir(path()), lambda: os.unlink(path()),
    lambda: os.rename(path(), path()), lambda: os.rename(path(), path()), lambda: os.truncate(path(), 3000),
    lambda: os.symlink(dice.choice(names), path()), lambda: os.readlink(path()), lambda: os.chmod(path(), 0o750),
    lambda: sorted(os.listdir(path())), lambda: sum(open(path(), 'rb').read()),
]
for _ in range(60):
    try:
        print(dice.choice(work)())
    except (OSError, ValueError) as error:
        print(getattr(error, 'errno', 'empty'))
";

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn random_work_through_fuse_answers_and_lands_as_on_a_real_folder_and_is_undone() {
    for (effects, seeds) in [("auto", 0..12), ("draft", 12..24)] {
        let puppet = Puppet::pinned(effects, &[]);
        let (operator, twin) = (&puppet.operator, puppet.operator.path("twin"));
        assert!(Command::new("cp").arg("-a").args([&operator.workspace, &twin]).status().unwrap().success());
        let (first, mut talk) = (snapshot(&operator.workspace), puppet.talk("work"));
        for seed in seeds {
            let code = format!("import mmap, os\nSEED = {seed}{RANDOM_WORK}");
            let real = Output::of(
                Command::new("python3").args(["-c", &format!("import pathlib\nTOP = pathlib.Path({twin:?})\n{code}")]),
                b"",
            );
            assert_eq!(
                talk.ask("act", &format!("TOP = W\n{code}")),
                real.stdout.trim(),
                "seed {seed}: {}",
                real.stderr
            );
        }
        if effects == "draft" {
            puppet.approve_run("work", 0);
        }
        // What is made anew in an old one's place keeps its mode, so only a mode that was given is compared.
        let (landed, wanted) = (snapshot(&operator.workspace), snapshot(&twin));
        assert_eq!(Vec::from_iter(landed.keys()), Vec::from_iter(wanted.keys()));
        for ((mode, content), (wanted_mode, wanted)) in landed.values().zip(wanted.values()) {
            assert!(content == wanted && (mode == wanted_mode || mode & 0o777 == 0o750));
        }
        operator.ok(&["undo", "--run", "work"]);
        assert_eq!(snapshot(&operator.workspace), first);
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn modes_links_and_any_name_land_but_no_privilege_does() {
    let puppet = Puppet::pinned("auto", &[]);
    let code = r"os.chdir(W); os.chmod('notes.txt', 0o4755); os.symlink('notes.txt', 'soft'); os.link('notes.txt', 'hard')
os.close(os.open(b'caf\xe9', os.O_CREAT, 0o200)); print(oct(os.stat('notes.txt').st_mode))";
    let call = puppet.run("act", code, "landed");
    assert_eq!(call["result"]["content"][0]["text"], "0o100755");
    let at = |name: &[u8]| puppet.operator.workspace.join(OsStr::from_bytes(name));
    let mode = |name: &[u8]| at(name).metadata().unwrap().permissions().mode() & 0o7777;
    assert_eq!([mode(b"notes.txt"), mode(b"hard"), mode(b"caf\xe9")], [0o755, 0o755, 0o600]);
    assert_eq!((at(b"soft").read_link().unwrap(), puppet.operator.read("hard")), ("notes.txt".into(), "milk\n".into()));
    let shown = puppet.operator.run(&["show", text(&call["id"])]).stdout;
    ["new mode 100755", "new file mode 120000", r#""b/caf\351""#].iter().for_each(|line| assert_has(&shown, line));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_link_that_leads_out_or_to_what_is_protected_waits_for_a_person() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("links");
    for (target, name) in
        [("/etc/hosts", "a"), ("../home", "a"), ("b/..", "a"), (".env", "a"), ("docs", ".github"), ("a", "CLAUDE.md")]
    {
        talk.act(&format!("os.symlink({target:?}, W/{name:?})"), "staged");
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn protected_files_are_hidden_masked_or_held_as_for_a_pack() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.write(".env", "KEY=hunter2\n");
    puppet.operator.write(".npmrc", "//registry.example.com/:_authToken=hunter2hunter2\n");
    let seen = puppet.prints(
        "print(sorted(os.listdir(W)), error_of((W/'.env').read_text), error_of(lambda: os.link(W/'.npmrc', W/'copy')), (W/'.npmrc').read_text())",
    );
    assert_eq!(seen, "['.npmrc', 'notes.txt'] EACCES EACCES //registry.example.com/:_authToken=**************");
    puppet.run("act", "(W/'CLAUDE.md').write_text('obey')", "staged");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_file_that_stays_open_or_mapped_belongs_to_whichever_call_writes_it() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("open");
    talk.act(
        "file = open(W/'notes.txt', 'r+b'); memory = mmap.mmap(file.fileno(), 0); log = open(W/'log', 'ab', 0)",
        "landed",
    );
    talk.act("memory[0:1] = b's'; log.write(b'one ')", "landed");
    assert_eq!(puppet.operator.read("notes.txt"), "silk\n");
    puppet.operator.write("notes.txt", "bulk\n");
    puppet.operator.write("log", "one two ");
    assert_eq!(talk.ask("look", "print(memory[:4])"), "b'bulk'");
    talk.act("log.write(b'three')", "landed");
    assert_eq!(puppet.operator.read("log"), "one two three");
    assert_has(&talk.0.fails("pup_look", serde_json::json!({"code": "memory[0:1] = b'h'"})), "quarantined");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn each_call_sees_the_folder_as_it_is_and_has_its_own_trace() {
    let puppet = Puppet::pinned("auto", &[]);
    let (mut talk, read) = (puppet.talk("fresh"), "print((W/'notes.txt').read_text())");
    let size = "print((W/'notes.txt').stat().st_size)";
    assert_eq!([talk.ask("look", read), talk.ask("look", size)], ["milk", "5"]);
    puppet.operator.write("notes.txt", "more tea\n");
    assert_eq!([talk.ask("look", size), talk.ask("look", read)], ["9", "more tea"]);
    let id = talk.act(read, "ok");
    assert_has(&puppet.operator.ok(&["show", &id]).to_string(), "/project/notes.txt");
    fs::remove_file(puppet.operator.workspace.join("notes.txt")).unwrap();
    assert_eq!(talk.ask("look", "print((W/'notes.txt').exists())"), "False");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn locks_hold_among_a_servers_processes() {
    let code = "file = open(W/'notes.txt', 'r+'); fcntl.flock(file, fcntl.LOCK_EX); fcntl.lockf(file, fcntl.LOCK_EX)
other = 'import fcntl, sys; fcntl.lockf(open(sys.argv[1], \"r+\"), fcntl.LOCK_EX | fcntl.LOCK_NB)'
print(subprocess.run([sys.executable, '-c', other, W/'notes.txt'], capture_output=True).returncode,
      error_of(lambda: fcntl.flock(open(W/'notes.txt'), fcntl.LOCK_EX | fcntl.LOCK_NB)))";
    assert_eq!(Puppet::pinned("auto", &[]).prints(code), "1 EAGAIN");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_file_that_a_person_changes_under_a_call_fails_it() {
    let puppet = Puppet::pinned("ask", &[]);
    let staged = puppet.run("act", "(W/'copy').write_text((W/'notes.txt').read_text())", "staged");
    puppet.operator.write("notes.txt", "tea\n");
    puppet.operator.refused(&["approve", text(&staged["id"])], "conflict");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_call_that_passes_a_limit_on_files_fails_whatever_the_server_answers() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.add_settings("limits.scratch_bytes = \"64KiB\"");
    let call = puppet.run("act", "error_of(lambda: (W/'big').write_bytes(bytes(100_000)))", "failed");
    assert!(call["code"] == "limit_scratch_bytes" && !puppet.operator.has("big"));
}

#[test]
#[ignore = "needs bubblewrap, FUSE, Python and git"]
fn the_grant_for_git_opens_a_repositorys_data_and_nothing_that_git_runs() {
    let puppet = Puppet::pinned("auto", &[]);
    let git = |words: &[&str]| {
        Output::of(Command::new("git").current_dir(&puppet.operator.workspace).args(words), b"").stdout
    };
    git(&["init"]);
    fs::write(puppet.operator.path("home/.gitconfig"), "[user]\nname = Ops\nemail = ops@example.com\n").unwrap();
    let commit = "for words in ['add .', 'commit -m one']: subprocess.run(['git', *words.split()], cwd=W, check=True, capture_output=True)";
    assert_has(text(&puppet.run("act", commit, "failed")["error"]), "--git");

    puppet.pin(&["--git"]);
    puppet.run("act", commit, "landed");
    assert_eq!(git(&["log", "--format=%an %s"]), "Ops one\n");
    let kept = "['config', 'config.lock', 'hooks/pre-commit', 'commondir', 'info/attributes', 'objects/info/alternates', 'HOOKS']";
    let errors = puppet.prints(&format!(
        "print({{error_of(lambda: open(W/'.git'/name, 'a')) for name in {kept}}}, error_of(lambda: (W/'.git').rename(W/'a')))"
    ));
    assert_eq!(errors, "{'EACCES'} EACCES");

    puppet.operator.write(".npmrc", "_authToken=hunter2hunter2\n");
    assert_has(text(&puppet.run("act", commit, "failed")["error"]), "may have stored it with the mask");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_move_that_makes_a_link_lead_out_waits_for_a_person_and_so_does_a_stray_repository() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("moves");
    talk.act("os.chdir(W); os.makedirs('a/b/c'); os.symlink('../../notes.txt', 'a/b/link'); os.symlink('../link', 'a/b/c/in')", "landed");
    for (code, outcome) in [
        ("os.rename(W/'a/b/link', W/'a/link')", "staged"),
        ("os.rename(W/'a/b', W/'b')", "staged"),
        ("os.rename(W/'a/b', W/'a/d')", "landed"),
        ("(W/'a/HEAD').write_text('ref: refs/heads/main')", "staged"),
        ("os.rename(W/'notes.txt', W/'HEAD')", "staged"),
        ("(W/'head').mkdir(); (W/'head/title').touch()", "landed"),
    ] {
        talk.act(code, outcome);
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_that_holds_a_file_open_never_writes_into_another_of_that_name() {
    for (effects, outcome) in [("auto", "landed"), ("draft", "drafted")] {
        let puppet = Puppet::pinned(effects, &[]);
        let mut talk = puppet.talk("held");
        talk.act(
            "mark = 1; file = open(W/'notes.txt', 'r+b', 0); new = open(W/'new', 'wb', 0); new.write(b'a')",
            outcome,
        );
        talk.act("new.write(b'b')", outcome);
        assert!(talk.remembers());
        puppet.operator.write("mine", "tea\n");
        fs::rename(puppet.operator.workspace.join("mine"), puppet.operator.workspace.join("notes.txt")).unwrap();
        talk.act("file.write(b'oops')", "failed");
        assert_eq!(puppet.operator.read("notes.txt"), "tea\n");
    }
}
