//! Random trees and operations. They draw on few names, so that they often meet.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::super::blocks::BLOCK;
use super::super::{Follow, OpenHow};
use super::{Item, Snapshot};

/// On disk, the last is not UTF-8.
const NAMES: &[&str] = &["a", "b", "c\u{10ffe9}"];
const TARGETS: &[&str] =
    &["a", "b", "c\u{10ffe9}", "a/b", "b/", "./b", ".", "..", "../a", "../b/c\u{10ffe9}", "../../a"];

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) tree: Snapshot,
    pub(super) operations: Vec<Operation>,
}

impl Case {
    /// The operations as those of several calls. `tree` gives what each call starts from, when its turn has come.
    pub(crate) fn in_calls<'a>(&'a self, tree: impl Fn() -> Snapshot + 'a) -> impl Iterator<Item = Self> + 'a {
        let each = self.operations.chunks(1 + self.operations.len() % 7);
        each.map(move |operations| Self { tree: tree(), operations: operations.to_vec() })
    }
}

/// A path. Its numbers pick among what is there when the operation runs.
#[derive(Clone, Debug)]
pub(super) struct Route {
    pub(super) start: Start,
    pub(super) names: Vec<&'static str>,
    pub(super) slash: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Root,
    Handle(usize),
    AnyPath(usize),
    Folder(usize),
    /// A path of the first tree, which may be gone by now.
    FirstPath(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Operation {
    Open(Route, OpenHow),
    Stat(Route, Follow),
    ReadLink(Route),
    Rename(Route, Route),
    Remove(Route),
    Mkdir(Route),
    Rmdir(Route),
    Symlink(Route, &'static str),
    Chmod { handle: usize, mode: u32 },
    List { handle: usize },
    Read { handle: usize, offset: u64, length: usize },
    Write { handle: usize, offset: Option<u64>, length: usize, seed: u8 },
    Truncate { handle: usize, size: u64 },
}

/// Whether a long run was asked for.
pub(crate) fn is_thorough() -> bool {
    std::env::var_os("PROPTEST_CASES").is_some()
}

/// Runs the same cases every time: `count` of them, or as many as `PROPTEST_CASES` says.
pub(crate) fn check_cases(count: u32, check: impl Fn(&Case)) {
    let cases = if is_thorough() { Config::default().cases } else { count };
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 2000, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let case = (tree(), vec(operation(), 1..60)).prop_map(|(tree, operations)| Case { tree, operations });
    let outcome = runner.run(&case, |case| {
        check(&case);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// No zeros, and a period that divides no block, so that a gap or a misplaced block shows.
pub(super) fn bytes(seed: u8, length: usize) -> Vec<u8> {
    let period: Vec<u8> = (1..=251).cycle().skip(seed.into()).take(251).collect();
    period.repeat(length.div_ceil(251))[..length].to_vec()
}

fn size() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 0..4_usize, 3 => (1..4_usize, 0..5_usize).prop_map(|(n, off)| n * BLOCK + off - 2), 1 => 0..3 * BLOCK]
}

fn tree() -> impl Strategy<Value = Snapshot> {
    let item = prop_oneof![
        4 => (0..2_u8, size(), select(&[0o600, 0o644, 0o755][..]))
            .prop_map(|(seed, length, mode)| Item::File { bytes: bytes(seed, length), mode }),
        4 => select(&[0o700, 0o755, 0o1777][..]).prop_map(|mode| Item::Folder { mode }),
        2 => select(TARGETS).prop_map(super::link),
    ];
    vec((0..8_usize, select(NAMES), item), 0..20).prop_map(|items| {
        let (mut tree, mut folders) = (Snapshot::new(), vec![String::new()]);
        for (folder, name, item) in items {
            let path = format!("{}{name}", folders[folder % folders.len()]);
            match &item {
                _ if tree.contains_key(&path) => continue,
                Item::Link(target) if target.matches("..").count() > path.matches('/').count() => continue,
                Item::Folder { .. } => folders.push(format!("{path}/")),
                _ => {}
            }
            tree.insert(path, item);
        }
        tree
    })
}

fn route() -> impl Strategy<Value = Route> {
    let names = |count| vec(prop_oneof![5 => select(NAMES), 1 => select(&[".", "..", "d"][..])], count);
    let start = prop_oneof![
        6 => (0..64_usize).prop_map(|n| (Start::AnyPath(n), Vec::new())),
        2 => (0..64_usize).prop_map(|n| (Start::FirstPath(n), Vec::new())),
        4 => ((0..64_usize).prop_map(Start::Folder), names(1..2)),
        1 => ((0..64_usize).prop_map(Start::AnyPath), names(1..3)),
        2 => (Just(Start::Root), names(1..4)),
        2 => ((0..8_usize).prop_map(Start::Handle), names(1..3)),
    ];
    (start, prop::bool::weighted(0.1)).prop_map(|((start, names), slash)| Route { start, names, slash })
}

fn operation() -> impl Strategy<Value = Operation> {
    let follow = || prop_oneof![3 => Just(Follow::Always), 1 => Just(Follow::OnSlash)];
    let flag = prop::bool::weighted;
    let how = (follow(), flag(0.7), flag(0.6), flag(0.4), flag(0.3), flag(0.2), flag(0.2)).prop_map(
        |(follow, read, write, create, exclusive, truncate, folder)| OpenHow {
            follow,
            read,
            write,
            create,
            exclusive: exclusive && create,
            truncate,
            folder: folder && !create && !truncate,
        },
    );
    let (handle, offset) = (|| 0..8_usize, || size().prop_map(|size| size as u64));
    prop_oneof![
        8 => (route(), how).prop_map(|(route, how)| Operation::Open(route, how)),
        1 => route().prop_map(|route| Operation::Open(route, OpenHow::default())),
        2 => (route(), follow()).prop_map(|(route, follow)| Operation::Stat(route, follow)),
        1 => route().prop_map(Operation::ReadLink),
        8 => (route(), route()).prop_map(|(from, to)| Operation::Rename(from, to)),
        2 => route().prop_map(Operation::Remove),
        3 => route().prop_map(Operation::Mkdir),
        2 => route().prop_map(Operation::Rmdir),
        2 => (route(), select(TARGETS)).prop_map(|(route, target)| Operation::Symlink(route, target)),
        3 => (handle(), select(&[0o710, 0o750, 0o755][..])).prop_map(|(handle, mode)| Operation::Chmod { handle, mode }),
        2 => handle().prop_map(|handle| Operation::List { handle }),
        3 => (handle(), offset(), size())
            .prop_map(|(handle, offset, length)| Operation::Read { handle, offset, length: length + 1 }),
        6 => (handle(), weighted(0.7, offset()), size(), any::<u8>())
            .prop_map(|(handle, offset, length, seed)| Operation::Write { handle, offset, length, seed }),
        3 => (handle(), offset()).prop_map(|(handle, size)| Operation::Truncate { handle, size }),
    ]
}
