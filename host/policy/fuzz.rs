//! Mutated locks and settings.

use std::collections::HashSet;

use super::{Lock, Settings};
use crate::contract::{Digest, Error, text};
use crate::fuzz::run;

fn assert_names_a_place(error: &Error) {
    let message = error.to_string();
    let starts = ["line ", "it ", "[", "the monitor "];
    assert!(starts.iter().any(|start| message.starts_with(start)), "{message}");
}

#[test]
fn a_lock_that_parses_is_whole_and_is_written_back_as_it_was_read() {
    let (digest, made) = (Digest::of("a"), "by = 'ops'\nat = '2026-01-31T09:30:00.120Z'");
    let key = include_str!("../../trust-roots/example.toml").lines().find_map(|line| line.strip_prefix("key")).unwrap();
    let pin = |table: &str, name: &str| {
        format!(
            "[[{table}]]\nname = '{name}'\nversion = '1'\nsource = 'a.wasm'\ndigest = '{digest}'\npublisher{key}\n\
             tools.a_run = '{digest}'\n[[{table}.promotion]]\ntool = 'a_run'\nidentity = '{digest}'\n{made}\n\
             despite = ['212-gqkz0g']\n"
        )
    };
    let seed = format!(
        "version = 1\n{}{}{}[[earlier.waiver]]\nrule = 'conceal'\nseverity = 'refuse'\nreason = 'a lesson'\n{made}\n\
         identities.a_run = '{digest}'\n[[earlier.without]]\nrule = 'harm'\nseverity = 'refuse'\n{made}\n\
         paragraph = '{digest}'\nowners.a_run = '{digest}'\n[[revocation]]\nsubject = '{digest}'\n{made}\n\
         [[pardon]]\ntool = 'a_run'\nidentity = '{digest}'\ncall = '212-gqkz0g'\n{made}\n[end]\n",
        pin("pin", "a"),
        pin("pin", "b"),
        pin("earlier", "a"),
    );
    let words = "a|b|pin|earlier|end|revocation|rolled_back|about|reason|true|\n<<<<<<< HEAD\n|sha256:|SHA256:|#|'''|\
                 1970-01-01T00:00:00Z|2016-12-31 23:59:60|0-a";
    run(800, words, &[seed], |input| {
        let parsed = text::decode(input.into()).and_then(|source| Lock::parse(&source));
        let Ok(lock) = parsed.inspect_err(assert_names_a_place) else { return false };
        assert!(String::from_utf8_lossy(input).contains("end"));
        assert_eq!(lock.pins.iter().map(|pin| &pin.name).collect::<HashSet<_>>().len(), lock.pins.len());
        assert!(lock.revocations.iter().all(|revocation| revocation.has_subject()));
        assert_eq!(Lock::parse(&text::decode(lock.to_text().unwrap().into()).unwrap()).unwrap(), lock);
        true
    });
}

#[test]
fn settings_that_parse_give_no_pack_a_host_wide_limit_or_a_binding_for_its_state() {
    let manual = include_str!("../../docs/formats.md");
    let seed = manual.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let words = "limits|queue|stack|state|servers|hidden|hold|hashes|url|password|file|**|[|{a,|!|/|99999999999y|\
                 999999999999EiB|::/0|/33|postgres://a";
    run(400, words, &[seed], |input| {
        let parsed = text::decode(input.into()).and_then(|source| Settings::parse(&source));
        let Ok(settings) = parsed.inspect_err(assert_names_a_place) else { return false };
        for (name, pack) in &settings.packs {
            assert_eq!(settings.limits(name).within(&settings.host_limits()), settings.limits(name));
            assert!(!pack.mounts.contains_key("state"));
        }
        true
    });
}
