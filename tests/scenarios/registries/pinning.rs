//! What `pin` takes from a registry or a web server, what it records, and how little it needs them afterwards.

use std::fs;

use serde_json::json;

use super::mock::{Mock, layer, manifest, reply};
use super::{Pack, lock, pin_fails, run_printed, sha256, trusting};
use crate::support::{Client, Operator, assert_has, text};

#[test]
fn a_tag_is_resolved_once_and_the_pack_then_runs_offline() {
    let operator = Operator::new();
    let (first, second) = (Pack::new(&operator, "1.0.0"), Pack::new(&operator, "2.0.0"));
    let mock = Mock::holding(&first);
    assert_eq!(operator.ok(&["pin", &mock.oci("calc:1.0.0"), "--yes"])["digest"], first.digest);
    assert_has(&lock(&operator), &format!("source = \"{}\"\ndigest = \"{}\"", mock.oci("calc:1.0.0"), first.digest));

    mock.tag("calc", "1.0.0", &second);
    let asked = mock.web.requests().len();
    // As in a clone, which has the folder and no state.
    fs::remove_dir_all(&operator.state).unwrap();
    assert_eq!(operator.ok(&["verify"])["packs"][0]["digest"], first.digest);
    assert_eq!(operator.call("calc_answer", json!({}))["result"], 42);
    assert_eq!(Client::connect(&operator, "agent").tools()[0]["name"], "calc_answer");
    assert_eq!(mock.web.requests().len(), asked);
}

#[test]
fn a_clone_without_the_pack_is_told_the_command_that_fetches_it_though_the_tag_has_moved() {
    let operator = Operator::new();
    let (first, second) = (Pack::new(&operator, "1.0.0"), Pack::new(&operator, "2.0.0"));
    let mock = Mock::holding(&first);
    operator.ok(&["pin", &mock.oci("calc:1.0.0"), "--yes"]);
    mock.tag("calc", "1.0.0", &second);
    let (before, asked) = (lock(&operator), mock.web.requests().len());
    fs::remove_dir_all(&operator.state).unwrap();
    fs::remove_dir_all(operator.dir.join("toolpen-packs")).unwrap();
    // The source is no path, even if one is spelt like it.
    let decoy = operator.dir.join(mock.oci("calc:1.0.0"));
    fs::create_dir_all(decoy.parent().unwrap()).unwrap();
    fs::write(decoy, &first.bytes).unwrap();

    let command = format!("toolpen pin {} --digest {} --yes", mock.oci("calc:1.0.0"), first.digest);
    let finding = &operator.json(&["verify"], 1)["findings"][0];
    assert_eq!(finding["code"], "missing_pack");
    assert_has(text(&finding["text"]), &command);
    assert_has(&operator.ok(&["list"])["problems"].to_string(), &command);
    assert_eq!(mock.web.requests().len(), asked);

    run_printed(&operator, text(&finding["text"]), &[]);
    assert_eq!(lock(&operator), before);
    assert_eq!(fs::read_dir(operator.dir.join("toolpen-packs")).unwrap().count(), 1);
    operator.ok(&["verify"]);
}

#[test]
fn a_reference_may_name_a_manifest_a_digest_or_no_tag() {
    let author = Operator::new();
    let [old, new, trial] = ["1.0.0", "1.10.0", "2.0.0-rc.1"].map(|version| Pack::new(&author, version));
    let mock = Mock::start();
    let by_manifest = mock.oci(&format!("calc:gone@sha256:{}", mock.tag("calc", "1.0.0", &old)));
    mock.tag("calc", "1.10.0", &new);
    mock.tag("calc", "2.0.0-rc.1", &trial);
    let pins = |args: &[&str], pack: &Pack, source: &str| {
        let operator = trusting(&author);
        assert_eq!(operator.ok(&[&["pin", "--yes"], args].concat())["digest"], pack.digest);
        assert_has(&lock(&operator), &format!("source = \"{source}\""));
    };
    pins(&[&by_manifest], &old, &by_manifest);
    pins(&[&mock.oci("calc"), "--digest", &old.digest], &old, &mock.oci("calc"));
    pins(&[&mock.oci("calc")], &new, &mock.oci("calc:1.10.0"));
    mock.tag("calc", "latest", &trial);
    pins(&[&mock.oci("calc")], &trial, &mock.oci("calc:latest"));
}

#[test]
fn a_tag_with_another_digest_is_refused_before_any_download() {
    let author = Operator::new();
    let [old, new] = ["1.0.0", "1.10.0"].map(|version| Pack::new(&author, version));
    let mock = Mock::holding(&old);
    mock.tag("calc", "1.10.0", &new);
    author.refused(&["pin", &mock.oci("calc:1.10.0"), "--digest", &old.digest, "--yes"], "other_digest");
    assert!(mock.requests("/blobs/").is_empty());
}

#[test]
fn a_bad_reference_fails_and_one_that_lacks_its_scheme_gets_a_hint() {
    let author = Operator::new();
    let mock = Mock::holding(&Pack::new(&author, "1.0.0"));
    pin_fails(&author, &mock.oci("calc:9"), "not_found");
    for bare in [format!("{}/calc:1.0.0", mock.address), "localhost/calc".to_owned()] {
        assert_has(&pin_fails(&author, &bare, "not_found"), &format!("write oci://{bare}"));
    }
    assert!(!pin_fails(&author, "./calc", "not_found").contains("oci://"));
    pin_fails(&author, "ftp://127.0.0.1/calc.wasm", "bad_source");
}

