//! Where credentials come from, who gets them, and where they never show.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::mock::{Mock, is_for, reply};
use super::{Pack, base64, lock, pin_fails, run_with, write_config};
use crate::support::{Operator, Output, assert_has, snapshot, text};

const CONFIG: &str = "home/.docker/config.json";
const BASIC: &str = "Basic realm=\"test\"";

fn password_header() -> String {
    format!("authorization: Basic {}\r\n", base64("ops:hunter2"))
}

fn log_in(operator: &Operator, mock: &Mock) {
    write_config(operator, CONFIG, json!({"auths": {&mock.address: {"auth": base64("ops:hunter2")}}}));
}

/// Makes the registry challenge each request that lacks the header. With `blobs_at`, it redirects there for blobs.
fn guard(mock: &Mock, challenge: &str, header: &str, blobs_at: Option<&Mock>) {
    let (challenge, header) = (format!("www-authenticate: {challenge}\r\n"), header.to_owned());
    let elsewhere = blobs_at.map(|other| format!("location: {}\r\n", other.web.url("/stored?signature=hunter3")));
    mock.twist(move |request, stream| {
        match &elsewhere {
            _ if !request.contains(&header) => reply(stream, "401 Unauthorized", &challenge, ""),
            Some(location) if is_for(request, "/blobs/") => reply(stream, "307 Temporary Redirect", location, ""),
            _ => return false,
        }
        true
    });
}

/// A token realm, and a registry that takes its token.
fn with_realm(pack: &Pack) -> (Mock, Mock) {
    let (mock, realm) = (Mock::holding(pack), Mock::start());
    realm.on("/token", |stream| reply(stream, "200 OK", "", r#"{"access_token": "granted"}"#));
    let challenge = format!("Bearer realm=\"{}\",service=\"a b\"", realm.web.url("/token"));
    guard(&mock, &challenge, "authorization: Bearer granted\r\n", None);
    (mock, realm)
}

/// Runs a command, and returns its one request to the realm. The registry itself must see no credential.
fn token_request(operator: &Operator, mock: &Mock, realm: &Mock, args: &[&str]) -> String {
    operator.ok(args);
    assert!(mock.web.requests().iter().all(|request| !request.contains("Basic") && !request.contains("hunter2")));
    assert_eq!(realm.web.requests().len(), 1);
    realm.web.requests().pop().unwrap()
}

#[test]
fn a_bearer_challenge_is_met_anonymously() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let (mock, realm) = with_realm(&pack);
    // A helper that is missing does not stand between anyone and a public pack.
    write_config(&operator, CONFIG, json!({"credsStore": "absent"}));
    let anonymous = token_request(&operator, &mock, &realm, &["pin", &mock.oci("calc:1.0.0"), "--yes"]);
    assert_has(&anonymous, "GET /token?service=a+b&scope=repository%3Acalc%3Apull ");
    assert!(!anonymous.contains("authorization"));
}

#[test]
fn a_bearer_challenge_is_met_with_a_password() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let (mock, realm) = with_realm(&pack);
    log_in(&operator, &mock);
    let pushing = token_request(&operator, &mock, &realm, &["push", &pack.file, &mock.oci("calc:latest")]);
    assert!(pushing.contains(&password_header()) && pushing.contains("calc%3Apull%2Cpush "), "{pushing}");
}

#[test]
fn a_bearer_challenge_is_met_with_an_identity_token() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let (mock, realm) = with_realm(&pack);
    write_config(&operator, CONFIG, json!({"auths": {&mock.address: {"identitytoken": "hunter2"}}}));
    let exchange = token_request(&operator, &mock, &realm, &["pin", &mock.oci("calc:1.0.0"), "--yes"]);
    assert!(exchange.starts_with("POST /token ") && exchange.contains("&refresh_token=hunter2&"), "{exchange}");
}

#[test]
fn credentials_come_from_dockers_and_podmans_files_and_their_helpers() {
    let operator = Operator::new();
    let mock = Mock::holding(&Pack::new(&operator, "1.0.0"));
    guard(&mock, BASIC, &password_header(), None);
    let helper = operator.path("docker-credential-test");
    let script = format!(
        "#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {}' ] && echo '{}'\n",
        mock.address,
        json!({"Username": "ops", "Secret": "hunter2"})
    );
    install(&helper, &script);
    let top = operator.path("").display().to_string();
    let auths = json!({"auths": {format!("https://{}/v1/", mock.address): {"auth": base64("ops:hunter2")}}});
    let login = |pair| json!({"auth": base64(pair)});
    let by_repository =
        json!({"auths": {&mock.address: login("ops:wrong"), format!("{}/calc", mock.address): login("ops:hunter2")}});
    let pin = |variable| run_with(&operator, &[variable], &["pin", &mock.oci("calc:1.0.0"), "--yes"]);
    for (path, variable, config) in [
        ("docker/config.json", ("DOCKER_CONFIG", "docker"), auths.clone()),
        ("auth.json", ("REGISTRY_AUTH_FILE", "auth.json"), auths.clone()),
        ("run/containers/auth.json", ("XDG_RUNTIME_DIR", "run"), auths),
        ("run/containers/auth.json", ("XDG_RUNTIME_DIR", "run"), by_repository),
        (CONFIG, ("PATH", &top), json!({"auths": {&mock.address: {}}, "credsStore": "test"})),
        (CONFIG, ("PATH", &top), json!({"credsStore": "absent", "credHelpers": {&mock.address: "test"}})),
    ] {
        assert_has(text(&pin(variable).json()["error"]), "No credentials were sent");
        write_config(&operator, path, config);
        assert_eq!(pin(variable).json()["pinned"], true, "{path}");
        fs::remove_file(operator.path(path)).unwrap();
    }

    write_config(&operator, CONFIG, json!({"credsStore": "test"}));
    for (says, code) in [("credentials not found in native keychain", "unauthorized"), ("hunter2", "bad_credentials")] {
        install(&helper, &format!("#!/bin/sh\nread -r host\necho {says}\necho {says} >&2\nexit 1\n"));
        let failed = pin(("PATH", &top));
        assert_eq!(failed.json()["code"], code);
        assert!(!(failed.stdout + &failed.stderr).contains("hunter2"));
    }
}

