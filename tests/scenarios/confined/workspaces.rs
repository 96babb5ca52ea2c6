//! A confined server in runs that each have a workspace.

use serde_json::{Value, json};

use super::Puppet;
use crate::support::{Client, assert_has, text};
use crate::workspaces::{Caller, add_users, call_in, of};

#[track_caller]
fn prints(client: &mut Client, run: &Value, code: &str) -> String {
    text(&client.result_of(call_in(run, "pup_act", json!({"code": code})))["content"][0]["text"]).to_owned()
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn each_run_has_its_own_process_with_its_own_folder_and_home() {
    let puppet = Puppet::pinned("auto", &[]);
    add_users(&puppet.operator);
    let (mut client, [ann, bob]) = (Client::connect(&puppet.operator, "chat"), ["ann", "bob"].map(of));
    prints(&mut client, &ann, "mark = 1; (W / 'notes').write_text('new'); (Path.home() / 'memory').write_text('')");
    let look = "print('mark' in globals(), os.listdir(W), (W / 'notes').read_text(), os.listdir(Path.home()))";
    assert_eq!(prints(&mut client, &bob, look), "False ['notes'] bob []");

    // Neither another run's changes nor their undo bear on this process.
    prints(&mut client, &bob, "(W / 'other').write_text('')");
    puppet.operator.ok(&["undo", "--run", "bob"]);
    assert_eq!(prints(&mut client, &ann, look), "True ['notes'] new ['memory']");
    prints(&mut client, &json!({"id": "second", "within": "ann"}), "(W / 'notes').write_text('newer')");
    assert_eq!(prints(&mut client, &ann, look), "False ['notes'] newer ['memory']");
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn more_runs_than_processes_take_turns() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.add_settings("[limits]\nrun_processes = 2");
    let mut client = Client::connect(&puppet.operator, "chat");
    let send = |user: usize| {
        puppet.operator.write(&format!("{user}/notes"), "");
        let code = "began = time.time(); time.sleep(0.5); print([began, time.time()])";
        client.send("tools/call", call_in(&of(&user.to_string()), "pup_act", json!({"code": code})))
    };
    let ids = Vec::from_iter((0..6).map(send));
    let span = |id| serde_json::from_str(text(&client.reply(id)["result"]["content"][0]["text"])).unwrap();
    let spans: Vec<[f64; 2]> = ids.into_iter().map(span).collect();
    let running_at = |time: f64| spans.iter().filter(|[began, ended]| (*began..*ended).contains(&time)).count();
    assert!(spans.iter().all(|[began, _]| running_at(*began) <= 2), "{spans:?}");
    let command = format!("/usr/bin/python3\0{}\0", puppet.operator.path("code/puppet.py").display());
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let commands = all.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
    assert_eq!(commands.filter(|found| found == command.as_bytes()).count(), 2);
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn a_grant_within_a_servers_code_is_still_narrowed_and_seen() {
    let puppet = Puppet::new();
    std::fs::write(puppet.operator.path("code/requirements.txt"), "").unwrap();
    ["ann/own", "bob"]
        .iter()
        .for_each(|it| std::fs::create_dir_all(puppet.operator.path("code/data").join(it)).unwrap());
    puppet.pin(&["--write", "code/data"]);
    let list = format!("print(os.listdir({:?}))", puppet.operator.path("code/data"));
    assert_eq!(prints(&mut Client::connect(&puppet.operator, "chat"), &of("ann"), &list), "['own']");
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn a_grant_is_bound_for_one_client_by_its_name() {
    let puppet = Puppet::pinned("auto", &[]);
    add_users(&puppet.operator);
    let serve = puppet.operator.command(&["serve", "--mount", "project=project/bob"]);
    let mut client = Client::start(serve).initialized("chat");
    assert_eq!(prints(&mut client, &json!({"id": "a"}), "print((W / 'notes').read_text())"), "bob");
}

/// The puppet as a project of its own, whose folder it is granted as code, with users' folders at `users` in that.
fn with_users_in_its_code(users: &str) -> (Puppet, Client) {
    let puppet = Puppet::new();
    let operator = &puppet.operator;
    std::fs::write(operator.path("code/requirements.txt"), "").unwrap();
    ["ann", "bob"].iter().for_each(|user| std::fs::create_dir_all(operator.path(users).join(user)).unwrap());
    operator.ok(&["init", "--with", &format!("files={users}"), "--yes"]);
    puppet.pin(&["--effects", "auto"]);
    let client = Client::connect(operator, "chat");
    (puppet, client)
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn a_servers_code_shows_no_runs_folder() {
    let (puppet, mut client) = with_users_in_its_code("code/users");
    let list = format!("print(sorted(os.listdir({:?})))", puppet.operator.path("code"));
    assert_eq!(prints(&mut client, &of("ann"), &list), "['puppet.py', 'requirements.txt']");
    let bob = format!("open({:?})", puppet.operator.path("code/users/bob/notes"));
    let serve = puppet.operator.command(&["serve", "--mount", "workspace=code/users/ann"]);
    let mut bound = Client::start(serve).initialized("chat");
    assert_has(&prints(&mut bound, &json!({"id": "bound"}), &bob), "PermissionError");
    std::fs::create_dir(puppet.operator.path("code/eve")).unwrap();
    let elsewhere = puppet.operator.run(&["token", "create", "eve", "--mount", "workspace=code/eve"]);
    assert_has(&elsewhere.stderr, "which the server `pup` reads for every client");
    let (_puppet, mut client) = with_users_in_its_code("code");
    assert_has(&prints(&mut client, &of("ann"), "print(1)"), "in which other runs have their folders");
}

#[test]
#[ignore = "needs bubblewrap and FUSE"]
fn a_program_that_lies_among_the_runs_folders_is_not_started_for_one_of_them() {
    let puppet = Puppet::new();
    add_users(&puppet.operator);
    puppet.operator.write("node_modules/pup/puppet.py", include_str!("puppet.py"));
    let mut pin = puppet.pin_command(&["--write", "project"]);
    pin.arg("/usr/bin/python3").arg(puppet.operator.workspace.join("node_modules/pup/puppet.py"));
    assert!(pin.output().unwrap().status.success());
    assert_has(&prints(&mut Client::connect(&puppet.operator, "chat"), &of("ann"), "print(1)"), "cannot be started");
    let again = puppet.operator.run(&["call", "pup_act", "--run", "ann", "--args", r#"{"code": ""}"#]);
    assert_has(&again.stderr, "lies among the folders of other runs");
}
