//! A crash or a full disk at every step leaves the old folder or the new one, whichever the ledger says.

use std::io::ErrorKind;

use super::hook::{crashes_at, watch};
use super::{Direction, Trial, every_kind_of_step};
use crate::contract::Code;
use crate::scratch::twin::is_thorough;

#[test]
fn a_crash_at_any_step_is_finished_or_reversed() {
    Trial::each_way(every_kind_of_step, |trial| {
        let mut outcomes = Vec::new();
        for step in 0..trial.steps() {
            trial.reset();
            assert!(crashes_at(step, || trial.run()));
            trial.staged.recover().unwrap();
            assert_eq!(&trial.staged.settled(), trial.due(), "step {step}");
            outcomes.push(trial.is_committed());
        }
        outcomes.dedup();
        assert_eq!(outcomes, [false, true]);
    });
}

/// There are thousands of pairs. A quick run puts the first crash just before and after the commit, and halfway.
#[test]
fn a_second_crash_at_any_step_of_the_recovery_is_recovered_from_too() {
    Trial::each_way(every_kind_of_step, |trial| {
        let steps: Vec<usize> = (0..trial.steps()).collect();
        let commit = steps.partition_point(|step| {
            trial.reset();
            assert!(crashes_at(*step, || trial.run()) && trial.staged.recover().is_ok());
            !trial.is_committed()
        });
        for first in if is_thorough() { steps } else { vec![commit / 3, commit * 2 / 3, commit - 1, commit] } {
            for second in 0.. {
                trial.reset();
                assert!(crashes_at(first, || trial.run()));
                let has_crashed = crashes_at(second, || trial.staged.recover().unwrap());
                trial.staged.recover().unwrap();
                assert_eq!(&trial.staged.settled(), trial.due(), "steps {first} and {second}");
                if !has_crashed {
                    break;
                }
            }
        }
    });
}

#[test]
fn a_disk_that_is_full_for_one_step_gives_an_answer_that_is_true() {
    Trial::each_way(every_kind_of_step, |trial| {
        for at in 0..trial.steps() {
            trial.reset();
            let full = move |step| if step == at { Err(ErrorKind::StorageFull.into()) } else { Ok(()) };
            let result = watch(full, || trial.run()).0.unwrap();
            assert_eq!(result.is_ok(), trial.is_committed(), "step {at}: {result:?}");
            if result.is_ok() {
                trial.staged.recover().unwrap();
            }
            assert_eq!(&trial.staged.settled(), trial.due(), "step {at}");
        }
    });
}

#[test]
fn a_disk_that_stays_full_holds_up_all_work_until_there_is_room() {
    Trial::each_way(every_kind_of_step, |trial| {
        for at in 0..trial.steps() {
            trial.reset();
            let full = move |step| if step >= at { Err(ErrorKind::StorageFull.into()) } else { Ok(()) };
            let (result, next_turn) = watch(full, || (trial.run(), trial.staged.recover())).0.unwrap();
            match result {
                Ok(_) => assert!(trial.is_committed(), "step {at}"),
                Err(error) if error.code == Code::Unsettled => assert!(next_turn.is_err(), "step {at}"),
                Err(error) => assert_eq!(trial.staged.site.snapshot(), trial.old, "step {at}: {error}"),
            }
            trial.staged.recover().unwrap();
            assert_eq!(&trial.staged.settled(), trial.due(), "step {at}");
        }
    });
}

/// A read-only filesystem refuses even to remove a name that it does not have.
#[test]
fn a_mount_on_a_read_only_filesystem_fails_the_landing_and_holds_up_nothing() {
    let staged = every_kind_of_step();
    let first = staged.site.snapshot();
    // The journal lies on another disk. Two steps write it, the third is refused, and the fourth should remove it.
    let refuse = |step| if matches!(step, 0 | 1 | 3) { Ok(()) } else { Err(ErrorKind::ReadOnlyFilesystem.into()) };
    assert_eq!(watch(refuse, || staged.run(Direction::Land)).0.unwrap().unwrap_err().code, Code::Io);
    assert_eq!(staged.settled(), first);
}