/// Another process writes the script. A test that forked while this one had it open would make it too busy to run.
fn install(path: &Path, script: &str) {
    let written = Output::of(Command::new("tee").arg(path), script.as_bytes());
    assert_eq!(written.status, 0);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn no_credential_follows_a_redirect_or_answers_another_servers_challenge() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let (mock, storage) = (Mock::holding(&pack), Mock::start());
    log_in(&operator, &mock);
    guard(&mock, BASIC, &password_header(), Some(&storage));
    storage.put("/stored", pack.bytes.clone());
    operator.ok(&["pin", &mock.oci("calc:1.0.0"), "--yes"]);

    guard(&storage, &format!("Bearer realm=\"{}\"", storage.web.url("/token")), "never", None);
    assert!(!pin_fails(&operator, &mock.oci("calc:1.0.0"), "unauthorized").contains("hunter3"));

    // Nor does one go with an upload that the registry sends elsewhere.
    let (upload, header) = (format!("location: {}\r\n", storage.web.url("/stored")), password_header());
    mock.twist(move |request, stream| {
        match request.contains(&header) {
            false => reply(stream, "401 Unauthorized", &format!("www-authenticate: {BASIC}\r\n"), ""),
            true if is_for(request, "POST") => reply(stream, "202 Accepted", &upload, ""),
            true => return false,
        }
        true
    });
    operator.refused(&["push", &pack.file, &mock.oci("calc:latest")], "unauthorized");

    let seen = storage.web.requests();
    assert!(seen.len() == 3 && seen.iter().all(|request| !request.contains("authorization")), "{seen:?}");
}

#[test]
fn an_upload_follows_a_redirect_to_another_server_without_its_credential() {
    let (operator, mock, storage) = (Operator::new(), Mock::start(), Mock::start());
    let pack = Pack::new(&operator, "1.0.0");
    log_in(&operator, &mock);
    let location = format!("location: {}\r\n", storage.web.url("/stored"));
    mock.twist(move |request, stream| {
        match request.contains(&password_header()) {
            false => reply(stream, "401 Unauthorized", &format!("www-authenticate: {BASIC}\r\n"), ""),
            true if is_for(request, "PUT /upload") => reply(stream, "307 Temporary Redirect", &location, ""),
            true => return false,
        }
        true
    });
    operator.ok(&["push", &pack.file, &mock.oci("calc")]);
    let seen = storage.requests("PUT /stored");
    assert!(
        seen.len() == 2 && seen[1].contains("layerDigests") && !seen.concat().contains("authorization"),
        "{seen:?}"
    );
}

#[test]
fn an_identity_token_is_not_posted_on_to_where_a_realm_redirects() {
    let (operator, other) = (Operator::new(), Mock::start());
    let (mock, realm) = with_realm(&Pack::new(&operator, "1.0.0"));
    write_config(&operator, CONFIG, json!({"auths": {&mock.address: {"identitytoken": "hunter2"}}}));
    let location = format!("location: {}\r\n", other.web.url("/token"));
    realm.on("/token", move |stream| reply(stream, "307 Temporary Redirect", &location, ""));
    pin_fails(&operator, &mock.oci("calc:1.0.0"), "unauthorized");
    assert!(other.web.requests().is_empty());
}

#[test]
fn no_credential_reaches_the_lock_the_ledger_or_an_error() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let mock = Mock::holding(&pack);
    mock.put("/calc.wasm", pack.bytes.clone());
    let url = |path: &str| format!("http://ops:hunter2@{}{path}?signature=hunter2#hunter2", mock.address);
    let mut shown = String::new();
    let mut run = |args: &[&str], status: i32| {
        for output in [operator.run(args), run_with(&operator, &[], args)] {
            assert_eq!(output.status, status, "{}", output.stderr);
            shown += &(output.stdout + &output.stderr);
        }
    };
    run(&["pin", &url("/calc.wasm"), "--yes"], 0);
    assert_has(&mock.requests("/calc.wasm?signature=hunter2 ")[0], &password_header());
    assert_has(&lock(&operator), &format!("source = \"{}\"", mock.web.url("/calc.wasm")));
    run(&["pin", &url("/absent"), "--yes"], 2);
    run(&["pin", &format!("oci://ops:hunter2@{}/calc", mock.address)], 2);
    run(&["push", &pack.file, &format!("ops:hunter2@{}/calc", mock.address)], 2);

    log_in(&operator, &mock);
    for echo in ["hunter2".to_owned(), base64("ops:hunter2")] {
        let body = json!({"errors": [{"message": format!("wrong: {echo}")}]}).to_string();
        mock.on("/v2/", move |stream| {
            reply(stream, "401 Unauthorized", &format!("www-authenticate: {BASIC}\r\n"), &body)
        });
        run(&["pin", &mock.oci("calc:1.0.0"), "--yes"], 1);
    }

    assert_has(&shown, "the lock keeps no query or password");
    assert_has(&shown, "Your credentials do not allow this");
    shown.extend([&operator.dir, &operator.state].into_iter().flat_map(|it| snapshot(it).into_values()).map(|it| it.1));
    assert!(!shown.contains("hunter2") && !shown.contains(&base64("ops:hunter2")));
}
