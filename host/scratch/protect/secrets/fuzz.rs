//! Mutated files that hold secrets of every kind.

use super::super::{Guard, ProtectSettings, Protection, Rule, Ruling};
use crate::fuzz::run;

const SEEDS: [&str; 5] = [
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\nx+/9==\n-----END RSA PRIVATE KEY-----\n",
    "key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JSUV2UUlCQURBTkJna3Foa2lHOXcwQkFRRUZBQVND",
    "pull https://ci:q7Zp2Lx9Vt4Bn8Kd@git.example/a.git ${T:-ghp_q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E}",
    "AKIAQ7ZP2LX9VT4BN8KD,q7Zp2Lx9Vt4B/n8Kd3Rw6Hy1M/c5Fs0Gj7Ua2E+x",
    "basic_auth:\n  - ci:hunter2\n  # old\nsecret: |\n  hunter2\n{\"API_KEY\": \"a\\\"b\"} --token x",
];

#[test]
fn every_secret_lies_within_its_file() {
    let protection = Protection::new(&ProtectSettings::default()).unwrap();
    let settings = Ruling { guard: Guard::ReadOnly, masked_by: Some(Rule::Token), ..Ruling::default() };
    let words =
        "://|@|:|\n|\r\n|\\|\\n|- |-|#|\"|'|%3D|\x1b[1m|-----BEGIN |-----END|PRIVATE KEY|whsec_|xoxp-|hvs.|token:";
    run(3_000, words, &SEEDS, |input| {
        let found = [Ruling::default(), settings].map(|ruling| protection.secrets(input, &ruling)).concat();
        assert!(found.iter().all(|(secret, _)| input.get(secret.clone()).is_some()));
        !found.is_empty()
    });
}
