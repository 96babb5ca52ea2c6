//! Landing, undo and recovery on real folders, with a real ledger.

mod faults;
mod guards;
mod hook;
mod metadata;
mod people;
mod stacks;

pub(super) use self::hook::{inject, lacks_rename_flags};
use super::{Direction, Landing};
use crate::contract::change::Place;
use crate::contract::{Fate, IoContext, Result, Time};
use crate::ledger::{Action, Bundle, CallId, Decision, End, Ending, Ledger};
use crate::scratch::twin::{Call, Item, Site, Snapshot, file, folder, link, snapshot, tree};

/// A call whose changes are staged.
struct Staged {
    site: Site,
    ledger: Ledger,
    landing: Landing,
    id: CallId,
    bundle: Bundle,
}

impl Staged {
    fn new(tree: &Snapshot, work: impl FnOnce(&mut Call)) -> Self {
        Self::of(Site::new(tree), work)
    }

    fn of(site: Site, work: impl FnOnce(&mut Call)) -> Self {
        let mut call = Call::new(&site);
        work(&mut call);
        Self::keep(site, &mut call)
    }

    fn keep(site: Site, call: &mut Call) -> Self {
        let ledger = Ledger::open(&site.beside("ledger"), &site.beside("changes")).unwrap();
        let ticket = ledger.admit_any();
        let mut writer = ledger.start_bundle(&ticket.id).unwrap();
        let set = call.scratch.changes(&mut writer.out, u64::MAX).unwrap();
        let bundle = writer.finish(set).unwrap();
        ledger.finish(&ticket, &End::unrun(Ending::Staged(().into(), bundle.kept))).unwrap();
        let bundle = ledger.bundle(&ticket.id).unwrap().unwrap();
        let landing = Landing::new(&site.beside("changes"), site.beside("lock"));
        Self { site, ledger, landing, id: ticket.id, bundle }
    }

    /// The commit has a step on each side, as it too can fail before or after it reaches the disk.
    fn run(&self, direction: Direction) -> Result<Vec<Place>> {
        let (turn, _) = self.landing.turn(&self.ledger)?;
        let commit = || {
            inject().cannot("write", "ledger")?;
            self.set_fate(fates(direction).1);
            inject().cannot("write", "ledger")
        };
        turn.land(&self.id, &self.bundle, direction, commit).map(|landed| landed.kept)
    }

    fn recover(&self) -> Result<Vec<String>> {
        self.landing.turn(&self.ledger).map(|(_, notes)| notes)
    }

    fn fate(&self) -> Fate {
        self.ledger.call(&self.id).unwrap().fate.unwrap()
    }

    fn set_fate(&self, fate: Fate) {
        let decision =
            Decision { at: Time::now(), who: "".into(), pack: None, subject: "".into(), action: Action::Secret {} };
        self.ledger.decide_call(&self.id, self.fate(), fate, &decision).unwrap();
    }

    /// A snapshot of the mount, after asserting that no hidden file or journal is left over.
    #[track_caller]
    fn settled(&self) -> Snapshot {
        let state = std::fs::read_dir(self.site.beside("changes")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(state.collect::<Vec<_>>(), [self.id.to_string().as_str()]);
        let mount = self.site.snapshot();
        assert!(!mount.keys().any(|path| path.contains(".toolpen-")), "{mount:#?}");
        mount
    }
}

/// The call's fate before and after the work.
fn fates(direction: Direction) -> (Fate, Fate) {
    if direction == Direction::Land { (Fate::Pending, Fate::Landed) } else { (Fate::Landed, Fate::Undone) }
}

/// A landing or an undo that can be run again and again, and the folder before and after it.
struct Trial {
    staged: Staged,
    direction: Direction,
    old: Snapshot,
    new: Snapshot,
}

impl Trial {
    /// Checks a landing and an undo, each with and without rename flags, side by side.
    fn each_way(stage: impl Fn() -> Staged + Sync, check: impl Fn(&Self) + Sync) {
        let one_way = |direction, lacks_flags| {
            hook::LACKS_RENAME_FLAGS.set(lacks_flags);
            let staged = stage();
            let first = staged.site.snapshot();
            staged.run(Direction::Land).unwrap();
            let landed = staged.settled();
            let (old, new) = if direction == Direction::Land { (first, landed) } else { (landed, first) };
            check(&Self { staged, direction, old, new });
        };
        std::thread::scope(|scope| {
            for way in [Direction::Land, Direction::Undo].into_iter().flat_map(|way| [(way, false), (way, true)]) {
                let thread = std::thread::Builder::new().name(format!("{:?}, lacking rename flags: {}", way.0, way.1));
                thread.spawn_scoped(scope, move || one_way(way.0, way.1)).unwrap();
            }
        });
    }

    fn reset(&self) {
        self.staged.site.build("mount", &self.old);
        self.staged.set_fate(fates(self.direction).0);
    }

    fn run(&self) -> Result<Vec<Place>> {
        self.staged.run(self.direction)
    }

    fn steps(&self) -> usize {
        self.reset();
        let (result, steps) = hook::watch(|_| Ok(()), || self.run());
        assert_eq!((result.unwrap().unwrap(), self.staged.settled()), (Vec::new(), self.new.clone()));
        steps
    }

    fn is_committed(&self) -> bool {
        self.staged.fate() == fates(self.direction).1
    }

    /// The snapshot that the mount must match, given what the ledger says.
    fn due(&self) -> &Snapshot {
        if self.is_committed() { &self.new } else { &self.old }
    }
}

fn every_kind_of_step() -> Staged {
    let first = tree([
        ("replaced", file("old")),
        ("removed", file("removed")),
        ("moving/file", file("moved")),
        ("moving/link", link("file")),
        ("moving/removed", file("removed")),
        ("link-to-file", link("replaced")),
        ("file-to-folder", file("was a file")),
        ("folder-to-file/inner", file("was inside")),
        ("private", Item::Folder { mode: 0o700 }),
        ("public", folder()),
        ("untouched", file("untouched")),
    ]);
    Staged::new(&first, |call| {
        let done = [
            call.write("new", "new"),
            call.write("replaced", "replaced"),
            call.remove("removed"),
            call.rename("moving", "moved"),
            call.write("moved/file", "moved and edited"),
            call.write("moved/new", "new"),
            call.remove("moved/removed"),
            call.rename("moved/link", "moving"),
            call.remove("link-to-file"),
            call.write("link-to-file", "was a link"),
            call.remove("file-to-folder"),
            call.mkdir("file-to-folder"),
            call.write("file-to-folder/inner", "is inside"),
            call.remove("folder-to-file/inner"),
            call.rmdir("folder-to-file"),
            call.write("folder-to-file", "is a file"),
            call.rename("private", "public"),
        ];
        done.into_iter().for_each(|result| result.unwrap());
    })
}

#[test]
fn more_files_than_are_synced_one_by_one_land_and_are_undone() {
    let count = 2 * super::folders::MAX_SINGLE_SYNCS;
    let staged = Staged::new(&tree([]), |call| {
        (0..count).try_for_each(|n| call.mkdir(&n.to_string()).and(call.write(&format!("{n}/file"), "text"))).unwrap();
    });
    staged.run(Direction::Land).unwrap();
    assert_eq!(staged.settled().len(), 2 * count);
    staged.run(Direction::Undo).unwrap();
    assert_eq!(snapshot(&staged.site.mount), tree([]));
}
