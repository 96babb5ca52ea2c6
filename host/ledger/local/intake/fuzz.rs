//! Damaged intakes: their frames, and the entries within.

use super::entry::{self, Entry};
use super::file::{frame, unframe};
use crate::contract::{Digest, Identity, Standing, Time};
use crate::fuzz::run;
use crate::ledger::chain::rows::{Closing, Opening};
use crate::ledger::local::budget::Spend;
use crate::ledger::local::calls::{Finish, Start};
use crate::ledger::tests::{asked, returned};
use crate::ledger::{Keep, Observation};

const WORDS: &str = "n\0\0\0\0\0\0\0\0|i\0\0\0\0\0\0\0\x01|t\0\0\0\0\0\0\0\0|\0|\x02|\x7f|call|probation|ok|7-abc";

fn entries() -> [Vec<u8>; 2] {
    let (digest, opening) = (Digest::of(""), Opening::new(&asked(), "host", "abc".into(), Some(Standing::Probation)));
    let spent = Some(Spend { at: Time(1), client: asked().spender, run: None, call: 1, mutates: false });
    let start = Start { seq: 7, spends: spent.clone(), opening: Opening { started: Time(1), ..opening } };
    let evidence = Some(Observation { arguments: digest, reads: digest, may_repeat: true });
    let closing = Closing::new(&returned(), None, Keep::Whole);
    let finish = Finish { call: "7-abc".parse().unwrap(), identity: Identity(digest), evidence, spent, closing };
    [entry::of_start(&start).unwrap(), entry::of_finish(&finish).unwrap()]
}

#[test]
fn an_entry_that_is_read_is_written_and_read_again_unchanged() {
    let rewrite = |bytes: &[u8]| match entry::parse(bytes)? {
        Entry::Start(start) => entry::of_start(&start).ok(),
        Entry::Finish(finish) => entry::of_finish(&finish).ok(),
    };
    assert!(entries().iter().all(|entry| rewrite(entry).as_ref() == Some(entry)));
    run(20_000, WORDS, &entries(), |input| {
        rewrite(input).inspect(|once| assert_eq!(rewrite(once).as_ref(), Some(once))).is_some()
    });
}

#[test]
fn a_frame_is_taken_only_as_it_was_written() {
    run(20_000, WORDS, &[[frame(b"first"), frame(&entries()[1])].concat()], |input| {
        unframe(input).inspect(|(payload, rest)| assert_eq!([&frame(payload), *rest].concat(), input)).is_some()
    });
}
