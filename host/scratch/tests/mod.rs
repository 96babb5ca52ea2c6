//! The scratch layer against a real folder, and in the cases that no such comparison can show.

mod bulk;
mod conflicts;
mod limits;
mod masking;
mod protection;

use super::twin::{Call, Pair, Site, check_cases, file, link, tree};
use super::{Errno, Fault, Follow, Protection, Result, Writes};
use crate::contract::change::{ChangeSet, Place};
use crate::contract::{Failure, Limits};

/// The code of the failure that ends the call.
#[track_caller]
fn fatal<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Fault::Fatal(failure)) => failure.code.to_string(),
        other => panic!("the call goes on: {other:?}"),
    }
}

fn errno<T>(result: Result<T>) -> Option<Errno> {
    if let Err(Fault::Guest(errno)) = result { Some(errno) } else { None }
}

fn changes(call: &mut Call) -> Result<ChangeSet, Failure> {
    call.scratch.changes(&mut std::io::sink(), u64::MAX)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it compares with the errors of Linux")]
fn a_scratch_answers_as_a_real_folder_does_and_records_each_change_without_making_it() {
    check_cases(400, |case| {
        let site = Site::new(&case.tree);
        let writes = if case.tree.len() % 2 == 0 { Writes::Allowed } else { Writes::Observed };
        let call = Call::with(&site, writes, Protection::default(), Limits::default());
        let mut pair = Pair::run(&site, call, case);
        pair.compare_everything();
        let set = changes(&mut pair.call).unwrap();
        assert_eq!(site.snapshot(), case.tree);

        let (trace, twin) = (pair.call.trace.lock(), pair.expected());
        assert_eq!(trace.totals.effects > 0, pair.has_written);
        let differing = case.tree.keys().chain(twin.keys()).filter(|path| case.tree.get(*path) != twin.get(*path));
        for path in differing {
            let is_moved = |end: &Place| path.starts_with(&format!("{}/", end.path));
            let is_carried = set.moves.iter().any(|moved| is_moved(&moved.from) || is_moved(&moved.to));
            assert!(is_carried || set.places().any(|place| place.path == *path), "{path} is not among the changes");
            let covers =
                |noted: &String| format!("/work/{path}/").starts_with(&format!("{noted}/")) && !noted.is_empty();
            assert!(
                trace.effects().any(|effect| covers(&effect.path) || covers(&effect.detail)),
                "{path} has no effect"
            );
        }
        let differs = |place: &Place| case.tree.get(&place.path) != twin.get(&place.path);
        assert!(!set.moves.is_empty() || set.places().all(differs));
    });
}

#[test]
fn a_path_stays_beneath_the_folder_that_it_starts_from() {
    let site = Site::new(&tree([("a", file("a")), ("sub/in/b", file("b")), ("sub/out", link("../a"))]));
    let mut call = Call::new(&site);
    let sub = call.open("sub").unwrap();
    let mut look = |path| errno(call.scratch.stat_at(sub, path, Follow::Always));
    assert_eq!(["../a", "out", "in/../../sub"].map(&mut look), [Some(Errno::NotPermitted); 3]);
    assert_eq!(look("in/../in/b"), None);
    assert_eq!(call.read("sub/out").unwrap(), "a");
    assert_eq!(call.trace.lock().totals.denials, 3);
}

#[test]
fn setting_only_the_access_time_keeps_the_time_of_modification() {
    let site = Site::new(&tree([("a", file("a"))]));
    let mut call = Call::new(&site);
    let handle = call.open("a").unwrap();
    for modified in [Some(5), None] {
        call.scratch.touch(handle, None, modified).unwrap();
        assert_eq!(call.scratch.stat(handle).modified, 5);
    }
}