#[test]
fn the_review_warns_of_a_tag_that_claims_another_version() {
    let operator = Operator::new();
    let (mock, pack) = (Mock::start(), Pack::new(&operator, "1.0.0"));
    for (tag, warnings) in [
        ("v1.0.0", json!([])),
        ("latest", json!([])),
        ("2.0.0", json!(["its tag is `2.0.0`, but it is signed as version 1.0.0"])),
    ] {
        mock.tag("calc", tag, &pack);
        assert_eq!(operator.ok(&["pin", &mock.oci(&format!("calc:{tag}")), "--yes"])["warnings"], warnings);
    }
}

#[test]
fn a_download_is_verified_as_a_file_is() {
    let (operator, stranger) = (Operator::new(), Operator::new());
    let (own, foreign) = (Pack::new(&operator, "1.0.0"), Pack::new(&stranger, "1.0.0"));
    let mock = Mock::holding(&foreign);
    pin_fails(&operator, &mock.oci("calc:1.0.0"), "unknown_key");
    mock.put("/calc.wasm", own.bytes);
    operator.refused(&["pin", &mock.web.url("/calc.wasm"), "--digest", &foreign.digest, "--yes"], "other_digest");
    operator.ok(&["revoke", &own.digest]);
    pin_fails(&operator, &mock.web.url("/calc.wasm"), "revoked");
}

#[test]
fn a_registry_that_returns_other_bytes_is_refused() {
    let operator = Operator::new();
    // Each would pin, were it asked for.
    let [wanted, other, longer] = ["1.0.0", "0.9.0", "0.10.0"].map(|version| Pack::new(&operator, version));
    let mock = Mock::start();
    let digest = mock.tag("calc", "1.0.0", &wanted);
    for substitute in [&other, &longer] {
        mock.put(&format!("/v2/calc/blobs/sha256:{}", wanted.digest), substitute.bytes.clone());
        assert_has(&pin_fails(&operator, &mock.oci("calc:1.0.0"), "other_bytes"), "a layer");
    }

    mock.tag("calc", "0.9.0", &other);
    let swapped = manifest("application/vnd.wasm.config.v0+json", &[layer("application/wasm", &other)]).to_string();
    let by_digest = mock.oci(&format!("calc@sha256:{digest}"));
    for (source, stated) in [(by_digest, sha256(&swapped)), (mock.oci("calc:1.0.0"), digest)] {
        let (header, swapped) = (format!("docker-content-digest: sha256:{stated}\r\n"), swapped.clone());
        mock.on("/manifests/", move |stream| reply(stream, "200 OK", &header, &swapped));
        assert_has(&pin_fails(&operator, &source, "other_bytes"), "a manifest");
    }
}

#[test]
fn another_tools_artifact_pins_and_an_image_is_refused_in_clear_words() {
    let operator = Operator::new();
    let pack = Pack::new(&operator, "1.0.0");
    let (mock, wasm) = (Mock::holding(&pack), layer("application/wasm", &pack));
    let mut titled = layer("application/vnd.oci.image.layer.v1.tar", &pack);
    titled["annotations"] = json!({"org.opencontainers.image.title": "calc.wasm"});
    let (empty, image) = ("application/vnd.oci.empty.v1+json", "application/vnd.oci.image.config.v1+json");
    for (manifest, complaint) in [
        (manifest(image, std::slice::from_ref(&titled)), Some("it is a container image")),
        (json!({"schemaVersion": 2, "manifests": [wasm]}), Some("for several platforms")),
        (manifest(empty, &[wasm.clone(), wasm.clone()]), Some("2 Wasm layers")),
        (manifest("a/chart\n", &[layer("text/plain", &pack)]), Some("\"a/chart\\n\", with no Wasm layer")),
        (manifest(empty, &[titled]), None),
        (manifest(empty, &[layer("text/plain", &pack), wasm]), None),
        (manifest(image, &[layer("application/vnd.wasm.content.layer.v1+wasm", &pack)]), None),
    ] {
        mock.put("/v2/calc/manifests/it", manifest.to_string());
        match complaint {
            Some(complaint) => assert_has(&pin_fails(&operator, &mock.oci("calc:it"), "not_a_pack"), complaint),
            None => assert_eq!(operator.ok(&["pin", &mock.oci("calc:it"), "--yes"])["digest"], pack.digest),
        }
    }
}

#[test]
fn a_pin_from_another_folder_keeps_its_location_and_fetches_nothing() {
    let staging = Operator::new();
    let (mock, production) = (Mock::holding(&Pack::new(&staging, "1.0.0")), trusting(&staging));
    staging.ok(&["pin", &mock.oci("calc:1.0.0"), "--yes"]);
    let asked = mock.web.requests().len();
    production.ok(&["pin", "calc", "--from", staging.dir.to_str().unwrap(), "--yes"]);
    assert_has(&lock(&production), &mock.oci("calc:1.0.0"));
    assert_eq!(mock.web.requests().len(), asked);
}
